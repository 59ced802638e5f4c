//! Links the monitor for a board into an ELF executable.

use std::ops::Range;

use looplift::ir::{Data, DataRelocation};
use looplift::{Context, Error, Executor, Jit, MemoryKind, Module, OptLevel, Rom, Settings, Target};
use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, ProgramHeader};
use object::{LittleEndian, elf};

use crate::board::{Board, PAGE, System};
use crate::monitor;

/// The initial stack pointer, the reset handler, and the handlers of the processor's own exceptions.
const VECTOR_COUNT: usize = 16;

/// Where in `services` the size of the fault handler's frame goes.
const FAULT_FRAME_OFFSET: u32 = 32;

pub fn build(target: &Target, board: &Board) -> Result<Vec<u8>, Error> {
    let data = board.boot + PAGE;
    let mut rom = Rom::new(target.clone(), board.boot..data, Some(data..data + PAGE));
    let vector_table = rom.allocate(MemoryKind::Code, 4 * VECTOR_COUNT as u32, 4)?;
    let (mut jit, mut context) = (Jit::new(rom, Settings::at(OptLevel::O1)), Context::default());
    let mut fault_frame_bytes = 0;
    for func in monitor::program(board.is_bare_metal()).functions {
        let compiled = jit.define_function(&mut context, func)?;
        if compiled.name == "fault" {
            fault_frame_bytes = compiled.frame_bytes();
        }
    }
    let tables = if board.is_bare_metal() { bare_metal_tables(board) } else { linux_tables(board) };
    tables.into_iter().try_for_each(|table| jit.define_data(table))?;
    jit.finalize()?;

    let [start, services] = ["start", "services"].map(|name| jit.address(name).expect("the monitor defines it"));
    if let Some(fault) = jit.address("fault") {
        let mut vectors = [fault; VECTOR_COUNT];
        vectors[..2].copy_from_slice(&[board.stack_top(), start]);
        jit.executor().write(vector_table, vectors.map(u32::to_le_bytes).as_flattened())?;
        jit.executor().write(services + FAULT_FRAME_OFFSET, &fault_frame_bytes.to_le_bytes())?;
    }
    Ok(executable(target, board, start, jit.executor().bytes()))
}

fn table(name: &str, words: impl IntoIterator<Item = u32>) -> Data {
    let contents: Vec<_> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    Data { name: name.into(), writable: true, log2_align: 2, size: contents.len() as u32, contents, ..Data::default() }
}

fn linux_tables(board: &Board) -> Vec<Data> {
    const NO_ACCESS: u32 = 0;
    let (services, mprotect) = match board.system {
        System::HexagonLinux => ([63, 64, 94, 0], 226),
        _ => ([3, 4, 248, 0xf_0002], 125),
    };
    let setup = board.guards().flat_map(|guard| [mprotect, guard, PAGE, NO_ACCESS]);
    vec![table("services", services), table("setup", setup.chain([0]))]
}

/// The registers are those of the System Control Space, in the Armv7-M and Armv8-M manuals.
fn bare_metal_tables(board: &Board) -> Vec<Data> {
    const CPACR: u32 = 0xe000_ed88;
    const MPU_CTRL: u32 = 0xe000_ed94;
    const MPU_RNR: u32 = 0xe000_ed98;
    const MPU_RBAR: u32 = 0xe000_ed9c;
    /// `MPU_RASR` in Armv7-M, `MPU_RLAR` in Armv8-M.
    const MPU_EXTENT: u32 = 0xe000_eda0;
    const MPU_MAIR0: u32 = 0xe000_edc0;
    const FPU_ON: u32 = 0xf << 20;
    const ENABLE: u32 = 1;
    const DEFAULT_MAP: u32 = 4;
    const NORMAL_MEMORY: u32 = 0xff;
    const APPLICATION_EXIT: u32 = 0x2_0026;
    let region = |number, base, extent| [MPU_RNR, number, MPU_RBAR, base, MPU_EXTENT, extent | ENABLE];

    let mut setup = vec![CPACR, FPU_ON];
    if board.system == System::Armv8M {
        // Armv8-M has no region without access, but an address that is in two regions faults.
        setup.extend([MPU_MAIR0, NORMAL_MEMORY].into_iter().chain(region(0, board.ram().start, board.ram().end - 32)));
        setup.extend((1..).zip(board.guards()).flat_map(|(number, guard)| region(number, guard, guard + PAGE - 32)));
    } else {
        let no_access = (PAGE.ilog2() - 1) << 1;
        setup.extend((0..).zip(board.guards()).flat_map(|(number, guard)| region(number, guard, no_access)));
    }
    setup.extend([MPU_CTRL, ENABLE | DEFAULT_MAP, 0]);

    let console = ":tt";
    let open = |mode| [0, mode, console.len() as u32];
    let mut services = table("services", [&open(0)[..], &open(4), &[APPLICATION_EXIT, 0], &[0; 3]].concat());
    services.relocations = [0, 12].map(|offset| DataRelocation { offset, symbol: "console".into(), addend: 0 }).into();
    let console = Data { name: "console".into(), size: 4, contents: console.into(), ..Data::default() };
    vec![services, table("setup", setup), console]
}

fn executable(target: &Target, board: &Board, entry: u32, image: &[u8]) -> Vec<u8> {
    let segment = |addresses: Range<u32>, file_bytes: u32, p_flags| ProgramHeader {
        p_type: elf::PT_LOAD,
        p_flags,
        p_offset: if file_bytes == 0 { 0 } else { (addresses.start - board.boot + PAGE).into() },
        p_vaddr: addresses.start.into(),
        p_paddr: addresses.start.into(),
        p_filesz: file_bytes.into(),
        p_memsz: addresses.len() as u64,
        p_align: PAGE.into(),
    };
    let data = board.boot + PAGE;
    let mut segments = vec![
        segment(board.boot..data, PAGE, elf::PF_R | elf::PF_X),
        segment(data..data + PAGE, PAGE, elf::PF_R | elf::PF_W),
    ];
    if !board.is_bare_metal() {
        segments.push(segment(board.ram(), 0, elf::PF_R | elf::PF_W | elf::PF_X));
    }

    let info = target.isa().elf();
    // QEMU picks its Hexagon by these flags, and knows nothing later than v67.
    let flags = if board.system == System::HexagonLinux { 0x66 } else { info.flags };
    let header = FileHeader {
        os_abi: elf::ELFOSABI_NONE,
        abi_version: 0,
        e_type: elf::ET_EXEC,
        e_machine: elf::Machine(info.machine),
        e_entry: entry.into(),
        e_flags: elf::FileFlags(flags),
    };
    let (encoder, mut file) = (Encoder::new(LittleEndian, false, header.e_machine), Vec::new());
    let (e_phoff, segment_num) = (encoder.file_header_size(), segments.len() as u32);
    let layout = FileHeaderLayout { e_phoff, segment_num, ..FileHeaderLayout::default() };
    encoder.file_header(&mut file, &header, &layout).expect("three segments fit in a header");
    segments.iter().for_each(|segment| encoder.program_header(&mut file, segment));
    file.resize(PAGE as usize, 0);
    file.extend_from_slice(image);
    file.resize(3 * PAGE as usize, 0);
    file
}
