//! The network of `paa_cc::model`, in `tch`, so that it has gradients.

use crate::variables::indices;
use anyhow::Result;
use paa_cc::graph::{Graph, features};
use paa_cc::model::{CHANNELS, Messages, Model, Shape};
use tch::{Device, Kind, Tensor, nn};

pub struct Network {
    pub variables: nn::VarStore,
    tensors: Vec<Tensor>,
    shape: Shape,
}

/// The shares of the readout's inputs that training hides.
#[derive(Clone, Copy, Default)]
pub struct Dropout {
    pub nodes: f64,
    pub hints: f64,
}

/// Several graphs as one, with no edges between them.
pub struct Batch {
    nodes: i64,
    node_rows: Tensor,
    senders: Tensor,
    inboxes: Tensor,
    shares: Tensor,
    ends: [Tensor; 2],
    query_rows: Tensor,
    /// For each of `query_rows`, its query.
    row_owners: Tensor,
    questions: Tensor,
}

impl Batch {
    pub fn new<'a>(graphs: impl IntoIterator<Item = &'a Graph>) -> Self {
        let (mut nodes, mut node_rows, mut query_rows) = (0, Vec::new(), Vec::new());
        let (mut all, mut ends) = (Messages::default(), [Vec::new(), Vec::new()]);
        let (mut row_owners, mut questions) = (Vec::new(), Vec::new());
        for graph in graphs {
            node_rows.extend(graph.nodes.iter().flat_map(features::node_rows));
            for query in &graph.queries {
                query_rows.extend(query.rows());
                row_owners.resize(query_rows.len(), questions.len());
                questions.push(query.question as usize);
            }
            for (end, list) in ends.iter_mut().enumerate() {
                list.extend(graph.queries.iter().map(|query| nodes + usize::from(query.nodes[end])));
            }
            let messages = Messages::of(graph);
            all.senders.extend(messages.senders.iter().map(|sender| nodes + sender));
            all.inboxes.extend(messages.inboxes.iter().map(|inbox| nodes * CHANNELS + inbox));
            all.shares.extend(messages.shares);
            nodes += graph.nodes.len();
        }
        Batch {
            nodes: nodes as i64,
            node_rows: indices(node_rows),
            senders: indices(all.senders),
            inboxes: indices(all.inboxes),
            shares: Tensor::from_slice(&all.shares).unsqueeze(1),
            query_rows: indices(query_rows),
            row_owners: indices(row_owners),
            questions: indices(questions).unsqueeze(1),
            ends: ends.map(indices),
        }
    }
}

impl Network {
    pub fn new(model: &Model) -> Self {
        let variables = nn::VarStore::new(Device::Cpu);
        let tensors =
            model.shape.tensors().into_iter().zip(&model.tensors).map(|((name, rows, columns), weights)| {
                variables
                    .root()
                    .var_copy(name, &Tensor::from_slice(weights).view([rows as i64, columns as i64]))
            });
        Network { tensors: tensors.collect(), shape: model.shape, variables }
    }

    pub fn weights(&self) -> Result<Vec<Vec<f32>>> {
        self.tensors.iter().map(|tensor| Ok(Vec::try_from(tensor.detach().flatten(0, -1))?)).collect()
    }

    /// The log-odds for each query.
    pub fn logits(&self, batch: &Batch, dropout: Dropout) -> Tensor {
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
        ] = std::array::from_fn(|index| &self.tensors[index]);
        let width = self.shape.width as i64;
        let embedded = node_embedding.index_select(0, &batch.node_rows).view([batch.nodes, -1, width]);
        let mut state = embedded.sum_dim_intlist(1, false, Kind::Float).tanh();
        for _ in 0..self.shape.steps {
            let sent = state.index_select(0, &batch.senders) * &batch.shares;
            let inboxes = Tensor::zeros([batch.nodes * CHANNELS as i64, width], (Kind::Float, Device::Cpu))
                .index_add_(0, &batch.inboxes, &sent);
            let received = inboxes.view([batch.nodes, -1]).matmul(message);
            state = received.gru_cell(
                &state,
                &gru_input.tr(),
                &gru_state.tr(),
                Some(input_bias.squeeze_dim(0)),
                Some(state_bias.squeeze_dim(0)),
            );
        }
        let [a, b] = [0, 1].map(|end| state.index_select(0, &batch.ends[end]));
        let kept = Tensor::ones([batch.query_rows.size()[0], 1], (Kind::Float, Device::Cpu));
        let rows = query_embedding.index_select(0, &batch.query_rows) * kept.dropout(dropout.hints, true);
        let own = a.zeros_like().index_add(0, &batch.row_owners, &rows);
        let nodes = Tensor::cat(&[&a + &b, &a * &b, (&a - &b).abs()], 1).dropout(dropout.nodes, true);
        let activations = (Tensor::cat(&[nodes, own], 1).matmul(hidden) + hidden_bias).relu();
        (activations.matmul(output) + output_bias).gather(1, &batch.questions, false).squeeze_dim(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::reference::reference;

    #[test]
    fn inference_without_libtorch_gives_the_same_probabilities() {
        let examples = reference().unwrap();
        let graphs: Vec<&Graph> =
            examples.iter().step_by(examples.len() / 20).map(|example| &example.graph).collect();
        for model in [Model::shipped().unwrap(), Model::untrained(Shape { width: 12, steps: 3 }, 5)] {
            let torch = Vec::<f32>::try_from(
                Network::new(&model)
                    .logits(&Batch::new(graphs.iter().copied()), Dropout::default())
                    .sigmoid(),
            )
            .unwrap();
            let plain: Vec<f32> = graphs.iter().flat_map(|graph| model.predict(graph)).collect();
            assert_eq!(torch.len(), plain.len());
            assert!(torch.iter().zip(&plain).all(|(a, b)| (a - b).abs() < 1e-4));
            assert!(plain.iter().any(|probability| (probability - plain[0]).abs() > 0.01));
        }
    }
}
