//! Which run files some process has mapped, as far as `/proc` shows.
//!
//! Only the removal of a file asks this. Reading never needs to.

use super::runs::RunFile;
use rustc_hash::FxHashSet;
use rustix::process::{Pid, test_kill_process};
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

/// The kernel's fixed number for the first namespace of processes, which shows those of all others.
const FIRST_NAMESPACE: u64 = 0xEFFF_FFFC;
const OVERLAY: u32 = 0x794C_7630;
/// ext4, XFS, btrfs, tmpfs, ZFS, F2FS and bcachefs, which no other machine has mounted.
const LOCAL: [u32; 7] =
    [0xEF53, 0x5846_5342, 0x9123_683E, 0x0102_1994, 0x2FC1_2FC1, 0xF2F5_2010, 0xCA45_1A4E];
/// The unit of times in `/proc`.
const TICK: Duration = Duration::from_millis(10);

#[derive(PartialEq, Eq)]
pub enum Mapped {
    Yes,
    No,
    /// Perhaps by a process of another container or machine, or one that hides its memory.
    Unknown,
}

pub struct Mappings {
    file_names: FxHashSet<Vec<u8>>,
    shows_every_process: bool,
    /// The last of this user's processes whose mappings cannot be read.
    last_hidden: Option<u64>,
    /// When the newest of those started.
    last_hidden_start: Option<SystemTime>,
}

impl Mappings {
    /// For the files in `folder`.
    pub fn scan(folder: &Path) -> Mappings {
        let processes = fs::read_dir("/proc");
        let shows_every_process = processes.is_ok() && has_only_visible_users(folder);
        let mut found = Mappings {
            file_names: FxHashSet::default(),
            shows_every_process,
            last_hidden: None,
            last_hidden_start: None,
        };
        for entry in processes.into_iter().flatten().flatten() {
            let number = entry.file_name().to_str().and_then(|name| name.parse().ok());
            let Some(process) = number.and_then(Pid::from_raw) else { continue };
            match maps_of(&entry.path()) {
                Ok(maps) => found.add(&maps),
                Err(error)
                    if error.kind() == ErrorKind::PermissionDenied && test_kill_process(process).is_ok() =>
                {
                    found.last_hidden = found.last_hidden.max(number.map(|number| number as u64));
                    let start = start_of(&entry.path()).unwrap_or_else(SystemTime::now);
                    found.last_hidden_start = found.last_hidden_start.max(Some(start));
                }
                Err(_) => {}
            }
        }
        found
    }

    fn add(&mut self, maps: &[u8]) {
        let lines = maps.split(|&byte| byte == b'\n');
        let names = lines.filter_map(|line| Some(&line[memchr::memrchr(b'/', line)? + 1..]));
        self.file_names.extend(names.map(Vec::from));
    }

    pub fn of(&self, file: &RunFile) -> Mapped {
        if self.file_names.contains(file.name.as_bytes()) {
            return Mapped::Yes;
        }
        if self.shows_every_process && !self.may_hide(file) { Mapped::No } else { Mapped::Unknown }
    }

    /// A process has the file because it started last there, or because it forked after the file was made.
    fn may_hide(&self, file: &RunFile) -> bool {
        let made =
            || file.path.metadata().and_then(|found| found.created()).unwrap_or(SystemTime::UNIX_EPOCH);
        self.last_hidden.is_some_and(|hidden| hidden >= file.last_process())
            || self.last_hidden_start.is_some_and(|start| start >= made())
    }
}

/// Rounded up.
fn start_of(process: &Path) -> Option<SystemTime> {
    /// Among the fields after the process's name, which may itself hold anything.
    const START_FIELD: usize = 19;
    let status = String::from_utf8_lossy(&fs::read(process.join("stat")).ok()?).into_owned();
    let ticks: u64 = status.rsplit_once(") ")?.1.split(' ').nth(START_FIELD)?.parse().ok()?;
    let uptime = fs::read_to_string("/proc/uptime").ok()?;
    let since_boot = Duration::try_from_secs_f64(uptime.split(' ').next()?.parse().ok()?).ok()?;
    let age = since_boot.saturating_sub(TICK.mul_f64((ticks + 1) as f64));
    SystemTime::now().checked_sub(age)
}

/// A process whose first thread has ended shows its mappings only under its other threads.
fn maps_of(process: &Path) -> std::io::Result<Vec<u8>> {
    for thread in fs::read_dir(process.join("task"))? {
        match fs::read(thread?.path().join("maps")) {
            Ok(maps) if !maps.is_empty() => return Ok(maps),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => return Err(error),
            _ => {}
        }
    }
    Ok(Vec::new())
}

/// A container's overlay is its own. Any other folder that it has may be shared with processes outside it.
fn has_only_visible_users(folder: &Path) -> bool {
    let Ok(kind) = rustix::fs::statfs(folder).map(|found| found.f_type as u32) else { return false };
    let sees_containers = || fs::metadata("/proc/self/ns/pid").is_ok_and(|own| own.ino() == FIRST_NAMESPACE);
    kind == OVERLAY || (LOCAL.contains(&kind) && sees_containers())
}
