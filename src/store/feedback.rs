//! The model and counts that one compile reads: a store's, or a frozen export's.

use super::Store;
use super::export::{Export, Origins};
use super::table::Table;
use crate::format::{DamagedFile, Document};
use crate::model::Model;
use crate::profile::{Profile, Slot, SlotKey};
use std::cell::OnceCell;
use std::path::Path;

#[derive(Default)]
pub struct Feedback {
    store: Option<Store>,
    tables: Vec<Table>,
    frozen: Origins,
    model: OnceCell<Option<Model>>,
}

impl Feedback {
    /// Whatever is missing or damaged is left out, and the shipped model stands in.
    pub fn live(store: Option<&Store>) -> Self {
        let tables = store.into_iter().flat_map(|store| [store.table(), store.imported_table()]);
        Feedback {
            store: store.cloned(),
            tables: tables.flatten().flatten().collect(),
            ..Feedback::default()
        }
    }

    pub fn frozen(path: &Path) -> Result<Self, DamagedFile> {
        let Export { model, origins } = Export::read(path)?;
        Ok(Feedback { frozen: origins, model: Some(model).into(), ..Feedback::default() })
    }

    /// Read once, so that a promotion during the compile changes nothing.
    pub fn model(&self) -> Option<&Model> {
        self.model
            .get_or_init(|| {
                self.store.as_ref().and_then(|store| store.model().ok()).or_else(|| Model::shipped().ok())
            })
            .as_ref()
    }

    pub fn observations(&self) -> u64 {
        let counted = self
            .tables
            .iter()
            .map(|table| table.observations)
            .chain(self.frozen.0.values().map(|counts| counts.observations));
        counted.fold(0, u64::saturating_add)
    }
}

impl Profile for Feedback {
    fn slot(&self, key: SlotKey) -> Option<Slot> {
        key.total(self.tables.iter().filter_map(|table| table.slot(key)).chain(self.frozen.slot(key)))
    }
}
