//! Proves that a cell can be read at a loop's entry even if the loop would not have read it.
//!
//! Only accesses that the program makes are proof. That a variable or a reference exists is none: its
//! object may have been freed, or its page protected.

use super::iteration::{CellId, outside};
use super::range::Ranges;
use super::term::{Term, TermId};
use crate::ir::{AliasFacts, Binary, Effect, Function, Predicate, ValueId};
use rustc_hash::FxHashSet;
use std::ops::Range;

/// Memory is mapped and protected in pages of at least this size.
const PAGE_BYTES: i64 = 4096;
/// Bytes that lie further apart would too often be in different pages.
const NEAR_BYTES: i64 = 256;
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
    let function = ranges.nest.function;
    let Some((base, wanted)) = place_of(ranges, cell) else { return false };
    let covers = |known: Range<i64>| {
        known.start <= wanted.start
            && wanted.end <= known.end
            && known.end.saturating_sub(known.start) <= PAGE_BYTES
    };
    hull(ranges, base, certain).is_some_and(covers)
        || readable_on_every_way_in(ranges, base, |ranges, access| {
            let address = outside(function, ranges.terms, function.values[access].operands[0]);
            proved_by(function, ranges.terms.split_constant(address), access, base).is_some_and(covers)
                && !facts.may_be_skipped(access)
        })
}

/// The test that the cell lies in the same page as a `certain` access to the same object.
pub fn shares_a_page(
    ranges: &mut Ranges,
    facts: &dyn AliasFacts,
    cell: CellId,
    certain: &[ValueId],
) -> Option<TermId> {
    let (base, wanted) = place_of(ranges, cell)?;
    let Term::Outside(object) = *ranges.terms.get(base) else { return None };
    let known = hull(ranges, base, certain)?;
    let (first, end) = (wanted.start.min(known.start), wanted.end.max(known.end));
    if first < 0 || end - first > NEAR_BYTES || end as u64 > facts.readable_bytes(object) {
        return None;
    }
    let terms = &mut *ranges.terms;
    let (base, mask) = (terms.integer(base), terms.word(PAGE_BYTES - 1));
    let start = terms.offset(base, first);
    let (within_page, latest) =
        (terms.binary(Binary::And, start, mask), terms.word(PAGE_BYTES - (end - first)));
    Some(terms.compare(Predicate::LessOrEqual { signed: false }, within_page, latest))
}

/// A base, and the offsets from it that the cell takes.
fn place_of(ranges: &mut Ranges, cell: CellId) -> Option<(TermId, Range<i64>)> {
    let Term::Cell(address) = *ranges.terms.get(cell) else { return None };
    let (access, _) = ranges.iteration.cell_accesses.iter().find(|access| access.1 == cell)?;
    let bytes = i64::try_from(ranges.nest.function.values[*access].effect.access_bytes()?).ok()?;
    let (base, from) = ranges.terms.split_constant(address);
    Some((base, from..from.saturating_add(bytes)))
}

/// From the first to the last byte that the accesses touch beside `base`.
fn hull(ranges: &mut Ranges, base: TermId, accesses: &[ValueId]) -> Option<Range<i64>> {
    let function = ranges.nest.function;
    let each = accesses.iter().filter_map(|&access| {
        let address = ranges.iteration.term(function, ranges.terms, function.values[access].operands[0]);
        proved_by(function, ranges.terms.split_constant(address), access, base)
    });
    each.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// The offsets from `base` that an access shows to be readable. It says nothing of the rest of its
/// object, whose other pages may be protected.
fn proved_by(
    function: &Function,
    (accessed_base, at): (TermId, i64),
    access: ValueId,
    base: TermId,
) -> Option<Range<i64>> {
    let bytes = i64::try_from(function.values[access].effect.access_bytes()?).ok()?;
    (accessed_base == base).then(|| at..at.saturating_add(bytes))
}

/// Walks back from the loop's entry. Every path must meet a proof before it meets something that
/// could free memory, or the definition of a value that the address is made from.
fn readable_on_every_way_in(
    ranges: &mut Ranges,
    base: TermId,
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
            if effect.access_bytes().is_some() && proves(ranges, id) {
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
        if function.blocks[block].predecessors.is_empty() {
            return false;
        }
        pending.extend(&function.blocks[block].predecessors);
    }
    true
}
