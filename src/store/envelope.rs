//! The checked, versioned wrapper around every stored file except the tables of counts.
//!
//! | Bytes | Content |
//! |---|---|
//! | 0..4 | `PAA` and a letter for the kind |
//! | 4..8 | the format version |
//! | 8..16 | the payload's length |
//! | 16..24 | the payload's XXH3 hash |
//! | 24.. | the payload, in postcard's encoding |

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use xxhash_rust::xxh3::xxh3_64;

pub const VERSION: u32 = 1;
const HEADER_BYTES: usize = 24;
/// Larger files are refused unread.
pub const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Activity = b'A',
    Compilers = b'C',
    Dataset = b'D',
    Examples = b'E',
    Failure = b'F',
    Graph = b'G',
    History = b'H',
    Imports = b'I',
    Ledger = b'L',
    Model = b'M',
    Allocator = b'O',
    Program = b'P',
    Run = b'R',
    Extract = b'T',
    Unit = b'U',
    Export = b'X',
}

#[derive(Debug)]
pub enum Damage {
    Unreadable(std::io::Error),
    TooLarge,
    WrongKind,
    Version(u32),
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

pub trait Document: Serialize + DeserializeOwned {
    const KIND: Kind;

    /// Rejects contents that decode but must not be used.
    fn check(&self) -> Result<(), Damage> {
        Ok(())
    }

    fn encode(&self) -> Vec<u8> {
        seal(Self::KIND, &postcard::to_stdvec(self).expect("a document is plain data"))
    }

    fn decode(bytes: &[u8]) -> Result<Self, Damage> {
        let (header, payload) = bytes.split_first_chunk::<HEADER_BYTES>().ok_or(Damage::Length)?;
        let word = |at: usize| u64::from_le_bytes(header[at..at + 8].try_into().expect("eight bytes"));
        let version = (word(0) >> 32) as u32;
        if header[..4] != magic(Self::KIND) {
            Err(Damage::WrongKind)
        } else if version != VERSION {
            Err(Damage::Version(version))
        } else if word(8) != payload.len() as u64 {
            Err(Damage::Length)
        } else if word(16) != xxh3_64(payload) {
            Err(Damage::Checksum)
        } else {
            // A length inside the payload reserves no more than the bytes that are left could fill.
            let document: Self = postcard::from_bytes(payload).map_err(|_| Damage::Contents)?;
            document.check().map(|()| document)
        }
    }

    fn read(path: &Path) -> Result<Self, DamagedFile> {
        read_bounded(path).and_then(|bytes| Self::decode(&bytes)).map_err(|damage| damage.at(path))
    }

    /// As `read`, but a missing file is no error.
    fn read_if_present(path: &Path) -> Result<Option<Self>, DamagedFile> {
        absent_is_none(Self::read(path))
    }
}

fn magic(kind: Kind) -> [u8; 4] {
    [b'P', b'A', b'A', kind as u8]
}

pub fn seal(kind: Kind, payload: &[u8]) -> Vec<u8> {
    [
        &magic(kind)[..],
        &VERSION.to_le_bytes(),
        &(payload.len() as u64).to_le_bytes(),
        &xxh3_64(payload).to_le_bytes(),
        payload,
    ]
    .concat()
}

fn read_bounded(path: &Path) -> Result<Vec<u8>, Damage> {
    let file = std::fs::File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err(Damage::TooLarge);
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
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
    /// Graphs of every earlier feature schema are still valid.
    pub fn check_schema(found: u32) -> Result<(), Damage> {
        let expected = crate::graph::features::SCHEMA;
        if (1..=expected).contains(&found) { Ok(()) } else { Err(Damage::Schema { found, expected }) }
    }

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
            Damage::TooLarge => write!(f, "is larger than the limit of {} MB", MAX_BYTES >> 20),
            Damage::WrongKind => f.write_str("is damaged, or another kind of file: its header is wrong"),
            Damage::Version(found) => write!(
                f,
                "is damaged, or from a newer paa-cc: it has format version {found}, and this one reads {VERSION}"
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
