//! Tests of the IR through its public interface.

mod builder;
mod graph;
mod interpreter;
mod manual;
mod reduce;
mod text;
mod verifier;

use looplift_ir::Module;

/// A module whose function `f` has this signature, and `body` as its entry block with parameters from `v0`.
fn module(signature: &str, body: &str) -> Module {
    looplift_ir::text::parse(&source(signature, body)).unwrap_or_else(|error| panic!("{error} in {body}"))
}

/// The text of [`module`]. What precedes a `|` in `body` is declarations.
fn source(signature: &str, body: &str) -> String {
    let (declarations, body) = body.split_once('|').unwrap_or(("", body));
    let types = signature[1..signature.find(')').unwrap()].split(',').filter(|ty| !ty.is_empty());
    let params: Vec<_> = types.enumerate().map(|(index, ty)| format!("v{index}: {ty}")).collect();
    format!("function %f{signature} {{ {declarations}\nblock0({}):\n{body}\n}}", params.join(", "))
}
