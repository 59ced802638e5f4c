//! The C interface of looplift; `include/looplift.h` is generated from it.
//!
//! Everything goes through one `LoopliftModule`. The first call that fails leaves its message in
//! the module, and later calls then do nothing, so a caller need check only at the end. No panic
//! crosses the interface.
//!
//! Every function that is `unsafe` asks the same of its caller: a module comes from
//! `looplift_module_new` and is used by one thread at a time; a string ends in a zero byte; and an
//! array has as many elements as its count says. A null pointer is an error, not a crash.
//!
//! ```
//! use looplift_capi::*;
//!
//! // SAFETY: the module is this thread's, and the strings end in zero.
//! unsafe {
//!     let module = looplift_module_new(c"cortex-m55".as_ptr());
//!     looplift_parse(module, c"function %tick() { block0: return }".as_ptr());
//!     let object = looplift_emit_object(module, c"-O2".as_ptr());
//!     assert!(looplift_error(module).is_null() && object.size > 0);
//!     looplift_module_free(module);
//! }
//! ```

#![expect(unsafe_code, reason = "every entry point takes pointers from C")]
#![expect(clippy::missing_safety_doc, reason = "the crate's documentation has the one contract")]

mod build;
mod compile;

use std::ffi::{CStr, CString, c_char};
use std::panic::{self, AssertUnwindSafe};
use std::{ptr, slice};

pub use build::*;
pub use compile::*;
use looplift::{Target, ir};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Functions and data for one target, and the results of compiling them.
#[derive(Default)]
pub struct LoopliftModule {
    target: Option<Target>,
    module: ir::Module,
    building: Option<build::Building>,
    output: Vec<u8>,
    addresses: Vec<(String, u32)>,
    error: Option<CString>,
}

/// Runs `work` unless the module has failed, and keeps its error or panic. Gives `T`'s default on failure.
unsafe fn attempt<T: Default>(module: *mut LoopliftModule, work: impl FnOnce(&mut LoopliftModule) -> Result<T>) -> T {
    // SAFETY: the contract.
    let Some(module) = unsafe { module.as_mut() }.filter(|module| module.error.is_none()) else { return T::default() };
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(module)));
    outcome.unwrap_or_else(|_| Err("internal error: looplift panicked".into())).unwrap_or_else(|error| {
        module.error = CString::new(error.to_string().replace('\0', "\\0")).ok();
        T::default()
    })
}

unsafe fn string<'a>(text: *const c_char) -> Result<&'a str> {
    if text.is_null() {
        return Err("a string is null".into());
    }
    // SAFETY: the contract.
    Ok(unsafe { CStr::from_ptr(text) }.to_str()?)
}

unsafe fn array<'a, T>(elements: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if elements.is_null() => Err("an array is null".into()),
        // SAFETY: the contract.
        _ => Ok(unsafe { slice::from_raw_parts(elements, count) }),
    }
}

/// Makes an empty module for a target, such as "cortex-m55", "hexagonv66 +hvx" or
/// "thumbv7em-none-eabi cortex-m4". It is never null; a bad target shows in `looplift_error`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_module_new(target: *const c_char) -> *mut LoopliftModule {
    let module = Box::into_raw(Box::default());
    // SAFETY: the contract.
    unsafe { attempt(module, |module| Ok(module.target.replace(string(target)?.parse()?))) };
    module
}

/// Frees a module, and all that it has handed out.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_module_free(module: *mut LoopliftModule) {
    if !module.is_null() {
        // SAFETY: the contract.
        drop(unsafe { Box::from_raw(module) });
    }
}

/// The message of the first call that failed, or null if none has.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_error(module: *const LoopliftModule) -> *const c_char {
    // SAFETY: the contract.
    let Some(module) = (unsafe { module.as_ref() }) else { return c"the module is null".as_ptr() };
    module.error.as_deref().map_or(ptr::null(), CStr::as_ptr)
}

/// Forgets the error, and any function that was being built, so that the module can be used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_clear_error(module: *mut LoopliftModule) {
    // SAFETY: the contract.
    if let Some(module) = unsafe { module.as_mut() } {
        (module.error, module.building) = (None, None);
    }
}

/// Adds the functions and data of a text in looplift's IR.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_parse(module: *mut LoopliftModule, text: *const c_char) -> bool {
    let work = |module: &mut LoopliftModule| {
        // SAFETY: the contract.
        let parsed = ir::text::parse(unsafe { string(text) }?)?;
        looplift::verify(&parsed)?;
        module.module.functions.extend(parsed.functions);
        module.module.data.extend(parsed.data);
        Ok(true)
    };
    // SAFETY: the contract.
    unsafe { attempt(module, work) }
}
