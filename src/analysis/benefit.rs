//! Static estimates of what a guarded copy saves and what it costs, in instructions.

use super::cells::Candidate;
use super::loadable::known_readable;
use super::range::Ranges;
use super::rows;
use super::site::{Benefit, Guard, Keeping, Region, Rewrite, TripCount};
use super::term::{Term, Terms};
use super::trips::Trips;
use crate::ir::{AliasFacts, Binary, BlockId, Effect, LoopId, ValueId};

/// How often an inner loop is taken to repeat.
const INNER_TRIPS: f32 = 16.0;
/// A value that passes through memory from one iteration to the next waits on the store buffer.
/// In a short run the processor hides that behind the work around the loop.
const FORWARDING_STALL: f32 = 8.0;
/// The share of a loop's work that vectors are taken to remove.
const VECTOR_SHARE: f32 = 0.6;

/// The same for packing the lanes of one iteration, which fills less of a vector.
const PACKED_SHARE: f32 = 0.3;

/// Copies, extensions and spills come on top of a guard's own arithmetic.
const INSTRUCTIONS_PER_OPERATION: f32 = 1.5;

pub fn guard_cost(terms: &Terms, guard: &Guard) -> f32 {
    let operations = terms.reachable(guard.conditions()).into_iter().map(|id| match terms.get(id) {
        Term::Outside(_) | Term::Entering(_) | Term::Cast(..) => 0,
        Term::Sum(_, parts) => parts.len(),
        _ => 1,
    });
    INSTRUCTIONS_PER_OPERATION * (operations.sum::<usize>() + guard.conditions().count()) as f32
}

/// The least bound of any exit, for the profile; zero where there is none. No guard relies on it.
pub fn trip_count(ranges: &mut Ranges, facts: &dyn AliasFacts) -> Option<TripCount> {
    let unknown = ranges.terms.word(-1);
    let mut fewest = None;
    for Trips { repeats, starts, .. } in ranges.trips_by_exit(ranges.nest.root) {
        let sane = ranges.terms.within(repeats.extent, 0, i64::from(i32::MAX) - 2);
        let valid = repeats.needs.iter().fold(sane, |all, &need| ranges.terms.binary(Binary::And, all, need));
        let bound =
            ranges.terms.choice(&[repeats.extent, unknown], |arms| Term::Select(valid, arms[0], arms[1]));
        let bound = starts.map_or(bound, |starts| {
            ranges.terms.choice(&[bound, repeats.start], |arms| Term::Select(starts, arms[0], arms[1]))
        });
        fewest = Some(fewest.map_or(bound, |other| ranges.terms.binary(Binary::UMin, other, bound)));
    }
    let iterations = ranges.terms.offset(fewest?, 1);
    let loads = ranges.terms.cells_in([iterations]);
    let readable = loads.iter().all(|&cell| known_readable(ranges, facts, cell, &[]));
    Some(TripCount { loads, readable, iterations })
}

/// The innermost loops that a cell keeps from being vectorised.
pub fn vector_loops(ranges: &mut Ranges, candidates: &[Candidate], forked: bool) -> Vec<LoopId> {
    let (function, mut loops) = (ranges.nest.function, ranges.nest.innermost_loops());
    loops.retain(|&inner| {
        let freed = candidates.iter().filter(|found| found.is_reloaded);
        freed.flat_map(|found| &found.cell.accesses).any(|&access| function.defined_in_loop(inner, access))
            && may_vectorise(ranges, inner, candidates, forked)
    });
    loops
}

pub fn of_loop(
    ranges: &mut Ranges,
    candidates: &[Candidate],
    guard: &Guard,
    rewrite: &Rewrite,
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
    for block in rewrite.sunk.iter().map(|stores| function.block_of(stores[0])) {
        saved += rows::lanes(function, block).map_or(0.0, |_| PACKED_SHARE * work_of(block));
    }
    let vector_blocks = vector_loops.iter().flat_map(|&inner| &function.loops[inner].blocks);
    let saved_by_vectors = VECTOR_SHARE * vector_blocks.map(|&block| work_of(block)).sum::<f32>();
    let guard_cost = guard_cost(ranges.terms, guard);
    Benefit {
        work_per_iteration: nest.blocks.iter().map(|&block| work_of(block)).sum(),
        saved_per_iteration: saved,
        saved_in_long_runs: saved_by_vectors.max(saved + stall),
        guard_cost,
        added_code: guard_cost
            + Region::Loop(nest.root).size(function) as f32 * if rewrite.fork.is_some() { 1.5 } else { 1.0 },
        fixed_iterations: trips
            .as_ref()
            .and_then(|trips| ranges.terms.as_constant(trips.repeats.extent))
            .map(|repeats| repeats as f32 + 1.0),
        stride: ranges.trips_by_exit(nest.root).iter().filter_map(|trips| trips.stride).fold(1, i64::max)
            as f32,
        counted: trips.is_some_and(|trips| trips.exact),
        nested: !function.inner_loops(nest.root).is_empty(),
        regular,
    }
}

/// Whether the loop is counted, and every access left in it steps evenly through memory.
fn may_vectorise(ranges: &mut Ranges, inner: LoopId, candidates: &[Candidate], forked: bool) -> bool {
    let function = ranges.nest.function;
    let in_register = |id: ValueId| {
        candidates
            .iter()
            .any(|found| found.cell.keeping != Keeping::WrittenThrough && found.cell.accesses.contains(&id))
    };
    ranges.trips(inner).is_some_and(|trips| trips.exact)
        && function.loop_instructions(inner).all(|id| match function.values[id].effect {
            Effect::None => true,
            Effect::Load { .. } | Effect::Store { .. } => {
                let address = ranges.iteration.term(function, ranges.terms, function.values[id].operands[0]);
                // A fork removes the choice among addresses that its branch made.
                in_register(id)
                    || ranges.steps_evenly(inner, address)
                    || (forked && ranges.range(address).is_some())
            }
            _ => false,
        })
}
