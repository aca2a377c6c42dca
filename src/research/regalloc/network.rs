//! The network's weights, and its forward pass without libtorch. `paa-train` computes the same.
//!
//! Every vertex hears its neighbours and all R registers, and every register hears all vertices.
//! Both are LSTM cells with layer normalisation. After 32 rounds the vertices vote.

use super::graph::Graph;
use crate::format::{Damage, Document, Encoding, Kind};
use crate::model::activation::sigmoid;
use crate::research::Weights;
use ndarray::{Array2, ArrayView2, Axis, concatenate};
use serde::{Deserialize, Serialize};

pub const WIDTH: usize = 64;
pub const ROUNDS: usize = 32;
const DIRECTION_WIDTH: usize = 16;
/// A constant, three measures of the degree against R, and noise that tells like vertices apart.
pub const FEATURES: usize = 4 + DIRECTION_WIDTH;
pub const NORM_EPSILON: f32 = 1e-5;
/// Changes with the features, or with what the network computes.
pub const SCHEMA: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Network {
    pub schema: u32,
    pub weights: Weights,
}

pub struct Opinion {
    /// The estimated chance that the registers suffice.
    pub chance: f32,
    /// A unit vector for each vertex. Vertices that could share a register point the same way.
    pub directions: Array2<f32>,
}

/// What a graph's embeddings start from.
pub struct Start {
    pub features: Array2<f32>,
    pub registers: Array2<f32>,
}

impl Start {
    pub fn of(graph: &Graph, registers: usize, random: &mut fastrand::Rng) -> Self {
        let mut features =
            Array2::from_shape_simple_fn((graph.vertices().len(), FEATURES), || random.f32() * 2.0 - 1.0);
        for (vertex, mut row) in features.rows_mut().into_iter().enumerate() {
            let excess = graph.degree(vertex) as f32 + 0.5 - registers as f32;
            let known = [1.0, excess.signum(), (excess / 3.0).clamp(-1.0, 1.0), 4.0 / registers as f32];
            row.iter_mut().zip(known).for_each(|(feature, value)| *feature = value);
        }
        Start { features, registers: Array2::from_shape_simple_fn((registers, WIDTH), || random.f32()) }
    }
}

/// The name, rows and columns of each tensor. Inputs multiply from the left.
pub fn tensors() -> Vec<(String, usize, usize)> {
    let mut all =
        vec![("start".to_owned(), FEATURES, WIDTH), ("direction".to_owned(), WIDTH, DIRECTION_WIDTH)];
    for (mlp, outputs) in [("to_registers", WIDTH), ("to_vertices", WIDTH), ("vote", 1)] {
        for (layer, outputs) in [WIDTH, WIDTH, outputs].into_iter().enumerate() {
            all.extend([
                (format!("{mlp}_{layer}"), WIDTH, outputs),
                (format!("{mlp}_{layer}_bias"), 1, outputs),
            ]);
        }
    }
    for (cell, inputs) in [("vertex", 2 * WIDTH), ("register", WIDTH)] {
        all.extend([
            (format!("{cell}_own"), inputs, 4 * WIDTH),
            (format!("{cell}_shared"), WIDTH, 4 * WIDTH),
        ]);
        for (part, width) in [("gates", 4 * WIDTH), ("memory", WIDTH)] {
            all.extend(["gain", "bias"].map(|role| (format!("{cell}_{part}_{role}"), 1, width)));
        }
    }
    all
}

impl Document for Network {
    const KIND: Kind = Kind::Allocator;
    const VERSION: u32 = 1;
    const ENCODING: Encoding = Encoding::Positional;

    fn check(&self) -> Result<(), Damage> {
        if self.schema != SCHEMA {
            return Err(Damage::Schema { found: self.schema, expected: SCHEMA });
        }
        let fits = tensors()
            .iter()
            .all(|(name, rows, columns)| self.weights.matrix(name, *rows, *columns).is_some());
        if fits && self.weights.are_finite() { Ok(()) } else { Err(Damage::Contents) }
    }
}

/// The output and the memory of a row of LSTM cells.
struct Cells {
    output: Array2<f32>,
    memory: Array2<f32>,
}

fn normalise(values: &mut [f32], gains: &[f32], biases: &[f32]) {
    let row = ndarray::aview1(values);
    let (mean, square) = (row.sum() / row.len() as f32, row.dot(&row) / row.len() as f32);
    let scale = ((square - mean * mean).max(0.0) + NORM_EPSILON).sqrt().recip();
    values
        .iter_mut()
        .zip(gains)
        .zip(biases)
        .for_each(|((value, gain), bias)| *value = (*value - mean) * scale * gain + bias);
}

impl Network {
    pub fn shipped() -> Result<Network, Damage> {
        Network::decode(include_bytes!("shipped.allocator"))
    }

