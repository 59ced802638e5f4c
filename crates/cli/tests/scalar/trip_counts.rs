//! Loops with every kind of test and step, at the top or the bottom, entered before, at and past their bounds, near both limits.

use fastrand::Rng;
use looplift::ir::types::I32;
use looplift::ir::{DataValue, IntCC, text};

use crate::{MEMORY, check, seeds};

#[test]
fn loops_run_as_often_as_before() {
    let mut compared = 0;
    for seed in seeds(2700) {
        let mut random = Rng::with_seed(seed);
        let cc = *random.choice(IntCC::ALL).unwrap();
        let step = random.choice([1, 1, -1, -1, 2, 3, -3, 4, -4, 12]).unwrap();
        let facts = random.choice(["", "nsw", "nuw"]).unwrap();
        let near = random.choice([0, 0, i32::MAX, i32::MIN]).unwrap();
        let mut number = || near.wrapping_add(random.i32(-14..15));
        let inputs: Vec<_> =
            (0..12).map(|_| vec![DataValue::int(I32, number().into()), DataValue::int(I32, number().into())]).collect();
        let (first, last) = (number(), number());
        let (start, bound) = (random.choice(["v0", "v0", "v2"]).unwrap(), random.choice(["v1", "v1", "v3"]).unwrap());
        let guard = if random.bool() { cc } else { *random.choice(IntCC::ALL).unwrap() }.name();
        let enter = match random.bool() {
            true => format!("brif v6, block1({start}, v4), block2({start}, v4)"),
            false => format!("jump block1({start}, v4)"),
        };
        let (tested, left) =
            (random.choice(["v10", "v12", "v12", "v15"]).unwrap(), random.choice(["v4", "v10", "v12"]).unwrap());
        let displaced = format!("iadd_imm {} v10, {}", random.choice(["", facts]).unwrap(), random.i32(-4..5));
        let effect = if random.u8(..4) == 0 { "" } else { "store notrap volatile v11, v5" };
        let (test, step_both) = (
            format!("v14 = icmp {} {tested}, {bound}", cc.name()),
            format!("v12 = iadd {facts} v10, v7\nv13 = iadd_imm v11, 1"),
        );
        let body = match random.bool() {
            true => format!("{effect}\n{step_both}\n{test}\nbrif v14, block1(v12, v13), block2({left}, v13)"),
            false => format!(
                "{step_both}\n{test}\nbrif v14, block3, block2({left}, v11)\nblock3:\n{effect}\njump block1(v12, v13)"
            ),
        };
        let source = format!(
            "function %f(i32, i32) -> i32, i32 {{
            block0(v0: i32, v1: i32):
                v2 = iconst.i32 {first}
                v3 = iconst.i32 {last}
                v4 = iconst.i32 0
                v5 = iconst.i32 {memory}
                v6 = icmp {guard} {start}, {bound}
                v7 = iconst.i32 {step}
                {enter}
            block1(v10: i32, v11: i32):
                v15 = {displaced}
                {body}
            block2(v20: i32, v21: i32):
                return v20, v21
            }}",
            memory = MEMORY.0,
        );
        compared += check(&text::parse(&source).unwrap().functions[0], seed, &inputs, 300);
    }
    assert!(compared > 15_000);
}
