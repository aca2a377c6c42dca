//! Lets Ctrl-C end a command in good order: its children stop, and it returns an error, so that its
//! scratch folders are removed.

use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long children get to remove their own half-written files.
const GRACE: Duration = Duration::from_secs(2);

static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static RUNNING: Mutex<Vec<Running>> = Mutex::new(Vec::new());

/// What an interruption ends.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Running {
    Group(Pid),
    Process(Pid),
}

/// A child in a process group of its own, which an interruption ends.
pub struct Group {
    pub child: Child,
}

fn running() -> MutexGuard<'static, Vec<Running>> {
    RUNNING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A line of `/proc/PROCESS/status`.
pub fn status_field(process: impl std::fmt::Display, name: &str) -> Option<String> {
    let status = std::fs::read(format!("/proc/{process}/status")).ok()?;
    String::from_utf8_lossy(&status).lines().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()))
}

/// From now on the caller must `check` from time to time. A second signal ends the program at once.
/// A signal that is ignored, as under `nohup`, stays so for the program and its children.
pub fn watch() -> io::Result<()> {
    let ignored = status_field("self", "SigIgn:").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    let mut watched = vec![SIGINT, SIGTERM, SIGHUP, SIGQUIT];
    watched.retain(|signal| ignored.unwrap_or(0) & (1 << (signal - 1)) == 0);
    for &signal in &watched {
        // In the handler itself, so that a child that dies of the same signal is not taken to have failed.
        signal_hook::flag::register_usize(signal, RECEIVED.clone(), signal as usize)?;
    }
    let mut signals = signal_hook::iterator::Signals::new(watched)?;
    std::thread::Builder::new().spawn(move || {
        let mut first = None;
        for signal in signals.forever() {
            // `timeout` and a terminal may each send one twice.
            if first.get_or_insert_with(Instant::now).elapsed() > GRACE {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
            end(&running());
        }
    })?;
    Ok(())
}

impl Running {
    /// One that has already gone is no error.
    fn send(self, signal: Signal) {
        let _ = match self {
            Running::Group(own) => kill_process_group(own, signal),
            Running::Process(own) => kill_process(own, signal),
        };
    }

    fn is_alive(self) -> bool {
        match self {
            Running::Group(own) => test_kill_process_group(own).is_ok(),
            Running::Process(own) => status_field(own, "State:").is_some_and(|state| !state.starts_with('Z')),
        }
    }
}

/// A shell does not pass signals on, so each process stands for all beneath it.
fn with_descendants(running: &[Running]) -> Vec<Running> {
    let process = |number: &str| Some(Running::Process(Pid::from_raw(number.parse().ok()?)?));
    let with_parent = |entry: std::fs::DirEntry| {
        let number = entry.file_name().into_string().ok()?;
        Some((process(&number)?, process(&status_field(&number, "PPid:")?)?))
    };
    let mut others: Vec<_> =
        std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(with_parent).collect();
    let mut all = running.to_vec();
    while let Some(index) = others.iter().position(|(_, parent)| all.contains(parent)) {
        all.push(others.swap_remove(index).0);
    }
    all
}

fn end(running: &[Running]) {
    let mut all = with_descendants(running);
    all.iter().for_each(|own| own.send(Signal::TERM));
    let start = Instant::now();
    while start.elapsed() < GRACE && !all.is_empty() {
        std::thread::sleep(Duration::from_millis(10));
        all.retain(|own| own.is_alive());
    }
    all.iter().for_each(|own| own.send(Signal::KILL));
}

pub fn check() -> io::Result<()> {
    if RECEIVED.load(Ordering::SeqCst) == 0 { Ok(()) } else { Err(io::Error::other("interrupted")) }
}

/// Dies of the signal, if there was one, so that a calling script stops too. As with make, Ctrl-\ leaves
/// no core file of ours.
pub fn pass_on() {
    let signal = RECEIVED.load(Ordering::SeqCst) as i32;
    if signal != 0 && signal != SIGQUIT {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
}

fn spawn(command: &mut Command, kind: fn(Pid) -> Running) -> io::Result<Child> {
    let mut running = running();
    check()?;
    let child = command.spawn()?;
    running.push(kind(Pid::from_child(&child)));
    Ok(child)
}

/// Runs a child in our own process group, as make does, so that it can use the terminal and gets its signals.
pub fn run(command: &mut Command) -> io::Result<ExitStatus> {
    let mut child = spawn(command, Running::Process)?;
    let own = Running::Process(Pid::from_child(&child));
    let status = child.wait();
    // After a signal, this waits until all beneath it have ended.
    running().retain(|&other| other != own);
    check().and(status)
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        Ok(Group { child: spawn(command.process_group(0), Running::Group)? })
    }

    pub fn wait(mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait()?;
        check().map(|()| status)
    }
}

impl Drop for Group {
    /// After a signal, this waits until the whole group has ended.
    fn drop(&mut self) {
        let (own, mut running) = (Running::Group(Pid::from_child(&self.child)), running());
        if check().is_err() {
            end(&[own]);
        }
        running.retain(|&other| other != own);
    }
}
