//! Runs what the Hexagon back end makes under QEMU, against the interpreter.

mod limits;
mod patterns;
