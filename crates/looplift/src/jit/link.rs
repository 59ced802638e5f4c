//! Placing definitions in memory, and filling in the addresses that they refer to.
//!
//! Each function is followed by room for a veneer for each symbol that it refers to, and keeps its
//! relocations. So it can be linked again, in place, when one of those symbols is redefined.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;

use super::{CodeBlock, Executor, Jit, MemoryKind};
use crate::ir::{Collect, Data, HashMap, HashSet, Signature};
use crate::runtime::{STATE_SYMBOL, initial_state};
use crate::{CompiledFunction, Error, Relocation, TrapSite};

pub(super) struct Definition {
    /// What a pointer to it holds.
    pub address: u32,
    pub memory: Memory,
    /// For data, `kind` means nothing.
    relocations: Vec<Relocation>,
    /// The number of relocations, in any definition, that refer to this one.
    pub users: u32,
}

pub(super) enum Memory {
    Host,
    Data(Range<u32>),
    Code(Box<PlacedCode>),
}

pub(super) struct PlacedCode {
    /// The first address of the block that it lies in.
    pub block: u32,
    /// Where it is, with its veneers.
    pub addresses: Range<u32>,
    first_veneer: u32,
    pub signature: Signature,
    pub traps: Vec<TrapSite>,
    /// The function that this one guards the frame of.
    body: Option<String>,
}

impl Definition {
    pub fn new(address: u32, memory: Memory) -> Definition {
        Definition { address, memory, relocations: Vec::new(), users: 0 }
    }

    pub fn referents(&self) -> impl Iterator<Item = &str> {
        self.relocations.iter().map(|place| &*place.symbol)
    }

    pub fn body(&self) -> Option<&str> {
        if let Memory::Code(placed) = &self.memory { placed.body.as_deref() } else { None }
    }
}

/// Definitions that have memory, and are not yet in the module's table.
type Batch = HashMap<String, Definition>;

impl<E: Executor> Jit<E> {
    pub(super) fn link(&mut self, functions: Vec<CompiledFunction>, data: Vec<Data>) -> Result<(), Error> {
        self.link_with(functions, data, Vec::new())
    }

    /// Links the whole of an image, which has no room for veneers, with the helper routines that are `needed`.
    pub(crate) fn link_compactly(
        &mut self,
        functions: Vec<CompiledFunction>,
        data: Vec<Data>,
        needed: Vec<String>,
    ) -> Result<(), Error> {
        self.veneer_bytes = 0;
        self.link_with(functions, data, needed)
    }

    /// The most that any of the code is aligned to.
    pub(crate) fn code_align(&self) -> u32 {
        self.code_blocks.values().map(|block| block.align).fold(1, u32::max)
    }

    fn link_with(
        &mut self,
        functions: Vec<CompiledFunction>,
        mut data: Vec<Data>,
        needed: Vec<String>,
    ) -> Result<(), Error> {
        let mut bodies = HashMap::default();
        bodies.extend(functions.iter().filter_map(|func| Some((func.name.clone(), func.body.as_ref()?.name.clone()))));
        let mut functions: Vec<_> = functions.into_iter().flat_map(CompiledFunction::into_parts).collected();
        self.complete(&mut functions, &mut data, needed)?;

        let mut batch = Batch::default();
        if let Err(error) = self.load(functions, bodies, data, &mut batch) {
            for (_, definition) in batch {
                self.discard(Definition { relocations: Vec::new(), ..definition });
            }
            return Err(error);
        }
        self.commit(batch)
    }

    /// Adds the helper routines and the state that the definitions need.
    fn complete(
        &mut self,
        functions: &mut Vec<CompiledFunction>,
        data: &mut Vec<Data>,
        mut needed: Vec<String>,
    ) -> Result<(), Error> {
        let mut new_names = HashSet::default();
        for name in functions.iter().map(|func| &func.name).chain(data.iter().map(|data| &data.name)) {
            if !new_names.insert(name.clone()) {
                return Err(Error::Duplicate(name.clone()));
            }
        }
        let in_code = functions.iter().flat_map(|func| &func.code.relocations).map(|place| &place.symbol);
        let in_data = data.iter().flat_map(|data| &data.relocations).map(|word| &word.symbol);
        needed.extend(in_code.chain(in_data).filter(|&name| !new_names.contains(name)).cloned());
        while let Some(name) = needed.pop() {
            if self.definitions.contains_key(&name) || !new_names.insert(name.clone()) {
                continue;
            }
            if name == STATE_SYMBOL {
                data.push(state_data());
                continue;
            }
            let helper = self.context.compile_helper(self.executor.target(), &self.settings, &name, 0)?;
            let helper = helper.ok_or(Error::Undefined(name))?;
            needed.extend(helper.code.relocations.iter().map(|place| place.symbol.clone()));
            functions.push(helper);
        }
        Ok(())
    }

