//! The network of `paa_cc::research::regalloc::network`, in `tch`, so that it has gradients.

use super::examples::Example;
use crate::variables::indices;
use paa_cc::research::regalloc::network::{FEATURES, NORM_EPSILON, Start, WIDTH, tensors};
use std::collections::HashMap;
use tch::{Device, Kind, Reduction, Tensor, nn};

/// How sharply the loss tells neighbours that point alike from those that do not.
const SHARPNESS: f64 = 4.0;

pub struct Trainable {
    pub variables: nn::VarStore,
    tensors: HashMap<String, Tensor>,
}

/// The vertices, or the registers, of all the graphs in a batch.
struct Side {
    /// One row for each cell, with a 1 for its graph.
    owners: Tensor,
    /// One row for each graph, with 1/R for its cells.
    gather: Tensor,
    output: Tensor,
    memory: Tensor,
}

/// The graphs are small, so dense matrices beat lists of edges.
struct Batch {
    sizes: Vec<i64>,
    /// With 1/R for each edge.
    adjacency: Vec<Tensor>,
    vertices: Side,
    registers: Side,
}

impl Side {
    fn new(counts: impl Iterator<Item = usize>, shares: &Tensor, output: Tensor) -> Self {
        let owners = indices(counts.enumerate().flat_map(|(graph, count)| std::iter::repeat_n(graph, count)));
        let owners = owners.one_hot(shares.size()[0]).to_kind(Kind::Float);
        Side { gather: (&owners * shares).tr(), owners, memory: output.zeros_like(), output }
    }
}

impl Batch {
    /// For each vertex, the sum of its neighbours' rows over R.
    fn heard(&self, rows: &Tensor) -> Tensor {
        let parts = rows.split_with_sizes(&self.sizes, 0);
        Tensor::cat(
            &self
                .adjacency
                .iter()
                .zip(&parts)
                .map(|(adjacency, part)| adjacency.mm(part))
                .collect::<Vec<_>>(),
            0,
        )
    }

    /// The mean over each graph's vertices.
    fn mean(&self, values: &Tensor) -> Tensor {
        self.vertices.owners.tr().mv(values) / Tensor::from_slice(&self.sizes)
    }
}

fn adjacency(example: &Example) -> Tensor {
    let size = example.graph.vertices().len();
    let mut matrix = vec![0.0; size * size];
    for index in example.graph.edges().flat_map(|(a, b)| [a * size + b, b * size + a]) {
        matrix[index] = (example.registers as f32).recip();
    }
    Tensor::from_slice(&matrix).view([size as i64, size as i64])
}

impl Trainable {
    pub fn new() -> Self {
        let variables = nn::VarStore::new(Device::Cpu);
        let tensor = |(name, rows, columns): (String, usize, usize)| {
            let reach = (3.0 / rows as f64).sqrt();
            let start = match name.rsplit('_').next() {
                Some("gain") => nn::Init::Const(1.0),
                Some("bias") => nn::Init::Const(0.0),
                _ => nn::Init::Uniform { lo: -reach, up: reach },
            };
            let shape = [rows as i64, columns as i64];
            (name.clone(), variables.root().var(&name, &shape[usize::from(rows == 1)..], start))
        };
        Trainable { tensors: tensors().into_iter().map(tensor).collect(), variables }
    }

    fn tensor(&self, owner: &str, part: &str) -> &Tensor {
        &self.tensors[&format!("{owner}_{part}")]
    }

    fn start(&self, examples: &[&Example], random: &mut fastrand::Rng) -> Batch {
        let starts: Vec<Start> =
            examples.iter().map(|own| Start::of(&own.graph, own.registers, random)).collect();
        let stacked = |values: Vec<f32>, width: usize| Tensor::from_slice(&values).view([-1, width as i64]);
        let features = stacked(starts.iter().flat_map(|start| &start.features).copied().collect(), FEATURES);
        let registers = stacked(starts.iter().flat_map(|start| &start.registers).copied().collect(), WIDTH);
        let shares = Tensor::from_slice(
            &examples.iter().map(|own| (own.registers as f32).recip()).collect::<Vec<_>>(),
        );
        let sizes = || examples.iter().map(|own| own.graph.vertices().len());
        Batch {
            sizes: sizes().map(|size| size as i64).collect(),
            adjacency: examples.iter().map(|own| adjacency(own)).collect(),
            vertices: Side::new(sizes(), &shares, features.mm(&self.tensors["start"])),
            registers: Side::new(examples.iter().map(|own| own.registers), &shares, registers),
        }
    }

    fn layer(&self, mlp: &str, layer: usize, input: &Tensor) -> Tensor {
        self.tensor(mlp, &format!("{layer}_bias")).addmm(input, self.tensor(mlp, &layer.to_string()))
    }

