//! The functions that have a clone for processors with AVX2.

use crate::store::units::Unit;
use rustc_hash::FxHashSet;
use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct ClonedFunction {
    pub function: String,
    pub file: String,
    /// The share of the function's own instructions that the clone saves.
    pub estimated_saving: f64,
}

/// Those that save the largest share come first.
pub fn of(units: &[Unit]) -> Vec<ClonedFunction> {
    let (mut clones, mut seen) = (Vec::new(), FxHashSet::default());
    for unit in units {
        for function in &unit.functions {
            let record = function.processor.as_ref().filter(|own| own.is_cloned);
            // An inline function is compiled in many files.
            if let Some(record) = record.filter(|_| seen.insert((function.id, &function.name))) {
                let (function, file) = (super::name_in_source(function), unit.source.clone());
                clones.push(ClonedFunction { function, file, estimated_saving: record.saving });
            }
        }
    }
    clones.sort_by(|a, b| b.estimated_saving.total_cmp(&a.estimated_saving));
    clones
}

impl ClonedFunction {
    pub fn describe(&self) -> String {
        format!("{} (an estimated {:.0}% fewer instructions)", self.function, 100.0 * self.estimated_saving)
    }
}
