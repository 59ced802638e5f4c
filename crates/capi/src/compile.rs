//! Specializing and compiling a module's functions.

use std::ffi::c_char;
use std::ptr;

use looplift::ir::DataValue;
use looplift::{Context, Jit, Known, Module, ObjectModule, Rom, Settings, Target};

use crate::{LoopliftModule, Result, array, attempt, string};

/// Bytes that belong to a module until its next compile. On failure `data` is null.
#[repr(C)]
pub struct LoopliftBytes {
    /// The first byte. A zero byte follows the last.
    pub data: *const u8,
    /// The number of bytes.
    pub size: usize,
}

impl Default for LoopliftBytes {
    fn default() -> LoopliftBytes {
        LoopliftBytes { data: ptr::null(), size: 0 }
    }
}

/// What is known of an argument.
#[repr(C)]
pub struct LoopliftKnown {
    /// Its position, from 0.
    pub argument: u32,
    /// If not 0, a power of two that it is a multiple of.
    pub multiple_of: u32,
    /// Otherwise its bits; the new function then does not take it.
    pub value: i64,
}

/// A function or data of the host.
#[repr(C)]
pub struct LoopliftImport {
    /// Its symbol.
    pub name: *const c_char,
    /// What a pointer to it holds.
    pub address: u32,
}

impl LoopliftModule {
    fn target(&self) -> Result<Target> {
        Ok(self.target.clone().ok_or("the module has no target")?)
    }

    fn object(&self, settings: Settings, has_helpers: bool) -> Result<ObjectModule> {
        let (mut object, mut context) = (ObjectModule::new(self.target()?, settings), Context::default());
        object.define_module(&mut context, self.module.clone())?;
        if has_helpers {
            object.bundle_helpers(&mut context)?;
        }
        Ok(object)
    }

    fn hand_out(&mut self, bytes: impl Into<Vec<u8>>) -> Result<LoopliftBytes> {
        self.output = bytes.into();
        self.output.push(0);
        Ok(LoopliftBytes { data: self.output.as_ptr(), size: self.output.len() - 1 })
    }
}

/// Gives the settings, and whether to bundle the helper routines.
fn parse_options(options: &str) -> Result<(Settings, bool)> {
    let (mut settings, mut has_helpers) = (Settings::default(), false);
    for option in options.split_whitespace() {
        if let Some(level) = option.strip_prefix("-O") {
            settings.level = level.parse().map_err(|why| format!("there is no option `{option}`; {why}"))?;
        } else if let Some(pass) = option.strip_prefix("--disable-pass=") {
            settings.disable_pass(pass)?;
        } else if option == "--bundle-helpers" {
            has_helpers = true;
        } else {
            *settings.flag(&option.replace("--", "")).ok_or(format!("there is no option `{option}`"))? = true;
        }
    }
    Ok((settings, has_helpers))
}

/// Adds a copy of the function `name`, called `new_name`, for arguments of which something is known.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_specialize(
    module: *mut LoopliftModule,
    name: *const c_char,
    new_name: *const c_char,
    known: *const LoopliftKnown,
    count: usize,
) -> bool {
    // SAFETY: the contract.
    unsafe {
        attempt(module, |module| {
            let (name, functions) = (string(name)?, &mut module.module.functions);
            let func =
                functions.iter().find(|func| func.name == name).ok_or(looplift::Error::Undefined(name.into()))?;
            let convert = |known: &LoopliftKnown| {
                let position = known.argument as usize;
                match func.signature.params.get(position).filter(|_| known.multiple_of == 0) {
                    Some(param) => (position, Known::Value(DataValue::int(param.value_type, known.value))),
                    None => (position, Known::MultipleOf(known.multiple_of)),
                }
            };
            let known: Vec<_> = array(known, count)?.iter().map(convert).collect();
            functions.push(looplift::specialize(func, string(new_name)?, &known)?);
            Ok(true)
        })
    }
}

/// Compiles the module to a relocatable ELF object. `options` are those of the command line, apart
/// by spaces: a level such as -O1, --bundle-helpers, --disable-pass=NAME, --pic, --explicit-traps,
/// --stack-limit, --fuel and --context-register.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_emit_object(module: *mut LoopliftModule, options: *const c_char) -> LoopliftBytes {
    // SAFETY: the contract.
    unsafe {
        attempt(module, |module| {
            let (settings, has_helpers) = parse_options(string(options)?)?;
            module.hand_out(module.object(settings, has_helpers)?.to_elf()?)
        })
    }
}

/// As `looplift_emit_object`, to assembly text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_emit_assembly(module: *mut LoopliftModule, options: *const c_char) -> LoopliftBytes {
    // SAFETY: the contract.
    unsafe {
        attempt(module, |module| {
            let (settings, has_helpers) = parse_options(string(options)?)?;
            let object = module.object(Settings { assembly: true, ..settings }, has_helpers)?;
            module.hand_out(object.to_assembly()?)
        })
    }
}

/// Compiles and links the module, with its data and helper routines, to bytes that run once they
/// are copied to `address`. `looplift_address` then says where each symbol is.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_emit_code(
    module: *mut LoopliftModule,
    options: *const c_char,
    address: u32,
    imports: *const LoopliftImport,
    import_count: usize,
) -> LoopliftBytes {
    // SAFETY: the contract.
    unsafe {
        attempt(module, |module| {
            let (settings, _) = parse_options(string(options)?)?;
            let mut jit = Jit::new(Rom::new(module.target()?, address..u32::MAX, None), settings);
            for import in array(imports, import_count)? {
                jit.import(string(import.name)?, import.address)?;
            }
            jit.define_module(&mut Context::default(), module.module.clone())?;
            jit.finalize()?;
            module.addresses = jit.addresses().map(|(name, address)| (name.into(), address)).collect();
            module.hand_out(jit.executor().bytes())
        })
    }
}

/// What a pointer to a symbol holds, in the code from the last `looplift_emit_code`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn looplift_address(module: *mut LoopliftModule, name: *const c_char) -> u32 {
    // SAFETY: the contract.
    unsafe {
        attempt(module, |module| {
            let name = string(name)?;
            let found = module.addresses.iter().find(|(own, _)| own == name);
            Ok(found.ok_or(looplift::Error::Undefined(name.into()))?.1)
        })
    }
}
