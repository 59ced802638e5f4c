//! Checks the tables and the rules for packets against LLVM's assembler.

extern crate std;

use std::io::Write;
use std::process::{Command, Stdio};
use std::string::String;
use std::vec::Vec;
use std::{format, vec};

use fastrand::Rng;
use looplift_ir::Block;
use looplift_mach::{Assembler, Class, Form, MFunction, MInst, Operand, Reg, Traits, samples};

use super::*;
use crate::{Config, Hexagon, finish, new_value_jump, packet};

/// The code of LLVM's object file, which is its only section with contents of its own.
fn assemble(text: &str) -> Vec<u8> {
    use object::{Object, ObjectSection};
    let mut child = Command::new("llvm-mc-22")
        .args(["-triple=hexagon", "-mcpu=hexagonv66", "-mattr=+hvxv66,+hvx-length128b", "-filetype=obj"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("llvm-mc-22 is installed");
    child.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    let context = errors.lines().filter(|line| line.contains("error")).take(8).map(|line| {
        let number: usize = line.split(':').nth(1).and_then(|number| number.parse().ok()).unwrap_or(0);
        let near: Vec<_> = text.lines().skip(number.saturating_sub(5)).take(8).collect();
        format!("{line}\n{}\n", near.join("\n"))
    });
    assert!(output.status.success(), "{}", context.collect::<String>());
    let file = object::read::elf::ElfFile32::<object::Endianness>::parse(&output.stdout[..]).unwrap();
    file.section_by_name(".text").unwrap().data().unwrap().to_vec()
}

/// A function in which each branch goes to the start of its own block.
fn function_of(blocks: Vec<Vec<MInst>>) -> MFunction {
    let mut func = MFunction::default();
    func.options.assembly = Some(0);
    for mut insts in blocks {
        let block: Block = func.new_label();
        for inst in &mut insts {
            let targets = inst.operands.iter_mut().zip(inst.form.fields).filter(|(_, field)| is_target(field));
            targets.for_each(|(operand, _)| *operand = Operand::Label(block));
        }
        func.blocks[block].insts = insts;
        func.layout.push(block);
    }
    func
}

fn assert_assembles_alike(mut func: MFunction) {
    let code = Assembler::run(&Hexagon::new(Config { version: 66, hvx: true }), &mut func).unwrap();
    let theirs = assemble(&code.assembly);
    let packets = |bytes: &[u8]| {
        let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        words.split_inclusive(|word| matches!(word >> 14 & 3, 0 | 3)).map(<[u32]>::to_vec).collect::<Vec<_>>()
    };
    let both = packets(&code.bytes).into_iter().zip(packets(&theirs)).zip(code.assembly.split('{').skip(1));
    let differences = both.filter(|((ours, theirs), _)| ours != theirs).take(12);
    let report: String =
        differences.map(|((ours, theirs), text)| format!("{{{text}{ours:08x?}, not {theirs:08x?}\n")).collect();
    assert!(code.bytes == theirs, "{report}");
}

/// An instruction, after whatever must make its `.new` operands, or before a use of its `.cur` result.
fn in_packet(inst: MInst) -> Option<Vec<MInst>> {
    let other = |reg: Reg| Reg::physical(reg.class(), (reg.number + 9) % 32);
    let r0 = Reg::physical(Class::Int, 0);
    let mut packet = Vec::new();
    if let Some(guard) = guard_field(inst.form).filter(|guard| inst.operands[guard + 2] == 1.into()) {
        packet.push(MInst::new(&P_FROM_R, (inst.operands[guard], r0)));
    }
    if let Some(new) = inst.form.fields.iter().position(is_new_value).and_then(|field| inst.operands[field].used()) {
        if inst.defs().any(|def| def == new) {
            return None;
        }
        packet.push(MInst::new(if new.class() == Class::Int { &BREV } else { &VNOT }, (new, other(new))));
    }
    let current = [&VLOAD_CUR, &VLOAD_POST_CUR].contains(&inst.form).then(|| inst.def(0));
    packet.push(inst);
    packet.extend(current.map(|loaded| MInst::new(&VNOT, (other(loaded), loaded))));
    packet.iter_mut().skip(1).for_each(|inst| inst.joins_packet = true);
    Some(packet)
}

#[test]
fn every_form_assembles_with_boundary_operands() {
    let mut packets = Vec::new();
    for form in all_forms() {
        let mut instances = samples(form);
        if let Some(field) = form.field_named(EXTENDABLE_FIELD) {
            for number in [i32::MIN, i32::MAX - 7, 0x1234_5678] {
                let mut extended = instances[0].clone();
                if is_target(&form.fields[field]) {
                    extended.operands.push(FAR)
                } else {
                    extended.operands[field] = number.into()
                }
                instances.push(extended);
            }
        }
        packets.extend(instances.into_iter().filter_map(in_packet));
    }
    assert!(packets.len() > 20_000);
    assert_assembles_alike(function_of(packets));
}

/// Few registers and small numbers, so that results are forwarded and duplexes form.
fn random_instruction(rng: &mut Rng, form: &'static Form) -> MInst {
    let operand = |field: &looplift_mach::Field| loop {
        if is_target(field) {
            break 0.into();
        }
        let value = match field.codec.class {
            _ if field.letter == FRESH_FIELD => 0,
            Some(_) => rng.choice([0, 1, 2, 3, 4, 6, 8, 16, 29]).unwrap(),
            None => rng.choice([0, 0, 1, 1, 2, 4, 8, -1, 255, 0x10000]).unwrap(),
        };
        if field.fits(value) || field.letter == EXTENDABLE_FIELD && value == 0x10000 {
            break field.codec.class.map_or(value.into(), |class| Reg::physical(class, value as u32).into());
        }
    };
    let operands: Vec<Operand> = form.fields.iter().map(operand).collect();
    let mut inst = MInst { joins_packet: true, ..MInst::new(form, &operands[..]) };
    if new_value_jump::new_operand(form).is_some() {
        inst.operands.push(Operand::Def(Reg::physical(Class::Pred, rng.u32(..4))));
    }
    inst
}

#[test]
fn random_packets_assemble() {
    let is_final = |form: &Form| form.fields.iter().any(is_new_value) || form.syntax().contains(".cur");
    let needs_reserved_registers =
        |form: &Form| [&ALLOCFRAME, &DEALLOCFRAME, &DEALLOC_RETURN, &READ_RESERVED].contains(&form);
    let ends_block = |form: &Form| form.traits.intersects(Traits::BRANCH | Traits::CALL | Traits::LOOP_START);
    let body: Vec<_> =
        all_forms().filter(|form| !is_final(form) && !needs_reserved_registers(form) && !ends_block(form)).collect();
    let common = [
        &ADD_I,
        &SET,
        &MOVE,
        &ADD,
        &AND_I,
        &CMP_EQ_I,
        &CMP_GT,
        &TSTBIT_I,
        &SET_IF,
        &MUX,
        &MUX_II,
        &COMBINE_II,
        &LOAD_W,
        &LOAD_UB,
        &LOAD_H,
        &LOAD_D,
        &STORE_W,
        &STORE_B,
        &STORE_H,
        &STORE_D,
        &STORE_W_I,
        &VLOAD,
        &VSTORE,
        &VADD_W,
    ];
    let mut endings: Vec<&[&Form]> = Vec::new();
    let (dual, singles) = (
        [&JUMP_IF, &JUMP],
        [&JUMP, &JUMP_IF, &JUMP_R, &CALL, &CALL_R, &LOOP0, &JUMP_NEW_GT, &JUMP_NEW_EQ_I, &JUMP_NEW_ODD],
    );
    let others = [[&LOOP0, &JUMP_IF], [&JUMP_NEW_GT, &JUMP], [&JUMP_IF, &JUMP_NEW_EQ_I]];
    endings.extend(others.iter().map(|pair| &pair[..]));
    endings.extend(singles.chunks(1).chain(PSEUDO_FORMS[..2].chunks(1)).chain([&dual[..], &[]]));

    let rng = &mut Rng::with_seed(1);
    let count = 10_000;
    let block = |_| {
        let mut forms = vec![&NOP; rng.usize(1..5)];
        forms.fill_with(|| if rng.bool() { rng.choice(&common) } else { rng.choice(&body) }.unwrap());
        forms.extend(*rng.choice(&endings).unwrap());
        let mut insts: Vec<MInst> = forms.into_iter().map(|form| random_instruction(rng, form)).collect();
        insts.retain(|inst| inst.defs().count() < 2 || !packet::overlap(inst.def(0), inst.def(1)));
        insts
    };
    let mut func = function_of((0..count).map(block).collect());
    func.options.level = looplift_mach::OptLevel::O0;
    finish::run(&mut func, &crate::abi::register_file(true));
    assert!(func.all_insts().filter(|inst| inst.joins_packet).count() > count);
    assert_assembles_alike(func);
}
