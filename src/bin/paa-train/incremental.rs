//! Continues from the current model on what is new, and promotes the result if it is no worse.
//!
//! Every batch mixes new functions with a bounded sample of old ones and of the reference set, so
//! the cost follows what is new and the model does not forget.

use crate::fit::{Fitting, Pool, Schedule};
use crate::network::Dropout;
use crate::reference::reference;
use crate::retrain_branches;
use anyhow::{Context, Result};
use paa_cc::cli::output;
use paa_cc::config::NO_PROJECT;
use paa_cc::format::Document;
use paa_cc::graph::Query;
use paa_cc::ir::FunctionId;
use paa_cc::model::examples::Example;
use paa_cc::model::scores::{self, Positives};
use paa_cc::model::{Model, labels};
use paa_cc::profile::{Counts, QueryKind, Tally};
use paa_cc::store::feedback::Feedback;
use paa_cc::store::generations::{Generation, Ledger, Scores, Seen};
use paa_cc::store::{self, Store};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

/// New graphs past this many nodes wait for the next run.
const MAX_NEW_NODES: usize = 200_000;
const REPLAYED_FUNCTIONS: usize = 400;
const SCORED_FUNCTIONS: usize = 300;
const BATCH_NODES: usize = 700;
const EPOCHS: usize = 12;
const STEPS: std::ops::RangeInclusive<usize> = 120..=500;
const LEARNING_RATE: f64 = 2e-3;
const WEIGHT_DECAY: f64 = 0.02;
/// Makes it learn what carries over to other functions.
const DROPOUT: Dropout = Dropout { nodes: 0.3, hints: 0.1 };
pub const HELD_OUT_ONE_IN: u64 = 8;
/// A store with fewer functions cannot spare any, and is judged on the reference set alone.
const FEWEST_TO_HOLD_OUT: usize = 24;
/// How much worse the reference set may get: a factor, and a margin for scores near zero.
const REFERENCE_TOLERANCE: (f32, f32) = (1.05, 0.002);
/// A candidate that fails is tried again nearer to the current weights.
const BLENDS: [f32; 5] = [1.0, 0.75, 0.5, 0.35, 0.2];
/// Weights halfway to the fitted ones answer better for the functions that have not run. A small store has few such.
const LARGEST_BLEND_WITH_HELD_OUT: f32 = 0.5;

/// A function, a kind of query, and how many samples those have.
type Measured = ((FunctionId, QueryKind), u64);

#[derive(Serialize)]
pub struct Trained {
    new_functions: usize,
    promoted: bool,
    model_generation: u64,
    scores: Option<Generation>,
    /// On the new functions that were not trained on, if there is a new generation and any such.
    on_new_held_out: Option<Scores>,
    busy: bool,
}

