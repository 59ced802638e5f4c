//! HVX operations that need a particular unit: shifts, permutations and multiplies.

use super::notation::*;

forms! { HVX_UNIT_FORMS:
    // Permutations
    // From scalars
    V_FROM_Q = "$d = vand($n$u,$t)", "00011001101ttttt --000nuu101ddddd",
        [d: Out V, n: In SENSE, u: In Q, t: In R], VECTOR_FROM_SCALAR;
    Q_FROM_V = "$d = vand($u,$t)", "00011001101ttttt --0uuuuu010010dd",
        [d: Out Q, u: In V, t: In R], VECTOR_FROM_SCALAR;

    // One multiplier
    // Both multipliers
}
