//! Every instruction and intrinsic, at odd widths and on vectors, against LLVM's code for it.

use std::fmt::Write;

use looplift::Executor;
use looplift::ir::DataValue;
use looplift::ir::interpreter::Interpreter;
use looplift::ir::types::I32;

use crate::toolchain::{Bench, M55};

/// The room for each of the three operands and the result.
const SLOT: usize = 64;

/// The cases for integers. `T` is the type, `B` its booleans, `[X]` its shape with lanes of `X`,
/// and `#N` a constant. Each has operands `%a`, `%b` and `%c`, and ends in `%r` of the stated type.
fn integer_cases(bits: u32, lanes: u32) -> Vec<(String, String)> {
    let mut cases = Vec::new();
    let mut add = |result: &str, text: String| cases.push((result.to_string(), text));
    for op in ["add", "sub", "mul", "and", "or", "xor"] {
        add("T", format!("%r = {op} T %a, %b"));
    }
    for op in ["shl", "lshr", "ashr"].iter().filter(|_| bits > 2) {
        add("T", format!("%n = urem T %b, #{bits} | %r = {op} T %a, %n"));
        add("T", format!("%r = {op} T %a, #{}", bits * 2 / 3));
    }
    for op in ["udiv", "urem", "sdiv", "srem"].iter().filter(|_| bits > 2) {
        add("T", format!("%m = and T %b, #-3 | %n = or T %m, #1 | %r = {op} T %a, %n"));
    }
    for cc in ["eq", "ne", "ult", "uge", "sle", "sgt"] {
        add("T", format!("%p = icmp {cc} T %a, %b | %r = select B %p, T %c, T %a"));
    }
    for name in ["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"] {
        add("T", format!("%r = call T @llvm.{name}(T %a, T %b)"));
    }
    for name in ["sadd", "uadd", "ssub", "usub", "smul", "umul"] {
        let call = format!("%s = call {{T, B}} @llvm.{name}.with.overflow(T %a, T %b)");
        add(
            "T",
            format!(
                "{call} | %x = extractvalue {{T, B}} %s, 0 | %p = extractvalue {{T, B}} %s, 1 | %r = select B %p, T %c, T %x"
            ),
        );
    }
    for name in ["abs", "ctlz", "cttz"] {
        add("T", format!("%r = call T @llvm.{name}(T %a, i1 false)"));
    }
    for name in ["ctpop", "bitreverse", "bswap"].iter().filter(|&&name| name != "bswap" || bits.is_multiple_of(16)) {
        add("T", format!("%r = call T @llvm.{name}(T %a)"));
    }
    for (name, operands) in [("fshl", "%b, T %c"), ("fshr", "%b, T %c"), ("fshl", "%a, T %c"), ("fshr", "%b, T #1")] {
        // LLVM itself cannot compile the wider ones.
        if bits <= 128 {
            add("T", format!("%r = call T @llvm.{name}(T %a, T {operands})"));
        }
    }
    add("[i8]", "%r = call [i8] @llvm.scmp(T %a, T %b)".into());
    for other in [1, 8, 20, 32, 64, 100].into_iter().filter(|&other| other != bits && other * lanes <= 512) {
        for op in if other < bits { &["trunc"][..] } else { &["sext", "zext"] } {
            add(&format!("[i{other}]"), format!("%r = {op} T %a to [i{other}]"));
        }
    }
    for float in ["float", "double"].iter().filter(|_| lanes <= 8 && bits <= 64) {
        for (sign, result) in [("s", format!("[{float}]")), ("u", format!("[{float}]"))] {
            add(&result, format!("%r = {sign}itofp T %a to {result}"));
            let near = format!("%x = sitofp T %a to {result} | %y = fmul {result} %x, #{float}");
            add("T", format!("{near} | %r = call T @llvm.fpto{sign}i.sat({result} %y)"));
        }
    }
    if lanes > 1 {
        let (lane, whole) = (format!("i{bits}"), format!("i{}", bits * lanes));
        add(&whole, format!("%r = bitcast T %a to {whole}"));
        add(&lane, format!("%i = load i32, ptr %pc | %n = urem i32 %i, {lanes} | %r = extractelement T %a, i32 %n"));
        add(
            "T",
            format!(
                "%i = load i32, ptr %pc | %n = urem i32 %i, {lanes} | %x = extractelement T %b, i32 1 | %r = insertelement T %a, {lane} %x, i32 %n"
            ),
        );
        for count in [lanes, 3] {
            let picks =
                Vec::from_iter((0..count).map(|index| format!("i32 {}", (index * 5 + 1) % (2 * lanes)))).join(", ");
            add(&format!("<{count} x {lane}>"), format!("%r = shufflevector T %a, T %b, <{count} x i32> <{picks}>"));
        }
        for name in ["add", "mul", "and", "xor", "smax", "umin"] {
            add(&lane, format!("%r = call {lane} @llvm.vector.reduce.{name}(T %a)"));
        }
    }
    if lanes > 1 && bits.is_multiple_of(8) && bits.is_power_of_two() {
        add("T", "%p = icmp ult T %a, %b | %r = call T @llvm.masked.load(ptr align 8 %pc, B %p, T %a)".into());
        add("T", "%p = icmp ult T %a, %b | store T %b, ptr %out | call void @llvm.masked.store(T %c, ptr align 8 %out, B %p) | %r = load T, ptr %out".into());
    }
    cases
}

