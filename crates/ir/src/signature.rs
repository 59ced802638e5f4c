//! Function signatures. Every call uses the target's C convention.

use alloc::vec::Vec;

use crate::{Collect, Type};

/// How an integer narrower than a register is passed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum ArgumentExtension {
    /// The upper bits are unspecified.
    #[default]
    None,
    /// The upper bits are zero.
    Uext,
    /// The upper bits copy the sign.
    Sext,
}

/// A parameter or a returned value. A C struct is passed as a run of these, one for each piece.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AbiParam {
    /// The type of the value.
    pub value_type: Type,
    /// What fills the rest of its register.
    pub extension: ArgumentExtension,
    /// On the first piece of a struct, the number of its pieces; otherwise 0.
    pub pieces: u16,
    /// The alignment in bytes that the convention gives the argument, if above its type's; or 0.
    pub align: u8,
    /// Whether it goes on the stack even when a register is free.
    pub on_stack: bool,
}

impl AbiParam {
    /// A plain value of type `value_type`.
    pub fn new(value_type: Type) -> AbiParam {
        AbiParam { value_type, extension: ArgumentExtension::None, pieces: 0, align: 0, on_stack: false }
    }

    /// The same, zero-extended to a register.
    pub fn uext(self) -> AbiParam {
        AbiParam { extension: ArgumentExtension::Uext, ..self }
    }

    /// The same, sign-extended to a register.
    pub fn sext(self) -> AbiParam {
        AbiParam { extension: ArgumentExtension::Sext, ..self }
    }
}

/// What a function takes and returns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Signature {
    /// The parameters. At a variadic call these include the unnamed arguments.
    pub params: Vec<AbiParam>,
    /// The returned values.
    pub returns: Vec<AbiParam>,
    /// For a variadic function, how many of `params` come before the `...`.
    pub variadic_after: Option<u16>,
}

impl Signature {
    /// A signature of plain values.
    pub fn new(params: &[Type], returns: &[Type]) -> Signature {
        let plain = |types: &[Type]| types.iter().copied().map(AbiParam::new).collected();
        Signature { params: plain(params), returns: plain(returns), variadic_after: None }
    }
}
