//! Specializes a FIR filter for a number of taps and an alignment that are known only at run time.
//!
//! `cargo run -p looplift-remote --example fir -- cortex-m55`

use std::error::Error;

use looplift::ir::types::I32;
use looplift::ir::{DataValue, text};
use looplift::{Context, Executor, Known, Module, Settings};

const TAPS: usize = 8;
const SAMPLES: usize = 200;

fn filter(target: &str) -> Result<(), Box<dyn Error>> {
    // fir(out, input, weights, n, taps)
    let general = text::parse(include_str!("fir.clif"))?.functions.remove(0);
    let int = |n: usize| DataValue::int(I32, n as i64);
    let special = looplift::specialize(&general, "fir8", &[(0, Known::MultipleOf(128)), (4, Known::Value(int(TAPS)))])?;

    let mut jit = looplift_remote::emulate(&target.parse()?, Settings { remarks: true, ..Settings::default() })?;
    let mut context = Context::default();
    for func in [general, special] {
        let compiled = jit.define_function(&mut context, func)?;
        println!("{}: {} bytes", compiled.name, compiled.code.bytes.len());
        compiled.remarks.iter().for_each(|remark| println!("  {}: {}", remark.pass, remark.text));
    }
    jit.finalize()?;

    let input: Vec<_> = (0..SAMPLES + TAPS - 1).map(|index| (index * 7919) as i16).collect();
    let weights: [i16; TAPS] = [-600, 1500, 5200, 10200, 10200, 5200, 1500, -600];
    let dot = |window: &[i16]| window.iter().zip(weights).map(|(&x, w)| i32::from(x) * i32::from(w)).sum::<i32>();
    let expected: Vec<_> = input.windows(TAPS).map(|window| (dot(window) >> 15) as i16).collect();
    let bytes = |samples: &[i16]| samples.iter().flat_map(|sample| sample.to_le_bytes()).collect::<Vec<_>>();
    let [input, weights] = [jit.executor().upload(&bytes(&input))?, jit.executor().upload(&bytes(&weights))?];

    for (name, argument_count) in [("fir", 5), ("fir8", 4)] {
        let mut result = [0; 2 * SAMPLES];
        let out = jit.executor().upload(&result)?;
        jit.call(name, &[out as usize, input as usize, weights as usize, SAMPLES, TAPS].map(int)[..argument_count])?;
        jit.executor().read(out, &mut result)?;
        assert_eq!(result[..], bytes(&expected), "{name}");
    }
    println!("both give the expected {SAMPLES} samples");
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    filter(&std::env::args().nth(1).unwrap_or("cortex-m55".into()))
}

#[test]
fn both_versions_filter() {
    ["cortex-m4", "cortex-m55", "hexagonv66", "hexagonv66 +hvx"].into_iter().for_each(|target| filter(target).unwrap());
}
