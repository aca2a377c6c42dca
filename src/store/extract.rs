//! What the plugin hands to `paa dataset build` for one source file.

use crate::format::{Document, Encoding, Kind, MAX_BYTES};
use crate::graph::{Graph, PathRelation, QueryKind};
use crate::ir::{Conventional, FunctionId};
use crate::profile::Tally;
use serde::{Deserialize, Serialize};

/// The plugin writes this with no tallies, and they are filled in once the program has run.
#[derive(Debug, Serialize, Deserialize)]
pub struct Extract {
    pub base_ir: BaseIr,
    pub functions: Vec<FunctionGraphs>,
}

/// The module's text before any probe, deflated. Empty for a program from a store.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct BaseIr(Vec<u8>);

#[derive(Debug, Serialize, Deserialize)]
pub struct FunctionGraphs {
    pub id: FunctionId,
    pub name: String,
    /// A hash of each instruction, by which similar programs are found.
    pub tokens: Vec<u32>,
    /// One for each kind of query that it has.
    pub graphs: Vec<LabelledGraph>,
}

/// A graph, and the answers to its queries.
#[derive(Debug, Serialize, Deserialize)]
pub struct LabelledGraph {
    pub graph: Graph,
    /// One for each query. Range pairs and programs from a store have none.
    pub facts: Vec<PointerFacts>,
    pub tallies: Vec<Tally>,
}

/// What can be said of a pointer pair without running it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PointerFacts {
    /// Positions among the function's instructions in the base IR, from zero.
    pub instructions: [u32; 2],
    pub bytes: [u64; 2],
    pub conventional: Conventional,
    pub paths: PathRelation,
}

impl LabelledGraph {
    pub fn kind(&self) -> QueryKind {
        self.graph.queries[0].question.kind()
    }

    pub(crate) fn is_sound(&self) -> bool {
        let queries = self.graph.queries.len();
        queries > 0
            && self.graph.is_well_formed()
            && [0, queries].contains(&self.facts.len())
            && self.tallies.len() == queries
            && self.tallies.iter().all(|tally| tally.overlapped <= tally.samples)
    }
}

impl BaseIr {
    pub fn compress(text: &[u8]) -> Self {
        const QUICK: u8 = 2;
        BaseIr(miniz_oxide::deflate::compress_to_vec(text, QUICK))
    }

    /// `None` if there is none, or it does not inflate.
    pub fn text(&self) -> Option<String> {
        let bytes =
            miniz_oxide::inflate::decompress_to_vec_with_limit(&self.0, 4 * MAX_BYTES as usize).ok()?;
        Some(String::from_utf8_lossy(&bytes).trim_end_matches('\0').to_owned())
    }
}

impl Document for Extract {
    const KIND: Kind = Kind::Extract;
    const VERSION: u32 = 1;
    const ENCODING: Encoding = Encoding::Positional;
}
