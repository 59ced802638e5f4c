//! Writes the text format. Passes print what they are debugging, so invalid functions print too.

use core::fmt::{self, Display, Formatter, Write};

use cranelift_entity::EntityRef;

use super::declaration::{HINTS, LINKAGES};
use super::lexer::is_name_char;
use super::literal::write_lane;
use crate::{
    AbiParam, Access, ArgumentExtension, Block, Data, DataValue, Edge, Facts, Format, Function, Inst, InstData,
    LoopHints, Module, Opcode, Payload, Signature, Value,
};

pub(super) fn separated<T>(
    f: &mut Formatter,
    separator: &str,
    items: impl IntoIterator<Item = T>,
    mut write: impl FnMut(&mut Formatter, T) -> fmt::Result,
) -> fmt::Result {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        f.write_str(if index == 0 { "" } else { separator })?;
        write(f, item)
    })
}

/// Items with commas between them.
pub(super) fn list<T: Display>(items: &[T]) -> impl Display {
    fmt::from_fn(move |f| separated(f, ", ", items, |f, item| item.fmt(f)))
}

/// Nothing if `condition` is false.
fn when(condition: bool, text: impl Display) -> impl Display {
    fmt::from_fn(move |f| if condition { text.fmt(f) } else { Ok(()) })
}

fn offset(bytes: i32) -> impl Display {
    when(bytes != 0, fmt::from_fn(move |f| write!(f, "{bytes:+}")))
}

/// The word for a meaning, after `prefix`; nothing for the default, which comes first.
fn word<T: PartialEq>(prefix: &'static str, table: &'static [(&str, T)], meaning: T) -> impl Display {
    let found = table[1..].iter().find(|entry| entry.1 == meaning);
    fmt::from_fn(move |f| found.map_or(Ok(()), |(word, _)| write!(f, "{prefix}{word}")))
}

fn quoted(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        bytes.iter().try_for_each(|&byte| match byte {
            b' '..=b'~' if !b"\"\\;".contains(&byte) => f.write_char(byte.into()),
            _ => write!(f, "\\{byte:02x}"),
        })?;
        f.write_char('"')
    })
}

/// A symbol, quoted if it must be.
pub(super) struct Name<'a>(pub &'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let is_plain = !self.0.is_empty() && self.0.chars().all(is_name_char);
        if is_plain { write!(f, "%{}", self.0) } else { write!(f, "%{}", quoted(self.0.as_bytes())) }
    }
}

impl Display for AbiParam {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let extension = match self.extension {
            ArgumentExtension::None => "",
            ArgumentExtension::Uext => " uext",
            ArgumentExtension::Sext => " sext",
        };
        write!(f, "{}{extension}", self.value_type)?;
        when(self.pieces != 0, format_args!(" pieces({})", self.pieces)).fmt(f)?;
        when(self.align != 0, format_args!(" align({})", self.align)).fmt(f)?;
        when(self.on_stack, " stack").fmt(f)
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let count = self.variadic_after.map_or(usize::MAX, usize::from).min(self.params.len());
        let (named, unnamed) = self.params.split_at(count);
        write!(f, "({}", list(named))?;
        if self.variadic_after.is_some() {
            write!(f, "{}...{}{}", when(count > 0, ", "), when(!unnamed.is_empty(), ", "), list(unnamed))?;
        }
        write!(f, "){}{}", when(!self.returns.is_empty(), " -> "), list(&self.returns))
    }
}

impl Display for LoopHints {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let choices = [
            ("vectorize=", self.vectorize),
            ("distribute=", self.distribute),
            ("pipeline=", self.pipeline),
            ("unroll=", self.unroll),
        ];
        let numbers = [("stages", self.stages.into()), ("cache_bytes", self.cache_bytes)];
        let inner = [("cyclic", &self.cyclic), ("acyclic", &self.acyclic), ("fallback", &self.fallback)];
        let mut separator = "";
        let mut item =
            |f: &mut Formatter, text: &dyn Display| write!(f, "{}{text}", core::mem::replace(&mut separator, ", "));
        f.write_char('(')?;
        for (name, hint) in choices.into_iter().filter(|(_, hint)| *hint != Default::default()) {
            item(f, &word(name, HINTS, hint))?;
        }
        for (name, number) in numbers.into_iter().filter(|&(_, number)| number != 0) {
            item(f, &format_args!("{name}={number}"))?;
        }
        if self.loads_ahead {
            item(f, &"loads_ahead")?;
        }
        for (name, hints) in inner.into_iter().filter_map(|(name, hints)| Some((name, hints.as_ref()?))) {
            item(f, &format_args!("{name}{hints}"))?;
        }
        f.write_char(')')
    }
}

