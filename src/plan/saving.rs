//! What a copy saves in a run of a given length.

use crate::analysis::Benefit;
use crate::model::labels;

pub const LONG_RUN: f32 = labels::LONG_RUN as f32;
/// What a copy spends on each entry once LLVM has unrolled or vectorised it.
const LOOP_SET_UP: f32 = 10.0;

fn is_block(benefit: &Benefit) -> bool {
    benefit.fixed_iterations == Some(1.0) && !benefit.nested
}

pub fn is_long(benefit: &Benefit, iterations: f32) -> bool {
    iterations >= LONG_RUN || benefit.nested
}

pub fn per_iteration(benefit: &Benefit, iterations: f32) -> f32 {
    if is_long(benefit, iterations) && !is_block(benefit) {
        benefit.saved_in_long_runs
    } else {
        benefit.saved_per_iteration
    }
}

/// Once its guard is paid for.
pub fn per_entry(benefit: &Benefit, pass_chance: f32, iterations: f32) -> f32 {
    let set_up = if is_block(benefit) { 0.0 } else { LOOP_SET_UP };
    pass_chance * per_iteration(benefit, iterations) * iterations - benefit.guard_cost - set_up
}
