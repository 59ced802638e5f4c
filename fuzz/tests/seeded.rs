//! A short, seeded run of each fuzzer. `LOOPLIFT_FULL=1` makes them longer.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::{Command, Stdio};

use looplift::ir::{DataValue, Opcode, text, types::I32};
use looplift::{OptLevel, Settings, Target};
use looplift_fuzz::{Case, Checker, Dice, Generator, Oracle, c_api, checkers, choose_settings, robustness, wasm};

fn scaled(count: u64) -> u64 {
    if std::env::var_os("LOOPLIFT_FULL").is_some() { 6 * count } else { count }
}

fn m55() -> Target {
    "cortex-m55".parse().unwrap()
}

/// Checks the numbered cases, giving each target its turn.
fn check(oracle: Oracle, generator: Generator, numbers: impl Iterator<Item = u64>, targets: usize) {
    let (mut checkers, mut checked, mut total) = (checkers(), 0, 0);
    for number in numbers {
        let checker = &mut checkers[total % targets];
        checker.settings = choose_settings(generator == Generator::Nest, &mut Dice::from_seed(!number));
        let case = generator.numbered(number, &checker.target);
        checked += usize::from(checker.assert_right(oracle, &case));
        total += 1;
    }
    assert!(4 * checked >= 3 * total, "only {checked} of {total} cases ended soon enough");
}

#[test]
fn passes_keep_the_meaning_of_functions() {
    check(Oracle::Passes, Generator::Flow, 0..scaled(27), 9);
}

#[test]
fn passes_keep_the_meaning_of_loop_nests() {
    check(Oracle::Passes, Generator::Nest, 0..scaled(9), 3);
}

#[test]
fn functions_run_as_interpreted() {
    check(Oracle::Qemu, Generator::Flow, 1000..1000 + scaled(36), 9);
}

#[test]
fn idioms_run_as_interpreted() {
    check(Oracle::Qemu, Generator::Idiom, 0..scaled(18), 9);
}

#[test]
fn loop_nests_run_as_interpreted() {
    check(Oracle::Qemu, Generator::Nest, 1000..1000 + scaled(12), 3);
}

#[test]
fn a_sample_of_each_opcode_at_each_type_runs_as_interpreted() {
    let rows = Generator::table_rows();
    check(Oracle::Qemu, Generator::Table, (0..rows).step_by((rows / scaled(90)) as usize), 9);
}

#[test]
fn a_false_promise_of_alignment_is_caught() {
    let case = |align: u32| {
        let source = format!(
            "data %bytes align(8) size(64) {{}}
             function %main(i32) -> i64 {{ gv0 = symbol %bytes
               block0(v0: i32): v1 = symbol_value gv0\n v2 = iadd v1, v0\n v3 = load.i64 align({align}) v2\n return v3 }}"
        );
        let calls = vec![("main".into(), vec![DataValue::int(I32, 1)])];
        Case { module: text::parse(&source).unwrap(), calls, steps: 100 }
    };
    let expected = case(1).expected().unwrap();
    let mut checker = Checker::new("hexagonv66".parse().unwrap());
    assert!(checker.check(Oracle::Qemu, &case(1), &expected).is_ok());
    let failure = checker.check(Oracle::Qemu, &case(8), &expected).unwrap_err();
    assert!(failure.details.contains("a misaligned access of 8 bytes"), "{failure:?}");
}

#[test]
fn legalized_code_may_pass_on_and_index_by_unused_poison() {
    for unused in ["v3 = fcvt_from_sint.f64 v1", "v2 = splat.i32x4 v1\n v3 = swizzle v2, v2"] {
        let source =
            format!("function %main(i32) -> i32 {{ block0(v0: i32): v1 = iadd nsw v0, v0\n {unused}\n return v0 }}");
        let calls = vec![("main".into(), vec![DataValue::int(I32, i32::MAX.into())])];
        let mut checker = Checker::new("cortex-m3".parse().unwrap());
        checker.settings = Settings::at(OptLevel::O0);
        assert!(
            checker.assert_right(Oracle::Passes, &Case { module: text::parse(&source).unwrap(), calls, steps: 100 })
        );
    }
}

#[test]
fn the_fuzz_targets_take_any_bytes() {
    for bytes in [&b""[..], b"\xff", b"any bytes will do for a start"] {
        looplift_fuzz::check_bytes(Oracle::Passes, bytes);
        looplift_fuzz::check_bytes(Oracle::Qemu, bytes);
    }
}

