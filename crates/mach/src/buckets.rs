//! Lists by small number, all in one allocation.

use alloc::vec;
use alloc::vec::Vec;

use looplift_ir::Collect;

/// Items grouped by key. Those of one key keep their order.
pub(crate) struct Buckets<T> {
    /// Where each key's items start, and then where the last end.
    starts: Vec<u32>,
    pub items: Vec<T>,
}

impl<T: Copy> Buckets<T> {
    /// Sorts items whose keys are below `key_count`, by counting.
    pub fn new(key_count: usize, keyed: &[(u32, T)]) -> Buckets<T> {
        let mut starts = vec![0; key_count + 1];
        keyed.iter().for_each(|&(key, _)| starts[key as usize] += 1);
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }
        let mut items: Vec<T> = keyed.iter().map(|&(_, item)| item).collected();
        for &(key, item) in keyed.iter().rev() {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = item;
        }
        Buckets { starts, items }
    }

    /// The items of any key.
    pub fn get(&self, key: u32) -> &[T] {
        match self.starts.get(key as usize..) {
            Some(&[start, end, ..]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}
