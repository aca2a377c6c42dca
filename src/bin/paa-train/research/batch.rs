//! Several encoded graphs as one, still in the order of distance from the queries.

use super::encoding::{Encoded, QUERY_COLUMNS, Question};
use crate::variables::indices;
use paa_cc::graph::features::SIZE_CLASSES;
use tch::Tensor;

/// A batch is worked through in pieces of about this many nodes, which fit the processor's cache.
const PIECE_NODES: usize = 1500;

/// A graph, and those of its questions that are asked this time.
pub type Asked<'a> = (&'a Encoded, Vec<Question>);

pub struct Batch {
    pub features: Tensor,
    pub within: Vec<i64>,
    pub channels: Vec<Channel>,
    pub sizes: Tensor,
    pub ends: [Tensor; 2],
    pub query_features: Tensor,
}

pub struct Channel {
    senders: Tensor,
    receivers: Tensor,
    /// How many messages go to nodes within each distance.
    within: Vec<i64>,
}

impl Channel {
    /// The senders and receivers of the messages to nodes within this distance.
    pub fn to_within(&self, distance: usize) -> [Tensor; 2] {
        [&self.senders, &self.receivers].map(|ends| ends.narrow(0, 0, self.within[distance]))
    }
}

fn one_hot(rows: usize, width: usize, ones: impl Iterator<Item = (usize, usize)>) -> Tensor {
    let mut values = vec![0.0f32; rows * width];
    ones.for_each(|(row, column)| values[row * width + column] = 1.0);
    Tensor::from_slice(&values).view([rows as i64, width as i64])
}

/// Cuts a batch into pieces of like size.
pub fn pieces<'b, 'a>(graphs: &'b [Asked<'a>]) -> impl Iterator<Item = &'b [Asked<'a>]> {
    let work = |(graph, questions): &Asked| graph.columns.len() + questions.len() / 8;
    let total: usize = graphs.iter().map(work).sum();
    let (each, mut done) = (total.div_ceil(total.div_ceil(PIECE_NODES).max(1)), 0);
    graphs.split_inclusive(move |graph| {
        let before = done / each;
        done += work(graph);
        done / each != before
    })
}

impl Batch {
    pub fn new(graphs: &[Asked], inputs: usize, channel_count: usize) -> Self {
        let mut positions: Vec<Vec<usize>> = vec![Vec::new(); graphs.len()];
        let (mut within, mut nodes) = (Vec::new(), 0);
        for distance in 0..graphs[0].0.within.len() {
            for ((graph, _), own) in graphs.iter().zip(&mut positions) {
                let added = graph.within[distance] - own.len();
                own.extend(nodes..nodes + added);
                nodes += added;
            }
            within.push(nodes);
        }
        let placed = || graphs.iter().zip(&positions);
        let mut messages = vec![Vec::new(); channel_count];
        for ((graph, _), own) in placed() {
            graph
                .messages
                .iter()
                .for_each(|message| messages[message.channel].push((own[message.to], own[message.from])));
        }
        let channel = |mut messages: Vec<(usize, usize)>| {
            messages.sort_unstable();
            Channel {
                receivers: indices(messages.iter().map(|message| message.0)),
                senders: indices(messages.iter().map(|message| message.1)),
                within: within
                    .iter()
                    .map(|&nodes| messages.partition_point(|message| message.0 < nodes) as i64)
                    .collect(),
            }
        };
        let features = placed().flat_map(|((graph, _), own)| {
            own.iter()
                .zip(&graph.columns)
                .flat_map(|(&node, columns)| columns.iter().map(move |&column| (node, column.into())))
        });
        let questions = || {
            placed().flat_map(|((_, questions), own)| questions.iter().map(move |question| (question, own)))
        };
        let query_columns = questions().enumerate().flat_map(|(row, (question, _))| {
            question.columns.into_iter().flatten().map(move |column| (row, column.into()))
        });
        Batch {
            features: one_hot(nodes, inputs, features),
            channels: messages.into_iter().map(channel).collect(),
            sizes: one_hot(
                within[0],
                SIZE_CLASSES,
                graphs.iter().flat_map(|(graph, _)| &graph.sizes).map(|&size| size.into()).enumerate(),
            ),
            ends: [0, 1]
                .map(|end| indices(questions().map(|(question, own)| own[usize::from(question.ends[end])]))),
            query_features: one_hot(questions().count(), QUERY_COLUMNS, query_columns),
            within: within.iter().map(|&nodes| nodes as i64).collect(),
        }
    }
}
