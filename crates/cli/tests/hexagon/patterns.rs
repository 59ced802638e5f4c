//! Every pattern that the back end selects, at every type.

use fastrand::Rng;
use looplift::ir::interpreter::Interpreter;
use looplift::ir::types::{I8, I16, I32, I64};
use looplift::ir::{self, AbiParam, DataValue, Function, Opcode, Type};
use looplift::{Context, Module, OptLevel, Settings, Target};

/// Instructions on `v0` to `v2` of type `T`, the word `v3`, and `v4` of the lane type `L`. Each
/// defines the next value from `v5` on, and the last is returned. `W` is `T` widened, `X` its lane,
/// `H` has lanes of half the width, `I` is words, and `M` the mask. A list in braces gives one case for each item.
const VECTOR_PATTERNS: &str = "
    {iadd isub imul smin smax umin umax sadd_sat uadd_sat ssub_sat usub_sat band bor bxor smulhi umulhi} v0, v1
    {avg_round savg_round uavg_floor savg_floor uabd sabd sqmul_sat sqmul_round_sat ishl ushr sshr} v0, v1
    {smul_even smul_odd umul_even umul_odd vzip_low vzip_high vunzip_even vunzip_odd} v0, v1
    {inarrow snarrow unarrow uunarrow inarrow_zip snarrow_zip unarrow_zip uunarrow_zip} v0, v1
    {ineg iabs bnot clz popcnt vreverse reduce_iadd reduce_smin reduce_smax reduce_umin reduce_umax} v0
    {swiden_even swiden_odd uwiden_even uwiden_odd swiden_low swiden_high uwiden_low uwiden_high} v0
    {splat scalar_to_vector}.T v4
    extractlane v0, {0 1 3 5}
    extractlane v0, {0 1 3}; {sextend uextend}.i32 v5
    insertlane v0, v4, {0 1 3 5}
    {ishl ushr sshr} v0, v3
    iconst.i32 {0 1 5 15}; {ishl ushr sshr sshr_round ushr_round} v0, v5
    iconst.i32 3; {ishl sshr} v1, v5; iadd v0, v6
    iconst.i32 {1 7 8 16}; @{sshr ushr sshr_round ushr_round} v0, v5; @ v1, v5; {inarrow snarrow unarrow uunarrow} v6, v7
    iconst.i32 {1 7 8 16}; @{sshr ushr sshr_round ushr_round} v0, v5; @ v1, v5; {inarrow_zip snarrow_zip unarrow_zip uunarrow_zip} v6, v7
    valign v0, {v0 v1}, v3
    iconst.i32 {0 3 4 64 125}; valign v0, {v0 v1}, v5
    select v3, v0, v1
    icmp {eq ne slt sle ugt uge} v0, v1
    mask_icmp {eq ne slt sge ule} v0, v1; vselect v5, v1, v2
    mask_icmp {sgt sle} v0, v1; mask_icmp {ugt ule} v1, v2; {band bor bxor} v5, v6; bnot v7; mask_to_vector {v7 v8}
    mask_icmp {sgt sle} v0, v1; mask_icmp ugt v1, v2; select v3, v5, v6; mask_to_vector v7
    mask_icmp {sgt sle} v0, v1; {iadd isub} v2, v0; vselect v5, v6, v2
    mask_icmp {sgt sle} v0, v1; iconst.L 0; splat.T v6; vselect v5, {v2,v7 v7,v2}
    mask_icmp {sgt sle} v0, v1; vzip_low v0, v1; vselect v5, v6, v2
    mask_icmp {eq ne} v0, {v0 v1}; {vany_true vall_true} v5
    ireduce.i8 v3; splat.M v5; vselect v6, v0, v1
    active_lanes.M v3; mask_to_vector v5
    iconst.i32 {1 31 63 127}; {band umax umin} v3, v5; active_lanes.M v6; mask_to_vector v7
    splat.T v4; {imul smul_even umul_odd smulhi sqmul_sat sqmul_round_sat} v0, v5
    iconst.L {3 -100 127 200 -3000}; splat.T v5; imul v0, v6; iadd v7, v1
    ireduce.{i8 i16} v3; {sextend uextend}.L v5; splat.T v6; imul v0, v7; iadd v1, v8
    imul v0, v1; iadd v5, v2
    ireduce.{i8 i16} v3; {sextend uextend}.X v5; splat.W v6; {swiden_low uwiden_high} v0; imul v7, v8
    bitcast.W v2; {swiden_low uwiden_high} v0; iadd v5, v6
    {swiden_even uwiden_even uwiden_odd} v0; {swiden_even uwiden_even uwiden_odd} v1; {iadd isub imul} v5, v6
    {swiden_low uwiden_high} v0; {swiden_high uwiden_low} v1; imul v5, v6; bitcast.W v2; iadd v7, v8
    {swiden_odd uwiden_even swiden_low uwiden_low} v0; iconst.X {5 -5 200}; splat.W v6; imul v5, v7
    bitcast.W v2; bitcast.W v1; @{smul umul}_even v0, v1; @_odd v0, v1; iadd v5, v7; iadd v8, v6; isub v9, v10
    bitcast.W v2; bitcast.W v1; @{swiden uwiden}_even v0; @_odd v0; iadd v5, v7; iadd v8, v6; isub v9, v10
    iconst.L {-128 0 -32768}; iconst.L {127 255 32767 65535}; splat.T v5; splat.T v6; smax v0, v7; smin v9, v8
    iconst.L 0; iconst.L 255; splat.T v5; splat.T v6; iconst.i32 3; {sshr sshr_round} v0, v9; smax v10, v7; smin v11, v8; ireduce.H v12
    iconst.i32 {0 5 16 20}; {sshr ushr} v0, v5; ireduce.H v6; {sextend uextend}.T v7
    ACCUMULATOR; {sdot udot usdot usad ssad} v6, v0, v1
    ACCUMULATOR; {ssum usum} v6, v0
    ACCUMULATOR; splat.I v3; bitcast.T v7; {sdot udot usdot} v6, v0, v8
    ACCUMULATOR; iconst.L {-3 1000 -32768}; splat.T v7; {sdot udot usdot} v6, v0, v8
    ACCUMULATOR; iconst.i32 3; sshr v0, v7; sshr v1, v7; sshr v6, v7; sdot nsw v10, v8, v9
