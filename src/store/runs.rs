//! The files that programs count in. `runtime/attach.c` makes them, and `profile/run.rs` reads their areas.

use super::migrations::run_files;
use super::{PRIVATE, Store, check_size_limit, is_abandoned};
use crate::format::{Damage, DamagedFile};
use crate::profile::{Header, Run};
use rustix::fs::{IFlags, OFlags, ioctl_getflags, ioctl_setflags};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::PathBuf;
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

/// A name is this many hex digits, and then the letter.
const DIGITS: usize = 19;
const LETTER: char = 'c';
const READ_AND_WRITE: u32 = 0o600;

#[derive(Clone)]
pub struct RunFile {
    pub path: PathBuf,
    pub name: String,
}

/// A run file's bytes at one moment.
pub struct Contents {
    bytes: Vec<u8>,
    digest: u64,
    /// Names this reading. A copy of the store gives the same until a program runs there.
    pub number: u64,
}

/// Anything else in the folder may be the user's, and is left alone.
fn is_run_name(name: &str) -> bool {
    let digits = name.strip_suffix(LETTER).unwrap_or_default();
    digits.len() == DIGITS && digits.chars().all(|digit| digit.is_ascii_hexdigit())
}

impl RunFile {
    /// The umask of the program that made the file may have taken them away.
    pub(super) fn restore_permissions(&self) -> io::Result<()> {
        let found = self.path.symlink_metadata()?;
        if found.is_file() && found.mode() & READ_AND_WRITE != READ_AND_WRITE {
            fs::set_permissions(&self.path, fs::Permissions::from_mode(READ_AND_WRITE))?;
        }
        Ok(())
    }

    /// A pipe in a file's place must not stall a compile.
    fn open(&self, to_write: bool) -> io::Result<File> {
        File::options()
            .read(true)
            .write(to_write)
            .custom_flags(OFlags::NONBLOCK.bits() as i32)
            .open(&self.path)
    }

    pub fn contents(&self) -> io::Result<Contents> {
        let (mut file, mut bytes) = (self.open(false)?, Vec::new());
        file.read_to_end(&mut bytes)?;
        let mut hasher = Xxh3::new();
        hasher.update(&bytes[..Header::Digest.offset().min(bytes.len())]);
        hasher.update(bytes.get(Header::BYTES..).unwrap_or_default());
        let (digest, found) = (hasher.digest(), file.metadata()?);
        let time = [found.mtime(), found.mtime_nsec()].map(i64::to_le_bytes);
        Ok(Contents { bytes, digest, number: xxh3_64_with_seed(time.as_flattened(), digest) })
    }

    pub fn damage(&self) -> Option<DamagedFile> {
        let damage = match self.contents() {
            Ok(contents) => contents.run().damage,
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            Err(error) => Some(Damage::from(error)),
        };
        damage.map(|damage| damage.at(&self.path))
    }

    fn header(&self) -> io::Result<(File, [u8; Header::BYTES])> {
        let (file, mut header) = (self.open(true)?, [0; Header::BYTES]);
        file.read_exact_at(&mut header, 0)?;
        Ok((file, header))
    }

    /// Fails on a file that has no header yet, since a program is about to write one.
    fn set(&self, word: Header, value: u64) -> io::Result<()> {
        check_size_limit(Header::BYTES as u64)?;
        self.header()?.0.write_all_at(&value.to_le_bytes(), word.offset() as u64)
    }

    /// Spares later readers the file, until it changes.
    pub(super) fn mark_as_read(&self, digest: u64) -> io::Result<()> {
        self.set(Header::Digest, digest)
    }

    /// Programs that start from now on take another file. One with no header has none to mark, and is taken
    /// for closed once its program has had time to write one.
    pub(super) fn close(&self) -> io::Result<()> {
        match self.set(Header::IsClosed, 1) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof && self.is_abandoned() => Ok(()),
            other => other,
        }
    }

    fn is_abandoned(&self) -> bool {
        self.path.metadata().is_ok_and(|found| found.len() > 0) || is_abandoned(&self.path)
    }

    pub(super) fn last_process(&self) -> u64 {
        self.header().map_or(0, |(_, header)| Header::Process.of(&header))
    }
}

impl Contents {
    pub fn run(&self) -> Run {
        Run::read(&self.bytes)
    }

    pub(super) fn digest(&self) -> u64 {
        self.digest
    }

    /// Whether it may hold counts that its projects lack.
    pub(super) fn is_unread(&self) -> bool {
        self.bytes.len() >= Header::BYTES && Header::Digest.of(&self.bytes) != self.digest
    }
}

impl Store {
    pub fn runs_folder(&self) -> PathBuf {
        self.root.join("runs")
    }

    /// Programs record nothing in a store that has not had this.
    pub fn prepare_for_runs(&self) -> io::Result<()> {
        self.create()?;
        fs::DirBuilder::new().recursive(true).mode(PRIVATE).create(self.runs_folder())?;
        // With copy-on-write, each count would need new space, and a full disk would kill the program. New
        // files take the flag from their folder. A file system that writes in place refuses it.
        let folder = File::open(self.runs_folder())?;
        let _ = ioctl_getflags(&folder).and_then(|flags| ioctl_setflags(&folder, flags | IFlags::NOCOW));
        Ok(())
    }

    /// In order of their names.
    pub fn run_files(&self) -> Vec<RunFile> {
        self.list_run_files().unwrap_or_default()
    }

    pub(super) fn list_run_files(&self) -> io::Result<Vec<RunFile>> {
        let mut files = Vec::new();
        if !self.runs_folder().try_exists()? {
            return Ok(files);
        }
        for entry in fs::read_dir(self.runs_folder())? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if is_run_name(&name) || run_files::holds_counts(&name) {
                files.push(RunFile { path, name });
            }
        }
        files.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(files)
    }
}
