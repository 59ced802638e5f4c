//! Ordinary functions: branches, switches, loops, irreducible flow and calls. All of them end.

use looplift::Target;
use looplift::ir::types::{F32, F64, I8, I16, I32, I64};
use looplift::ir::{
    AbiParam, Block, Edge, Function, InstBuilder, IntCC, Linkage, MemFlags, Module, Opcode, OpcodeBuilder, Payload,
    Signature, TrapCode, Type, Value,
};

use super::memory::{ALIGN, ATOMIC_KINDS, ATOMIC_TYPES, Area, MEMORY, OUTPUT};
use super::runtime::{THROWER, harmless_service};
use super::shapes::{SCALARS, VECTOR_BYTES, vectors_of};
use super::values::Body;
use super::{OUTPUT_BYTES, data, random_calls};
use crate::{Case, Dice};

const MEMORY_BYTES: u32 = 2048;

/// What the functions of a module share.
struct Surroundings<'a> {
    palette: &'a [Type],
    callees: Vec<(String, Signature)>,
    service: u32,
    has_thrower: bool,
}

pub fn case(dice: &mut Dice, target: &Target) -> Case {
    let palette = palette(dice, target.isa().machine().vector_bytes);
    let mut module = Module::default();
    let lane = dice.pick(&palette).lane_type();
    module.data =
        vec![data(MEMORY, dice.lanes(lane, MEMORY_BYTES), ALIGN), data(OUTPUT, vec![0; OUTPUT_BYTES as usize], ALIGN)];
    let mut around =
        Surroundings { palette: &palette, callees: Vec::new(), service: harmless_service(target), has_thrower: false };
    for index in 0..dice.pick(&[0, 0, 1, 1, 2, 3]) {
        let mut signature = signature(dice, &palette);
        if let Some((_, last)) = around.callees.last().filter(|_| dice.chance(40)) {
            signature.returns = last.returns.clone();
        }
        let (recurses, mut unnamed) = (dice.chance(15), Vec::new());
        signature.params.extend(recurses.then(|| AbiParam::new(I32)));
        if !recurses && dice.chance(15) {
            let scalars = |dice: &mut Dice, least, most| -> Vec<AbiParam> {
                (0..dice.between(least, most)).map(|_| AbiParam::new(dice.pick(&[I32, I32, I64, F64]))).collect()
            };
            (signature.params, unnamed) = (scalars(dice, 1, 5), scalars(dice, 0, 7));
            signature.variadic_after = Some(signature.params.len() as u16);
        }
        let mut func = Function::new(format!("f{index}"), signature.clone());
        (func.linkage, func.no_inline) = (dice.pick(&[Linkage::Local, Linkage::Export]), dice.chance(60));
        let budget = dice.between(1, 25);
        fill(&mut func, dice, &around, budget, recurses, &unnamed);
        signature.params.extend(unnamed);
        around.callees.push((func.name.clone(), signature));
        module.functions.push(func);
    }
    if dice.chance(8) {
        let (mut func, budget) = (Function::new(THROWER, Signature::new(&[I32], &[I32])), dice.between(1, 25));
        fill(&mut func, dice, &around, budget, false, &[]);
        module.functions.push(func);
        around.has_thrower = true;
    }
    // Legalization leaves this signature as it is.
    let params: Vec<Type> = (0..dice.between(1, 6)).map(|_| dice.pick(&palette).lane_type()).collect();
    let mut main = Function::new("main", Signature::new(&params, &[I32]));
    let budget = dice.pick(&[4, 10, 25, 50, 120]) >> u32::from(palette.iter().any(|ty| ty.bytes() > 32));
    fill(&mut main, dice, &around, budget, false, &[]);
    let calls = random_calls(dice, &main, 4);
    module.functions.push(main);
    Case { module, calls, steps: 20_000 }
}

fn palette(dice: &mut Dice, vector_bytes: &[u32]) -> Vec<Type> {
    let mut palette = vec![I32];
    match dice.below(10) {
        0 | 1 => {}
        2..=4 => palette.extend([I32, I8, I16, I64]),
        5 => palette.extend([F32, F32, F64]),
        6 => palette.extend(SCALARS),
        _ => {
            let sizes = if vector_bytes.is_empty() || dice.chance(20) { &VECTOR_BYTES[..4] } else { vector_bytes };
            let vectors: Vec<Type> = vectors_of(dice.pick(sizes)).collect();
            palette.extend((0..3).map(|_| dice.pick(&vectors)));
        }
    }
    palette
}

