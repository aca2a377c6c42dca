//! Scores a retrained model on code that was written or edited after it was trained.

use crate::baselines::rate;
use crate::branches::counted_in;
use crate::ship::labelled_in;
use anyhow::Result;
use paa_cc::cli::output;
use paa_cc::graph::Question;
use paa_cc::model::Model;
use paa_cc::model::branches::BranchReadout;
use paa_cc::model::examples::Example;
use paa_cc::model::scores::{self, Guess};
use paa_cc::profile::Branches;
use paa_cc::store::Store;
use serde_json::{Value, json};
use std::collections::BTreeSet;

fn examples_in(store: &Store) -> Result<Vec<Example>> {
    let labelled = labelled_in(store)?.into_iter();
    Ok(labelled.filter_map(|(id, graph, labels)| Example::new(id, graph, &labels)).collect())
}

fn on_branches(counts: &Branches, [shipped, retrained]: &[Model; 2]) -> Value {
    let branches = counted_in(counts);
    json!({
        "queries": branches.len(),
        "baseline": BranchReadout::untrained().brier(&branches),
        "shipped": shipped.branches.brier(&branches),
        "retrained": retrained.branches.brier(&branches),
    })
}

/// All the branches of edited and new functions, and those of them whose blocks were never trained on.
fn on_edited_branches(earlier: &Store, later: &Store, models: &[Model; 2]) -> Result<Value> {
    let (taught, mut edited) = (earlier.origins()?.total().branches, later.origins()?.total().branches);
    let bodies: BTreeSet<u64> = taught.0.values().map(|own| own.body).collect();
    edited.0.retain(|_, own| !bodies.contains(&own.body));
    let all = on_branches(&edited, models);
    let old_blocks = taught.0.values().flat_map(|own| &own.sketch).flat_map(|sketch| &sketch.blocks);
    let known: BTreeSet<u32> = old_blocks.map(|block| block.mark.whole).collect();
    let blocks = edited.0.values_mut().flat_map(|own| &mut own.sketch).flat_map(|sketch| &mut sketch.blocks);
    for block in blocks.filter(|block| known.contains(&block.mark.whole)) {
        block.edges.iter_mut().for_each(|edge| edge.way = None);
    }
    Ok(json!({ "branch": all, "branch in a new block": on_branches(&edited, models) }))
}

/// Prints Brier scores for each question. The baseline is LLVM's estimate for branches, and otherwise the rate in `earlier`.
pub fn run(earlier: &Store, later: &Store) -> Result<()> {
    let models = [Model::shipped()?, earlier.model()?];
    let (taught, mut edited) = (examples_in(earlier)?, examples_in(later)?);
    let known: BTreeSet<_> = taught.iter().map(|example| example.function).collect();
    edited.retain(|example| !known.contains(&example.function));
    let taught = scores::guesses(&models[0], &Vec::from_iter(&taught));
    let judged = models.each_ref().map(|model| scores::guesses(model, &Vec::from_iter(&edited)));
    let mut all = on_edited_branches(earlier, later, &models)?;
    for question in Question::ALL {
        let [shipped, retrained] =
            judged.each_ref().map(|own| scores::among(own, |query| query.question == question));
        let predicted =
            rate(&Vec::from_iter(taught.iter().copied().filter(|own| own.0.question == question)));
        let constant: Vec<Guess> = shipped.iter().map(|&guess| Guess { predicted, ..guess }).collect();
        all[question.name()] = json!({
            "queries": shipped.len(),
            "baseline": scores::brier(&constant),
            "shipped": scores::brier(&shipped),
            "retrained": scores::brier(&retrained),
        });
    }
    output::print_json(&all)
}
