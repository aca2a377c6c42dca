//! Static estimates of what a guarded copy saves and what it costs, in instructions.

use super::cells::Candidate;
use super::range::Ranges;
use super::rows;
use super::term::{Term, TermId, Terms};
use super::version::{Benefit, Condition, Edit, Keeping, Version};
use crate::ir::{Binary, BlockId, Effect, LoopId, ValueId};

/// How often an inner loop is taken to repeat.
const INNER_TRIPS: f32 = 16.0;
/// A value that passes through memory from one iteration to the next waits on the store buffer.
/// In a short run the processor hides that behind the work around the loop.
const FORWARDING_STALL: f32 = 8.0;
/// The share of a loop's work that vectors are taken to remove.
const VECTOR_SHARE: f32 = 0.6;

/// The same for packing the lanes of one iteration, which fills less of a vector.
const PACKED_SHARE: f32 = 0.3;

/// A comparison and a branch.
const INSTRUCTIONS_PER_TEST: f32 = 2.0;
/// Copies, extensions and spills come on top of a guard's own arithmetic.
const INSTRUCTIONS_PER_OPERATION: f32 = 1.25;

pub fn guard_cost(terms: &Terms, version: &Version) -> f32 {
    cost_of_tests(terms, version.tests().collect())
}

fn cost_of_tests(terms: &Terms, tests: Vec<TermId>) -> f32 {
    let operations = terms.reachable(tests.iter().copied()).into_iter().map(|id| match terms.get(id) {
        Term::Outside(_) | Term::Entering(_) | Term::Cast(..) => 0,
        Term::Sum(_, parts) => parts.len(),
        _ => 1,
    });
    INSTRUCTIONS_PER_OPERATION * (operations.sum::<usize>() + tests.len()) as f32
}

/// For `Version::length`. It reads nothing that the guard does not, and divides only by constants.
pub fn length(ranges: &mut Ranges, version: &Version) -> Option<TermId> {
    let nest = ranges.nest;
    let trips =
        ranges.trips(nest.root).filter(|trips| trips.exact && nest.innermost_loops() == [nest.root])?;
    if let Some(run) = version.run() {
        return Some(run.iterations);
    }
    let length = ranges.terms.offset(trips.repeats.extent, 1);
    let (terms, tested) = (&*ranges.terms, ranges.terms.reachable(version.tests()));
    let is_harmless = |id: TermId| match *terms.get(id) {
        Term::Sum(..) | Term::Cast(..) | Term::Outside(_) | Term::Entering(_) => true,
        Term::Binary(Binary::UDiv | Binary::LShr, _, by)
            if terms.as_constant(by).is_some_and(|by| by > 0) =>
        {
            true
        }
        _ => tested.contains(&id),
    };
    terms.reachable([length]).into_iter().all(is_harmless).then_some(length)
}

/// The innermost loops that a cell or a rare path keeps from being vectorised.
pub fn vector_loops(ranges: &mut Ranges, candidates: &[Candidate], version: &Version) -> Vec<LoopId> {
    let (function, mut loops) = (ranges.nest.function, ranges.nest.innermost_loops());
    loops.retain(|&inner| {
        let freed = candidates.iter().filter(|found| found.is_reloaded);
        let is_freed = freed
            .flat_map(|found| &found.cell.accesses)
            .any(|&access| function.defined_in_loop(inner, access));
        (is_freed || version.run().is_some())
            && may_vectorise(ranges, inner, candidates, version.fork().is_some())
    });
    loops
}

