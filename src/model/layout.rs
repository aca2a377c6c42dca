//! What training and inference must agree on: the tensors, and how edges become messages.

use crate::graph::features::{NODE_ROWS, QUERY_ROWS};
use crate::graph::{EdgeKind, Graph, Question};
use serde::{Deserialize, Serialize};

/// Each kind of edge, forwards and backwards.
pub const CHANNELS: usize = 2 * EdgeKind::COUNT;
/// The readout sees the two nodes' sum, product and distance, and the query's own embedding.
pub const READOUT_PARTS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub width: usize,
    pub steps: usize,
}

impl Shape {
    pub const TENSORS: usize = 11;

    /// The name, rows and columns of each tensor. Inputs multiply from the left.
    pub fn tensors(self) -> [(&'static str, usize, usize); Self::TENSORS] {
        let width = self.width;
        [
            ("node_embedding", NODE_ROWS, width),
            ("query_embedding", QUERY_ROWS, width),
            ("message", CHANNELS * width, width),
            ("gru_input", width, 3 * width),
            ("gru_state", width, 3 * width),
            ("gru_input_bias", 1, 3 * width),
            ("gru_state_bias", 1, 3 * width),
            ("hidden", READOUT_PARTS * width, 2 * width),
            ("hidden_bias", 1, 2 * width),
            ("output", 2 * width, Question::ALL.len()),
            ("output_bias", 1, Question::ALL.len()),
        ]
    }

    pub fn is_reasonable(self) -> bool {
        (1..=256).contains(&self.width) && self.steps <= 32
    }
}

/// One message for each edge and direction. An inbox is `node * CHANNELS + channel`, and takes the
/// mean of what it is sent, so that a value with many users does not swamp the rest.
#[derive(Default)]
pub struct Messages {
    pub senders: Vec<usize>,
    pub inboxes: Vec<usize>,
    pub shares: Vec<f32>,
}

impl Messages {
    pub fn of(graph: &Graph) -> Self {
        let mut messages = Messages::default();
        let mut received = vec![0.0f32; graph.nodes.len() * CHANNELS];
        for edge in &graph.edges {
            for (direction, from, to) in [(0, edge.from, edge.to), (1, edge.to, edge.from)] {
                let inbox = usize::from(to) * CHANNELS + 2 * edge.kind as usize + direction;
                messages.senders.push(from.into());
                messages.inboxes.push(inbox);
                received[inbox] += 1.0;
            }
        }
        messages.shares = messages.inboxes.iter().map(|&inbox| received[inbox].recip()).collect();
        messages
    }
}
