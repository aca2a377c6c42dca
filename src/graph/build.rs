//! Builds the graph around a set of queries.

use super::{Edge, EdgeKind, Graph, Query, QueryKind, features};
use crate::analysis::Layout;
use crate::ir::{AliasFacts, Effect, Function, Op, ValueId};
use crate::profile::TallyIndex;
use rustc_hash::FxHashMap;

/// A function this small is taken whole.
const WHOLE_FUNCTION: usize = 160;
/// In a larger one, each queried instruction brings in about this many nodes.
const NODES_PER_SUBJECT: usize = 24;
/// The graph stops growing here, which bounds inference whatever the function's size.
const MAX_NODES: usize = 2048;

/// A query in terms of the function's values.
pub struct Subject {
    pub kind: QueryKind,
    /// Two pointer definitions, or for a range two instructions that access memory.
    pub values: [ValueId; 2],
    pub bytes: [u64; 2],
    pub layout: Layout,
    pub tally: TallyIndex,
}

#[derive(Default)]
struct Chosen {
    values: Vec<ValueId>,
    nodes: FxHashMap<ValueId, u16>,
}

impl Chosen {
    fn add(&mut self, value: ValueId) {
        self.nodes.entry(value).or_insert_with(|| {
            self.values.push(value);
            (self.values.len() - 1) as u16
        });
    }
}

pub fn build(function: &Function, facts: &dyn AliasFacts, subjects: &[Subject]) -> Graph {
    build_within(function, facts, subjects, WHOLE_FUNCTION)
}

/// For datasets, where no compile waits on the network: only what exceeds `MAX_NODES` is cut down.
pub fn build_whole(function: &Function, facts: &dyn AliasFacts, subjects: &[Subject]) -> Graph {
    build_within(function, facts, subjects, MAX_NODES)
}

fn build_within(function: &Function, facts: &dyn AliasFacts, subjects: &[Subject], whole: usize) -> Graph {
    let mut chosen = Chosen::default();
    subjects.iter().flat_map(|subject| subject.values).for_each(|value| chosen.add(value));
    let budget = (whole + NODES_PER_SUBJECT * chosen.values.len()).min(MAX_NODES);
    if function.instructions().len() <= whole {
        function.instructions().for_each(|value| chosen.add(value));
    }
    // Breadth first, back along data and memory: where pointers come from says most about them.
    let mut writers = Vec::new();
    while let Some(&id) = chosen.values.get(writers.len()) {
        let value = &function.values[id];
        let found = if value.effect == Effect::None { Vec::new() } else { facts.memory_dependences(id) };
        for &source in value.operands.iter().chain(&found) {
            let is_number = matches!(function.values[source].op, Op::Int(_) | Op::Undefined);
            if !is_number && chosen.values.len() < budget {
                chosen.add(source);
            }
        }
        writers.push(found);
    }
    let mut edges = Vec::new();
    let mut link = |from: ValueId, to: ValueId, kind| {
        if let (Some(&from), Some(&to)) = (chosen.nodes.get(&from), chosen.nodes.get(&to)) {
            edges.push(Edge { from, to, kind });
        }
    };
    for (&id, writers) in chosen.values.iter().zip(&writers) {
        let value = &function.values[id];
        for (position, &operand) in value.operands.iter().enumerate() {
            link(
                operand,
                id,
                [EdgeKind::FirstOperand, EdgeKind::SecondOperand, EdgeKind::LaterOperand][position.min(2)],
            );
        }
        writers.iter().for_each(|&writer| link(writer, id, EdgeKind::Memory));
        match value.block {
            Some(block) if id != function.last_instruction(block) => {
                link(id, id.following(), EdgeKind::Control)
            }
            Some(block) => function.blocks[block]
                .successors
                .iter()
                .for_each(|&next| link(id, function.blocks[next].instructions.start(), EdgeKind::Control)),
            None => {}
        }
    }
    let queries = subjects.iter().map(|subject| {
        let pointers = subject.values.map(|id| match subject.kind {
            QueryKind::Pointer => id,
            QueryKind::Range => function.values[id].operands[0],
        });
        Query {
            kind: subject.kind,
            nodes: subject.values.map(|value| chosen.nodes[&value]),
            sizes: subject.bytes.map(features::size_class),
            kinship: features::kinship(function, pointers).refined(subject.layout),
            tally: subject.tally,
        }
    });
    Graph {
        nodes: chosen.values.iter().map(|&id| features::node(function, id)).collect(),
        edges,
        queries: queries.collect(),
    }
}
