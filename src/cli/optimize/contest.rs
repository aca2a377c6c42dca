//! Times the builds in turn, and picks the one to keep.

use super::schedule::Schedule;
use super::statistics::{Block, Comparison, Finding};
use super::variant::Variant;
use super::workload::Workload;
use super::workshop::Workshop;
use crate::cli::output;
use anyhow::Result;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// Between two lines of progress.
const QUIET: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Contest {
    /// For each build that has given the same results, its block in each pass.
    pub blocks: BTreeMap<Variant, Vec<Block>>,
    /// The builds that have not, and how.
    pub differences: BTreeMap<Variant, String>,
    /// The release is clang's build byte for byte, and so is not run.
    pub is_release_clangs: bool,
}

impl Contest {
    /// With no `runs`, one is still made to check the results.
    pub fn run_block(
        &mut self,
        workshop: &mut Workshop,
        workload: &mut Workload,
        variant: Variant,
        runs: u32,
    ) -> Result<()> {
        let mut block = Block::new();
        for _ in 0..runs.max(1) {
            match workload.run(workshop, variant)? {
                Ok(cost) => block.push(cost),
                Err(difference) => {
                    self.blocks.remove(&variant);
                    self.differences.insert(variant, difference);
                    return Ok(());
                }
            }
        }
        block.truncate(runs as usize);
        self.blocks.entry(variant).or_default().push(block);
        Ok(())
    }

    /// Makes the passes after the first, which took `first_seconds`.
    pub fn go_on(
        &mut self,
        workshop: &mut Workshop,
        workload: &mut Workload,
        schedule: &Schedule,
        first_seconds: f64,
    ) -> Result<()> {
        let (start, mut last_said) = (Instant::now(), None);
        for (done, &runs) in schedule.blocks.iter().enumerate().skip(1) {
            let spent = first_seconds + start.elapsed().as_secs_f64();
            let each = spent / done as f64;
            let mut left = each * (schedule.blocks.len() - done) as f64;
            if let Some(budget) = schedule.budget_seconds {
                left = left.min(budget - spent);
                if self.is_clear() || left < each / 2.0 {
                    break;
                }
            }
            if self.blocks.len() < 2 {
                break;
            }
            if last_said.is_none_or(|time: Instant| time.elapsed() > QUIET) {
                output::say(&format!(
                    "Timing the builds in turn: pass {}, with up to {} left",
                    done + 1,
                    span(left.max(each))
                ));
                last_said = Some(Instant::now());
            }
            let mut order: Vec<Variant> = self.blocks.keys().copied().collect();
            fastrand::shuffle(&mut order);
            for variant in order {
                self.run_block(workshop, workload, variant, runs)?;
            }
        }
        if schedule.budget_seconds.is_some() {
            self.confirm_loss(workshop, workload, schedule.blocks[0])
        } else {
            Ok(())
        }
    }

    /// A loss after so few passes may be another job's doing. Clang's build would have to be made again
    /// anyway, so its last block is repeated, and the loss must hold against that too.
    fn confirm_loss(&mut self, workshop: &mut Workshop, workload: &mut Workload, runs: u32) -> Result<()> {
        let whole = self.best().and_then(|best| self.compare(Variant::Clang, best));
        if !whole.is_some_and(|own| own.finding == Finding::Slower && !own.drift_ruled_out) {
            return Ok(());
        }
        output::say("The release seems slower; timing clang's build again");
        self.blocks.entry(Variant::Clang).or_default().pop();
        self.run_block(workshop, workload, Variant::Clang, runs)
    }

    pub fn blocks_of(&self, variant: Variant) -> Option<&[Block]> {
        let stands_in = variant == Variant::Release && self.is_release_clangs;
        self.blocks.get(if stands_in { &Variant::Clang } else { &variant }).map(Vec::as_slice)
    }

    pub fn compare(&self, before: Variant, after: Variant) -> Option<Comparison> {
        Some(Comparison::of(self.blocks_of(before)?, self.blocks_of(after)?))
    }

    /// What guards add to branch counts is only a detail, and often too small ever to be clear.
    fn is_clear(&self) -> bool {
        let questions =
            [self.best().map(|best| (Variant::Clang, best)), Some((Variant::Release, Variant::WithLto))];
        let mut comparisons =
            questions.into_iter().flatten().filter_map(|(before, after)| self.compare(before, after));
        comparisons.all(|own| own.is_clear())
    }

    /// The fastest of our builds that gave the same results. The plain release stays unless it is beaten.
    pub fn best(&self) -> Option<Variant> {
        let finding = |before, after| self.compare(before, after).map(|own| own.finding);
        let beats = |challenger: Variant, holder: Variant| {
            let is_ahead = self.compare(holder, challenger).is_some_and(|own| own.ratio.speedup > 1.0);
            let [own, holders] = [challenger, holder].map(|variant| finding(Variant::Clang, variant));
            let only_it_gains = own == Some(Finding::Faster) && holders != own;
            finding(holder, challenger) == Some(Finding::Faster) || (is_ahead && only_it_gains)
        };
        let ours = [Variant::Release, Variant::WithLto, Variant::WithoutGuards, Variant::WithoutClones];
        let running = ours.into_iter().filter(|&variant| self.blocks_of(variant).is_some());
        running.reduce(|holder, challenger| if beats(challenger, holder) { challenger } else { holder })
    }

    pub fn winner(&self) -> Variant {
        let is_slower = |own: Comparison| own.finding == Finding::Slower;
        self.best()
            .filter(|&best| !self.compare(Variant::Clang, best).is_some_and(is_slower))
            .unwrap_or(Variant::Clang)
    }
}

/// A time in the unit that suits it.
pub fn span(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.1} ms", 1000.0 * seconds),
        ..10.0 => format!("{seconds:.2} s"),
        ..120.0 => format!("{seconds:.1} s"),
        _ => format!("{:.1} minutes", seconds / 60.0),
    }
}

#[cfg(test)]
mod tests {
    use super::super::meter::Cost;
    use super::*;
    use Variant::*;

    fn winner(builds: &[(Variant, f64)]) -> Variant {
        let blocks =
            |seconds: f64| vec![vec![Cost { seconds, processor_seconds: seconds, instructions: None }]; 3];
        let blocks = builds.iter().map(|&(variant, seconds)| (variant, blocks(seconds))).collect();
        Contest { blocks, ..Contest::default() }.winner()
    }

    #[test]
    fn the_fastest_wins_and_a_tie_goes_to_the_plain_release() {
        assert_eq!(winner(&[(Clang, 2.0), (Release, 2.0), (WithLto, 2.0), (WithoutGuards, 2.0)]), Release);
        assert_eq!(winner(&[(Clang, 3.0), (Release, 2.0), (WithLto, 1.0), (WithoutGuards, 1.5)]), WithLto);
        assert_eq!(winner(&[(Clang, 2.0), (Release, 3.0), (WithoutGuards, 1.0)]), WithoutGuards);
        assert_eq!(winner(&[(Clang, 1.0), (Release, 3.0), (WithLto, 2.0)]), Clang);
        assert_eq!(winner(&[(Clang, 1.0)]), Clang);
    }
}
