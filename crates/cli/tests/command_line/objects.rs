//! Objects as the platforms' own tools see them.

use crate::{GCD, Shell, assert_has};

/// `scale(n) = outside + inside + host(n) + *pointer + 1000 / (i64)n`.
const LIBRARY: &str = "
data %inside writable align(4) size(4) { i32 [20] }
data %pointer align(4) size(4) { 0: %outside+4 }
data %zeros writable size(100000) {}
function %scale(i32) -> i32 {
    gv0 = symbol %outside
    gv1 = symbol %inside
    gv2 = symbol %pointer
    fn0 = %host(i32) -> i32
block0(v0: i32):
    v1 = symbol_value.i32 gv0
    v2 = load.i32 v1
    v3 = symbol_value.i32 gv1
    v4 = load.i32 v3
    v5 = call fn0(v0)
    v6 = symbol_value.i32 gv2
    v7 = load.i32 v6
    v8 = load.i32 v7
    v9 = iconst.i64 1000
    v10 = uextend.i64 v0
    v11 = udiv v9, v10
    v12 = ireduce.i32 v11
    v13 = iadd v2, v4
    v14 = iadd v13, v5
    v15 = iadd v14, v8
    v16 = iadd v15, v12
    return v16
}";

/// Also counts the frames that the unwinder finds above `host`: `host`, `scale`, `main` and more.
const PROGRAM: &str = r#"
#include <stdio.h>
#include <unwind.h>
int outside[] = {1, 300}, scale(int), frames;
static _Unwind_Reason_Code count(struct _Unwind_Context *context, void *unused) { return frames++, _URC_NO_REASON; }
__attribute__((noinline)) int host(int n) { return _Unwind_Backtrace(count, 0), 4000 * n; }
int main(void) { int result = scale(2); printf("%d %d\n", result, frames >= 3); }
"#;

#[test]
fn a_shared_object_runs_and_unwinds_on_arm_linux() {
    let shell = Shell::with(&[("lib.clif", LIBRARY), ("main.c", PROGRAM)]);
    shell.succeed("looplift compile lib.clif --cpu cortex-a7 --pic --bundle-helpers");
    shell.succeed("ld.lld-22 -shared --fatal-warnings lib.o -o libscale.so");
    shell.succeed("arm-linux-gnueabihf-gcc -funwind-tables main.c -L. -lscale -Wl,--fatal-warnings -o main");
    assert_eq!(shell.succeed("qemu-arm -L /usr/arm-linux-gnueabihf -E LD_LIBRARY_PATH=. main"), "8821 1\n");
}

#[test]
fn a_shared_object_links_for_hexagon() {
    let shell = Shell::with(&[("lib.clif", LIBRARY)]);
    shell.succeed("looplift compile lib.clif --cpu hexagonv66 --pic && ld.lld-22 -shared -z text --fatal-warnings lib.o -o lib.so");
    assert_has(&shell.succeed("llvm-readelf-22 -r lib.so"), &["R_HEX_JMP_SLOT", "host", "R_HEX_32", "outside"]);
}

#[test]
fn helpers_are_imported_unless_they_are_bundled() {
    let shell = Shell::with(&[("lib.clif", LIBRARY)]);
    for (cpu, helper) in [("cortex-m3", "__aeabi_uldivmod"), ("hexagonv66", "__hexagon_udivdi3")] {
        let imports = |options| {
            shell.succeed(&format!("looplift compile lib.clif --cpu {cpu} {options} && llvm-nm-22 -uj lib.o"))
        };
        assert_eq!(imports(""), format!("{helper}\nhost\noutside\n"));
        assert_eq!(imports("--bundle-helpers"), "host\noutside\n");
        assert_eq!(imports("--bundle-helpers --explicit-traps"), "host\nlooplift_state\noutside\n");
    }
}

#[test]
fn arm_objects_describe_themselves() {
    let shell = Shell::with(&[("gcd.clif", GCD)]);
    let described = shell.succeed("looplift compile gcd.clif --cpu cortex-m55 && llvm-readelf-22 -A -s -u gcd.o");
    assert_has(&described, &["cortex-m55", "AAPCS VFP", "MVE", "$t", "Model: Compact"]);
}

#[test]
fn any_name_stays_a_name() {
    let names = ["r0", "a b", "größe", "x;y", "1st", "$d", "loop0", "p0.new", "<b>"];
    let function =
        |name| format!("function %\"{name}\"() noinline {{\nfn0 = %\"r0\"()\nblock0:\ncall fn0()\nreturn\n}}\n");
    let source = String::from("test compile\ntarget cortex-m4\ntarget hexagonv66\n") + &names.map(function).concat();
    let shell = Shell::with(&[("names.clif", &source)]);
    shell.succeed("looplift test --assemble names.clif");
    assert_has(&shell.succeed("looplift compile names.clif --cpu hexagonv66 && llvm-nm-22 -j names.o"), &names);
    assert_has(&shell.succeed("looplift explain names.clif --cpu hexagonv66 -o -"), &["&lt;b&gt;"]);
}

#[test]
fn a_name_that_assemblers_reserve_needs_an_object() {
    for (name, written) in [(".L0_1", ".L0_1"), (".text", ".text"), ("a\nb", r"a\0ab")] {
        let shell = Shell::with(&[(
            "a.clif",
            &format!("function %f() {{\nfn0 = %\"{written}\"()\nblock0:\ncall fn0()\nreturn\n}}"),
        )]);
        assert_has(&shell.succeed("looplift compile a.clif --cpu cortex-m4 && llvm-nm-22 -uj a.o"), &[name]);
        shell.fail("looplift compile a.clif --cpu cortex-m4 --emit asm", 1, &[name, "rename it"]);
    }
}
