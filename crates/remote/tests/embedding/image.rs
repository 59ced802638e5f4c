use looplift::ir::types::I32;
use looplift::ir::{DataValue, Signature, text};
use looplift::loader::format::{self, Field};
use looplift::loader::{Error, Image};
use looplift::{Capabilities, Executor, MemoryKind, Settings, Target};

use crate::{constant_function, start, targets};

/// `count += table[i] + (*hook)() + host() + 1000 / (i64)i`, and gives the new count.
const PROGRAM: &str = "
data %table local align(4) size(12) { i32 [10 20 30] }
data %count writable align(4) size(4) { i32 [5] }
data %hook local align(4) size(4) { 0: %seven }
function %seven() -> i32 local {
block0:
    v0 = iconst.i32 7
    return v0
}
function %step(i32) -> i32 {
    gv0 = symbol %table
    gv1 = symbol %count
    gv2 = symbol %hook
    sig0 = () -> i32
    fn0 = %host() -> i32
block0(v0: i32):
    v1 = symbol_value.i32 gv0
    v2 = ishl_imm v0, 2
    v3 = iadd v1, v2
    v4 = load.i32 v3
    v5 = symbol_value.i32 gv2
    v6 = load.i32 v5
    v7 = call_indirect sig0, v6()
    v8 = call fn0()
    v9 = iconst.i64 1000
    v10 = uextend.i64 v0
    v11 = udiv v9, v10
    v12 = ireduce.i32 v11
    v13 = symbol_value.i32 gv1
    v14 = load.i32 v13
    v15 = iadd v14, v4
    v16 = iadd v15, v7
    v17 = iadd v16, v8
    v18 = iadd v17, v12
    store v18, v13
    return v18
}";

fn build(target: &Target) -> Vec<u8> {
    looplift::build_image(target, &Settings::default(), text::parse(PROGRAM).unwrap()).unwrap().bytes
}

#[test]
fn an_image_runs_at_any_address_with_state_of_its_own() {
    for target in targets() {
        let bytes = build(&target);
        let image = Image::open(&bytes, target.capabilities()).unwrap();
        assert_eq!(image.target(), Some(&*target.to_string()));
        let mut jit = start(&target, Settings::default(), &constant_function("host", 10_000));
        let host = jit.address("host");
        for _ in 0..2 {
            let address = jit.executor().allocate(MemoryKind::Code, bytes.len() as u32, image.align()).unwrap();
            let ram_address = jit.executor().allocate(MemoryKind::Data, image.ram_size(), image.ram_align()).unwrap();
            let mut ram = vec![0xee; image.ram_size() as usize];
            let instance =
                image.load_at(address, ram_address, &mut ram, |name| host.filter(|_| name == "host")).unwrap();
            jit.executor().write_code(address, &bytes).unwrap();
            jit.executor().write(ram_address, &ram).unwrap();

            let int = |n: u32| DataValue::int(I32, n.into());
            let (step, signature) = (instance.address("step").unwrap(), Signature::new(&[I32; 2], &[I32]));
            for (index, count) in [(1, 11_032), (2, 21_569)] {
                let results = jit.call_address(step, &signature, &[instance.context(), index].map(int));
                assert_eq!(results, Ok(vec![int(count)]), "{target}");
            }
            assert_eq!(jit.executor().read_word(instance.address("count").unwrap()), Ok(21_569));
            assert_eq!(instance.address("seven"), None);
        }
    }
}

#[test]
fn the_loader_refuses_a_mismatch() {
    let has = |name: &str| name.parse::<Target>().unwrap().capabilities();
    let bytes = build(&"cortex-m4".parse().unwrap());
    let refusal = |bytes: &[u8], cpu| Image::open(bytes, has(cpu)).err();
    assert_eq!(refusal(&bytes, "cortex-m55"), None);
    assert!(matches!(refusal(&bytes, "cortex-m3"), Some(Error::Mismatch(it)) if it.contains(Capabilities::FP32)));
    assert_eq!(refusal(&bytes, "thumbv7em-none-eabi"), Some(Error::Mismatch(Capabilities::HARD_FLOAT_ABI)));
    assert!(refusal(&bytes, "hexagonv66").is_some());
    assert_eq!(refusal(&[&bytes[..4], &[9, 0, 0, 0]].concat(), "cortex-m4"), Some(Error::Version(9)));

    let image = Image::open(&bytes, has("cortex-m4")).unwrap();
    assert_eq!(image.load_at(2, 0, &mut [0; 256], |_| Some(0)).err(), Some(Error::Misaligned(image.align())));
    assert_eq!(image.load_at(0, 0, &mut [0; 8], |_| Some(0)).err(), Some(Error::BadRam));
    assert_eq!(image.load_at(0, 0, &mut [0; 256], |_| None).err(), Some(Error::MissingImport));
}

#[test]
fn damage_is_found_and_never_panics() {
    let target: Target = "cortex-m4".parse().unwrap();
    let (bytes, processor) = (build(&target), target.capabilities());
    for offset in 0..bytes.len() {
        assert!(Image::open(&bytes[..offset], processor).is_err());
        let mut damaged = bytes.clone();
        damaged[offset] ^= 0x81;
        assert!(Image::open(&damaged, processor).is_err());

        let checksum = format::checksum(&damaged[Field::Size.offset()..]);
        damaged[Field::Checksum.offset()..][..4].copy_from_slice(&checksum.to_le_bytes());
        let instance = Image::open(&damaged, processor).and_then(|it| it.load_at(0, 0, &mut [0; 256], |_| Some(0)));
        instance.map(|instance| instance.address("step")).ok();
    }
}
