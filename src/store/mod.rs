//! Everything on disk. `docs/internals/formats.md` describes the formats.
//!
//! Files are replaced by renaming, so a reader sees the old one or the new one, and a writer may be
//! killed at any moment. Readers take no locks.

pub mod activity;
pub mod compilers;
pub mod export;
pub mod extract;
pub mod feedback;
mod folding;
pub mod generations;
mod inspect;
mod mappings;
mod migrations;
pub mod origins;
pub mod projects;
pub(crate) mod recorder;
pub mod records;
mod replace;
pub mod runs;
pub mod scope;
pub(crate) mod staleness;
pub(crate) mod strict;
pub mod table;
pub mod units;
pub mod upkeep;

pub use replace::{outside_store, replace_file};

use crate::format::{Document, Kind};
use rustix::process::{Resource, geteuid, getrlimit};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use tempfile::NamedTempFile;

const PRIVATE: u32 = 0o700;
/// A disk with less is taken for full.
const MIN_FREE_BYTES: u64 = 1 << 20;

#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// Touches nothing; the folder need not exist.
    pub fn at(root: impl Into<PathBuf>) -> Self {
        Store { root: root.into() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn exists(&self) -> bool {
        self.root.is_dir()
    }

    /// Makes the folder if need be. Another user's is refused, so that `sudo make install` leaves
    /// nothing in it that its owner cannot replace.
    pub fn create(&self) -> io::Result<()> {
        if !self.exists() {
            let nearest = self.root.ancestors().find_map(|folder| fs::metadata(folder).ok());
            if geteuid().is_root()
                && std::env::var_os("SUDO_UID").is_some()
                && nearest.is_some_and(|folder| folder.uid() != 0)
            {
                return Err(io::Error::new(
                    io::ErrorKind::PermissionDenied,
                    "it would lie in another user's folder",
                ));
            }
            fs::DirBuilder::new().recursive(true).mode(PRIVATE).create(&self.root)?;
        }
        let folder = fs::metadata(&self.root)?;
        if folder.uid() != geteuid().as_raw() {
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it belongs to another user"));
        }
        if folder.mode() & 0o077 != 0 && fs::read_dir(&self.root)?.next().is_none() {
            fs::set_permissions(&self.root, fs::Permissions::from_mode(folder.mode() & PRIVATE))?;
        }
        Ok(())
    }

    /// Why compiles or runs could not record here. It creates nothing.
    pub fn why_unwritable(&self) -> Option<io::Error> {
        let nearest = self.root.ancestors().find(|folder| folder.exists())?;
        let check = || {
            if !nearest.is_dir() {
                return Err(io::Error::other(format!("{} is not a folder", nearest.display())));
            }
            if self.exists() {
                self.create()?;
            }
            rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK)?;
            if free_bytes(nearest) < MIN_FREE_BYTES {
                Err(io::Error::other("its disk is full"))
            } else {
                Ok(())
            }
        };
        check().err()
    }

    fn scratch_folder(&self) -> PathBuf {
        self.root.join("partial")
    }

    fn scratch_file(&self, bytes: u64) -> io::Result<NamedTempFile> {
        check_size_limit(bytes)?;
        fs::DirBuilder::new().recursive(true).mode(PRIVATE).create(self.scratch_folder())?;
        tempfile::Builder::new().suffix(".paa").tempfile_in(self.scratch_folder())
    }

    /// A file with these contents, ready to be renamed into place.
    fn staged(&self, bytes: &[u8], durably: bool) -> io::Result<NamedTempFile> {
        let mut file = self.scratch_file(bytes.len() as u64)?;
        file.write_all(bytes)?;
        if durably {
            file.as_file().sync_data()?;
        }
        Ok(file)
    }

    /// Returns the file's size. A newer release's file is left as it is, with an error.
    pub fn write<D: Document>(&self, path: &Path, document: &D) -> io::Result<u64> {
        D::check_replaceable(path).map_err(io::Error::other)?;
        let bytes = document.encode();
        // A build makes records again, and cannot wait for the disk; the rest has no other copy.
        let is_durable = !matches!(D::KIND, Kind::Graph | Kind::Unit | Kind::Compilers);
        let file = self.staged(&bytes, is_durable)?;
        let folder = self.create_folder_of(path)?;
        file.persist(path)?;
        if is_durable {
            replace::sync_folder(folder);
        }
        Ok(bytes.len() as u64)
    }

    fn create_folder_of<'p>(&'p self, path: &'p Path) -> io::Result<&'p Path> {
        let folder = path.parent().unwrap_or(&self.root);
        fs::DirBuilder::new().recursive(true).mode(PRIVATE).create(folder).map(|()| folder)
    }

    fn remove<D: Document>(&self, path: &Path) -> io::Result<()> {
        D::check_replaceable(path).map_err(io::Error::other)?;
        fs::remove_file(path)
    }

    /// A file to hold a lock on. The kernel releases the lock when its holder dies.
    pub fn lock_file(&self, name: &str) -> io::Result<File> {
        self.create()?;
        File::options().write(true).create(true).truncate(false).open(self.lock_path(name))
    }

    fn lock_path(&self, name: &str) -> PathBuf {
        self.root.join(format!("{name}.lock"))
    }

    /// Tells this store from one made later in its place. A copy has the same.
    pub fn identity(&self) -> io::Result<PathBuf> {
        if files_in(&self.root, "id").is_empty() {
            File::create(self.root.join(format!("{:016x}.id", fastrand::u64(..))))?;
        }
        files_in(&self.root, "id").into_iter().next().ok_or(io::ErrorKind::NotFound.into())
    }

    /// The file that depfiles name. Each run touches it.
    pub fn stamp(&self) -> io::Result<PathBuf> {
        let path = self.root.join("stamp");
        self.create()?;
        File::options().write(true).create(true).truncate(false).open(&path).map(|_| path)
    }

    /// Tells make that there is new feedback.
    pub fn touch_stamp(&self) {
        let stamp = File::options().write(true).open(self.root.join("stamp"));
        // Without it make only rebuilds later.
        let _ = stamp.and_then(|file| file.set_modified(SystemTime::now()));
    }
}

