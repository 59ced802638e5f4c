//! Timings, which are those of the Cortex-M55. The other cores are close enough to share them.
//!
//! An MVE instruction holds one of three pipes for two cycles, and overlaps with a neighbour that
//! uses another.

use looplift_mach::{Need, Timing};

pub(crate) const UNIT_NAMES: &[&str] = &["issue", "memory", "vector integer", "multiply"];
const ISSUE: u16 = 1;
pub(crate) const MEMORY: u16 = 2;
pub(crate) const INTEGER: u16 = 4;
pub(crate) const MULTIPLY: u16 = 8;
const EITHER_PIPE: u16 = INTEGER | MULTIPLY;

macro_rules! timings {
    ($($name:ident = $latency:literal, $($unit:ident $cycles:literal),*;)*) => {$(
        pub(crate) static $name: Timing =
            Timing { latency: $latency, needs: &[$(Need { units: $unit, cycles: $cycles }),*] };
    )*};
}

timings! {
    SIMPLE = 1, ISSUE 1;
    COMPLEX = 2, ISSUE 1;
    TWO_STEPS = 2, ISSUE 2;
    DIVIDE = 7, ISSUE 7;
    ACCESS = 2, ISSUE 1, MEMORY 1;
    LOOP_BACK = 1, ;
    FLOAT_MOVE = 1, ISSUE 1, MULTIPLY 1;
    FLOAT = 2, ISSUE 1, MULTIPLY 1;
    FLOAT_DIVIDE = 16, ISSUE 1, MULTIPLY 16;
    DOUBLE_ADD = 15, ISSUE 1, MULTIPLY 15;
    DOUBLE_MULTIPLY = 22, ISSUE 1, MULTIPLY 22;
    DOUBLE_DIVIDE = 30, ISSUE 1, MULTIPLY 30;
    V_ACCESS = 1, ISSUE 1, MEMORY 2;
    V_GATHER = 6, ISSUE 1, MEMORY 6;
    V_INTEGER = 1, ISSUE 1, INTEGER 2;
    V_INTEGER_OR_PRODUCT = 1, ISSUE 1, EITHER_PIPE 2;
    V_ROUND = 2, ISSUE 1, INTEGER 2;
    V_NARROW = 3, ISSUE 1, INTEGER 2;
    V_FLOAT = 1, ISSUE 1, MULTIPLY 2;
    V_MULTIPLY = 2, ISSUE 1, MULTIPLY 2;
}
