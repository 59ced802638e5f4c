//! Checks that bad input gives an error. Each function panics if it finds a fault.

use looplift::ir::entity::EntityRef;
use looplift::ir::interpreter::Interpreter;
use looplift::ir::{
    self, Block, DataValue, Edge, Facts, FuncRef, Function, Inst, Opcode, Payload, StackSlot, Value, text,
};
use looplift::loader::format::{self, Field};
use looplift::loader::{Capabilities, Image};
use looplift::{Context, Error, OptLevel, Settings, Target};
use looplift_wasm::Limits;

use crate::{Dice, Generator, TARGETS};

/// Reads CLIF. What is accepted must print and read back, run, and compile. Tells whether it was.
pub fn read_clif(bytes: &[u8]) -> bool {
    let Ok(module) = text::parse(&String::from_utf8_lossy(bytes)) else { return false };
    let read_back = |printed: &str| text::parse(printed).unwrap_or_else(|error| panic!("{error} in\n{printed}"));
    // Sparse numbers of values change when they are read, so only the sizes are compared.
    let printed = module.to_string();
    assert_eq!(read_back(&printed).to_string().lines().count(), printed.lines().count());
    use_module(&module, format::checksum(bytes));
    true
}

/// Reads LLVM IR. What is accepted must run and compile. Tells whether it was.
pub fn read_llvm(bytes: &[u8]) -> bool {
    let module = looplift_llvm::read(&String::from_utf8_lossy(bytes), None);
    module.map(|module| use_module(&module, format::checksum(bytes))).is_ok()
}

/// Reads a WebAssembly binary. What is accepted must run and compile. Tells whether it was.
pub fn read_wasm(bytes: &[u8]) -> bool {
    let (limits, choice) =
        (Limits { memory_pages: 16, table_elements: 1000, ..Limits::default() }, format::checksum(bytes));
    let module = looplift_wasm::Module::new(bytes, limits).and_then(|module| module.translate(Some(&target(choice))));
    module.map(|module| use_module(&module, choice)).is_ok()
}

/// Loads an image, after mending its checksum so that the damage gets past that. Tells whether it loaded.
pub fn load_image(bytes: &[u8]) -> bool {
    let (mut bytes, size_at) = (bytes.to_vec(), Field::Size.offset());
    if let Some(size) = bytes.get(size_at..).and_then(|rest| rest.first_chunk()).map(|&word| u32::from_le_bytes(word)) {
        let checksum = format::checksum(bytes.get(size_at..size as usize).unwrap_or_default());
        bytes[Field::Checksum.offset()..size_at].copy_from_slice(&checksum.to_le_bytes());
    }
    let needs = bytes.get(Field::Needs.offset()..).and_then(|rest| rest.first_chunk()).copied().unwrap_or_default();
    let Ok(image) = Image::open(&bytes, Capabilities::from_bits_retain(u32::from_le_bytes(needs))) else {
        return false;
    };
    _ = image.target();
    let mut ram = vec![0; 1 << 16];
    let instance = image.load_at(1 << 24, 1 << 28, &mut ram, |_| Some(0x1001));
    instance.map(|instance| instance.address("main")).is_ok()
}

/// Edits a valid function at random through the public API, and uses it. Tells whether it stayed valid.
pub fn use_edited_function(dice: &mut Dice) -> bool {
    let mut module = Generator::Flow.case(dice, &target(0)).module;
    let index = dice.below(module.functions.len() as u32) as usize;
    (0..dice.between(1, 2)).for_each(|_| edit(&mut module.functions[index], dice));
    _ = module.to_string();
    let is_valid = ir::verify_module(&module).is_ok();
    if is_valid {
        use_module(&module, dice.below(1 << 16));
    } else {
        let compiled =
            Context::default().compile(&target(0), &Settings::default(), module.functions.swap_remove(index));
        assert!(matches!(compiled, Err(Error::Invalid { .. })), "an invalid function was not refused");
    }
    is_valid
}

