//! The choice of instruction, and those that only compute.

use looplift::ir::{Facts, FloatCC, IntCC, Opcode, OpcodeBuilder};

use super::Reader;
use crate::Result;
use crate::constant::binary_opcode;
use crate::emit::Operand;
use crate::lexer::{Kind, Token};
use crate::types::{BOOL, Member, Ty};

impl Reader<'_, '_> {
    /// Reads an instruction up to its metadata, and gives its result.
    pub(super) fn instruction(&mut self) -> Result<Option<Operand>> {
        let at = self.parser.take(Kind::Word, "an instruction")?;
        let facts = self.parser.flags();
        let fast_math = facts & Facts::FAST;
        let result = match at.text {
            "br" | "ret" | "switch" | "unreachable" => return self.terminator(at).map(|()| None),
            "store" => return self.store(facts).map(|()| None),
            "fence" => return self.fence().map(|()| None),
            "call" => return self.call(at, fast_math),
            "tail" | "notail" | "musttail" => {
                self.parser.expect_word("call")?;
                let fast_math = self.parser.flags() & Facts::FAST;
                return self.call(at, fast_math);
            }
            "phi" => self.phi(at),
            "load" => self.load(facts),
            "getelementptr" => self.element_address(facts),
            "alloca" => self.alloca(at),
            "atomicrmw" => self.read_modify_write(),
            "cmpxchg" => self.compare_exchange(),
            "va_arg" => self.next_variadic(at),
            "icmp" => self.integer_comparison(),
            "fcmp" => self.float_comparison(fast_math),
            "select" => self.select(),
            "sext" | "zext" | "trunc" | "ptrtoint" | "ptrtoaddr" | "inttoptr" | "bitcast" | "fpext" | "fptrunc"
            | "fptosi" | "fptoui" | "sitofp" | "uitofp" => self.conversion(at, fast_math),
            "fadd" => self.float_arithmetic(Opcode::Fadd, fast_math),
            "fsub" => self.float_arithmetic(Opcode::Fsub, fast_math),
            "fmul" => self.float_arithmetic(Opcode::Fmul, fast_math),
            "fdiv" => self.float_arithmetic(Opcode::Fdiv, fast_math),
            "frem" => self.two_operands("floats", Ty::is_float).map(|[x, y]| self.call_libm("fmod", x.ty, &[&x, &y])),
            "fneg" => {
                self.typed_as("floats", Ty::is_float).map(|x| self.out.float_operation(Opcode::Fneg, &[&x], fast_math))
            }
            "freeze" => self.typed().inspect(|x| self.frozen.extend(&x.parts)),
            "extractvalue" | "insertvalue" => self.aggregate_member(at.text == "insertvalue"),
            "extractelement" | "insertelement" => self.vector_lane(at.text == "insertelement"),
            "shufflevector" => self.shuffle(),
            "invoke" | "landingpad" | "resume" | "catchswitch" | "catchpad" | "catchret" | "cleanuppad"
            | "cleanupret" => {
                let fix = "compile with `-fno-exceptions` or `-C panic=abort`";
                self.parser.fail(at, format_args!("exceptions (`{}`) are not supported; {fix}", at.text))
            }
            word => match binary_opcode(word) {
                Some(opcode) => self.integer_arithmetic(opcode, facts),
                None => self.parser.unsupported(at, "the instruction"),
            },
        };
        result.map(Some)
    }

    fn terminator(&mut self, at: Token) -> Result<()> {
        self.is_closed = true;
        match at.text {
            "br" => self.branch(),
            "ret" => self.return_(),
            "switch" => self.switch(),
            _ => {
                self.out.func.blocks[self.out.block].cold = self.out.block != self.out.func.entry();
                self.out.unreachable();
                Ok(())
            }
        }
    }

    fn two_operands(&mut self, what: &str, accepts: fn(Ty) -> bool) -> Result<[Operand; 2]> {
        let x = self.typed_as(what, accepts)?;
        self.parser.expect(b',')?;
        let y = self.operand(x.ty)?;
        Ok([x, y])
    }

