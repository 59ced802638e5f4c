//! Sets of units, as a word for each file.

use core::ops::{BitOr, Index, IndexMut, Sub};

use crate::{Class, Field, Pressure, RegSet};

/// The general registers that a field of three bits can name.
pub(in crate::allocate) const LOW_REGISTERS: u32 = 0xff;

/// Whether a field is too narrow for every general register, and takes only the [`LOW_REGISTERS`]. One that takes
/// every other register is not: selection fixes those.
#[inline]
pub(in crate::allocate) fn takes_low_register(field: &Field) -> bool {
    field.width() == 3 && field.codec.class == Some(Class::Int) && field.fits(0) && field.fits(1)
}

/// As a [`RegSet`], but quick to index by a class that is not a constant.
#[derive(Clone, Copy, Default)]
pub(super) struct Units([u32; 4]);

impl Units {
    pub(super) fn is_empty(self) -> bool {
        self.0 == [0; 4]
    }
}

impl From<RegSet> for Units {
    fn from(set: RegSet) -> Units {
        let mut units = Units::default();
        Pressure::FILES.into_iter().for_each(|class| units[class] = set.units(class));
        units
    }
}

impl Index<Class> for Units {
    type Output = u32;

    #[inline]
    fn index(&self, class: Class) -> &u32 {
        &self.0[class.file()]
    }
}

impl IndexMut<Class> for Units {
    #[inline]
    fn index_mut(&mut self, class: Class) -> &mut u32 {
        &mut self.0[class.file()]
    }
}

impl BitOr for Units {
    type Output = Units;

    fn bitor(self, other: Units) -> Units {
        Units(core::array::from_fn(|file| self.0[file] | other.0[file]))
    }
}

impl Sub for Units {
    type Output = Units;

    fn sub(self, other: Units) -> Units {
        Units(core::array::from_fn(|file| self.0[file] & !other.0[file]))
    }
}
