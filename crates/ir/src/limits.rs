//! The largest input that the verifier accepts.

/// Instructions in a function, counting those that were removed.
pub const INSTRUCTIONS: usize = 1 << 24;
/// Parameters of a signature, and likewise its returned values.
pub const PARAMETERS: usize = 1 << 15;
/// Bytes in all of a function's stack slots.
pub const FRAME_BYTES: u64 = 1 << 28;
/// Bytes in all of a module's data.
pub const DATA_BYTES: u64 = 1 << 30;
/// The alignment of a stack slot or of data is at most two to this power.
pub const LOG2_ALIGN: u8 = 16;
/// How deep the hints for the loops made of a loop can nest.
pub const HINT_DEPTH: usize = 16;