    fn integer_arithmetic(&mut self, opcode: Opcode, facts: Facts) -> Result<Operand> {
        use Opcode::*;
        let [x, y] = self.two_operands("integers", Ty::is_int)?;
        let no_wrap = facts & (Facts::NSW | Facts::NUW);
        let (opcode, facts) = match opcode {
            // A disjoint `or` of a constant is how LLVM spells an offset from a multiple.
            Bor if !no_wrap.is_empty() && x.ty.exact().is_some() && self.known(&y).is_some() => (Iadd, no_wrap),
            Iadd | Isub | Imul => (opcode, no_wrap),
            Ishl => (opcode, no_wrap | Facts::INRANGE),
            Ushr | Sshr => (opcode, facts & Facts::EXACT | Facts::INRANGE),
            Udiv | Sdiv => (opcode, facts & Facts::EXACT),
            _ => (opcode, Facts::empty()),
        };
        Ok(self.out.binary_stating(opcode, &x, &y, facts))
    }

    /// The value of a constant integer of up to 64 bits, sign-extended.
    pub(super) fn known(&self, x: &Operand) -> Option<i64> {
        let Ty::Int(bits @ ..=64) = x.ty else { return None };
        self.out.func.int_constant(x.value()).map(|number| number << (64 - bits) >> (64 - bits))
    }

    fn float_arithmetic(&mut self, opcode: Opcode, facts: Facts) -> Result<Operand> {
        let [x, y] = self.two_operands("floats", Ty::is_float)?;
        Ok(self.out.float_operation(opcode, &[&x, &y], facts))
    }

    fn integer_comparison(&mut self) -> Result<Operand> {
        let Some(&cc) = IntCC::ALL.iter().find(|cc| cc.name() == self.parser.word()) else {
            return self.parser.expected("a condition");
        };
        self.parser.advance();
        let [x, y] = self.two_operands("integers or pointers", Ty::is_int)?;
        Ok(self.out.compare(cc, &x, &y))
    }

    fn float_comparison(&mut self, facts: Facts) -> Result<Operand> {
        let name = match self.parser.word() {
            ordered @ ("oeq" | "olt" | "ole" | "ogt" | "oge") => &ordered[1..],
            "une" => "ne",
            same => same,
        };
        let cc = FloatCC::ALL.iter().find(|cc| cc.name() == name);
        if cc.is_none() && !matches!(name, "true" | "false") {
            return self.parser.expected("a condition");
        }
        self.parser.advance();
        let [x, y] = self.two_operands("floats", Ty::is_float)?;
        Ok(match cc {
            Some(&cc) => self.out.compare_floats(cc, &x, &y, facts),
            None => self.out.number(x.ty.with_lane(BOOL), (name == "true").into()),
        })
    }

    fn select(&mut self) -> Result<Operand> {
        let condition = self.typed_as("i1", |ty| ty.lane() == BOOL)?;
        let x = self
            .next_typed_as("the condition's shape", |ty| condition.ty == BOOL || ty.with_lane(BOOL) == condition.ty)?;
        let y = self.next_typed_as("the type of the other choice", |ty| ty == x.ty)?;
        if x.ty == BOOL {
            // LLVM spells `&&` and `||` so when the second operand may be poison, which `band` would pass on.
            let logical = match (self.known(&x), self.known(&y)) {
                (_, Some(0)) => Some((Opcode::Band, &x)),
                (Some(-1), _) => Some((Opcode::Bor, &y)),
                _ => None,
            };
            if let Some((opcode, other)) = logical.filter(|(_, other)| self.compares_plain_values(other)) {
                return Ok(self.out.binary(opcode, &condition, other));
            }
        }
        Ok(self.out.choose(&condition, &x, &y))
    }

    /// Whether a condition compares values that no broken fact can have poisoned.
    fn compares_plain_values(&self, condition: &Operand) -> bool {
        let func = &self.out.func;
        let is_plain = |&value: &_| match func.def(value) {
            Some(def) => matches!(def.opcode, Opcode::Iconst | Opcode::Load | Opcode::Call),
            None => func.def_block(value) == func.entry(),
        };
        func.operands_of::<2>(condition.value(), Opcode::Icmp).is_some_and(|operands| operands.iter().all(is_plain))
    }