pub fn run(store: &Store, unless_busy: bool) -> Result<Trained> {
    let lock =
        store.lock_file("training").with_context(|| format!("cannot write to {}", store.root().display()))?;
    let busy = if unless_busy { lock.try_lock().is_err() } else { lock.lock().map(|()| false)? };
    let current = store.model()?;
    let mut trained = Trained {
        new_functions: 0,
        promoted: false,
        model_generation: current.generation,
        scores: None,
        on_new_held_out: None,
        busy,
    };
    if busy {
        return Ok(trained);
    }
    store.fold();
    let counts = store.origins()?.total();
    let mut ledger = Ledger::read_if_present(&store.ledger_path())?.unwrap_or_default();
    let (new, old) = gather(store, &counts, &mut ledger);
    trained.new_functions = new.len();
    let (generation, hold_out) = (store.next_generation()?, ledger.0.len() >= FEWEST_TO_HOLD_OUT);
    let mut improved = improve(&current, generation, &new, &old, hold_out)?;
    if let Some((model, _)) = &improved {
        let is_spared = |own: &&Example| hold_out && own.is_held_out(HELD_OUT_ONE_IN);
        let spared: Vec<&Example> = new.iter().filter(is_spared).take(SCORED_FUNCTIONS).collect();
        trained.on_new_held_out = (!spared.is_empty())
            .then(|| Scores { before: brier(&current, &spared), after: brier(model, &spared) });
    }
    let branch_counts = counts.branches.total();
    if branch_counts != store.activity().unwrap_or_default().branches_at_training
        && let Some((readout, scores)) =
            retrain_branches::improve(&current.branches, &store.branches_newest_first()?)?
    {
        let (model, record) = improved.get_or_insert_with(|| (current.clone(), Generation::default()));
        (model.branches, record.on_branches) = (readout, Some(scores));
    }
    if let Some((model, record)) = improved {
        let record = Generation { generation, parent: current.generation, time: store::now(), ..record };
        store.promote(&Model { generation, ..model }, record.clone()).context("cannot save the model")?;
        (trained.promoted, trained.model_generation, trained.scores) = (true, generation, Some(record));
    }
    // Last, so that a trainer killed before this point finds the same work again.
    if !new.is_empty() {
        store.write(&store.ledger_path(), &ledger).context("cannot save what was trained on")?;
    }
    // A failure only means that the next compile starts a trainer with nothing to do.
    let shared = Feedback::live(Some(store), NO_PROJECT).shared_observations();
    let _ = store.update_activity(|activity| {
        (activity.observations_at_training, activity.untrained_observations) = (shared, 0);
        activity.branches_at_training = branch_counts;
    });
    Ok(trained)
}

/// The functions with new counts, labelled by those counts alone, and a sample of the others.
fn gather(store: &Store, counts: &Counts, ledger: &mut Ledger) -> (Vec<Example>, Vec<Example>) {
    let mut measured: Vec<_> = labels::measured_functions(counts).into_iter().collect();
    fastrand::Rng::with_seed(counts.observations).shuffle(&mut measured);
    let measured = in_turns(measured, ledger);
    let (mut new, mut old, mut new_nodes) = (Vec::new(), Vec::new(), 0);
    for (key @ (function, kind), samples) in measured {
        let is_new = ledger.0.get(&key).is_none_or(|seen| seen.samples != samples);
        let has_room = if is_new { new_nodes < MAX_NEW_NODES } else { old.len() < REPLAYED_FUNCTIONS };
        if !has_room {
            continue;
        }
        // Counts may outlive their graph, or come from a machine that compiled other code.
        let Ok(Some(graph)) = store.graph(function, kind) else { continue };
        let seen = ledger.0.entry(key).or_default();
        if is_new {
            let totals = labels::tallies(function, &graph, counts);
            let labels = totals
                .iter()
                .enumerate()
                .map(|(query, &total)| since(total, seen.totals.get(query).copied().unwrap_or_default()));
            *seen = Seen { samples, labels: labels.collect(), totals };
            new_nodes += graph.nodes.len();
        }
        let examples = if is_new { &mut new } else { &mut old };
        examples.extend(Example::new(function, graph, &seen.labels));
    }
    (new, old)
}

/// Unlike functions take turns, so that one large, uniform project cannot crowd out the replay.
fn in_turns(measured: Vec<Measured>, ledger: &Ledger) -> Vec<Measured> {
    let (mut turns_taken, mut rounds) = (BTreeMap::new(), BTreeMap::<usize, Vec<Measured>>::new());
    for function @ (key @ (_, kind), _) in measured {
        let labels = ledger.0.get(&key).map_or(&[][..], |seen| &seen.labels);
        let overlapping = labels.iter().filter(|label| label.overlapped > 0).count();
        let likeness = (kind, labels.len(), overlapping);
        let turn = turns_taken.entry(likeness).or_default();
        rounds.entry(*turn).or_default().push(function);
        *turn += 1;
    }
    rounds.into_values().flatten().collect()
}

