//! The text format, and the scripts in which the specification's tests are written.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

use looplift::Executor;
use looplift::ir::types::{F32, F64, I8X16, I32, I64};
use looplift::ir::{DataValue, Type};
use wast::core::{NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::parser::{self, ParseBuffer};
use wast::token::{Id, Span};
use wast::{QuoteWat, Wast, WastArg, WastDirective, WastExecute, WastInvoke, WastRet, Wat};

use crate::{Error, Instance, Limits, Module, Store, TABLE_OUT_OF_BOUNDS, trap_message};

/// What the specification's tests import.
const SPECTEST: &str = r#"(module
    (func (export "print"))
    (func (export "print_i32") (param i32))
    (func (export "print_i64") (param i64))
    (func (export "print_f32") (param f32))
    (func (export "print_f64") (param f64))
    (func (export "print_i32_f32") (param i32 f32))
    (func (export "print_f64_f64") (param f64 f64))
    (global (export "global_i32") i32 (i32.const 666))
    (global (export "global_i64") i64 (i64.const 666))
    (global (export "global_f32") f32 (f32.const 666.6))
    (global (export "global_f64") f64 (f64.const 666.6))
    (table (export "table") 10 20 funcref)
    (memory (export "memory") 1 2))"#;

/// Scripts grow memories by as much as 50 MiB.
const SPARE_PAGES: u32 = 1024;

/// Something wrong at a place in a text.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct Complaint {
    /// The line, from 1.
    pub line: usize,
    /// The character within the line, from 1.
    pub column: usize,
    /// What is wrong.
    pub message: String,
}

impl Complaint {
    fn new(text: &str, span: Span, message: String) -> Complaint {
        let before = text.get(..span.offset()).unwrap_or(text);
        let (line, column) = (before.matches('\n').count(), before.chars().rev().take_while(|&it| it != '\n').count());
        Complaint { line: line + 1, column: column + 1, message }
    }
}

fn buffer(text: &str) -> Result<ParseBuffer<'_>, wast::Error> {
    let mut lexer = wast::lexer::Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    ParseBuffer::new_with_lexer(lexer)
}

/// The binary of a module in the text format.
pub fn assemble(text: &str) -> Result<Vec<u8>, Complaint> {
    let text = &looplift::ir::text::normalize(text);
    let binary = buffer(text).and_then(|buffer| parser::parse::<Wat>(&buffer)?.encode());
    binary.map_err(|error| Complaint::new(text, error.span(), error.message()))
}

/// How a script went.
#[derive(Debug, Default)]
pub struct Report {
    /// The number of commands that did as they should.
    pub passed: usize,
    /// The others.
    pub failures: Vec<Complaint>,
}

/// Runs a `.wast` script.
pub fn run_script<E: Executor>(text: &str, store: &mut Store<E>) -> Result<Report, Complaint> {
    let complain = |error: wast::Error| Complaint::new(text, error.span(), error.message());
    let buffer = buffer(text).map_err(complain)?;
    let directives = parser::parse::<Wast>(&buffer).map_err(complain)?.directives;
    let mut script = Script { store, named: BTreeMap::new(), latest: "" };
    let added = script.instantiate(&assemble(SPECTEST)?).map(|mut it| script.store.register("spectest", &mut it));
    added.map_err(|error| Complaint::new(text, Span::from_offset(0), error.to_string()))?;
    let mut report = Report::default();
    for directive in directives {
        let span = directive.span();
        match script.run(directive) {
            Ok(()) => report.passed += 1,
            Err(message) => report.failures.push(Complaint::new(text, span, message)),
        }
    }
    Ok(report)
}

struct Script<'a, E: Executor> {
    store: &'a mut Store<E>,
    /// The latest instance without a name is under the empty one.
    named: BTreeMap<&'a str, Instance>,
    latest: &'a str,
}

/// What the runtime answered, unless the script itself is at fault.
type Outcome = Result<Result<Vec<DataValue>, Error>, String>;

