//! Finds a test, made once on entry, that lets a second copy of a loop be simpler than the first.

use super::cells::Candidate;
use super::range::Ranges;
use super::term::TermId;
use super::version::{Fork, Unmasked};
use crate::ir::{Binary, Op, Predicate, ValueId};

/// A smaller constant mask picks from a short table, and a run long enough for vectors would wrap.
const LEAST_RING_MASK: i64 = 255;

pub fn find(ranges: &mut Ranges, candidates: &[Candidate]) -> Option<Fork> {
    steady_branch(ranges).or_else(|| unwrapped_rings(ranges, candidates))
}

/// The first branch inside an innermost loop that tests a cell and goes the same way every time.
/// LLVM would unswitch it only at -O3, and then only in a small function.
fn steady_branch(ranges: &mut Ranges) -> Option<Fork> {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    let mut steady = Vec::new();
    for inner in nest.innermost_loops() {
        for block in nest.blocks_of(inner) {
            let branch = function.terminator(block);
            let stays = function.blocks[block].successors.iter().all(|&next| nest.loop_contains(inner, next));
            if matches!(branch.op, Op::Branch) && stays && nest.defines(branch.operands[0]) {
                let condition = ranges.iteration.term(function, ranges.terms, branch.operands[0]);
                steady.extend(ranges.terms.is_invariant(condition).then_some((condition, block)));
            }
        }
    }
    let condition = steady.first()?.0;
    Some(Fork {
        condition,
        blocks: steady.iter().filter(|found| found.0 == condition).map(|found| found.1).collect(),
        unmasked: Vec::new(),
    })
}

/// In a run that does not pass the end of its ring, `ring[at++ & mask]` is a plain array. It is worth
/// a copy only if every access then steps evenly, so that the loop can be vectorised.
fn unwrapped_rings(ranges: &mut Ranges, candidates: &[Candidate]) -> Option<Fork> {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    if nest.innermost_loops() != [nest.root] || !ranges.trips(nest.root)?.exact {
        return None;
    }
    let (mut unmasked, mut conditions) = (Vec::new(), Vec::new());
    let is_cell = |id: &ValueId| candidates.iter().any(|found| found.cell.accesses.contains(id));
    let accesses = nest.instructions().filter(|&id| function.values[id].effect.access_bytes().is_some());
    let mut waiting: Vec<ValueId> =
        accesses.filter(|id| !is_cell(id)).map(|id| function.values[id].operands[0]).collect();
    let mut seen = rustc_hash::FxHashSet::default();
    while let Some(id) = waiting.pop() {
        function.values[id].ty.bits()?;
        let term = ranges.iteration.term(function, ranges.terms, id);
        if !seen.insert(id) || ranges.steps_evenly(nest.root, term) {
            continue;
        }
        match function.values[id].op {
            Op::Address { .. } | Op::Cast(_) | Op::Binary(Binary::Add) => {
                waiting.extend(&function.values[id].operands)
            }
            Op::Binary(Binary::And) => unmasked.push(unmask(ranges, id, &mut conditions)?),
            _ => return None,
        }
    }
    if conditions.iter().any(|&condition| ranges.terms.is_false(condition)) {
        return None;
    }
    let condition = conditions.into_iter().reduce(|all, one| ranges.terms.binary(Binary::And, all, one))?;
    Some(Fork { condition, blocks: Vec::new(), unmasked })
}

/// Adds the conditions under which the mask takes the same amount from the index in every iteration.
fn unmask(ranges: &mut Ranges, and: ValueId, conditions: &mut Vec<TermId>) -> Option<Unmasked> {
    let function = ranges.nest.function;
    let operands =
        [0, 1].map(|side| ranges.iteration.term(function, ranges.terms, function.values[and].operands[side]));
    let operand = operands.iter().position(|&term| !ranges.terms.is_invariant(term))?;
    let (index, mask) = (operands[operand], operands[1 - operand]);
    let is_ring = ranges.terms.is_invariant(mask)
        && ranges
            .terms
            .as_constant(mask)
            .is_none_or(|mask| mask >= LEAST_RING_MASK && mask & mask.wrapping_add(1) == 0)
        && ranges.steps_evenly(ranges.nest.root, index);
    let range = ranges.range(index).filter(|_| is_ring)?;
    let terms = &mut *ranges.terms;
    let (size, zero) = (terms.offset(mask, 1), terms.constant(0, terms.ty(mask)));
    let (stray_bits, first) =
        (terms.binary(Binary::And, mask, size), terms.binary(Binary::And, range.start, mask));
    let room = terms.subtract(mask, first);
    let room = terms.resize(room, 64, false);
    conditions.extend([
        terms.compare(Predicate::Equal, stray_bits, zero),
        terms.compare(Predicate::LessOrEqual { signed: false }, range.extent, room),
    ]);
    conditions.extend(range.needs);
    Some(Unmasked { and, operand, laps: terms.subtract(range.start, first) })
}
