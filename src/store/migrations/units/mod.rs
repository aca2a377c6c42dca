//! The records of compiles.

mod v1;

use crate::format::{Damage, Encoding};
use crate::store::units::*;

impl Unit {
    pub(in crate::store) fn from_version_1(payload: &[u8]) -> Result<Self, Damage> {
        Encoding::Positional.decode::<v1::Unit>(payload).map(Unit::from)
    }
}
