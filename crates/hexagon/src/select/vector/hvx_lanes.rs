//! HVX operations that move lanes: widening, narrowing, permutations and reductions.

use looplift_ir::{Opcode, Payload, Type, Value};
use looplift_mach::{Form, Operation, Reg};

use super::{ByLane, RightShift, by_lane, for_lanes, lanewise, repeated, takes_second, widens_signed};
use crate::HVX_BYTES;
use crate::forms::*;
use crate::select::{Memo, Rule, Selector};

const BYTES: i32 = HVX_BYTES as i32;

/// The forms that make a pair whose halves are the results of two operations.
#[rustfmt::skip]
static PAIR_FORMS: [&Form; 25] = [
    &VSXT_B, &VSXT_H, &VZXT_B, &VZXT_H, &VUNPACK_B, &VUNPACK_H, &VUNPACK_UB, &VUNPACK_UH, &VSHUFF, &VDEAL,
    &VMPY_B, &VMPY_UB, &VMPY_UB_B, &VMPY_H, &VMPY_UH, &VMPY_UB_R, &VMPY_UB_B_R, &VMPY_H_R, &VMPY_UH_R,
    &VADD_WIDE_UB, &VADD_WIDE_H, &VADD_WIDE_UH, &VSUB_WIDE_UB, &VSUB_WIDE_H, &VSUB_WIDE_UH,
];

pub(super) fn rule(operation: &Operation) -> Option<Rule> {
    use Opcode::*;
    let (opcode, ty, input) = (operation.opcode, operation.ty, operation.input);
    // Two operations share each instruction that makes a pair, and the first of them bears its cost.
    let shared = u8::from(!takes_second(opcode));
    match opcode {
        _ if ty.is_mask() || input.is_mask() => None,
        SwidenEven | SwidenOdd | UwidenEven | UwidenOdd | SwidenLow | SwidenHigh | UwidenLow | UwidenHigh => {
            let forms = match (matches!(opcode, SwidenLow | SwidenHigh | UwidenLow | UwidenHigh), widens_signed(opcode))
            {
                (false, true) => by_lane![VSXT_B, VSXT_H, _],
                (false, false) => by_lane![VZXT_B, VZXT_H, _],
                (true, true) => by_lane![VUNPACK_B, VUNPACK_H, _],
                (true, false) => by_lane![VUNPACK_UB, VUNPACK_UH, _],
            };
            Rule::value(for_lanes(forms, input)?, shared, |s| {
                let (form, source, second) = (s.form, s.arg(0), takes_second(s.data.opcode));
                s.half_of_pair(form, [source; 2], second, |s| op!(s, form, source))
            })
        }
        VzipLow | VzipHigh | VunzipEven | VunzipOdd => {
            Rule::value(if matches!(opcode, VzipLow | VzipHigh) { &VSHUFF } else { &VDEAL }, shared, |s| {
                let (form, [x, y], second) = (s.form, s.args(), takes_second(s.data.opcode));
                s.half_of_pair(form, [x, y], second, |s| op!(s, form, y, x, s.number(-(s.data.ty.lane_bytes() as i32))))
            })
        }
        InarrowZip | SnarrowZip | UnarrowZip | UunarrowZip | Inarrow | Snarrow | Unarrow | Uunarrow => {
            let narrowing = Narrowing::of(opcode, ty)?;
            let form = if is_zip(opcode) { narrowing.zip } else { narrowing.in_order };
            let count = 1 + u8::from(opcode == Uunarrow);
            Rule::value(form.unwrap_or(narrowing.shifting), count, |s| s.narrow())
        }
        Valign => Rule::value(&VALIGN, 1, |s| {
            let [x, y] = s.args().map(|value| s.reg(value));
            match s.constant(s.arg(2)) {
                Some(bytes) => s.align_by(x, y, bytes & (BYTES - 1)),
                None if x == y => op!(s, &VROR, x, s.modulo_size(s.arg(2))),
                None => op!(s, &VALIGN, y, x, s.modulo_size(s.arg(2))),
            }
        }),
        Vreverse | Bswap => Rule::value(&VDELTA, 1, |s| {
            // Each byte goes where these bits of its number are flipped.
            let lane_bytes = s.data.ty.lane_bytes();
            let flips = if s.data.opcode == Bswap { lane_bytes - 1 } else { HVX_BYTES - lane_bytes };
            let flips = repeated(flips.into(), looplift_ir::types::I8);
            op!(s, &VDELTA, s.arg(0), s.splat_word(flips as i32))
        }),
        Shuffle => Rule::value(&VDELTA, 1, |s| s.shuffle()),
        // A look-up covers 32 entries, of a table whose halves are interleaved, and gives zero for the others.
        Swizzle => Rule::value(&VLUT, 5, |s| {
            let table = op!(s, &VSHUFF_B, s.arg(0));
            let first = op!(s, &VLUT, s.arg(1), table, 0);
            (1..4).fold(first, |found, part| op!(s, &VOR, found, op!(s, &VLUT, s.arg(1), table, part)))
        }),
        Extractlane if ty.bits() <= 32 => Rule::value(&VEXTRACT, 17, |s| {
            let byte = s.data.int().unwrap_or(0) as i32 * s.data.ty.bytes() as i32;
            let word = op!(s, &VEXTRACT, s.arg(0), s.number(byte & !3));
            if byte % 4 == 0 { word } else { op!(s, &SHIFT_I, shift::LSR, word, byte % 4 * 8) }
        }),
        Insertlane if ty.lane_bits() == 32 => Rule::value(&VROR, 3, |s| {
            let (vector, byte) = (s.arg_reg(0), s.data.int().unwrap_or(0) as i32 * 4);
            let inserted = op!(s, &VINSERT, s.align_by(vector, vector, byte), s.arg(1));
            s.align_by(inserted, inserted, -byte & (BYTES - 1))
        }),
        ScalarToVector if ty.lane_bits() <= 32 => {
            Rule::value(&VINSERT, 2, |s| op!(s, &VINSERT, s.splat_word(0), s.extended(s.arg(0), false)))
        }
        ReduceIadd | ReduceSmin | ReduceSmax | ReduceUmin | ReduceUmax if ty.bits() <= 32 => {
            Rule::value(&VEXTRACT, 24, |s| s.reduce())
        }
        _ => None,
    }
}