impl<'a, E: Executor> Script<'a, E> {
    fn run<'text: 'a>(&mut self, directive: WastDirective<'text>) -> Result<(), String> {
        match directive {
            WastDirective::Module(module) => self.define(module),
            WastDirective::Register { name, module, .. } => {
                let instance =
                    self.named.get_mut(module.map_or(self.latest, |id| id.name())).ok_or("there is no such module")?;
                self.store.register(name, instance);
                Ok(())
            }
            WastDirective::Invoke(call) => self.invoke(call)?.map(drop).map_err(|error| error.to_string()),
            WastDirective::AssertReturn { exec, results, .. } => {
                let found = self.execute(exec)?.map_err(|error| error.to_string())?;
                let agrees =
                    |(found, expected): (_, &WastRet)| matches!(expected, WastRet::Core(it) if is_match(found, it));
                let is_right = found.len() == results.len() && found.iter().zip(&results).all(agrees);
                let shown = || Vec::from_iter(found.iter().map(DataValue::to_string)).join(", ");
                if is_right { Ok(()) } else { Err(format!("expected {results:?}, found {}", shown())) }
            }
            WastDirective::AssertTrap { exec, message, .. } => expect_trap(self.execute(exec)?, message),
            WastDirective::AssertExhaustion { call, message, .. } => expect_trap(self.invoke(call)?, message),
            WastDirective::AssertUnlinkable { module, message, .. } => match self.execute(WastExecute::Wat(module))? {
                Err(Error::Link { reason, .. }) if reason == message => Ok(()),
                other => Err(format!("expected `{message}`, found {other:?}")),
            },
            WastDirective::AssertMalformed { mut module, message, .. }
            | WastDirective::AssertInvalid { mut module, message, .. } => {
                let is_taken = module.encode().is_ok_and(|binary| Module::new(&binary, Limits::default()).is_ok());
                if is_taken { Err(format!("expected `{message}`, but the module was accepted")) } else { Ok(()) }
            }
            _ => Err("this command is not part of WebAssembly 2.0".into()),
        }
    }

    fn instantiate(&mut self, binary: &[u8]) -> Result<Instance, Error> {
        self.store.instantiate(&Module::new(binary, Limits { spare_pages: SPARE_PAGES, ..Limits::default() })?)
    }

    fn define<'text: 'a>(&mut self, mut module: QuoteWat<'text>) -> Result<(), String> {
        if let Some(unnamed) = self.named.remove("") {
            // One that others may refer to stays.
            self.store.remove(unnamed).ok();
        }
        self.latest = module.name().map_or("", |id| id.name());
        let binary = module.encode().map_err(|error| error.message())?;
        let instance = self.instantiate(&binary).map_err(|error| error.to_string())?;
        self.named.insert(self.latest, instance);
        Ok(())
    }

    fn export(&self, module: Option<Id>, name: &str) -> Result<crate::Extern, String> {
        let instance = self.named.get(module.map_or(self.latest, |id| id.name())).ok_or("there is no such module")?;
        instance.export(name).cloned().ok_or_else(|| format!("there is no export `{name}`"))
    }

    fn invoke(&mut self, call: WastInvoke) -> Outcome {
        let arguments =
            call.args.iter().map(argument).collect::<Option<Vec<_>>>().ok_or("an argument is not supported")?;
        let function = self.export(call.module, call.name)?;
        Ok(self.store.call(&function, &arguments))
    }

    fn execute(&mut self, execution: WastExecute) -> Outcome {
        match execution {
            WastExecute::Invoke(call) => self.invoke(call),
            WastExecute::Wat(mut module) => {
                Ok(self.instantiate(&module.encode().map_err(|error| error.message())?).map(|_| Vec::new()))
            }
            WastExecute::Get { module, global, .. } => {
                let global = self.export(module, global)?;
                Ok(self.store.global(&global).map(|value| [value].into()))
            }
        }
    }
}

fn expect_trap(outcome: Result<Vec<DataValue>, Error>, expected: &str) -> Result<(), String> {
    match outcome {
        Err(Error::Trap(trap)) if expected.starts_with(trap_message(trap.code)) => Ok(()),
        Err(Error::Trap(trap)) if trap.code == TABLE_OUT_OF_BOUNDS && expected.starts_with("undefined element") => {
            Ok(())
        }
        Err(error) => Err(format!("expected the trap `{expected}`, found: {error}")),
        Ok(_) => Err(format!("expected the trap `{expected}`, but the code returned")),
    }
}