pub fn of_loop(
    ranges: &mut Ranges,
    candidates: &[Candidate],
    version: &Version,
    vector_loops: &[LoopId],
) -> Benefit {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    let regular = ranges.trips.values().flatten().all(|trips| trips.regular);
    let trips = ranges.trips(nest.root);
    let root_depth = function.loops_around(nest.header()).count();
    let frequency = |block: BlockId| {
        let owner = function.blocks[block].innermost_loop.expect("the block is in the nest");
        let share = if nest.runs_every_iteration(owner, block) { 1.0 } else { 0.5 };
        share * INNER_TRIPS.powi((function.loops_around(block).count() - root_depth) as i32)
    };
    let work_of = |block: BlockId| {
        frequency(block)
            * function.blocks[block].instructions.clone().filter(|&id| !function.values[id].is_free()).count()
                as f32
    };

    let freed: Vec<&Candidate> = candidates.iter().filter(|candidate| candidate.is_reloaded).collect();
    let (mut saved, mut stall) = (0.0, 0.0f32);
    for Candidate { cell, .. } in &freed {
        for &access in &cell.accesses {
            let (is_load, frequency) =
                (function.values[access].effect.is_load(), frequency(function.block_of(access)));
            if is_load || cell.keeping == Keeping::Promoted {
                saved += frequency;
            }
            // Several such waits overlap, so only the longest counts.
            if is_load && cell.keeping != Keeping::Hoisted {
                stall = stall.max(FORWARDING_STALL * frequency);
            }
        }
    }
    saved += INSTRUCTIONS_PER_TEST
        * version.edits.iter().filter(|edit| matches!(edit, Edit::Decide(_))).count() as f32;
    for block in version.sunk().map(|stores| function.block_of(stores[0])) {
        saved += rows::lanes(function, block).map_or(0.0, |_| PACKED_SHARE * work_of(block));
    }
    let vector_blocks = vector_loops.iter().flat_map(|&inner| nest.blocks_of(inner));
    let saved_by_vectors = VECTOR_SHARE * vector_blocks.map(work_of).sum::<f32>();
    let run = version.run().map(|run| run.iterations);
    let guard_cost = cost_of_tests(ranges.terms, version.tests().chain(run).collect());
    let copies = 1.0 + 0.5 * f32::from(u8::from(version.fork().is_some()) + u8::from(nest.is_reentered));
    Benefit {
        work_per_iteration: nest.blocks.iter().map(|&block| work_of(block)).sum(),
        saved_per_iteration: saved,
        saved_in_long_runs: saved_by_vectors.max(saved + stall),
        saved_conditionally: 0.0,
        guard_cost,
        cost_to_function: 0.0,
        added_code: guard_cost + nest.instructions().count() as f32 * copies,
        fixed_iterations: trips
            .as_ref()
            .and_then(|trips| ranges.terms.as_constant(trips.repeats.extent))
            .map(|repeats| repeats as f32 + 1.0),
        counted: trips.is_some_and(|trips| trips.exact),
        nested: nest.innermost_loops() != [nest.root],
        regular,
        needs_profile: false,
        length_cost: version.length.map(|length| {
            let staged = version.stages().0.iter().filter_map(Condition::test);
            cost_of_tests(ranges.terms, staged.chain([length]).collect()) + INSTRUCTIONS_PER_TEST
        }),
    }
}

/// Whether the loop is counted, and every access left in it steps evenly through memory.
fn may_vectorise(ranges: &mut Ranges, inner: LoopId, candidates: &[Candidate], forked: bool) -> bool {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    let in_register = |id: ValueId| {
        candidates
            .iter()
            .any(|found| found.cell.keeping != Keeping::WrittenThrough && found.cell.accesses.contains(&id))
    };
    ranges.trips(inner).is_some_and(|trips| trips.exact)
        && nest.blocks_of(inner).flat_map(|block| function.blocks[block].instructions.clone()).all(|id| {
            match function.values[id].effect {
                Effect::None => true,
                // Temporaries that only a rare path reads go away with it.
                Effect::Lifetime => nest.is_reentered,
                Effect::Load { .. } | Effect::Store { .. } => {
                    let address =
                        ranges.iteration.term(function, ranges.terms, function.values[id].operands[0]);
                    // A fork removes the choice among addresses that its branch made.
                    in_register(id)
                        || ranges.steps_evenly(inner, address)
                        || (forked && ranges.range(address).is_some())
                }
                _ => false,
            }
        })
}
