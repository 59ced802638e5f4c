//! Checks our encodings against LLVM's assembler, which also knows the rules of packets and what
//! each CPU has. Both objects are linked before they are compared, since an assembler is free to
//! resolve a reference or to leave it to the linker.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use looplift::{Architecture, Module, ObjectModule};

const LINKER_SCRIPT: &str = "SECTIONS {
    .text 0x10000 : { *(.text) }
    .data : { *(.rodata .data*) *(.bss) }
    /DISCARD/ : { *(.ARM.ex*) }
}";

pub fn compare(object: &ObjectModule) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = folder.path();
    fs::write(path.join("ours.o"), object.to_elf()?)?;
    fs::write(path.join("ours.s"), object.to_assembly()?)?;
    fs::write(path.join("link.ld"), LINKER_SCRIPT)?;

    let target = object.target();
    let options = match (target.architecture(), target.vector_bytes()) {
        (Architecture::Hexagon, 128) => "-triple=hexagon -mhvx",
        (Architecture::Hexagon, _) => "-triple=hexagon",
        (Architecture::Thumb2, _) if target.cpu().is_microcontroller() => "-triple=thumbv7m-none-eabi",
        (Architecture::Thumb2, _) => "-triple=thumbv7a-none-eabi",
    };
    run("llvm-mc", &format!("{options} -mcpu={} -filetype=obj ours.s -o theirs.o", target.cpu().name), path)?;
    let link = |name: &str| {
        let options = "-T link.ld -e 0 --unresolved-symbols=ignore-all --oformat=binary --threads=1";
        run("ld.lld", &format!("{options} {name}.o -o {name}.bin"), path)?;
        anyhow::Ok(fs::read(path.join(name).with_extension("bin"))?)
    };
    let (ours, theirs) = (link("ours")?, link("theirs")?);
    if ours == theirs {
        return Ok(());
    }
    let offset = ours.iter().zip(&theirs).take_while(|(our, their)| our == their).count() & !1;
    let window = |bytes: &[u8]| format!("{:02x?}", &bytes[offset..bytes.len().min(offset + 8)]);
    let (ours, theirs, kept) = (window(&ours), window(&theirs), folder.keep());
    bail!("at offset {offset:#x} we encode {ours}, and llvm-mc {theirs}; the files are in {}", kept.display())
}

/// Runs one of LLVM's tools, by Debian's name for it or else its plain one.
fn run(tool: &str, arguments: &str, folder: &Path) -> Result<()> {
    for program in [&format!("{tool}-22"), tool] {
        match Command::new(program).args(arguments.split(' ')).current_dir(folder).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            output => {
                let output = output?;
                let messages = String::from_utf8_lossy(&output.stderr).lines().take(12).collect::<Vec<_>>().join("\n");
                ensure!(output.status.success(), "`{program} {arguments}` failed:\n{messages}");
                return Ok(());
            }
        }
    }
    bail!("`--assemble` needs `{tool}` from LLVM 22, which is not installed")
}
