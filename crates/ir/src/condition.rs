//! The conditions of integer and floating-point comparisons.

macro_rules! conditions {
    ($(#[$doc:meta])* $name:ident { $($variant:ident $text:literal, not $not:ident, swapped $swapped:ident;)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $name {
            $(#[doc = concat!("Written `", $text, "`.")] $variant,)*
        }

        impl $name {
            /// Every condition.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in the text format.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $text,)* }
            }

            /// The condition that holds exactly when this one does not.
            pub const fn complement(self) -> Self {
                match self { $(Self::$variant => Self::$not,)* }
            }

            /// The condition that gives the same answer with the operands exchanged.
            pub const fn swap_args(self) -> Self {
                match self { $(Self::$variant => Self::$swapped,)* }
            }
        }
    };
}

conditions! {
    /// The condition of an integer comparison.
    IntCC {
        Equal "eq", not NotEqual, swapped Equal;
        NotEqual "ne", not Equal, swapped NotEqual;
        SignedLessThan "slt", not SignedGreaterThanOrEqual, swapped SignedGreaterThan;
        SignedGreaterThanOrEqual "sge", not SignedLessThan, swapped SignedLessThanOrEqual;
        SignedGreaterThan "sgt", not SignedLessThanOrEqual, swapped SignedLessThan;
        SignedLessThanOrEqual "sle", not SignedGreaterThan, swapped SignedGreaterThanOrEqual;
        UnsignedLessThan "ult", not UnsignedGreaterThanOrEqual, swapped UnsignedGreaterThan;
        UnsignedGreaterThanOrEqual "uge", not UnsignedLessThan, swapped UnsignedLessThanOrEqual;
        UnsignedGreaterThan "ugt", not UnsignedLessThanOrEqual, swapped UnsignedLessThan;
        UnsignedLessThanOrEqual "ule", not UnsignedGreaterThan, swapped UnsignedGreaterThanOrEqual;
    }
}

conditions! {
    /// The condition of a floating-point comparison. Operands are unordered if either is a NaN.
    FloatCC {
        Ordered "ord", not Unordered, swapped Ordered;
        Unordered "uno", not Ordered, swapped Unordered;
        Equal "eq", not NotEqual, swapped Equal;
        NotEqual "ne", not Equal, swapped NotEqual;
        OrderedNotEqual "one", not UnorderedOrEqual, swapped OrderedNotEqual;
        UnorderedOrEqual "ueq", not OrderedNotEqual, swapped UnorderedOrEqual;
        LessThan "lt", not UnorderedOrGreaterThanOrEqual, swapped GreaterThan;
        LessThanOrEqual "le", not UnorderedOrGreaterThan, swapped GreaterThanOrEqual;
        GreaterThan "gt", not UnorderedOrLessThanOrEqual, swapped LessThan;
        GreaterThanOrEqual "ge", not UnorderedOrLessThan, swapped LessThanOrEqual;
        UnorderedOrLessThan "ult", not GreaterThanOrEqual, swapped UnorderedOrGreaterThan;
        UnorderedOrLessThanOrEqual "ule", not GreaterThan, swapped UnorderedOrGreaterThanOrEqual;
        UnorderedOrGreaterThan "ugt", not LessThanOrEqual, swapped UnorderedOrLessThan;
        UnorderedOrGreaterThanOrEqual "uge", not LessThan, swapped UnorderedOrLessThanOrEqual;
    }
}

impl IntCC {
    /// Whether the operands are read as signed numbers.
    pub const fn is_signed(self) -> bool {
        use IntCC::*;
        matches!(self, SignedLessThan | SignedLessThanOrEqual | SignedGreaterThan | SignedGreaterThanOrEqual)
    }

    /// The same relation between unsigned numbers.
    pub const fn unsigned(self) -> IntCC {
        use IntCC::*;
        match self {
            SignedLessThan => UnsignedLessThan,
            SignedLessThanOrEqual => UnsignedLessThanOrEqual,
            SignedGreaterThan => UnsignedGreaterThan,
            SignedGreaterThanOrEqual => UnsignedGreaterThanOrEqual,
            other => other,
        }
    }
}
