//! How much faster one build is than another.
//!
//! Runs that follow one another share the machine's load, so they are not independent. The unit of evidence is
//! a pass, in which each build has one block of runs, in a random order. With too few passes, single runs
//! have to serve, and a change in the load could pass for a difference.

use super::meter::Cost;
use serde::Serialize;

pub const CONFIDENCE: f64 = 0.99;
/// The fewest pairs that give an interval.
pub const LEAST_PAIRS: usize = 3;
/// The quantiles for `CONFIDENCE`: Student's for 3 to 7 pairs, and the normal one.
const STUDENT: [f64; 5] = [9.925, 5.841, 4.604, 4.032, 3.707];
const NORMAL: f64 = 2.576;
/// Where code lies in memory can change its time by this share, however often it is run.
const LEAST_DIFFERENCE: f64 = 0.005;
/// What the load can do to even a program's processor time, through shared caches and clock rates.
const DRIFT: f64 = 0.1;
/// A pause of the machine may last this long, in seconds.
const STALL: f64 = 0.1;
/// More passes would add little once the interval reaches no further than this, or this part of the effect.
const NARROW: f64 = 0.01;
const NARROW_FOR_EFFECT: f64 = 0.2;

/// Runs of one build that followed one another.
pub type Block = Vec<Cost>;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Ratio {
    pub speedup: f64,
    /// `None` with too few rounds.
    pub interval: Option<[f64; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Faster,
    Slower,
    NoDifference,
}

#[derive(Clone, Copy, Debug)]
pub struct Comparison {
    pub ratio: Ratio,
    pub finding: Finding,
    pub drift_ruled_out: bool,
    /// The later build's over the earlier one's.
    pub instructions: Option<f64>,
}

fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sorted: Vec<f64> = values.into_iter().collect();
    sorted.sort_by(f64::total_cmp);
    Some(sorted[sorted.len().checked_sub(1)? / 2].midpoint(sorted[sorted.len() / 2]))
}

fn seconds(blocks: &[Block]) -> impl Iterator<Item = f64> {
    blocks.iter().flatten().map(|cost| cost.seconds)
}

pub fn median_seconds(blocks: &[Block]) -> Option<f64> {
    median(seconds(blocks))
}

impl Ratio {
    pub const NONE: Ratio = Ratio { speedup: 1.0, interval: None };

    /// From the logarithms of the speed-ups of pairs.
    fn of(logs: &[f64]) -> Self {
        let count = logs.len() as f64;
        let mean = logs.iter().sum::<f64>() / count.max(1.0);
        let (centre, ends) = match logs.len().checked_sub(LEAST_PAIRS).map(|index| STUDENT.get(index)) {
            None => (mean, None),
            Some(Some(quantile)) => {
                let variance = logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0);
                let reach = quantile * (variance / count).sqrt();
                (mean, Some([mean - reach, mean + reach]))
            }
            Some(None) => by_signed_ranks(logs),
        };
        Ratio { speedup: centre.exp(), interval: ends.map(|ends| ends.map(f64::exp)) }
    }
}

/// Hodges and Lehmann's estimate, with Wilcoxon's interval. A few slow runs move neither, but it takes 8 pairs.
fn by_signed_ranks(logs: &[f64]) -> (f64, Option<[f64; 2]>) {
    let mut means = Vec::new();
    for (index, first) in logs.iter().enumerate() {
        means.extend(logs[index..].iter().map(|second| first.midpoint(*second)));
    }
    means.sort_by(f64::total_cmp);
    let count = logs.len() as f64;
    let spread = (count * (count + 1.0) * (2.0 * count + 1.0) / 24.0).sqrt();
    let outside = (means.len() as f64 / 2.0 - NORMAL * spread - 0.5).max(0.0) as usize;
    let ends = [means[outside], means[means.len() - 1 - outside]];
    (median(means).unwrap_or(0.0), Some(ends))
}

