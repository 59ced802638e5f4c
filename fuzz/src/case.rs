//! A test case: a module and the calls to make.

use std::fmt::Write;

use looplift::ir::interpreter::{Error, Interpreter};
use looplift::ir::text::{self, Expected, Run};
use looplift::ir::{DataValue, Module, TrapCode};

/// A module, and calls that are made in order and share its data.
#[derive(Clone, Debug)]
pub struct Case {
    /// The definitions. No result or stored value depends on an address.
    pub module: Module,
    /// The function and arguments of each call.
    pub calls: Vec<(String, Vec<DataValue>)>,
    /// How many instructions they may run. A loop's counter can wrap, and a reduced loop may never end.
    pub steps: u64,
}

/// All that can be seen of a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Outcome {
    /// What each call returned or raised.
    pub results: Vec<Result<Vec<DataValue>, TrapCode>>,
    /// The final contents of each piece of data.
    pub data: Vec<Vec<u8>>,
}

impl Case {
    /// Makes the calls on the interpreter, in `module`, which has this case's data and entry points.
    pub fn interpret(&self, module: &Module, steps: u64, is_legalized: bool) -> Result<Outcome, Error> {
        self.run(module, steps, |interpreter| interpreter.freezes_poison = is_legalized)
    }

    /// Whether the outcome depends on the sign or payload of a NaN, which the IR leaves free.
    pub fn observes_nan(&self) -> bool {
        let with = |bits| self.run(&self.module, self.steps, |interpreter| interpreter.nan_bits = Some(bits));
        with(0) != with(u64::MAX)
    }

    fn run(&self, module: &Module, steps: u64, set_up: impl Fn(&mut Interpreter)) -> Result<Outcome, Error> {
        let mut interpreter = Interpreter::new(module)?;
        interpreter.steps_left = steps;
        set_up(&mut interpreter);
        interpreter.define_host("system_call", crate::generate::system_call);
        let mut outcome = Outcome::default();
        for (name, args) in &self.calls {
            outcome.results.push(match interpreter.call(name, args) {
                Ok(values) => Ok(values),
                Err(Error::Trap(code)) if code != TrapCode::HEAP_OUT_OF_BOUNDS && code != TrapCode::STACK_OVERFLOW => {
                    Err(code)
                }
                Err(error) => return Err(error),
            });
        }
        for data in &self.module.data {
            let address = interpreter.address_of(&data.name);
            outcome.data.push(interpreter.memory.read(address, data.size as usize)?);
        }
        Ok(outcome)
    }

    /// What must happen, unless the case breaks a promise or runs too long.
    pub fn expected(&self) -> Result<Outcome, Error> {
        self.interpret(&self.module, self.steps, false)
    }

    /// The first way in which `actual` is not `expected`.
    pub fn difference(&self, expected: &Outcome, actual: &Outcome) -> Option<String> {
        let show = |result: &Result<Vec<DataValue>, TrapCode>| match result {
            Ok(values) => values.iter().map(DataValue::to_string).collect::<Vec<_>>().join(", "),
            Err(code) => format!("the trap {code}"),
        };
        let mut calls = self.calls.iter().zip(expected.results.iter().zip(&actual.results));
        if let Some(((name, _), (right, wrong))) = calls.find(|(_, (right, wrong))| right != wrong) {
            return Some(format!("`{name}` gave {}, not {}", show(wrong), show(right)));
        }
        self.module.data.iter().zip(expected.data.iter().zip(&actual.data)).find_map(|(data, (right, wrong))| {
            let offset = right.iter().zip(wrong).position(|(right, wrong)| right != wrong)?;
            let [right, wrong] = [right, wrong].map(|bytes| &bytes[offset..bytes.len().min(offset + 8)]);
            Some(format!("%{}+{offset} holds {wrong:02x?}, not {right:02x?}", data.name))
        })
    }

    /// The case as a filetest. A last function sums the data, so that its run line checks the stores.
    pub fn filetest(&self, header: &str) -> String {
        let mut whole = self.clone();
        for data in self.module.data.iter().filter(|data| data.writable) {
            let name = format!("digest_{}", data.name);
            let source =
                include_str!("digest.clif").replace("NAME", &data.name).replace("SIZE", &data.size.to_string());
            whole.module.functions.extend(text::parse(&source).expect("the template is valid").functions);
            whole.calls.push((name, Vec::new()));
        }
        let steps = self.module.data.iter().fold(self.steps, |steps, data| steps + 10 * u64::from(data.size));
        let results = whole.interpret(&whole.module, steps, false).map(|outcome| outcome.results).unwrap_or_default();
        let mut text = format!("{header}\n");
        for func in &whole.module.functions {
            _ = write!(text, "\n{func}");
            for ((_, args), result) in whole.calls.iter().zip(&results).filter(|((name, _), _)| *name == func.name) {
                let expected = result.clone().map_or_else(Expected::Trap, Expected::Equal);
                _ = writeln!(text, "{}", Run { args: args.clone(), expected }.comment(&func.name));
            }
        }
        whole.module.data.iter().for_each(|data| _ = write!(text, "\n{data}"));
        text
    }
}
