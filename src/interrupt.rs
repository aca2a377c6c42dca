//! Lets Ctrl-C end a command in good order: its children stop, and it returns an error, so that its
//! scratch folders are removed.

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// How long children get to remove their own half-written files.
const GRACE: Duration = Duration::from_secs(2);

static RECEIVED: AtomicI32 = AtomicI32::new(0);
static GROUPS: Mutex<Vec<Pid>> = Mutex::new(Vec::new());

/// A child in a process group of its own, which an interruption ends.
pub struct Group {
    pub child: Child,
}

fn groups() -> MutexGuard<'static, Vec<Pid>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on the caller must `check` from time to time. A second signal ends the program at once.
pub fn watch() -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    std::thread::spawn(move || {
        let mut first = None;
        for signal in signals.forever() {
            // `timeout` and a terminal may each send one twice.
            if first.get_or_insert_with(Instant::now).elapsed() > GRACE {
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
            RECEIVED.store(signal, Ordering::SeqCst);
            end(&groups());
        }
    });
    Ok(())
}

/// A group that has already gone is no error.
fn end(groups: &[Pid]) {
    let (start, send) =
        (Instant::now(), |signal| groups.iter().for_each(|&own| _ = kill_process_group(own, signal)));
    send(Signal::TERM);
    while start.elapsed() < GRACE && groups.iter().any(|&own| test_kill_process_group(own).is_ok()) {
        std::thread::sleep(Duration::from_millis(10));
    }
    send(Signal::KILL);
}

pub fn check() -> io::Result<()> {
    if RECEIVED.load(Ordering::SeqCst) == 0 { Ok(()) } else { Err(io::Error::other("interrupted")) }
}

/// Dies of the signal, if there was one, so that a calling script stops too.
pub fn pass_on() {
    if let signal @ 1.. = RECEIVED.load(Ordering::SeqCst) {
        let _ = signal_hook::low_level::emulate_default_handler(signal);
    }
}

impl Group {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut groups = groups();
        check()?;
        let child = command.process_group(0).spawn()?;
        groups.push(Pid::from_child(&child));
        Ok(Group { child })
    }

    pub fn wait(mut self) -> io::Result<ExitStatus> {
        let status = self.child.wait()?;
        check().map(|()| status)
    }
}

impl Drop for Group {
    /// After a signal, this waits until the whole group has ended.
    fn drop(&mut self) {
        let (own, mut groups) = (Pid::from_child(&self.child), groups());
        if check().is_err() {
            end(&[own]);
        }
        groups.retain(|&group| group != own);
    }
}
