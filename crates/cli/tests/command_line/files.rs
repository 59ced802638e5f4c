use crate::{DOT, GCD, Shell, repository};

const LLVM: &str = "define i32 @add(i32 %a, i32 %b) {\n  %sum = add i32 %a, %b\n  ret i32 %sum\n}\n";
const WAT: &str = "(module\n  ;; Adds.\n  (func (export \"add\") (param i32 i32) (result i32)\n  (i32.add (local.get 0) (local.get 1))))\n";

#[test]
fn ordinary_files_compile_as_clean_ones_do() {
    let shell = Shell::with(&[]);
    let compile = |name: &str, text: &str| {
        shell.write(name, text);
        shell.succeed(&format!("looplift compile '{name}' --cpu cortex-m4 -o out.o"));
        shell.read("out.o")
    };
    for (extension, clean) in [("clif", GCD), ("ll", LLVM), ("wat", WAT)] {
        let (name, expected) = (format!("a.{extension}"), compile(&format!("clean.{extension}"), clean));
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let commented = format!(";; größe 大\n{clean}");
        for text in [&windows, &clean.replace("  ", "\t"), clean.trim_end(), &commented, &commented.replace('\n', "\r")]
        {
            assert!(compile(&name, text) == expected, "{text}");
        }
        for name in [&name.to_uppercase(), "no extension", "größe.txt"] {
            assert!(compile(name, clean) == expected, "{name}");
        }
        shell.succeed(&format!("looplift compile - --cpu cortex-m4 < {name} > piped.o"));
        assert!(shell.read("piped.o") == expected);
    }
}

#[test]
fn debug_information_and_an_older_clang_change_nothing() {
    let shell = Shell::with(&[("dot.c", include_str!("dot.c")), ("old.ll", include_str!("dot-clang19.ll"))]);
    let compile = |file: &str| shell.succeed(&format!("looplift compile {file} --cpu cortex-m55 --emit asm"));
    let translate = |source: &str, flags: &str| {
        let target = "--target=thumbv8.1m.main-none-eabihf -mcpu=cortex-m55 -ffreestanding -w";
        shell.succeed(&format!("clang-22 {target} {flags} -S -emit-llvm {source} -o new.ll"));
        compile("new.ll")
    };
    assert_eq!(compile("old.ll"), translate("dot.c", "-O1"));
    let features = repository().join("crates/cli/tests/llvm/features.c").display().to_string();
    assert!(translate(&features, "-O1 -g") == translate(&features, "-O1"));
}

#[test]
fn input_past_a_limit_is_refused_within_bounds() {
    let (shell, deep) =
        (Shell::with(&[]), |open: &str, core: &str, close: &str| open.repeat(20_000) + core + &close.repeat(20_000));
    let function = |declaration: &str| format!("function %f() {{\n{declaration}\nblock0:\nreturn\n}}");
    let doublings: String = (0..60).map(|n| format!("%t{} = type {{%t{n}, %t{n}}}\n", n + 1)).collect();
    let globals: String = (0..9).map(|n| format!("@g{n} = global [200000000 x i8] zeroinitializer\n")).collect();
    for (name, text, message) in [
        ("frame.clif", function("ss0 = explicit_slot 4000000000"), "stack slots are limited"),
        ("call.clif", function(&format!("sig0 = ({}i32)", "i32, ".repeat(40_000))), "limited to 32768 values"),
        ("data.clif", "data %d size(4000000000) {}".into(), "data is limited"),
        ("type.ll", format!("@g = global {} zeroinitializer", deep("[1 x ", "i8", "]")), "at most 128 deep"),
        ("constant.ll", format!("@g = global i32 {}", deep("add (i32 ", "1", ", i32 1)")), "at most 128 deep"),
        ("cycle.ll", "%t = type {%t}\n@g = global %t zeroinitializer".into(), "at most 128 deep"),
        (
            "parts.ll",
            format!("%t0 = type {{i8}}\n{doublings}define void @f(%t28 %a) {{ ret void }}"),
            "4096 scalar parts",
        ),
        ("data.ll", globals, "data is limited"),
        ("memory.wat", "(module (memory 65536))".into(), "the limit is 32767"),
        ("table.wat", "(module (table 4000000000 funcref))".into(), "the limit is 1048576"),
    ] {
        shell.write(name, text);
        shell.fail(&format!("ulimit -v 500000; ulimit -t 10; looplift compile {name} --cpu cortex-m4"), 1, &[message]);
    }
}