";

const SCALAR_PATTERNS: &str = "
    iconst.T {1 -1 255 0x7f 0xfff 0x4000 -513 0xffff 0x12345 -0x10001}; {iadd isub imul band bor bxor} v0, v5
    iconst.T {0 5 -1 -128 200 70000}; icmp {eq ne slt sle sgt uge ult} v0, v5
    iconst.T {1 16 0x33 0x123}; band v0, v5; select v6, v1, v2
    iconst.i32 {0 1 7 16 32}; {ishl ushr sshr rotl rotr sshr_round} v0, v5
    iconst.i32 {2 9}; {ishl ushr sshr rotr} v0, v5; {iadd isub band bor bxor} v1, v6
    {ishl ushr sshr} v0, v3; {iadd isub band bor bxor} v1, v5
    iconst.i32 {3 20}; iconst.i32 {5 24}; ishl v0, v5; {ushr sshr} v7, v6
    iconst.i32 {3 16 28}; {ushr sshr} v0, v5; iconst.T {7 0xff}; band v6, v7
    iconst.i32 {8 16 24 32}; {ushr sshr} v0, v5; ireduce.{i8 i16 i32} v6; {sextend uextend}.T v7
    ireduce.H v0; ireduce.H v1; {sextend uextend}.T v5; {sextend uextend}.T v6; imul v7, v8; {iadd isub} v2, v9
    iconst.i32 {16 32}; {ushr sshr} v0, v5; {ushr sshr} v1, v5; imul v6, v7
    iconst.T {3 100 -7}; imul v0, {v1 v5}; {iadd isub} {v2 v5}, v6
    iconst.T {-128 0 -32768 -0x80000000}; iconst.T {127 255 32767 65535 0x7fffffff}; smax v0, v5; smin v7, v6
    icmp {slt uge} v0, v1; icmp {eq ne} v1, v2; {band bor bxor} v5, v6; select v7, v0, v2
    icmp {slt sge} v0, v1; {iadd isub bxor} v2, v1; select v5, {v6,v2 v2,v6}
    bnot v1; {band bor} v0, v5
";

/// Every case of a pattern. After `@{..}`, a bare `@` repeats the item.
fn cases(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('{') else { return vec![pattern.into()] };
    let (items, after) = rest.split_once('}').unwrap();
    let case = |item: &str| match before.strip_suffix('@') {
        Some(before) => cases(&format!("{before}{item}{}", after.replace('@', item))),
        None => cases(&format!("{before}{item}{after}")),
    };
    items.split(' ').flat_map(case).collect()
}

