//! The network's answer on how likely each way out of a branch is.
//!
//! It is a readout of its own, over hints alone, since every function has many branches and propagation would slow
//! each compile. It adds to the logarithm of LLVM's estimate, so with no weights it gives that estimate.

use crate::graph::ways::{WAY_ROWS, WayQuery, is_asked, ways_out_of};
use crate::profile::FunctionBranches;

/// The first half of the units add to a way's score, and the others take from it.
pub const WIDTH: usize = 4;

/// `WIDTH` weights for each of the `WAY_ROWS`.
#[derive(Clone, Debug, PartialEq)]
pub struct BranchReadout(pub Vec<f32>);

/// A branch that ran.
#[derive(Clone, Debug)]
pub struct CountedBranch {
    pub ways: Vec<WayQuery>,
    /// How often each way was taken.
    pub counts: Vec<u64>,
}

impl BranchReadout {
    pub fn untrained() -> Self {
        BranchReadout(vec![0.0; WAY_ROWS * WIDTH])
    }

    pub fn is_sound(&self) -> bool {
        self.0.len() == WAY_ROWS * WIDTH && self.0.iter().all(|weight| weight.is_finite())
    }

    /// The probability of each way.
    pub fn predict(&self, ways: &[WayQuery]) -> Vec<f32> {
        if !is_asked(ways) {
            return ways.iter().map(|way| way.estimate).collect();
        }
        let score = |way: &WayQuery| {
            let unit = |unit: usize| {
                way.rows.iter().map(|&row| self.0[usize::from(row) * WIDTH + unit]).sum::<f32>().max(0.0)
            };
            libm::logf(way.estimate) + (0..WIDTH / 2).map(|at| unit(at) - unit(WIDTH / 2 + at)).sum::<f32>()
        };
        let scores: Vec<f32> = ways.iter().map(score).collect();
        let greatest = scores.iter().copied().fold(f32::MIN, f32::max);
        let odds: Vec<f32> = scores.iter().map(|score| libm::expf(score - greatest)).collect();
        let total: f32 = odds.iter().sum();
        odds.iter().map(|own| own / total).collect()
    }

    /// The mean squared error of a probability, with every branch counting alike. For a branch of many ways it is half
    /// the sum over them, which is the same for one of two.
    pub fn brier<'b>(&self, branches: impl IntoIterator<Item = &'b CountedBranch>) -> f32 {
        let error = |branch: &CountedBranch| -> f32 {
            let pairs = self.predict(&branch.ways).into_iter().zip(branch.shares());
            pairs.map(|(predicted, measured)| (predicted - measured).powi(2) / 2.0).sum()
        };
        let errors: Vec<f32> = branches.into_iter().map(error).collect();
        errors.iter().sum::<f32>() / errors.len().max(1) as f32
    }
}

impl CountedBranch {
    pub fn all_in(function: &FunctionBranches) -> Vec<Self> {
        let Some(sketch) = &function.sketch else { return Vec::new() };
        let counted =
            sketch.blocks.iter().zip(sketch.flow(&function.counters).edges).filter_map(|(block, counts)| {
                let counts = counts.into_iter().collect::<Option<Vec<u64>>>()?;
                Some(CountedBranch { ways: ways_out_of(sketch, block)?, counts })
            });
        counted.filter(|branch| branch.total() > 0.0).collect()
    }

    pub fn total(&self) -> f32 {
        self.counts.iter().map(|&count| count as f32).sum()
    }

    pub fn shares(&self) -> impl Iterator<Item = f32> {
        let total = self.total();
        self.counts.iter().map(move |&count| count as f32 / total)
    }
}
