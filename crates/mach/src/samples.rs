//! Instructions with boundary operands, for testing a table against an independent assembler.

use alloc::vec::Vec;

use crate::{Field, Form, MInst, Operand, Reg};

/// Instances of a form, in which each operand takes its least and greatest value and sets each of
/// its bits. Operands that a codec cannot give a value, such as labels, are the number 0.
pub fn samples(form: &'static Form) -> Vec<MInst> {
    let choices: Vec<Vec<i32>> = form.fields.iter().map(boundary_values).collect();
    // Assemblers refuse many instructions that name one register twice.
    let with = |varied: usize, value: i32| {
        let mut operands = alloc::vec![Operand::Imm(0); choices.len()];
        let mut taken = Vec::new();
        for index in core::iter::once(varied).chain((0..choices.len()).filter(|&index| index != varied)) {
            let codec = form.fields[index].codec;
            let units = |value: i32| (codec.class.map(|class| class.single()), value..value + i32::from(codec.units));
            let is_free = |&&value: &&i32| {
                let (file, range) = units(value);
                !taken.iter().any(|&(other, unit)| other == file && range.contains(&unit))
            };
            let usual = choices[index].iter().find(is_free).or(choices[index].first());
            let value = if index == varied { value } else { usual.copied().unwrap_or(0) };
            let (file, range) = units(value);
            taken.extend(range.map(|unit| (file, unit)));
            operands[index] = codec.class.map_or(value.into(), |class| Reg::physical(class, value as u32).into());
        }
        MInst::new(form, &operands[..])
    };
    if choices.is_empty() {
        return alloc::vec![MInst::new(form, ())];
    }
    let varied = choices.iter().enumerate().flat_map(|(index, values)| values.iter().map(move |&value| (index, value)));
    varied.map(|(index, value)| with(index, value)).collect()
}

fn boundary_values(field: &Field) -> Vec<i32> {
    let mut values: Vec<i32> = (0..32).collect();
    if field.codec.class.is_none() {
        values.truncate(4);
        for power in (0..32).map(|bit| 1_i32 << bit) {
            values.extend([0, 1, 2, 4, 8, 128].map(|step| power.wrapping_sub(step)));
            values.extend([0, 1, 2, 4].map(|step| power.wrapping_sub(step).wrapping_neg()));
        }
    }
    values.retain(|&value| field.fits(value));
    if field.codec.class.is_some() {
        return values;
    }
    let extremes = [values.iter().min().copied(), values.iter().max().copied()];
    let mut chosen = Vec::new();
    for &value in &values {
        let is_telling = value.unsigned_abs().count_ones() <= 1 || extremes.contains(&Some(value));
        if is_telling && !chosen.contains(&value) {
            chosen.push(value);
        }
    }
    chosen
}
