//! Typed indices into the tables of a [`Function`](crate::Function).

use cranelift_entity::{EntityRef, SecondaryMap};

/// A map with room for `count` entities, which is quicker to fill than one that grows.
pub fn sized_map<K: EntityRef, T: Clone + Default>(count: usize) -> SecondaryMap<K, T> {
    let mut map = SecondaryMap::new();
    map.resize(count);
    map
}

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// A basic block.
    Block "block";
    /// An SSA value: the result of an instruction, or a block's parameter.
    Value "v";
    /// An instruction.
    Inst "inst";
    /// A piece of the function's stack frame.
    StackSlot "ss";
    /// A function that this one calls, or takes the address of.
    FuncRef "fn";
    /// The signature of a call.
    SigRef "sig";
    /// A symbol whose address this function takes.
    GlobalValue "gv";
    /// A run of constant bytes: a vector, or the lane numbers of a shuffle.
    Constant "const";
    /// A front end's variable, which may be assigned many times.
    Variable "var";
}