    /// Finds memory for the definitions, noting it in `batch` as it goes, and then fills it.
    fn load(
        &mut self,
        functions: Vec<CompiledFunction>,
        bodies: HashMap<String, String>,
        data: Vec<Data>,
        batch: &mut Batch,
    ) -> Result<(), Error> {
        for data in &data {
            let addresses = self.allocate(MemoryKind::Data, data.size, 1 << data.log2_align)?;
            let words = data.relocations.iter().cloned();
            let relocations =
                words.map(|word| Relocation { offset: word.offset, kind: 0, symbol: word.symbol, addend: word.addend });
            let definition = Definition::new(addresses.start, Memory::Data(addresses));
            batch.insert(data.name.clone(), Definition { relocations: relocations.collected(), ..definition });
        }
        let (block, mut code) = self.place_code(functions, bodies, batch)?;

        let batch = &*batch;
        let definitions = &self.definitions;
        let address_of = |name: &str| batch.get(name).unwrap_or_else(|| &definitions[name]).address;
        for (name, definition) in batch {
            if let Memory::Code(placed) = &definition.memory {
                let bytes = &mut code[(placed.addresses.start - block) as usize..];
                relocate(self.executor.target(), name, placed, &definition.relocations, bytes, &address_of)?;
            }
        }
        for Data { name, size, contents, relocations, .. } in data {
            let start = batch[&name].address;
            self.executor.write(start, &contents)?;
            self.executor.clear(start + contents.len() as u32..start + size)?;
            for word in relocations {
                let address = address_of(&word.symbol).wrapping_add_signed(word.addend);
                self.executor.write(start + word.offset, &address.to_le_bytes())?;
            }
        }
        if code.is_empty() { Ok(()) } else { self.executor.write_code(block, &code) }
    }

    /// Lays the functions out in one new block. Gives its address and its bytes, not yet relocated.
    fn place_code(
        &mut self,
        functions: Vec<CompiledFunction>,
        mut bodies: HashMap<String, String>,
        batch: &mut Batch,
    ) -> Result<(u32, Vec<u8>), Error> {
        let Some(align) = functions.iter().map(|func| func.code.align).max() else { return Ok((0, Vec::new())) };
        let mut bytes = Vec::new();
        let lay_out = |func: &CompiledFunction| {
            let start = bytes.len().next_multiple_of(func.code.align as usize);
            bytes.resize(start, 0);
            bytes.extend_from_slice(&func.code.bytes);
            let first_veneer = bytes.len().next_multiple_of(4);
            let symbols: HashSet<_> = func.code.relocations.iter().map(|place| &place.symbol).collected();
            bytes.resize(first_veneer + symbols.len() * self.veneer_bytes, 0);
            [start, first_veneer, bytes.len()]
        };
        let offsets: Vec<_> = functions.iter().map(lay_out).collected();

        let block = self.allocate(MemoryKind::Code, bytes.len().try_into().unwrap_or(u32::MAX), align)?;
        self.code_blocks
            .insert(block.start, CodeBlock { end: block.end, align, live_functions: functions.len() as u32 });
        for (CompiledFunction { name, signature, code, .. }, offsets) in functions.into_iter().zip(offsets) {
            let [start, first_veneer, end] = offsets.map(|offset| block.start + offset as u32);
            let (block, traps, body) = (block.start, code.traps, bodies.remove(&name));
            let placed = PlacedCode { block, addresses: start..end, first_veneer, signature, traps, body };
            let definition = Definition::new(start + self.code_address_bit, Memory::Code(Box::new(placed)));
            batch.insert(name, Definition { relocations: code.relocations, ..definition });
        }
        Ok((block.start, bytes))
    }