fn edit(func: &mut Function, dice: &mut Dice) {
    let any = |dice: &mut Dice, count: usize| dice.below(count as u32 + 2) as usize;
    let (value, other_block) = (Value::new(any(dice, func.value_count())), Block::new(any(dice, func.blocks.len())));
    let block = Block::new(dice.below(func.blocks.len() as u32) as usize);
    let [inst, other] = [(); 2].map(|()| Inst::new(dice.below(func.inst_count() as u32) as usize));
    let (position, number) = (any(dice, 3), dice.lane(ir::types::I32));
    match dice.below(16) {
        0 => func[inst].opcode = dice.pick(Opcode::ALL),
        1 => func[inst].ty = func.value_type(value),
        2 => func[inst].payload = func[other].payload,
        3 => {
            let far = [Payload::Slot(StackSlot::new(position), number as i32), Payload::Func(FuncRef::new(position))];
            func[inst].payload = dice.pick(&[far[0], far[1], Payload::Int(number), Payload::None]);
        }
        4 => func[inst].facts = Facts::from_bits_retain(number as u32),
        5 | 6 => func[inst].args.iter_mut().skip(position / 2).take(1).for_each(|arg| *arg = value),
        7 => func[inst].args.resize(position, value),
        8 => func.blocks[block].edges.resize(position, Edge::new(other_block, &[])),
        9 => func.blocks[block].edges.iter_mut().take(1).for_each(|edge| edge.block = other_block),
        10 => func.blocks[block].params.resize(position, value),
        11 => func.blocks[block].insts.insert(0, Inst::new(number as u8 as usize)),
        12 => func.blocks[block].insts.retain(|&kept| kept.index() % 5 != position),
        13 => func.layout.insert(position.min(func.layout.len()), other_block),
        14 => func.layout.retain(|&kept| kept != block),
        _ => func.signature.variadic_after = Some(position as u16),
    }
}

fn target(choice: u32) -> Target {
    TARGETS[choice as usize % TARGETS.len()].parse().expect("the targets are valid")
}

fn use_module(module: &ir::Module, choice: u32) {
    let mut interpreter = Interpreter::new(module).unwrap_or_else(|error| panic!("{error}"));
    let level = [OptLevel::O0, OptLevel::O2][(choice >> 8) as usize % 2];
    let (target, settings) = (target(choice), Settings { check: true, ..Settings::at(level) });
    for func in &module.functions {
        let args: Vec<_> = func.signature.params.iter().map(|param| DataValue::int(param.value_type, 3)).collect();
        interpreter.steps_left = 2000;
        _ = interpreter.call(&func.name, &args);
        match Context::default().compile(&target, &settings, func.clone()) {
            Ok(_) | Err(Error::Unsupported { .. }) => {}
            Err(error) => panic!("for {} at {level:?}: {error}", target.cpu().name),
        }
    }
}

/// A few small changes to a file: of bytes, of numbers, and of words and lines to others in it.
pub fn mutate(original: &[u8], dice: &mut Dice) -> Vec<u8> {
    const NUMBERS: [&str; 10] =
        ["0", "1", "-1", "7", "64", "255", "65536", "2147483648", "4294967295", "99999999999999999999"];
    let mut bytes = original.to_vec();
    for _ in 0..dice.pick(&[1, 1, 2, 4]) {
        let inside: fn(&u8) -> bool = dice.pick(&[is_word, is_word, u8::is_ascii_digit, |&byte| byte != b'\n']);
        let [place, source] = [(); 2].map(|()| run_around(&bytes, dice.below(bytes.len() as u32 + 1) as usize, inside));
        let replacement = match dice.below(8) {
            0 => Vec::new(),
            1 => dice.pick(&NUMBERS).into(),
            2 => (0..place.len().clamp(1, 4)).map(|_| dice.below(256) as u8).collect(),
            // A piece that is itself repeated would grow to gigabytes.
            3 => bytes[place.clone()].repeat(if place.len() < 1 << 16 { dice.pick(&[2, 2, 300]) } else { 2 }),
            4 => {
                bytes.get_mut(place.start).into_iter().for_each(|byte| *byte ^= 1 << dice.below(8));
                continue;
            }
            _ => bytes[source].into(),
        };
        bytes.splice(place, replacement);
    }
    bytes
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_%@".contains(byte)
}

/// The first run of bytes that are `inside` which ends after `position`.
fn run_around(bytes: &[u8], position: usize, inside: fn(&u8) -> bool) -> std::ops::Range<usize> {
    let middle = position + bytes[position..].iter().position(inside).unwrap_or(0);
    let before = bytes[..middle].iter().rev().take_while(|byte| inside(byte)).count();
    middle - before..middle + bytes[middle..].iter().take_while(|byte| inside(byte)).count()
}