impl Comparison {
    /// The blocks at the same index are from the same pass.
    pub fn of(before: &[Block], after: &[Block]) -> Self {
        let drift_ruled_out = before.len().min(after.len()) >= LEAST_PAIRS;
        let evidence = |blocks: &[Block]| -> Vec<f64> {
            if drift_ruled_out {
                blocks.chunks(1).filter_map(median_seconds).collect()
            } else {
                seconds(blocks).collect()
            }
        };
        let pairs = evidence(before).into_iter().zip(evidence(after));
        let ratio = Ratio::of(&pairs.map(|(before, after)| (before / after).ln()).collect::<Vec<_>>());
        let share = |measure: fn(&Cost) -> Option<f64>| {
            let [before, after] =
                [before, after].map(|blocks| median(blocks.iter().flatten().filter_map(measure)));
            Some(after? / before?)
        };
        let instructions = share(|cost| cost.instructions);
        // Waiting for a core lengthens a run, but changes neither of these.
        let does_less = match instructions {
            Some(share) => share < 1.0 - LEAST_DIFFERENCE,
            None => share(|cost| Some(cost.processor_seconds)).is_some_and(|share| share < 1.0 - DRIFT),
        };
        let margin = if drift_ruled_out { LEAST_DIFFERENCE } else { DRIFT };
        let finding = match ratio.interval {
            Some([low, _]) if low > 1.0 + margin && (drift_ruled_out || does_less) => Finding::Faster,
            Some([_, high]) if high < 1.0 - margin => Finding::Slower,
            _ if is_always_far_slower(before, after) => Finding::Slower,
            _ => Finding::NoDifference,
        };
        Comparison { ratio, finding, drift_ruled_out, instructions }
    }

    /// After few passes a gain has a second witness, but a loss has none.
    pub fn is_telling(&self) -> bool {
        self.finding == Finding::Faster || (self.finding == Finding::Slower && self.drift_ruled_out)
    }

    pub fn is_clear(&self) -> bool {
        let narrow = NARROW.max(NARROW_FOR_EFFECT * self.ratio.speedup.ln().abs());
        self.drift_ruled_out
            && self.ratio.interval.is_some_and(|[low, high]| (high / low).ln() / 2.0 <= narrow)
    }
}

/// Keeping a slower release does more harm than missing a gain, so a loss needs no interval.
fn is_always_far_slower(before: &[Block], after: &[Block]) -> bool {
    let extremes = seconds(before).reduce(f64::max).zip(seconds(after).reduce(f64::min));
    extremes
        .is_some_and(|(slowest_before, fastest_after)| fastest_after > slowest_before * (1.0 + DRIFT) + STALL)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 trials claim a gain, while another job comes and goes and doubles the times.
    fn claims(speedup: f64, passes: usize, runs: usize, job_changes: f64) -> usize {
        let (mut chance, mut is_busy) = (fastrand::Rng::with_seed(1), false);
        let mut trial = || {
            let mut blocks = [Vec::new(), Vec::new()];
            for _ in 0..passes {
                let first = chance.usize(..2);
                for build in [first, 1 - first] {
                    let run = |_| {
                        is_busy ^= chance.f64() < job_changes;
                        let work = [speedup, 1.0][build] * (1.0 + 0.05 * chance.f64()) / 100.0;
                        let seconds = if is_busy { 2.0 * work } else { work };
                        Cost { seconds, processor_seconds: work, instructions: None }
                    };
                    blocks[build].push((0..runs).map(run).collect());
                }
                if Comparison::of(&blocks[0], &blocks[1]).is_clear() {
                    break;
                }
            }
            Comparison::of(&blocks[0], &blocks[1]).finding
        };
        (0..1000).filter(|_| trial() == Finding::Faster).count()
    }

    #[test]
    fn another_job_is_seldom_called_a_gain() {
        for (passes, runs) in [(1, 10), (2, 5), (3, 10), (5, 1), (8, 1), (30, 3)] {
            for job_changes in [0.0, 0.03, 0.3] {
                assert!(claims(1.0, passes, runs, job_changes) <= 15, "{passes} {runs} {job_changes}");
            }
        }
    }

    #[test]
    fn a_real_gain_is_found_once_there_is_an_interval() {
        assert!(
            claims(1.05, 30, 3, 0.01) > 950 && claims(2.0, 3, 1, 0.0) > 950 && claims(2.0, 1, 5, 0.0) > 950
        );
        assert_eq!(claims(3.0, 2, 1, 0.0), 0);
    }

    #[test]
    fn there_is_an_interval_from_three_pairs_on() {
        for pairs in 0..40 {
            assert_eq!(Ratio::of(&vec![0.1; pairs]).interval.is_some(), pairs >= 3, "{pairs}");
        }
        let [low, high] = Ratio::of(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]).interval.unwrap();
        assert_eq!([low, high], [1.0, 8.0].map(f64::exp));
    }

    #[test]
    fn one_much_slower_run_is_a_loss() {
        let once = |seconds| [vec![Cost { seconds, processor_seconds: seconds, instructions: None }]];
        assert_eq!(Comparison::of(&once(60.0), &once(70.0)).finding, Finding::Slower);
        assert_eq!(Comparison::of(&once(0.01), &once(0.05)).finding, Finding::NoDifference);
    }
}
