//! Generators of valid functions, and checks of the compiler against the interpreter on them.
//!
//! The `campaign` program runs numbered cases; the cargo-fuzz targets and the tests are thin
//! callers of what is here. `docs/testing.md` says how to run each.

pub mod c_api;
mod case;
mod check;
mod counts;
mod dice;
mod generate;
pub mod robustness;
mod session;
pub mod wasm;

pub use case::{Case, Outcome};
pub use check::{Checker, Failure, Oracle};
pub use counts::Counts;
pub use dice::Dice;
pub use generate::Generator;
use looplift::{OptLevel, Settings};

/// Each CPU that gets different code, and both float ABIs.
pub const TARGETS: [&str; 9] = [
    "hexagonv66 +hvx",
    "cortex-m55",
    "hexagonv66",
    "cortex-m3",
    "cortex-m4",
    "thumbv7em-none-eabi cortex-m4",
    "cortex-m7",
    "cortex-m33",
    "cortex-a7",
];

/// Cases in a run of this many numbers share their target and settings, and so their helper routines.
pub const BATCH: u64 = 32;

/// Chooses a level, and now and then other settings, or passes to leave out.
pub fn choose_settings(is_for_loops: bool, dice: &mut Dice) -> Settings {
    use OptLevel::*;
    let levels: &[OptLevel] = if is_for_loops { &[O2; 3] } else { &[O0, O1, O2, O2] };
    let mut settings = Settings { check: true, ..Settings::at(dice.pick(&[levels, levels, &[O1, Os, O0]].concat())) };
    (settings.pic, settings.context_register) = (dice.chance(10), dice.chance(5));
    (settings.stack_limit, settings.fuel) = (dice.chance(5), dice.chance(5));
    // No pass may rely on another to be right.
    let percent = dice.pick(&[0, 0, 0, 0, 5, 25]);
    settings.disabled_passes.extend(looplift::pass_names().filter(|_| dice.chance(percent)));
    settings
}

/// The body of a differential cargo-fuzz target. It panics with a reduced filetest if a case fails.
pub fn check_bytes(oracle: Oracle, bytes: &[u8]) {
    thread_local! {
        static CHECKERS: std::cell::RefCell<Vec<Checker>> = checkers().into();
    }
    let mut dice = Dice::from_bytes(bytes);
    let generator = dice.pick(&[Generator::Flow, Generator::Idiom, Generator::Nest, Generator::Table]);
    CHECKERS.with_borrow_mut(|checkers| {
        let checker = &mut checkers[dice.below(TARGETS.len() as u32) as usize];
        checker.settings = choose_settings(generator == Generator::Nest, &mut dice);
        let case = generator.case(&mut dice, &checker.target);
        checker.assert_right(oracle, &case);
    });
}

/// A checker for each of the [`TARGETS`].
pub fn checkers() -> Vec<Checker> {
    TARGETS.iter().map(|name| Checker::new(name.parse().expect("the targets are valid"))).collect()
}
