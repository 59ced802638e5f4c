//! The `llvm.*` functions, other than those on floats.

use looplift::ir::types::{I32, VOID};
use looplift::ir::{Facts, InstBuilder, InstData, IntCC, MemFlags, Opcode, OpcodeBuilder, TrapCode, Value};

use smallvec::SmallVec;

use super::Reader;
use super::call::Argument;
use crate::Result;
use crate::constant::{Constant, binary_opcode};
use crate::emit::{Emitter, Operand};
use crate::lexer::Token;
use crate::types::{BOOL, POINTER, Ty};

/// The code of `llvm.trap` and its relatives.
const TRAP: TrapCode = TrapCode(1);

/// The name without `llvm.` and without the types that it is overloaded on.
fn base_name(full: &str) -> &str {
    let is_type = |suffix: &str| matches!(suffix.as_bytes(), [b'i' | b'f' | b'p' | b'v', b'0'..=b'9', ..]);
    let mut name = &full["llvm.".len()..];
    while let Some((rest, _)) = name.rsplit_once('.').filter(|(_, suffix)| is_type(suffix)) {
        name = rest;
    }
    name
}

/// The IR's opcode for an intrinsic on integers of one type, and the number of its operands.
fn integer_opcode(name: &str) -> Option<(Opcode, usize)> {
    Some(match name {
        "smin" => (Opcode::Smin, 2),
        "smax" => (Opcode::Smax, 2),
        "umin" => (Opcode::Umin, 2),
        "umax" => (Opcode::Umax, 2),
        "sadd.sat" => (Opcode::SaddSat, 2),
        "uadd.sat" => (Opcode::UaddSat, 2),
        "ssub.sat" => (Opcode::SsubSat, 2),
        "usub.sat" => (Opcode::UsubSat, 2),
        "abs" => (Opcode::Iabs, 1),
        "ctlz" => (Opcode::Clz, 1),
        "cttz" => (Opcode::Ctz, 1),
        "ctpop" => (Opcode::Popcnt, 1),
        "bswap" => (Opcode::Bswap, 1),
        "bitreverse" => (Opcode::Bitrev, 1),
        _ => return None,
    })
}

fn overflow_opcode(name: &str) -> Option<Opcode> {
    Some(match name.strip_suffix(".with.overflow")? {
        "sadd" => Opcode::SaddOverflow,
        "uadd" => Opcode::UaddOverflow,
        "ssub" => Opcode::SsubOverflow,
        "usub" => Opcode::UsubOverflow,
        "smul" => Opcode::SmulOverflow,
        "umul" => Opcode::UmulOverflow,
        _ => return None,
    })
}

impl Reader<'_, '_> {
    pub(super) fn intrinsic(
        &mut self,
        at: Token,
        ty: Ty,
        arguments: &[Argument],
        facts: Facts,
    ) -> Result<Option<Operand>> {
        let name = base_name(at.text);
        let args: SmallVec<[&Operand; 4]> = arguments.iter().map(|argument| &argument.operand).collect();
        if name == "va_start" && self.out.func.signature.variadic_after.is_none() {
            return self.parser.fail(at, "`llvm.va_start` needs a variadic function");
        }
        if ty == Ty::Void && self.effect(name, &args, arguments).is_some() {
            return Ok(None);
        }
        let result = match (overflow_opcode(name), &args[..]) {
            (Some(opcode), [x, y]) if x.ty.is_int() && x.ty == y.ty => {
                let results = self.out.overflowing(opcode, x, y);
                Some(self.pair(at, results)?)
            }
            _ => self
                .integer_intrinsic(name, ty, &args)
                .or_else(|| self.float_intrinsic(name, ty, &args, facts))
                .or_else(|| self.reduction(name.strip_prefix("vector.reduce.")?, &args, facts))
                .or_else(|| self.masked_load(name, ty, arguments)),
        };
        match result {
            Some(result) if result.ty == ty => Ok(Some(result)),
            _ if name.starts_with("arm.") || name.starts_with("hexagon.") => {
                self.parser.unsupported(at, "the target intrinsic")
            }
            _ if name == "stacksave" => {
                self.parser.fail(at, "variable-length arrays (`llvm.stacksave`) are not supported")
            }
            _ => self.parser.unsupported(at, "the intrinsic"),
        }
    }

