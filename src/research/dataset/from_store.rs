//! Turns a store's graphs and counts into programs, one for each source file.

use super::program::Program;
use super::sources::Choice;
use crate::graph::{QueryKind, features};
use crate::model::labels;
use crate::request::names_function;
use crate::store::Store;
use crate::store::extract::{BaseIr, Extract, FunctionGraphs, LabelledGraph};
use crate::store::units::Unit;
use anyhow::Result;
use std::collections::BTreeSet;
use xxhash_rust::xxh3::xxh3_64;

/// A function that several files share is kept once. One that never ran is left out.
pub fn programs(store: &Store, choice: &Choice, ignored_functions: &[String]) -> Result<Vec<Program>> {
    let ignores = |function: &str| names_function(ignored_functions, function);
    let counts = store.origins()?.total();
    let (mut seen, mut programs) = (BTreeSet::new(), Vec::new());
    for unit in all_units(store) {
        if choice.ignores(unit.source.as_ref()) {
            continue;
        }
        let mut functions = Vec::new();
        for function in unit.functions.into_iter().filter(|own| !ignores(&own.name) && seen.insert(own.id)) {
            let mut graphs = Vec::new();
            for kind in QueryKind::ALL {
                let Some(graph) = store.graph(function.id, kind)? else { continue };
                let tallies = labels::tallies(function.id, &graph, &counts);
                if tallies.iter().any(|tally| tally.samples > 0) {
                    graphs.push(LabelledGraph { graph, facts: Vec::new(), tallies });
                }
            }
            // A store keeps no IR, so the nodes stand in for its instructions.
            let tokens = graphs
                .iter()
                .flat_map(|labelled| &labelled.graph.nodes)
                .map(|node| xxh3_64(node) as u32)
                .collect();
            if !graphs.is_empty() {
                functions.push(FunctionGraphs { id: function.id, name: function.name, tokens, graphs });
            }
        }
        if !functions.is_empty() {
            let modules = Ok(vec![Extract { base_ir: BaseIr::default(), functions }]);
            programs.push(Program { schema: features::SCHEMA, name: unit.source, modules });
        }
    }
    Ok(programs)
}

/// In an order that does not depend on when they were built.
fn all_units(store: &Store) -> Vec<Unit> {
    let mut units: Vec<Unit> = store.units().collect();
    units.sort_by(|a, b| (&a.source, a.level, a.project).cmp(&(&b.source, b.level, b.project)));
    units
}
