//! Collecting an iterator in little code.
//!
//! [`Iterator::collect`] makes two copies of its iterator's code, and more to fill an `Option`.
//! Over the hundreds of places where the compiler collects, that is a share of its flash, so the
//! crates that run on a device call [`Collect::collected`].

use alloc::vec::Vec;
use core::hash::Hash;

use smallvec::{Array, SmallVec};

use crate::{HashMap, HashSet};

/// Gives every iterator [`collected`](Self::collected).
pub trait Collect: Iterator + Sized {
    /// As [`Iterator::collect`], with one plain loop.
    #[inline]
    fn collected<C: Collection<Self::Item>>(self) -> C {
        let mut collection = C::with_room(self.size_hint().0);
        for item in self {
            if !collection.take(item) {
                break;
            }
        }
        collection
    }
}

impl<I: Iterator> Collect for I {}

/// What [`Collect::collected`] can make of items of type `T`.
pub trait Collection<T> {
    /// An empty one, which expects at least `count` items.
    fn with_room(count: usize) -> Self;

    /// Adds an item, and tells whether more are wanted.
    fn take(&mut self, item: T) -> bool;
}

impl<T> Collection<T> for Vec<T> {
    fn with_room(count: usize) -> Self {
        Vec::with_capacity(count)
    }

    #[inline]
    fn take(&mut self, item: T) -> bool {
        self.push(item);
        true
    }
}

impl<A: Array> Collection<A::Item> for SmallVec<A> {
    #[inline]
    fn with_room(_: usize) -> Self {
        SmallVec::new()
    }

    #[inline]
    fn take(&mut self, item: A::Item) -> bool {
        self.push(item);
        true
    }
}

impl<K: Eq + Hash, V> Collection<(K, V)> for HashMap<K, V> {
    fn with_room(count: usize) -> Self {
        HashMap::with_capacity_and_hasher(count, Default::default())
    }

    fn take(&mut self, (key, value): (K, V)) -> bool {
        self.insert(key, value);
        true
    }
}

impl<K: Eq + Hash> Collection<K> for HashSet<K> {
    fn with_room(count: usize) -> Self {
        HashSet::with_capacity_and_hasher(count, Default::default())
    }

    fn take(&mut self, key: K) -> bool {
        self.insert(key);
        true
    }
}

impl<T, C: Collection<T>> Collection<Option<T>> for Option<C> {
    #[inline]
    fn with_room(count: usize) -> Self {
        Some(C::with_room(count))
    }

    #[inline]
    fn take(&mut self, item: Option<T>) -> bool {
        match (&mut *self, item) {
            (Some(collection), Some(item)) => collection.take(item),
            _ => {
                *self = None;
                false
            }
        }
    }
}

impl<T, E, C: Collection<T>> Collection<Result<T, E>> for Result<C, E> {
    #[inline]
    fn with_room(count: usize) -> Self {
        Ok(C::with_room(count))
    }

    #[inline]
    fn take(&mut self, item: Result<T, E>) -> bool {
        match item {
            Ok(item) => self.as_mut().is_ok_and(|collection| collection.take(item)),
            Err(error) => {
                *self = Err(error);
                false
            }
        }
    }
}
