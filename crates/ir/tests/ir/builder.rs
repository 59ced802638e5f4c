use looplift_ir::interpreter::Interpreter;
use looplift_ir::types::I32;
use looplift_ir::{DataValue, Function, FunctionBuilder, InstBuilder, Module, OpcodeBuilder, Signature};

/// A block that sets one variable to another plus a number, and branches on a bit of the result.
struct Step {
    to: usize,
    from: usize,
    addend: i32,
    successors: [usize; 2],
}

const VARIABLES: usize = 3;
const FUEL: i32 = 20;

fn simulate(steps: &[Step]) -> i32 {
    let (mut variables, mut at) = ([0; VARIABLES], 0);
    for _ in 0..FUEL {
        let step = &steps[at];
        variables[step.to] = variables[step.from] + step.addend;
        at = step.successors[(variables[step.to] & 1) as usize];
    }
    variables[0]
}

fn build(steps: &[Step]) -> Function {
    let mut func = Function::new("f", Signature::new(&[I32], &[I32]));
    let mut b = FunctionBuilder::new(&mut func);
    let (variables, fuel) = ([(); VARIABLES].map(|()| b.declare_var(I32)), b.declare_var(I32));
    let blocks: Vec<_> = steps.iter().map(|_| b.create_block()).collect();
    let (entry, exit) = (b.create_block(), b.create_block());
    b.append_block_params_for_function_params(entry);
    b.switch_to_block(entry);
    b.def_var(fuel, b.block_params(entry)[0]);
    b.ins().jump(blocks[0], &[]);
    b.switch_to_block(exit);
    let result = b.use_var(variables[0]);
    b.ins().return_(&[result]);
    for (step, &block) in steps.iter().zip(&blocks).rev() {
        b.switch_to_block(block);
        let (old, left, choice) = (b.use_var(variables[step.from]), b.use_var(fuel), b.create_block());
        let (new, left) = (b.ins().iadd_imm(old, step.addend.into()), b.ins().iadd_imm(left, -1));
        b.def_var(variables[step.to], new);
        b.def_var(fuel, left);
        b.ins().brif(left, choice, &[], exit, &[]);
        b.switch_to_block(choice);
        let bit = b.ins().op_imm(looplift_ir::Opcode::Band, new, 1);
        b.ins().brif(bit, blocks[step.successors[1]], &[], blocks[step.successors[0]], &[]);
    }
    b.finalize();
    func
}

#[test]
fn variables_hold_their_values_in_any_control_flow() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let count = rng.usize(1..9);
        let mut step = || Step {
            to: rng.usize(..VARIABLES),
            from: rng.usize(..VARIABLES),
            addend: rng.i32(..100).rem_euclid(100),
            successors: [rng.usize(..count), rng.usize(..count)],
        };
        let steps: Vec<Step> = (0..count).map(|_| step()).collect();
        let module = Module { functions: vec![build(&steps)], data: Vec::new() };
        let results = Interpreter::new(&module).unwrap().call("f", &[DataValue::int(I32, FUEL.into())]);
        assert_eq!(results, Ok(vec![DataValue::int(I32, simulate(&steps).into())]), "{module}");
    }
}

#[test]
fn a_long_chain_gets_parameters_only_where_assignments_merge() {
    let count = 20_000;
    let steps: Vec<_> =
        (0..count).map(|at| Step { to: 1, from: 0, addend: 1, successors: [(at + 1) % count; 2] }).collect();
    let func = build(&steps);
    // The function's own, and the fuel at the head of the loop.
    assert_eq!(func.blocks.values().map(|block| block.params.len()).sum::<usize>(), 2);
}
