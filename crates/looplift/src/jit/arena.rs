//! A first-fit allocator of addresses.

use alloc::vec::Vec;
use core::ops::Range;

use crate::Error;

/// Hands out pieces of a range of addresses, for an [`Executor`](crate::Executor) that is given its
/// memory. It never touches that memory, which may belong to another processor.
#[derive(Clone, Debug)]
pub struct Arena {
    /// In rising order; none is empty, and no two touch.
    free: Vec<Range<u32>>,
}

impl Arena {
    /// An arena with all of `addresses` free.
    pub fn new(addresses: Range<u32>) -> Arena {
        Arena { free: Vec::from_iter(Some(addresses).filter(|range| !range.is_empty())) }
    }

    /// Takes `size` bytes, which is not 0, at a multiple of `align`.
    pub fn allocate(&mut self, size: u32, align: u32) -> Result<u32, Error> {
        let fit = |(index, gap): (usize, &Range<u32>)| {
            let start = gap.start.checked_next_multiple_of(align)?;
            (start.checked_add(size)? <= gap.end).then_some((index, start))
        };
        let (index, start) = self.free.iter().enumerate().find_map(fit).ok_or(Error::OutOfMemory(size))?;
        let gap = self.free.remove(index);
        for rest in [start + size..gap.end, gap.start..start].into_iter().filter(|rest| !rest.is_empty()) {
            self.free.insert(index, rest);
        }
        Ok(start)
    }

    /// Gives back a piece that [`allocate`](Self::allocate) handed out.
    pub fn release(&mut self, mut piece: Range<u32>) {
        let index = self.free.partition_point(|gap| gap.start < piece.start);
        if self.free.get(index).is_some_and(|next| next.start == piece.end) {
            piece.end = self.free.remove(index).end;
        }
        match self.free[..index].last_mut() {
            Some(before) if before.end == piece.start => before.end = piece.end,
            _ => self.free.insert(index, piece),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_aligned_and_join_up_in_any_order() {
        for order in [[0, 1, 2], [2, 1, 0], [0, 2, 1], [1, 0, 2]] {
            let mut arena = Arena::new(4..100);
            let pieces = [(10, 16), (8, 4), (60, 8)].map(|(size, align)| (arena.allocate(size, align).unwrap(), size));
            assert_eq!(pieces.map(|(start, _)| start), [16, 4, 32]);
            assert_eq!(arena.allocate(9, 1), Err(Error::OutOfMemory(9)));
            order.map(|index| pieces[index]).into_iter().for_each(|(start, size)| arena.release(start..start + size));
            assert_eq!(arena.allocate(96, 4), Ok(4));
        }
    }
}