fn signature(dice: &mut Dice, palette: &[Type]) -> Signature {
    let list = |dice: &mut Dice, counts: &[u32]| {
        let count = dice.pick(counts);
        let mut param = || match AbiParam::new(dice.pick(palette)) {
            param if [I8, I16].contains(&param.value_type) => dice.pick(&[param, param.uext(), param.sext()]),
            param => param,
        };
        (0..count).map(|_| param()).collect()
    };
    Signature {
        params: list(dice, &[0, 1, 2, 3, 5, 9, 20]),
        returns: list(dice, &[0, 1, 1, 1, 2, 5]),
        variadic_after: None,
    }
}

/// A function that `recurses` calls itself as often as the low bits of its last parameter say.
fn fill(
    func: &mut Function,
    dice: &mut Dice,
    around: &Surroundings,
    budget: i32,
    recurses: bool,
    unnamed: &[AbiParam],
) {
    let (mut body, mut params) = Body::start(func, dice);
    let (depth, callees) = (params.last().copied().filter(|_| recurses), &around.callees);
    body.catcher = params.pop_if(|_| body.b.func.name == THROWER);
    (body.palette, body.callees, body.budget, body.pool) = (around.palette.into(), callees.clone(), budget, params);
    (body.service, body.can_catch) = (around.service, around.has_thrower);
    let base = body.symbol_address(MEMORY);
    // Functions disagree about which half is in which scope, as an inliner must allow for.
    for (half, scope) in (0..).zip(body.dice.pick(&[[0, 0], [0, 0], [1, 2], [2, 1]])) {
        let base = body.b.ins().iadd_imm(base, (half * MEMORY_BYTES / 2).into());
        body.areas.push(Area { base, size: MEMORY_BYTES / 2, align: ALIGN, scope });
    }
    if !unnamed.is_empty() {
        body.read_unnamed(unnamed);
    }
    (0..body.dice.pick(&[0, 0, 1, 2])).for_each(|_| body.add_slot());
    // Many variables live from start to end, which makes for register pressure.
    for _ in 0..body.dice.pick(&[1, 2, 3, 4, 8, 12, 16, 36]).min(2 * budget) {
        let ty = body.any_type();
        let ty = if body.dice.chance(15) { ty.as_mask() } else { ty };
        let (variable, first) = (body.b.declare_var(ty), body.exact_value(ty));
        body.b.def_var(variable, first);
        body.variables.push((variable, ty));
    }
    while body.budget > 0 {
        body.statement(0);
    }
    // So every function is within reach of `main`.
    if let Some(last) = callees.last().filter(|last| body.b.func.callees.values().all(|callee| callee.name != last.0)) {
        body.call_to(last.clone(), false).into_iter().for_each(|result| body.output(result));
    }
    body.output_variables(usize::MAX);
    if let Some(depth) = depth {
        body.recurse(depth);
    }
    body.leave();
    body.b.finalize();
}

