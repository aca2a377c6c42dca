//! The files that running programs count in. `runtime/attach.c` makes and names them.
//!
//! A program holds a lock on its file for as long as it has it mapped. A file with no lock has ended,
//! and is folded into its project's counts.

use super::origins::Origin;
use super::{PRIVATE, Store};
use crate::format::{Damage, DamagedFile};
use crate::profile::read_run;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::PathBuf;

/// A name is the program's hash and the run's number, and then one of these.
const COUNTING: char = 'c';
/// A second name of a file that is counting.
const TWIN: char = 't';
/// No program will take it over any more.
const ENDED: char = 'e';
const DIGITS: usize = 16;

pub struct RunFile {
    pub path: PathBuf,
    number: u64,
    state: char,
}

/// What some runs counted for one project.
#[derive(Default)]
pub struct Batch {
    pub starts: u64,
    pub origin: Origin,
}

impl RunFile {
    fn at(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_str()?;
        let number = u64::from_str_radix(name.get(DIGITS..2 * DIGITS)?, 16).ok()?;
        let state = name[2 * DIGITS..].parse().ok()?;
        Some(RunFile { path, number, state })
    }

    fn named_as(&self, state: char) -> PathBuf {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        self.path.with_file_name(format!("{}{state}", &name[..2 * DIGITS]))
    }

    /// NFS grants an exclusive lock only on a file that is open for writing.
    fn open(&self, to_lock: bool) -> io::Result<File> {
        File::options()
            .read(true)
            .write(to_lock)
            .custom_flags(rustix::fs::OFlags::NONBLOCK.bits() as i32)
            .open(&self.path)
    }

    /// Whether its program has ended. If so, no other can take it over.
    pub fn close(&mut self) -> bool {
        if self.state == COUNTING
            && let Ok(file) = self.open(true)
            && file.try_lock().is_ok()
            && fs::rename(&self.path, self.named_as(ENDED)).is_ok()
        {
            (self.path, self.state) = (self.named_as(ENDED), ENDED);
        }
        self.state == ENDED
    }

    pub fn remove(&self) -> io::Result<()> {
        // A file system without hard links has no twin.
        let _ = fs::remove_file(self.named_as(TWIN));
        fs::remove_file(&self.path)
    }

    /// By project.
    pub fn read(&self) -> Result<BTreeMap<u64, Batch>, DamagedFile> {
        let mut bytes = Vec::new();
        let read = self.open(false).and_then(|mut file| file.read_to_end(&mut bytes)).map_err(Damage::from);
        let mut batches = BTreeMap::<u64, Batch>::new();
        for module in read.and_then(|_| read_run(&bytes)).map_err(|damage| damage.at(&self.path))? {
            let batch = batches.entry(module.project).or_default();
            batch.starts = batch.starts.max(module.starts);
            batch.origin.counts.merge(&module.counts);
        }
        for (project, Batch { origin, .. }) in &mut batches {
            origin.runs.push((self.number ^ project, origin.counts.observations));
        }
        Ok(batches)
    }
}

impl Batch {
    /// Runs that are folded together weigh alike, whichever came first.
    pub fn join(&mut self, other: &Batch) {
        self.starts = self.starts.saturating_add(other.starts);
        self.origin.counts.merge(&other.origin.counts);
        self.origin.runs.extend(&other.origin.runs);
    }
}

impl Store {
    pub fn runs_folder(&self) -> PathBuf {
        self.root.join("runs")
    }

    /// Programs record nothing in a store that has not had this.
    pub fn prepare_for_runs(&self) -> io::Result<()> {
        self.create()?;
        fs::DirBuilder::new().recursive(true).mode(PRIVATE).create(self.runs_folder())
    }

    fn in_runs_folder(&self) -> Vec<RunFile> {
        let entries = fs::read_dir(self.runs_folder()).into_iter().flatten().flatten();
        let mut files: Vec<RunFile> = entries.filter_map(|entry| RunFile::at(entry.path())).collect();
        files.sort_unstable_by_key(|file| file.number);
        files
    }

    pub fn run_files(&self) -> Vec<RunFile> {
        let mut files = self.in_runs_folder();
        files.retain(|file| [COUNTING, ENDED].contains(&file.state));
        files
    }

    /// What a program that was killed as it started, or a restored backup, may leave.
    pub(super) fn run_leftovers(&self) -> Vec<PathBuf> {
        let is_left = |file: &RunFile| ![COUNTING, ENDED].iter().any(|&state| file.named_as(state).exists());
        self.in_runs_folder().into_iter().filter(is_left).map(|file| file.path).collect()
    }
}
