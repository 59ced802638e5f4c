//! What a front end states about instructions, memory accesses and loops.

use alloc::boxed::Box;

bitflags::bitflags! {
    /// Promises attached to an instruction.
    ///
    /// An arithmetic instruction that breaks one yields a poisoned value, and it is an error to
    /// branch on, store, pass or return such a value. So a pass may use a fact to reason about the
    /// instruction's result, but learns nothing about the operands unless that result is observed.
    /// Poison does not pass an arm that is not selected, a product with zero, or a bit that `band`
    /// or `bor` decides without it.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Facts: u32 {
        /// The result does not wrap as a signed number.
        const NSW = 1 << 0;
        /// The result does not wrap as an unsigned number.
        const NUW = 1 << 1;
        /// A shift amount is below the width; a division or a conversion to integer does not trap;
        /// `active_lanes` is given from 1 to the number of lanes.
        const INRANGE = 1 << 2;
        /// A division or a right shift discards no set bits.
        const EXACT = 1 << 3;
        /// On `iadd`: a pointer plus a signed offset, which stays within the pointer's object.
        const INBOUNDS = 1 << 4;
        /// The access does not trap where it stands, so it may be reordered, but not speculated.
        const NOTRAP = 1 << 5;
        /// The access is never moved, merged, widened or removed.
        const VOLATILE = 1 << 6;
        /// The memory does not change during the call.
        const READONLY = 1 << 7;
        /// The address can be read wherever it is defined, so the load may be speculated.
        const CAN_MOVE = 1 << 8;
        /// On a guarded vector access: every vector-aligned line that it spans is accessible.
        const MAPPED = 1 << 9;
        /// Floating-point operations may be reassociated.
        const REASSOC = 1 << 10;
        /// A multiplication and an addition may be fused.
        const CONTRACT = 1 << 11;
        /// No operand or result is a NaN.
        const NNAN = 1 << 12;
        /// No operand or result is infinite.
        const NINF = 1 << 13;
        /// The sign of a zero does not matter.
        const NSZ = 1 << 14;
        /// A division may become a multiplication by the reciprocal.
        const ARCP = 1 << 15;
        /// Results may be approximate; in particular, subnormal numbers may be flushed to zero.
        const AFN = 1 << 16;
        /// A hint that promises nothing: the access is seldom at an address that its size does not divide.
        const LIKELY_ALIGNED = 1 << 17;
    }
}

impl Facts {
    /// Every floating-point liberty.
    pub const FAST: Facts = Facts::from_bits_retain(0x7f << 10);
}

/// Accesses in one domain whose ids differ touch different bytes, unless both only read.
///
/// Domain 0 spans a call of the function. Any other starts afresh each time its `alias_domain`
/// instruction runs, and says nothing about accesses on different sides of it. Id 0 promises nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct AliasScope {
    /// The set of scopes that are compared with each other.
    pub domain: u16,
    /// The scope within the domain.
    pub id: u16,
}

impl AliasScope {
    /// Whether accesses in the two scopes are known to be independent.
    pub fn is_disjoint(self, other: AliasScope) -> bool {
        self.domain == other.domain && self.id != other.id && self.id != 0 && other.id != 0
    }
}

/// Where a memory access goes, relative to its address operand.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Access {
    /// Added to the address operand, wrapping at 32 bits.
    pub offset: i32,
    /// The sum is a multiple of two to this power.
    pub log2_align: u8,
    /// What the access is known not to overlap.
    pub scope: AliasScope,
}

impl Access {
    /// The promised alignment in bytes.
    pub fn align(self) -> u32 {
        1 << self.log2_align
    }

    /// The access `bytes` further on, with the alignment that is left.
    pub fn advanced(self, bytes: i32) -> Access {
        let log2_align = self.log2_align.min(bytes.trailing_zeros() as u8);
        Access { offset: self.offset.wrapping_add(bytes), log2_align, ..self }
    }
}

/// Everything that the builder is told about a load or store. The default promises nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemFlags {
    /// Such as [`Facts::NOTRAP`] and [`Facts::VOLATILE`].
    pub facts: Facts,
    /// The address, with its offset, is a multiple of two to this power.
    pub log2_align: u8,
    /// What the access is known not to overlap.
    pub scope: AliasScope,
}

impl MemFlags {
    /// An access that may be unaligned, may trap, and may overlap any other.
    pub fn new() -> MemFlags {
        MemFlags::default()
    }

    /// An access that does not trap, at a multiple of `align` bytes.
    pub fn trusted(align: u32) -> MemFlags {
        MemFlags::new().with(Facts::NOTRAP).aligned(align)
    }

    /// Adds facts.
    pub fn with(self, facts: Facts) -> MemFlags {
        MemFlags { facts: self.facts | facts, ..self }
    }

    /// Promises that the address is a multiple of `bytes`.
    pub fn aligned(self, bytes: u32) -> MemFlags {
        MemFlags { log2_align: bytes.max(1).trailing_zeros() as u8, ..self }
    }

    /// Puts the access in scope `id` of the whole call, as C's `restrict` does.
    pub fn in_scope(self, id: u16) -> MemFlags {
        MemFlags { scope: AliasScope { domain: 0, id }, ..self }
    }

    /// The access at `offset` that these flags describe.
    pub fn access(self, offset: i32) -> Access {
        Access { offset, log2_align: self.log2_align, scope: self.scope }
    }
}

/// Whether a pass should transform a loop.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoopHint {
    /// The cost model decides.
    #[default]
    Auto,
    /// Transform the loop wherever that is correct.
    Force,
    /// Leave the loop alone.
    Forbid,
}

/// Advice about the loop that a block heads. Hints never change a result.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LoopHints {
    /// For the `vectorize` pass.
    pub vectorize: LoopHint,
    /// For the `distribute` pass.
    pub distribute: LoopHint,
    /// For the `pipeline` pass.
    pub pipeline: LoopHint,
    /// For unrolling.
    pub unroll: LoopHint,
    /// The number of stages that `pipeline` should use; 0 lets it choose.
    pub stages: u8,
    /// A fact, unlike the others: no byte that an iteration stores is loaded and used by a later one.
    pub loads_ahead: bool,
    /// The bytes of cache that tiles should fit; 0 tiles for registers alone.
    pub cache_bytes: u32,
    /// The hints of the loops that `distribute` makes of dependence cycles.
    pub cyclic: Option<Box<LoopHints>>,
    /// The hints of the other loops that `distribute` makes.
    pub acyclic: Option<Box<LoopHints>>,
    /// The hints of the original loop, where it stays for when a run-time check fails.
    pub fallback: Option<Box<LoopHints>>,
}
