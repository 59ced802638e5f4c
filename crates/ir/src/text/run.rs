//! Calls written as text: `; run:` comments, and `name(1, 2)`.

use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;

use super::ParseError;
use super::lexer::{Kind, Lexer, Parsed};
use super::printer::{Name, list};
use crate::{AbiParam, DataValue, Module, Signature, TrapCode};

/// What a `; run` comment says of a call's outcome.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expected {
    /// `== values`.
    Equal(Vec<DataValue>),
    /// `!= values`.
    NotEqual(Vec<DataValue>),
    /// `traps code`.
    Trap(TrapCode),
    /// Nothing is written: the call returns, and no returned value is zero.
    True,
}

/// A `; run` comment: a call of the function before it, whatever name it gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Run {
    /// The arguments.
    pub args: Vec<DataValue>,
    /// What must happen.
    pub expected: Expected,
}

impl Run {
    /// Checks what the call returned. Any NaN matches any other.
    pub fn check(&self, results: &[DataValue]) -> Result<(), String> {
        let equal = |values: &[DataValue]| {
            values.len() == results.len() && values.iter().zip(results).all(|(value, result)| value.matches(result))
        };
        let holds = match &self.expected {
            Expected::Equal(values) => equal(values),
            Expected::NotEqual(values) => !equal(values),
            Expected::Trap(_) => false,
            Expected::True => results.iter().all(|result| result.lanes().any(|bits| bits != 0)),
        };
        if holds { Ok(()) } else { Err(self.failure(&Values(results))) }
    }

    /// Checks that the call was meant to raise this trap.
    pub fn check_trap(&self, code: TrapCode) -> Result<(), String> {
        if self.expected == Expected::Trap(code) { Ok(()) } else { Err(self.failure(&format_args!("the trap {code}"))) }
    }

    fn failure(&self, outcome: &dyn fmt::Display) -> String {
        format!("expected {self}, but got {outcome}")
    }

    /// The comment for this call of the function `name`.
    pub fn comment(&self, name: &str) -> String {
        format!("; run: {}{self}", Name(name))
    }
}

/// One value as it is, and any other number of them in brackets.
struct Values<'a>(&'a [DataValue]);

impl fmt::Display for Values<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let [value] = self.0 { value.fmt(f) } else { write!(f, "[{}]", list(self.0)) }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "({})", list(&self.args))?;
        match &self.expected {
            Expected::Equal(values) => write!(f, " == {}", Values(values)),
            Expected::NotEqual(values) => write!(f, " != {}", Values(values)),
            Expected::Trap(code) => write!(f, " traps {code}"),
            Expected::True => Ok(()),
        }
    }
}

/// Reads a comment, with or without its `;`. Gives `None` unless it is `run`, or `run:` and a call.
pub fn parse_run(comment: &str, signature: &Signature) -> Result<Option<Run>, ParseError> {
    // Blanking the semicolons keeps the columns of errors right.
    let body = comment.trim_start_matches([';', ' ', '\t']);
    let text = " ".repeat(comment.len() - body.len()) + body;
    let mut lexer = Lexer::new(&text);
    if !lexer.eat("run") || !lexer.eat(":") && lexer.token.kind != Kind::End {
        return Ok(None);
    }
    if lexer.token.kind == Kind::End && signature.params.is_empty() {
        return Ok(Some(Run { args: Vec::new(), expected: Expected::True }));
    }
    lexer.name()?;
    let args = lexer.values(&signature.params, Some(("(", ")")))?;
    let returns = &signature.returns;
    let brackets = (returns.len() != 1).then_some(("[", "]"));
    let expected = if lexer.eat("==") {
        Expected::Equal(lexer.values(returns, brackets)?)
    } else if lexer.eat("!=") {
        Expected::NotEqual(lexer.values(returns, brackets)?)
    } else if lexer.eat("traps") {
        Expected::Trap(lexer.trap_code()?)
    } else {
        Expected::True
    };
    lexer.end().map(|()| Some(Run { args, expected }))
}

/// Reads `name(1, 2)`, a call of a function of the module. The name may start with `%`.
pub fn parse_call(text: &str, module: &Module) -> Result<(String, Vec<DataValue>), ParseError> {
    let mut lexer = Lexer::new(text);
    let name = if lexer.token.kind == Kind::Name {
        lexer.name()?
    } else {
        let name = text.split('(').next().unwrap_or_default().trim();
        while !lexer.at("(") && lexer.token.kind != Kind::End {
            lexer.advance();
        }
        name.to_string()
    };
    let Some(func) = module.functions.iter().find(|func| func.name == name) else {
        let known: Vec<&str> = module.functions.iter().take(8).map(|func| func.name.as_str()).collect();
        return Err(lexer.error_at(0, format!("there is no function `{name}`; the first are: {}", list(&known))));
    };
    let args = lexer.values(&func.signature.params, Some(("(", ")")))?;
    lexer.end().map(|()| (name, args))
}

impl Lexer<'_> {
    fn values(&mut self, params: &[AbiParam], brackets: Option<(&str, &str)>) -> Parsed<Vec<DataValue>> {
        let wanted = |mark: &str| format!("`{mark}`, since the signature has {} value(s) here", params.len());
        let expect = |lexer: &mut Self, mark| if lexer.eat(mark) { Ok(()) } else { Err(lexer.expected(&wanted(mark))) };
        brackets.map_or(Ok(()), |(open, _)| expect(self, open))?;
        let mut values = Vec::new();
        for param in params {
            if !values.is_empty() {
                expect(self, ",")?;
            }
            values.push(self.data_value(param.value_type)?);
        }
        brackets.map_or(Ok(()), |(_, close)| expect(self, close))?;
        Ok(values)
    }

    pub(super) fn end(&self) -> Parsed<()> {
        if self.token.kind == Kind::End { Ok(()) } else { Err(self.expected("nothing more")) }
    }
}
