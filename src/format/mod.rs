//! How a value becomes a file that every later release can open.
//!
//! Each kind of file has its own version. To change one in a way that its `Encoding` does not
//! tolerate, copy its types as they are into a module named for the old version, raise `VERSION`, and
//! convert them in `migrate`. A file is migrated as it is read, and is rewritten only when it changes.

mod damage;
mod encoding;
mod envelope;

pub use damage::{Damage, DamagedFile, absent_is_none};
pub use encoding::Encoding;
pub use envelope::{HEADER_BYTES, Kind, MAX_BYTES, seal};

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::path::Path;

pub trait Document: Serialize + DeserializeOwned {
    const KIND: Kind;
    /// The version that is written. Those from 1 up to it are read.
    const VERSION: u32;
    const ENCODING: Encoding;

    /// Reads the payload of a version before `VERSION`.
    fn migrate(_version: u32, _payload: &[u8]) -> Result<Self, Damage> {
        Err(Damage::Contents)
    }

    /// Rejects contents that decode but must not be used.
    fn check(&self) -> Result<(), Damage> {
        Ok(())
    }

    fn encode(&self) -> Vec<u8> {
        self.encode_padded(0)
    }

    /// At least `length` bytes, so that one write can replace a file of that length.
    fn encode_padded(&self, length: usize) -> Vec<u8> {
        let mut payload = Self::ENCODING.encode(self);
        payload.resize(payload.len().max(length.saturating_sub(HEADER_BYTES)), 0);
        seal(Self::KIND, Self::VERSION, &payload)
    }

    fn decode(bytes: &[u8]) -> Result<Self, Damage> {
        let (version, payload) = envelope::open(bytes, Self::KIND, Self::VERSION)?;
        let document: Self = if version == Self::VERSION {
            Self::ENCODING.decode(payload)?
        } else {
            Self::migrate(version, payload)?
        };
        document.check().map(|()| document)
    }

    fn read(path: &Path) -> Result<Self, DamagedFile> {
        envelope::read_bounded(path).and_then(|bytes| Self::decode(&bytes)).map_err(|damage| damage.at(path))
    }

    /// As `read`, but a missing file is no error.
    fn read_if_present(path: &Path) -> Result<Option<Self>, DamagedFile> {
        absent_is_none(Self::read(path))
    }

    /// By its header alone.
    fn is_of_earlier_version(path: &Path) -> bool {
        envelope::version_at(path, Self::KIND).is_some_and(|found| found < Self::VERSION)
    }

    /// Fails if a newer release wrote the file, which must then be neither replaced nor removed.
    fn check_replaceable(path: &Path) -> Result<(), DamagedFile> {
        match envelope::version_at(path, Self::KIND) {
            Some(found) if found > Self::VERSION => {
                Err(Damage::Version { found, newest: Self::VERSION }.at(path))
            }
            _ => Ok(()),
        }
    }
}
