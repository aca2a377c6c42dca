//! Looks at the user's files, and never writes them.

use std::io::{BufRead, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

/// A time by the clock that stamps files, which lags behind the system's.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(i64, i64);

pub struct Tree {
    pub root: PathBuf,
    /// Our own folders, which may lie inside it.
    pub ours: Vec<PathBuf>,
}

impl Moment {
    fn of(file: &Path) -> io::Result<Self> {
        file.metadata().map(|found| Moment(found.ctime(), found.ctime_nsec()))
    }

    /// Later than every change so far. It writes `marker` until the clock has moved.
    pub fn next(marker: &Path) -> io::Result<Self> {
        let stamp = || fs::write(marker, "now").and_then(|()| Moment::of(marker));
        let before = stamp()?;
        loop {
            std::thread::sleep(Duration::from_millis(1));
            match stamp()? {
                same if same == before => {}
                later => return Ok(later),
            }
        }
    }

    pub fn saw_change(self, file: &Path) -> bool {
        Moment::of(file).is_ok_and(|changed| changed >= self)
    }

    /// Whether the file exists, and is as it was.
    pub fn saw_no_change(self, file: &Path) -> bool {
        Moment::of(file).is_ok_and(|changed| changed < self)
    }
}

impl Tree {
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            entry.file_name() != ".git" && !self.ours.iter().any(|own| own == entry.path())
        };
        let entries = walkdir::WalkDir::new(&self.root).into_iter().filter_entry(is_wanted).flatten();
        entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path)
    }

    /// From the root, if it lies inside.
    pub fn name_of(&self, file: &Path) -> String {
        file.strip_prefix(&self.root).unwrap_or(file).display().to_string()
    }
}

/// Whether it is a program, a library, an object or an archive.
pub fn is_machine_code(file: &Path) -> bool {
    let mut start = [0; 4];
    let was_read =
        file.is_file() && fs::File::open(file).and_then(|mut own| own.read_exact(&mut start)).is_ok();
    was_read && matches!(&start, b"\x7fELF" | b"!<ar" | b"!<th" | b"BC\xc0\xde")
}

/// `None` for what is not a plain file.
pub fn digest(file: &Path) -> Option<u128> {
    let mut hasher = xxhash_rust::xxh3::Xxh3::new();
    let mut reader = io::BufReader::new(file.is_file().then(|| fs::File::open(file))?.ok()?);
    while let bytes @ [_, ..] = reader.fill_buf().ok()? {
        let length = bytes.len();
        hasher.update(bytes);
        reader.consume(length);
    }
    Some(hasher.digest128())
}
