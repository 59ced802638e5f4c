//! The C interface, from C and with what C can get wrong.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use looplift::{Executor, MemoryKind};
use looplift_remote::Emulator;

const CRATE: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn header_is_current() {
    let config = cbindgen::Config::from_file(Path::new(CRATE).join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(Path::new(CRATE).join("src/lib.rs"));
    let (path, mut header) = (Path::new(CRATE).join("include/looplift.h"), Vec::new());
    builder.generate().unwrap().write(&mut header);
    if env::var_os("LOOPLIFT_BLESS").is_some() {
        fs::write(&path, &header).unwrap();
    }
    assert!(fs::read(path).unwrap() == header, "the header is stale; its first line says how to write it");
}

/// Cargo builds the static library beside this test, under a name with a hash.
fn static_library() -> PathBuf {
    let folder = env::current_exe().unwrap().parent().unwrap().to_owned();
    let is_ours = |name: &str| name.starts_with("liblooplift_capi") && name.ends_with(".a");
    let found = fs::read_dir(folder).unwrap().flatten().filter(|entry| is_ours(&entry.file_name().to_string_lossy()));
    found.max_by_key(|entry| entry.metadata().unwrap().modified().unwrap()).unwrap().path()
}

fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn build(source: &str, folder: &Path) -> PathBuf {
    let (program, mut compiler) = (folder.join("program"), Command::new("cc"));
    compiler.current_dir(CRATE).args(["-Wall", "-Werror", "-Iinclude", source]).arg(static_library());
    succeed(compiler.args(["-lm", "-Wl,--gc-sections", "-o"]).arg(&program));
    program
}

#[test]
fn fir_example_filters() {
    let folder = tempfile::tempdir().unwrap();
    let (program, file) = (build("examples/fir.c", folder.path()), folder.path().join("fir.bin"));
    let (input, weights): (Vec<_>, Vec<_>) =
        (0..207).map(|i: i32| ((i * 7919) as i16, (i * 1234 - 3000) as i16)).unzip();
    let dot = |window: &[i16]| window.iter().zip(&weights).map(|(&x, &w)| i32::from(x) * i32::from(w)).sum::<i32>();
    let expected: Vec<_> = input.windows(8).map(|window| (dot(window) >> 15) as i16).collect();
    let bytes = |samples: &[i16]| samples.iter().flat_map(|sample| sample.to_le_bytes()).collect::<Vec<_>>();

    for target in ["cortex-m55", "hexagonv66 +hvx"] {
        let mut emulator = Emulator::start(&target.parse().unwrap()).unwrap();
        let address = emulator.allocate(MemoryKind::Code, 1 << 20, 128).unwrap();
        let printed = succeed(Command::new(&program).args([target, &address.to_string()]).arg(&file));
        let entry = printed.split_whitespace().last().unwrap().parse().unwrap();
        emulator.write_code(address, &fs::read(&file).unwrap()).unwrap();
        let [out, input, weights] =
            [&[0; 200], &input[..], &weights].map(|array| emulator.upload(&bytes(array)).unwrap());
        emulator.call(entry, [out, input, weights, 200]).unwrap();
        let mut result = vec![0; 400];
        emulator.read(out, &mut result).unwrap();
        assert_eq!(result, bytes(&expected), "{target}");
    }
}

#[test]
fn mistakes_are_errors() {
    let folder = tempfile::tempdir().unwrap();
    let output = Command::new(build("tests/mistakes.c", folder.path())).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert!(output.status.success());
}
