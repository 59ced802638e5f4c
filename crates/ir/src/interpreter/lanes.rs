//! Instructions whose results depend on their operands alone, with the spread of poison.

use alloc::vec::Vec;

use crate::types::{F32, F64, I8};
use crate::{Facts, Function, Inst, InstData, Opcode, Payload, TrapCode, Type, Typing, eval};

/// A scalar, or one lane of a vector. A lane of a mask is all ones or zero.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Lane {
    /// Zero-extended.
    pub bits: u64,
    /// A bit for each bit that must not be observed; those above the lane's width may be set too.
    pub poison: u64,
    /// The instruction that the poison comes from.
    pub origin: Option<Inst>,
}

impl Lane {
    pub fn new(bits: u64) -> Lane {
        Lane { bits, poison: 0, origin: None }
    }

    pub fn poisoned(origin: Inst) -> Lane {
        Lane { bits: 0, poison: u64::MAX, origin: Some(origin) }
    }

    fn of(ty: Type, number: i128) -> Lane {
        Lane::new(ty.zero_extend(number as i64))
    }

    fn truth(ty: Type, holds: bool) -> Lane {
        Lane::of(ty, if ty.is_vector() { -i128::from(holds) } else { holds.into() })
    }

    /// This lane, wholly poisoned if any part of an input is.
    fn tainted(self, inputs: &[Lane]) -> Lane {
        let source = inputs.iter().find(|input| input.poison != 0);
        source.map_or(self, |source| Lane { poison: u64::MAX, origin: source.origin, ..self })
    }

    /// This lane with just these bits poisoned, by one of the inputs.
    fn poisoned_in(self, ty: Type, poison: u64, inputs: &[Lane]) -> Lane {
        Lane { poison: ty.zero_extend(poison as i64), ..self.tainted(inputs) }
    }

    /// The result of a test. A scalar one is 0 or 1 even when it is poisoned.
    fn test(ty: Type, holds: bool, inputs: &[Lane]) -> Lane {
        let lane = Lane::truth(ty, holds).tainted(inputs);
        Lane { poison: lane.poison & Lane::truth(ty, true).bits, ..lane }
    }

    /// The factors of a product that can poison it: none if one is a sound zero.
    fn factors(lanes: &[Lane]) -> &[Lane] {
        if lanes.iter().any(|lane| lane.bits == 0 && lane.poison == 0) { &[] } else { lanes }
    }

    fn byte(self, index: u32) -> Lane {
        Lane { bits: self.bits >> (8 * index) & 0xff, poison: self.poison >> (8 * index) & 0xff, ..self }
    }

    /// The lane that is made of these bytes.
    pub fn join(bytes: &[Lane]) -> Lane {
        bytes.iter().rev().fold(Lane::default(), |high, low| Lane {
            bits: high.bits << 8 | low.bits,
            poison: high.poison << 8 | low.poison & 0xff,
            origin: high.origin.or(low.origin),
        })
    }
}

fn bytes_of(ty: Type, lanes: &[Lane]) -> impl Iterator<Item = Lane> {
    lanes.iter().flat_map(move |lane| (0..ty.lane_bytes()).map(|index| lane.byte(index)))
}

