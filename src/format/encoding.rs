//! The two ways in which a payload is written. Both ignore bytes after the value.

use super::damage::Damage;
use serde::Serialize;
use serde::de::DeserializeOwned;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// CBOR, with fields and variants by name. A field with `#[serde(default)]` can be added within a
    /// version, and a release that does not know it skips it.
    Named,
    /// Postcard, which is compact and quick. Any change to a type within needs a new version.
    Positional,
}

impl Encoding {
    pub fn encode(self, value: &impl Serialize) -> Vec<u8> {
        const CANNOT_FAIL: &str = "a document is plain data";
        match self {
            Encoding::Named => {
                let mut payload = Vec::new();
                ciborium::into_writer(value, &mut payload).expect(CANNOT_FAIL);
                payload
            }
            Encoding::Positional => postcard::to_stdvec(value).expect(CANNOT_FAIL),
        }
    }

    /// A length inside the payload reserves at most a megabyte before its items are read.
    pub fn decode<T: DeserializeOwned>(self, payload: &[u8]) -> Result<T, Damage> {
        match self {
            Encoding::Named => ciborium::from_reader(payload).map_err(|_| Damage::Contents),
            Encoding::Positional => postcard::from_bytes(payload).map_err(|_| Damage::Contents),
        }
    }
}
