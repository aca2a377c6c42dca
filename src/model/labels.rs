//! The measured answer to each question.

use crate::graph::{Graph, Query, QueryKind, Question};
use crate::ir::FunctionId;
use crate::profile::{Counts, ENOUGH_WORK, LoopCounts, Profile, Tally};
use std::collections::BTreeMap;

/// Shorter runs stay in the vectoriser's scalar remainder.
pub const LONG_RUN: u64 = 12;
/// A site is hot if it iterates once for so many instructions in loops: about a thousandth of the work.
const WORK_PER_HOT_ITERATION: u64 = 10_000;
/// What a label counts as when many entries, or a whole run, stand behind it.
const SURE: u64 = 8;

/// The number of samples for each function and kind of graph, found without reading a graph.
pub fn measured_functions(counts: &Counts) -> BTreeMap<(FunctionId, QueryKind), u64> {
    let mut samples = BTreeMap::new();
    for (key, slot) in &counts.slots {
        let (kind, more) = match key.tallies() {
            Some(kind) => (kind, slot.iter().map(|&word| u64::from(Tally::unpack(word).samples)).sum()),
            None if key.is_site() => match LoopCounts::of_totals(slot) {
                site if site.is_telling() => (QueryKind::Range, site.entries.saturating_add(site.runs)),
                _ => continue,
            },
            None => continue,
        };
        let total: &mut u64 = samples.entry((key.function(), kind)).or_default();
        *total = total.saturating_add(more);
    }
    samples
}

/// For each query, how often the answer was yes.
pub fn tallies(function: FunctionId, graph: &Graph, counts: &Counts) -> Vec<Tally> {
    graph.queries.iter().map(|query| tally(function, query, counts).unwrap_or_default()).collect()
}

fn tally(function: FunctionId, query: &Query, counts: &Counts) -> Option<Tally> {
    let of_loop = |inner: u8| LoopCounts::of_copy(counts, function, query.tally.site().checked_add(inner)?);
    let plain = |is_yes: bool, evidence: u64| {
        let samples = evidence.min(SURE) as u32;
        Some(Tally { overlapped: if is_yes { samples } else { 0 }, samples })
    };
    match query.question {
        Question::Pointer | Question::Range => Some(counts.tally(function, query.tally)),
        Question::Equal => {
            let LoopCounts { samples, passes, tested, .. } = of_loop(0)?;
            let samples = samples.min(1 << 20) as u32;
            let rate = (passes as f64 / tested.max(1) as f64).min(1.0);
            Some(Tally { overlapped: (rate * f64::from(samples)).round() as u32, samples })
        }
        Question::Long => {
            of_loop(0).and_then(|own| plain(own.iterations / LONG_RUN >= own.entries, own.entries))
        }
        Question::Rare => {
            let recent = of_loop(0)?.recent;
            plain(recent.iterations / LONG_RUN >= recent.rare, recent.iterations / LONG_RUN)
        }
        Question::Hot => {
            let work = of_loop(0)?.work_seen;
            let each = (0..=query.inner_loops).filter_map(of_loop).map(|own| own.iterations);
            let is_hot = each.fold(0, u64::saturating_add) >= work / WORK_PER_HOT_ITERATION;
            plain(is_hot, if work >= ENOUGH_WORK { SURE } else { 0 })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::features::Kinship;
    use crate::profile::{LoopName, Recent, TallyIndex};

    /// For an outer loop whose inner one runs ten times as often.
    fn answer(question: Question, entries: u64, iterations: u64, rare: u64, work_seen: u64) -> Option<f32> {
        let (function, mut counts) = (FunctionId(1), Counts::default());
        for (number, iterations) in [(2, iterations), (3, 10 * iterations)] {
            let recent = Recent { entries, iterations, rare, ..Recent::default() };
            let [samples, tested, passes] = [entries, entries, entries / 4];
            LoopCounts { entries, iterations, work_seen, recent, samples, tested, passes, runs: 1 }
                .add_to(&mut counts, &LoopName { function, number, tag: None });
        }
        let (tally, kinship) = (TallyIndex::of_site(2), Kinship::Unrelated);
        let query = Query {
            question,
            nodes: [0; 2],
            sizes: [0; 2],
            kinship,
            tally,
            inner_loops: 1,
            hints: Vec::new(),
        };
        super::tally(function, &query, &counts)?.probability()
    }

    #[test]
    fn each_label_changes_at_its_limit() {
        assert_eq!([119, 120].map(|trips| answer(Question::Long, 10, trips, 0, 0)), [Some(0.0), Some(1.0)]);
        assert_eq!([11, 10].map(|rare| answer(Question::Rare, 1, 120, rare, 0)), [Some(0.0), Some(1.0)]);
        assert_eq!(
            [9, 10].map(|trips| answer(Question::Hot, 1, trips, 0, ENOUGH_WORK)),
            [Some(0.0), Some(1.0)]
        );
        assert_eq!(answer(Question::Equal, 100, 500, 0, 0), Some(0.25));
    }

    #[test]
    fn what_a_run_did_not_show_has_no_label() {
        assert_eq!(answer(Question::Hot, 1, 5000, 0, ENOUGH_WORK - 1), None);
        assert_eq!(answer(Question::Long, 0, 0, 0, ENOUGH_WORK), None);
        assert_eq!(answer(Question::Hot, 0, 0, 0, ENOUGH_WORK), Some(0.0));
    }
}