/// What was counted after `before`, or all of it if nothing was or the count has restarted.
fn since(total: Tally, before: Tally) -> Tally {
    match (total.overlapped.checked_sub(before.overlapped), total.samples.checked_sub(before.samples)) {
        (Some(overlapped), Some(samples @ 1..)) if overlapped <= samples => Tally { overlapped, samples },
        _ => total,
    }
}

fn improve(
    current: &Model,
    seed: u64,
    new: &[Example],
    old: &[Example],
    hold_out: bool,
) -> Result<Option<(Model, Generation)>> {
    let reference = reference()?;
    let spared = |example: &&Example| hold_out && example.is_held_out(HELD_OUT_ONE_IN);
    let held_out: Vec<&Example> = new.iter().chain(old).filter(spared).take(SCORED_FUNCTIONS).collect();
    let [taught, replayed] =
        [new, old].map(|examples| examples.iter().filter(|example| !spared(example)).collect::<Vec<_>>());
    let (reference_held_out, reference_replayed): (Vec<&Example>, Vec<&Example>) =
        reference.iter().partition(|example| example.is_held_out(HELD_OUT_ONE_IN));
    if taught.is_empty() {
        return Ok(None);
    }
    let new_nodes: usize = taught.iter().map(|example| example.graph.nodes.len()).sum();
    let steps = (EPOCHS * new_nodes / BATCH_NODES).clamp(*STEPS.start(), *STEPS.end());
    let scored_new = taught[..taught.len().min(SCORED_FUNCTIONS)].to_vec();
    let pools = [taught, replayed, reference_replayed].map(|examples| Pool { examples, nodes: BATCH_NODES });
    let fitted = fit(current, &pools, steps, seed)?;

    let judge = |model: &Model| {
        let [on_new, on_reference] =
            [&scored_new, &reference_held_out].map(|set| scores::guesses(model, set));
        let is_overlap = |query: &Query| query.question.is_about_overlap();
        let briers = [
            scores::brier(&scores::among(&on_new, |_| true)),
            brier(model, &held_out),
            // The reference set's other labels are only the shipped model's opinions.
            scores::brier(&scores::among(&on_reference, is_overlap)),
        ];
        (briers, Positives::of(&scores::among(&on_new, is_overlap)))
    };
    let (before, overlaps_before) = judge(current);
    let mut shares = BLENDS.into_iter().filter(|&share| !hold_out || share <= LARGEST_BLEND_WITH_HELD_OUT);
    Ok(shares.find_map(|share| {
        let candidate = blend(current, &fitted, share);
        let (after, overlaps_after) = judge(&candidate);
        let [on_new, on_held_out, on_reference] =
            [0, 1, 2].map(|set| Scores { before: before[set], after: after[set] });
        let record = Generation {
            new_functions: new.len() as u64,
            on_new,
            on_held_out: (!held_out.is_empty()).then_some(on_held_out),
            on_reference,
            on_overlaps: (overlaps_before.count > 0).then_some([overlaps_before, overlaps_after]),
            ..Generation::default()
        };
        (candidate.check().is_ok() && is_no_worse(&record)).then_some((candidate, record))
    }))
}

fn fit(start: &Model, pools: &[Pool], steps: usize, seed: u64) -> Result<Model> {
    let schedule =
        Schedule { steps, learning_rate: LEARNING_RATE, weight_decay: WEIGHT_DECAY, dropout: DROPOUT, seed };
    let (mut fitting, progress) =
        (Fitting::new(start, pools, schedule)?, output::progress(steps, "training"));
    for _ in 0..steps {
        fitting.step();
        progress.inc(1);
    }
    fitting.model()
}

fn brier(model: &Model, examples: &[&Example]) -> f32 {
    scores::brier(&scores::among(&scores::guesses(model, examples), |_| true))
}

