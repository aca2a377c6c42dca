//! What a compile leaves behind: graphs to train on, and decisions to report.

use super::{Store, files_in};
use crate::analysis::{Benefit, Obstacle};
use crate::config::{Mode, Policy};
use crate::format::{Damage, DamagedFile, Document, Encoding, Kind};
use crate::graph::{Graph, QueryKind, features};
use crate::ir::FunctionId;
use crate::plan::Verdict;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;
use xxhash_rust::xxh3::xxh3_64;

#[derive(Debug, Serialize, Deserialize)]
pub struct GraphRecord {
    pub schema: u32,
    pub graph: Graph,
}

/// The latest compile of one source file.
#[derive(Debug, Serialize, Deserialize)]
pub struct Unit {
    pub source: String,
    /// Where the compiler ran.
    pub folder: String,
    pub mode: Mode,
    pub policy: Policy,
    pub optimised: bool,
    pub module: Option<FunctionId>,
    /// The functions with a site or a probe.
    pub functions: Vec<FunctionRecord>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FunctionRecord {
    pub id: FunctionId,
    /// As the linker sees it.
    pub name: String,
    pub sites: Vec<SiteRecord>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SiteRecord {
    pub number: Option<u8>,
    pub is_loop: bool,
    /// Instructions in one iteration, without those of inner loops that have their own record.
    pub size: u32,
    pub places: Places,
    pub outcome: Outcome,
}

/// Source locations, where clang kept any.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Places {
    pub start: Option<Place>,
    /// The two accesses of each pair that the guard tests.
    pub pairs: Vec<[Option<Place>; 2]>,
    pub culprit: Option<Place>,
    pub reloaded: Option<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// Tells the load of `rows[y]` from that of `rows[y][x]`, which clang gives the same column.
    pub loads_pointer: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Candidate { benefit: Benefit, predicted: Vec<f32>, verdict: Verdict },
    Refused { obstacle: Obstacle, callee: Option<String> },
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

impl Document for Unit {
    const KIND: Kind = Kind::Unit;
    const VERSION: u32 = 1;
    const ENCODING: Encoding = Encoding::Positional;
}

impl Outcome {
    pub fn is_speculated(&self) -> bool {
        matches!(self, Outcome::Candidate { verdict, .. } if verdict.decision == crate::plan::Decision::Speculate)
    }

    pub fn describe(&self) -> String {
        match self {
            Outcome::Candidate { verdict, .. } => verdict.describe(),
            Outcome::Refused { obstacle, .. } => obstacle.describe(),
        }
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

    pub fn graph(&self, function: FunctionId, kind: QueryKind) -> Result<Option<Graph>, DamagedFile> {
        Ok(GraphRecord::read_if_present(&self.graph_path(function, kind))?.map(|record| record.graph))
    }

    pub fn unit_path(&self, source: &str) -> PathBuf {
        self.root.join("units").join(format!("{:016x}.unit", xxh3_64(source.as_bytes())))
    }

    pub fn unit_paths(&self) -> Vec<PathBuf> {
        files_in(&self.root.join("units"), "unit")
    }

    /// Every unit that can be read.
    pub fn units(&self) -> impl Iterator<Item = Unit> {
        self.unit_paths().into_iter().filter_map(|path| Unit::read(&path).ok())
    }
}