/// Appends the lanes of an instruction's results to `out`.
pub(super) fn evaluate(func: &Function, inst: Inst, args: &[&[Lane]], out: &mut Vec<Lane>) -> Result<(), TrapCode> {
    use Opcode::*;
    let data = &func[inst];
    let (opcode, ty) = (data.opcode, data.ty);
    let input = data.args.get(opcode.typing().main_operand()).map_or(ty, |&arg| func.value_type(arg));
    let x = args.first().copied().unwrap_or_default();
    let (count, number) = (ty.lane_count() as usize, data.int().unwrap_or(0));
    match opcode {
        Vconst | Bitcast | MaskCast | Shuffle | Swizzle | Valign => {
            out.extend(move_bytes(func, data, input, args).chunks(ty.lane_bytes() as usize).map(Lane::join));
        }
        LoopStart | MaskToVector => out.extend_from_slice(x),
        LoopDec => out.push(Lane::new(x[0].bits.saturating_sub(number as u64)).tainted(x)),
        Splat if ty.is_mask() => out.resize(count, Lane::truth(ty, x[0].bits != 0).tainted(x)),
        Splat => out.resize(count, x[0]),
        ScalarToVector => out.extend((0..count).map(|index| if index == 0 { x[0] } else { Lane::default() })),
        Extractlane => out.push(x[number as usize]),
        Insertlane => out.extend((0..count).map(|index| if index == number as usize { args[1][0] } else { x[index] })),
        ActiveLanes if data.facts.contains(Facts::INRANGE) && !(1..=count as u64).contains(&x[0].bits) => {
            out.resize(count, Lane::poisoned(inst));
        }
        ActiveLanes => out.extend((0..count as u64).map(|index| Lane::truth(ty, index < x[0].bits).tainted(x))),
        VanyTrue | VallTrue => {
            // One sound lane can decide the answer, as it would in a chain of `bor` or `band`.
            let deciding = opcode == VanyTrue;
            let decided = x.iter().any(|lane| lane.poison == 0 && (lane.bits != 0) == deciding);
            out.push(Lane::test(I8, decided == deciding, if decided { &[] } else { x }));
        }
        VhighBits => {
            let bits = x.iter().rev().fold(0, |bits, lane| bits << 1 | lane.bits >> (input.lane_bits() - 1));
            out.push(Lane::of(ty, bits.into()).tainted(x));
        }
        _ if opcode.typing() == Typing::Accumulate => out.extend(accumulate(data, input, args)),
        _ if opcode.source_lane(2, 0).is_some() => {
            out.extend((0..ty.lane_count()).filter_map(|index| permute(data, input, args, index)));
        }
        _ => match opcode.reduction_step() {
            Some(step) => {
                let step = InstData::new(step, ty, &[]);
                let total = x.iter().map(|lane| lane.bits).reduce(|x, y| eval::scalar(&step, ty, &[x, y]).unwrap_or(0));
                out.push(Lane::new(total.unwrap_or(0)).tainted(x));
            }
            None => return lanewise(inst, data, input, args, out),
        },
    }
    Ok(())
}

fn lanewise(inst: Inst, data: &InstData, input: Type, args: &[&[Lane]], out: &mut Vec<Lane>) -> Result<(), TrapCode> {
    use Opcode::*;
    let (mut lanes, mut bits) = ([Lane::default(); 3], [0; 3]);
    let (lanes, bits) = (&mut lanes[..args.len()], &mut bits[..args.len()]);
    for index in 0..data.ty.lane_count() as usize {
        for (position, arg) in args.iter().enumerate() {
            // A scalar operand of a vector operation serves every lane.
            lanes[position] = arg[index.min(arg.len() - 1)];
            bits[position] = lanes[position].bits;
        }
        let result = match data.opcode {
            Select | Vselect if lanes[0].poison == 0 => lanes[1 + usize::from(bits[0] == 0)],
            Select | Vselect => {
                lanes[1].poisoned_in(input, bits[1] ^ bits[2] | lanes[1].poison | lanes[2].poison, lanes)
            }
            _ if !eval::broken_facts(data, input, bits).is_empty() => Lane::poisoned(inst),
            Band | Bor | Bxor | Bitselect if lanes.iter().any(|lane| lane.poison != 0) => bitwise(data, input, lanes),
            _ => match eval::scalar(data, input, bits) {
                Some(holds) if matches!(data.opcode, Icmp | Fcmp | MaskIcmp | MaskFcmp) => {
                    Lane::test(data.ty, holds != 0, lanes)
                }
                Some(result) if data.opcode == Imul => Lane::new(result).tainted(Lane::factors(lanes)),
                Some(result) => Lane::new(result).tainted(lanes),
                None => return Err(eval::trap(data, input, bits).expect("only a trap leaves a valid lane undefined")),
            },
        };
        out.push(result);
    }
    out.extend(eval::second(data.opcode, input, bits).map(|second| match data.opcode {
        Isplit => Lane::new(second).tainted(lanes),
        _ => Lane::test(I8, second != 0, lanes),
    }));
    Ok(())
}

