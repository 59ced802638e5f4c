//! How the lanes of a vector operation's result come from those of its operands.

use crate::{Opcode, Typing};

impl Opcode {
    /// Whether each lane of the result depends only on the same lane of the vector operands.
    pub fn is_lanewise(self) -> bool {
        use Typing::*;
        match self.typing() {
            Same => !matches!(self, Opcode::Shuffle | Opcode::Swizzle) && self.source_lane(2, 0).is_none(),
            Shift | Select | MaskSelect | Compare | MaskCompare | AsInt | Extend | Reduce | ToInt | ToFloat => true,
            _ => false,
        }
    }

    /// For an operation that permutes, widens or narrows operands of `lanes` lanes: the operand and
    /// the lane that lane `index` of the result comes from.
    ///
    /// A widening product also reads that lane of `y`, and `iadd_pairwise` the next lane. The
    /// second operand of `fvdemote` stands for zeros.
    pub fn source_lane(self, lanes: u32, index: u32) -> Option<(usize, u32)> {
        use Opcode::*;
        let position = match self {
            Vreverse => lanes - 1 - index,
            SwidenLow | UwidenLow | FvpromoteLow | Inarrow | Snarrow | Unarrow | Uunarrow | Fvdemote => index,
            SwidenHigh | UwidenHigh => lanes / 2 + index,
            VunzipEven | IaddPairwise | SwidenEven | UwidenEven | SmulEven | UmulEven => 2 * index,
            VunzipOdd | SwidenOdd | UwidenOdd | SmulOdd | UmulOdd => 2 * index + 1,
            VzipLow | InarrowZip | SnarrowZip | UnarrowZip | UunarrowZip => index % 2 * lanes + index / 2,
            VzipHigh => index % 2 * lanes + (lanes + index) / 2,
            _ => return None,
        };
        Some(((position / lanes) as usize, position % lanes))
    }

    /// Whether a widening, narrowing or accumulating operation reads its last operand as signed.
    pub fn reads_signed_lanes(self) -> bool {
        use Opcode::*;
        matches!(self, SwidenLow | SwidenHigh | SwidenEven | SwidenOdd | SmulEven | SmulOdd)
            || matches!(self, Snarrow | SnarrowZip | Unarrow | UnarrowZip | Sdot | Usdot | Ssad | Ssum)
    }

    /// For a narrowing that saturates, whether it does so to signed lanes.
    pub fn saturates_to_signed(self) -> Option<bool> {
        use Opcode::*;
        match self {
            Snarrow | SnarrowZip => Some(true),
            Unarrow | UnarrowZip | Uunarrow | UunarrowZip => Some(false),
            _ => None,
        }
    }

    /// The operation with which a reduction combines lanes.
    pub fn reduction_step(self) -> Option<Opcode> {
        use Opcode::*;
        match self {
            ReduceIadd => Some(Iadd),
            ReduceSmin => Some(Smin),
            ReduceSmax => Some(Smax),
            ReduceUmin => Some(Umin),
            ReduceUmax => Some(Umax),
            _ => None,
        }
    }
}