impl Body<'_> {
    /// Finds the arguments as `va_arg` does.
    fn read_unnamed(&mut self, unnamed: &[AbiParam]) {
        let mut next = self.b.ins().varargs_addr(I32);
        for ty in unnamed.iter().map(|param| param.value_type) {
            let mut at = self.b.ins();
            let raised = at.iadd_imm(next, i64::from(ty.bytes()) - 1);
            let aligned = at.op_imm(Opcode::Band, raised, -i64::from(ty.bytes()));
            let value = at.load(ty, MemFlags::trusted(ty.bytes()), aligned, 0);
            next = at.iadd_imm(aligned, ty.bytes().into());
            self.output(value);
        }
    }

    fn statement(&mut self, depth: u32) {
        self.budget -= 1;
        let ty = self.any_type();
        match self.dice.below(if depth < 3 { 100 } else { 80 }) {
            0..=7 => {
                let tree = self.tree(ty, 2);
                self.pool.push(tree);
                self.keep_last();
            }
            8..=39 => {
                (0..self.dice.between(1, 4)).for_each(|_| self.compute());
                self.keep_last();
            }
            40..=51 => self.assign(),
            52 | 53 => self.walk(ty),
            // Loads that widen into these have forms of their own.
            54 => {
                let packed = I16.with_lanes(self.dice.pick(&[2, 4]));
                self.walk(packed);
            }
            55..=69 => {
                let plain = self.dice.pick(&[Opcode::Load, Opcode::Store]);
                let opcode = if self.dice.chance(40) { plain } else { self.dice.pick(&Body::accesses_of(ty)) };
                let is_guarded = self.dice.chance(if ty.is_vector() { 40 } else { 10 });
                let loaded = self.access(opcode, ty, is_guarded);
                self.pool.extend(loaded);
            }
            70 | 71 if self.can_catch => self.use_machine(),
            70..=74 => self.call(),
            75 => self.copy_or_fill(),
            76 => {
                let (ty, kind) = (self.dice.pick(&ATOMIC_TYPES), self.dice.below(ATOMIC_KINDS as u32));
                let old = self.atomic(ty, kind as usize);
                self.pool.extend(old);
            }
            77 if self.dice.chance(40) => self.rare_trap(),
            77 if self.dice.chance(50) => self.use_machine(),
            77 => self.oddity(),
            78 | 79 if ty.is_float() => {
                let integers = [(); 3].map(|()| self.value(ty.as_int()));
                let result = self.fast_arithmetic(ty, integers);
                self.output(result);
            }
            78..=88 => self.branch(depth),
            89 | 90 => self.switch(depth),
            91 | 92 => self.tangle(depth),
            _ => self.counted_loop(depth),
        }
    }

    /// Makes the latest value matter, most of the time.
    fn keep_last(&mut self) {
        let Some(&last) = self.pool.last() else { return };
        let ty = self.type_of(last);
        let variables: Vec<_> = self.variables.iter().filter(|it| it.1 == ty).map(|it| it.0).collect();
        match self.dice.below(4) {
            0 => {}
            1 | 2 if !variables.is_empty() => {
                let exact = self.exact(last);
                self.b.def_var(self.dice.pick(&variables), exact);
            }
            _ => self.output(last),
        }
    }

    fn assign(&mut self) {
        let (variable, ty) = self.dice.pick(&self.variables);
        let mut value = self.exact_value(ty);
        if ty.is_int() && self.dice.chance(60) {
            let old = self.b.use_var(variable);
            value = self
                .b
                .ins()
                .op(self.dice.pick(&[Opcode::Iadd, Opcode::Iadd, Opcode::Bxor, Opcode::Isub]), &[old, value]);
        }
        self.b.def_var(variable, value);
    }

    /// A few statements, whose values do not outlive them.
    fn scope(&mut self, depth: u32) {
        let outer = self.pool.len();
        for _ in 0..self.dice.pick(&[0, 1, 1, 2, 3, 6]).min(self.budget.max(1)) {
            self.statement(depth + 1);
        }
        self.pool.truncate(outer);
    }

    fn blocks<const N: usize>(&mut self) -> [Block; N] {
        [(); N].map(|()| self.b.create_block())
    }

    fn arm(&mut self, block: Block, next: Block, depth: u32) {
        self.b.switch_to_block(block);
        self.b.func.blocks[block].cold = self.dice.chance(5);
        self.scope(depth);
        if self.dice.chance(4) {
            self.output_variables(2);
            self.leave();
        } else {
            self.b.ins().jump(next, &[]);
        }
    }

    fn branch(&mut self, depth: u32) {
        let [then, otherwise, join] = self.blocks();
        let has_else = self.dice.chance(50);
        let otherwise = if has_else { otherwise } else { join };
        while self.dice.chance(20) {
            let ([next], condition) = (self.blocks(), self.condition());
            self.b.ins().brif(condition, next, &[], self.dice.pick(&[then, otherwise]), &[]);
            self.b.switch_to_block(next);
        }
        let condition = self.condition();
        let branch = self.b.ins().brif(condition, then, &[], otherwise, &[]);
        if self.dice.chance(10) {
            self.b.func[branch].payload = Payload::Percent(self.dice.below(101) as u8);
        }
        self.arm(then, join, depth);
        if has_else {
            self.arm(otherwise, join, depth);
        }
        self.b.switch_to_block(join);
    }

    fn jump_table(&mut self, targets: &[Block]) {
        let (any, cases) = (self.value(I32), self.dice.pick(&[0, 1, 3, 4, 8, 17]));
        // So long a table needs another form on Thumb-2.
        let is_huge = self.dice.below(1000) == 0;
        let (cases, mask) = if is_huge { (17_000, 0x3fff) } else { (cases, self.dice.pick(&[3, 7, 15, -1])) };
        let index = self.b.ins().op_imm(Opcode::Band, any, mask);
        let mut edges = (0..=cases).map(|_| Edge::new(self.dice.pick(targets), &[])).collect::<Vec<_>>();
        self.b.ins().br_table(index, edges.remove(0), edges);
    }

    fn switch(&mut self, depth: u32) {
        let targets: [Block; 4] = self.blocks();
        self.jump_table(&targets);
        for index in 0..3 {
            let next = targets[if self.dice.chance(25) { index + 1 } else { 3 }];
            self.arm(targets[index], next, depth);
        }
        self.b.switch_to_block(targets[3]);
    }

    /// Blocks that branch to each other at random, until their fuel runs out.
    fn tangle(&mut self, depth: u32) {
        let (targets, [exit]) = (self.blocks::<3>(), self.blocks());
        let (fuel, full) = (self.b.declare_var(I32), self.b.ins().iconst(I32, self.dice.between(1, 7).into()));
        self.b.def_var(fuel, full);
        self.branch_among(&targets);
        for block in targets {
            self.b.switch_to_block(block);
            self.scope(depth + 1);
            let ([next], left) = (self.blocks(), self.b.use_var(fuel));
            let left = self.b.ins().iadd_imm(left, -1);
            self.b.def_var(fuel, left);
            self.b.ins().brif(left, next, &[], exit, &[]);
            self.b.switch_to_block(next);
            self.branch_among(&targets);
        }
        self.b.switch_to_block(exit);
    }

    fn branch_among(&mut self, targets: &[Block]) {
        if self.dice.chance(20) {
            return self.jump_table(targets);
        }
        let condition = self.condition();
        self.b.ins().brif(condition, self.dice.pick(targets), &[], self.dice.pick(targets), &[]);
    }

    /// A loop of a few iterations, anywhere in the range of its counter, which may wrap on the way.
    fn counted_loop(&mut self, depth: u32) {
        use IntCC::*;
        let ty = self.int_type();
        let step = self.dice.pick(&[1, 1, 1, 1, -1, -1, 2, 3, -3, 4]);
        let first = if self.dice.chance(50) { self.b.ins().iconst(ty, 0) } else { self.value(ty) };
        let trips = if self.dice.chance(30) {
            self.b.ins().iconst(ty, self.dice.between(1, 9).into())
        } else {
            let any = self.value(ty);
            self.b.ins().op_imm(Opcode::Band, any, if depth == 0 { 15 } else { 3 })
        };
        let (tests_first, [header, body, latch, exit]) = (self.dice.chance(50), self.blocks());
        let ordered = self.dice.pick(&[SignedLessThan, UnsignedLessThan]);
        let ordered = if step < 0 { ordered.swap_args() } else { ordered };
        let cc = if self.dice.chance(35) { NotEqual } else { ordered };
        let mut at = self.b.ins();
        let trips = if tests_first { trips } else { at.op_imm(Opcode::Umax, trips, (cc == NotEqual).into()) };
        let distance = at.imul_imm(trips, step);
        let (end, counter) = (at.iadd(first, distance), self.b.declare_var(ty));
        self.b.def_var(counter, first);
        let test = |body: &mut Self, then| {
            let index = body.b.use_var(counter);
            let goes_on = body.b.ins().icmp(cc, index, end);
            body.b.ins().brif(goes_on, then, &[], exit, &[]);
        };
        self.b.ins().jump(header, &[]);
        self.b.switch_to_block(header);
        if tests_first {
            test(self, body);
            self.b.switch_to_block(body);
        }
        let (outer, index) = (self.pool.len(), self.b.use_var(counter));
        self.pool.push(index);
        self.scope(depth);
        if self.dice.chance(20) {
            let ([rest], condition) = (self.blocks(), self.condition());
            self.b.ins().brif(condition, self.dice.pick(&[latch, exit]), &[], rest, &[]);
            self.b.switch_to_block(rest);
        }
        self.assign();
        self.pool.truncate(outer);
        self.b.ins().jump(latch, &[]);
        self.b.switch_to_block(latch);
        let next = self.b.ins().iadd_imm(index, step);
        self.b.def_var(counter, next);
        if tests_first {
            _ = self.b.ins().jump(header, &[])
        } else {
            test(self, header)
        }
        self.b.switch_to_block(exit);
        self.pool.push(self.b.use_var(counter));
    }

    fn rare_trap(&mut self) {
        let (ty, code) = (self.int_type(), TrapCode(self.dice.between(1, 5) as u8));
        let any = self.value(ty);
        let mut at = self.b.ins();
        let mixed = at.op_imm(Opcode::Bxor, any, 5);
        if self.dice.chance(50) {
            let few = at.op_imm(Opcode::Band, mixed, 15);
            at.trapz(few, code);
        } else {
            let is_rare = at.icmp_imm(IntCC::UnsignedLessThan, mixed, 3);
            at.trapnz(is_rare, code);
        }
    }

    /// What front ends seldom write, but may.
    fn oddity(&mut self) {
        let word = self.value(I32);
        match self.dice.below(4) {
            0 => _ = self.b.ins().nop(),
            1 => _ = self.b.ins().alias_domain(self.dice.below(3) as u16),
            2 => {
                let started = self.b.ins().loop_start(word);
                let lessened = self.b.ins().loop_dec(started, self.dice.pick(&[0, 1, 4, 1000]));
                self.output(lessened);
            }
            _ => {
                let ([never, rest], mut at) = (self.blocks(), self.b.ins());
                let square = at.imul(word, word);
                let second_bit = at.op_imm(Opcode::Band, square, 2);
                at.brif(second_bit, never, &[], rest, &[]);
                self.b.switch_to_block(never);
                self.b.ins().unreachable();
                self.b.switch_to_block(rest);
            }
        }
    }

    fn call(&mut self) {
        if !self.callees.is_empty() {
            let callee = self.dice.pick(&self.callees);
            let results = self.call_to(callee, false);
            self.pool.extend(results);
            self.keep_last();
        }
    }

    fn call_to(&mut self, (name, signature): (String, Signature), is_tail: bool) -> Vec<Value> {
        let args: Vec<Value> = signature.params.iter().map(|param| self.exact_value(param.value_type)).collect();
        let callee = self.b.func.import_function(name, signature);
        let signature = self.b.func.callees[callee].signature;
        let address = self.dice.chance(25).then(|| self.opaque_address(callee));
        let mut at = self.b.ins();
        let call = match (address, is_tail) {
            (None, false) => at.call(callee, &args),
            (None, true) => at.return_call(callee, &args),
            (Some(address), false) => at.call_indirect(signature, address, &args),
            (Some(address), true) => at.return_call_indirect(signature, address, &args),
        };
        self.b.inst_results(call).to_vec()
    }

    /// The address of a function, by a way that the optimizer cannot see through.
    fn opaque_address(&mut self, callee: looplift::ir::FuncRef) -> Value {
        let slot = self.b.create_sized_stack_slot(looplift::ir::StackSlotData { size: 4, log2_align: 2 });
        let (flags, mut at) = (MemFlags::trusted(4).with(looplift::ir::Facts::VOLATILE), self.b.ins());
        let (place, address) = (at.stack_addr(I32, slot, 0), at.func_addr(I32, callee));
        at.store(flags, address, place, 0);
        at.load(I32, flags, place, 0)
    }

    fn output_variables(&mut self, most: usize) {
        for (variable, _) in self.variables.clone().into_iter().take(most) {
            let value = self.b.use_var(variable);
            self.output(value);
        }
    }

    fn recurse(&mut self, depth: Value) {
        let ([again, done], own) = (self.blocks(), self.b.func.signature.clone());
        let left = self.b.ins().op_imm(Opcode::Band, depth, 3);
        self.b.ins().brif(left, again, &[], done, &[]);
        self.b.switch_to_block(again);
        let mut args: Vec<Value> = own.params.iter().map(|param| self.exact_value(param.value_type)).collect();
        args.pop();
        args.push(self.b.ins().iadd_imm(left, -1));
        let callee = self.b.func.import_function(self.b.func.name.clone(), own);
        if self.dice.chance(50) {
            self.b.ins().return_call(callee, &args);
        } else {
            let call = self.b.ins().call(callee, &args);
            let results = self.b.inst_results(call).to_vec();
            self.b.ins().return_(&results);
        }
        self.b.switch_to_block(done);
    }

    fn leave(&mut self) {
        if let Some(catcher) = self.catcher.filter(|_| self.dice.chance(70)) {
            let result = self.value(I32);
            self.b.ins().unwind(catcher, result);
            return;
        }
        let returns = self.b.func.signature.returns.clone();
        let alike = self.callees.iter().find(|(_, callee)| callee.returns == returns).cloned();
        match alike {
            Some(callee) if self.dice.chance(50) => _ = self.call_to(callee, true),
            _ if self.dice.chance(2) => _ = self.b.ins().trap(TrapCode(9)),
            _ => {
                let values: Vec<Value> = returns.iter().map(|result| self.exact_value(result.value_type)).collect();
                self.b.ins().return_(&values);
            }
        }
    }
}
