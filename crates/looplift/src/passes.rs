//! The passes over the IR, in their order.

use looplift_mach::OptLevel::{self, O0, O1, O2, Os};
use looplift_mach::features::LOOP_PASSES;
use looplift_opt::goes_back_in_layout;
use looplift_opt::if_convert::{self, Goal};
use looplift_opt::unroll::{self, Limits};
use looplift_opt::{
    Context, bulk, carry, contract, counters, fit, hoist, plain_loops, promote, reassociate, recursion, rotate,
    simplify, sink, strength, thread, unswitch,
};

use crate::Error;
use crate::driver::Driver;
use crate::ir::{Function, Module};

/// One step of the sequence.
struct Pass {
    name: &'static str,
    when: When,
    /// Whether it can give a loop to a function that has none.
    adds_loops: bool,
    /// Tells whether it left anything for `simplify`.
    run: fn(&mut Function, &mut Context) -> bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum When {
    Always,
    /// If some pass has left work since `simplify` last ran.
    Untidy,
    /// If the function has a loop, and the build has the passes for loops.
    Loops,
}

const fn pass(name: &'static str, when: When, run: fn(&mut Function, &mut Context) -> bool) -> Pass {
    // Having no pointer to a pass lets the linker drop it.
    Pass {
        name,
        when,
        adds_loops: false,
        run: if LOOP_PASSES || !matches!(when, When::Loops) { run } else { |_, _| false },
    }
}

const fn adding_loops(pass: Pass) -> Pass {
    Pass { adds_loops: true, ..pass }
}

const SIMPLIFY: Pass = pass("simplify", When::Untidy, simplify::run);
const PROMOTE: Pass = pass("promote", When::Untidy, promote::run);
const THREAD_BARE_TESTS: Pass = pass("thread-jumps", When::Always, |func, cx| thread::run(func, cx, thread::BARE_TEST));
const EXPAND_SHORT_COPIES: Pass = pass("expand-copies", When::Always, bulk::expand_short);
const CONTRACT: Pass = pass("contract", When::Always, contract::run);
const IF_CONVERT_LAST: Pass =
    pass("if-convert", When::Always, |func, cx| LOOP_PASSES && if_convert::run(func, cx, Goal::Finish));
const HOIST: Pass = pass("hoist", When::Loops, hoist::run);

/// What brings loops into the shape that the loop passes read.
const BEFORE_NESTS: &[Pass] = &[
    // Everything else sees through values, and not through memory.
    PROMOTE,
    SIMPLIFY,
    // Sizes are constant by now, and a slot that was copied whole can be promoted next.
    EXPAND_SHORT_COPIES,
    PROMOTE,
    adding_loops(pass("tail-recursion", When::Always, recursion::run)),
    // A test of a merged boolean would hide a loop's real exit.
    THREAD_BARE_TESTS,
    SIMPLIFY,
    // A load can be hoisted once a guard says that the body runs.
    pass("rotate", When::Loops, rotate::run),
    // What is hoisted no longer weighs on a side block.
    HOIST,
    // A branch that leaves the loop altogether is better than a select.
    pass("unswitch", When::Loops, unswitch::run),
    pass("if-convert", When::Always, |func, cx| {
        let flattens = cfg!(any(feature = "nests", feature = "pipeline")) && cx.options.level == O2;
        LOOP_PASSES && if_convert::run(func, cx, if flattens { Goal::FlatLoops } else { Goal::Speed })
    }),
    SIMPLIFY,
    // This makes the loop around a tiny one innermost, and array indices constant.
    pass("unroll", When::Loops, |func, cx| unroll::run(func, cx, Limits::TINY)),
    SIMPLIFY,
];

/// What shapes code for the target, which would hide a loop's structure.
const AFTER_NESTS: &[Pass] = &[
    SIMPLIFY,
    // Copying blocks any sooner would tangle the diamonds that become selects.
    pass("thread-jumps", When::Always, |func, cx| {
        thread::run(func, cx, if cx.options.level == Os { thread::BARE_TEST } else { thread::SMALL_BLOCK })
    }),
    pass("unroll", When::Loops, |func, cx| unroll::run(func, cx, Limits::SHORT)),
    SIMPLIFY,
    pass("promote", When::Always, promote::run),
    adding_loops(pass("expand-copies", When::Always, |func, cx| {
        bulk::expand_short(func, cx) | bulk::expand_long(func, cx)
    })),
    pass("carry-loads", When::Loops, carry::run),
    // It finds the recurrences that the pass before has made, and groups invariants for the next.
    pass("reassociate", When::Loops, reassociate::run),
    // Only an invariant can be a pointer's step.
    HOIST,
    pass("strength-reduce", When::Loops, strength::run),
    SIMPLIFY,
    // The copies share the pointers, at growing offsets.
    pass("unroll", When::Loops, unroll::partially),
    // The loop passes match sums, not fused products.
    CONTRACT,
    IF_CONVERT_LAST,
    SIMPLIFY,
    // A counter hides the trip count from every pass before.
    pass("hardware-loops", When::Loops, counters::hardware_loops),
    pass("count-down", When::Loops, counters::count_down),
    pass("fit", When::Always, fit::run),
    pass("clean-up", When::Always, simplify::clean_up),
    // It goes by uses, so dead ones must be gone.
    pass("sink", When::Always, sink::run),
];

/// All of `-O1`: what gains most for its time. Each of these leaves little for another to tidy.
const QUICK: &[Pass] = &[
    PROMOTE,
    SIMPLIFY,
    EXPAND_SHORT_COPIES,
    PROMOTE,
    SIMPLIFY,
    // Front ends write `a && b` as a merged boolean and its test.
    THREAD_BARE_TESTS,
    HOIST,
    CONTRACT,
    IF_CONVERT_LAST,
    pass("hardware-loops", When::Loops, plain_loops::run),
];

/// The passes that act through one model of each loop nest.
pub(crate) const NEST_PASSES: [&str; 3] = ["distribute", "polyhedral", "vectorize"];

/// The name of every pass, once each.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    let table = || BEFORE_NESTS.iter().chain(AFTER_NESTS).map(|pass| pass.name);
    let distinct =
        table().enumerate().filter(move |&(index, name)| table().position(|other| other == name) == Some(index));
    ["inline"].into_iter().chain(distinct.map(|(_, name)| name)).chain(NEST_PASSES)
}