/// The function for a case, if it is valid at this type.
fn function(case: &str, ty: Type, accumulator: Type) -> Option<Function> {
    let half = ty.with_lane_bits(ty.lane_bits() / 2);
    let words = I32.with_lanes(ty.bytes() / 4);
    let source = if accumulator.bytes() < ty.bytes() { "iconst.i32 0; iadd v3, v5" } else { "bnot v2; bitcast.A v5" };
    let mut case = case.replace("ACCUMULATOR", source);
    let (lane, wide) = (ty.lane_type(), ty.widened());
    let names = [
        ("T", ty),
        ("L", lane),
        ("W", wide),
        ("X", wide.lane_type()),
        ("M", ty.as_mask()),
        ("H", half),
        ("I", words),
        ("A", accumulator),
    ];
    for (name, ty) in names {
        case = case.replace(&format!(".{name}"), &format!(".{ty}"));
    }
    let body: String = case.split(';').zip(5..).map(|(inst, number)| format!("v{number} = {inst}\n")).collect();
    let text = format!(
        "function %f({ty}, {ty}, {ty}, i32, {lane}) {{\nblock0(v0: {ty}, v1: {ty}, v2: {ty}, v3: i32, v4: {lane}):\n{body}return\n}}"
    );
    let mut func = ir::text::parse(&text).ok()?.functions.pop()?;
    let &[.., last, exit] = &func.blocks[func.entry()].insts[..] else { return None };
    let result = func.result(last);
    func[exit].args.push(result);
    func.signature.returns.push(AbiParam::new(func.value_type(result)));
    ir::verify(&func).ok().map(|()| func)
}

/// Lanes that are often at the limits of their type, or of a narrower one.
fn argument(rng: &mut Rng, ty: Type) -> DataValue {
    let all_least = rng.u8(..8) == 0;
    let lane = |_| match rng.u8(..4) {
        _ if all_least => 1 << (ty.lane_bits() - 1),
        0 => (1_u64 << rng.u32(..ty.lane_bits())).wrapping_sub(rng.u64(..2)),
        1 => (rng.i64(..) >> rng.u32(64 - ty.lane_bits()..64)) as u64,
        2 if !ty.is_vector() => rng.u64(..140),
        _ => rng.u64(..),
    };
    DataValue::from_lanes(ty, (0..ty.lane_count()).map(lane))
}

fn check(patterns: &str, types: &[Type]) {
    let target: Target = "hexagonv66 +hvx".parse().unwrap();
    let is_full = std::env::var_os("LOOPLIFT_FULL").is_some();
    let (rng, context) = (&mut Rng::with_seed(1), &mut Context::default());
    let mut jit = looplift_remote::emulate(&target, Settings::at(OptLevel::O0)).unwrap();
    let mut failures = Vec::new();
    for pattern in patterns.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let mut functions = Vec::new();
        for (case, &ty) in cases(pattern).iter().flat_map(|case| types.iter().map(move |ty| (case, ty))) {
            let mut accumulators = [I16, I32, I64].map(|lane| lane.with_lanes(ty.bytes() / lane.bytes())).to_vec();
            accumulators.push(I32);
            accumulators.truncate(if case.contains("ACCUMULATOR") { 4 } else { 1 });
            functions.extend(accumulators.into_iter().filter_map(|accumulator| function(case, ty, accumulator)));
        }
        // What the legalizer rewrites is not the back end's to test.
        functions.retain(|func| {
            let operation = |inst| looplift_mach::Operation::of(func, &func[inst]);
            func.all_insts().map(operation).all(|op| op.opcode == Opcode::Return || target.isa().cost(&op).is_some())
        });
        assert!(!functions.is_empty(), "no type suits `{pattern}`");
        rng.shuffle(&mut functions);
        functions.truncate(if is_full { usize::MAX } else { 8 });
        for func in functions {
            let level = rng.choice([OptLevel::O0, OptLevel::O1, OptLevel::Os]).unwrap();
            looplift_remote::reuse(&mut jit, Settings::at(level)).unwrap();
            jit.define_function(context, func.clone()).unwrap_or_else(|error| panic!("{error}\n{func}"));
            jit.finalize().unwrap();
            let module = ir::Module { functions: vec![func.clone()], data: Vec::new() };
            let mut interpreter = Interpreter::new(&module).unwrap();
            let failure = (0..8).find_map(|_| {
                let args: Vec<_> = func.signature.params.iter().map(|param| argument(rng, param.value_type)).collect();
                let (expected, actual) = (interpreter.call("f", &args).unwrap(), jit.call("f", &args).unwrap());
                (expected != actual)
                    .then(|| format!("at {level:?}: {func}expected {}\n     got {}", expected[0], actual[0]))
            });
            failures.extend(failure);
        }
    }
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), failures.join("\n\n"));
}

fn vectors_of(bytes: u32) -> [Type; 3] {
    [I8, I16, I32].map(|lane| lane.with_lanes(bytes / lane.bytes()))
}

#[test]
fn vector_patterns() {
    check(VECTOR_PATTERNS, &[&vectors_of(128)[..], &vectors_of(8), &vectors_of(4)[..2]].concat());
}

#[test]
fn scalar_patterns() {
    check(SCALAR_PATTERNS, &[I8, I16, I32, I64]);
}