fn is_zip(opcode: Opcode) -> bool {
    matches!(opcode, Opcode::InarrowZip | Opcode::SnarrowZip | Opcode::UnarrowZip | Opcode::UunarrowZip)
}

/// The instructions for one way to narrow one width. All but `in_order` alternate their operands' lanes.
struct Narrowing {
    in_order: Option<&'static Form>,
    zip: Option<&'static Form>,
    /// Shifts by less than a narrow lane first.
    shifting: &'static Form,
    /// Shifts by less than a narrow lane, with rounding; and by just that much.
    rounding: Option<[&'static Form; 2]>,
}

impl Narrowing {
    #[rustfmt::skip]
    fn of(opcode: Opcode, narrow: Type) -> Option<Narrowing> {
        use Opcode::*;
        let [in_order, zip, shifting, rounding, rounding_half]: [ByLane; 5] = match opcode {
            Inarrow | InarrowZip => [
                by_lane![VPACK_EVEN_B, VPACK_EVEN_H, _], by_lane![VSHUFFLE_EVEN_B, VSHUFFLE_EVEN_H, _],
                by_lane![VSHUFFLE_EVEN_B, VNARROW_W_H, _], [None; 3], [None; 3],
            ],
            Snarrow | SnarrowZip => [
                by_lane![VPACK_SAT_H_B, VPACK_SAT_W_H, _], by_lane![_, VSAT_W_H, _],
                by_lane![VNARROW_SAT_H_B, VNARROW_SAT_W_H, _],
                by_lane![VNARROW_ROUND_H_B, VNARROW_ROUND_W_H, _], by_lane![VROUND_H_B, VROUND_W_H, _],
            ],
            Unarrow | UnarrowZip => [
                by_lane![VPACK_SAT_H_UB, VPACK_SAT_W_UH, _], by_lane![VSAT_H_UB, _, _],
                by_lane![VNARROW_SAT_H_UB, VNARROW_SAT_W_UH, _],
                by_lane![VNARROW_ROUND_H_UB, VNARROW_ROUND_W_UH, _], by_lane![VROUND_H_UB, VROUND_W_UH, _],
            ],
            _ => [
                [None; 3], by_lane![_, VSAT_UW_UH, _], by_lane![VNARROW_SAT_UH_UB, VNARROW_SAT_UW_UH, _],
                by_lane![VNARROW_ROUND_UH_UB, VNARROW_ROUND_UW_UH, _], by_lane![VROUND_UH_UB, VROUND_UW_UH, _],
            ],
        };
        let form = |forms| for_lanes(forms, narrow);
        let rounding = form(rounding).zip(form(rounding_half)).map(Into::into);
        Some(Narrowing { in_order: form(in_order), zip: form(zip), shifting: form(shifting)?, rounding })
    }
}

impl Selector<'_, '_> {
    /// One half of the pair that `form` makes of two values. The block makes each such pair once.
    pub(super) fn half_of_pair(
        &mut self,
        form: &Form,
        [a, b]: [Value; 2],
        second: bool,
        make: impl FnOnce(&mut Self) -> Reg,
    ) -> Reg {
        let kind = PAIR_FORMS.iter().position(|&known| known == form).expect("the form is listed") as u32;
        let key = Memo::FirstPair as u32 + b.as_u32() * PAIR_FORMS.len() as u32 + kind;
        self.remembered(a, key, make).part(second.into())
    }