/// The width of a type.
fn result_bits(ty: &str) -> usize {
    let (lanes, lane) = ty.trim_matches(['<', '>']).split_once(" x ").unwrap_or(("1", ty));
    let bits = match lane {
        "float" => 32,
        "double" => 64,
        _ => lane[1..].parse().unwrap(),
    };
    bits * lanes.parse::<usize>().unwrap()
}

/// A module whose `entry(case, operands, out)` runs one case; and the text and result width of each.
fn module(bits: u32, lanes: u32) -> (String, Vec<(String, usize)>) {
    let shaped = |lane: &str| if lanes == 1 { lane.to_string() } else { format!("<{lanes} x {lane}>") };
    let constant =
        |lane: &str, value: &str| if lanes == 1 { value.to_string() } else { format!("splat ({lane} {value})") };
    let expand = |text: &str| {
        let mut text = text.replace('T', &shaped(&format!("i{bits}"))).replace('B', &shaped("i1"));
        while let Some((before, (lane, after))) = text.split_once('[').and_then(|(a, b)| Some((a, b.split_once(']')?)))
        {
            text = format!("{before}{}{after}", shaped(lane));
        }
        while let Some((before, rest)) = text.split_once('#') {
            let (word, after) = rest.split_at(rest.find([' ', ')']).unwrap_or(rest.len()));
            let value =
                if word.parse::<i32>().is_ok() { constant(&format!("i{bits}"), word) } else { constant(word, "1.5") };
            text = format!("{before}{value}{after}");
        }
        text.replace(" | ", "\n  ")
    };
    let (mut text, mut table, mut cases) = (String::new(), Vec::new(), Vec::new());
    for (number, (result, body)) in integer_cases(bits, lanes).into_iter().enumerate() {
        let (result, body) = (expand(&result), expand(&body));
        let loads = expand(
            "%pb = getelementptr i8, ptr %pa, i32 64 | %pc = getelementptr i8, ptr %pa, i32 128 | %a = load T, ptr %pa, align 8 | %b = load T, ptr %pb, align 8 | %c = load T, ptr %pc, align 8",
        );
        let store = format!("store {result} %r, ptr %out, align 8");
        writeln!(
            text,
            "define void @case{number}(ptr %pa, ptr %out) {{\n  {loads}\n  {body}\n  {store}\n  ret void\n}}"
        )
        .unwrap();
        table.push(format!("ptr @case{number}"));
        cases.push((body, result_bits(&result)));
    }
    writeln!(text, "@cases = constant [{} x ptr] [{}]", table.len(), table.join(", ")).unwrap();
    text += "define void @entry(i32 %case, ptr %in, ptr %out) {\n  %slot = getelementptr ptr, ptr @cases, i32 %case\n  \
             %f = load ptr, ptr %slot\n  call void %f(ptr %in, ptr %out)\n  ret void\n}\n";
    // LLVM calls this for a funnel shift of an odd width, and libgcc lacks it.
    text += "define i128 @__umodti3(i128 %x, i128 %y) {\n  %r = urem i128 %x, %y\n  ret i128 %r\n}\n";
    (text, cases)
}

