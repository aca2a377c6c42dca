//! What one run of a command costs.

use crate::interrupt;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use perf_event::events::{Event, Hardware};
use std::io;
use std::process::{Command, ExitStatus};
use std::time::Instant;

#[derive(Clone, Copy, Debug)]
pub struct Cost {
    pub seconds: f64,
    pub processor_seconds: f64,
    /// `None` where the system cannot count them, as in most virtual machines.
    pub instructions: Option<f64>,
}

pub fn measure(command: &mut Command) -> io::Result<(ExitStatus, Cost)> {
    let counter = count_in_children(Hardware::INSTRUCTIONS.into());
    let (before, start) = (childrens_processor_seconds()?, Instant::now());
    let status = interrupt::run(command)?;
    let seconds = start.elapsed().as_secs_f64();
    let processor_seconds = childrens_processor_seconds()? - before;
    Ok((status, Cost { seconds, processor_seconds, instructions: counter.and_then(total) }))
}

fn childrens_processor_seconds() -> io::Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// It stays off in this thread. A child's copy starts at its `exec`, and is added in when it ends.
fn count_in_children(event: Event) -> Option<perf_event::Counter> {
    let mut builder = perf_event::Builder::new().kind(event);
    builder.inherit(true).enable_on_exec(true);
    builder.build().ok()
}

/// `None` also if the counter was shared, or missed some kind of core.
fn total(mut counter: perf_event::Counter) -> Option<f64> {
    let read = counter.read_count_and_time().ok()?;
    (read.count > 0 && read.time_running == read.time_enabled).then_some(read.count as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// With page faults, which need no help from the processor.
    #[test]
    fn a_counter_follows_all_that_a_command_starts() {
        let faults = |script: &str| {
            let counter = count_in_children(perf_event::events::Software::PAGE_FAULTS.into())?;
            Command::new("/bin/sh").args(["-c", script]).status().unwrap();
            Some(total(counter).unwrap())
        };
        match faults(":").zip(faults("for n in 1 2 3 4 5 6 7 8 9; do /bin/sh -c :; done")) {
            Some((alone, with_nine)) => assert!(with_nine > 5.0 * alone, "{alone} {with_nine}"),
            None => eprintln!("skipped: this system allows no performance counters"),
        }
    }
}