    /// A count of bytes, without a mask that the hardware applies anyway.
    fn modulo_size(&self, bytes: Value) -> Value {
        let keeps_low_bits = |&[_, mask]: &[Value; 2]| self.constant(mask).is_some_and(|mask| !mask & (BYTES - 1) == 0);
        self.ir.operands_of(bytes, Opcode::Band).filter(keeps_low_bits).map_or(bytes, |[whole, _]| whole)
    }

    /// The vector that starts `bytes` into `x` followed by `y`.
    fn align_by(&mut self, x: Reg, y: Reg, bytes: i32) -> Reg {
        match bytes {
            0 => x,
            1..8 => op!(self, &VALIGN_I, y, x, bytes),
            _ if BYTES - bytes < 8 => op!(self, &VLALIGN_I, y, x, BYTES - bytes),
            _ if x == y => op!(self, &VROR, x, self.number(bytes)),
            _ => op!(self, &VALIGN, y, x, self.number(bytes)),
        }
    }

    /// This narrowing with its lanes alternating, if one instruction also does its operands' shifts.
    fn narrow_shifted(&mut self, narrowing: &Narrowing) -> Option<Reg> {
        use Opcode::*;
        let ([x, y], RightShift { amount, is_signed, rounds }) = self.shifted_operands()?;
        let (opcode, bits) = (self.data.opcode, self.data.ty.lane_bits() as i32);
        let truncates = matches!(opcode, Inarrow | InarrowZip);
        // After an unsigned shift the lanes mean the same with either sign, unless rounding carries into the top bit.
        let is_positive = !is_signed && (amount > 1 || !rounds);
        let unsigned =
            Narrowing::of(Uunarrow, self.data.ty).filter(|_| is_positive && matches!(opcode, Unarrow | UnarrowZip));
        if !truncates && unsigned.is_none() && is_signed == matches!(opcode, Uunarrow | UunarrowZip) {
            return None;
        }
        let narrowing = unsigned.as_ref().unwrap_or(narrowing);
        let always_fits = truncates || !is_signed || matches!(opcode, Snarrow | SnarrowZip);
        let form = match (rounds, amount == bits) {
            _ if amount > bits => return None,
            (true, true) => return Some(op!(self, narrowing.rounding?[1], y, x)),
            (false, true) if always_fits => {
                return Some(op!(self, if bits == 8 { &VSHUFFLE_ODD_B } else { &VSHUFFLE_ODD_H }, y, x));
            }
            (true, false) => narrowing.rounding?[0],
            (false, false) if !truncates || bits == 16 => narrowing.shifting,
            _ => return None,
        };
        Some(op!(self, form, y, x, self.number(amount)))
    }

