//! What a copy saves in a run of a given length.

use super::constants::{LONG_RUN, LOOP_SET_UP};
use crate::analysis::Benefit;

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

/// For each try of the guard.
pub fn overhead(benefit: &Benefit) -> f32 {
    benefit.guard_cost + if is_block(benefit) { 0.0 } else { LOOP_SET_UP }
}

/// Once its guard is paid for.
pub fn per_entry(benefit: &Benefit, pass_chance: f32, iterations: f32) -> f32 {
    pass_chance * per_iteration(benefit, iterations) * iterations - overhead(benefit)
}
