//! How often to change builds and to run each, from what a build and a run cost.

use super::statistics::LEAST_PAIRS;

/// Without `--budget`, timing may take as long as this many passes, within these seconds.
const USUAL_PASSES: f64 = 10.0;
const BUDGET: [f64; 2] = [20.0, 600.0];
const MOST_PASSES: u32 = 30;
/// `--rounds` spreads its runs over no more passes than this.
const MOST_PASSES_FOR_ROUNDS: u32 = 12;
const MOST_RUNS_IN_BLOCK: f64 = 10.0;

/// What the user allows, and what clang's build took.
#[derive(Clone, Copy)]
pub struct Terms {
    pub rounds: Option<u32>,
    pub budget_seconds: Option<f64>,
    pub build_seconds: f64,
    pub run_seconds: f64,
}

pub struct Schedule {
    /// For each pass, how often each build runs. There may be time for fewer passes.
    pub blocks: Vec<u32>,
    /// `None` if every pass is to be made.
    pub budget_seconds: Option<f64>,
}

impl Terms {
    fn limit(self) -> f64 {
        self.budget_seconds.unwrap_or(BUDGET[1])
    }

    /// Whether this many builds can take turns often enough to rule out drift.
    pub fn can_alternate(self, builds: usize) -> bool {
        (LEAST_PAIRS * builds) as f64 * (self.build_seconds + self.run_seconds) <= self.limit()
    }

    /// The most that timing is expected to take.
    pub fn seconds_for(self, schedule: &Schedule, builds: usize) -> f64 {
        let pass =
            |&runs: &u32| builds as f64 * (self.build_seconds + f64::from(runs.max(1)) * self.run_seconds);
        let all: f64 = schedule.blocks.iter().map(pass).sum();
        all.min(schedule.budget_seconds.unwrap_or(all)).max(pass(&schedule.blocks[0]))
    }

    pub fn schedule(self, builds: usize) -> Schedule {
        let seconds_for_each = self.limit() / builds as f64;
        if let Some(rounds) = self.rounds {
            let affordable = (seconds_for_each / self.build_seconds) as u32;
            let passes = affordable.min(rounds).clamp(1, MOST_PASSES_FOR_ROUNDS);
            let blocks = (0..passes).map(|pass| (rounds + passes - 1 - pass) / passes);
            return Schedule { blocks: blocks.collect(), budget_seconds: None };
        }
        let runs_in = |seconds: f64| (seconds / self.run_seconds).clamp(1.0, MOST_RUNS_IN_BLOCK) as u32;
        if !self.can_alternate(builds) {
            return Schedule { blocks: vec![runs_in(seconds_for_each)], budget_seconds: Some(self.limit()) };
        }
        // A block takes about as long as the build before it, if that leaves room for enough passes.
        let spare = seconds_for_each / LEAST_PAIRS as f64 - self.build_seconds;
        let runs = runs_in(self.build_seconds.min(spare));
        let pass = builds as f64 * (self.build_seconds + f64::from(runs) * self.run_seconds);
        let budget = self.budget_seconds.unwrap_or((USUAL_PASSES * pass).clamp(BUDGET[0], BUDGET[1]));
        Schedule { blocks: vec![runs; MOST_PASSES as usize], budget_seconds: Some(budget) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(rounds: Option<u32>, build_seconds: f64, run_seconds: f64) -> Schedule {
        Terms { rounds, budget_seconds: None, build_seconds, run_seconds }.schedule(2)
    }

    #[test]
    fn rounds_are_exact_and_alternate_as_often_as_builds_allow() {
        assert_eq!(of(Some(8), 1.0, 1.0).blocks, [1; 8]);
        assert_eq!(of(Some(8), 100.0, 1.0).blocks, [3, 3, 2]);
        assert_eq!(of(Some(8), 1000.0, 1.0).blocks, [8]);
        assert_eq!(of(Some(0), 1.0, 1.0).blocks, [0]);
    }

    #[test]
    fn long_workloads_run_seldom_and_long_builds_are_made_once() {
        let minute = of(None, 5.0, 60.0);
        assert_eq!((minute.blocks[0], minute.budget_seconds), (1, Some(600.0)));
        assert_eq!(of(None, 5.0, 3600.0).blocks, [1]);
        assert_eq!(of(None, 900.0, 1.0).blocks, [10]);
    }
}
