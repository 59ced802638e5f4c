//! An embeddable JIT and AOT back end for Hexagon and Thumb-2, with a loop optimizer.

#![no_std]

pub use looplift_ir as ir;