fn is_no_worse(record: &Generation) -> bool {
    /// Differences this small are noise.
    const EQUAL: f32 = 1e-4;
    let (factor, margin) = REFERENCE_TOLERANCE;
    [record.on_new].iter().chain(&record.on_held_out).all(|scores| scores.after <= scores.before + EQUAL)
        && record.on_reference.after <= record.on_reference.before * factor + margin
}

fn blend(from: &Model, to: &Model, share: f32) -> Model {
    let mix = |(from, to): (&Vec<f32>, &Vec<f32>)| {
        from.iter().zip(to).map(|(from, to)| from + share * (to - from)).collect()
    };
    Model { tensors: from.tensors.iter().zip(&to.tensors).map(mix).collect(), ..from.clone() }
}

impl fmt::Display for Trained {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (functions, generation) =
            (output::counted(self.new_functions as u64, "function"), self.model_generation);
        match &self.scores {
            _ if self.busy => writeln!(f, "Another trainer is at work."),
            None if self.new_functions == 0 => writeln!(
                f,
                "Nothing new to train on; generation {generation} stays.\nNext: build with CC=paa-cc and run the program."
            ),
            None => writeln!(
                f,
                "Trained on {functions}, but the result was no better on held-out ones; generation {generation} stays.\nNext: rebuild; the measured counts are used all the same."
            ),
            Some(record) => {
                writeln!(
                    f,
                    "Trained on {}; generation {generation} is now current.",
                    paa_cc::cli::train::subject_of(record)
                )?;
                let of_loops = |scores: Scores| (record.new_functions > 0).then_some(scores);
                for (name, scores) in [
                    ("new functions", of_loops(record.on_new)),
                    ("held-out functions", record.on_held_out),
                    ("reference functions", of_loops(record.on_reference)),
                    ("counted branches", record.on_branches),
                ] {
                    if let Some(Scores { before, after }) = scores {
                        writeln!(f, "  Brier score on {name}: {before:.4} -> {after:.4}")?;
                    }
                }
                if let Some([before, after]) = record.on_overlaps {
                    writeln!(
                        f,
                        "  Mean prediction for the {} that overlapped: {:.0}% -> {:.0}%; foreseen {} -> {}, false alarms {} -> {}",
                        output::counted(before.count, "new pair"),
                        100.0 * before.mean_prediction,
                        100.0 * after.mean_prediction,
                        before.caught,
                        after.caught,
                        before.false_alarms,
                        after.false_alarms
                    )?;
                }
                writeln!(f, "Next: rebuild, for example with `make -B CC=paa-cc`.")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_candidate_that_is_worse_on_held_out_functions_is_refused() {
        let (better, worse) = (Scores { before: 0.2, after: 0.1 }, Scores { before: 0.1, after: 0.2 });
        let good = Generation {
            on_new: better,
            on_held_out: Some(better),
            on_reference: better,
            ..Generation::default()
        };
        assert!(is_no_worse(&good));
        assert!(!is_no_worse(&Generation { on_held_out: Some(worse), ..good.clone() }));
        assert!(!is_no_worse(&Generation { on_reference: worse, ..good }));
    }

    #[test]
    fn a_function_of_a_rare_sort_is_not_left_behind_the_common_ones() {
        let kinds = [QueryKind::Pointer, QueryKind::Pointer, QueryKind::Pointer, QueryKind::Range];
        let measured = (0..).zip(kinds).map(|(id, kind)| ((FunctionId(id), kind), id)).collect();
        let order: Vec<u64> = in_turns(measured, &Ledger::default()).iter().map(|own| own.1).collect();
        assert_eq!(order, [0, 3, 1, 2]);
    }

    #[test]
    fn labels_come_from_the_new_counts() {
        let tally = |overlapped, samples| Tally { overlapped, samples };
        assert_eq!(since(tally(10, 110), tally(0, 100)), tally(10, 10));
        assert_eq!(since(tally(1, 5), tally(0, 100)), tally(1, 5));
    }
}
