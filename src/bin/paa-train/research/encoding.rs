//! Reduces a stored graph to what a run's settings let its network see.

use paa_cc::graph::features::{self, FIRST_NON_INSTRUCTION, KINSHIPS, NODE_ROWS, NODE_VOCABULARIES};
use paa_cc::graph::{EdgeKind, Graph, Node};
use paa_cc::research::experiment::pointees;
use paa_cc::research::experiment::settings::{Propagation, Settings};
use paa_cc::store::extract::LabelledGraph;

/// The opcode and the type. The other categories are details that the thesis lacks.
const THESIS_CATEGORIES: usize = 2;
/// One for each kinship, then one for each relation of access paths.
pub const QUERY_COLUMNS: usize = KINSHIPS + 4;

/// Nodes are in the order of their distance from the queries, and those out of reach are left out.
/// A layer then need only work on the first so many: the last layer on the queried nodes alone.
pub struct Encoded {
    pub columns: Vec<Vec<u16>>,
    /// How many nodes lie within each distance, from zero to the number of layers.
    pub within: Vec<usize>,
    /// In the order of their receivers.
    pub messages: Vec<Message>,
    /// The size class of each queried node.
    pub sizes: Vec<u8>,
    pub questions: Vec<Question>,
}

#[derive(Clone, Copy)]
pub struct Message {
    pub from: usize,
    pub to: usize,
    pub channel: usize,
}

#[derive(Clone, Copy)]
pub struct Question {
    pub ends: [u16; 2],
    pub columns: [Option<u8>; 2],
    pub class: u8,
    pub samples: u32,
}

pub fn hops(settings: &Settings) -> usize {
    if settings.propagation == Propagation::Mlp { 0 } else { settings.layers }
}

/// The thesis's layers treat all edges alike.
pub fn channels(settings: &Settings) -> usize {
    let is_gated = settings.propagation == Propagation::Ggnn;
    kinds(settings) * if is_gated && settings.reverse_edges { 2 } else { 1 }
}

fn kinds(settings: &Settings) -> usize {
    if settings.propagation == Propagation::Ggnn && settings.operand_positions {
        EdgeKind::WITHIN_A_FUNCTION
    } else {
        1
    }
}

fn is_seen(node: &Node, settings: &Settings) -> bool {
    settings.value_nodes || node[0] < FIRST_NON_INSTRUCTION
}

/// Those of each node.
fn categories(graph: &Graph, settings: &Settings) -> Vec<Vec<usize>> {
    let seen = if settings.node_details { NODE_VOCABULARIES.len() } else { THESIS_CATEGORIES };
    let mut all: Vec<Vec<usize>> =
        graph.nodes.iter().map(|node| features::node_rows(node).take(seen).collect()).collect();
    if settings.pointee_types {
        all.iter_mut()
            .zip(pointees::categories(graph))
            .for_each(|(own, pointee)| own.push(NODE_ROWS + pointee));
    }
    all
}

/// The input column of each node category. The rare ones of each vocabulary share one.
pub fn columns(training: &[&LabelledGraph], settings: &Settings) -> Vec<u16> {
    let (mut counts, mut nodes) = (vec![0usize; settings.node_categories()], 0);
    let all = training
        .iter()
        .flat_map(|labelled| labelled.graph.nodes.iter().zip(categories(&labelled.graph, settings)));
    for (_, own) in all.filter(|(node, _)| is_seen(node, settings)) {
        own.into_iter().for_each(|category| counts[category] += 1);
        nodes += 1;
    }
    let sizes: Vec<usize> =
        NODE_VOCABULARIES.into_iter().chain(settings.pointee_types.then_some(pointees::CATEGORIES)).collect();
    let vocabularies =
        (0..).zip(&sizes).flat_map(|(vocabulary, &size)| std::iter::repeat_n(vocabulary, size));
    let mut own_columns = sizes.len() as u16..;
    let column = |(vocabulary, count): (u16, usize)| {
        let is_common = count > 0 && count as f64 >= settings.rare_features * f64::from(nodes);
        is_common.then(|| own_columns.next()).flatten().unwrap_or(vocabulary)
    };
    vocabularies.zip(counts).map(column).collect()
}

fn messages(labelled: &LabelledGraph, settings: &Settings) -> Vec<Message> {
    let mut messages = Vec::new();
    for edge in labelled.graph.edges.iter().filter(|edge| edge.kind != EdgeKind::Passed) {
        let [from, to] = [edge.from, edge.to].map(usize::from);
        if [from, to].iter().all(|&node| is_seen(&labelled.graph.nodes[node], settings)) {
            // In the thesis, data and memory edges lead from an instruction to what it depends on.
            let (from, to) = if edge.kind == EdgeKind::Control { (from, to) } else { (to, from) };
            let channel = edge.kind as usize % kinds(settings);
            messages.push(Message { from, to, channel });
            let backwards =
                Message { from: to, to: from, channel: (channel + kinds(settings)) % channels(settings) };
            messages.extend(settings.reverse_edges.then_some(backwards));
        }
    }
    messages
}

impl Encoded {
    pub fn of(labelled: &LabelledGraph, settings: &Settings, columns: &[u16]) -> Self {
        let graph = &labelled.graph;
        let (mut order, mut sizes, mut questions) = (Order::new(graph.nodes.len()), Vec::new(), Vec::new());
        for (index, class) in settings.task.labels(labelled) {
            let query = &graph.queries[index];
            let ends = [0, 1].map(|end| {
                let position = order.add(query.nodes[end].into());
                sizes.resize(order.nodes.len(), query.sizes[end]);
                position as u16
            });
            let paths = labelled.facts.get(index).filter(|_| settings.access_paths);
            let columns = [
                settings.kinship.then_some(query.kinship.number() as u8),
                paths.map(|facts| KINSHIPS as u8 + facts.paths as u8),
            ];
            questions.push(Question {
                ends,
                columns,
                class: class as u8,
                samples: labelled.tallies[index].samples,
            });
        }
        let (mut waiting, mut kept, mut within) =
            (messages(labelled, settings), Vec::new(), vec![order.nodes.len()]);
        for hop in 0..hops(settings) {
            let arrives =
                |message: &mut Message| order.positions[message.to].is_some_and(|to| to < within[hop]);
            for Message { from, to, channel } in waiting.extract_if(.., arrives).collect::<Vec<_>>() {
                kept.push(Message { from: order.add(from), to: order.add(to), channel });
            }
            within.push(order.nodes.len());
        }
        kept.sort_by_key(|message| message.to);
        let categories = categories(graph, settings);
        let columns_of = |&node: &usize| categories[node].iter().map(|&category| columns[category]).collect();
        Encoded {
            columns: order.nodes.iter().map(columns_of).collect(),
            within,
            messages: kept,
            sizes,
            questions,
        }
    }
}

struct Order {
    nodes: Vec<usize>,
    positions: Vec<Option<usize>>,
}

impl Order {
    fn new(nodes: usize) -> Self {
        Order { nodes: Vec::new(), positions: vec![None; nodes] }
    }

    fn add(&mut self, node: usize) -> usize {
        *self.positions[node].get_or_insert_with(|| {
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }
}
