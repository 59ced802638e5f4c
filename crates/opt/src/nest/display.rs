//! Prints a nest for reports, in the manner of a program.

use core::fmt::{self, Display, Formatter};

use looplift_ir::Payload;

use super::checks::Premise;
use super::model::*;

/// How deep an expression is printed. Below that, a node prints as its number.
const DEPTH: u32 = 7;

/// A nest, and what is tested before it.
pub(super) struct Listing<'a>(pub &'a Nest, pub &'a [Premise]);

impl Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let nest = self.0;
        for &premise in self.1 {
            match premise {
                Premise::Holds(condition) => writeln!(f, "check {}", nest.show(condition, DEPTH))?,
                Premise::Matters(condition) => writeln!(f, "skip unless {}", nest.show(condition, DEPTH))?,
                Premise::Load(id) => nest.write_body(f, &[Stmt::Access(id)], 0)?,
            }
        }
        nest.write_arm(f, &nest.top, 0)
    }
}

impl Nest {
    fn show(&self, node: Node, depth: u32) -> impl Display {
        fmt::from_fn(move |f| match &self[node].expr {
            Expr::Outer(value) => write!(f, "{value}"),
            Expr::Constant(bits) if self[node].ty.is_float() => write!(f, "{:#x}", self[node].ty.zero_extend(*bits)),
            Expr::Constant(bits) => write!(f, "{bits}"),
            Expr::Counter(id) => write!(f, "{id}"),
            Expr::Carried(id, index) => write!(f, "{id}.{index}"),
            Expr::Result(id, index) => write!(f, "{id}.{index}'"),
            Expr::Merged(id, index) => write!(f, "{id}.{index}"),
            Expr::Load(id) => write!(f, "{id}"),
            Expr::Op(_) if depth == 0 => write!(f, "{node}"),
            Expr::Op(op) => {
                match op.payload {
                    Payload::IntCC(cc) => f.write_str(cc.name())?,
                    Payload::FloatCC(cc) => write!(f, "f{}", cc.name())?,
                    _ => f.write_str(op.opcode.name())?,
                }
                for (index, &arg) in op.args.iter().enumerate() {
                    f.write_str(if index == 0 { "(" } else { ", " })?;
                    Display::fmt(&self.show(arg, depth - 1) as &dyn Display, f)?;
                }
                f.write_str(if op.args.is_empty() { "" } else { ")" })
            }
        })
    }

    fn show_poly(&self, poly: &Poly) -> impl Display {
        fmt::from_fn(move |f| {
            let (constant, mut separator) = (poly.constant_part(), "");
            for term in poly.terms().iter().filter(|term| !term.factors.is_empty()) {
                f.write_str(core::mem::replace(&mut separator, " + "))?;
                if term.coefficient != 1 {
                    write!(f, "{}*", term.coefficient)?;
                }
                for (index, &node) in term.factors.iter().enumerate() {
                    write!(f, "{}{}", if index == 0 { "" } else { "*" }, self.show(node, 3))?;
                }
            }
            if constant != 0 || separator.is_empty() { write!(f, "{separator}{constant}") } else { Ok(()) }
        })
    }

    fn write_arm(&self, f: &mut Formatter, arm: &Arm, indent: usize) -> fmt::Result {
        self.write_body(f, &arm.body, indent)?;
        arm.results.iter().try_for_each(|&node| writeln!(f, "{:indent$}give {}", "", self.show(node, DEPTH)))
    }

    fn write_body(&self, f: &mut Formatter, body: &[Stmt], indent: usize) -> fmt::Result {
        for &stmt in body {
            write!(f, "{:indent$}", "")?;
            match stmt {
                Stmt::Access(id) => {
                    let Access { address, value, is_store, guard, .. } = &self[id];
                    let (ty, address) = (self[*value].ty, self.show_poly(address));
                    match is_store {
                        true => write!(f, "{ty}[{address}] = {}", self.show(*value, DEPTH))?,
                        false => write!(f, "{id} = {ty}[{address}]")?,
                    }
                    guard.iter().try_for_each(|&guard| write!(f, " if {}", self.show(guard, DEPTH)))?;
                    writeln!(f)?;
                }
                Stmt::Loop(id) => {
                    writeln!(f, "for {id} in 0..{}", self.show_poly(&self[id].trip))?;
                    self.write_body(f, &self[id].body, indent + 2)?;
                    for carried in &self[id].carried {
                        let [current, init, next] =
                            [carried.current, carried.init, carried.next].map(|node| self.show(node, DEPTH));
                        writeln!(f, "{:indent$}  {current} = {next}, from {init}", "")?;
                    }
                }
                Stmt::Branch(id) => {
                    writeln!(f, "{id}: if {}", self.show(self[id].condition, DEPTH))?;
                    self.write_arm(f, &self[id].arms[0], indent + 2)?;
                    writeln!(f, "{:indent$}else", "")?;
                    self.write_arm(f, &self[id].arms[1], indent + 2)?;
                }
            }
        }
        Ok(())
    }
}
