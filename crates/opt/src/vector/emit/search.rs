//! The search for the greatest or least key and its position. Each lane keeps its best key, and the
//! position of the strip that had it; the lane's own number is added at the end.

use looplift_ir::Opcode::{self, *};
use looplift_ir::types::I32;
use looplift_ir::{Facts, FloatCC, InstBuilder, InstData, IntCC, OpcodeBuilder, Payload, Type, Value};

use super::Emitter;
use super::values::by_sign;
use crate::vector::Refusal;
use crate::vector::reductions::Search;

impl Emitter<'_, '_> {
    /// The types of the keys and of the positions.
    fn search_types(&mut self, search: &Search) -> Option<(Type, Type)> {
        let (key, bits) = (&self.graph[search.key], self.scheme.base);
        let (is_float, fits) = (key.is_float, key.range.bits() <= bits);
        if !fits || bits < 16 && !search.notes.is_empty() {
            return self.refuse(Refusal::Width);
        }
        Some((self.vector_type(bits, is_float)?, self.int_type(bits)?))
    }

    /// The operation on lanes that gives the better key.
    fn better_of(&self, search: &Search) -> Opcode {
        let key = &self.graph[search.key];
        let signed = key.range.fits(self.scheme.base, true);
        match (key.is_float, search.is_max) {
            (true, is_max) => by_sign(is_max, Fmax, Fmin),
            (false, true) => by_sign(signed, Smax, Umax),
            (false, false) => by_sign(signed, Smin, Umin),
        }
    }

    /// The comparison that says whether the key `x` replaces `y`.
    fn replaces(&mut self, search: &Search, signed: bool, x: Value, y: Value) -> InstData {
        let (ty, args) = (self.type_of(x), if search.is_max { [x, y] } else { [y, x] });
        let (opcode, payload) = if ty.is_float() {
            let cc = if search.takes_last { FloatCC::GreaterThanOrEqual } else { FloatCC::GreaterThan };
            (if ty.is_vector() { MaskFcmp } else { Fcmp }, Payload::FloatCC(cc))
        } else {
            let cc = if search.takes_last { IntCC::SignedGreaterThanOrEqual } else { IntCC::SignedGreaterThan };
            (if ty.is_vector() { MaskIcmp } else { Icmp }, Payload::IntCC(if signed { cc } else { cc.unsigned() }))
        };
        self.g.infer(opcode, &args).with(payload).stating(search.facts - Facts::NINF)
    }

    pub(super) fn start_search(&mut self, search: &Search) -> Option<[Value; 2]> {
        let ((keys, positions), range) = (self.search_types(search)?, self.graph[search.key].range);
        let worst = match (keys.is_float(), search.is_max) {
            (true, is_max) => if is_max { f32::NEG_INFINITY } else { f32::INFINITY }.to_bits().into(),
            (false, is_max) => (if is_max { range.lo } else { range.hi }) as i64,
        };
        // A lane that never finds a key must not win a tie.
        let position = match search.takes_last {
            true => self.constant_vector(positions, &|lane| -i64::from(lane))?,
            false => self.g.constant(positions, 0),
        };
        Some([self.g.constant(keys, worst), position])
    }

    pub(super) fn update_search(
        &mut self,
        search: &Search,
        [best, found]: [&mut Value; 2],
        position: Value,
        copy: u32,
    ) -> Option<()> {
        let (bits, better_of) = (self.scheme.base, self.better_of(search));
        let key = self.lanes(search.key, bits, copy)?[0];
        let active = match self.active(None) {
            Some(active) => Some(self.masks(active, bits, copy)?[0]),
            None => None,
        };
        if search.notes.is_empty() {
            let better = self.g.infer(better_of, &[*best, key]).stating(search.facts - Facts::NINF);
            let better = self.checked(better)?;
            *best = active.map_or(Some(better), |active| self.op(Vselect, &[active, better, *best]))?;
            return Some(());
        }
        let replaces = self.replaces(search, matches!(better_of, Smax | Smin), key, *best);
        let replaces = self.checked(replaces)?;
        let mask = active.map_or(Some(replaces), |active| self.op(Band, &[active, replaces]))?;
        let is_plain = active.is_none() && !self.graph[search.key].is_float;
        *best = if is_plain { self.op(better_of, &[*best, key])? } else { self.op(Vselect, &[mask, key, *best])? };
        let position = self.offset(position, (copy * self.scheme.lanes()) as i32);
        let position = self.g.resize(Type::int(bits), position, false);
        let positions = self.splat(position, bits)?[0];
        *found = self.op(Vselect, &[mask, positions, *found])?;
        Some(())
    }

    pub(super) fn finish_search(
        &mut self,
        search: &Search,
        [keys, found]: [Value; 2],
        start: Value,
        carried: &mut [Value],
    ) -> Option<()> {
        let facts = search.facts - Facts::NINF;
        let best = self.across_lanes(keys, self.better_of(search), facts)?;
        let earlier = search.best.map_or_else(|| self.word(1), |index| carried[index]);
        let key = self.g.resize(self.type_of(earlier), best, self.graph[search.key].range.lo < 0);
        let replaces = self.replaces(search, search.is_signed, key, earlier);
        let replaces = self.g.value(replaces);
        if let Some(index) = search.best {
            carried[index] = self.g.select(replaces, key, earlier);
        }
        if search.notes.is_empty() {
            return Some(());
        }
        let (ty, bests) = (self.type_of(found), self.splat(best, self.scheme.base)?[0]);
        let ties = if self.graph[search.key].is_float {
            let data = self.g.infer(MaskFcmp, &[keys, bests]).with(Payload::FloatCC(FloatCC::Equal));
            self.checked(data.stating(facts))?
        } else {
            self.compare(IntCC::Equal, keys, bests)?
        };
        let (numbers, loser) =
            (self.constant_vector(ty, &i64::from)?, self.g.constant(ty, i64::from(search.takes_last) - 1));
        let positions = self.op(Iadd, &[found, numbers])?;
        let positions = self.op(Vselect, &[ties, positions, loser])?;
        let position = self.across_lanes(positions, by_sign(search.takes_last, Umax, Umin), Facts::empty())?;
        let position = self.g.resize(I32, position, false);
        let counter = self.g.iadd(start, position);
        for &(index, node) in &search.notes {
            let value = self.at_iteration(counter, node);
            carried[index] = self.g.select(replaces, value, carried[index]);
        }
        Some(())
    }
}
