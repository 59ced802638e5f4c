//! Instructions that touch memory, and the checks of what they promise.

use alloc::format;
use alloc::vec::Vec;

use super::lanes::Lane;
use super::memory::FAULT;
use super::{Error, Memory};
use crate::{AliasScope, Facts, HashMap, Inst, InstData, Opcode, Payload, eval};

/// Who has touched a byte since its alias domain started.
#[derive(Clone, Copy)]
struct Touch {
    id: u16,
    is_shared: bool,
    is_written: bool,
}

/// The bytes that one call has touched, in each alias domain.
#[derive(Default)]
pub(super) struct Domains(HashMap<u16, HashMap<u32, Touch>>);

impl Domains {
    fn record(&mut self, scope: AliasScope, start: u32, size: u32, is_write: bool) -> Result<(), Error> {
        if scope.id == 0 {
            return Ok(());
        }
        let touches = self.0.entry(scope.domain).or_default();
        for address in (0..size).map(|index| start.wrapping_add(index)) {
            let touch = touches.entry(address).or_insert(Touch { id: scope.id, is_shared: false, is_written: false });
            touch.is_shared |= touch.id != scope.id;
            touch.is_written |= is_write;
            if touch.is_shared && touch.is_written {
                return Err(Error::Undefined(format!("two alias scopes meet at {address:#x}, and one writes")));
            }
        }
        Ok(())
    }
}

/// One instruction's view of memory.
pub(super) struct Accessor<'a> {
    pub memory: &'a mut Memory,
    pub domains: &'a mut Domains,
    pub func: &'a crate::Function,
    pub inst: Inst,
    pub args: &'a [&'a [Lane]],
}