#[test]
fn too_many_instructions_are_refused_within_bounds() {
    let products: String = (0..1000).map(|n| format!("%v{n} = mul i4096 %x, %x\n")).collect();
    let mut files =
        vec![("long.ll", format!("define void @f(i4096 %x) {{\n{products}ret void\n}}"), "at most 8388608")];
    // No line of CLIF makes many instructions, so reading that many takes an optimized build.
    if std::env::var_os("LOOPLIFT_FULL").is_some() {
        let text = format!("function %f() {{\nblock0:\n{}return\n}}", "nop\n".repeat(1 << 24));
        files.push(("long.clif", text, "limited to 16777216 instructions"));
    }
    let shell = Shell::with(&[]);
    for (name, text, message) in files {
        shell.write(name, text);
        shell.fail(&format!("ulimit -v 4000000; ulimit -t 60; looplift compile {name} --cpu cortex-m4"), 1, &[message]);
    }
}

#[test]
fn other_files_get_the_cause_and_the_fix() {
    let shell = Shell::with(&[("a.c", "int f(void) { return 1; }")]);
    shell.succeed("clang-22 --target=hexagon -c -emit-llvm a.c -o a.bc && clang-22 --target=aarch64 -S -emit-llvm a.c");
    shell.write("latin.clif", b"\n; gr\xf6\xdfe");
    shell.write("wide.clif", b"\xff\xfe;\0");
    shell.succeed("truncate -s 2G huge.clif");
    for (file, message) in [
        ("a.c", "-S -emit-llvm"),
        ("a.bc", "llvm-dis"),
        ("a.ll", "aarch64"),
        ("latin.clif", "latin.clif:2:5"),
        ("wide.clif", "UTF-16"),
        ("huge.clif", "larger than 1 GiB"),
        ("absent.clif", "cannot read absent.clif"),
    ] {
        shell.fail(&format!("ulimit -v 1000000; looplift compile {file} --cpu hexagonv66"), 1, &[message]);
    }
}

#[test]
fn errors_quote_their_line_and_leave_the_output_alone() {
    let (unknown, mistyped) = (GCD.replace("urem", "uerm"), GCD.replace("block1(v3, v4)", "block1(v3)"));
    let shell =
        Shell::with(&[("a.clif", &unknown), ("b.clif", &mistyped), ("c.ll", &LLVM.replace("add i32", "plus i32"))]);
    shell.write("out.o", "precious");
    shell.fail("looplift compile a.clif --cpu cortex-m4 -o out.o", 1, &["a.clif:9:10", "v4 = uerm v2, v3", "^^^^"]);
    shell.fail("looplift compile b.clif --cpu cortex-m4 -o out.o", 1, &["b.clif:10:5", "brif v4"]);
    shell.fail("looplift compile c.ll --cpu cortex-m4 -o out.o", 1, &["c.ll:2:", "%sum = plus"]);
    assert_eq!(shell.read("out.o"), b"precious");
    assert_eq!(shell.succeed("ls -A"), "a.clif\nb.clif\nc.ll\nout.o\n");
}

#[test]
fn output_goes_through_links_and_devices() {
    let shell = Shell::with(&[("gcd.clif", GCD), ("real.o", "")]);
    shell.succeed(
        "ln -s real.o link.o && looplift compile gcd.clif --cpu cortex-m4 -o link.o && test -L link.o -a -s real.o",
    );
    shell.succeed(
        "mkfifo pipe; cat pipe > piped.o & looplift compile gcd.clif --cpu cortex-m4 -o pipe; wait; cmp piped.o real.o",
    );
    shell.fail("looplift compile gcd.clif --cpu cortex-m4 -o absent/out.o", 1, &["cannot write absent/out.o"]);
}

#[test]
fn any_number_of_threads_gives_the_same_output() {
    let module: String =
        (0..12).map(|n| [GCD, DOT][n % 2].replace("function %", &format!("function %n{n}_"))).collect();
    let module: Vec<_> = module.lines().filter(|line| !line.starts_with("te") && !line.starts_with("target")).collect();
    let shell = Shell::with(&[("many.clif", &module.join("\n"))]);
    for emit in ["obj", "asm"] {
        let compile = |jobs| format!("looplift compile many.clif --cpu cortex-m55 --emit {emit} -j{jobs} -o out{jobs}");
        shell.succeed(&format!("{} && {} && cmp out1 out5", compile(1), compile(5)));
    }
}

#[test]
fn the_context_register_must_be_reserved() {
    let source = "function %pin(i32) {\nblock0(v0: i32):\n set_pinned_reg v0\n return\n}";
    let shell = Shell::with(&[("pin.clif", source)]);
    for cpu in ["cortex-m4", "hexagonv66"] {
        shell.fail(&format!("looplift compile pin.clif --cpu {cpu}"), 1, &["`set_pinned_reg` needs the setting"]);
        shell.succeed(&format!("looplift compile pin.clif --cpu {cpu} --context-register"));
    }
}