    /// Emits an intrinsic that has no result, if `name` is one.
    fn effect(&mut self, name: &str, args: &[&Operand], arguments: &[Argument]) -> Option<()> {
        let word = MemFlags::trusted(4);
        match (name, args) {
            ("lifetime.start" | "lifetime.end" | "assume" | "donothing" | "sideeffect" | "prefetch" | "va_end", _) => {}
            ("experimental.noalias.scope.decl" | "invariant.end" | "fake.use", _) => {}
            _ if name.starts_with("dbg.") => {}
            ("trap" | "debugtrap" | "ubsantrap", _) => {
                self.out.trap(TRAP);
                let rest = self.out.continuation();
                self.out.switch_to(rest);
            }
            ("memcpy" | "memcpy.inline", _) => self.block_operation(Opcode::Memcpy, arguments)?,
            ("memmove", _) => self.block_operation(Opcode::Memmove, arguments)?,
            ("memset" | "memset.inline", _) => self.block_operation(Opcode::Memset, arguments)?,
            ("va_start", [list]) if list.ty == POINTER => {
                let first = self.out.varargs_addr(I32);
                self.out.store(word, first, list.value(), 0);
            }
            ("va_copy", [to, from]) if to.ty == POINTER && from.ty == POINTER => {
                let next = self.out.load(I32, word, from.value(), 0);
                self.out.store(word, next, to.value(), 0);
            }
            ("masked.store" | "masked.scatter", [x, .., mask]) => {
                self.masked_access(Some(x), x.ty, &arguments[1..arguments.len() - 1], mask)?;
            }
            _ => return None,
        }
        Some(())
    }

    fn block_operation(&mut self, opcode: Opcode, arguments: &[Argument]) -> Option<()> {
        let [to, from, count, is_volatile] = arguments else { return None };
        if [to, from, count].iter().any(|it| !matches!(it.operand.ty, Ty::Int(_))) {
            return None;
        }
        let is_volatile = self.known(&is_volatile.operand) != Some(0);
        let facts = if is_volatile { Facts::NOTRAP | Facts::VOLATILE } else { Facts::NOTRAP };
        let args = [to, from, count].map(|it| self.out.extend(&it.operand, POINTER, false).value());
        let align =
            if opcode == Opcode::Memset { to.attributes.align } else { to.attributes.align.min(from.attributes.align) };
        let size = self.out.func.int_constant(args[2]);
        if !size.is_some_and(|size| {
            self.out.unrolled_block_operation(opcode, args, size, MemFlags::new().with(facts).aligned(align))
        }) {
            self.out.insert(InstData::new(opcode, VOID, &args).stating(facts));
        }
        Some(())
    }

    fn integer_intrinsic(&mut self, name: &str, ty: Ty, args: &[&Operand]) -> Option<Operand> {
        let all_are = |ty: Ty, count| ty.is_int() && args.len() >= count && args[..count].iter().all(|it| it.ty == ty);
        if let Some((opcode, count)) = integer_opcode(name) {
            return all_are(ty, count).then(|| self.out.integer_operation(opcode, &args[..count]));
        }
        Some(match (name, args) {
            ("fshl" | "fshr", [high, low, amount]) if all_are(ty, 3) => {
                self.out.funnel_shift(name == "fshl", high, low, amount)
            }
            ("scmp" | "ucmp", [x, y]) if all_are(x.ty, 2) && ty.is_int() && x.ty.with_lane(ty.lane()) == ty => {
                let less = if name == "scmp" { IntCC::SignedLessThan } else { IntCC::UnsignedLessThan };
                let [above, below] = [less.swap_args(), less].map(|cc| {
                    let holds = self.out.compare(cc, x, y);
                    self.out.extend(&holds, ty, false)
                });
                self.out.binary(Opcode::Isub, &above, &below)
            }
            ("ptrmask", [pointer, mask]) if all_are(ty, 2) => self.out.binary(Opcode::Band, pointer, mask),
            ("expect", [x, expected]) if all_are(ty, 2) => {
                self.expectation = self.out.func.int_constant(expected.value()).map(|expected| (x.value(), expected));
                (*x).clone()
            }
            ("expect.with.probability" | "launder.invariant.group" | "strip.invariant.group", [x, ..]) => (*x).clone(),
            ("is.constant" | "invariant.start", _) => self.out.materialize(&self.parser.types, ty, &Constant::Zero),
            ("objectsize", [_, wants_least, ..]) if ty.is_int() => self.out.number(ty, !self.known(wants_least)?),
            ("get.active.lane.mask", [base, count]) if ty.is_vector() && base.ty == POINTER && count.ty == POINTER => {
                let (numbers, out) = (ty.with_lane(POINTER), &mut self.out);
                let left = out.integer_operation(Opcode::UsubSat, &[count, base]);
                let lanes: Vec<_> = (0..ty.lanes()).map(|lane| out.number(POINTER, lane.into())).collect();
                let (lanes, left) = (out.gather(numbers, &lanes), out.broadcast(numbers, &left));
                out.compare(IntCC::UnsignedLessThan, &lanes, &left)
            }
            _ => return None,
        })
    }

