//! The graphs that a compile leaves behind to train on.

use super::{Store, files_in};
use crate::format::{Damage, DamagedFile, Document, Encoding, Kind};
use crate::graph::{Graph, QueryKind, features};
use crate::ir::FunctionId;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Debug, Serialize, Deserialize)]
pub struct GraphRecord {
    pub schema: u32,
    pub graph: Graph,
}

impl Document for GraphRecord {
    const KIND: Kind = Kind::Graph;
    const VERSION: u32 = 1;
    const ENCODING: Encoding = Encoding::Positional;

    fn check(&self) -> Result<(), Damage> {
        features::check_schema(self.schema)?;
        if self.graph.is_well_formed() { Ok(()) } else { Err(Damage::Contents) }
    }
}

impl Store {
    pub fn graph_path(&self, function: FunctionId, kind: QueryKind) -> PathBuf {
        let name = function.to_string();
        self.root.join("graphs").join(&name[..2]).join(format!("{name}.{}", kind.name()))
    }

    pub fn graph_paths(&self) -> Vec<PathBuf> {
        let folders = (0..=255).map(|prefix| self.root.join(format!("graphs/{prefix:02x}")));
        folders
            .flat_map(|folder| QueryKind::ALL.map(|kind| files_in(&folder, kind.name())).concat())
            .collect()
    }

    /// Each stored graph's function, kind and path.
    pub(super) fn graphs(&self) -> impl Iterator<Item = (FunctionId, QueryKind, PathBuf)> {
        self.graph_paths().into_iter().filter_map(|path| {
            let function = u64::from_str_radix(path.file_stem()?.to_str()?, 16).ok()?;
            let kind =
                QueryKind::ALL.into_iter().find(|kind| path.extension() == Some(kind.name().as_ref()))?;
            Some((FunctionId(function), kind, path))
        })
    }

    pub fn graph(&self, function: FunctionId, kind: QueryKind) -> Result<Option<Graph>, DamagedFile> {
        Ok(GraphRecord::read_if_present(&self.graph_path(function, kind))?.map(|record| record.graph))
    }
}
