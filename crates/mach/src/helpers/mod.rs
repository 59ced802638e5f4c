//! The routines that compiled code calls for what a processor cannot do.
