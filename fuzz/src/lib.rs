//! Generators of valid functions, and checks of the compiler against the interpreter on them.
//!
//! The `campaign` program runs numbered cases; the cargo-fuzz targets and the tests are thin
//! callers of what is here. `docs/testing.md` says how to run each.

#![forbid(unsafe_code)]

mod case;
mod check;
mod dice;
mod generate;
mod large;
pub mod robustness;

pub use case::{Case, Outcome};
pub use check::{Checker, Failure, Oracle};
pub use dice::Dice;
pub use generate::Generator;
pub use large::Excess;
use looplift::OptLevel;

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

impl Checker {
    /// Chooses the level and the other settings for a case.
    pub fn choose_settings(&mut self, generator: Generator, dice: &mut Dice) {
        use OptLevel::*;
        let levels: &[OptLevel] = if generator == Generator::Nest { &[O2; 3] } else { &[O0, O0, O2] };
        self.settings.level = dice.pick(&[levels, levels, &[O1, Os, O2]].concat());
        self.settings.pic = dice.chance(10);
    }
}

/// The body of a differential cargo-fuzz target. It panics with a reduced filetest if a case fails.
pub fn check_bytes(oracle: Oracle, bytes: &[u8]) {
    thread_local! {
        static CHECKERS: std::cell::RefCell<Vec<Checker>> = checkers().into();
    }
    let mut dice = Dice::from_bytes(bytes);
    let generator = dice.pick(&[Generator::Flow, Generator::Flow, Generator::Nest, Generator::Table]);
    CHECKERS.with_borrow_mut(|checkers| {
        let checker = &mut checkers[dice.below(TARGETS.len() as u32) as usize];
        checker.choose_settings(generator, &mut dice);
        let case = generator.case(&mut dice, &checker.target);
        checker.assert_right(oracle, &case);
    });
}

/// A checker for each of the [`TARGETS`].
pub fn checkers() -> Vec<Checker> {
    TARGETS.iter().map(|name| Checker::new(name.parse().expect("the targets are valid"))).collect()
}
