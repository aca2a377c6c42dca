//! Program graphs and alias queries: what the network sees, as plain data.

mod build;
pub mod features;
mod paths;
mod pointers;

pub use build::{Subject, build, build_whole};
pub use paths::{PathRelation, Paths};
pub use pointers::{
    ALL_POINTERS, SAMPLED_POINTERS, TrackedPointer, pointer_subjects, tracked_pointers, widen_to_pointees,
};

pub use crate::profile::QueryKind;

use crate::profile::TallyIndex;
use serde::{Deserialize, Serialize};

/// Instructions, arguments and globals, with the questions asked about them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
    pub queries: Vec<Query>,
}

/// One category from each of `features::NODE_VOCABULARIES`.
pub type Node = [u8; features::NODE_VOCABULARIES.len()];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub from: u16,
    pub to: u16,
    pub kind: EdgeKind,
}

/// Data edges run from a value to its user, and memory edges from a write to what depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum EdgeKind {
    Control,
    FirstOperand,
    SecondOperand,
    LaterOperand,
    Memory,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Query {
    pub kind: QueryKind,
    pub nodes: [u16; 2],
    /// Size classes of the two locations.
    pub sizes: [u8; 2],
    pub kinship: features::Kinship,
    /// Where runs count the answer.
    pub tally: TallyIndex,
}

impl EdgeKind {
    pub const COUNT: usize = 5;
}

impl Graph {
    /// Whether every index is in range, as it must be before a stored graph is used.
    pub fn is_well_formed(&self) -> bool {
        let exists = |node: u16| usize::from(node) < self.nodes.len();
        let known = |node: &Node| {
            node.iter().zip(features::NODE_VOCABULARIES).all(|(&found, size)| usize::from(found) < size)
        };
        let sized =
            |query: &Query| query.sizes.iter().all(|&size| usize::from(size) < features::SIZE_CLASSES);
        self.nodes.iter().all(known)
            && self.edges.iter().all(|edge| exists(edge.from) && exists(edge.to))
            && self.queries.iter().all(|query| query.nodes.into_iter().all(exists) && sized(query))
    }
}