/// A bitwise operation on poison, which does not reach a bit that the sound operands decide.
fn bitwise(data: &InstData, ty: Type, lanes: &[Lane]) -> Lane {
    let (x, y, z) = (lanes[0], lanes[1], lanes[lanes.len() - 1]);
    let poison = match data.opcode {
        Opcode::Band => x.poison & (y.bits | y.poison) | y.poison & x.bits,
        Opcode::Bor => x.poison & (!y.bits | y.poison) | y.poison & !x.bits,
        Opcode::Bxor => x.poison | y.poison,
        _ => x.poison | x.bits & y.poison | !x.bits & z.poison,
    };
    let bits = eval::scalar(data, ty, &[x.bits, y.bits, z.bits][..lanes.len()]);
    Lane::new(bits.unwrap_or(0)).poisoned_in(ty, poison, lanes)
}

fn move_bytes(func: &Function, data: &InstData, input: Type, args: &[&[Lane]]) -> Vec<Lane> {
    let both: Vec<Lane> = args.iter().take(2).flat_map(|lanes| bytes_of(input, lanes)).collect();
    let size = data.ty.bytes() as usize;
    let constant = if let Payload::Constant(id) = data.payload { func.constants[id].as_slice() } else { &[] };
    match data.opcode {
        Opcode::Vconst => constant.iter().map(|&byte| Lane::new(byte.into())).collect(),
        Opcode::Shuffle => constant.iter().map(|&index| both[usize::from(index)]).collect(),
        Opcode::Swizzle => {
            let (table, indices) = both.split_at(size);
            let pick = |&index: &Lane| table.get(index.bits as usize).copied().unwrap_or_default().tainted(&[index]);
            indices.iter().map(pick).collect()
        }
        Opcode::Valign => both[args[2][0].bits as usize % size..][..size].iter().map(|b| b.tainted(args[2])).collect(),
        _ => both,
    }
}

fn permute(data: &InstData, input: Type, args: &[&[Lane]], index: u32) -> Option<Lane> {
    use Opcode::*;
    let (opcode, ty) = (data.opcode, data.ty);
    let (operand, position) = opcode.source_lane(input.lane_count(), index)?;
    let Some(source) = args.get(operand) else { return Some(Lane::default()) };
    let x = source[position as usize];
    let number = |lane: Lane| eval::extend(input, lane.bits, opcode.reads_signed_lanes());
    let convert = |opcode, to| eval::scalar(&InstData::new(opcode, to, &[]), input, &[x.bits]);
    let result = match opcode {
        FvpromoteLow => Lane::new(convert(Fpromote, F64)?),
        Fvdemote => Lane::new(convert(Fdemote, F32)?),
        IaddPairwise => {
            let y = source[position as usize + 1];
            Lane::of(ty, number(x) + number(y)).tainted(&[y])
        }
        SmulEven | SmulOdd | UmulEven | UmulOdd => {
            let y = args[1][position as usize];
            return Some(Lane::of(ty, number(x) * number(y)).tainted(Lane::factors(&[x, y])));
        }
        _ if ty == input => return Some(x),
        _ => Lane::of(ty, opcode.saturates_to_signed().map_or(number(x), |to| eval::saturate(ty, to, number(x)))),
    };
    Some(result.tainted(&[x]))
}

fn accumulate(data: &InstData, input: Type, args: &[&[Lane]]) -> impl Iterator<Item = Lane> {
    use Opcode::*;
    let (opcode, signed) = (data.opcode, data.opcode.reads_signed_lanes());
    let (y, z) = (args[1], args[args.len() - 1]);
    let run = y.len() / args[0].len();
    args[0].iter().zip(y.chunks(run).zip(z.chunks(run))).map(move |(&start, (ys, zs))| {
        let total = ys.iter().zip(zs).fold(start.bits, |total, (y, z)| {
            let (y, z) = (eval::extend(input, y.bits, signed && opcode != Usdot), eval::extend(input, z.bits, signed));
            total.wrapping_add(match opcode {
                Ssum | Usum => y,
                Ssad | Usad => (y - z).abs(),
                _ => y.wrapping_mul(z),
            } as u64)
        });
        let multiplies = matches!(opcode, Sdot | Udot | Usdot);
        ys.iter().zip(zs).fold(Lane::of(data.ty, total.into()).tainted(&[start]), |sum, (&y, &z)| {
            let pair = [y, z];
            sum.tainted(if multiplies { Lane::factors(&pair) } else { &pair })
        })
    })
}
