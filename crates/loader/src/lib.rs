//! Loads the execute-in-place images that looplift builds. It needs neither the compiler nor a heap.
//!
//! An image stays where it is, in flash say, and is never written. Its variables and its table of
//! imports go to RAM that the caller supplies.
//!
//! ```
//! use looplift_loader::{Capabilities, Error, Image};
//!
//! /// Gives the address of `filter`, and the context to pass as its first argument.
//! fn start(flash: &[u8], ram: &mut [u8], processor: Capabilities, log: u32) -> Result<(u32, u32), Error> {
//!     let instance = Image::open(flash, processor)?.load(ram, |name| (name == "log").then_some(log))?;
//!     Ok((instance.address("filter").expect("it is exported"), instance.context()))
//! }
//! assert_eq!(start(b"not an image", &mut [], Capabilities::empty(), 0), Err(Error::NotAnImage));
//! ```

#![no_std]
#![cfg_attr(not(all(target_arch = "arm", target_os = "none")), forbid(unsafe_code))]

mod capabilities;
#[cfg(all(target_arch = "arm", target_os = "none"))]
pub mod cortex_m;
pub mod format;
mod image;

pub use capabilities::Capabilities;
pub use image::{Error, Image, Instance};
