//! Gathers accesses that walk through memory side by side, so that they share vector accesses.
//!
//! A *record* is the bytes from one iteration's access to the next's: one element for `x[i]`, four
//! for `x[4 * i + 1]`. A group has the fields of one record, or for loads those of a few
//! neighbouring ones, as a stencil reads them.

use alloc::vec::Vec;

use looplift_ir::{Facts, MemFlags, Type};
use smallvec::SmallVec;

use super::Refusal;
use super::graph::{Expr, Node, Terms};
use super::kernel::{Kernel, Reader, Step};
use super::reductions::Reduction;
use crate::nest::{AccessId, Evolution, LockStep, Nest, Poly, Stmt};

/// The furthest apart that a group's records start. No vector is smaller.
const MAX_REACH: u32 = 8;
/// The most elements in a record.
pub const MAX_FIELDS: u32 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub access: AccessId,
    /// The bytes from the group's first member.
    pub offset: u32,
    /// What a store stores.
    pub value: Option<Node>,
}

/// How the lanes' addresses relate.
#[derive(Clone, Debug, PartialEq)]
pub enum Walk {
    /// They are consecutive records of a few fields.
    Records,
    /// They are this many elements apart.
    Strided(Poly),
    /// They are `index` elements from `base`.
    Indexed { base: Poly, index: Node },
}

#[derive(Clone, Debug)]
pub struct Group {
    /// Unless it is by records, the group has one member and one field.
    pub walk: Walk,
    /// In order of address.
    pub members: SmallVec<[Member; 4]>,
    pub element: Type,
    /// The elements in a record.
    pub fields: u32,
    /// Whether later lanes lie at lower addresses.
    pub is_reversed: bool,
    pub is_store: bool,
    /// The lanes that touch memory, unless all do.
    pub guard: Option<Node>,
    /// Whether the memory of the lanes that the guard turns off is known to be accessible.
    pub is_mapped: bool,
    /// Whether no store of the loop changes what a later iteration loads here.
    pub may_run_ahead: bool,
    pub flags: MemFlags,
}

impl Group {
    pub fn first(&self) -> AccessId {
        self.members[0].access
    }

    pub fn record_bytes(&self) -> u32 {
        self.fields * self.element.bytes()
    }

    /// The bytes that one iteration spans.
    pub fn extent(&self) -> u32 {
        self.members[self.members.len() - 1].offset + self.element.bytes()
    }

    /// Where the record that holds an offset starts.
    pub fn record_of(&self, offset: u32) -> u32 {
        offset - offset % self.record_bytes()
    }

    /// Where the last record starts.
    pub fn reach(&self) -> u32 {
        self.record_of(self.extent() - 1)
    }

    /// Whether whole vectors of memory can serve it: a store must write every field.
    pub fn is_dense(&self) -> bool {
        self.walk == Walk::Records && (!self.is_store || self.members.len() == self.fields as usize)
    }

    /// Whether the memory of lanes that its guard turns off may be inaccessible.
    pub fn may_fault(&self) -> bool {
        self.guard.is_some() && !self.is_mapped
    }

    /// Whether the last record ends in fields that the loop does not touch.
    pub fn has_gap(&self) -> bool {
        !self.extent().is_multiple_of(self.record_bytes())
    }
}

impl Kernel {
    /// Whether two accesses of the loop, one of them a store, may touch one byte in any iterations.
    pub fn may_collide(&self, nest: &Nest, [a, b]: [AccessId; 2], record_bytes: u32) -> bool {
        let (x, y) = (&nest[a], &nest[b]);
        let is_other_field = |distance: i32| {
            let distance = distance.rem_euclid(record_bytes as i32) as u32;
            distance >= nest.bytes(b) && distance + nest.bytes(a) <= record_bytes
        };
        let is_apart = x.flags.scope.is_disjoint(y.flags.scope)
            || self.separates_arrays && x.array != y.array
            || (x.flags.facts | y.flags.facts).contains(Facts::READONLY)
            || x.address.offset_from(&y.address).is_some_and(is_other_field);
        (x.is_store || y.is_store) && !is_apart
    }

    /// Whether two groups, one of them of stores, may touch one byte in any iterations.
    pub fn groups_collide(&self, nest: &Nest, x: &Group, y: &Group) -> bool {
        x.members.iter().any(|a| y.members.iter().any(|b| self.may_collide(nest, [a.access, b.access], 1)))
    }

    /// Whether strips may run in any order, and twice, if they load before any of them stores what they load.
    pub fn is_unordered(&self, nest: &Nest, allowed: LockStep) -> bool {
        let is_free = |(index, group): (usize, &Group)| match group.is_store {
            true => !self.groups[..index].iter().any(|other| other.is_store && self.groups_collide(nest, group, other)),
            false => group.may_run_ahead,
        };
        allowed.max_iterations == u32::MAX
            && self.delays.is_empty()
            && self.reductions.iter().all(|reduction| matches!(reduction, Reduction::Fold { .. }))
            && self.groups.iter().enumerate().all(is_free)
    }
}

