use crate::{DOT, GCD, Shell, assert_has};

#[test]
fn bad_usage_names_what_would_work() {
    let shell = Shell::with(&[("gcd.clif", GCD)]);
    let refuse =
        |options: &str, messages: &[&str]| shell.fail(&format!("looplift compile gcd.clif {options}"), 2, messages);
    refuse("", &["--cpu cortex-m55"]);
    refuse("--cpu cortex-m0", &["lacks", "cortex-m3"]);
    refuse("--target thumbv6m-none-eabi", &["lacks", "cortex-m3"]);
    refuse("--cpu cortexm55", &["did you mean `cortex-m55`?"]);
    refuse("--target x86_64-unknown-linux-gnu", &["unsupported", "hexagon-unknown-none-elf"]);
    refuse("--target thumbv7em-none-eabihf --cpu hexagonv66", &["hexagon-unknown-none-elf", "cortex-m4"]);
    refuse("--target thumbv7m-none-eabihf --cpu cortex-m3", &["eabi"]);
    refuse("--cpu hexagonv66 --features +hxv", &["+hvx"]);
    refuse("--cpu cortex-m4 --disable-pass vectorise", &["vectorize"]);
    refuse("--cpu cortex-m4 -O3", &["0, 1, 2 and s"]);
    refuse("--cpu cortex-m4 -o gcd.clif", &["overwrite the input"]);
    shell.fail("looplift run gcd.clif --call 'gdc(1, 2)'", 2, &["did you mean `gcd`?"]);
    shell.fail("looplift run gcd.clif --call 'gcd(1)'", 2, &["2 value"]);
}

#[test]
fn triples_that_people_type_work() {
    let shell = Shell::with(&[("gcd.clif", GCD)]);
    for triple in
        ["thumbv8.1m.main-none-eabihf", "hexagon-unknown-qurt", "armv7-unknown-linux-gnueabihf", "thumbv7em-none-eabi"]
    {
        shell.succeed(&format!("looplift compile gcd.clif --target {triple}"));
    }
}

#[test]
fn run_gives_results_and_traps_everywhere() {
    let shell = Shell::with(&[("gcd.clif", GCD)]);
    for target in ["", "--cpu cortex-m3", "--cpu cortex-a7 -O0", "--cpu hexagonv73 --stack-limit --fuel"] {
        assert_eq!(
            shell.succeed(&format!("looplift run gcd.clif {target} --call 'gcd(12, 18)' --call 'gcd(7, 5)'")),
            "6\n1\n"
        );
        shell.fail(&format!("looplift run gcd.clif {target} --call 'gcd(1, 0)'"), 1, &["trap: int_divz"]);
    }
}

#[test]
fn a_hung_guest_ends_with_the_command() {
    let shell = Shell::with(&[("spin.clif", "function %spin() {\nblock0:\njump block1\nblock1:\njump block1\n}")]);
    let run = "TMPDIR=. looplift run spin.clif --cpu hexagonv66 --call 'spin()'";
    shell.fail(&format!("{run} --timeout 1"), 1, &["hung"]);
    shell.succeed(&format!(
        "{run} & children=/proc/$!/task/$!/children
        until [ $(wc -w < $children) = 2 ]; do sleep 0.1; done
        sleep 0.5; read qemu watchdog < $children; kill -KILL $!
        for try in $(seq 100); do grep -qs 'State:.[RS]' /proc/$qemu/status || exit 0; sleep 0.1; done
        kill -KILL $qemu; exit 1"
    ));
}

#[test]
fn a_missing_emulator_is_an_error() {
    let command = "PATH=${PATH%%:*} looplift test gcd.clif --cpu cortex-m4";
    Shell::with(&[("gcd.clif", GCD)]).fail(command, 1, &["`qemu-system-arm` is not installed", "0 passed, 1 failed"]);
}

#[test]
fn remarks_come_as_text_or_json() {
    let shell = Shell::with(&[("dot.clif", DOT)]);
    assert_eq!(shell.succeed("looplift compile dot.clif --cpu cortex-m55"), "");
    assert_has(&shell.succeed("looplift compile --remarks dot.clif --cpu cortex-m55"), &["remark: dot: vectorize: "]);
    let json = shell.succeed("looplift compile dot.clif --cpu cortex-m55 --remarks=json");
    let remarks: Vec<serde_json::Value> = json.lines().map(|line| line.parse().unwrap()).collect();
    assert!(remarks.iter().any(|it| it["function"] == "dot" && it["pass"] == "vectorize" && it["kind"] == "remark"));
}

#[test]
fn stages_can_be_timed_and_printed() {
    let command = "looplift compile dot.clif --cpu hexagonv66 --time-passes --print-after rotate,lower";
    let printed = Shell::with(&[("dot.clif", DOT)]).succeed(command);
    assert_has(&printed, &["; dot after rotate", "; dot after lower", "%  parse", "%  simplify", "100.0%  total"]);
}