impl Accessor<'_> {
    /// Runs the instruction, and appends the lanes of its results to `out`.
    pub fn run(&mut self, out: &mut Vec<Lane>) -> Result<(), Error> {
        let data = &self.func[self.inst];
        if let Some(address) = data.opcode.base_index() {
            return self.load_or_store(data, address, out);
        }
        let bits = self.args.iter().map(|arg| super::observe(self.func, arg[0])).collect::<Result<Vec<_>, _>>()?;
        match (data.opcode, bits.as_slice()) {
            (Opcode::Memcpy | Opcode::Memmove, &[to, from, size]) => {
                if data.opcode == Opcode::Memcpy && to != from && to.abs_diff(from) < size {
                    return Err(Error::Undefined("the ranges overlap".into()));
                }
                self.memory.write(to as u32, &self.memory.read(from as u32, size as usize)?)
            }
            (Opcode::Memset, &[to, byte, size]) => {
                self.memory.check_writable(to as u32, size as usize)?;
                self.memory.write(to as u32, &alloc::vec![byte as u8; size as usize])
            }
            (Opcode::AliasDomain, _) => {
                self.domains.0.remove(&(data.int().unwrap_or(0) as u16));
                Ok(())
            }
            _ => self.atomic(data, &bits, out),
        }
    }

    fn atomic(&mut self, data: &InstData, bits: &[u64], out: &mut Vec<Lane>) -> Result<(), Error> {
        let is_store = data.opcode == Opcode::AtomicStore;
        let address = bits[usize::from(is_store)] as u32;
        check_alignment(address, data.ty.bytes())?;
        let old = self.memory.read_number(address, data.ty.bytes())?;
        let new = match (data.payload, bits) {
            (Payload::Rmw(op), &[_, x]) => Some(eval::atomic(op, data.ty, old, x)),
            (_, &[_, expected, x]) => (old == expected).then_some(x),
            _ => is_store.then_some(bits[0]),
        };
        out.extend((!is_store).then_some(Lane::new(old)));
        new.map_or(Ok(()), |new| self.memory.write(address, &new.to_le_bytes()[..data.ty.bytes() as usize]))
    }

    fn load_or_store(&mut self, data: &InstData, address_index: usize, out: &mut Vec<Lane>) -> Result<(), Error> {
        let guard = data.guard().map_or(&[][..], |_| self.args[self.args.len() - 1]);
        guard.iter().try_for_each(|&lane| super::observe(self.func, lane).map(drop))?;
        let is_store = address_index > 0;
        let (lanes, vectors) = (data.ty.lane_count() as usize, data.opcode.interleave());
        let active = || (0..lanes).filter(|&lane| guard.get(lane).is_none_or(|lane| lane.bits != 0));
        if !is_store {
            out.resize(lanes * vectors, Lane::default());
        }
        let is_mapped = data.facts.contains(Facts::MAPPED) && data.ty.is_vector() && !data.opcode.is_indexed();
        if active().next().is_none() && !is_mapped {
            return Ok(());
        }
        let (access, stored) = (data.access().unwrap_or_default(), data.memory_type());
        let base = super::observe(self.func, self.args[address_index][0])? as u32;
        let (start, size) = (base.wrapping_add_signed(access.offset), stored.lane_bytes());
        let indices = data.opcode.is_indexed().then(|| self.args[address_index + 1]);
        if let Some(indices) = indices {
            active().try_for_each(|lane| super::observe(self.func, indices[lane]).map(drop))?;
        }
        check_alignment(start, access.align())?;
        if data.opcode == Opcode::LoadLine {
            return self.load_line(data, start, out);
        }
        if is_mapped {
            self.check_mapped(start, stored.bytes())?;
        }
        let places = || {
            let pairs = active().flat_map(|lane| (0..vectors).map(move |vector| (vector, lane)));
            pairs.map(|(vector, lane)| {
                let index = indices.map_or((lane * vectors + vector) as u32, |indices| indices[lane].bits as u32);
                (vector, lane, start.wrapping_add(index.wrapping_mul(size)))
            })
        };
        if is_store && data.ty.is_vector() {
            places().try_for_each(|(_, _, address)| self.memory.check_writable(address, size as usize))?;
        }
        for (vector, lane, address) in places() {
            if is_store {
                let bits = super::observe(self.func, self.args[vector][lane])?;
                self.memory.write(address, &bits.to_le_bytes()[..size as usize])?;
            } else {
                let number =
                    eval::extend(stored, self.memory.read_number(address, size)?, data.opcode.is_signed_load());
                out[vector * lanes + lane] = Lane::new(data.ty.zero_extend(number as i64));
            }
            self.domains.record(access.scope, address, size, is_store)?;
        }
        Ok(())
    }

    fn load_line(&self, data: &InstData, address: u32, out: &mut [Lane]) -> Result<(), Error> {
        let line = address & !(data.ty.bytes() - 1);
        if !self.memory.overlaps(line, line + (data.ty.bytes() - 1)) {
            return Err(FAULT);
        }
        let byte = |index| self.memory.read_number(line + index, 1).map_or(Lane::poisoned(self.inst), Lane::new);
        let bytes: Vec<Lane> = (0..data.ty.bytes()).map(byte).collect();
        out.iter_mut().zip(bytes.chunks(data.ty.lane_bytes() as usize)).for_each(|(lane, b)| *lane = Lane::join(b));
        Ok(())
    }

    /// Hardware maps whole pages, so a line counts as accessible if any of its bytes is.
    fn check_mapped(&self, start: u32, size: u32) -> Result<(), Error> {
        let lines = [start, start.wrapping_add(size - 1)].map(|address| address & !(size - 1));
        match lines.into_iter().find(|&line| !self.memory.overlaps(line, line + (size - 1))) {
            Some(line) => Err(Error::Undefined(format!("it states `mapped`, but the line at {line:#x} is not"))),
            None => Ok(()),
        }
    }
}

fn check_alignment(address: u32, align: u32) -> Result<(), Error> {
    if address.is_multiple_of(align) {
        return Ok(());
    }
    Err(Error::Undefined(format!("the address {address:#x} is not aligned to {align} bytes")))
}
