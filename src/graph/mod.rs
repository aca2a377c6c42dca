//! Program graphs and the questions about them: what the network sees, as plain data.

mod build;
mod callers;
pub mod features;
pub mod hints;
mod limits;
mod origin;
mod paths;
mod pointers;
mod query;
mod question;
mod rehearsal;
mod shape;
mod subjects;
pub mod ways;

pub use build::{Subject, build, build_whole};
pub use callers::{Call, Surroundings};
pub use limits::Limits;
pub use paths::{PathRelation, Paths};
pub use pointers::{
    ALL_POINTERS, FEW_POINTERS, TrackedPointer, pointer_subjects, tracked_pointers, widen_to_pointees,
};
pub use query::Query;
pub use question::Question;
pub use rehearsal::Rehearsals;
pub use subjects::Asker;

pub use crate::profile::QueryKind;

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
    /// From what a caller passes to the argument that receives it.
    Passed,
}

impl EdgeKind {
    pub const WITHIN_A_FUNCTION: usize = 5;
    pub const COUNT: usize = 6;
}

impl Graph {
    /// Whether every index is in range, as it must be before a stored graph is used.
    pub fn is_well_formed(&self) -> bool {
        let exists = |node: u16| usize::from(node) < self.nodes.len();
        let known = |node: &Node| {
            node.iter().zip(features::NODE_VOCABULARIES).all(|(&found, size)| usize::from(found) < size)
        };
        self.nodes.iter().all(known)
            && self.edges.iter().all(|edge| exists(edge.from) && exists(edge.to))
            && self.queries.iter().all(|query| query.nodes.into_iter().all(exists) && query.is_in_range())
    }
}
