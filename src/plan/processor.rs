//! Decides which code gets a clone for processors with AVX2, and how wide its vectors are.
//!
//! The counts say how often each loop runs and for how long, and a trial says what LLVM makes of it for
//! each processor. A clone is made where the saving, less the remainders and the test, repays its size.

use super::Instructions;
use super::constants::*;
use super::usage::{Basis, Usage};
use crate::analysis::Benefit;
use std::collections::BTreeMap;

/// What could be cloned: a whole function, or a loop nest that would move to one of its own.
pub struct Part {
    pub is_whole: bool,
    pub entries: f32,
    pub loops: Vec<u8>,
    pub size: f32,
}

/// What LLVM makes of a part for one processor.
#[derive(Default, Debug)]
pub struct Prices {
    /// For each entry.
    pub outside_loops: f32,
    /// A loop may have become several, such as a vector loop and its remainders.
    pub loops: BTreeMap<u8, Vec<LoopPrice>>,
}

#[derive(Clone, Copy, Debug)]
pub struct LoopPrice {
    /// For one iteration, which does the work of `lanes` of the source's.
    pub instructions: Instructions,
    pub lanes: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    /// `None` if the part is left as it is.
    pub vector_bits: Option<u32>,
    /// Of the whole function's instructions.
    pub saved_share: f32,
}

/// Whether a copy that was priced for AVX2 saves so much that its clone is sure to be made.
pub fn is_clear_gain(benefit: &Benefit) -> bool {
    benefit.saved_in_long_runs - benefit.saved_conditionally >= CLEAR_CLONE_SHARE * benefit.work_per_iteration
}

impl Usage {
    /// The instructions of a part, over all runs.
    fn work(&self, part: &Part, prices: &Prices) -> f32 {
        let each = self
            .runs_of(&part.loops)
            .map(|(number, runs)| runs.count * prices.of_run(number, runs.length, |own| own.all));
        each.sum::<f32>() + if part.is_whole { part.entries * prices.outside_loops } else { 0.0 }
    }

    /// `price` gives what a clone with vectors of so many bits would cost.
    pub fn choose(&self, part: &Part, baseline: &Prices, price: impl Fn(u32) -> Option<Prices>) -> Choice {
        let has_short_loop = self.runs_of(&part.loops).any(|(_, runs)| runs.length < NARROW_RUN);
        let widths = [256].into_iter().chain(has_short_loop.then_some(128));
        let savings = widths.filter_map(|bits| Some((bits, self.saving(part, baseline, &price(bits)?))));
        let Some((bits, saved)) = savings.reduce(|best, next| if next.1 > best.1 { next } else { best })
        else {
            return Choice { vector_bits: None, saved_share: 0.0 };
        };
        let share = saved / self.work(part, baseline).max(1.0);
        let pays = match self.basis {
            Basis::Counts(program_work) => {
                let for_each_added = program_work.map_or(0.0, |all| all * CLONE_PAYBACK_SHARE).max(PAYBACK);
                share >= MIN_CLONE_SHARE && saved >= for_each_added * part.size
            }
            Basis::Forecast => share >= CLEAR_CLONE_SHARE,
            Basis::Forced => saved > 0.0,
        };
        let part_of_function = if part.is_whole && part.loops.len() == self.loops.len() {
            1.0
        } else {
            self.estimate(&part.loops) / self.estimate_all()
        };
        Choice { vector_bits: pays.then_some(bits), saved_share: share * part_of_function }
    }

    fn saving(&self, part: &Part, baseline: &Prices, clone: &Prices) -> f32 {
        let per_entry = match part.is_whole {
            true => baseline.outside_loops - clone.outside_loops - DISPATCH,
            false => -clone.outside_loops - DISPATCH - OUTLINED_CALL,
        };
        let in_loops = self.runs_of(&part.loops).map(|(number, runs)| {
            // A vector loop runs every arm of its branches, where the scalar one may mostly skip them.
            let is_newly_wide = clone.lanes(number) > 1.0 && baseline.lanes(number) <= 1.0;
            if is_newly_wide && runs.length < LONG_RUN {
                // One or two vectors do not repay summing up their lanes, whatever LLVM's costs say.
                return -runs.count * VECTOR_SET_UP;
            }
            let before: Count = if is_newly_wide { |own| own.unconditional } else { |own| own.all };
            let after: Count = if is_newly_wide { with_branching_lanes } else { |own| own.all };
            let saved_at =
                |length| baseline.of_run(number, length, before) - clone.of_run(number, length, after);
            // The runs may all have the mean length, or lie around it. Each way leaves other remainders.
            let around = LENGTH_SPREAD.iter().map(|factor| saved_at(factor * runs.length)).sum::<f32>();
            runs.count * saved_at(runs.length).min(around / LENGTH_SPREAD.len() as f32)
        });
        part.entries * per_entry + in_loops.sum::<f32>()
    }
}

