//! How much of the compiler the cases reach.

use std::collections::BTreeMap;
use std::fmt;

use looplift::ir::Function;
use looplift::{Architecture, CompiledFunction, Remark, RemarkKind, Target};
use looplift_mach::Form;

/// How often each opcode was generated, each pass acted, and each instruction form was encoded.
#[derive(Clone, Debug, Default)]
pub struct Counts(BTreeMap<String, u64>);

impl Counts {
    /// Zero for each pass, and for each form of the instruction set.
    pub fn new(target: &Target) -> Counts {
        let forms: Vec<_> = match target.architecture() {
            Architecture::Hexagon => looplift_hexagon::all_forms().collect(),
            Architecture::Thumb2 => looplift_thumb2::all_forms().collect(),
        };
        let passes = looplift::pass_names().map(|name| format!("pass {name}"));
        Counts(passes.chain(forms.into_iter().map(form_name)).map(|name| (name, 0)).collect())
    }

    /// Adds other counts to these.
    pub fn merge(&mut self, other: Counts) {
        other.0.into_iter().for_each(|(name, count)| *self.0.entry(name).or_default() += count);
    }

    pub(crate) fn add(&mut self, name: String) {
        *self.0.entry(name).or_default() += 1;
    }

    pub(crate) fn add_opcodes(&mut self, func: &Function) {
        func.all_insts().for_each(|inst| self.add(format!("opcode {}", func[inst].opcode.name())));
    }

    /// The passes that work on a nest's model, or on machine code, show only in their remarks.
    pub(crate) fn add_remarks(&mut self, remarks: &[Remark]) {
        let applied = remarks.iter().filter(|remark| remark.kind == RemarkKind::Applied);
        applied.for_each(|remark| self.add(format!("pass {}", remark.pass)));
    }

    pub(crate) fn add_code(&mut self, compiled: &CompiledFunction) {
        self.add_remarks(&compiled.remarks);
        compiled.code.forms.iter().for_each(|form| self.add(form_name(form)));
    }
}

/// A line for each, ending with those that never occurred.
impl fmt::Display for Counts {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (never, seen): (Vec<_>, Vec<_>) = self.0.iter().partition(|(_, count)| **count == 0);
        seen.iter().try_for_each(|(name, count)| writeln!(f, "{count:9} {name}"))?;
        never.iter().try_for_each(|(name, _)| writeln!(f, "{:>9} {name}", "never"))
    }
}

/// Some forms differ only in their encoding.
fn form_name(form: &Form) -> String {
    format!("form {} ({:#x})", form.syntax(), form.bits)
}
