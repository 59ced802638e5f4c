//! Operations on the lanes of a register pair.

use super::notation::*;

forms! { PACKED_FORMS:
    // Shifts
    // Moving, widening and narrowing lanes
    PALIGN = "$d = valignb($s,$t,$u)", "11000010000tttt0 --0ssss00uudddd0",
        [d: Out RR, s: In RR, t: In RR, u: In P], XTYPE;

    // Multiplies and sums
}
