//! Checks every form against `llvm-mc-22`.

extern crate std;

use std::io::Write;
use std::prelude::rust_2024::*;
use std::process::{Command, Stdio};
use std::{format, vec};

use looplift_mach::{Class, Form, Operand};

use super::*;
use crate::encode::print;
use crate::link::instruction_bytes;

/// Whether the architecture allows these operands together, and the assembler keeps this form for them.
fn is_canonical(inst: &MInst) -> bool {
    let writes_sp_from_other = inst.form.size == 4 && inst.operands.first() == Some(&Operand::Def(SP));
    let is_narrower = inst.form == &N_CMP_HIGH && inst.uses().all(|reg| reg.number < 8);
    let is_empty_loop = inst.is(Traits::LOOP_END) && inst.imm(0) == 0;
    !writes_sp_from_other && !is_narrower && !is_empty_loop && encoding(inst).is_some()
}

fn samples(form: &'static Form) -> Vec<MInst> {
    let mut samples = looplift_mach::samples(form);
    for inst in samples.iter_mut().filter(|_| INTERLEAVED.contains(&form)) {
        // Only the first register is encoded.
        for index in 1..inst.index_of(b'n').unwrap() {
            inst.operands[index] = Reg::physical(Class::VecWide, inst.reg(0).number + 4 * index as u32).into();
        }
    }
    // The boundaries of these fields are not those of a number.
    let patterns = [
        0x00ab_00ab,
        0x5400_5400,
        0x7e7e_7e7e,
        0x0003_fc00,
        0x3e00_0000,
        0x41f8_0000,
        0x3e0,
        0x41f0,
        0x81f0,
        0x81,
        0x88,
        0xf1,
    ];
    for (index, field) in form.fields.iter().enumerate() {
        for value in patterns.into_iter().chain(0..40).filter(|&value| field.codec.class.is_none() && field.fits(value))
        {
            let mut inst = samples.last().cloned().unwrap_or_else(|| MInst::new(form, value));
            inst.operands[index] = value.into();
            samples.push(inst);
        }
    }
    samples.retain(is_canonical);
    assert!(!samples.is_empty(), "`{form:?}` has no samples");
    samples
}

fn encoding(inst: &MInst) -> Option<u32> {
    inst.form.encode(inst.operands.iter().filter_map(Operand::value))
}

/// The text of an instruction and then of the block that it opens, with a label's distance as a number.
fn source(inst: &MInst) -> String {
    let mut text = String::new();
    print(inst, &mut text, &|_, _| Err(core::fmt::Error)).unwrap();
    if let Some(index) = inst.index_of(b'l').filter(|_| !inst.is(ORDERED) && inst.form.syntax().ends_with("$l")) {
        let distance = format!(" {}", inst.imm(index));
        text = text.strip_suffix(&distance).map_or(text.clone(), |head| format!("{head} #{}", inst.imm(index)));
    }
    if let Some(index) = inst.index_of(b'k').filter(|_| text.starts_with("vp")) {
        text += &"; vmovt q0, q1".repeat(inst.imm(index) as usize);
    } else if inst.form == &IT {
        let (block, length) = (inst.imm(0), 4 - inst.imm(0).trailing_zeros());
        for place in 0..length {
            text += "; ";
            let cond = Cond((block >> 4 & 14 | block >> (4 - place) & 1) as u8);
            print(&when(cond, MInst::new(&NOP, ())), &mut text, &|_, _| Ok(())).unwrap();
        }
    }
    text
}

#[test]
fn every_form_assembles_to_our_bytes() {
    let insts: Vec<MInst> = all_forms().flat_map(samples).collect();
    let text: String =
        insts.iter().enumerate().map(|(number, inst)| format!("case{number}: {}\n", source(inst))).collect();
    let mut assembler = Command::new("llvm-mc-22")
        .args(["-triple=thumbv8.1m.main", "-mcpu=cortex-m55", "-show-encoding"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("llvm-mc-22 is installed");
    let mut input = assembler.stdin.take().unwrap();
    std::thread::spawn(move || input.write_all(text.as_bytes()));
    let output = assembler.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let listing = String::from_utf8(output.stdout).unwrap();
    assert_eq!(listing.matches("case").count(), insts.len());
    let mut wrong: Vec<(&Form, String)> = vec![];
    for (inst, case) in insts.iter().zip(listing.split("case").skip(1)) {
        let bytes = instruction_bytes(encoding(inst).unwrap()).map(|byte| format!("{byte:#04x}"));
        let ours = format!("[{}]", bytes[4 - usize::from(inst.form.size)..].join(","));
        let theirs = case.split("encoding: ").nth(1).and_then(|rest| rest.lines().next());
        if theirs != Some(&ours) && wrong.last().is_none_or(|(form, _)| *form != inst.form) {
            wrong.push((inst.form, format!("{}: {ours}, not {theirs:?}", source(inst))));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn only_forms_that_are_expanded_lack_an_encoding() {
    assert!([INTEGER_CHOICES, CONTROL_CHOICES, ATOMICS].into_iter().flatten().all(|form| form.size == 0));
}
