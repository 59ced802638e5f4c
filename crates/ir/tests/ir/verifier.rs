use looplift_ir::entity::EntityRef;
use looplift_ir::types::I8;
use looplift_ir::{Block, Function, Inst, Payload, Value, text, verify};

use crate::{module, source};

#[test]
fn ill_typed_and_ill_formed_text_is_refused() {
    for (body, expected) in [
        ("v3 = iadd v0, v1\n return", "v1 has type i8, where i32 is needed"),
        ("v3 = uextend.i8 v0\n return", "it cannot give i8 from i32"),
        ("v3 = isplit v1\n return", "2 result(s)"),
        ("v3 = swiden_low v2\n v4 = swiden_low v3\n return", "no type for its result on i64x2"),
        ("v3 = extractlane v2, 4\n return", "i32x4 has no lane 4"),
        ("v3 = sdot v1, v2, v2\n return", "i8 cannot accumulate the lanes of i32x4"),
        ("v3 = load.i32x4 v0 if v1\n return", "where m32x4 is needed"),
        ("v3 = uload16.i16 v0\n return", "lanes of more than 16 bits"),
        ("v3 = varargs_addr.i32\n return", "not variadic"),
        ("ss0 = explicit_slot 4 | v3 = stack_addr.i32 ss0+5\n return", "offset 5 is outside ss0"),
        ("ss0 = explicit_slot 0x20000000 | return", "stack slots are limited"),
        ("fn0 = %g() -> i8 | return_call fn0()", "the callee must return what this function returns"),
        ("sig0 = (m8x16) | return", "m8x16 cannot be passed"),
        ("return v0", "the signature has 0 returned value(s), not 1"),
        ("nop", "must end with a terminator"),
        ("return\n return", "more instructions follow"),
        ("jump block0(v0, v1, v2)", "no edge may lead to the entry"),
        ("jump block1\n block1(v3: i32): return", "block1 takes 1 arguments, not 0"),
        ("v3 = ineg v4\n v4 = ineg v0\n return", "v4 is used before it is defined"),
        (
            "brif v0, block1, block2\n block1: v3 = ineg v0\n jump block2\n block2: trapz v3, user1\n return",
            "not on every path",
        ),
    ] {
        let error = text::parse(&source("(i32, i8, i32x4)", body)).unwrap_err().message;
        assert!(error.contains(expected), "{body}: {error}");
    }
}

#[test]
fn what_only_the_api_can_build_is_refused() {
    type Edit = fn(&mut Function);
    let edits: [(Edit, &str); 8] = [
        (|func| func.layout.clear(), "at least one block"),
        (|func| func.layout.push(Block::new(9)), "belongs to another function"),
        (|func| func.layout.push(Block::new(0)), "in the layout twice"),
        (|func| func[Inst::new(0)].args[0] = Value::new(99), "v99 is not defined"),
        (|func| func[Inst::new(0)].payload = Payload::Int(1), "not the kind of payload"),
        (|func| func[Inst::new(0)].ty = I8, "it cannot give i8"),
        (|func| func.replace_value(Value::new(1), Value::new(0)), "aliases were not resolved"),
        (|func| func.blocks[Block::new(0)].insts.insert(0, Inst::new(0)), "in the function twice"),
    ];
    for (edit, expected) in edits {
        let mut func = module("(i32) -> i32", "v1 = ineg v0\n return v1").functions.remove(0);
        edit(&mut func);
        let error = verify(&func).unwrap_err();
        assert!(error.message.contains(expected), "{error} in {func}");
    }
}