    fn mlp(&self, name: &str, input: &Tensor) -> Tensor {
        (1..3).fold(self.layer(name, 0, input), |mut values, layer| self.layer(name, layer, &values.relu_()))
    }

    fn update(&self, cell: &str, side: &mut Side, own: &Tensor, shared: &Tensor) {
        let normalised = |values: Tensor, part: &str| {
            let [gain, bias] =
                ["gain", "bias"].map(|role| Some(self.tensor(cell, &format!("{part}_{role}"))));
            values.layer_norm([values.size()[1]], gain, bias, NORM_EPSILON.into(), false)
        };
        let from_shared = side.owners.mm(&shared.mm(self.tensor(cell, "shared")));
        let gates = normalised(from_shared.addmm(own, self.tensor(cell, "own")), "gates").chunk(4, 1);
        let [admit, keep, show] = [0, 1, 2].map(|part| gates[part].sigmoid());
        side.memory = normalised((&side.memory * keep).addcmul(&admit, &gates[3].relu()), "memory");
        side.output = side.memory.relu() * show;
    }

    fn round(&self, batch: &mut Batch) {
        let [to_registers, to_vertices] =
            [("to_registers", &batch.vertices), ("to_vertices", &batch.registers)]
                .map(|(name, side)| side.gather.mm(&self.mlp(name, &side.output)));
        let own = Tensor::cat(&[&batch.heard(&batch.vertices.output), &batch.vertices.output], 1);
        self.update("vertex", &mut batch.vertices, &own, &to_vertices);
        let own = batch.registers.output.shallow_clone();
        self.update("register", &mut batch.registers, &own, &to_registers);
    }

    /// Only the last `taught` rounds keep gradients.
    fn run(&self, examples: &[&Example], rounds: usize, taught: usize, random: &mut fastrand::Rng) -> Batch {
        let mut batch = self.start(examples, random);
        tch::no_grad(|| (taught..rounds).for_each(|_| self.round(&mut batch)));
        (0..taught).for_each(|_| self.round(&mut batch));
        batch
    }

    /// The log-odds that the registers suffice, for each graph.
    fn votes(&self, batch: &Batch) -> Tensor {
        batch.mean(&self.mlp("vote", &batch.vertices.output).squeeze_dim(1))
    }

    fn directions(&self, batch: &Batch) -> Tensor {
        let raw = batch.vertices.output.mm(&self.tensors["direction"]);
        &raw * (raw.square().sum_dim_intlist(1, true, Kind::Float) + f64::from(NORM_EPSILON)).rsqrt()
    }

    /// The loss of the vote, and that of neighbours which point the same way.
    pub fn losses(
        &self,
        examples: &[&Example],
        rounds: usize,
        taught: usize,
        random: &mut fastrand::Rng,
    ) -> [Tensor; 2] {
        let batch = self.run(examples, rounds, taught, random);
        let labels =
            Tensor::from_slice(&examples.iter().map(|own| f32::from(own.suffice)).collect::<Vec<_>>());
        let directions = self.directions(&batch).split_with_sizes(&batch.sizes, 0);
        let clash = |(own, adjacency): (&Tensor, &Tensor)| {
            (((own.mm(&own.tr()) * SHARPNESS).exp() * adjacency).sum(None) / adjacency.sum(None)).log()
                / SHARPNESS
        };
        let clashes: Vec<Tensor> = directions.iter().zip(&batch.adjacency).map(clash).collect();
        [
            self.votes(&batch).binary_cross_entropy_with_logits::<Tensor>(
                &labels,
                None,
                None,
                Reduction::Mean,
            ),
            Tensor::stack(&clashes, 0).mean(None),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use paa_cc::research::regalloc::graph::Graph;
    use paa_cc::research::regalloc::network::{Network, ROUNDS};

    #[test]
    fn inference_without_libtorch_gives_the_same_opinion() {
        let (shipped, trainable) = (Network::shipped().unwrap(), Trainable::new());
        crate::variables::load(&trainable.variables, &shipped.weights).unwrap();
        for registers in 3..7 {
            let example = Example {
                graph: Graph::random(20, 0.4, &mut fastrand::Rng::with_seed(1)),
                registers,
                suffice: true,
            };
            let batch = trainable.run(&[&example], ROUNDS, 0, &mut fastrand::Rng::with_seed(0));
            let (plain, directions) =
                (shipped.opinion(&example.graph, registers), trainable.directions(&batch));
            assert!(
                (trainable.votes(&batch).sigmoid().double_value(&[0]) - f64::from(plain.chance)).abs() < 1e-2
            );
            let directions = Vec::<f32>::try_from(directions.flatten(0, -1)).unwrap();
            assert!(directions.iter().zip(&plain.directions).all(|(a, b)| (a - b).abs() < 1e-2));
        }
    }
}
