//! Relocatable ELF objects. `object` encodes the structures; its higher-level writer is not used
//! because it cannot link `.ARM.exidx` to the code that it describes.

use alloc::string::{String, ToString};
use alloc::vec::Vec;

use looplift_mach::ElfInfo;
use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader, Sym};
use object::{LittleEndian, elf};

use super::{DataSection, ObjectModule};
use crate::ir::{Data, HashMap, Linkage};
use crate::{Architecture, Error};

/// The number of the text section, after the null section.
const TEXT: u32 = 1;

struct Section<'a> {
    name: String,
    header: SectionHeader,
    bytes: Vec<u8>,
    relocations: Vec<(Referent<'a>, Rel)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Referent<'a> {
    Name(&'a str),
    Section(u32),
}

struct Builder<'a> {
    module: &'a ObjectModule,
    info: ElfInfo,
    encoder: Encoder<LittleEndian>,
    /// Without the null section.
    sections: Vec<Section<'a>>,
    symbols: Vec<(Referent<'a>, Sym)>,
}

pub(super) fn write(module: &ObjectModule) -> Result<Vec<u8>, Error> {
    let info = module.target.isa().elf();
    let encoder = Encoder::new(LittleEndian, false, elf::Machine(info.machine));
    let mut builder = Builder { module, info, encoder, sections: Vec::new(), symbols: Vec::new() };
    let starts = builder.add_text();
    if module.target.architecture() == Architecture::Thumb2 && !starts.is_empty() {
        builder.add_unwind_tables(&starts);
    }
    for section in DataSection::ALL {
        builder.add_data(section)?;
    }
    if let Some((name, bytes)) = builder.info.attributes.take() {
        // Hexagon's attributes have the same section type as Arm's.
        builder.add_section(name, elf::SHT_ARM_ATTRIBUTES, Default::default(), bytes);
    }
    builder.add_section(".note.GNU-stack", elf::SHT_PROGBITS, Default::default(), Vec::new());
    builder.add_symbols_and_relocations();
    builder.finish()
}

fn too_large() -> Error {
    Error::unsupported("the module", "an object file holds less than 4 GiB")
}

/// Adds a name to a string table, and gives its offset.
fn intern(table: &mut Vec<u8>, name: &str) -> u32 {
    let offset = table.len() as u32;
    table.extend(name.bytes().chain([0]));
    offset
}

impl<'a> Builder<'a> {
    fn add_section(&mut self, name: &str, kind: elf::SectionType, flags: elf::SectionFlags, bytes: Vec<u8>) -> u32 {
        let header = SectionHeader { sh_type: kind, sh_flags: flags, sh_addralign: 1, ..SectionHeader::default() };
        self.add_table(name.into(), header, bytes)
    }

    fn add_table(&mut self, name: String, header: SectionHeader, bytes: Vec<u8>) -> u32 {
        let header = SectionHeader { sh_size: bytes.len() as u64, ..header };
        self.sections.push(Section { name, header, bytes, relocations: Vec::new() });
        self.sections.len() as u32
    }

    fn section(&mut self, number: u32) -> &mut Section<'a> {
        &mut self.sections[number as usize - 1]
    }

    /// Adds `size` bytes, which start with `contents`, to a section. Gives their offset.
    fn append(&mut self, number: u32, contents: &[u8], size: usize, align: u32) -> u32 {
        let Section { header, bytes, .. } = self.section(number);
        let start = header.sh_size.next_multiple_of(align.into());
        (header.sh_size, header.sh_addralign) = (start + size as u64, header.sh_addralign.max(align.into()));
        if header.sh_type != elf::SHT_NOBITS {
            bytes.resize(start as usize, 0);
            bytes.extend_from_slice(contents);
            bytes.resize(header.sh_size as usize, 0);
        }
        start as u32
    }

    fn add_symbol(&mut self, name: Referent<'a>, linkage: Linkage, kind: elf::SymbolType, place: Option<[u32; 3]>) {
        let binding = match linkage {
            Linkage::Export => elf::STB_GLOBAL,
            Linkage::Local => elf::STB_LOCAL,
            Linkage::Weak => elf::STB_WEAK,
        };
        let is_protected = place.is_some() && self.module.is_protected(linkage);
        let [_, value, size] = place.unwrap_or_default();
        let symbol = Sym {
            section: place.map(|[section, ..]| section),
            st_name: 0,
            st_info: elf::SymbolInfo::new(binding, kind),
            st_other: elf::SymbolOther(if is_protected { elf::STV_PROTECTED.0 } else { 0 }),
            st_shndx: elf::SHN_UNDEF,
            st_value: value.into(),
            st_size: size.into(),
        };
        self.symbols.push((name, symbol));
    }

    fn relocate(&mut self, section: u32, offset: u32, kind: u32, referent: Referent<'a>, addend: i32) {
        let (r_offset, r_type, r_addend) = (offset.into(), elf::RelocationType(kind), addend.into());
        self.section(section).relocations.push((referent, Rel { r_offset, r_sym: 0, r_type, r_addend }));
    }

    /// Gives the offset of each function.
    fn add_text(&mut self) -> Vec<u32> {
        self.add_section(".text", elf::SHT_PROGBITS, elf::SHF_ALLOC | elf::SHF_EXECINSTR, Vec::new());
        let module = self.module;
        let add = |func: &'a crate::CompiledFunction| {
            let (code, size) = (&func.code, func.code.bytes.len() as u32);
            let start = self.append(TEXT, &code.bytes, code.bytes.len(), code.align);
            let place = [TEXT, start + self.info.code_address_bit, size];
            self.add_symbol(Referent::Name(&func.name), func.linkage, elf::STT_FUNC, Some(place));
            for place in &code.relocations {
                self.relocate(TEXT, start + place.offset, place.kind, Referent::Name(&place.symbol), place.addend);
            }
            if module.target.architecture() == Architecture::Thumb2 {
                // Mapping symbols tell instructions from data.
                let changes = code.data_ranges.iter().flat_map(|range| [("$d", range.start), ("$t", range.end)]);
                for (name, offset) in [("$t", 0)].into_iter().chain(changes).filter(|&(_, offset)| offset < size) {
                    let place = Some([TEXT, start + offset, 0]);
                    self.add_symbol(Referent::Name(name), Linkage::Local, elf::STT_NOTYPE, place);
                }
            }
            start
        };
        module.code().map(add).collect()
    }

    /// Exception Handling ABI for the Arm Architecture, "Index table entries" and "The Arm-defined compact model".
    fn add_unwind_tables(&mut self, starts: &[u32]) {
        const CANNOT_UNWIND: u32 = 1;
        const SHORT_FORM: u8 = 0x80;
        const LONG_FORM: u8 = 0x81;
        const FINISH: u8 = 0xb0;
        let words = |head: &[u8], opcodes: &[u8]| -> Vec<u32> {
            let mut bytes = [head, opcodes].concat();
            bytes.resize(bytes.len().next_multiple_of(4), FINISH);
            bytes.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word)).collect()
        };

        let index =
            self.add_section(".ARM.exidx", elf::SHT_ARM_EXIDX, elf::SHF_ALLOC | elf::SHF_LINK_ORDER, Vec::new());
        self.section(index).header.sh_link = TEXT;
        let table = self.add_section(".ARM.extab", elf::SHT_PROGBITS, elf::SHF_ALLOC, Vec::new());
        for section in [TEXT, table] {
            self.add_symbol(Referent::Section(section), Linkage::Local, elf::STT_SECTION, Some([section, 0, 0]));
        }
        for (func, &start) in self.module.code().zip(starts) {
            let entry = self.section(index).header.sh_size as u32;
            self.relocate(index, entry, elf::R_ARM_PREL31.0, Referent::Section(TEXT), 0);
            let description = match &func.code.unwind {
                None => CANNOT_UNWIND,
                Some(opcodes) if opcodes.len() <= 3 => words(&[SHORT_FORM], opcodes)[0],
                Some(opcodes) => {
                    let words = words(&[LONG_FORM, (opcodes.len() - 2).div_ceil(4) as u8], opcodes);
                    let bytes: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
                    self.relocate(index, entry + 4, elf::R_ARM_PREL31.0, Referent::Section(table), 0);
                    // A zero word ends the list of handlers.
                    self.append(table, &bytes, bytes.len() + 4, 4)
                }
            };
            self.append(index, [start, description].map(u32::to_le_bytes).as_flattened(), 8, 4);
        }
    }

    fn add_data(&mut self, kind: DataSection) -> Result<(), Error> {
        let module = self.module;
        let members: Vec<&Data> = module.data.iter().filter(|data| module.section_of(data) == kind).collect();
        if members.is_empty() {
            return Ok(());
        }
        let most_bytes: u64 = members.iter().map(|data| u64::from(data.size) + (1 << data.log2_align)).sum();
        u32::try_from(most_bytes).map_err(|_| too_large())?;
        let contents = if kind == DataSection::Zeros { elf::SHT_NOBITS } else { elf::SHT_PROGBITS };
        let flags = if kind == DataSection::ReadOnly { elf::SHF_ALLOC } else { elf::SHF_ALLOC | elf::SHF_WRITE };
        let section = self.add_section(kind.name(), contents, flags, Vec::new());
        for data in members {
            let start = self.append(section, &data.contents, data.size as usize, 1 << data.log2_align);
            self.add_symbol(
                Referent::Name(&data.name),
                data.linkage,
                elf::STT_OBJECT,
                Some([section, start, data.size]),
            );
            for word in &data.relocations {
                let (offset, in_place) = (start + word.offset, if self.info.rela { 0 } else { word.addend });
                self.section(section).bytes[offset as usize..][..4].copy_from_slice(&in_place.to_le_bytes());
                self.relocate(section, offset, self.info.absolute_word, Referent::Name(&word.symbol), word.addend);
            }
        }
        Ok(())
    }

    fn add_symbols_and_relocations(&mut self) {
        let (module, encoder, is_rela) = (self.module, self.encoder, self.info.rela);
        let mut imports: Vec<_> = module.referents().filter(|&name| !module.defined.contains(name)).collect();
        imports.sort_unstable();
        imports.dedup();
        for name in imports {
            self.add_symbol(Referent::Name(name), Linkage::Export, elf::STT_NOTYPE, None);
        }

        let is_local = |symbol: &Sym| symbol.st_info.st_bind() == elf::STB_LOCAL;
        let mut symbols = core::mem::take(&mut self.symbols);
        symbols.sort_by_key(|(_, symbol)| !is_local(symbol));
        let first_global = 1 + symbols.partition_point(|(_, symbol)| is_local(symbol)) as u32;
        let (mut names, mut table, mut numbers) = (Vec::from([0]), Vec::new(), HashMap::default());
        encoder.null_symbol(&mut table);
        for (number, (referent, mut symbol)) in (1..).zip(symbols) {
            if let Referent::Name(name) = referent {
                symbol.st_name = intern(&mut names, name);
            }
            let is_mapping = is_local(&symbol) && symbol.st_info.st_type() == elf::STT_NOTYPE;
            if !is_mapping {
                numbers.insert(referent, number);
            }
            encoder.symbol(&mut table, &symbol);
        }
        let relocated_sections = 1..=self.sections.len() as u32;
        let names = self.add_table(".strtab".into(), encoder.strtab_section_header(), names);
        let table = self.add_table(".symtab".into(), encoder.symtab_section_header(names, first_global), table);

        for number in relocated_sections {
            let Section { name, relocations, .. } = self.section(number);
            let mut bytes = Vec::new();
            for (referent, relocation) in core::mem::take(relocations) {
                encoder.relocation(&mut bytes, is_rela, &Rel { r_sym: numbers[&referent], ..relocation });
            }
            if !bytes.is_empty() {
                let name = [if is_rela { ".rela" } else { ".rel" }, name].concat();
                let header =
                    SectionHeader { sh_link: table, sh_info: number, ..encoder.relocation_section_header(is_rela) };
                self.add_table(name, SectionHeader { sh_flags: elf::SHF_INFO_LINK, ..header }, bytes);
            }
        }
    }

    fn finish(mut self) -> Result<Vec<u8>, Error> {
        let encoder = self.encoder;
        let names_section = self.add_table(".shstrtab".into(), encoder.strtab_section_header(), Vec::new());
        let mut names = Vec::from([0]);
        self.sections.iter_mut().for_each(|section| section.header.sh_name = intern(&mut names, &section.name));
        self.append(names_section, &names, names.len(), 1);

        let mut file = alloc::vec![0; encoder.file_header_size() as usize];
        for Section { header, bytes, .. } in &mut self.sections {
            file.resize(file.len().next_multiple_of(header.sh_addralign.max(1) as usize), 0);
            header.sh_offset = file.len() as u64;
            file.append(bytes);
        }
        file.resize(file.len().next_multiple_of(4), 0);
        let (e_shoff, section_num) = (file.len() as u64, names_section + 1);
        let layout = FileHeaderLayout { e_shoff, section_num, shstrtab_index: names_section, ..Default::default() };
        encoder.null_section_header(&mut file, &layout);
        self.sections.iter().for_each(|section| encoder.section_header(&mut file, &section.header));
        u32::try_from(file.len()).map_err(|_| too_large())?;

        let header = FileHeader {
            os_abi: elf::ELFOSABI_NONE,
            abi_version: 0,
            e_type: elf::ET_REL,
            e_machine: elf::Machine(self.info.machine),
            e_entry: 0,
            e_flags: elf::FileFlags(self.info.flags),
        };
        let mut start = Vec::new();
        let encoded = encoder.file_header(&mut start, &header, &layout);
        encoded.map_err(|error| Error::unsupported("the module", error.to_string()))?;
        file[..start.len()].copy_from_slice(&start);
        Ok(file)
    }
}
