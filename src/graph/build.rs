//! Builds the graph around a set of queries.

use super::callers::Call;
use super::features::{self, Kinship};
use super::hints::Hint;
use super::{Edge, EdgeKind, Graph, Query, Question};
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
/// What a call's arguments are made from, as far as this many nodes show it.
const NODES_PER_CALL: usize = 16;

/// A query in terms of the function's values.
pub struct Subject {
    pub question: Question,
    /// Two pointer definitions, two instructions that access memory, or two that stand for a site.
    pub values: [ValueId; 2],
    pub bytes: [u64; 2],
    pub layout: Layout,
    pub tally: TallyIndex,
    pub inner_loops: u8,
    pub hints: Vec<Hint>,
}

/// The values of one function that become nodes.
#[derive(Default)]
struct Chosen {
    first_node: usize,
    values: Vec<ValueId>,
    nodes: FxHashMap<ValueId, u16>,
}

impl Chosen {
    fn add(&mut self, value: ValueId) -> u16 {
        *self.nodes.entry(value).or_insert_with(|| {
            self.values.push(value);
            (self.first_node + self.values.len() - 1) as u16
        })
    }

    /// Breadth first, back along data and memory: where pointers come from says most about them.
    /// Returns the writes that each value depends on.
    fn grow(
        &mut self,
        function: &Function,
        facts: Option<&dyn AliasFacts>,
        budget: usize,
    ) -> Vec<Vec<ValueId>> {
        let mut writers = Vec::new();
        while let Some(&id) = self.values.get(writers.len()) {
            let value = &function.values[id];
            let facts = facts.filter(|_| value.effect != Effect::None);
            let found = facts.map_or(Vec::new(), |facts| facts.memory_dependences(id));
            for &source in value.operands.iter().chain(&found) {
                let is_number = matches!(function.values[source].op, Op::Int(_) | Op::Undefined);
                if !is_number && self.values.len() < budget {
                    self.add(source);
                }
            }
            writers.push(found);
        }
        writers
    }

    fn add_to(&self, graph: &mut Graph, function: &Function, writers: &[Vec<ValueId>]) {
        graph.nodes.extend(self.values.iter().map(|&id| features::node(function, id)));
        let mut link = |from: ValueId, to: ValueId, kind| {
            if let (Some(&from), Some(&to)) = (self.nodes.get(&from), self.nodes.get(&to)) {
                graph.edges.push(Edge { from, to, kind });
            }
        };
        for (&id, writers) in self.values.iter().zip(writers) {
            let value = &function.values[id];
            let kinds = [EdgeKind::FirstOperand, EdgeKind::SecondOperand, EdgeKind::LaterOperand];
            for (position, &operand) in value.operands.iter().enumerate() {
                link(operand, id, kinds[position.min(2)]);
            }
            writers.iter().for_each(|&writer| link(writer, id, EdgeKind::Memory));
            match value.block {
                Some(block) if id != function.last_instruction(block) => {
                    link(id, id.following(), EdgeKind::Control)
                }
                Some(block) => function.blocks[block].successors.iter().for_each(|&next| {
                    link(id, function.blocks[next].instructions.start(), EdgeKind::Control)
                }),
                None => {}
            }
        }
    }

    /// Adds what the call passes for the arguments that are in the graph.
    fn add_call(&self, graph: &mut Graph, function: &Function, call: &Call) {
        let mut outer = Chosen { first_node: graph.nodes.len(), ..Chosen::default() };
        for &id in &self.values {
            if let Some(passed) = call.passed_as(function, id).filter(|_| outer.values.len() < NODES_PER_CALL)
            {
                graph.edges.push(Edge {
                    from: outer.add(passed),
                    to: self.nodes[&id],
                    kind: EdgeKind::Passed,
                });
            }
        }
        let writers = outer.grow(call.caller, None, NODES_PER_CALL);
        outer.add_to(graph, call.caller, &writers);
    }
}

pub fn build(function: &Function, facts: &dyn AliasFacts, calls: &[Call], subjects: &[Subject]) -> Graph {
    build_within(function, facts, calls, subjects, WHOLE_FUNCTION)
}

/// For datasets, where no compile waits on the network: only what exceeds `MAX_NODES` is cut down.
pub fn build_whole(
    function: &Function,
    facts: &dyn AliasFacts,
    calls: &[Call],
    subjects: &[Subject],
) -> Graph {
    build_within(function, facts, calls, subjects, MAX_NODES)
}

fn build_within(
    function: &Function,
    facts: &dyn AliasFacts,
    calls: &[Call],
    subjects: &[Subject],
    whole: usize,
) -> Graph {
    let (mut chosen, mut graph) = (Chosen::default(), Graph::default());
    for subject in subjects {
        let nodes = subject.values.map(|value| chosen.add(value));
        graph.queries.push(query(function, subject, nodes));
    }
    let budget = (whole + NODES_PER_SUBJECT * chosen.values.len()).min(MAX_NODES);
    if function.instructions().len() <= whole {
        function.instructions().for_each(|value| _ = chosen.add(value));
    }
    let writers = chosen.grow(function, Some(facts), budget);
    chosen.add_to(&mut graph, function, &writers);
    calls.iter().for_each(|call| chosen.add_call(&mut graph, function, call));
    graph
}

fn query(function: &Function, subject: &Subject, nodes: [u16; 2]) -> Query {
    let Subject { question, values, tally, inner_loops, .. } = *subject;
    let kinship = match question {
        Question::Pointer => features::kinship(function, values),
        Question::Range | Question::Equal => {
            features::kinship(function, values.map(|access| function.values[access].operands[0]))
        }
        Question::Long | Question::Hot | Question::Rare => Kinship::Unrelated,
    };
    let mut hints = subject.hints.clone();
    hints.sort_unstable();
    hints.dedup();
    let (sizes, kinship) = (subject.bytes.map(features::size_class), kinship.refined(subject.layout));
    Query { question, nodes, sizes, kinship, tally, inner_loops, hints }
}