type Count = fn(Instructions) -> f32;

fn with_branching_lanes(own: Instructions) -> f32 {
    own.unconditional + BRANCHING_LANES * (own.all - own.unconditional)
}

impl Prices {
    fn versions(&self, number: u8) -> &[LoopPrice] {
        self.loops.get(&number).map_or(&[], Vec::as_slice)
    }

    fn lanes(&self, number: u8) -> f32 {
        self.versions(number).iter().map(|own| own.lanes).fold(0.0, f32::max)
    }

    /// The widest version takes what it can of the run, and leaves the rest to the next. A loop that LLVM
    /// has dissolved costs nothing here, since the code around it then has its instructions.
    fn of_run(&self, number: u8, length: f32, count: Count) -> f32 {
        let mut versions = self.versions(number).to_vec();
        versions.sort_by(|a, b| {
            b.lanes.total_cmp(&a.lanes).then(a.instructions.all.total_cmp(&b.instructions.all))
        });
        let (mut left, mut total) = (length.round().max(1.0), 0.0);
        for version in versions {
            let iterations = (left / version.lanes).floor();
            let set_up = if version.lanes > 1.0 && iterations > 0.0 { VECTOR_SET_UP } else { 0.0 };
            total += iterations * count(version.instructions) + set_up;
            left -= iterations * version.lanes;
        }
        total
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{EntityRef, LoopId};
    use crate::plan::usage::Runs;

    /// Each version is its lanes and its instructions.
    fn prices(versions: &[(f32, f32)]) -> Prices {
        let price = |&(lanes, all): &(f32, f32)| LoopPrice {
            instructions: Instructions { all, unconditional: all },
            lanes,
        };
        Prices { outside_loops: 5.0, loops: [(0, versions.iter().map(price).collect())].into() }
    }

    fn runs(length: f32, count: f32) -> BTreeMap<u8, Runs> {
        [(0, Runs { id: LoopId::new(0), count, length, size: 12.0 })].into()
    }

    fn width_for(length: f32, count: f32) -> Option<u32> {
        let usage = Usage {
            outside_loops: 0.0,
            basis: Basis::Counts(Some(1e8)),
            calls: Some(count),
            loops: runs(length, count),
        };
        let part = Part { is_whole: true, entries: count, loops: vec![0], size: 40.0 };
        let clone = |bits| Some(prices(&[(bits as f32 / 32.0, 12.0), (1.0, 12.0)]));
        usage.choose(&part, &prices(&[(1.0, 12.0)]), clone).vector_bits
    }

    #[test]
    fn the_length_of_the_runs_chooses_the_width() {
        assert_eq!([7.0, 15.0, 500.0].map(|length| width_for(length, 1e5)), [None, Some(128), Some(256)]);
    }

    #[test]
    fn a_nest_must_also_repay_its_call() {
        let usage =
            Usage { outside_loops: 0.0, basis: Basis::Counts(None), calls: None, loops: runs(12.0, 1e5) };
        let pays = |is_whole| {
            let part = Part { is_whole, entries: 1e5, loops: vec![0], size: 40.0 };
            usage
                .choose(&part, &prices(&[(1.0, 12.0)]), |_| Some(prices(&[(1.0, 9.0)])))
                .vector_bits
                .is_some()
        };
        assert_eq!([true, false].map(pays), [true, false]);
    }

    #[test]
    fn a_small_part_of_the_work_does_not_repay_a_clone() {
        assert_eq!(width_for(100.0, 2.0), None);
    }
}