    fn reduction(&mut self, name: &str, args: &[&Operand], facts: Facts) -> Option<Operand> {
        let (vector, start) = args.split_last().filter(|(vector, _)| vector.ty.is_vector())?;
        let ty = vector.ty.lane();
        let whole = match name {
            "add" => Some(Opcode::ReduceIadd),
            "smin" => Some(Opcode::ReduceSmin),
            "smax" => Some(Opcode::ReduceSmax),
            "umin" => Some(Opcode::ReduceUmin),
            "umax" => Some(Opcode::ReduceUmax),
            _ => None,
        };
        if let Some(opcode) = whole.filter(|_| ty.is_int() && vector.ty.exact().is_some()) {
            return Some(Operand::new(ty, self.out.op(opcode, &[vector.value()])));
        }
        let mut lanes = start.iter().map(|&start| start.clone()).chain(self.out.lanes(vector));
        let first = lanes.next().filter(|first| first.ty == ty && start.len() <= 1)?;
        lanes.try_fold(first, |so_far, lane| match (name, binary_opcode(name)) {
            (_, Some(opcode)) if ty.is_int() => Some(self.out.binary(opcode, &so_far, &lane)),
            _ if ty.is_int() => self.integer_intrinsic(name, ty, &[&so_far, &lane]),
            ("fadd", _) => Some(self.out.float_operation(Opcode::Fadd, &[&so_far, &lane], facts)),
            ("fmul", _) => Some(self.out.float_operation(Opcode::Fmul, &[&so_far, &lane], facts)),
            ("fmin", _) => self.float_intrinsic("minnum", ty, &[&so_far, &lane], facts),
            ("fmax", _) => self.float_intrinsic("maxnum", ty, &[&so_far, &lane], facts),
            _ => self.float_intrinsic(name.strip_prefix('f')?, ty, &[&so_far, &lane], facts),
        })
    }

    fn masked_load(&mut self, name: &str, ty: Ty, arguments: &[Argument]) -> Option<Operand> {
        let ("masked.load" | "masked.gather", [address @ .., mask, otherwise]) = (name, arguments) else { return None };
        let loaded = self.masked_access(None, ty, address, &mask.operand).filter(|_| otherwise.operand.ty == ty)?;
        Some(self.out.choose(&mask.operand, &loaded, &otherwise.operand))
    }

    /// Stores `stored`, or loads a `ty`. `place` is one address or a vector of them, and before LLVM 22 an alignment.
    fn masked_access(
        &mut self,
        stored: Option<&Operand>,
        ty: Ty,
        place: &[Argument],
        mask: &Operand,
    ) -> Option<Operand> {
        let (address, lane) = (place.first()?, ty.lane().exact()?);
        let given = place.get(1).and_then(|align| self.known(&align.operand));
        let flags = MemFlags::trusted(given.map_or(address.attributes.align, |align| align as u32).min(lane.bytes()));
        let address = &address.operand;
        if !ty.is_vector() || mask.ty != ty.with_lane(BOOL) || ![POINTER, ty.with_lane(POINTER)].contains(&address.ty) {
            return None;
        }
        let access = |out: &mut Emitter, ty, stored: Option<Value>, address, guard, offset| match stored {
            Some(stored) => (out.access(Opcode::Store, ty, flags, &[stored, address, guard], offset), stored).1,
            None => {
                let load = out.access(Opcode::Load, ty, flags, &[address, guard], offset);
                out.func.result(load)
            }
        };
        let out = &mut self.out;
        if let (Some(whole), POINTER) = (ty.exact(), address.ty) {
            let (ones, zero) = (out.lane_mask(mask.value(), whole), out.constant(whole.as_int(), 0));
            let guard = out.mask_icmp(IntCC::NotEqual, ones, zero);
            return Some(Operand::new(ty, access(out, whole, stored.map(Operand::value), address.value(), guard, 0)));
        }
        let each = |index| {
            let (address, offset) = match address.ty {
                POINTER => (address.value(), index * lane.bytes()),
                _ => (out.lane(address, index).value(), 0),
            };
            let (stored, guard) = (stored.map(|stored| out.lane(stored, index).value()), out.lane(mask, index).value());
            Operand::new(ty.lane(), access(out, lane, stored, address, guard, offset as i32))
        };
        let lanes: Vec<_> = (0..ty.lanes()).map(each).collect();
        Some(stored.cloned().unwrap_or_else(|| self.out.gather(ty, &lanes)))
    }
}
