//! The forward pass.

use super::activation::{sigmoid, tanh};
use super::{CHANNELS, Messages, Model, READOUT_PARTS};
use crate::graph::{Graph, features};
use ndarray::{Array2, ArrayView2, s};

/// One node's GRU update. Each input holds the reset, update and candidate parts in turn.
fn update(state: &mut [f32], from_input: &[f32], from_state: &[f32]) {
    let width = state.len();
    let [[input_reset, input_keep, input_fresh], [state_reset, state_keep, state_fresh]] =
        [from_input, from_state].map(|parts| [0, 1, 2].map(|part| &parts[part * width..][..width]));
    for unit in 0..width {
        let fresh =
            tanh(input_fresh[unit] + sigmoid(input_reset[unit] + state_reset[unit]) * state_fresh[unit]);
        state[unit] = fresh + sigmoid(input_keep[unit] + state_keep[unit]) * (state[unit] - fresh);
    }
}

/// The matrix product. The library's uses fused multiply-add where the processor has it, and one export must
/// give the same objects on every machine. Most inboxes are empty, so skipping zeros makes this as quick.
fn product(left: &Array2<f32>, right: ArrayView2<f32>) -> Array2<f32> {
    let mut result = Array2::zeros((left.nrows(), right.ncols()));
    let weights = right.as_slice().expect("standard layout").chunks(right.ncols());
    for (mut totals, factors) in result.rows_mut().into_iter().zip(left.rows()) {
        let totals = totals.as_slice_mut().expect("standard layout");
        for (&factor, row) in factors.iter().zip(weights.clone()).filter(|(factor, _)| **factor != 0.0) {
            totals.iter_mut().zip(row).for_each(|(total, weight)| *total += factor * weight);
        }
    }
    result
}

impl Model {
    /// The probability for each of the graph's queries.
    pub fn predict(&self, graph: &Graph) -> Vec<f32> {
        let width = self.shape.width;
        let shapes = self.shape.tensors();
        let [
            node_embedding,
            query_embedding,
            message,
            gru_input,
            gru_state,
            input_bias,
            state_bias,
            hidden,
            hidden_bias,
            output,
            output_bias,
        ] = std::array::from_fn(|index| {
            ArrayView2::from_shape((shapes[index].1, shapes[index].2), &self.tensors[index])
                .expect("a model is checked when read")
        });

        let mut state = Array2::<f32>::zeros((graph.nodes.len(), width));
        for (mut row, node) in state.rows_mut().into_iter().zip(&graph.nodes) {
            features::node_rows(node).for_each(|feature| row += &node_embedding.row(feature));
        }
        state.mapv_inplace(tanh);

        let messages = Messages::of(graph);
        let mut inboxes = Array2::<f32>::zeros((graph.nodes.len(), CHANNELS * width));
        for _ in 0..self.shape.steps {
            inboxes.fill(0.0);
            let (sent, received) = (
                state.as_slice().expect("standard layout"),
                inboxes.as_slice_mut().expect("standard layout"),
            );
            for ((&sender, &inbox), &share) in
                messages.senders.iter().zip(&messages.inboxes).zip(&messages.shares)
            {
                let pairs =
                    received[inbox * width..][..width].iter_mut().zip(&sent[sender * width..][..width]);
                pairs.for_each(|(total, value)| *total += share * value);
            }
            let from_input = product(&product(&inboxes, message), gru_input) + input_bias;
            let from_state = product(&state, gru_state) + state_bias;
            let [from_input, from_state] = [&from_input, &from_state]
                .map(|all| all.as_slice().expect("standard layout").chunks(3 * width));
            let nodes = state.as_slice_mut().expect("standard layout").chunks_mut(width);
            nodes.zip(from_input.zip(from_state)).for_each(|(node, (input, own))| update(node, input, own));
        }

        let mut readout = Array2::<f32>::zeros((graph.queries.len(), READOUT_PARTS * width));
        for (mut row, query) in readout.rows_mut().into_iter().zip(&graph.queries) {
            let [a, b] = query.nodes.map(|node| state.row(node.into()));
            for unit in 0..width {
                row[unit] = a[unit] + b[unit];
                row[width + unit] = a[unit] * b[unit];
                row[2 * width + unit] = (a[unit] - b[unit]).abs();
            }
            let mut own = row.slice_mut(s![3 * width..]);
            query.rows().for_each(|feature| own += &query_embedding.row(feature));
        }
        let activations = (product(&readout, hidden) + hidden_bias).mapv_into(|x| x.max(0.0));
        let logits = product(&activations, output) + output_bias;
        graph
            .queries
            .iter()
            .enumerate()
            .map(|(row, query)| sigmoid(logits[[row, query.question as usize]]))
            .collect()
    }
}