    fn conversion(&mut self, at: Token, fast_math: Facts) -> Result<Operand> {
        let x = self.typed()?;
        self.parser.expect_word("to")?;
        let (from, to) = (x.ty, self.parser.value_type()?);
        let same_shape = from.with_lane(BOOL) == to.with_lane(BOOL);
        let (opcode, facts) = match (at.text, from.lane(), to.lane()) {
            ("bitcast", ..) if from.can_bitcast_to(to) => return Ok(self.out.reinterpret(&x, to)),
            ("sext" | "zext" | "trunc" | "ptrtoint" | "ptrtoaddr" | "inttoptr", Ty::Int(_), Ty::Int(_))
                if same_shape =>
            {
                return Ok(self.out.extend(&x, to, at.text == "sext"));
            }
            ("fpext", Ty::Float(32), Ty::Float(64)) if same_shape => (Opcode::Fpromote, fast_math),
            ("fptrunc", Ty::Float(64), Ty::Float(32)) if same_shape => (Opcode::Fdemote, fast_math),
            ("fptosi", Ty::Float(_), Ty::Int(_)) if same_shape => (Opcode::FcvtToSint, Facts::INRANGE),
            ("fptoui", Ty::Float(_), Ty::Int(_)) if same_shape => (Opcode::FcvtToUint, Facts::INRANGE),
            ("sitofp", Ty::Int(_), Ty::Float(_)) if same_shape => (Opcode::FcvtFromSint, Facts::empty()),
            ("uitofp", Ty::Int(_), Ty::Float(_)) if same_shape => (Opcode::FcvtFromUint, Facts::empty()),
            _ => return self.parser.fail(at, format_args!("`{}` cannot convert {from} to {to}", at.text)),
        };
        Ok(self.out.convert(opcode, &x, to, facts))
    }

    fn aggregate_member(&mut self, inserts: bool) -> Result<Operand> {
        let mut whole = self.typed_as("an aggregate", |ty| matches!(ty, Ty::Aggregate(_)))?;
        let at = self.parser.token;
        let inserted = if inserts { Some(self.next_typed_as("a value", |_| true)?) } else { None };
        let (mut ty, mut start) = (whole.ty, 0);
        while self.has_more() {
            let (token, index) = (self.parser.token, self.parser.number()?);
            let Some(Member { ty: inner, first_part, .. }) =
                self.parser.types.member(ty, index).filter(|_| !ty.is_vector())
            else {
                return self.parser.fail(token, "the type has no such element");
            };
            (ty, start) = (inner, start + first_part as usize);
        }
        let parts = &mut whole.parts[start..][..self.parser.types.layout(ty).parts as usize];
        match inserted {
            None => return Ok(Operand { ty, parts: parts[..].into() }),
            Some(member) if member.ty == ty => parts.copy_from_slice(&member.parts),
            Some(_) => return self.parser.fail(at, "the inserted value does not have the element's type"),
        }
        Ok(whole)
    }

    fn vector_lane(&mut self, inserts: bool) -> Result<Operand> {
        let vector = self.typed_as("a vector", Ty::is_vector)?;
        let inserted = if inserts { Some(self.next_typed_as("a lane", |ty| ty == vector.ty.lane())?) } else { None };
        let index = self.next_typed_as("an index", |ty| matches!(ty, Ty::Int(_)))?;
        if let Some(known) = self.known(&index).filter(|&known| known >= 0) {
            let known = known as u32 % vector.ty.lanes();
            return Ok(match inserted {
                Some(lane) => self.out.with_lane(&vector, known, &lane),
                None => self.out.lane(&vector, known),
            });
        }
        let (out, mut lanes) = (&mut self.out, Vec::new());
        let index = out.extend(&index, Ty::Int(32), false);
        for (number, lane) in (0..).zip(out.lanes(&vector)) {
            let number = out.number(index.ty, number);
            let is_chosen = out.compare(IntCC::Equal, &index, &number);
            lanes.push(match &inserted {
                Some(inserted) => out.choose(&is_chosen, inserted, &lane),
                None => out.choose(&is_chosen, &lane, lanes.last().unwrap_or(&lane)),
            });
        }
        Ok(if inserts { out.gather(vector.ty, &lanes) } else { lanes.swap_remove(lanes.len() - 1) })
    }

    fn shuffle(&mut self) -> Result<Operand> {
        let x = self.typed_as("a vector", Ty::is_vector)?;
        let y = self.next_typed_as("the type of the first vector", |ty| ty == x.ty)?;
        self.parser.expect(b',')?;
        let (at, ty) = (self.parser.token, self.parser.ty()?);
        let mask = self.parser.constant(ty)?;
        let pick = |index| mask.lane(index)?.signed(ty)?.try_into().ok().filter(|&pick| pick < 2 * x.ty.lanes());
        match (0..ty.lanes()).map(pick).collect::<Option<Vec<u32>>>() {
            Some(picks) if ty.is_vector() => Ok(self.out.permute(&x, &y, &picks)),
            _ => self.parser.fail(at, "a shuffle's mask must be a constant vector of lane numbers"),
        }
    }
}
