//! Lets the stores of a guarded loop's block wait for the loads after them.
//!
//! In `out[0] = f(in[0]); out[1] = g(in[0]);` the second load must be made again, and the stores
//! cannot be packed, because the first store may change `in[0]`. Only the distance between the two
//! within one iteration matters, so work in place usually passes the test.

use super::budget::ALIAS_QUERY;
use super::cells::Candidate;
use super::checks::{Checks, Span};
use super::nest::Nest;
use super::range::Ranges;
use super::term::TermId;
use super::version::Keeping;
use super::{MAX_PAIRS, order, rows};
use crate::ir::{AliasFacts, BlockId, Effect, ValueId};

fn innermost_blocks(nest: &Nest) -> impl Iterator<Item = BlockId> {
    nest.innermost_loops().into_iter().flat_map(|inner| nest.blocks_of(inner))
}

/// Whether the loop has stores that could be packed, which is worth a guard even with no cell.
pub fn has_row(nest: &Nest) -> bool {
    innermost_blocks(nest).any(|block| rows::lanes(nest.function, block).is_some())
}

/// The stores to sink, by block. Adds what that rests on to `checks`, while there is room.
pub fn groups(
    ranges: &mut Ranges,
    facts: &dyn AliasFacts,
    cells: &[Candidate],
    checks: &mut Checks,
) -> Vec<Vec<ValueId>> {
    let nest = ranges.nest;
    let mut groups = Vec::new();
    for block in innermost_blocks(nest) {
        let mut widened = checks.clone();
        if let Some(stores) =
            group(ranges, facts, cells, block, &mut widened).filter(|_| widened.count() <= MAX_PAIRS)
        {
            *checks = widened;
            groups.push(stores);
        }
    }
    groups
}

fn group(
    ranges: &mut Ranges,
    facts: &dyn AliasFacts,
    cells: &[Candidate],
    block: BlockId,
    checks: &mut Checks,
) -> Option<Vec<ValueId>> {
    let function = ranges.nest.function;
    let effect = |id: ValueId| function.values[id].effect;
    let stays = |id: &ValueId| {
        effect(*id) != Effect::None && !cells.iter().any(|found| found.cell.accesses.contains(id))
    };
    let accesses: Vec<ValueId> = function.blocks[block].instructions.clone().filter(stays).collect();
    let stores: Vec<ValueId> = accesses.iter().copied().filter(|&id| effect(id).is_store()).collect();
    let between: Vec<ValueId> = accesses
        .iter()
        .copied()
        .filter(|&id| Some(&id) > stores.first() && Some(&id) < stores.last() && !effect(id).is_store())
        .collect();
    if between.is_empty() || !between.iter().all(|&id| effect(id).is_load()) {
        return None;
    }
    ranges.terms.budget.spend(ALIAS_QUERY * stores.len() * between.len());
    if ranges.terms.budget.is_spent() || may_pass_a_store(ranges.nest, facts, cells, &stores) {
        return None;
    }
    let address = |ranges: &mut Ranges, id: ValueId| -> TermId {
        let pointer = ranges.iteration.term(function, ranges.terms, function.values[id].operands[0]);
        ranges.terms.integer(pointer)
    };
    let is_repeated = |ranges: &mut Ranges, load: ValueId| {
        accesses.iter().any(|&earlier| {
            earlier < load
                && effect(earlier) == effect(load)
                && address(ranges, earlier) == address(ranges, load)
        })
    };
    if rows::lanes(function, block).is_none() && !between.iter().any(|&load| is_repeated(ranges, load)) {
        return None;
    }
    for &store in &stores {
        for &load in between.iter().filter(|&&load| load > store && facts.may_feed(store, load)) {
            let (to, from) = (address(ranges, store), address(ranges, load));
            let apart = ranges.terms.subtract(to, from);
            let apart = ranges.range(apart)?;
            let terms = &mut *ranges.terms;
            let (origin, read) = (terms.word(0), terms.word(effect(load).access_bytes()? as i64));
            let written = terms.offset(apart.extent, effect(store).access_bytes()? as i64);
            let (read, written) = (
                Span::new(terms, load, origin, read, Vec::new())?,
                Span::new(terms, store, apart.start, written, apart.needs)?,
            );
            let misses = read.misses(&written, terms);
            if terms.is_false(misses) {
                return None;
            }
            checks.require(read, written, terms);
        }
    }
    Some(stores)
}

/// Whether sinking would move one of `stores` past a written-through cell's store that it may meet.
/// The guard keeps such a cell apart only from writes of its own type.
fn may_pass_a_store(nest: &Nest, facts: &dyn AliasFacts, cells: &[Candidate], stores: &[ValueId]) -> bool {
    let written_through = cells.iter().filter(|found| found.cell.keeping == Keeping::WrittenThrough);
    written_through
        .flat_map(|found| &found.cell.accesses)
        .filter(|&access| nest.function.values[*access].effect.is_store() && Some(access) < stores.last())
        .any(|&passed| {
            stores.iter().any(|&store| store < passed && order::is_apart_only_by_type(facts, store, passed))
        })
}
