//! Instruction scheduling: the dependences of straight-line code, a table of busy units, and the
//! list scheduler built on them. The modulo scheduler uses the first two as well.

mod dependences;
mod list;
mod reservations;

pub use dependences::{Dependence, Dependences, are_side_by_side, latency, may_conflict};
pub(crate) use list::Scheduler;
pub use reservations::{Reservations, needs};
