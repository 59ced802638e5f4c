//! A small expression language with loops, compiled by the JIT and run under QEMU.
//!
//! `cargo run -p looplift-remote --example language -- 'hexagonv66 +hvx' '(while n (set s (+ s n)) (set n (- n 1))) s' 100`
//!
//! A program is a list of expressions, and gives the value of the last. `n` is its argument; any
//! other variable starts at 0. On the device itself, only the executor would differ.

use std::collections::HashMap;
use std::error::Error;
use std::iter::Peekable;
use std::str::SplitWhitespace;

use looplift::ir::types::I32;
use looplift::ir::{
    DataValue, Function, FunctionBuilder, InstBuilder, IntCC, Opcode, OpcodeBuilder, Signature, Value, Variable,
};
use looplift::{Context, Module, Settings};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

struct Translator<'a> {
    tokens: Peekable<SplitWhitespace<'a>>,
    builder: FunctionBuilder<'a>,
    variables: HashMap<&'a str, Variable>,
}

impl<'a> Translator<'a> {
    fn token(&mut self) -> Result<&'a str> {
        Ok(self.tokens.next().ok_or("the program ends too soon")?)
    }

    fn variable(&mut self, name: &'a str) -> Variable {
        *self.variables.entry(name).or_insert_with(|| self.builder.declare_var(I32))
    }

    /// The expressions up to a closing bracket, or the end.
    fn sequence(&mut self) -> Result<Value> {
        let mut value = self.expression()?;
        while self.tokens.peek().is_some_and(|&token| token != ")") {
            value = self.expression()?;
        }
        Ok(value)
    }

    fn expression(&mut self) -> Result<Value> {
        let token = self.token()?;
        if token == "(" {
            let value = self.form()?;
            return if self.token()? == ")" { Ok(value) } else { Err("expected `)`".into()) };
        }
        if let Ok(number) = token.parse() {
            return Ok(self.builder.ins().iconst(I32, number));
        }
        let variable = self.variable(token);
        Ok(self.builder.use_var(variable))
    }

    fn form(&mut self) -> Result<Value> {
        let opcode = match self.token()? {
            "set" => {
                let name = self.token()?;
                let (variable, value) = (self.variable(name), self.expression()?);
                self.builder.def_var(variable, value);
                return Ok(value);
            }
            "while" => return self.repetition(),
            "<" => {
                let (x, y) = (self.expression()?, self.expression()?);
                let is_less = self.builder.ins().icmp(IntCC::SignedLessThan, x, y);
                return Ok(self.builder.ins().uextend(I32, is_less));
            }
            "+" => Opcode::Iadd,
            "-" => Opcode::Isub,
            "*" => Opcode::Imul,
            "/" => Opcode::Sdiv,
            "%" => Opcode::Srem,
            other => return Err(format!("there is no operator `{other}`").into()),
        };
        let operands = [self.expression()?, self.expression()?];
        Ok(self.builder.ins().op(opcode, &operands))
    }

    fn repetition(&mut self) -> Result<Value> {
        let [test, body, after] = [(); 3].map(|()| self.builder.create_block());
        self.builder.ins().jump(test, &[]);
        self.builder.switch_to_block(test);
        let condition = self.expression()?;
        self.builder.ins().brif(condition, body, &[], after, &[]);
        self.builder.switch_to_block(body);
        self.sequence()?;
        self.builder.ins().jump(test, &[]);
        self.builder.switch_to_block(after);
        Ok(condition)
    }
}

fn translate(program: &str) -> Result<Function> {
    let spaced = program.replace('(', " ( ").replace(')', " ) ");
    let mut func = Function::new("program", Signature::new(&[I32], &[I32]));
    let (tokens, builder) = (spaced.split_whitespace().peekable(), FunctionBuilder::new(&mut func));
    let mut translator = Translator { tokens, builder, variables: HashMap::new() };
    let (entry, n) = (translator.builder.create_block(), translator.variable("n"));
    translator.builder.switch_to_block(entry);
    let argument = translator.builder.append_block_param(entry, I32);
    translator.builder.def_var(n, argument);
    let result = translator.sequence()?;
    translator.builder.ins().return_(&[result]);
    translator.builder.finalize();
    Ok(func)
}

/// A program may divide by zero or never end, so it runs with explicit traps and fuel.
fn evaluate(target: &str, program: &str, n: i32) -> Result<i32> {
    let settings = Settings { explicit_traps: true, fuel: true, ..Settings::default() };
    let mut jit = looplift_remote::emulate(&target.parse()?, settings)?;
    jit.define_function(&mut Context::default(), translate(program)?)?;
    jit.finalize()?;
    jit.set_fuel(1_000_000)?;
    Ok(jit.call("program", &[DataValue::int(I32, n.into())])?[0].bits() as i32)
}

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [target, program, n] = &arguments[..] else { return Err("usage: language TARGET PROGRAM N".into()) };
    println!("{}", evaluate(target, program, n.parse()?)?);
    Ok(())
}

#[test]
fn programs_run_and_bad_ones_trap() {
    let gcd = "(set m 1071) (while n (set t (% m n)) (set m n) (set n t)) m";
    let squares = "(while (< i n) (set i (+ i 1)) (set sum (+ sum (* i i)))) sum";
    for target in ["cortex-m55", "hexagonv66 +hvx"] {
        assert_eq!(evaluate(target, gcd, 462).unwrap(), 21);
        assert_eq!(evaluate(target, squares, 100).unwrap(), 338_350);
        assert_eq!(evaluate(target, "(/ 1 n)", 0).unwrap_err().to_string(), "trap: int_divz");
        assert!(evaluate(target, "(while 1 (set n (+ n 1)))", 0).unwrap_err().to_string().contains("fuel"));
    }
}