    fn narrow(&mut self) -> Reg {
        let (opcode, ty, [x, y]) = (self.data.opcode, self.data.ty, self.args());
        let narrowing = Narrowing::of(opcode, ty).expect("the rule found it");
        let zipped = match (self.narrow_shifted(&narrowing), narrowing.in_order, narrowing.zip) {
            (Some(zipped), ..) => zipped,
            (None, Some(form), _) if !is_zip(opcode) => return op!(self, form, y, x),
            (None, _, Some(form)) => op!(self, form, y, x),
            _ => op!(self, narrowing.shifting, y, x, self.number(0)),
        };
        if is_zip(opcode) { zipped } else { op!(self, if ty.lane_bits() == 8 { &VDEAL_B } else { &VDEAL_H }, zipped) }
    }

    /// Each pass through the delta network places the bytes whose paths do not cross. One pass does for
    /// a step by an odd number of lanes.
    fn shuffle(&mut self) -> Reg {
        let Payload::Constant(picks) = self.data.payload else { unreachable!("a shuffle has a constant") };
        let (picks, sources) = (&self.ir.constants[picks], self.args::<2>());
        let source_of = |byte: usize| sources[usize::from(picks[byte]) / HVX_BYTES as usize % 2];
        let (mut placed, mut result) = (0u128, None);
        while placed != u128::MAX {
            let source = source_of(placed.trailing_ones() as usize);
            // For each stage, the byte of the source that each of its outputs carries.
            let (mut control, mut carried) = ([0u8; HVX_BYTES as usize], [[None; HVX_BYTES as usize]; 7]);
            for byte in 0..HVX_BYTES as usize {
                let pick = usize::from(picks[byte]) % HVX_BYTES as usize;
                // The stages settle the bits of a byte's number from the highest down.
                let place = |stage: usize| byte >> stage << stage | pick & ((1 << stage) - 1);
                let is_free = (0..7).all(|stage| carried[stage][place(stage)].is_none_or(|other| other == pick as u8));
                if placed >> byte & 1 == 0 && source_of(byte) == source && is_free {
                    for (stage, carried) in carried.iter_mut().enumerate() {
                        carried[place(stage)] = Some(pick as u8);
                        control[place(stage)] |= ((byte ^ pick) & 1 << stage) as u8;
                    }
                    // The network ignores the top bit, which marks the bytes of this pass.
                    control[byte] |= 0x80;
                    placed |= 1 << byte;
                }
            }
            let control = self.load_constant(&control);
            let moved = op!(self, &VDELTA, source, control);
            result = Some(result.map_or(moved, |earlier: Reg| {
                op!(self, &VMUX, op!(self, &Q_FROM_V, control, self.number(0x8080_8080_u32 as i32)), moved, earlier)
            }));
        }
        result.expect("there was a pass")
    }

    fn reduce(&mut self) -> Reg {
        let (mut vector, mut ty) = (self.arg_reg(0), self.type_of(self.arg(0)));
        let step = self.data.opcode.reduction_step().unwrap_or(Opcode::Iadd);
        if step == Opcode::Iadd && ty.lane_bytes() < 4 {
            let form = if ty.lane_bytes() == 1 { &VDOT_UB_R } else { &VDOT2_H_B_R };
            (vector, ty) = (op!(self, form, vector, self.number(0x0101_0101)), looplift_ir::types::I32);
        }
        let form = lanewise(step).and_then(|(_, forms)| for_lanes(forms, ty));
        for level in (ty.lane_bytes().ilog2()..HVX_BYTES.ilog2()).rev() {
            let turned = self.align_by(vector, vector, 1 << level);
            vector = match form {
                Some(form) => op!(self, form, vector, turned),
                None => self.unsigned_extreme(step == Opcode::Umax, vector, turned),
            };
        }
        op!(self, &VEXTRACT, vector, self.number(0))
    }
}
