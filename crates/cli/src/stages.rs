//! Timing the stages of a compile, and printing their results.

use std::time::{Duration, Instant};

use looplift::{Observer, Stage};

pub struct Watcher<'a> {
    /// The stages to print the results of; `all` stands for every one.
    print_after: &'a [String],
    function: String,
    times: Vec<(&'static str, Duration)>,
    last: Instant,
}

impl<'a> Watcher<'a> {
    pub fn new(print_after: &'a [String]) -> Watcher<'a> {
        Watcher { print_after, function: String::new(), times: Vec::new(), last: Instant::now() }
    }

    /// Counts the time since the last stage as that of `name`.
    pub fn lap(&mut self, name: &'static str) {
        let elapsed = self.last.elapsed();
        match self.times.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total += elapsed,
            None => self.times.push((name, elapsed)),
        }
        self.last = Instant::now();
    }

    /// The first name that was to be printed and that no stage had, if any, and the names of the stages.
    pub fn unknown_stage(&self) -> Option<(&str, Vec<&'static str>)> {
        let known: Vec<_> = self.times.iter().map(|&(name, _)| name).collect();
        let unknown = self.print_after.iter().find(|name| *name != "all" && !known.contains(&name.as_str()))?;
        Some((unknown, known))
    }

    pub fn print_times(&self) {
        let total: Duration = self.times.iter().map(|&(_, time)| time).sum();
        for (name, time) in self.times.iter().chain([&("total", total)]) {
            eprintln!("{:>12.1} µs {:>5.1}%  {name}", time.as_secs_f64() * 1e6, 100.0 * time.div_duration_f64(total));
        }
    }
}

impl Observer for Watcher<'_> {
    fn finished(&mut self, name: &'static str, result: Stage) {
        self.lap(name);
        if let ("input", Stage::Ir(func)) = (name, result) {
            self.function.clone_from(&func.name);
        }
        if self.print_after.iter().any(|wanted| wanted == name || wanted == "all" && name != "verify") {
            let text = format!("; {} after {name}\n{result}", self.function);
            eprintln!("{text}");
            self.last = Instant::now();
        }
    }
}
