//! Runs a command under limits of time, memory and file size. It is no defence against a hostile one.

use crate::interrupt::Group;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process_group, waitid};
use std::ffi::OsStr;
use std::io;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

/// The shell sets the limits, since doing so between fork and exec needs unsafe code. The command
/// stays in its arguments, and is never parsed. Files are held to 1 GB, in blocks of 512 bytes.
const SET_LIMITS: &str =
    r#"{ ulimit -c 0; ulimit -f 2097152; ulimit -v "$1"; ulimit -t "$2"; } 2>/dev/null; shift 2; exec "$@""#;

#[derive(Clone, Copy, clap::Args)]
pub struct Limits {
    /// Seconds that one run of a program may take
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    pub time_limit: u32,
    /// Megabytes of address space that it may use
    #[arg(long, value_name = "MB", default_value_t = 2048, value_parser = clap::value_parser!(u32).range(16..))]
    pub memory_limit: u32,
}

impl Limits {
    /// With no input and no output, until the caller says otherwise.
    pub fn command(self, program: &OsStr) -> Command {
        // Processor time ends a spinning program that outlives us, and leaves room for its threads.
        let threads = std::thread::available_parallelism().map_or(1, usize::from) as u64;
        let limits = [u64::from(self.memory_limit) * 1024, (u64::from(self.time_limit) + 1) * threads];
        let mut command = Command::new("/bin/sh");
        command.args(["-c", SET_LIMITS, "sh"]).args(limits.map(|limit| limit.to_string())).arg(program);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command
    }

    /// `None` if it ran out of time. Whatever it started in its process group ends with it.
    pub fn run(self, command: &mut Command) -> io::Result<Option<ExitStatus>> {
        let mut running = Group::spawn(command)?;
        let (group, (ended, wait_for_end)) = (Pid::from_child(&running.child), mpsc::channel());
        let in_time = std::thread::scope(|scope| {
            scope.spawn(move || {
                // Not reaped yet, so that the group's number cannot be given to another process.
                let _ = waitid(WaitId::Pid(group), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
                let _ = ended.send(());
            });
            let in_time = wait_for_end.recv_timeout(Duration::from_secs(self.time_limit.into())).is_ok();
            let _ = kill_process_group(group, Signal::KILL);
            // It may have left its group.
            let _ = running.child.kill();
            in_time
        });
        running.wait().map(|status| in_time.then_some(status))
    }
}
