//! Builds execute-in-place images, in the layout that [`loader::format`](crate::loader::format) describes.
//!
//! Functions and constant data lie in the image, and find each other relative to the program
//! counter. All else is found through a table in the instance's RAM, which the context register
//! points to. The RAM holds the runtime state, then the table, then the variables.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use crate::indirect::{Slot, load_addresses};
use crate::ir::types::I32;
use crate::ir::{self, AbiParam, Data, Function, HashMap, HashSet, Linkage, OpcodeBuilder, Payload};
use crate::loader::format::{self, BASE_IMAGE, BASE_RAM, Field, HEADER_BYTES};
use crate::runtime::{self, ENTRY_SYMBOL};
use crate::{CompiledFunction, Context, Error, Jit, OptLevel, Rom, Settings, Target};

/// An execute-in-place image.
#[derive(Clone, Debug)]
pub struct BuiltImage {
    /// What [`loader::Image`](crate::loader::Image) opens.
    pub bytes: Vec<u8>,
    /// Its functions, for their frame sizes, trap tables and remarks.
    pub functions: Vec<CompiledFunction>,
}

/// Compiles a module, with the helper routines that it needs, to an execute-in-place image.
///
/// Each exported function gains a first parameter, the instance's context. The image also exports
/// [`runtime::catching_entry`]. The code must leave the context register as it is.
pub fn build_image(target: &Target, settings: &Settings, mut module: ir::Module) -> Result<BuiltImage, Error> {
    let settings = Settings { pic: true, context_register: true, ..settings.clone() };
    crate::verify(&module)?;
    crate::inline(&mut module, &settings)?;
    let (variables, constants): (Vec<_>, Vec<_>) =
        module.data.into_iter().partition(|data| data.writable || !data.relocations.is_empty());
    let own_names = module.functions.iter().map(|func| &func.name).chain(constants.iter().map(|data| &data.name));
    let mut in_image: HashSet<String> = own_names.cloned().collect();
    let helpers = crate::helper_names(target);
    in_image.extend(helpers.filter(|&name| variables.iter().all(|data| data.name != name)).map(String::from));
    let ram = Ram::new(&module.functions, &variables, &in_image)?;

    let (mut context, mut functions) = (Context::default(), Vec::new());
    let mut exports = Vec::from([(String::from(ENTRY_SYMBOL), String::from(ENTRY_SYMBOL))]);
    let support = settings.for_support(OptLevel::O1);
    functions.push(context.compile(target, &support, runtime::catching_entry(&settings))?);
    for mut func in module.functions {
        if func.linkage != Linkage::Local {
            let entry = context.compile(target, &support, entry_of(&func)?)?;
            exports.push((func.name.clone(), entry.name.clone()));
            functions.push(entry);
        }
        load_addresses(&mut func, &|name| ram.slots.get(name).map(|&offset| Slot::Context(offset as i32)));
        functions.push(context.compile(target, &settings, func)?);
    }
    let exported_data = variables.iter().chain(&constants).filter(|data| data.linkage != Linkage::Local);
    exports.extend(exported_data.map(|data| (data.name.clone(), data.name.clone())));

    let pointees = variables.iter().flat_map(|data| &data.relocations).map(|word| &word.symbol);
    let pointees: Vec<_> = pointees.filter(|&name| in_image.contains(name)).cloned().collect();
    let link_at = |base: u32| {
        let mut jit = Jit::new(Rom::new(target.clone(), base + HEADER_BYTES as u32..u32::MAX, None), settings.clone());
        jit.link_compactly(functions.clone(), constants.clone(), pointees.clone()).map(|()| jit)
    };
    let mut jit = link_at(0)?;
    let align = constants.iter().map(|data| 1 << data.log2_align).fold(jit.code_align(), u32::max);
    if jit.executor().bytes() != link_at(0x4000_0000 + align)?.executor().bytes() {
        let message = "its code depends on its address".into();
        return Err(Error::Internal { name: "the image".into(), stage: "link", message });
    }

    let mut writer = Writer { bytes: [&[0; HEADER_BYTES], jit.executor().bytes()].concat(), names: HashMap::default() };
    writer.set(Field::Align, align);
    writer.finish(target, ram, &variables, &exports, &|name| jit.address(name));
    Ok(BuiltImage { bytes: writer.bytes, functions })
}

/// The function that calls `func` with the context register set to its extra first parameter.
fn entry_of(func: &Function) -> Result<Function, Error> {
    if func.signature.variadic_after.is_some() {
        return Err(Error::unsupported(&func.name, "an image cannot export a variadic function"));
    }
    let mut signature = func.signature.clone();
    signature.params.insert(0, AbiParam::new(I32));
    let (mut entry, params) = runtime::start_function(&format!("{}.entry", func.name), signature);
    let callee = entry.import_function(&func.name, func.signature.clone());
    let mut at = entry.at_end(entry.entry());
    let outer_context = at.get_pinned_reg(I32);
    at.set_pinned_reg(params[0]);
    let call = at.call(callee, &params[1..]);
    at.set_pinned_reg(outer_context);
    let results = at.func.results(call).to_vec();
    at.return_(&results);
    Ok(entry)
}

