//! Frozen exports, and counts imported from other stores.

use super::Store;
use super::origins::Origins;
use super::table::{self, Table};
use crate::format::{Damage, DamagedFile, Document, Encoding, Kind};
use crate::model::Model;
use crate::profile::Branches;
use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A new version of either part is a new version of this too.
#[derive(Debug, Serialize, Deserialize)]
pub struct Export {
    pub model: Model,
    pub origins: Origins,
}

impl Document for Export {
    const KIND: Kind = Kind::Export;
    const VERSION: u32 = 5;
    const ENCODING: Encoding = Encoding::Positional;

    fn migrate(version: u32, payload: &[u8]) -> Result<Self, Damage> {
        Self::from_version(version, payload)
    }

    fn check(&self) -> Result<(), Damage> {
        self.model.check().and_then(|()| self.origins.check())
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

    pub(super) fn imports(&self) -> Result<Origins, DamagedFile> {
        Origins::read_if_present(&self.imports_path()).map(Option::unwrap_or_default)
    }

    /// This store's own counts and all that it has imported.
    pub fn origins(&self) -> Result<Origins, DamagedFile> {
        let mut origins = self.imports()?;
        origins.merge(self.projects().origins()?);
        Ok(origins)
    }

    /// The branch counts of each project, from the one that ran last, and then those of each import.
    pub fn branches_newest_first(&self) -> Result<Vec<Branches>, DamagedFile> {
        let projects = self.projects();
        let own = projects.all().map(|counts| Ok(counts?.origin));
        own.chain(self.imports()?.0.into_iter().map(Ok)).map(|origin| Ok(origin?.counts.branches)).collect()
    }

    pub fn export(&self) -> Result<Export, DamagedFile> {
        Ok(Export { model: self.model()?, origins: self.origins()? })
    }

    /// Returns how many observations were new. A failure changes nothing.
    pub fn import(&self, mut incoming: Origins, limit_bytes: u64) -> anyhow::Result<u64> {
        let lock =
            self.lock_file("upkeep").with_context(|| format!("cannot write to {}", self.root.display()))?;
        lock.lock()?;
        Table::check_replaceable(&self.imported_table_path())?;
        let (mut imports, mut all) = (self.imports()?, self.projects().origins()?);
        incoming.0.retain(|origin| !all.0.iter().any(|own| own.covers(origin)));
        all.merge(imports.clone());
        let before = all.observations();
        imports.merge(incoming);

        let index = table::image_of(&imports.total()).context("these counts do not fit a table")?;
        let listed = imports.encode();
        // Upkeep never removes imports, so larger ones would push out the store's own records.
        let bytes = (index.len() + listed.len()) as u64;
        ensure!(
            bytes <= limit_bytes / 2 && listed.len() as u64 <= crate::format::MAX_BYTES,
            "the imports would take {} MB, over half of the store's limit of {} MB; raise store_limit_mb",
            bytes.div_ceil(1 << 20),
            limit_bytes >> 20
        );
        // Both are on the disk before either is in place.
        let (index, listed) = (self.staged(&index, true)?, self.staged(&listed, true)?);
        listed.persist(self.imports_path())?;
        index.persist(self.imported_table_path())?;
        self.touch_stamp();
        all.merge(imports);
        Ok(all.observations().saturating_sub(before))
    }

    /// Makes the imported table again from the imports.
    pub(super) fn index_imports(&self) -> anyhow::Result<()> {
        Ok(self.write_table(&self.imported_table_path(), &self.imports()?.total())?)
    }
}
