//! The checked header of every stored file except the tables of counts. No version changes it.
//!
//! | Bytes | Content |
//! |---|---|
//! | 0..4 | `PAA` and a letter for the kind |
//! | 4..8 | the kind's version |
//! | 8..16 | the payload's length |
//! | 16..24 | the payload's XXH3 hash, seeded with the version less one |
//! | 24.. | the payload |

use super::damage::Damage;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub const HEADER_BYTES: usize = 24;
/// Larger files are refused unread.
pub const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Kind {
    Activity = b'A',
    Layout = b'B',
    Compilers = b'C',
    Dataset = b'D',
    Examples = b'E',
    Failure = b'F',
    Graph = b'G',
    History = b'H',
    Imports = b'I',
    Project = b'J',
    Ledger = b'L',
    Model = b'M',
    Allocator = b'O',
    Program = b'P',
    Run = b'R',
    Extract = b'T',
    Unit = b'U',
    Export = b'X',
}

fn magic(kind: Kind) -> [u8; 4] {
    [b'P', b'A', b'A', kind as u8]
}

/// The seed keeps a damaged version number from sending the payload to the wrong decoder.
fn checksum(version: u32, payload: &[u8]) -> u64 {
    xxh3_64_with_seed(payload, u64::from(version) - 1)
}

/// `None` if the bytes do not start a file of this kind.
fn version_in(bytes: &[u8], kind: Kind) -> Option<u32> {
    let version = bytes.strip_prefix(&magic(kind))?.first_chunk()?;
    Some(u32::from_le_bytes(*version)).filter(|&version| version > 0)
}

pub fn seal(kind: Kind, version: u32, payload: &[u8]) -> Vec<u8> {
    [
        &magic(kind)[..],
        &version.to_le_bytes(),
        &(payload.len() as u64).to_le_bytes(),
        &checksum(version, payload).to_le_bytes(),
        payload,
    ]
    .concat()
}

/// The version, from 1 to `newest`, and the payload.
pub fn open(bytes: &[u8], kind: Kind, newest: u32) -> Result<(u32, &[u8]), Damage> {
    let (header, payload) = bytes.split_first_chunk::<HEADER_BYTES>().ok_or(Damage::Length)?;
    let word = |at: usize| u64::from_le_bytes(header[at..at + 8].try_into().expect("eight bytes"));
    let version = version_in(header, kind).ok_or(Damage::WrongKind)?;
    if version > newest {
        Err(Damage::Version { found: version, newest })
    } else if word(8) != payload.len() as u64 {
        Err(Damage::Length)
    } else if word(16) != checksum(version, payload) {
        Err(Damage::Checksum)
    } else {
        Ok((version, payload))
    }
}

/// Reads the header alone.
pub fn version_at(path: &Path, kind: Kind) -> Option<u32> {
    // A pipe in a file's place must not stall its replacement.
    let no_waiting = rustix::fs::OFlags::NONBLOCK.bits() as i32;
    let mut header = [0; HEADER_BYTES];
    File::options().read(true).custom_flags(no_waiting).open(path).ok()?.read_exact(&mut header).ok()?;
    version_in(&header, kind)
}

pub fn read_bounded(path: &Path) -> Result<Vec<u8>, Damage> {
    let file = File::open(path)?;
    if file.metadata()?.len() > MAX_BYTES {
        return Err(Damage::TooLarge { limit: MAX_BYTES });
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
