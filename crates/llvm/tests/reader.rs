//! What the reader keeps of a file, and how it refuses one. The CLI's `llvm` test checks results against clang.

use looplift::ir::interpreter::Interpreter;
use looplift::ir::{self, DataValue, Facts, Function, LoopHint, Opcode, Payload};
use looplift_llvm::read;

const SAMPLE: &str = include_str!("sample.ll");

fn function(text: &str, name: &str) -> Function {
    let module = read(text, None).unwrap();
    ir::verify_module(&module).unwrap();
    module.functions.into_iter().find(|func| func.name == name).unwrap()
}

fn scopes(body: &str) -> Vec<u16> {
    let func =
        function(&format!("define void @f(ptr noalias %a, ptr noalias %b, ptr %c, i1 %p) {{ {body} ret void }}"), "f");
    func.all_insts().filter_map(|inst| Some(func[inst].access()?.scope.id)).collect()
}

#[test]
fn facts_and_hints_are_kept() {
    let func = function(SAMPLE, "scale");
    let first = |opcode| func.all_insts().map(|inst| &func[inst]).find(|data| data.opcode == opcode).unwrap();
    assert_eq!(first(Opcode::Ishl).facts, Facts::NSW | Facts::INRANGE);
    assert_eq!(first(Opcode::Iadd).facts, Facts::INBOUNDS);
    assert_eq!(first(Opcode::Fmul).facts, Facts::FAST);
    assert_eq!((first(Opcode::Load).facts, first(Opcode::Load).access().unwrap().align()), (Facts::NOTRAP, 4));
    assert_eq!(first(Opcode::Brif).payload, Payload::Percent(75));
    let hints = func.blocks[func.layout[1]].hints.as_ref().unwrap();
    assert_eq!((hints.vectorize, hints.unroll), (LoopHint::Force, LoopHint::Forbid));
    assert!(func.no_inline);
}

#[test]
fn noalias_follows_offsets_and_selects() {
    let offset = "%x = getelementptr i8, ptr %a, i32 4  store i8 0, ptr %x  store i8 0, ptr %b  store i8 0, ptr %c";
    assert_eq!(scopes(offset), [2, 3, 1]);
    assert_eq!(scopes("%x = select i1 %p, ptr %a, ptr %b  store i8 0, ptr %x"), [0]);
    assert_eq!(scopes("%x = select i1 %p, ptr %a, ptr %c  store i8 0, ptr %x"), [0]);
}

#[test]
fn a_loaded_pointer_may_be_any_that_escaped() {
    assert_eq!(scopes("%x = load ptr, ptr %c  store i8 0, ptr %x"), [1, 1]);
    assert_eq!(scopes("store ptr %a, ptr %b  %x = load ptr, ptr %c  store i8 0, ptr %x"), [3, 1, 0]);
    assert_eq!(
        scopes("%n = ptrtoint ptr %a to i32  %m = add i32 %n, 1  %x = inttoptr i32 %m to ptr  store i8 0, ptr %x"),
        [0]
    );
}

#[test]
fn freeze_drops_the_facts_that_could_poison_it() {
    let text = "define i32 @f(i32 %x) { %a = add nsw i32 %x, 1  %b = shl i32 1, %a  %c = freeze i32 %b  ret i32 %c }";
    let func = function(text, "f");
    assert!(func.all_insts().all(|inst| func[inst].facts.is_empty()));
}

#[test]
fn freeze_reaches_through_calls_and_stores() {
    let text = "define i32 @g(i32 %x) { %a = add nsw i32 %x, 1  ret i32 %a }
        define i32 @f(i32 %x, ptr %p) {
            %a = mul nsw i32 %x, 3  store i32 %a, ptr %p  %b = load i32, ptr %p
            %c = sub nsw i32 %b, %x  %d = call i32 @g(i32 %c)  %e = freeze i32 %d  ret i32 %e
        }";
    for func in ["f", "g"].map(|name| function(text, name)) {
        assert!(func.all_insts().all(|inst| !func[inst].facts.contains(Facts::NSW)));
    }
}

