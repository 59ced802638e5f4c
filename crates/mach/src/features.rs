//! The optional parts of this build. Code tests these constants where it enters a part, so that
//! every configuration is type-checked, and the linker drops what is left out.

/// Whether vector types can be compiled.
pub const VECTORS: bool = cfg!(feature = "vectors");
/// Whether there are if-conversion, hardware loops, and the passes that work on one loop at a time.
pub const LOOP_PASSES: bool = cfg!(feature = "loop-passes");
/// Whether the compiler can make remarks, print assembly, and check its own work.
pub const DIAGNOSTICS: bool = cfg!(feature = "diagnostics");
/// Whether some back end issues its instructions in packets.
pub(crate) const PACKETS: bool = cfg!(feature = "packets");
/// Whether some back end has vectors of 64 bytes or more, beside shorter ones.
pub const LONG_VECTORS: bool = cfg!(feature = "long-vectors");
/// Whether some back end has a vector unit without masked loads.
pub const UNMASKED_VECTORS: bool = cfg!(feature = "unmasked-vectors");