impl Display for Data {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(
            f,
            "data {}{}{}",
            Name(&self.name),
            word(" ", LINKAGES, self.linkage),
            when(self.writable, " writable")
        )?;
        writeln!(f, " align({}) size({}) {{", power_of_two(self.log2_align), self.size)?;
        self.contents.chunks(32).try_for_each(|line| writeln!(f, "    {}", quoted(line)))?;
        for relocation in &self.relocations {
            writeln!(f, "    {}: {}{}", relocation.offset, Name(&relocation.symbol), offset(relocation.addend))?;
        }
        writeln!(f, "}}")
    }
}

fn power_of_two(log2: u8) -> u64 {
    1_u64.unbounded_shl(log2.into())
}

impl Display for Module {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let data = self.data.iter().map(|data| data as &dyn Display);
        separated(f, "\n", data.chain(self.functions.iter().map(|func| func as _)), |f, item| item.fmt(f))
    }
}

impl Display for Edge {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}{}", self.block, when(!self.args.is_empty(), format_args!("({})", list(&self.args))))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "function {}{}{}", Name(&self.name), self.signature, word(" ", LINKAGES, self.linkage))?;
        writeln!(f, "{} {{", when(self.no_inline, " noinline"))?;
        for (id, slot) in &self.stack_slots {
            writeln!(f, "    {id} = explicit_slot {}, align = {}", slot.size, power_of_two(slot.log2_align))?;
        }
        for (id, symbol) in &self.symbols {
            writeln!(f, "    {id} = symbol {}{}", Name(&symbol.name), offset(symbol.offset))?;
        }
        for (id, signature) in &self.signatures {
            writeln!(f, "    {id} = {signature}")?;
        }
        for (id, callee) in &self.callees {
            writeln!(f, "    {id} = {} {}", Name(&callee.name), callee.signature)?;
        }
        let declares = self.stack_slots.len() + self.symbols.len() + self.signatures.len() > 0;
        when(declares, '\n').fmt(f)?;
        separated(f, "\n", &self.layout, |f, &block| write_block(f, self, block))?;
        writeln!(f, "}}")
    }
}

fn write_block(f: &mut Formatter, func: &Function, block: Block) -> fmt::Result {
    let Some(data) = func.blocks.get(block) else { return writeln!(f, "{block}:") };
    write!(f, "{block}{}", when(!data.params.is_empty(), '('))?;
    separated(f, ", ", &data.params, |f, &param| write!(f, "{param}: {}", func.value_type(param)))?;
    write!(f, "{}{}", when(!data.params.is_empty(), ')'), when(data.cold, " cold"))?;
    data.hints.as_ref().map_or(Ok(()), |hints| write!(f, " hints{hints}"))?;
    writeln!(f, ":")?;
    for &inst in data.insts.iter().filter(|inst| inst.index() < func.inst_count()) {
        let alternate = f.alternate();
        write!(f, "    {}", when(alternate, format_args!("@{:04x} ", func.source(inst).0)))?;
        writeln!(f, "{}", func.display_inst(inst))?;
    }
    Ok(())
}

