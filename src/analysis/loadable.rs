//! Proves that a cell can be read at a loop's entry even if the loop would not have read it.

use super::iteration::{CellId, outside};
use super::range::Ranges;
use super::term::{Term, TermId};
use crate::ir::{AliasFacts, Effect, Function, Op, ValueId};
use rustc_hash::FxHashSet;

/// Memory is mapped and protected in pages of at least this size. So bytes between two readable ones
/// this near are readable, and a smaller variable cannot be protected by itself.
const PAGE_BYTES: i64 = 4096;
/// How many instructions before the loop are searched for an access.
const MAX_SEARCH: usize = 2000;

/// Whether the cell lies in memory that is readable on entry. The `certain` accesses are in the
/// loop, and are known to run at their addresses on entry.
pub fn known_readable(
    ranges: &mut Ranges,
    facts: &dyn AliasFacts,
    cell: CellId,
    certain: &[ValueId],
) -> bool {
    let (function, iteration) = (ranges.nest.function, ranges.iteration);
    let Term::Cell(address) = *ranges.terms.get(cell) else { return false };
    let bytes = iteration
        .cell_accesses
        .iter()
        .find(|access| access.1 == cell)
        .and_then(|access| function.values[access.0].effect.access_bytes());
    let Some(bytes) = bytes.and_then(|bytes| i64::try_from(bytes).ok()) else { return false };
    let (base, from) = ranges.terms.split_constant(address);
    let wanted = from..from.saturating_add(bytes);
    let declared = match *ranges.terms.get(base) {
        Term::Outside(pointer) if from >= 0 && wanted.end as u64 <= facts.readable_bytes(pointer) => {
            Some(pointer)
        }
        _ => None,
    };
    // A variable lasts as long as the function runs. Anything else may be freed by the next call.
    let is_variable =
        |&pointer: &ValueId| matches!(function.values[pointer].op, Op::Global { .. } | Op::Alloca { .. });
    if declared.filter(is_variable).is_some_and(|variable| facts.readable_bytes(variable) < PAGE_BYTES as u64)
    {
        return true;
    }
    let declared = declared.filter(|pointer| !is_variable(pointer));
    let covers = |known: &std::ops::Range<i64>| {
        known.start <= wanted.start
            && wanted.end <= known.end
            && known.end.saturating_sub(known.start) <= PAGE_BYTES
    };
    let proofs = certain.iter().filter_map(|&access| {
        let address = iteration.term(function, ranges.terms, function.values[access].operands[0]);
        proved_by(function, ranges.terms.split_constant(address), access, base)
    });
    if proofs.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).is_some_and(|known| covers(&known)) {
        return true;
    }
    readable_on_every_way_in(ranges, base, declared, |ranges, access| {
        let address = outside(function, ranges.terms, function.values[access].operands[0]);
        proved_by(function, ranges.terms.split_constant(address), access, base)
            .is_some_and(|known| covers(&known))
    })
}

/// The offsets from `base` that an access shows to be readable. It says nothing of the rest of its
/// object, whose other pages may be protected.
fn proved_by(
    function: &Function,
    (accessed_base, at): (TermId, i64),
    access: ValueId,
    base: TermId,
) -> Option<std::ops::Range<i64>> {
    let bytes = i64::try_from(function.values[access].effect.access_bytes()?).ok()?;
    (accessed_base == base).then(|| at..at.saturating_add(bytes))
}

/// Walks back from the loop's entry. Every path must meet a proof before it meets something that
/// could free memory, or the definition of a value that the address is made from. The definition of
/// the `declared` pointer is a proof.
fn readable_on_every_way_in(
    ranges: &mut Ranges,
    base: TermId,
    declared: Option<ValueId>,
    mut proves: impl FnMut(&mut Ranges, ValueId) -> bool,
) -> bool {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    let mut sources = Vec::new();
    for part in ranges.terms.reachable([base]) {
        match *ranges.terms.get(part) {
            Term::Outside(value) => sources.push(value),
            Term::Cell(_) | Term::Entering(_) => return false,
            _ => {}
        }
    }
    let mut pending = function.blocks[nest.header()].predecessors.to_vec();
    pending.retain(|&from| nest.is_reentered || !nest.is_back_edge(from, nest.header()));
    let mut seen = FxHashSet::default();
    let mut searched = 0;
    'paths: while let Some(block) = pending.pop() {
        if !seen.insert(block) {
            continue;
        }
        for id in function.blocks[block].instructions.clone().rev() {
            let effect = function.values[id].effect;
            searched += 1;
            nest.budget.spend(1);
            if declared == Some(id) || (effect.access_bytes().is_some() && proves(ranges, id)) {
                continue 'paths;
            }
            if searched > MAX_SEARCH
                || nest.budget.is_spent()
                || sources.contains(&id)
                || matches!(effect, Effect::Barrier(_))
            {
                return false;
            }
        }
        let is_argument = |pointer: ValueId| matches!(function.values[pointer].op, Op::Argument(_));
        if function.blocks[block].predecessors.is_empty() && !declared.is_some_and(is_argument) {
            return false;
        }
        pending.extend(&function.blocks[block].predecessors);
    }
    true
}
