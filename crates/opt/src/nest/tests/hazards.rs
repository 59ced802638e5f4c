//! Cases that other compilers' loop optimizers have got wrong.

use alloc::format;

use looplift_ir::text;

use super::*;

/// Optimizes the function of `source`. Gives a test that calls it both ways, compares what it does,
/// and says whether the new and the fallback loops ran.
fn comparer(source: &str) -> impl Fn(&[u32]) -> [bool; 2] + use<> {
    comparer_for(&mve(), source)
}

fn comparer_for(isa: &dyn Isa, source: &str) -> impl Fn(&[u32]) -> [bool; 2] + use<> {
    let original = text::parse(source).expect("the test's function parses");
    let Optimized { module, listing, .. } = optimize(original.functions[0].clone(), isa, true, 0);
    let data = random_data(1);
    move |args| {
        let ((expected, _), (actual, ran)) =
            (call(&original, args, &data, 1 << 20), call(&module, args, &data, 1 << 22));
        assert!(!matches!(expected.0, Err(Error::Undefined(_) | Error::OutOfSteps)), "{args:x?} gave {:?}", expected.0);
        assert!(actual == expected, "{listing}\n{args:x?} gave {:?} for {:?}", actual.0, expected.0);
        ran
    }
}

/// A function of `(a, b, c, n)` with one loop around `body`, in which `v10` is the counter and `v11`
/// to `v13` point at that element of each array.
fn over_words(hints: &str, body: &str) -> String {
    format!(
        "function %f(i32, i32, i32, i32) {{
        block0(v0: i32, v1: i32, v2: i32, v3: i32):
            v4 = iconst.i32 0
            v5 = icmp ult v4, v3
            brif v5, block1(v4), block2
        block1(v10: i32) hints({hints}):
            v6 = ishl_imm v10, 2
            v11 = iadd v0, v6
            v12 = iadd v1, v6
            v13 = iadd v2, v6
            {body}
            v7 = iadd_imm v10, 1
            v8 = icmp ult v7, v3
            brif v8, block1(v7), block2
        block2:
            return
        }}"
    )
}

const FAST: [bool; 2] = [true, false];
const FALLBACK: [bool; 2] = [false, true];

#[test]
fn distribution_at_every_overlap() {
    let run = comparer(&over_words(
        "distribute=force",
        "v20 = load.i32 notrap aligned v11
         v21 = imul_imm v20, 3
         store notrap aligned v21, v11+4
         v22 = load.i32 notrap aligned v12
         v23 = iadd_imm v22, 1
         store notrap aligned v23, v13",
    ));
    let [a, b, c] = WINDOWS.map(|start| start + 1024);
    assert_eq!(run(&[a, b, c, 37]), FAST);
    assert_eq!(run(&[a, a + 4 * 38, a - 4 * 37, 37]), FAST, "arrays that only touch are apart");
    for near in (-8..=8).map(|elements| a.wrapping_add_signed(4 * elements)) {
        assert_eq!(run(&[a, near, c, 37]), FALLBACK);
        assert_eq!(run(&[a, b, near, 37]), FALLBACK);
        run(&[b, a, near, 37]);
    }
}

#[test]
fn arrays_that_end_at_the_top_of_memory() {
    let run = comparer(&over_words("", "v20 = load.i32 notrap aligned v11\n store notrap aligned v20, v12"));
    let top = 160u32.wrapping_neg();
    assert_eq!(run(&[WINDOWS[0], top, 0, 40]), FAST);
    assert_eq!(run(&[top, WINDOWS[0], 0, 40]), FAST);
    assert_eq!(run(&[top, top, 0, 40]), FAST, "a loop may work in place");
    assert_eq!(run(&[top - 4, top, 0, 40]), FALLBACK);
}

#[test]
fn a_range_past_32_bits_with_an_early_trap() {
    let run = comparer(&over_words(
        "",
        "v20 = icmp ugt v12, v2
         trapnz v20, heap_oob
         v21 = load.i32 notrap aligned v11
         store notrap aligned v21, v12",
    ));
    let [a, b, _] = WINDOWS;
    assert_eq!(run(&[a, b, b + 396, 100]), FAST);
    // Four times each of these counts wraps to a range that would pass.
    for count in [101, (1 << 30) + 1, (1 << 30) + 50, (3 << 30) + 100, u32::MAX] {
        assert_eq!(run(&[a, b, b + 396, count]), FALLBACK);
    }
}

#[test]
fn an_inner_loop_that_never_runs() {
    let run = comparer(
        "function %f(i32, i32, i32) -> i32 {
        block0(v0: i32, v1: i32, v2: i32):
            v3 = iconst.i32 0
            v4 = iconst.i32 77
            jump block1(v3, v4)
        block1(v10: i32, v11: i32):
            v12 = icmp slt v10, v1
            brif v12, block2(v3, v11), block5
        block2(v20: i32, v21: i32):
            v22 = icmp slt v20, v2
            brif v22, block3, block4
        block3:
            v30 = imul v10, v2
            v31 = iadd v30, v20
            v32 = iadd inbounds v0, v31
            v33 = uload8.i32 notrap v32
            v34 = iadd_imm v33, 1
            istore8 notrap v34, v32
            v35 = iadd_imm nsw v20, 1
            jump block2(v35, v31)
        block4:
            v40 = iadd_imm nsw v10, 1
            jump block1(v40, v21)
        block5:
            return v11
        }",
    );
    assert_eq!(run(&[WINDOWS[0], 3, 50]), FAST);
    for (rows, columns) in [(3, 0), (0, 3), (3, u32::MAX)] {
        assert!(!run(&[WINDOWS[0], rows, columns])[0]);
    }
}

#[test]
fn a_delay_line_of_every_length() {
    let source = over_words(
        "vectorize=force",
        "v20 = ishl_imm v1, 2
         v21 = isub v11, v20
         v22 = load.i32 notrap aligned v21
         v23 = load.i32 notrap aligned v11
         v24 = iadd v22, v23
         store notrap aligned v24, v11",
    );
    for (isa, lanes) in [(&mve() as &dyn Isa, 4), (&hexagon(true), 32), (&hexagon(false), 2)] {
        let run = comparer_for(isa, &source);
        for (delay, start) in (-9..70).zip((0..3).cycle()) {
            let ran = run(&[WINDOWS[0] + 1024 + 20 * start, delay as u32, 0, 150]);
            assert_eq!(ran, if (1..lanes).contains(&delay) { FALLBACK } else { FAST }, "{lanes} lanes, delay {delay}");
        }
    }
}
