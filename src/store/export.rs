//! Frozen exports, and counts imported from other stores.
//!
//! Counts are kept apart by the store that they came from. Merging keeps the fuller copy of each
//! store's counts, so it is the same in any order and any number of times.

use super::Store;
use super::table::Table;
use crate::format::{Damage, DamagedFile, Document, Encoding, Kind};
use crate::model::Model;
use crate::profile::{Counts, Profile, Slot, SlotKey};
use anyhow::Context;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Origins(pub BTreeMap<u64, Counts>);

/// A new version of either part is a new version of this too.
#[derive(Debug, Serialize, Deserialize)]
pub struct Export {
    pub model: Model,
    pub origins: Origins,
}

impl Document for Origins {
    const KIND: Kind = Kind::Imports;
    const VERSION: u32 = 1;
    const ENCODING: Encoding = Encoding::Positional;

    fn check(&self) -> Result<(), Damage> {
        let fits = |(key, slot): (&SlotKey, &Slot)| {
            key.0 != 0 && slot.iter().chain([&key.0]).all(|word| word >> 56 == 0)
        };
        if self.0.values().flat_map(|counts| &counts.slots).all(fits) {
            Ok(())
        } else {
            Err(Damage::Contents)
        }
    }
}

impl Document for Export {
    const KIND: Kind = Kind::Export;
    const VERSION: u32 = 1;
    const ENCODING: Encoding = Encoding::Positional;

    fn check(&self) -> Result<(), Damage> {
        self.model.check().and_then(|()| self.origins.check())
    }
}

impl Origins {
    pub fn merge(&mut self, other: Origins) {
        for (origin, counts) in other.0 {
            let kept = self.0.entry(origin).or_default();
            if (counts.observations, counts.slots.len(), &counts.slots)
                > (kept.observations, kept.slots.len(), &kept.slots)
            {
                *kept = counts;
            }
        }
    }

    pub fn total(&self) -> Counts {
        let mut total = Counts::default();
        self.0.values().for_each(|counts| total.merge(counts));
        total
    }
}

impl Profile for Origins {
    fn slot(&self, key: SlotKey) -> Option<Slot> {
        key.total(self.0.values().filter_map(|counts| counts.slot(key)))
    }
}

impl Store {
    pub fn imports_path(&self) -> PathBuf {
        self.root.join("imports.paa")
    }

    /// The sum of the imports, as a table that a compile can look into without reading it all.
    pub fn imported_table_path(&self) -> PathBuf {
        self.root.join("imported-counts.paa")
    }

    pub fn imported_table(&self) -> Result<Option<Table>, DamagedFile> {
        Table::open(&self.imported_table_path())
    }

    fn imports(&self) -> Result<Origins, DamagedFile> {
        Origins::read_if_present(&self.imports_path()).map(Option::unwrap_or_default)
    }

    /// This store's own counts and all that it has imported.
    pub fn origins(&self) -> Result<Origins, DamagedFile> {
        let mut origins = self.imports()?;
        if let Some(table) = self.table()? {
            let counts = table.scan()?.counts;
            origins.0.extend((!counts.slots.is_empty()).then_some((table.origin, counts)));
        }
        Ok(origins)
    }

    pub fn export(&self) -> Result<Export, DamagedFile> {
        Ok(Export { model: self.model()?, origins: self.origins()? })
    }

    /// Returns how many observations were new.
    pub fn import(&self, mut incoming: Origins) -> anyhow::Result<u64> {
        let lock =
            self.lock_file("upkeep").with_context(|| format!("cannot write to {}", self.root.display()))?;
        lock.lock()?;
        if let Some(own) = self.table()? {
            incoming.0.remove(&own.origin);
        }
        Table::check_replaceable(&self.imported_table_path())?;
        let mut imports = self.imports()?;
        let before = imports.total().observations;
        imports.merge(incoming);
        self.write(&self.imports_path(), &imports)?;
        Ok(self.index_imports()? - before)
    }

    /// Makes the imported table from the imports, and returns their observations.
    pub fn index_imports(&self) -> anyhow::Result<u64> {
        let total = self.imports()?.total();
        self.write_table(&self.imported_table_path(), &total, 0, 1)?;
        self.touch_stamp();
        Ok(total.observations)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn from(origin: u64, observations: u64) -> Origins {
        let counts = Counts { observations, slots: [(SlotKey(4096), [observations; 7])].into() };
        Origins([(origin, counts)].into())
    }

    #[test]
    fn merging_ignores_order_and_repeats() {
        let merged = |parts: &[(u64, u64)]| {
            let mut all = Origins::default();
            parts.iter().for_each(|&(origin, observations)| all.merge(from(origin, observations)));
            all
        };
        let forwards = merged(&[(1, 10), (2, 5), (1, 30)]);
        assert_eq!(forwards, merged(&[(1, 30), (2, 5), (1, 10), (2, 5)]));
        assert_eq!(forwards.total().observations, 35);
    }
}