impl Function {
    /// An instruction as the text format has it.
    pub fn display_inst(&self, inst: Inst) -> impl Display {
        fmt::from_fn(move |f| {
            let (data, results) = (&self[inst], self.results(inst));
            write!(f, "{}{}{}", list(results), when(!results.is_empty(), " = "), data.opcode.name())?;
            let is_given = data.opcode.typing().infer(|_| data.ty).is_none();
            let is_implied = matches!(data.opcode, Opcode::F32const | Opcode::F64const);
            when(is_given && !is_implied, format_args!(".{}", data.ty)).fmt(f)?;
            write_facts(f, data.facts)?;
            write_operands(f, self, data)?;
            let block = self.blocks.get(self.inst_block(inst)).filter(|_| data.opcode.is_terminator());
            match (data.opcode.format(), block.map_or(&[][..], |block| &block.edges)) {
                (_, []) => {}
                (Format::BrTable, [default, cases @ ..]) => write!(f, ", {default}, [{}]", list(cases))?,
                (_, edges) => write!(f, "{} {}", when(!data.args.is_empty(), ','), list(edges))?,
            }
            if let Payload::Percent(percent) = data.payload { write!(f, " percent({percent})") } else { Ok(()) }
        })
    }
}

fn write_facts(f: &mut Formatter, mut facts: Facts) -> fmt::Result {
    if facts.contains(Facts::FAST) {
        facts -= Facts::FAST;
        f.write_str(" fast")?;
    }
    facts.iter_names().try_for_each(|(name, _)| write!(f, " {}", name.to_ascii_lowercase()))
}

fn write_operands(f: &mut Formatter, func: &Function, data: &InstData) -> fmt::Result {
    let format = data.opcode.format();
    let values = list(&data.args);
    let leading = when(!data.args.is_empty(), fmt::from_fn(|f| write!(f, " {values},")));
    match data.payload {
        Payload::None | Payload::Percent(_) => when(!data.args.is_empty(), format_args!(" {values}")).fmt(f),
        Payload::Int(bits) if data.ty.is_float() && data.args.is_empty() => {
            f.write_char(' ').and_then(|()| write_lane(f, data.ty, bits as u64))
        }
        Payload::Int(number) => write!(f, "{leading} {number}"),
        Payload::Trap(code) => write!(f, "{leading} {code}"),
        Payload::IntCC(cc) => write!(f, " {} {values}", cc.name()),
        Payload::FloatCC(cc) => write!(f, " {} {values}", cc.name()),
        Payload::Rmw(op) => write!(f, " {} {values}", op.name()),
        Payload::Access(access) => write_access(f, data, access),
        Payload::Constant(id) => match func.constants.get(id) {
            Some(bytes) if format == Format::VectorConst => {
                write!(f, " {}", DataValue { ty: data.ty, bytes: bytes.clone() })
            }
            Some(bytes) => write!(f, "{leading} [{}]", fmt::from_fn(|f| separated(f, " ", bytes, |f, b| b.fmt(f)))),
            None => write!(f, "{leading} {id}"),
        },
        Payload::Slot(slot, bytes) => write!(f, " {slot}{}", offset(bytes)),
        Payload::Global(symbol) => write!(f, " {symbol}"),
        Payload::Func(callee) => write!(f, " {callee}{}", when(format == Format::Call, format_args!("({values})"))),
        Payload::Sig(signature) => {
            let (callee, args) = split(&data.args, 1);
            write!(f, " {signature}, {}({})", list(callee), list(args))
        }
    }
}

fn split(values: &[Value], count: usize) -> (&[Value], &[Value]) {
    values.split_at(count.min(values.len()))
}

fn write_access(f: &mut Formatter, data: &InstData, access: Access) -> fmt::Result {
    let scope = access.scope;
    when(access.log2_align != 0, format_args!(" align({})", power_of_two(access.log2_align))).fmt(f)?;
    if scope != Default::default() {
        write!(f, " scope({}{})", scope.id, when(scope.domain != 0, format_args!(", {}", scope.domain)))?;
    }
    let (operands, rest) = split(&data.args, data.opcode.base_index().unwrap_or(0) + 1);
    let (indices, guard) = split(rest, data.opcode.is_indexed().into());
    write!(f, " {}{}{}{}", list(operands), offset(access.offset), when(!indices.is_empty(), ", "), list(indices))?;
    write!(f, "{}{}", when(!guard.is_empty(), " if "), list(guard))
}