/// Where things are in an instance's RAM.
struct Ram {
    /// The word that holds the address of each symbol that code cannot reach directly.
    slots: HashMap<String, u32>,
    variables: HashMap<String, u32>,
    size: u32,
    align: u32,
}

impl Ram {
    fn new(functions: &[Function], variables: &[Data], in_image: &HashSet<String>) -> Result<Ram, Error> {
        let (slots, size) = (HashMap::default(), size_of::<runtime::State>() as u32);
        let mut ram = Ram { slots, variables: HashMap::default(), size, align: 8 };
        for func in functions {
            for inst in func.all_insts() {
                let name = match func[inst].payload {
                    Payload::Global(symbol) => &func.symbols[symbol].name,
                    Payload::Func(callee) => &func.callees[callee].name,
                    _ => continue,
                };
                if !in_image.contains(name) && !ram.slots.contains_key(name) {
                    let offset = ram.take(4, 4)?;
                    ram.slots.insert(name.clone(), offset);
                }
            }
        }
        // Zeros go last, where the image need not hold them.
        let is_zero = |data: &&Data| data.relocations.is_empty() && data.contents.iter().all(|&byte| byte == 0);
        for data in variables.iter().filter(|data| !is_zero(data)).chain(variables.iter().filter(is_zero)) {
            let offset = ram.take(data.size, 1 << data.log2_align)?;
            ram.variables.insert(data.name.clone(), offset);
        }
        Ok(ram)
    }

    fn take(&mut self, size: u32, align: u32) -> Result<u32, Error> {
        let start = self.size.next_multiple_of(align);
        self.size = start.checked_add(size).filter(|&end| end < 1 << 31).ok_or(Error::OutOfMemory(size))?;
        self.align = self.align.max(align);
        Ok(start)
    }
}

struct Writer {
    bytes: Vec<u8>,
    names: HashMap<String, u32>,
}

impl Writer {
    /// Each export is its name outside and its symbol inside.
    fn finish(
        &mut self,
        target: &Target,
        ram: Ram,
        variables: &[Data],
        exports: &[(String, String)],
        offset_in_image: &dyn Fn(&str) -> Option<u32>,
    ) {
        let locate = |writer: &mut Writer, name: &str| match (ram.variables.get(name), offset_in_image(name)) {
            (Some(&offset), _) => [BASE_RAM, offset],
            (None, Some(offset)) => [BASE_IMAGE, offset],
            (None, None) => [writer.name(name), 0],
        };
        let (mut copy, mut fix_ups, mut export_rows) = (runtime::initial_state().to_vec(), Vec::new(), Vec::new());
        for data in variables.iter().filter(|data| data.contents.iter().any(|&byte| byte != 0)) {
            put(&mut copy, ram.variables[&data.name], &data.contents);
        }
        let slots = ram.slots.iter().map(|(name, &place)| (place, name, 0));
        let words = variables.iter().flat_map(|data| {
            data.relocations.iter().map(|word| (ram.variables[&data.name] + word.offset, &word.symbol, word.addend))
        });
        let mut pointers: Vec<_> = slots.chain(words).collect();
        pointers.sort_unstable();
        for (place, name, addend) in pointers {
            let [base, offset] = locate(self, name);
            put(&mut copy, place, &offset.wrapping_add_signed(addend).to_le_bytes());
            fix_ups.extend([place, base].into_iter().flat_map(u32::to_le_bytes));
        }
        for (name, symbol) in exports {
            let [base, offset] = locate(self, symbol);
            export_rows.extend([self.name(name), base, offset].into_iter().flat_map(u32::to_le_bytes));
        }

        let target_name = self.name(&target.to_string());
        self.table(Field::RamCopy, Field::RamCopySize, &copy);
        self.table(Field::FixUps, Field::FixUpsSize, &fix_ups);
        self.table(Field::Exports, Field::ExportsSize, &export_rows);
        self.set(Field::Magic, format::MAGIC);
        self.set(Field::Version, format::VERSION);
        self.set(Field::Size, self.bytes.len() as u32);
        self.set(Field::Needs, target.capabilities().bits());
        self.set(Field::Target, target_name);
        self.set(Field::RamSize, ram.size);
        self.set(Field::RamAlign, ram.align);
        self.set(Field::Checksum, format::checksum(&self.bytes[Field::Size.offset()..]));
    }

    fn set(&mut self, field: Field, value: u32) {
        put(&mut self.bytes, field.offset() as u32, &value.to_le_bytes());
    }

    fn name(&mut self, name: &str) -> u32 {
        *self.names.entry_ref(name).or_insert_with(|| {
            let offset = self.bytes.len() as u32;
            self.bytes.extend((name.len() as u32).to_le_bytes().into_iter().chain(name.bytes()));
            offset
        })
    }

    fn table(&mut self, offset: Field, size: Field, bytes: &[u8]) {
        self.set(offset, self.bytes.len() as u32);
        self.set(size, bytes.len() as u32);
        self.bytes.extend_from_slice(bytes);
    }
}

fn put(bytes: &mut Vec<u8>, offset: u32, new: &[u8]) {
    let range = offset as usize..offset as usize + new.len();
    bytes.resize(bytes.len().max(range.end), 0);
    bytes[range].copy_from_slice(new);
}
