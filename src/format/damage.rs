//! Why a file cannot be used.

use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub enum Damage {
    Unreadable(std::io::Error),
    TooLarge { limit: u64 },
    WrongKind,
    Version { found: u32, newest: u32 },
    Length,
    Checksum,
    Contents,
    Schema { found: u32, expected: u32 },
}

#[derive(Debug)]
pub struct DamagedFile {
    pub path: PathBuf,
    pub damage: Damage,
}

pub fn absent_is_none<T>(result: Result<T, DamagedFile>) -> Result<Option<T>, DamagedFile> {
    match result {
        Err(DamagedFile { damage: Damage::Unreadable(error), .. })
            if error.kind() == std::io::ErrorKind::NotFound =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

impl Damage {
    pub fn at(self, path: &Path) -> DamagedFile {
        DamagedFile { path: path.to_owned(), damage: self }
    }
}

impl From<std::io::Error> for Damage {
    fn from(error: std::io::Error) -> Self {
        Damage::Unreadable(error)
    }
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Damage::Unreadable(error) => write!(f, "cannot be read: {error}"),
            Damage::TooLarge { limit } => write!(f, "is larger than the limit of {} MB", limit >> 20),
            Damage::WrongKind => f.write_str("is damaged, or another kind of file: its header is wrong"),
            Damage::Version { found, newest } => write!(
                f,
                "is damaged, or from a newer paa-cc: it has format version {found}, and this one reads up to {newest}"
            ),
            Damage::Length => f.write_str("is damaged: it is truncated or has the wrong length"),
            Damage::Checksum => f.write_str("is damaged: its checksum does not match"),
            Damage::Contents => f.write_str("is damaged: its contents are invalid"),
            Damage::Schema { found, expected } => {
                write!(f, "has feature schema {found}, and this paa-cc uses {expected}")
            }
        }
    }
}

impl fmt::Display for DamagedFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.path.display(), self.damage)
    }
}

impl std::error::Error for Damage {}
impl std::error::Error for DamagedFile {}
