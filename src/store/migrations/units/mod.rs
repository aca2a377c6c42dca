//! The records of compiles. Version 1 becomes version 2, and that becomes today's.

mod v1;
mod v2;

use crate::format::{Damage, Encoding};
use crate::store::units::Unit;

impl Unit {
    pub(in crate::store) fn from_version(version: u32, payload: &[u8]) -> Result<Self, Damage> {
        let old: v2::Unit = match version {
            1 => Encoding::Positional.decode::<v1::Unit>(payload)?.into(),
            _ => Encoding::Named.decode(payload)?,
        };
        Ok(old.into())
    }
}