/// Gives up rather than wait for a stopped process.
fn lock_within(try_lock: impl Fn() -> Result<(), fs::TryLockError>, wait: Duration) -> io::Result<()> {
    let start = Instant::now();
    while try_lock().is_err() {
        if start.elapsed() > wait {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        std::thread::sleep(Duration::from_micros(250));
    }
    Ok(())
}

/// Writing past `ulimit -f` would kill the compiler with SIGXFSZ.
fn check_size_limit(bytes: u64) -> io::Result<()> {
    if getrlimit(Resource::Fsize).current.is_some_and(|limit| limit < bytes) {
        Err(io::ErrorKind::FileTooLarge.into())
    } else {
        Ok(())
    }
}

/// A file system that gives no size is taken to have room.
fn free_bytes(folder: &Path) -> u64 {
    let disk = rustix::fs::statvfs(folder).ok().filter(|disk| disk.f_blocks > 0);
    disk.map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
}

/// A distance, since clocks are set back. A file that is missing has not changed for ever.
fn seconds_since_change(path: &Path) -> u64 {
    fs::metadata(path).map_or(u64::MAX, |found| found.mtime().abs_diff(now() as i64))
}

/// Whether a file that is being written has lost its writer.
fn is_abandoned(path: &Path) -> bool {
    const SECONDS: u64 = 600;
    seconds_since_change(path) > SECONDS
}

/// The files directly in `folder` with this extension, in order. A missing folder has none.
pub fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut files: Vec<PathBuf> = entries
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|found| found == extension))
        .collect();
    files.sort_unstable();
    files
}

pub fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}
