//! Compiling a module's functions on several threads.

use alloc::vec::Vec;
use std::sync::Mutex;
use std::thread;

use super::ObjectModule;
use crate::{Context, Error, OptLevel, ir};

impl ObjectModule {
    /// As [`define_module`](crate::Module::define_module), on up to `threads` threads. The output,
    /// or the error, is the same for any number. `progress` is told how many functions have been
    /// started, and of how many.
    pub fn define_in_parallel(
        &mut self,
        module: ir::Module,
        threads: usize,
        progress: &(dyn Fn(usize, usize) + Sync),
    ) -> Result<(), Error> {
        let functions = self.begin(module)?;
        let (first, total) = (self.next_number(), functions.len());
        let queue = Mutex::new(functions.into_iter().enumerate());
        let work = |is_helper: bool| {
            let (mut context, mut results, mut originals) = (Context::default(), Vec::new(), Vec::new());
            while let Some((index, mut func)) = queue.lock().ok().and_then(|mut queue| queue.next()) {
                progress(index, total);
                // Freeing the caller's memory here makes the threads contend for the allocator's locks. Only at `-O0`
                // does a copy cost more than that.
                if is_helper && self.settings.level != OptLevel::O0 {
                    let copy = func.clone();
                    originals.push(core::mem::replace(&mut func, copy));
                }
                let result = self.compile_numbered(&mut context, func, first + index as u32, None);
                if results.push_mut((index, result)).1.is_err() {
                    // Every earlier function has been started, so the first error is still found.
                    queue.lock().into_iter().for_each(|mut queue| queue.by_ref().for_each(drop));
                }
            }
            (results, originals)
        };
        let mut results = thread::scope(|scope| {
            let spawn = |_| thread::Builder::new().spawn_scoped(scope, || work(true)).ok();
            let others: Vec<_> = (1..threads.min(total)).filter_map(spawn).collect();
            let mut results = work(false).0;
            for other in others {
                results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).0);
            }
            results
        });
        results.sort_unstable_by_key(|&(index, _)| index);
        results.into_iter().try_for_each(|(_, result)| self.add_function(result?))
    }
}
