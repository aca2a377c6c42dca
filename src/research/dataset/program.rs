//! What a dataset keeps of each program.

use crate::format::{Damage, Document, Encoding, Kind};
use crate::graph::{QueryKind, features};
use crate::store::extract::{Extract, FunctionGraphs, LabelledGraph};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Program {
    pub schema: u32,
    /// Its path within the folder that it came from.
    pub name: String,
    /// One for each source file.
    pub modules: Result<Vec<Extract>, Skipped>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Skipped {
    pub mishap: Mishap,
    pub detail: String,
}

/// Stored by position: add new ones at the end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mishap {
    FailedToCompile,
    Crashed,
    TimedOut,
}

impl Program {
    pub fn functions(&self) -> impl Iterator<Item = &FunctionGraphs> {
        self.modules.iter().flatten().flat_map(|module| &module.functions)
    }

    pub fn graphs(&self, kind: QueryKind) -> impl Iterator<Item = &LabelledGraph> {
        self.functions().flat_map(|function| &function.graphs).filter(move |labelled| labelled.kind() == kind)
    }
}

impl Document for Program {
    const KIND: Kind = Kind::Program;
    const VERSION: u32 = 1;
    const ENCODING: Encoding = Encoding::Positional;

    fn check(&self) -> Result<(), Damage> {
        features::check_schema(self.schema)?;
        let mut graphs = self.functions().flat_map(|function| &function.graphs);
        if graphs.all(LabelledGraph::is_sound) { Ok(()) } else { Err(Damage::Contents) }
    }
}
