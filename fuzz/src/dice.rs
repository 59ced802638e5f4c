//! The source of every choice that a generator makes.

use looplift::ir::Type;

/// Choices that come from a fuzzer's bytes while those last, and then from a seeded generator.
#[derive(Clone)]
pub struct Dice {
    bytes: std::vec::IntoIter<u8>,
    rng: fastrand::Rng,
}

impl Dice {
    /// Choices that depend on `seed` alone.
    pub fn from_seed(seed: u64) -> Dice {
        Dice { bytes: Vec::new().into_iter(), rng: fastrand::Rng::with_seed(seed) }
    }

    /// Choices that a small change to `bytes` changes little.
    pub fn from_bytes(bytes: &[u8]) -> Dice {
        Dice { bytes: Vec::from(bytes).into_iter(), ..Dice::from_seed(0) }
    }

    /// A number from 0 to `count - 1`.
    pub fn below(&mut self, count: u32) -> u32 {
        let given = if count <= 256 { self.bytes.next() } else { None };
        given.map_or_else(|| self.rng.u32(..count), |byte| u32::from(byte) % count)
    }

    /// A number from `least` to `most`.
    pub fn between(&mut self, least: i32, most: i32) -> i32 {
        least + self.below((most - least + 1) as u32) as i32
    }

    /// True `percent` times in a hundred.
    pub fn chance(&mut self, percent: u32) -> bool {
        self.below(100) < percent
    }

    /// One of `items`, of which there is at least one.
    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize].clone()
    }

    /// The bits of a lane, often at an edge of its range or of some narrower one.
    pub fn lane(&mut self, ty: Type) -> i64 {
        let rng = &mut self.rng;
        let power = 1_i64 << rng.u32(..ty.lane_bits());
        let bits = match rng.u8(..8) {
            0 | 1 => rng.i64(..),
            _ if ty.is_float() => return self.float(ty),
            2 => rng.i64(-2..=2),
            3 => rng.i64(-40..=70),
            4 => (1_i64 << (ty.lane_bits() - 1)).wrapping_add(rng.i64(-1..=1)),
            5 => power.wrapping_add(rng.i64(-1..=1)),
            6 => power.wrapping_neg().wrapping_add(rng.i64(-1..=1)),
            _ => rng.i64(..256).wrapping_mul(power) & power.wrapping_mul(255),
        };
        ty.sign_extend(bits)
    }

    fn float(&mut self, ty: Type) -> i64 {
        let rng = &mut self.rng;
        let is_single = ty.lane_bits() == 32;
        let (tiny, huge) =
            if is_single { (f32::MIN_POSITIVE.into(), f32::MAX.into()) } else { (f64::MIN_POSITIVE, f64::MAX) };
        let number = match rng.u8(..6) {
            0 => [0.0, 0.0, 1.0, f64::INFINITY, f64::NAN, tiny, tiny / 8.0, huge][rng.usize(..8)],
            1 => 2_f64.powi([7, 8, 15, 16, 23, 24, 31, 32, 52, 63, 64][rng.usize(..11)]),
            2 | 3 => f64::from(rng.u8(..)) / 2.0,
            _ => rng.f64() * 2_f64.powi(rng.i32(-8..40)),
        };
        let number = if rng.bool() { -number } else { number };
        let bits = if is_single { (number as f32).to_bits().into() } else { number.to_bits() as i64 };
        ty.sign_extend(bits.wrapping_add([0, 0, 0, 0, 1, -1][rng.usize(..6)]))
    }

    /// `size` bytes that are lanes of `ty`.
    pub fn lanes(&mut self, ty: Type, size: u32) -> Vec<u8> {
        let lanes = std::iter::repeat_with(|| self.lane(ty).to_le_bytes().into_iter().take(ty.lane_bytes() as usize));
        lanes.flatten().take(size as usize).collect()
    }
}
