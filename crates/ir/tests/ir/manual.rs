//! Keeps `docs/ir.md` true.

use std::fmt::Write;

use looplift_ir::{Format, Opcode, Typing, text};

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/ir.md");
const MARK: &str = "<!-- What follows is written by `LOOPLIFT_BLESS=1 cargo test -p looplift-ir manual`. -->\n";

fn operands(opcode: Opcode) -> &'static str {
    use Format::*;
    match opcode.format() {
        Effect | Nullary => "",
        Sink | Unary | Convert | UnaryPair => " x",
        Sink2 | Binary | BinaryPair => " x, y",
        Sink3 | Ternary => " x, y, z",
        Quaternary => " x, y, z, w",
        Marker | IntConst | F32Const | F64Const => " n",
        VectorConst => " [lanes]",
        UnaryImm => " x, n",
        BinaryImm => " x, y, n",
        Shuffle => " x, y, [bytes]",
        IntCompare | FloatCompare => " cond x, y",
        Load if opcode != Opcode::LoadLine => " address+n if guard",
        Load | LoadMany => " address+n",
        Store => " x, address+n if guard",
        StoreMany => " x, y, .., address+n",
        Gather => " base+n, indices if guard",
        Scatter => " x, base+n, indices if guard",
        AtomicLoad => " address",
        AtomicStore => " x, address",
        AtomicRmw => " op address, x",
        AtomicCas => " address, expected, x",
        StackAddr => " ss0+n",
        SymbolAddr => " gv0",
        FuncAddr => " fn0",
        Call => " fn0(args)",
        CallIndirect => " sig0, address(args)",
        Return => " values",
        Jump => " block1(args)",
        Brif => " x, block1, block2",
        BrTable => " x, default, [cases]",
        Trap => " code",
        CondTrap => " x, code",
        BinaryTrap => " x, y, code",
    }
}

fn result(typing: Typing) -> &'static str {
    use Typing::*;
    match typing {
        Void => "",
        Call => "by the signature",
        Same | Shift | Select | MaskSelect | Align | InsertLane => "the same",
        Compare => "`i8`, or integer lanes",
        MaskCompare => "its mask",
        Overflow => "the same, and `i8`",
        Test => "`i8`",
        Lane => "a lane",
        Widen => "half the lanes, twice as wide",
        Narrow => "twice the lanes, half as wide",
        AsInt => "integer lanes",
        Accumulate => "as `x`",
        Split => "two of half the width",
        Concat => "twice the width",
        Given | Extend | Reduce | ToInt | ToFloat | Bitcast | Splat | ToMask | ToScalar => "`T`",
    }
}

#[test]
fn the_opcode_reference_is_up_to_date() {
    let manual = std::fs::read_to_string(PATH).unwrap();
    let mut expected = format!("{}{MARK}\n", manual.split(MARK).next().unwrap());
    expected += "| Instruction | Works on | Gives | Meaning |\n|---|---|---|---|\n";
    for &opcode in Opcode::ALL {
        let gives = match opcode {
            Opcode::F32const => "`f32`",
            Opcode::F64const => "`f64`",
            _ => result(opcode.typing()),
        };
        let is_typeless =
            opcode.lanes() == looplift_ir::Lanes::Any && matches!(opcode.typing(), Typing::Void | Typing::Call);
        let (suffix, class) =
            (if gives == "`T`" { ".T" } else { "" }, if is_typeless { "" } else { opcode.lanes().description() });
        let (name, meaning) = (opcode.name(), opcode.description());
        writeln!(expected, "| `{name}{suffix}{}` | {class} | {gives} | {meaning} |", operands(opcode)).unwrap();
    }
    if std::env::var_os("LOOPLIFT_BLESS").is_some() {
        return std::fs::write(PATH, expected).unwrap();
    }
    assert!(manual == expected, "run `LOOPLIFT_BLESS=1 cargo test -p looplift-ir manual`");
}

#[test]
fn the_examples_are_valid_and_their_run_lines_hold() {
    let manual = std::fs::read_to_string(PATH).unwrap();
    let mut runs = 0;
    for example in manual.split("```clif\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
        let file = text::parse_file(example).unwrap_or_else(|error| panic!("{error} in\n{example}"));
        let mut interpreter = looplift_ir::interpreter::Interpreter::new(&file.module).unwrap();
        for (func, comments) in file.module.functions.iter().zip(&file.comments) {
            for run in comments.iter().filter_map(|comment| text::parse_run(comment.text, &func.signature).unwrap()) {
                run.check(&interpreter.call(&func.name, &run.args).unwrap()).unwrap();
                runs += 1;
            }
        }
    }
    assert!(runs > 0);
}
