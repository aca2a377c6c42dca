//! Scores the network beside a constant and simple rules.

use paa_cc::graph::hints::{Hint, Topic};
use paa_cc::graph::{Query, Question};
use paa_cc::model::scores::{Guess, Positives, best_constant_brier, brier, calibration_error};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// A category's rate is drawn to the overall one as if by this many queries.
const SMOOTHING: f32 = 4.0;
/// What a rule may look at.
const RULES: [Topic; 13] = [
    Topic::Depth,
    Topic::CallsMade,
    Topic::Exits,
    Topic::ExitTest,
    Topic::Bound,
    Topic::BoundSize,
    Topic::CallDepth,
    Topic::Base,
    Topic::Movement,
    Topic::PassedKinship,
    Topic::OffsetOrder,
    Topic::Meetings,
    Topic::RehearsedIterations,
];

/// A query, and the guess for it.
pub type Scored<'a> = (&'a Query, Guess);

pub fn rate(scored: &[Scored]) -> f32 {
    scored.iter().map(|(_, guess)| guess.measured).sum::<f32>() / scored.len().max(1) as f32
}

/// The Brier score on `judged` of answering with the rate that each category had in `taught`.
fn by_category<K: Ord>(taught: &[Scored], judged: &[Scored], category: impl Fn(&Query) -> K) -> f32 {
    let (overall, mut sums) = (rate(taught), BTreeMap::<K, (f32, f32)>::new());
    for (query, guess) in taught {
        let (yes, all) = sums.entry(category(query)).or_default();
        (*yes, *all) = (*yes + guess.measured, *all + 1.0);
    }
    let answered = judged.iter().map(|&(query, guess)| {
        let (yes, all) = sums.get(&category(query)).copied().unwrap_or_default();
        Guess { predicted: (yes + SMOOTHING * overall) / (all + SMOOTHING), ..guess }
    });
    brier(&answered.collect::<Vec<_>>())
}

fn by_topic(taught: &[Scored], judged: &[Scored], topic: Topic) -> f32 {
    let hints = |query: &Query| {
        query.hints.iter().copied().filter(|hint| hint.is_about(topic)).collect::<Vec<Hint>>()
    };
    by_category(taught, judged, hints)
}

/// Both lists hold one question. The best constant and the best rule are chosen with hindsight, on `judged`.
pub fn compare(question: Question, taught: &[Scored], judged: &[Scored]) -> Value {
    let guesses: Vec<Guess> = judged.iter().map(|&(_, guess)| guess).collect();
    let rules = RULES.map(|topic| (by_topic(taught, judged, topic), topic));
    let (best, topic) = rules.into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are rules");
    json!({
        "trained_on": taught.len(),
        "queries": judged.len(),
        "rate": rate(judged),
        "network": brier(&guesses),
        "calibration_error": calibration_error(&guesses),
        "positives": Positives::of(&guesses),
        "best_constant": best_constant_brier(&guesses),
        "same_base_with_rates": (question <= Question::Equal).then(|| by_category(taught, judged, |query| query.kinship.is_same_base())),
        "best_rule": { "topic": format!("{topic:?}"), "brier": best },
    })
}
