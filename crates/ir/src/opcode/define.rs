//! Expands the rows of the opcode table into the `Opcode` enum and the builder's methods.

macro_rules! opcodes {
    ($($(#[doc = $doc:literal])+ $variant:ident $method:ident: $format:ident $lanes:ident $typing:ident $($effect:ident)*;)*) => {
        /// An operation. Those that say nothing of vectors work on each lane alone.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum Opcode {
            $($(#[doc = $doc])+ $variant,)*
        }

        impl Opcode {
            /// Every opcode.
            pub const ALL: &[Opcode] = &[$(Opcode::$variant),*];

            /// The name in the text format.
            pub fn name(self) -> &'static str {
                const NAMES: &[&str] = &[$(stringify!($method)),*];
                NAMES[self as usize].trim_end_matches('_')
            }

            /// The opcode that has a name.
            pub fn from_name(name: &str) -> Option<Opcode> {
                match name {
                    "return" => Some(Opcode::Return),
                    $(stringify!($method) => Some(Opcode::$variant),)*
                    _ => None,
                }
            }

            /// What the operation does, in Markdown.
            pub fn description(self) -> &'static str {
                const DESCRIPTIONS: &[&str] = &[$(concat!($($doc),+)),*];
                DESCRIPTIONS[self as usize].trim_start()
            }

            /// The operands that it takes.
            #[inline]
            pub fn format(self) -> Format {
                const FORMATS: &[Format] = &[$(Format::$format),*];
                FORMATS[self as usize]
            }

            /// The types that it works on.
            pub fn lanes(self) -> Lanes {
                const LANES: &[Lanes] = &[$(Lanes::$lanes),*];
                LANES[self as usize]
            }

            /// How the types of its operands and results relate.
            #[inline]
            pub fn typing(self) -> Typing {
                const TYPINGS: &[Typing] = &[$(Typing::$typing),*];
                TYPINGS[self as usize]
            }

            /// What it may do besides computing its results.
            #[inline]
            pub fn effects(self) -> Effects {
                const EFFECTS: &[Effects] = &[$(Effects::empty()$(.union(Effects::$effect))*),*];
                EFFECTS[self as usize]
            }
        }

        /// A method for each opcode, on anything that can take an instruction.
        pub trait OpcodeBuilder: InstBuilder {
            $(method!($format [$(#[doc = $doc])+] $method, Opcode::$variant);)*
        }

        impl<Builder: InstBuilder> OpcodeBuilder for Builder {}
    };
}

/// A method with one result, whose type is inferred.
macro_rules! inferred {
    ([$($doc:tt)*] $name:ident, $op:expr, ($($param:tt)*), [$($arg:expr),*]) => {
        $($doc)* fn $name(&mut self, $($param)*) -> Value {
            self.op($op, &[$($arg),*])
        }
    };
    ([$($doc:tt)*] $name:ident, $op:expr, ($($param:tt)*), [$($arg:expr),*], $payload:expr) => {
        $($doc)* fn $name(&mut self, $($param)*) -> Value {
            self.op_with($op, &[$($arg),*], $payload)
        }
    };
}

/// A method with one result, whose type is given.
macro_rules! typed {
    ([$($doc:tt)*] $name:ident, $op:expr, ($($param:tt)*), $ty:expr, [$($arg:expr),*], $payload:expr) => {
        $($doc)* fn $name(&mut self, $($param)*) -> Value {
            self.typed_op($op, $ty, &[$($arg),*], $payload)
        }
    };
}

/// A method that returns the instruction.
macro_rules! untyped {
    ([$($doc:tt)*] $name:ident, $op:expr, ($($param:tt)*), $args:expr, $payload:expr) => {
        $($doc)* fn $name(&mut self, $($param)*) -> Inst {
            self.insert(InstData::new($op, VOID, $args).with($payload))
        }
    };
}

macro_rules! method {
    (Effect $doc:tt $name:ident, $op:expr) => { untyped!($doc $name, $op, (), &[], Payload::None); };
    (Sink $doc:tt $name:ident, $op:expr) => { untyped!($doc $name, $op, (x: Value), &[x], Payload::None); };
    (Sink2 $doc:tt $name:ident, $op:expr) => {
        untyped!($doc $name, $op, (x: Value, y: Value), &[x, y], Payload::None);
    };
    (Sink3 $doc:tt $name:ident, $op:expr) => {
        untyped!($doc $name, $op, (x: Value, y: Value, z: Value), &[x, y, z], Payload::None);
    };
    (Marker $doc:tt $name:ident, $op:expr) => { untyped!($doc $name, $op, (n: u16), &[], Payload::Int(n.into())); };
    (Nullary $doc:tt $name:ident, $op:expr) => { typed!($doc $name, $op, (ty: Type), ty, [], Payload::None); };
    (Unary $doc:tt $name:ident, $op:expr) => { inferred!($doc $name, $op, (x: Value), [x]); };
    (Binary $doc:tt $name:ident, $op:expr) => {
        inferred!($doc $name, $op, (x: Value, y: Value), [x, y]);
    };
    (Ternary $doc:tt $name:ident, $op:expr) => {
        inferred!($doc $name, $op, (x: Value, y: Value, z: Value), [x, y, z]);
    };
    (Quaternary $doc:tt $name:ident, $op:expr) => {
        inferred!($doc $name, $op, (x: Value, y: Value, z: Value, w: Value), [x, y, z, w]);
    };
    (Convert $doc:tt $name:ident, $op:expr) => {
        typed!($doc $name, $op, (ty: Type, x: Value), ty, [x], Payload::None);
    };
    (BinaryPair [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, x: Value, y: Value) -> (Value, Value) {
            self.pair($op, &[x, y])
        }
    };
    (UnaryPair [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, x: Value) -> (Value, Value) {
            self.pair($op, &[x])
        }
    };
    (IntConst $doc:tt $name:ident, $op:expr) => {
        typed!($doc $name, $op, (ty: Type, n: i64), ty, [], Payload::Int(ty.sign_extend(n)));
    };
    (F32Const $doc:tt $name:ident, $op:expr) => {
        typed!($doc $name, $op, (x: f32), F32, [], Payload::Int((x.to_bits() as i32).into()));
    };
    (F64Const $doc:tt $name:ident, $op:expr) => {
        typed!($doc $name, $op, (x: f64), F64, [], Payload::Int(x.to_bits() as i64));
    };
    (VectorConst $doc:tt $name:ident, $op:expr) => {
        typed!($doc $name, $op, (ty: Type, bytes: Constant), ty, [], Payload::Constant(bytes));
    };
    (UnaryImm $doc:tt $name:ident, $op:expr) => {
        inferred!($doc $name, $op, (x: Value, n: u32), [x], Payload::Int(n.into()));
    };
    (BinaryImm $doc:tt $name:ident, $op:expr) => {
        inferred!($doc $name, $op, (x: Value, y: Value, n: u32), [x, y], Payload::Int(n.into()));
    };
    (Shuffle $doc:tt $name:ident, $op:expr) => {
        inferred!($doc $name, $op, (x: Value, y: Value, lanes: Constant), [x, y], Payload::Constant(lanes));
    };
    (IntCompare $doc:tt $name:ident, $op:expr) => {
        inferred!($doc $name, $op, (cc: IntCC, x: Value, y: Value), [x, y], Payload::IntCC(cc));
    };
    (FloatCompare $doc:tt $name:ident, $op:expr) => {
        inferred!($doc $name, $op, (cc: FloatCC, x: Value, y: Value), [x, y], Payload::FloatCC(cc));
    };
    (Load [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, ty: Type, flags: MemFlags, address: Value, offset: i32) -> Value {
            let inst = self.access($op, ty, flags, &[address], offset);
            self.func().result(inst)
        }
    };
    (Store [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, flags: MemFlags, x: Value, address: Value, offset: i32) -> Inst {
            let ty = self.func().value_type(x);
            self.access($op, ty, flags, &[x, address], offset)
        }
    };
    (LoadMany [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, ty: Type, flags: MemFlags, address: Value, offset: i32) -> Inst {
            self.access($op, ty, flags, &[address], offset)
        }
    };
    (StoreMany [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, flags: MemFlags, vectors: &[Value], address: Value, offset: i32) -> Inst {
            let ty = vectors.first().map_or(VOID, |&first| self.func().value_type(first));
            self.access($op, ty, flags, &[vectors, &[address]].concat(), offset)
        }
    };
    (Gather [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, ty: Type, flags: MemFlags, base: Value, indices: Value, offset: i32) -> Value {
            let inst = self.access($op, ty, flags, &[base, indices], offset);
            self.func().result(inst)
        }
    };
    (Scatter [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, flags: MemFlags, x: Value, base: Value, indices: Value, offset: i32) -> Inst {
            let ty = self.func().value_type(x);
            self.access($op, ty, flags, &[x, base, indices], offset)
        }
    };
    (AtomicLoad [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, ty: Type, flags: MemFlags, address: Value) -> Value {
            self.value(InstData::new($op, ty, &[address]).stating(flags.facts))
        }
    };
    (AtomicStore [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, flags: MemFlags, x: Value, address: Value) -> Inst {
            let ty = self.func().value_type(x);
            self.insert(InstData::new($op, ty, &[x, address]).stating(flags.facts))
        }
    };
    (AtomicRmw [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, ty: Type, flags: MemFlags, op: AtomicRmwOp, address: Value, x: Value) -> Value {
            self.value(InstData::new($op, ty, &[address, x]).with(Payload::Rmw(op)).stating(flags.facts))
        }
    };
    (AtomicCas [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, flags: MemFlags, address: Value, expected: Value, x: Value) -> Value {
            let ty = self.func().value_type(x);
            self.value(InstData::new($op, ty, &[address, expected, x]).stating(flags.facts))
        }
    };
    (StackAddr $doc:tt $name:ident, $op:expr) => {
        typed!($doc $name, $op, (ty: Type, slot: StackSlot, offset: i32), ty, [], Payload::Slot(slot, offset));
    };
    (SymbolAddr $doc:tt $name:ident, $op:expr) => {
        typed!($doc $name, $op, (ty: Type, symbol: GlobalValue), ty, [], Payload::Global(symbol));
    };
    (FuncAddr $doc:tt $name:ident, $op:expr) => {
        typed!($doc $name, $op, (ty: Type, callee: FuncRef), ty, [], Payload::Func(callee));
    };
    (Call $doc:tt $name:ident, $op:expr) => {
        untyped!($doc $name, $op, (callee: FuncRef, args: &[Value]), args, Payload::Func(callee));
    };
    (CallIndirect $doc:tt $name:ident, $op:expr) => {
        untyped!($doc $name, $op, (sig: SigRef, callee: Value, args: &[Value]), &[&[callee], args].concat(), Payload::Sig(sig));
    };
    (Return $doc:tt $name:ident, $op:expr) => { untyped!($doc $name, $op, (values: &[Value]), values, Payload::None); };
    (Jump [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, block: Block, args: &[Value]) -> Inst {
            self.branch(InstData::new($op, VOID, &[]), [Edge::new(block, args)])
        }
    };
    (Brif [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, x: Value, then: Block, then_args: &[Value], other: Block, other_args: &[Value]) -> Inst {
            self.branch(InstData::new($op, VOID, &[x]), [Edge::new(then, then_args), Edge::new(other, other_args)])
        }
    };
    (BrTable [$($doc:tt)*] $name:ident, $op:expr) => {
        $($doc)* fn $name(&mut self, x: Value, default: Edge, cases: impl IntoIterator<Item = Edge>) -> Inst {
            self.branch(InstData::new($op, VOID, &[x]), core::iter::once(default).chain(cases))
        }
    };
    (Trap $doc:tt $name:ident, $op:expr) => { untyped!($doc $name, $op, (code: TrapCode), &[], Payload::Trap(code)); };
    (CondTrap $doc:tt $name:ident, $op:expr) => {
        untyped!($doc $name, $op, (x: Value, code: TrapCode), &[x], Payload::Trap(code));
    };
    (BinaryTrap $doc:tt $name:ident, $op:expr) => {
        inferred!($doc $name, $op, (x: Value, y: Value, code: TrapCode), [x, y], Payload::Trap(code));
    };
}
