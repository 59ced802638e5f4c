use crate::{DOT, GCD, Shell};

const LLVM: &str = "define i32 @add(i32 %a, i32 %b) {\n  %sum = add i32 %a, %b\n  ret i32 %sum\n}\n";

#[test]
fn ordinary_files_compile_as_clean_ones_do() {
    let shell = Shell::with(&[]);
    let compile = |name: &str, text: &str| {
        shell.write(name, text);
        shell.succeed(&format!("looplift compile '{name}' --cpu cortex-m4 -o out.o"));
        shell.read("out.o")
    };
    for (extension, clean) in [("clif", GCD), ("ll", LLVM)] {
        let (name, expected) = (format!("a.{extension}"), compile(&format!("clean.{extension}"), clean));
        let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        for text in [&windows, &clean.replace("  ", "\t"), clean.trim_end(), &format!("; größe 大\n{clean}")] {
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