    /// Enters the definitions in the table, in place of any that had their names.
    fn commit(&mut self, batch: Batch) -> Result<(), Error> {
        let referents: Vec<String> = batch.values().flat_map(Definition::referents).map(String::from).collected();
        let (mut replaced, mut orphans) = (Batch::default(), Vec::new());
        let new_names: HashSet<String> = batch.keys().cloned().collected();
        for (name, mut definition) in batch {
            if let Some(old) = self.definitions.remove(&name) {
                definition.users = old.users;
                orphans.extend(old.body().filter(|&body| !new_names.contains(body)).map(String::from));
                replaced.insert(name.clone(), old);
            }
            self.definitions.insert(name, definition);
        }
        for name in &referents {
            self.definitions.get_mut(name).expect("every referent was found").users += 1;
        }

        let is_needed = replaced.values().any(|old| old.users > 0);
        if is_needed && let Err(error) = self.relink(&replaced, &new_names) {
            // Some users may still lead to the old definitions, so those stay, under other names.
            for (name, old) in replaced {
                let name = alloc::format!("looplift.replaced{}.{name}", old.address);
                self.definitions.insert(name, Definition { users: 1, ..old });
            }
            return Err(error);
        }
        let orphans: Vec<_> = orphans.iter().filter_map(|body| self.definitions.remove(body)).collected();
        replaced.into_values().chain(orphans).for_each(|old| self.discard(old));
        Ok(())
    }

    /// Points the definitions that referred to `replaced` ones at those that have taken their names.
    fn relink(&mut self, replaced: &Batch, new_names: &HashSet<String>) -> Result<(), Error> {
        let definitions = &self.definitions;
        let address_of = |name: &str| definitions[name].address;
        for (name, user) in definitions {
            if new_names.contains(name) || !user.referents().any(|symbol| replaced.contains_key(symbol)) {
                continue;
            }
            if let Memory::Code(placed) = &user.memory {
                let mut bytes = alloc::vec![0; placed.addresses.len()];
                self.executor.read(placed.addresses.start, &mut bytes)?;
                relocate(self.executor.target(), name, placed, &user.relocations, &mut bytes, &address_of)?;
                self.executor.write_code(placed.addresses.start, &bytes)?;
                continue;
            }
            for word in &user.relocations {
                let Some(old) = replaced.get(&word.symbol) else { continue };
                // A pointer that the program has since changed is its own.
                let place = user.address + word.offset;
                if self.executor.read_word(place)? == old.address.wrapping_add_signed(word.addend) {
                    let address = address_of(&word.symbol).wrapping_add_signed(word.addend);
                    self.executor.write(place, &address.to_le_bytes())?;
                }
            }
        }
        Ok(())
    }
}

pub(super) fn state_data() -> Data {
    let contents = initial_state().to_vec();
    let size = contents.len() as u32;
    Data { name: STATE_SYMBOL.into(), writable: true, log2_align: 3, size, contents, ..Data::default() }
}

/// Applies a function's relocations to `bytes`, which start where it does.
fn relocate(
    target: &crate::Target,
    name: &str,
    placed: &PlacedCode,
    relocations: &[Relocation],
    bytes: &mut [u8],
    address_of: &dyn Fn(&str) -> u32,
) -> Result<(), Error> {
    let (isa, start) = (target.isa(), placed.addresses.start);
    let (mut veneers, mut next_veneer) = (HashMap::<&str, u32>::default(), placed.first_veneer);
    for Relocation { offset, kind, symbol, addend } in relocations {
        let apply = |bytes: &mut [u8], address: u32| {
            isa.relocate(*kind, &mut bytes[*offset as usize..], start + offset, address.wrapping_add_signed(*addend))
        };
        if apply(bytes, address_of(symbol)) {
            continue;
        }
        let too_far = || Error::unsupported(name, "one of its calls cannot reach its callee");
        if placed.first_veneer == placed.addresses.end {
            return Err(too_far());
        }
        let veneer = *veneers.entry(symbol).or_insert_with(|| {
            let (veneer, code) = (next_veneer, isa.veneer(address_of(symbol)));
            bytes[(veneer - start) as usize..][..code.len()].copy_from_slice(&code);
            next_veneer += code.len().next_multiple_of(4) as u32;
            veneer + isa.elf().code_address_bit
        });
        if !apply(bytes, veneer) {
            return Err(too_far());
        }
    }
    Ok(())
}