/// Inlines within a module, before its functions are optimized.
pub(crate) fn inline(module: &mut Module, level: OptLevel) {
    if level != O0 && module.functions.len() > 1 {
        looplift_opt::inline::run(module, level);
    }
}

/// Runs the passes of the compile's level.
pub(crate) fn optimize(func: &mut Function, cx: &mut Context, driver: &mut Driver) -> Result<(), Error> {
    let tables: &[(&[Pass], bool)] = match cx.options.level {
        O0 => {
            simplify::join_blocks(func);
            return driver.finished("join-blocks", func);
        }
        O1 => &[(QUICK, false)],
        O2 | Os => &[(BEFORE_NESTS, cx.options.level == O2), (AFTER_NESTS, false)],
    };
    // It is asked only when it matters, since by then the blocks are in order.
    let (mut may_loop, mut is_untidy) = (None, true);
    for &(table, precedes_nests) in tables {
        for pass in table {
            let is_due = match pass.when {
                When::Always => true,
                When::Untidy => is_untidy,
                When::Loops => LOOP_PASSES && *may_loop.get_or_insert_with(|| goes_back_in_layout(func)),
            };
            if is_due && driver.is_enabled(pass.name) {
                let left_work = (pass.run)(func, cx);
                is_untidy = left_work || (is_untidy && pass.name != SIMPLIFY.name);
                may_loop.take_if(|_| pass.adds_loops && left_work);
                driver.finished(pass.name, func)?;
            }
        }
        if precedes_nests && may_loop == Some(true) && NEST_PASSES.iter().any(|name| driver.is_enabled(name)) {
            is_untidy |= run_nests(func, cx, NEST_PASSES.map(|name| driver.is_enabled(name)));
            driver.finished("nests", func)?;
        }
    }
    Ok(())
}

/// Runs one pass alone, in each of the forms that it has in the sequence.
pub(crate) fn run_named(name: &str, func: &mut Function, cx: &mut Context) {
    for pass in BEFORE_NESTS.iter().chain(AFTER_NESTS).filter(|pass| pass.name == name) {
        (pass.run)(func, cx);
    }
    if NEST_PASSES.contains(&name) {
        run_nests(func, cx, NEST_PASSES.map(|other| other == name));
    }
}

/// Tells whether it left anything for `simplify`.
#[cfg(feature = "nests")]
fn run_nests(func: &mut Function, cx: &mut Context, [distribute, polyhedral, vectorize]: [bool; 3]) -> bool {
    looplift_opt::nest::run(func, cx, looplift_opt::nest::Enabled { distribute, polyhedral, vectorize })
}

#[cfg(not(feature = "nests"))]
fn run_nests(_: &mut Function, _: &mut Context, _: [bool; 3]) -> bool {
    false
}
