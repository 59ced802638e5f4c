//! Forms with no encoding of their own.

use looplift_mach::Traits;

use super::notation::*;

const ENDS_LOOP: Traits = Traits::BRANCH.union(Traits::LOOP_END);

forms! { PSEUDO_FORMS:
    // These become the parse bits of their packet.
    END_LOOP0 = "endloop0 $t", "", [t: In TARGET], FREE.is(ENDS_LOOP).reading(LOOP_STATE[0]).writing(LOOP_STATE[0]);
    END_LOOP1 = "endloop1 $t", "", [t: In TARGET], FREE.is(ENDS_LOOP).reading(LOOP_STATE[1]).writing(LOOP_STATE[1]);

    // A label within a block
    LABEL = "$t:", "", [t: In TARGET], FREE;

    // Sequences that must stay together until `finish` expands them. They use the scratch register.
    TRAP = "trap", "", [], SOLO.is(BRANCHES);
    ATOMIC_UPDATE = "$d, $p = atomic_update($a, $v, $k)", "",
        [d: EarlyOut R, p: EarlyOut P, a: In R, v: In R, k: In U], SOLO.is(LOADS).is(STORES).is(ORDERS);
    ATOMIC_EXCHANGE_IF = "$d, $p = atomic_exchange_if($a, $c, $v)", "",
        [d: EarlyOut R, p: EarlyOut P, a: In R, c: In R, v: In R], SOLO.is(LOADS).is(STORES).is(ORDERS);
    CALL_CATCHING = "call_catching($f, $b)", "", [f: In R, b: In R], SOLO.is(CALLS).is(Traits::CLOBBERS_ALL);
    UNWIND = "unwind($b)", "", [b: In R], SOLO.is(BRANCHES).is(LOADS).is(STORES);
}
