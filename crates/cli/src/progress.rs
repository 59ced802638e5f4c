//! A line on the terminal that says how far a long job has come.

use std::io::{self, IsTerminal};
use std::sync::Mutex;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

const CLEAR_LINE: &str = "\r\x1b[K";

#[derive(Clone, Copy)]
pub enum Step {
    Parsing,
    Compiling,
    /// This many functions have been started, of so many.
    Function(usize, usize),
}

pub struct Progress(Mutex<Step>);

impl Progress {
    /// Runs `work`. After each second of it, shows the last step that it reported.
    pub fn during<T>(is_wanted: bool, work: impl FnOnce(&Progress) -> T) -> T {
        let progress = &Progress(Mutex::new(Step::Parsing));
        thread::scope(|scope| {
            let (_working, finished) = mpsc::channel::<()>();
            if is_wanted && io::stderr().is_terminal() {
                scope.spawn(move || {
                    let mut seconds = 0;
                    while finished.recv_timeout(Duration::from_secs(1)) == Err(RecvTimeoutError::Timeout) {
                        seconds += 1;
                        eprint!("{CLEAR_LINE}{seconds} s: {}", progress.describe());
                    }
                    if seconds > 0 {
                        eprint!("{CLEAR_LINE}");
                    }
                });
            }
            work(progress)
        })
    }

    pub fn report(&self, step: Step) {
        if let Ok(mut last) = self.0.lock() {
            *last = step;
        }
    }

    fn describe(&self) -> String {
        match self.0.lock().map_or(Step::Compiling, |step| *step) {
            Step::Parsing => "parsing".into(),
            Step::Compiling => "compiling".into(),
            Step::Function(started, total) => format!("compiling function {started} of {total}"),
        }
    }
}