    /// The fewest registers that it votes for, found by bisection, and its opinion on those.
    pub fn fewest_registers(&self, graph: &Graph) -> (usize, Opinion) {
        // One more than the greatest core number is always enough.
        let (mut too_few, mut enough) = (0, graph.peeled().last().map_or(0, |last| last.1) + 1);
        let mut kept = None;
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            match self.opinion(graph, middle) {
                opinion if opinion.chance >= 0.5 => (enough, kept) = (middle, Some(opinion)),
                _ => too_few = middle,
            }
        }
        (enough, kept.unwrap_or_else(|| self.opinion(graph, enough)))
    }

    /// The graph must have a vertex, and there must be a register.
    pub fn opinion(&self, graph: &Graph, registers: usize) -> Opinion {
        let start = Start::of(graph, registers, &mut fastrand::Rng::with_seed(0));
        let [mut vertices, mut bank] = [start.features.dot(&self.matrix("start", FEATURES)), start.registers]
            .map(|output| Cells { memory: Array2::zeros(output.dim()), output });
        // Sums are divided by R, so that a large graph with many registers looks like a small one.
        let share = (registers as f32).recip();
        for _ in 0..ROUNDS {
            let [to_registers, to_vertices] =
                [("to_registers", &vertices), ("to_vertices", &bank)].map(|(name, cells)| {
                    self.mlp(name, &cells.output).sum_axis(Axis(0)).insert_axis(Axis(0)) * share
                });
            let mut heard = Array2::<f32>::zeros(vertices.output.dim());
            for (vertex, mut row) in heard.rows_mut().into_iter().enumerate() {
                graph.neighbours(vertex).iter().for_each(|&next| row += &vertices.output.row(next));
            }
            let own = concatenate![Axis(1), heard * share, vertices.output];
            self.update("vertex", &mut vertices, &own, &to_vertices);
            let own = bank.output.clone();
            self.update("register", &mut bank, &own, &to_registers);
        }
        let mut directions = vertices.output.dot(&self.matrix("direction", WIDTH));
        for mut row in directions.rows_mut() {
            row /= (row.dot(&row) + NORM_EPSILON).sqrt();
        }
        Opinion { chance: sigmoid(self.mlp("vote", &vertices.output).mean().unwrap_or(0.0)), directions }
    }

    fn matrix(&self, name: &str, rows: usize) -> ArrayView2<'_, f32> {
        self.weights
            .matrix(name, rows, self.weights.0[name].len() / rows)
            .expect("a network is checked when read")
    }

    fn mlp(&self, name: &str, input: &Array2<f32>) -> Array2<f32> {
        let layer = |input: &Array2<f32>, layer: usize| {
            input.dot(&self.matrix(&format!("{name}_{layer}"), WIDTH))
                + self.matrix(&format!("{name}_{layer}_bias"), 1)
        };
        (1..3).fold(layer(input, 0), |values, next| layer(&values.mapv_into(|value| value.max(0.0)), next))
    }

    /// `shared` is the one message that all the cells receive.
    fn update(&self, cell: &str, cells: &mut Cells, own: &Array2<f32>, shared: &Array2<f32>) {
        let [gate_gain, gate_bias, memory_gain, memory_bias] =
            ["gates_gain", "gates_bias", "memory_gain", "memory_bias"]
                .map(|name| &self.weights.0[&format!("{cell}_{name}")]);
        let mut all_gates = Array2::zeros((own.nrows(), 4 * WIDTH))
            + shared.dot(&self.matrix(&format!("{cell}_shared"), WIDTH));
        ndarray::linalg::general_mat_mul(
            1.0,
            own,
            &self.matrix(&format!("{cell}_own"), own.ncols()),
            1.0,
            &mut all_gates,
        );
        let [all_gates, memories, outputs] = [&mut all_gates, &mut cells.memory, &mut cells.output]
            .map(|all| all.as_slice_mut().expect("standard layout"));
        for ((gates, memory), output) in
            all_gates.chunks_mut(4 * WIDTH).zip(memories.chunks_mut(WIDTH)).zip(outputs.chunks_mut(WIDTH))
        {
            normalise(gates, gate_gain, gate_bias);
            gates[..3 * WIDTH].iter_mut().for_each(|gate| *gate = sigmoid(*gate));
            let [admit, keep, show, fresh] = [0, 1, 2, 3].map(|part| &gates[part * WIDTH..][..WIDTH]);
            (0..WIDTH).for_each(|unit| {
                memory[unit] = memory[unit] * keep[unit] + admit[unit] * fresh[unit].max(0.0)
            });
            normalise(memory, memory_gain, memory_bias);
            (0..WIDTH).for_each(|unit| output[unit] = memory[unit].max(0.0) * show[unit]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_network_is_small_and_votes_by_the_number_of_registers() {
        let (network, graph) =
            (Network::shipped().unwrap(), Graph::random(30, 0.4, &mut fastrand::Rng::with_seed(1)));
        assert!(network.encode().len() < 2 << 20);
        assert!(network.opinion(&graph, 4).chance < 0.2 && network.opinion(&graph, 8).chance > 0.8);
    }
}