/// A script's host reference `n` is the word `n + 1`, since 0 is null.
fn argument(argument: &WastArg) -> Option<DataValue> {
    let WastArg::Core(argument) = argument else { return None };
    Some(match argument {
        &WastArgCore::I32(value) => DataValue::int(I32, value.into()),
        &WastArgCore::I64(value) => DataValue::int(I64, value),
        WastArgCore::F32(value) => DataValue::int(F32, value.bits.into()),
        WastArgCore::F64(value) => DataValue::int(F64, value.bits as i64),
        WastArgCore::V128(value) => DataValue { ty: I8X16, bytes: value.to_le_bytes()[..].into() },
        WastArgCore::RefNull(_) => DataValue::int(I32, 0),
        &WastArgCore::RefExtern(host) => DataValue::int(I32, i64::from(host) + 1),
        WastArgCore::RefHost(_) => return None,
    })
}

fn is_match(found: &DataValue, expected: &WastRetCore) -> bool {
    let exactly = |bits: i64| NanPattern::Value(bits as u64);
    let single = |it: &NanPattern<wast::token::F32>| with_bits(it, |value| value.bits.into());
    let double = |it: &NanPattern<wast::token::F64>| with_bits(it, |value| value.bits);
    let (lane, lanes): (Type, Vec<NanPattern<u64>>) = match expected {
        &WastRetCore::I32(value) => (I32, [exactly(value.into())].into()),
        &WastRetCore::I64(value) => (I64, [exactly(value)].into()),
        WastRetCore::F32(value) => (F32, [single(value)].into()),
        WastRetCore::F64(value) => (F64, [double(value)].into()),
        WastRetCore::V128(V128Pattern::I8x16(lanes)) => (Type::int(8), lanes.map(|lane| exactly(lane.into())).into()),
        WastRetCore::V128(V128Pattern::I16x8(lanes)) => (Type::int(16), lanes.map(|lane| exactly(lane.into())).into()),
        WastRetCore::V128(V128Pattern::I32x4(lanes)) => (I32, lanes.map(|lane| exactly(lane.into())).into()),
        WastRetCore::V128(V128Pattern::I64x2(lanes)) => (I64, lanes.map(exactly).into()),
        WastRetCore::V128(V128Pattern::F32x4(lanes)) => (F32, lanes.iter().map(single).collect()),
        WastRetCore::V128(V128Pattern::F64x2(lanes)) => (F64, lanes.iter().map(double).collect()),
        WastRetCore::RefNull(_) => (I32, [exactly(0)].into()),
        &WastRetCore::RefExtern(Some(host)) => (I32, [exactly(i64::from(host) + 1)].into()),
        WastRetCore::RefExtern(None) | WastRetCore::RefFunc(_) => return found.ty == I32 && found.bits() != 0,
        _ => return false,
    };
    let ty = lane.with_lanes(lanes.len() as u32);
    let (found_type, found) = (found.ty, DataValue { ty, bytes: found.bytes.clone() });
    let (magnitude, quiet_nan) =
        if lane == F32 { (u64::MAX >> 33, 0x7fc0 << 16) } else { (u64::MAX >> 1, 0x7ff8 << 48) };
    let agrees = |(bits, expected): (u64, NanPattern<u64>)| match expected {
        NanPattern::Value(value) => bits == lane.zero_extend(value as i64),
        NanPattern::CanonicalNan => bits & magnitude == quiet_nan,
        NanPattern::ArithmeticNan => bits & quiet_nan == quiet_nan,
    };
    found_type == if ty.is_vector() { I8X16 } else { ty } && found.lanes().zip(lanes).all(agrees)
}

fn with_bits<T>(pattern: &NanPattern<T>, bits: impl Fn(&T) -> u64) -> NanPattern<u64> {
    match pattern {
        NanPattern::Value(value) => NanPattern::Value(bits(value)),
        NanPattern::CanonicalNan => NanPattern::CanonicalNan,
        NanPattern::ArithmeticNan => NanPattern::ArithmeticNan,
    }
}