#[test]
fn freeze_reaches_the_stores_that_inlining_brings_near() {
    let text = "define void @put(i32 %x, ptr %p) { %a = add nsw i32 %x, 1  store i32 %a, ptr %p  ret void }
        define i32 @get(ptr %p) { %a = load i32, ptr %p  %b = freeze i32 %a  ret i32 %b }
        define i32 @both(i32 %x, ptr %p) { call void @put(i32 %x, ptr %p)  %a = call i32 @get(ptr %p)  ret i32 %a }
        define void @apart(i32 %x, ptr %p) { %a = add nsw i32 %x, 1  store i32 %a, ptr %p  ret void }";
    let promises = ["put", "apart"].map(|name| {
        let func = function(text, name);
        func.all_insts().any(|inst| func[inst].facts.contains(Facts::NSW))
    });
    assert_eq!(promises, [false, true]);
}

#[test]
fn names_that_are_not_utf_8_stay_apart() {
    let module = read(r#"@"a\FE" = global i8 1  @"a\FF" = global i8 2"#, None).unwrap();
    assert_eq!([&module.data[0].name, &module.data[1].name], [r"a\xfe", r"a\xff"]);
}

#[test]
fn spelling_does_not_change_the_result() {
    let debug = |text: &str| format!("{:?}", read(text, None).unwrap());
    let untidy = format!("\u{feff}{}", SAMPLE.trim_end().replace('\n', " ; é\r\n").replace("  ", "\t"));
    assert_eq!(debug(&untidy), debug(SAMPLE));
    assert_eq!(debug(&untidy.replace('\n', "")), debug(SAMPLE));
}

#[test]
fn refusals_name_the_cause_and_its_place() {
    let within = |body: &str| format!("define void @f(i32 %n) {{\n  {body}\n  ret void\n}}");
    let diamond = |join: &str| {
        format!("br i1 true, label %then, label %join\nthen:\n%x = add i32 %n, 1\nbr label %join\njoin:\n{join}")
    };
    for (text, expected) in [
        (within("call void asm \"nop\", \"\"()"), "2:13: inline assembly"),
        (within("invoke void @g() to label %a unwind label %b"), "2:3: exceptions (`invoke`)"),
        (within("%x = call i32 @llvm.arm.qadd(i32 1, i32 2)"), "2:17: the target intrinsic `llvm.arm.qadd`"),
        (within("call void @llvm.va_start(ptr null)"), "2:13: `llvm.va_start` needs a variadic function"),
        (within("%x = alloca i8, i32 %n"), "2:8: a dynamic `alloca`"),
        (within("%x = fadd half 0xH0, 0xH0"), "2:13: the type `half`"),
        (within("%x = add i32 %y, 1"), "2:16: `%y` is not defined"),
        (within("%x = add i32 %x, 1"), "2:16: `%x` is not defined on every path"),
        (within(&diamond("%y = add i32 %x, 1")), "7:14: `%x` is not defined on every path"),
        (within(&diamond("%y = phi i32 [%x, %then], [%x, %0]")), "7:28: `%x` is not defined on every path"),
        (within("%x = add i64 %n, 1"), "2:16: `%n` is not a value of type i64"),
        (within("%x = load atomic i64, ptr null seq_cst, align 8"), "2:20: an atomic operation must"),
        ("define void @f(ptr byval(i32) align 131072 %p) { ret void }".into(), "1:44: the alignment before this is"),
        ("attributes #0 = { nounwind returns_twice }".into(), "1:12: a function that returns twice"),
        ("@x = thread_local global i32 0".into(), "1:6: the attribute `thread_local`"),
        ("@x = global [4000000000 x i32] zeroinitializer".into(), "1:13: this type is too large"),
        (format!("@x = global {}", "{".repeat(100_000)), "1:141: types and constants may nest"),
        ("%t = type { %t }\n@x = global %t zeroinitializer".into(), "1:13: types and constants may nest"),
        ("int main(void) { return 0; }".into(), "1:1: expected LLVM IR (to make it from C"),
        (
            "target triple = \"x86_64-linux-gnu\"".into(),
            "1:17: this IR was made for `x86_64-linux-gnu`, which is not 32-bit",
        ),
        ("target datalayout = \"e-m:o-p:32:32-f64:32:64\"".into(), "1:21: this IR's data layout is not"),
        ("target datalayout = \"e-i64:64-n32:64\"".into(), "1:21: this IR's data layout is not"),
        ("target triple = \"hexagon\"".into(), "1:17: this IR was made for `hexagon`, which is a different target"),
        (
            "target triple = \"thumbv7m-none-eabi\"".into(),
            "1:17: this IR was made for `thumbv7m-none-eabi`, which has a different float",
        ),
    ] {
        let message = read(&text, Some("thumbv7em-none-eabihf")).unwrap_err().to_string();
        assert!(message.starts_with(expected), "{message}");
    }
}

/// Replaces words by others of the file, which keeps most mutants close enough to get deep into the reader.
#[test]
fn damaged_files_never_panic() {
    let words: Vec<&str> = SAMPLE.split_inclusive([' ', '\n', '(', ',', '<', '>']).collect();
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(5), 0);
    let count = if std::env::var_os("LOOPLIFT_FULL").is_some() { 20_000 } else { 2_000 };
    for _ in 0..count {
        let mut mutant = words.clone();
        let (old, new) = (words[rng.usize(..words.len())], words[rng.usize(..words.len())]);
        match rng.u8(..4) {
            0 => mutant.iter_mut().filter(|word| **word == old).for_each(|word| *word = new),
            1 => drop(mutant.remove(rng.usize(..words.len()))),
            _ => mutant[rng.usize(..words.len())] = new,
        }
        let mut text = mutant.concat();
        if rng.bool() {
            let types = [
                "i1",
                "i8",
                "i24",
                "i32",
                "i64",
                "i128",
                "float",
                "double",
                "ptr",
                "void",
                "{}",
                "<4 x i32>",
                "<1 x i1>",
            ];
            let [old, new] = [(); 2].map(|()| types[rng.usize(..types.len())]);
            text = SAMPLE.replace(old, new);
        }
        accepted += usize::from(read(&text, None).is_ok_and(|module| ir::verify_module(&module).is_ok()));
    }
    assert!(accepted > count / 20, "only {accepted} mutants were valid");
}