impl Reader<'_> {
    /// The bytes that an access moves by in an iteration, if that is a constant.
    pub(super) fn stride(&self, access: AccessId) -> Option<i32> {
        let (mut stride, counter) = (0, self.nest[self.id].counter);
        for term in self.nest[access].address.terms() {
            match term.factors[..] {
                [only] if only == counter => stride = term.coefficient,
                ref factors if factors.iter().any(|&node| self.varying.contains(node)) => return None,
                _ => {}
            }
        }
        Some(stride)
    }

    /// Whether the loop has accesses that are worth reordering: it walks down, or stores fields.
    pub(super) fn wants_reordering(&self) -> bool {
        self.nest.accesses_in(&self.nest[self.id].body).into_iter().any(|access| {
            let stride = self.stride(access).unwrap_or(0);
            stride < 0 || self.nest[access].is_store && stride > self.nest.bytes(access) as i32
        })
    }

    /// Whether the loop walks down through memory, and nothing depends on its direction.
    pub(super) fn should_flip(&self) -> bool {
        let nest = self.nest;
        let accesses = nest.accesses_in(&nest[self.id].body);
        let weight = |&access: &AccessId| {
            self.stride(access).map_or(0, i32::signum) * if nest[access].is_store { accesses.len() as i32 } else { 1 }
        };
        let is_private = |a: AccessId, b: AccessId| {
            let stride = self.stride(a).map_or(0, i32::unsigned_abs);
            let is_same = nest[a].address == nest[b].address && nest.bytes(a).max(nest.bytes(b)) <= stride;
            is_same && nest.is_straight(self.id) || !self.kernel.may_collide(nest, [a, b], stride.max(1))
        };
        accesses.iter().map(weight).sum::<i32>() < 0
            && nest[self.id].carried.iter().all(|carried| matches!(carried.evolution, Evolution::Reduction(_)))
            && accesses.iter().all(|&a| accesses.iter().all(|&b| is_private(a, b)))
    }

    /// Adds an access to a group among the steps so far, or as a new one.
    pub(super) fn add_access(&mut self, id: AccessId, steps: &mut Vec<Step>) -> Result<(), Refusal> {
        let mut group = self.lone_group(id)?;
        // Lock step leaves a store and a later load of one iteration in order, but running ahead does not.
        let earlier = self.kernel.groups.iter().flat_map(|group| &group.members);
        group.may_run_ahead &=
            !earlier.into_iter().any(|other| self.kernel.may_collide(self.nest, [id, other.access], 1));
        for position in (0..steps.len()).rev() {
            if let Step::Memory(index) = steps[position]
                && self.may_join(&self.kernel.groups[index], &group, &steps[position + 1..])
                && let Some(joined) = self.joined(index, &group)
            {
                self.kernel.groups[index] = joined;
                if group.is_store {
                    steps[position..].rotate_left(1);
                }
                return Ok(());
            }
        }
        steps.push(Step::Memory(self.kernel.groups.len()));
        self.kernel.groups.push(group);
        Ok(())
    }

    fn walk(&mut self, id: AccessId) -> Result<Walk, Refusal> {
        let (address, size) = (&self.nest[id].address, self.nest.bytes(id) as i32);
        if let Some(stride) = self.nest.stride(id, self.id, &self.varying) {
            let stride = stride.divided(size).ok_or(Refusal::Stride)?;
            return Ok(Walk::Strided(stride.scaled(if self.kernel.is_flipped { -1 } else { 1 })));
        }
        let base = address.filtered(|factors| !factors.iter().any(|&node| self.varying.contains(node)));
        let mut terms = Terms::new();
        for term in (address - &base).divided(size).ok_or(Refusal::Stride)?.terms() {
            let mut product = self.graph.constant(1);
            for &factor in &term.factors {
                let factor = self.node(factor)?;
                product = self.graph.mul(product, factor);
            }
            terms.push((product, term.coefficient.into()));
        }
        // Parts of a vector are stored one after another, which is not the order of their lanes.
        if self.nest[id].is_store {
            Err(Refusal::Stride)
        } else {
            Ok(Walk::Indexed { base, index: self.graph.sum(&terms, 0) })
        }
    }

    fn lone_group(&mut self, id: AccessId) -> Result<Group, Refusal> {
        let (nest, access) = (self.nest, &self.nest[id]);
        let element = nest[access.value].ty;
        let walk = self.walk(id)?;
        let stride = if let Walk::Strided(stride) = &walk { stride.as_constant().unwrap_or(0) } else { 0 };
        let is_dense = (1..=MAX_FIELDS).contains(&stride.unsigned_abs());
        let guard =
            access.guard.map(|guard| self.node(guard).map(|node| self.graph.truth(node, nest[guard].ty.bits())));
        // Memory that is only known to be readable may fault under a store with an empty mask.
        let always_touches = |&stmt: &Stmt| {
            matches!(stmt, Stmt::Access(other) if nest[other].guard.is_none() && nest[other].is_store >= access.is_store
                && nest[other].address == access.address && nest.bytes(other) >= element.bytes())
        };
        let value = access.is_store.then(|| self.node(access.value)).transpose()?;
        let value = value.map(|value| self.graph.demand(value, element.bits()));
        let facts = access.flags.facts & Facts::READONLY | Facts::NOTRAP;
        // A vector may start at a lane that is off, which is only as aligned as any element.
        let most = if guard.is_some() { element.bytes().ilog2() as u8 } else { u8::MAX };
        Ok(Group {
            members: SmallVec::from_slice(&[Member { access: id, offset: 0, value }]),
            walk: if is_dense { Walk::Records } else { walk },
            element,
            fields: if is_dense { stride.unsigned_abs() } else { 1 },
            is_reversed: is_dense && stride < 0,
            is_store: access.is_store,
            guard: guard.transpose()?.filter(|&guard| self.graph[guard].expr != Expr::Always(true)),
            is_mapped: access.flags.facts.contains(Facts::CAN_MOVE) || nest[self.id].body.iter().any(always_touches),
            may_run_ahead: self.allowed.max_iterations == u32::MAX,
            flags: MemFlags { facts, log2_align: access.flags.log2_align.min(most), ..access.flags },
        })
    }

    /// Whether the load `new` may move up to `old`, or the stores of `old` down to `new`, across `between`.
    fn may_join(&self, old: &Group, new: &Group, between: &[Step]) -> bool {
        let moved = if new.is_store { old } else { new };
        let collides = |other: AccessId| {
            moved
                .members
                .iter()
                .any(|member| self.kernel.may_collide(self.nest, [member.access, other], moved.record_bytes()))
        };
        let blocks = |step: &Step| match *step {
            Step::Memory(index) => self.kernel.groups[index].members.iter().any(|member| collides(member.access)),
            Step::Uniform(Stmt::Access(other)) => collides(other),
            _ => true,
        };
        let (x, y) = (&self.nest[old.first()], &self.nest[new.first()]);
        x.address.offset_from(&y.address).is_some()
            && old.walk == Walk::Records
            && (old.is_store, old.element, old.flags.scope) == (new.is_store, new.element, new.flags.scope)
            && !between.iter().any(blocks)
    }

    fn joined(&mut self, index: usize, new: &Group) -> Option<Group> {
        let (mut group, mut member) = (self.kernel.groups[index].clone(), new.members[0]);
        let distance = self.nest[member.access].address.offset_from(&self.nest[group.first()].address)?;
        group.flags.facts &= new.flags.facts;
        group.flags.log2_align = group.flags.log2_align.min(new.flags.log2_align);
        if let (0, [Member { value: Some(earlier), .. }], Some(later)) = (distance, &mut *group.members, member.value) {
            // Two stores to one place become one.
            let [first, second] = [group.guard, new.guard].map(|guard| guard.unwrap_or(self.graph.always(true)));
            let bits = group.element.bits();
            *earlier = match self.graph.unless(second, first) {
                Some(_) => self.graph.select(first, *earlier, later, bits),
                None => self.graph.select(second, later, *earlier, bits),
            };
            let either = self.graph.logic(looplift_ir::Opcode::Bor, first, second);
            group.guard = (self.graph[either].expr != Expr::Always(true)).then_some(either);
            return Some(group);
        }
        if distance.unsigned_abs() > 2 * group.record_bytes() + MAX_REACH
            || distance % group.element.bytes() as i32 != 0
        {
            return None;
        }
        group.members.iter_mut().for_each(|member| member.offset += distance.min(0).unsigned_abs());
        member.offset = distance.max(0) as u32;
        let position = group.members.partition_point(|other| other.offset < member.offset);
        let is_repeated = group.members.get(position).is_some_and(|other| other.offset == member.offset);
        group.members.insert(position, member);
        group.is_mapped &= new.is_mapped;
        group.may_run_ahead &= new.may_run_ahead;
        let reach = if group.is_store || group.guard.is_some() || group.is_reversed { 0 } else { MAX_REACH };
        (group.guard == new.guard && group.reach() <= reach && !(group.is_store && is_repeated)).then_some(group)
    }
}