#[test]
fn the_generators_reach_every_opcode() {
    let (target, mut missing): (_, BTreeSet<Opcode>) = (m55(), Opcode::ALL.iter().copied().collect());
    for round in 0..1000 {
        let rows = (0..40).map(|index| Generator::Table.numbered((40 * round + index) * 7919, &target));
        for func in rows.chain([Generator::Flow.numbered(round, &target)]).flat_map(|case| case.module.functions) {
            func.all_insts().for_each(|inst| _ = missing.remove(&func[inst].opcode));
        }
        if missing.is_empty() {
            break;
        }
    }
    assert_eq!(missing, BTreeSet::new());
}

#[test]
fn generated_functions_read_back_as_they_were_printed() {
    for number in 0..scaled(12) {
        let generator = [Generator::Flow, Generator::Flow, Generator::Nest][number as usize % 3];
        let printed = format!("{:#}", generator.numbered(number, &m55()).module);
        assert_eq!(format!("{:#}", text::parse(&printed).unwrap()), printed);
    }
}

/// Checks that some damaged copies are accepted and some are not, so that both paths are reached.
fn check_mutations(original: &[u8], count: u64, read: fn(&[u8]) -> bool) {
    assert!(read(original));
    let mutations = (0..scaled(count)).map(|seed| robustness::mutate(original, &mut Dice::from_seed(seed)));
    let accepted = mutations.filter(|bytes| read(bytes)).count() as u64;
    assert!(0 < accepted && accepted < scaled(count), "{accepted} were accepted");
}

#[test]
fn damaged_clif_gives_errors() {
    check_mutations(include_bytes!("../../crates/ir/tests/syntax.clif"), 400, robustness::read_clif);
}

#[test]
fn damaged_llvm_ir_gives_errors() {
    let program = "struct pair { short a; long long b; } table[3] = {{1, 2}}; extern int report(const char *, ...);
        float mix(struct pair p, int n) { float sum = 0;
            for (int i = 0; i < n; i++) switch (i & 3) { case 0: sum += table[i].b; break; case 2: report(\"x\", p.a); }
            return sum; }";
    let mut clang = Command::new("clang-22");
    clang.args(["--target=thumbv7em-none-eabihf", "-O1", "-S", "-emit-llvm", "-xc", "-", "-o", "-"]);
    let mut clang = clang.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("clang-22 is installed");
    clang.stdin.take().unwrap().write_all(program.as_bytes()).unwrap();
    check_mutations(&clang.wait_with_output().unwrap().stdout, 200, robustness::read_llvm);
}

#[test]
fn damaged_images_give_errors() {
    let module = text::parse(
        "data %pointer writable align(4) { 0: %main 4: %imported }
         function %main() -> i32 { gv0 = symbol %pointer\n block0: v0 = symbol_value.i32 gv0\n return v0 }",
    );
    let image = looplift::build_image(&m55(), &Settings::default(), module.unwrap()).unwrap();
    check_mutations(&image.bytes, 3000, robustness::load_image);
}

#[test]
fn edited_functions_are_refused_or_compiled() {
    let valid = (0..scaled(40)).filter(|&seed| robustness::use_edited_function(&mut Dice::from_seed(seed))).count();
    assert!(0 < valid && (valid as u64) < scaled(40));
}

#[test]
fn damaged_wasm_gives_errors() {
    check_mutations(&wasm::generate(&mut Dice::from_seed(1)), 60, robustness::read_wasm);
}

#[test]
fn the_c_interface_takes_calls_in_any_order() {
    let compiled = (0..scaled(200)).filter(|&seed| c_api::make_calls(&mut Dice::from_seed(seed))).count();
    assert!(0 < compiled && (compiled as u64) < scaled(200));
}

#[test]
fn wasm_modules_run_as_on_wasmi() {
    for (first, target) in [(0, "cortex-m55"), (100, "hexagonv66 +hvx")] {
        let (mut store, mut returned) = (wasm::store(&target.parse().unwrap(), Settings::default()).unwrap(), 0);
        for number in first..first + scaled(6) {
            let dice = &mut Dice::from_seed(number);
            let outcome = wasm::check(&mut store, &wasm::generate(dice), dice);
            returned += outcome.unwrap_or_else(|error| panic!("module {number} on {target}: {error}"));
        }
        assert!(returned > 0);
    }
}
