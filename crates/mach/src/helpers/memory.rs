//! `memcpy`, `memmove` and `memset`, by words where the addresses allow. Each returns its destination.

use looplift_ir::types::{I8, I32};
use looplift_ir::{Facts, MemFlags, Type};

use super::body::Word;

/// Volatile, so that no pass turns the loops back into a call of the routine itself.
fn flags(ty: Type) -> MemFlags {
    MemFlags::new().with(Facts::VOLATILE).aligned(ty.bytes())
}

/// Calls `transfer` with the type and offset of each piece of `count` bytes at `to`: bytes up to a
/// word boundary, words, then bytes. If `skew` is not a multiple of four, all are bytes.
fn in_pieces<'a>(to: Word<'a>, skew: Word<'a>, count: Word<'a>, backward: bool, transfer: &dyn Fn(Type, Word<'a>)) {
    let run = |ty: Type, done: Word<'a>, end: Word<'a>| {
        let size = i64::from(ty.bytes());
        let [done] = to.body.repeat_while([done], &|[done]| (end - done).at_least(size), &|[done]| {
            transfer(ty, if backward { count - done - size } else { done });
            [done + size]
        });
        done
    };
    let to_boundary = (if backward { to + count } else { to.like(0) - to }) & 3;
    let head = ((skew & 3).is_nonzero() | to_boundary.above(count)).select(count, to_boundary);
    run(I8, run(I32, run(I8, to.like(0), head), count), count);
}

fn copy_in_direction<'a>(to: Word<'a>, from: Word<'a>, count: Word<'a>, backward: bool) -> Word<'a> {
    let transfer = |ty, offset: Word<'a>| (to + offset).store((from + offset).load(ty, flags(ty)), flags(ty));
    in_pieces(to, to ^ from, count, backward, &transfer);
    to
}

pub(super) fn copy<'a>(to: Word<'a>, from: Word<'a>, count: Word<'a>) -> Word<'a> {
    copy_in_direction(to, from, count, false)
}

pub(super) fn copy_overlapping<'a>(to: Word<'a>, from: Word<'a>, count: Word<'a>) -> Word<'a> {
    to.body.return_with((to - from).at_least(count), &|| copy(to, from, count));
    copy_in_direction(to, from, count, true)
}

pub(super) fn fill<'a>(to: Word<'a>, byte: Word<'a>, count: Word<'a>) -> Word<'a> {
    let pattern = (byte & 0xff) * 0x0101_0101;
    in_pieces(to, to.like(0), count, false, &|ty, offset| (to + offset).store(pattern.resize(ty), flags(ty)));
    to
}