/// Three operands, each a few runs of equal bits, with nothing set above `bits`.
fn operands(rng: &mut fastrand::Rng, bits: usize) -> Vec<u8> {
    let mut bytes = vec![0; 3 * SLOT];
    for operand in bytes.chunks_mut(SLOT) {
        let (mut bit, run) = (rng.bool(), [2, 8, bits + 1][rng.usize(..3)]);
        for index in 0..bits {
            bit ^= rng.usize(..run) == 0;
            operand[index / 8] |= u8::from(bit) << (index % 8);
        }
    }
    bytes
}

/// The first `bits` bits.
fn significant(bytes: &[u8], bits: usize) -> Vec<u8> {
    let mut bytes = bytes[..bits.div_ceil(8)].to_vec();
    *bytes.last_mut().unwrap() &= 0xff >> (bits.wrapping_neg() % 8);
    bytes
}

#[test]
fn results_match_llvm() {
    let shapes = [(24, 1), (128, 1), (16, 8), (1, 1), (8, 1), (32, 1), (33, 1), (64, 1), (72, 1), (200, 1), (5, 1)];
    let more = [(32, 4), (8, 4), (32, 3), (64, 2), (32, 8), (1, 8), (8, 16), (12, 2)];
    let (mut bench, mut rng, mut failures) = (Bench::new(M55), fastrand::Rng::with_seed(3), Vec::new());
    let (input, output) = (bench.emulator.slot(0).unwrap().start, bench.emulator.slot(1).unwrap().start);
    for (bits, lanes) in shapes.into_iter().chain(more).take(crate::amount(4, usize::MAX)) {
        let (text, cases) = module(bits, lanes);
        let (source, name) = (bench.write("operations.ll", &text), format!("operations-{lanes}xi{bits}"));
        let inputs: Vec<_> = (0..12).map(|_| operands(&mut rng, (bits * lanes) as usize)).collect();
        let trials = || (0..).zip(&cases).flat_map(|case| inputs.iter().map(move |input| (case, input)));
        let emulate = |bench: &mut Bench, entry| {
            let each = trials().map(|((number, (_, width)), bytes): ((u32, &(String, usize)), &Vec<u8>)| {
                let mut result = [0; SLOT];
                bench.emulator.write(input, bytes).unwrap();
                bench.call(entry, [number, input, output, 0])?;
                bench.emulator.read(output, &mut result).unwrap();
                Ok(significant(&result, *width))
            });
            each.collect::<Result<Vec<_>, String>>()
        };
        let object = bench.clang(&source, "-O1 -Xclang -disable-llvm-passes -mcpu=cortex-m7 -c", "reference.o");
        let entry = bench.load_with_runtime(&[object]).unwrap();
        let expected = emulate(&mut bench, entry).unwrap();

        let module = looplift_llvm::read(&text, None).unwrap();
        let mut interpreter = Interpreter::new(&module).unwrap();
        let [from, to] = [(); 2].map(|()| interpreter.memory.allocate(3 * SLOT as u32, 64).unwrap());
        let interpret = trials().map(|((number, (_, width)), bytes)| {
            interpreter.memory.write(from, bytes).unwrap();
            let args = [number, from, to].map(|word| DataValue::int(I32, word.into()));
            interpreter.call("entry", &args).map_err(|error| format!("case {number}: {error}"))?;
            Ok(significant(&interpreter.memory.read(to, SLOT).unwrap(), *width))
        });
        let mut outcomes = vec![("the interpreter", interpret.collect::<Result<Vec<_>, String>>())];
        for level in ["-O0", "-O2"] {
            let entry = bench.looplift(&source, level).and_then(|object| bench.load(&[object]));
            outcomes.push((level, entry.and_then(|entry| emulate(&mut bench, entry))));
        }
        for (engine, outcome) in outcomes {
            let complaint = outcome.map(|found| {
                let (((number, (body, _)), input), (found, expected)) =
                    trials().zip(found.iter().zip(&expected)).find(|(_, (found, expected))| found != expected)?;
                let input = Vec::from_iter(input.chunks(SLOT).map(|it| significant(it, (bits * lanes) as usize)));
                Some(format!("case {number}, `{body}` of {input:x?}, gave {found:x?}, not {expected:x?}"))
            });
            if let Some(complaint) = complaint.unwrap_or_else(Some) {
                failures.push(bench.keep(&source, &name, &format!("on {engine}: {complaint}")));
            }
        }
    }
    assert!(failures.is_empty(), "{} failures", failures.len());
}
