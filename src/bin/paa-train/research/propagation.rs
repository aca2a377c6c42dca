//! The layers that pass messages along edges.

use super::batch::Batch;
use tch::nn::{self, Module};
use tch::{Device, Kind, Tensor};

const CPU_FLOATS: (Kind, Device) = (Kind::Float, Device::Cpu);

pub fn uniform(path: &nn::Path, name: &str, shape: &[i64], fan_in: i64) -> Tensor {
    let reach = (fan_in as f64).sqrt().recip();
    path.uniform(name, shape, -reach, reach)
}

/// PyTorch's own start, which is smaller than the one that `tch` would choose.
pub fn linear(path: nn::Path, inputs: usize, outputs: usize) -> nn::Linear {
    let (inputs, outputs) = (inputs as i64, outputs as i64);
    nn::Linear {
        ws: uniform(&path, "weight", &[outputs, inputs], inputs),
        bs: Some(uniform(&path, "bias", &[outputs], inputs)),
    }
}

/// Dropout. Libtorch's own draws its mask so slowly that it takes a third of a small network's time.
pub fn drop_out(values: &Tensor, share: f64) -> Tensor {
    if share == 0.0 {
        return values.shallow_clone();
    }
    // From libtorch's generator, so that a run's seed decides it.
    let seed = Tensor::randint(i64::MAX, [1], (Kind::Int64, Device::Cpu)).int64_value(&[0]);
    let mut draws = vec![0u8; 2 * values.numel()];
    fastrand::Rng::with_seed(seed as u64).fill(&mut draws);
    let (below, scale) = ((share * 65536.0) as u16, (1.0 - share).recip() as f32);
    let kept = |&draw: &[u8; 2]| if u16::from_le_bytes(draw) < below { 0.0 } else { scale };
    let mask: Vec<f32> = draws.as_chunks().0.iter().map(kept).collect();
    values * Tensor::from_slice(&mask).view_as(values)
}

/// A matrix for each layer and channel, and one GRU for all layers.
pub struct Gated {
    messages: Vec<Vec<Tensor>>,
    from_input: nn::Linear,
    from_state: nn::Linear,
}

impl Gated {
    pub fn new(path: &nn::Path, layers: usize, channels: usize, width: usize) -> Self {
        let side = width as i64;
        let matrix =
            |layer, channel| uniform(path, &format!("message_{layer}_{channel}"), &[side, side], side);
        Gated {
            messages: (0..layers)
                .map(|layer| (0..channels).map(|channel| matrix(layer, channel)).collect())
                .collect(),
            from_input: linear(path / "input", width, 3 * width),
            from_state: linear(path / "state", width, 3 * width),
        }
    }

    pub fn forward(&self, mut state: Tensor, batch: &Batch) -> Tensor {
        for (matrices, distance) in self.messages.iter().zip((0..self.messages.len()).rev()) {
            let inbox = || Tensor::zeros([batch.within[distance], state.size()[1]], CPU_FLOATS);
            let ends: Vec<[Tensor; 2]> =
                batch.channels.iter().map(|channel| channel.to_within(distance)).collect();
            let [senders, receivers] =
                [0, 1].map(|end| Tensor::cat(&ends.iter().map(|own| &own[end]).collect::<Vec<_>>(), 0));
            let sent = state.index_select(0, &senders);
            let received = if let [only] = &matrices[..] {
                // There are fewer nodes than messages, so add first.
                inbox().index_add_(0, &receivers, &sent).matmul(only)
            } else {
                let parts =
                    sent.split_with_sizes(ends.iter().map(|own| own[0].size()[0]).collect::<Vec<_>>(), 0);
                let changed: Vec<Tensor> =
                    parts.iter().zip(matrices).map(|(part, matrix)| part.matmul(matrix)).collect();
                inbox().index_add_(0, &receivers, &Tensor::cat(&changed, 0))
            };
            let (input, own) = (&self.from_input, &self.from_state);
            state = received.gru_cell(
                &state.narrow(0, 0, batch.within[distance]),
                &input.ws,
                &own.ws,
                input.bs.as_ref(),
                own.bs.as_ref(),
            );
        }
        state
    }
}

/// One layer of graph attention, with one head. Every node also attends to itself.
pub struct Attention {
    project: nn::Linear,
    /// Gives a node's score as a sender and as a receiver.
    score: nn::Linear,
}

impl Attention {
    pub fn new(path: nn::Path, inputs: usize, outputs: usize) -> Self {
        Attention {
            project: linear(&path / "project", inputs, outputs),
            score: linear(&path / "score", outputs, 2),
        }
    }

    /// The new states of the nodes within `distance`.
    pub fn forward(&self, state: &Tensor, batch: &Batch, distance: usize, dropout: f64) -> Tensor {
        /// Keeps `exp` finite without a pass to find each node's greatest score.
        const MAX_SCORE: f64 = 40.0;
        const NEGATIVE_SLOPE: f64 = 0.2;
        let nodes = batch.within[distance];
        let itself = Tensor::arange(nodes, (Kind::Int64, Device::Cpu));
        let [senders, receivers] =
            batch.channels[0].to_within(distance).map(|ends| Tensor::cat(&[&ends, &itself], 0));
        // Projecting is linear, so it can wait until the neighbours are added up. There are fewer
        // receivers than senders.
        let (state, project) = (drop_out(state, dropout), &self.project);
        let bias = project.bs.as_ref().expect("`linear` gives a bias");
        let scores = state.linear(&self.score.ws.matmul(&project.ws), Some(self.score.forward(bias)));
        let raw =
            scores.select(1, 0).index_select(0, &senders) + scores.select(1, 1).index_select(0, &receivers);
        let weights = raw.maximum(&(&raw * NEGATIVE_SLOPE)).clamp(-MAX_SCORE, MAX_SCORE).exp();
        let received = |sent: &Tensor| {
            Tensor::zeros([nodes, sent.size()[1]], CPU_FLOATS).index_add_(0, &receivers, sent)
        };
        let weights = weights.unsqueeze(1);
        let shares = drop_out(&(&weights / received(&weights).index_select(0, &receivers)), dropout);
        let mixed = received(&(state.index_select(0, &senders) * &shares));
        (received(&shares) * bias).addmm(&mixed, &project.ws.tr()).relu()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropout_clears_its_share_and_keeps_the_mean() {
        let dropped = drop_out(&Tensor::ones([200, 500], CPU_FLOATS), 0.25);
        let mean = |values: Tensor| values.to_kind(Kind::Float).mean(None).double_value(&[]);
        assert!((mean(dropped.eq(0.0)) - 0.25).abs() < 0.01 && (mean(dropped) - 1.0).abs() < 0.02);
    }
}
