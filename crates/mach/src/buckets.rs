//! Lists by small number, all in one allocation.

use alloc::vec;
use alloc::vec::Vec;
use core::ops::Index;

/// Items grouped by key. Those of one key keep their order.
pub struct Buckets<T> {
    /// Where each key's items start, and then where the last end.
    starts: Vec<u32>,
    /// All of them, in the order of their keys.
    pub items: Vec<T>,
}

impl<T: Copy> Buckets<T> {
    /// Sorts items whose keys are below `key_count`, by counting.
    pub fn new(key_count: usize, keyed: impl DoubleEndedIterator<Item = (u32, T)> + Clone) -> Buckets<T> {
        let mut starts = vec![0; key_count + 1];
        keyed.clone().for_each(|(key, _)| starts[key as usize] += 1);
        let mut end = 0;
        for start in &mut starts {
            end += *start;
            *start = end;
        }
        let mut items = keyed.clone().next().map_or(Vec::new(), |(_, any)| vec![any; end as usize]);
        for (key, item) in keyed.rev() {
            starts[key as usize] -= 1;
            items[starts[key as usize] as usize] = item;
        }
        Buckets { starts, items }
    }
}

impl<T> Default for Buckets<T> {
    fn default() -> Self {
        Buckets { starts: Vec::new(), items: Vec::new() }
    }
}

impl<T> Index<usize> for Buckets<T> {
    type Output = [T];

    /// The items of any key.
    fn index(&self, key: usize) -> &[T] {
        match self.starts.get(key..) {
            Some(&[start, end, ..]) => &self.items[start as usize..end as usize],
            _ => &[],
        }
    }
}
