//! The thesis's three phases: embedding, propagation, and a readout that is symmetric in the pair.

use super::batch::{Asked, Batch};
use super::encoding::{self, QUERY_COLUMNS};
use super::propagation::{Attention, Gated, drop_out, linear};
use paa_cc::graph::features::SIZE_CLASSES;
use paa_cc::research::experiment::settings::{Propagation, Settings};
use tch::nn::{self, Module, ModuleT};
use tch::{Device, Tensor};

pub struct Network {
    pub variables: nn::VarStore,
    settings: Settings,
    inputs: usize,
    nodes: Mlp,
    sizes: Mlp,
    layers: Layers,
    /// The readout's first layer, in parts. It is linear, so it can meet each location before the
    /// two are added, and there are far fewer locations than pairs.
    from_location: nn::Linear,
    from_comparison: Option<nn::Linear>,
    from_query: Option<nn::Linear>,
    readout: Mlp,
}

enum Layers {
    Gated { widen: Option<nn::Linear>, gated: Gated },
    Attention(Vec<Attention>),
    Plain(Mlp),
}

/// The last layer has no activation.
struct Mlp {
    first: Option<nn::Linear>,
    rest: Vec<(Option<nn::BatchNorm>, nn::Linear)>,
    dropout: f64,
}

impl Mlp {
    /// Without `inputs`, the caller applies the first layer.
    fn new(path: nn::Path, inputs: Option<usize>, widths: &[usize], dropout: f64, normalise: bool) -> Self {
        let layer = |(index, pair): (usize, &[usize])| {
            let config = nn::BatchNormConfig { ws_init: nn::Init::Const(1.0), ..Default::default() };
            let norm = normalise.then(|| nn::batch_norm1d(&path / "norm" / index, pair[0] as i64, config));
            (norm, linear(&path / index, pair[0], pair[1]))
        };
        let first = inputs.map(|inputs| linear(&path / "first", inputs, widths[0]));
        Mlp { first, rest: widths.windows(2).enumerate().map(layer).collect(), dropout }
    }

    fn forward(&self, input: &Tensor, training: bool) -> Tensor {
        let start = self.first.as_ref().map_or_else(|| input.shallow_clone(), |first| first.forward(input));
        self.rest.iter().fold(start, |values, (norm, next)| {
            // One row has no variance.
            let has_statistics = training && values.size()[0] > 1;
            let mut values = norm
                .as_ref()
                .map_or_else(|| values.shallow_clone(), |norm| norm.forward_t(&values, has_statistics));
            next.forward(&drop_out(&values.relu_(), if training { self.dropout } else { 0.0 }))
        })
    }
}

impl Layers {
    fn new(path: nn::Path, settings: &Settings) -> Self {
        let Settings { embedding_width, layers, width, .. } = *settings;
        match settings.propagation {
            Propagation::Ggnn => Layers::Gated {
                widen: (embedding_width != width).then(|| linear(&path / "widen", embedding_width, width)),
                gated: Gated::new(&path, layers, encoding::channels(settings), width),
            },
            Propagation::Gat => {
                let layer = |index| {
                    Attention::new(&path / index, if index == 0 { embedding_width } else { width }, width)
                };
                Layers::Attention((0..layers).map(layer).collect())
            }
            Propagation::Shipped => unreachable!("it has a network of its own"),
            Propagation::Mlp => Layers::Plain(Mlp::new(
                path,
                Some(embedding_width),
                &vec![width; layers],
                settings.dropout,
                settings.batch_norm,
            )),
        }
    }
}

impl Network {
    /// `columns` is the vocabulary from `encoding::columns`.
    pub fn new(settings: &Settings, columns: &[u16]) -> Self {
        let variables = nn::VarStore::new(Device::Cpu);
        let (root, inputs) =
            (variables.root(), columns.iter().max().map_or(1, |&last| usize::from(last) + 1));
        let Settings { embedding_width, width, readout_width, batch_norm, .. } = *settings;
        let embedding = |name: &str, inputs: usize| {
            let widths = vec![embedding_width; settings.embedding_layers];
            Mlp::new(&root / name, Some(inputs), &widths, settings.embedding_dropout, batch_norm)
        };
        let readout_widths =
            [vec![readout_width; settings.readout_layers], vec![settings.task.classes()]].concat();
        Network {
            settings: settings.clone(),
            inputs,
            nodes: embedding("nodes", inputs),
            sizes: embedding("sizes", SIZE_CLASSES),
            layers: Layers::new(&root / "layers", settings),
            from_location: linear(&root / "location", width + embedding_width, readout_width),
            from_comparison: settings
                .compare_readout
                .then(|| linear(&root / "comparison", 2 * width, readout_width)),
            from_query: (settings.kinship || settings.access_paths)
                .then(|| linear(&root / "query", QUERY_COLUMNS, readout_width)),
            readout: Mlp::new(&root / "readout", None, &readout_widths, settings.readout_dropout, batch_norm),
            variables,
        }
    }

    /// The logarithm of each class's chance, with a row for each question.
    pub fn log_chances(&self, graphs: &[Asked], training: bool) -> Tensor {
        let batch = Batch::new(graphs, self.inputs, encoding::channels(&self.settings));
        let states = self.propagate(self.nodes.forward(&batch.features, training), &batch, training);
        let locations = self
            .from_location
            .forward(&Tensor::cat(&[&states, &self.sizes.forward(&batch.sizes, training)], 1));
        let at_ends = |values: &Tensor| [0, 1].map(|end| values.index_select(0, &batch.ends[end]));
        let [first, second] = at_ends(&locations);
        let mut hidden = first + second;
        if let Some(layer) = &self.from_comparison {
            let [a, b] = at_ends(&states);
            hidden += layer.forward(&Tensor::cat(&[&a * &b, (&a - &b).abs()], 1));
        }
        if let Some(layer) = &self.from_query {
            hidden += layer.forward(&batch.query_features);
        }
        self.readout.forward(&hidden, training).log_softmax(1, None)
    }

    /// The states of the queried nodes.
    fn propagate(&self, embedded: Tensor, batch: &Batch, training: bool) -> Tensor {
        match &self.layers {
            Layers::Gated { widen: Some(widen), gated } => gated.forward(widen.forward(&embedded), batch),
            Layers::Gated { widen: None, gated } => gated.forward(embedded, batch),
            Layers::Attention(layers) => {
                let dropout = if training { self.settings.dropout } else { 0.0 };
                let distances = layers.iter().zip((0..layers.len()).rev());
                distances.fold(embedded, |state, (layer, distance)| {
                    layer.forward(&state, batch, distance, dropout)
                })
            }
            Layers::Plain(mlp) => mlp.forward(&embedded, training),
        }
    }
}