/// LLVM calls a library for these, so the host's arithmetic is the reference.
#[test]
fn conversions_between_floats_and_i128() {
    type Host = fn(u128) -> u128;
    let cases: [(&str, &str, &str, Host); 8] = [
        ("i128", "float", "sitofp i128 %x to float", |x| (x as i128 as f32).to_bits().into()),
        ("i128", "float", "uitofp i128 %x to float", |x| (x as f32).to_bits().into()),
        ("i128", "double", "sitofp i128 %x to double", |x| (x as i128 as f64).to_bits().into()),
        ("i128", "double", "uitofp i128 %x to double", |x| (x as f64).to_bits().into()),
        ("float", "i128", "call i128 @llvm.fptosi.sat(float %x)", |x| f32::from_bits(x as u32) as i128 as u128),
        ("float", "i128", "call i128 @llvm.fptoui.sat(float %x)", |x| f32::from_bits(x as u32) as u128),
        ("double", "i128", "call i128 @llvm.fptosi.sat(double %x)", |x| f64::from_bits(x as u64) as i128 as u128),
        ("double", "i128", "call i128 @llvm.fptoui.sat(double %x)", |x| f64::from_bits(x as u64) as u128),
    ];
    let mut rng = fastrand::Rng::with_seed(9);
    for (from, to, operation, host) in cases {
        let module = read(&format!("define {to} @f({from} %x) {{ %r = {operation}\n ret {to} %r }}"), None).unwrap();
        let (mut interpreter, params) = (Interpreter::new(&module).unwrap(), &module.functions[0].signature.params);
        for _ in 0..300 {
            let mut x = (0..rng.u8(..6)).fold(0, |bits, _| bits ^ u128::MAX << rng.u32(..128));
            if from == "double" && rng.bool() {
                x = x & !(0x7ff << 52) | rng.u128(1020..1155) << 52;
            }
            let limbs =
                params.iter().zip([x, x >> 64]).map(|(param, limb)| DataValue::int(param.value_type, limb as i64));
            let results = interpreter.call("f", &limbs.collect::<Vec<_>>()).unwrap();
            let found = results.iter().rev().fold(0, |bits, limb| bits << 64 | u128::from(limb.bits()));
            assert_eq!(found, host(x), "`{operation}` of {x:#x}");
        }
    }
}
