//! How many of a loop's iterations come after a guard that passes, from the lengths of sampled runs.

/// Sums over the sampled runs, each weighted by the runs that it stands for.
#[derive(Clone, Copy, Default)]
pub struct SampledRuns {
    pub seen: u64,
    pub covered: u64,
    /// Twice the length of the longest, and one more if its guard passed.
    pub longest: u64,
}

impl SampledRuns {
    pub fn add(&mut self, length: u64, passed: bool) {
        self.seen = self.seen.saturating_add(length);
        self.covered = self.covered.saturating_add(if passed { length } else { 0 });
        self.longest = self.longest.max(length.saturating_mul(2) | u64::from(passed));
    }

    pub fn since(self, before: Self) -> Self {
        let (seen, covered) =
            (self.seen.saturating_sub(before.seen), self.covered.saturating_sub(before.covered));
        SampledRuns { seen, covered, ..self }
    }

    /// Of all the `iterations`, which came in so many `runs`. A few long runs may hold most of them, and be
    /// missed by the samples. They are taken to have passed only if a long one was seen to.
    pub fn covered(self, iterations: u64, runs: u64) -> u64 {
        if self.seen >= iterations {
            return (self.covered as f64 * iterations as f64 / self.seen.max(1) as f64).round() as u64;
        }
        let long_runs_pass = self.longest % 2 == 1 && self.longest / 2 >= iterations / runs.max(1);
        self.covered.min(self.seen) + if long_runs_pass { iterations - self.seen } else { 0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn iterations_that_no_sample_saw_follow_the_longest_run_if_that_was_long() {
        let covered = |runs: &[(u64, bool)]| {
            let mut sampled = SampledRuns::default();
            runs.iter().for_each(|&(length, passed)| sampled.add(length, passed));
            sampled.covered(100_000, 1000)
        };
        assert_eq!(covered(&[(2, true), (5000, true)]), 100_000);
        assert_eq!(covered(&[(2, true), (5000, false)]), 2);
        assert_eq!(covered(&[(2, true), (3, true)]), 5);
        assert_eq!(covered(&[(150_000, true), (50_000, false)]), 75_000);
    }
}
