//! The documents that hold counts: a project's, the imports, and an export.

use super::{bounds, v1, v2, v3, v4};
use crate::format::{Damage, Encoding};
use crate::model::Model;
use crate::profile::{Counts, SlotKey};
use crate::store::export::Export;
use crate::store::origins::{Origin, Origins};
use crate::store::projects::ProjectCounts;
use serde::de::DeserializeOwned;

impl ProjectCounts {
    pub(in crate::store) fn from_version(version: u32, payload: &[u8]) -> Result<Self, Damage> {
        if version == 3 {
            let (starts, origin, snapshots): (u64, v4::Origin, _) = Encoding::Positional.decode(payload)?;
            return Ok(ProjectCounts { starts, origin: origin.into(), snapshots });
        }
        let (starts, origin) = if version == 1 {
            let (starts, origin): (u64, v2::Origin) = Encoding::Positional.decode(payload)?;
            (starts, origin.into())
        } else {
            let (starts, origin): (u64, v3::Origin) = Encoding::Positional.decode(payload)?;
            (starts, origin.into())
        };
        Ok(ProjectCounts { starts, origin, ..ProjectCounts::default() })
    }
}

impl Origins {
    pub(in crate::store) fn from_version(version: u32, payload: &[u8]) -> Result<Self, Damage> {
        let origins = match version {
            1 => Encoding::Positional.decode::<v1::Origins>(payload).map(Origins::from),
            2 => Encoding::Positional.decode::<Vec<v2::Origin>>(payload).map(Origins::from),
            3 => Encoding::Positional.decode::<Vec<v3::Origin>>(payload).map(Origins::from),
            _ => Encoding::Positional.decode::<Vec<v4::Origin>>(payload).map(Origins::from),
        };
        origins.map(Origins::without_bounds)
    }

    fn without_bounds(mut self) -> Self {
        for origin in self.0.iter_mut().filter(|origin| bounds::are_old(&origin.counts)) {
            origin.counts = bounds::converted(std::mem::take(&mut origin.counts));
        }
        self
    }
}

impl Export {
    pub(in crate::store) fn from_version(version: u32, payload: &[u8]) -> Result<Self, Damage> {
        fn read<Old: DeserializeOwned + Into<Origins>>(payload: &[u8]) -> Result<Export, Damage> {
            let (model, origins): (Model, Old) = Encoding::Positional.decode(payload)?;
            Ok(Export { model, origins: origins.into().without_bounds() })
        }
        match version {
            1 => read::<v1::Origins>(payload),
            2 => read::<Vec<v2::Origin>>(payload),
            3 => read::<Vec<v3::Origin>>(payload),
            _ => read::<Vec<v4::Origin>>(payload),
        }
    }
}

impl From<v1::Origins> for Origins {
    fn from(old: v1::Origins) -> Self {
        let origin = |(store, counts): (u64, v1::Counts)| (vec![(store, counts.0)], counts);
        let mut origins: Origins = old.into_iter().map(origin).collect::<Vec<v2::Origin>>().into();
        for origin in &mut origins.0 {
            origin.counts = bounds::converted(std::mem::take(&mut origin.counts));
        }
        origins
    }
}

impl<Old: Into<Origin>> From<Vec<Old>> for Origins {
    fn from(old: Vec<Old>) -> Self {
        Origins(old.into_iter().map(Old::into).collect())
    }
}

impl From<v2::Origin> for Origin {
    fn from((runs, (observations, slots)): v2::Origin) -> Self {
        let slots = slots.into_iter().map(|(key, slot)| (SlotKey(key), slot)).collect();
        Origin { runs, counts: Counts { observations, slots, ..Counts::default() } }
    }
}

impl From<v3::Origin> for Origin {
    fn from((runs, (observations, slots, functions)): v3::Origin) -> Self {
        let mut origin = Origin::from((runs, (observations, slots)));
        origin.counts.branches = v3::branches(functions);
        origin
    }
}

impl From<v4::Origin> for Origin {
    fn from((runs, (observations, slots, functions)): v4::Origin) -> Self {
        let mut origin = Origin::from((runs, (observations, slots)));
        origin.counts.branches = v4::branches(functions);
        origin.counts.versions = v4::versions(&origin.counts.branches);
        origin
    }
}
