//! Reads every file of a store to find the damaged ones.

use super::Store;
use super::activity::Failure;
use super::compilers::Compilers;
use super::generations::Ledger;
use super::origins::Origins;
use super::projects::ProjectCounts;
use super::records::GraphRecord;
use super::table::Table;
use super::units::Unit;
use crate::format::{Damage, DamagedFile, Document};
use crate::model::Model;
use std::path::Path;

fn damage_in<D: Document>(path: &Path) -> Option<DamagedFile> {
    D::read_if_present(path).err()
}

fn damage_in_table(path: &Path) -> Option<DamagedFile> {
    match Table::open(path).transpose()?.and_then(|table| table.scan()) {
        Ok(scan) => scan.is_damaged.then(|| Damage::Checksum.at(path)),
        Err(damaged) => Some(damaged),
    }
}

impl Store {
    /// The first table whose header is damaged. One that awaits migration is here only if that failed.
    pub fn damaged_table(&self) -> Option<DamagedFile> {
        [self.live_table_path(), self.imported_table_path()].iter().find_map(|path| Table::open(path).err())
    }

    pub fn damaged_files(&self) -> Vec<DamagedFile> {
        let single = [
            damage_in_table(&self.live_table_path()),
            damage_in_table(&self.imported_table_path()),
            self.activity().err(),
            self.history().err(),
            damage_in::<Failure>(&self.failure_path()),
            damage_in::<Origins>(&self.imports_path()),
            damage_in::<Ledger>(&self.ledger_path()),
            damage_in::<Model>(&self.current_model_path()),
            damage_in::<Compilers>(&self.compilers_path()),
        ];
        let models = self
            .kept_generations()
            .into_iter()
            .map(|generation| damage_in::<Model>(&self.generation_path(generation)));
        let units = self.unit_paths().into_iter().map(|path| damage_in::<Unit>(&path));
        let graphs = self.graph_paths().into_iter().map(|path| damage_in::<GraphRecord>(&path));
        let projects = self.project_paths().into_iter().map(|path| damage_in::<ProjectCounts>(&path));
        let runs = self.run_files().into_iter().map(|file| file.damage());
        single
            .into_iter()
            .chain(projects)
            .chain(runs)
            .chain(models)
            .chain(units)
            .chain(graphs)
            .flatten()
            .collect()
    }
}
