//! Trains the readout for branches.

use crate::variables::{annealed, indices};
use anyhow::Result;
use paa_cc::graph::ways::{GENERAL_ROWS, HINTS_OF_A_WAY, WAY_ROWS, is_asked};
use paa_cc::model::branches::{BranchReadout, CountedBranch, WIDTH};
use paa_cc::profile::Branches;
use tch::nn::{self, OptimizerConfig};
use tch::{Device, Kind, Tensor};

/// A `switch` with more is left out.
const BATCH_WAYS: usize = 1024;
const LEAST_STEPS: usize = 100;
const LEARNING_RATE: f64 = 0.01;
/// The share of hints that is hidden, since an edit changes some of them.
const DROPOUT: f64 = 0.2;
/// A branch that ran so often counts half as much as one whose odds are certain.
const HALF_WEIGHT_COUNT: f32 = 4.0;

pub struct Schedule {
    pub epochs: usize,
    /// The price of moving a weight of each kind of hint, against the loss of one branch.
    pub general_pull: f32,
    pub particular_pull: f32,
}

pub fn counted_in(counts: &Branches) -> Vec<CountedBranch> {
    let all = counts.0.values().flat_map(CountedBranch::all_in);
    all.filter(|branch| branch.ways.len() <= BATCH_WAYS).collect()
}

pub fn fit(start: &BranchReadout, branches: &[&CountedBranch], schedule: &Schedule) -> Result<BranchReadout> {
    let branches = Vec::from_iter(branches.iter().copied().filter(|branch| is_asked(&branch.ways)));
    if branches.is_empty() {
        return Ok(start.clone());
    }
    tch::manual_seed(1);
    let variables = nn::VarStore::new(Device::Cpu);
    let initial = Tensor::from_slice(&start.0).view([WAY_ROWS as i64, WIDTH as i64]);
    // A unit whose input is exactly zero would never learn.
    let weights = variables.root().var_copy("weights", &(&initial + initial.randn_like() * 1e-3));
    let pull = |row: usize| if row < GENERAL_ROWS { schedule.general_pull } else { schedule.particular_pull };
    let pulls = Tensor::from_slice(&Vec::from_iter((0..WAY_ROWS).map(pull))).unsqueeze(1);
    let mut optimiser = nn::Adam::default().build(&variables, 0.0)?;
    let steps = (schedule.epochs * 2 * branches.len() / BATCH_WAYS).max(LEAST_STEPS);
    let mut random = fastrand::Rng::with_seed(1);
    for step in 0..steps {
        let batch = draw(&branches, &mut random);
        let moved = ((&weights - &initial).square() * &pulls).sum(Kind::Float) / branches.len() as f64;
        optimiser.set_lr(LEARNING_RATE * annealed(step, steps));
        optimiser.backward_step(&(loss(&weights, &batch, DROPOUT) + moved));
    }
    Ok(BranchReadout(Vec::try_from(weights.detach().flatten(0, -1))?))
}

fn draw<'b>(branches: &[&'b CountedBranch], random: &mut fastrand::Rng) -> Vec<&'b CountedBranch> {
    let (mut drawn, mut ways) = (Vec::new(), 0);
    while let Some(&branch) = random.choice(branches).filter(|_| ways < BATCH_WAYS) {
        ways += branch.ways.len();
        drawn.push(branch);
    }
    drawn
}

/// The logarithm of each way's probability, as `BranchReadout::predict` gives it.
fn log_chances(weights: &Tensor, batch: &[&CountedBranch], dropout: f64) -> Tensor {
    let ways = || batch.iter().flat_map(|branch| &branch.ways);
    let rows = indices(ways().flat_map(|way| way.rows).map(usize::from));
    let kept = Tensor::ones([rows.size()[0], 1], (Kind::Float, Device::Cpu)).dropout(dropout, true);
    let hints =
        (weights.index_select(0, &rows) * kept).view([-1, HINTS_OF_A_WAY as i64, 2, WIDTH as i64 / 2]);
    let halves = hints.sum_dim_intlist(1, false, Kind::Float).relu().sum_dim_intlist(2, false, Kind::Float);
    let estimates = Tensor::from_slice(&ways().map(|way| way.estimate).collect::<Vec<_>>());
    let scores = (estimates.log() + halves.select(1, 0) - halves.select(1, 1)).clamp(-50.0, 50.0);
    let owners = indices(batch.iter().enumerate().flat_map(|(at, branch)| vec![at; branch.ways.len()]));
    let totals =
        Tensor::zeros([batch.len() as i64], (Kind::Float, Device::Cpu)).index_add(0, &owners, &scores.exp());
    scores - totals.log().index_select(0, &owners)
}

/// Cross-entropy against the measured shares.
fn loss(weights: &Tensor, batch: &[&CountedBranch], dropout: f64) -> Tensor {
    let weighted = |branch: &&CountedBranch| {
        let weight = branch.total() / (branch.total() + HALF_WEIGHT_COUNT);
        branch.shares().map(|share| share * weight).collect::<Vec<_>>()
    };
    let targets = Tensor::from_slice(&batch.iter().flat_map(weighted).collect::<Vec<_>>());
    -log_chances(weights, batch, dropout).dot(&targets) / batch.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;
    use paa_cc::graph::ways::WayQuery;
    use paa_cc::model::Model;

    #[test]
    fn inference_without_libtorch_gives_the_same_probabilities() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut way = |_| WayQuery {
            estimate: random.f32(),
            leaves_loop: false,
            rows: [0; _].map(|_: u8| random.u16(..GENERAL_ROWS as u16)),
        };
        let branches = [2, 5, 2]
            .map(|ways| CountedBranch { ways: (0..ways).map(&mut way).collect(), counts: Vec::new() });
        let readout = Model::shipped().unwrap().branches;
        let weights = Tensor::from_slice(&readout.0).view([-1, WIDTH as i64]);
        let torch = Vec::<f32>::try_from(log_chances(&weights, &branches.each_ref(), 0.0).exp()).unwrap();
        let by = |readout: &BranchReadout| {
            Vec::from_iter(branches.iter().flat_map(|own| readout.predict(&own.ways)))
        };
        assert!(torch.len() == 9 && torch.iter().zip(by(&readout)).all(|(a, b)| (a - b).abs() < 1e-4));
        assert_ne!(by(&readout), by(&BranchReadout::untrained()));
    }
}
