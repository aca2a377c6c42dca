//! Straight-line code that the SLP vectoriser could pack, but for stores that may feed later loads.
//!
//! In `out[0] = a[0] + 1; out[1] = a[1] + 1; ...` each store might change the next load. If none
//! does, all the stores can wait until the end, where they stand side by side.

use super::benefit::guard_cost;
use super::budget::{ALIAS_QUERY, Budget};
use super::iteration::outside;
use super::rows::{Access, access, stores_in, widest_row};
use super::site::*;
use super::term::{Term, TermId, Terms};
use super::version::*;
use super::{MAX_ACCESSES, MAX_PAIRS, MAX_REGION_INSTRUCTIONS};
use crate::ir::{AliasFacts, BlockId, Effect, Function, Instructions, Op, Predicate, ValueId};

/// The loop vectoriser handles up to this many interleaved stores, and a branch would stop it.
const MAX_INTERLEAVE: usize = 8;
const VECTOR_BYTES: i64 = 16;
const MAX_LANE_INSTRUCTIONS: usize = 64;

/// `store base - load base` must lie outside `low..=high`.
struct Forbidden {
    store: ValueId,
    load: ValueId,
    bases: (ValueId, ValueId),
    low: i64,
    high: i64,
}

pub fn site(function: &Function, facts: &dyn AliasFacts, block: BlockId, budget: &Budget) -> Option<Site> {
    let stores = stores_in(function, block).filter(|_| !function.is_under_vector_pragma(block))?;
    let in_innermost_loop =
        function.blocks[block].innermost_loop.is_some_and(|around| function.inner_loops(around).is_empty());
    let lanes =
        widest_row(function, &stores).filter(|lanes| !in_innermost_loop || lanes.len() > MAX_INTERLEAVE)?;
    let (first, last) = (lanes.iter().map(|lane| lane.id).min()?, lanes.iter().map(|lane| lane.id).max()?);
    let plain = |id: ValueId| function.values[id].effect == Effect::None || access(function, id).is_some();
    if Instructions::until(first, last).len() > MAX_REGION_INSTRUCTIONS
        || !Instructions::through(first, last).all(plain)
    {
        return None;
    }
    let sunk: Vec<&Access> = stores.iter().filter(|store| (first..=last).contains(&store.id)).collect();
    budget.spend(
        ALIAS_QUERY
            * sunk.len()
            * Instructions::until(first, last).filter(|&id| function.values[id].effect.is_load()).count(),
    );
    if budget.is_spent() {
        return None;
    }
    let hazards = hazards(function, facts, &sunk, last)?;
    let first = start_of_first_lane(function, first, &hazards);
    let mut terms = Terms::default();
    let mut version = Version::default();
    for hazard in hazards {
        let [store, load] =
            [hazard.bases.0, hazard.bases.1].map(|base| base_on_entry(function, &mut terms, base, first));
        let (store, load) = (terms.integer(store?), terms.integer(load?));
        let apart = terms.subtract(store, load);
        let (above, span) = (terms.offset(apart, -hazard.low), terms.word(hazard.high - hazard.low));
        let misses = terms.compare(Predicate::Less { signed: false }, span, above);
        let extent = terms.word(0);
        version.conditions.push(Condition::Apart(RangePair {
            ranges: [(load, hazard.low, hazard.high + 1), (store, 0, 1)].map(|(base, from, to)| Bytes {
                base,
                extent,
                from,
                to,
            }),
            is_exact: false,
            first: hazard.load,
            second: hazard.store,
            misses,
            layout: Layout::Other,
        }));
    }
    if version.conditions.is_empty()
        || version.tests().any(|test| terms.is_false(test) || !terms.is_invariant(test))
    {
        return None;
    }
    let size = Instructions::through(first, last).filter(|&id| !function.values[id].is_free()).count() as f32;
    let packed = (lanes.len() as i64).min(VECTOR_BYTES / lanes[0].bytes).max(1) as f32;
    let guard_cost = guard_cost(&terms, &version);
    version.benefit = Benefit {
        work_per_iteration: size,
        saved_per_iteration: size * lanes.len() as f32 / sunk.len() as f32 * (1.0 - 1.0 / packed),
        guard_cost,
        added_code: guard_cost + size / packed,
        fixed_iterations: Some(1.0),
        counted: true,
        ..Benefit::default()
    };
    version.edits.push(Edit::Sink(sunk.iter().map(|store| store.id).collect()));
    Some(Site { number: None, region: Region::Run { first, last }, terms, version: Ok(version) })
}

/// Where the work for the store `first` begins. It has to be in the copy to join the other lanes.
fn start_of_first_lane(function: &Function, first: ValueId, hazards: &[Forbidden]) -> ValueId {
    let needed_by_guard = |id: ValueId| {
        !matches!(function.values[id].op, Op::Address { .. })
            && hazards.iter().any(|hazard| hazard.bases.0 == id || hazard.bases.1 == id)
    };
    let (mut start, mut wanted) = (first, vec![function.values[first].operands[1]]);
    let earlier = Instructions::until(function.blocks[function.block_of(first)].instructions.start(), first);
    for id in earlier.rev().take(MAX_LANE_INSTRUCTIONS) {
        let value = &function.values[id];
        if !(value.effect == Effect::None || value.effect.is_load())
            || matches!(value.op, Op::Phi(_) | Op::Alloca { .. })
            || needed_by_guard(id)
        {
            break;
        }
        if wanted.contains(&id) {
            start = id;
            wanted.extend(value.operands.iter().filter(|_| !value.effect.is_load()));
        }
    }
    start
}

/// The term of a base pointer, if it can be computed before the instruction `first`.
fn base_on_entry(function: &Function, terms: &mut Terms, base: ValueId, first: ValueId) -> Option<TermId> {
    let term = outside(function, terms, base);
    let comes_later =
        |value: ValueId| function.values[value].block == function.values[first].block && value >= first;
    let unknown = terms
        .reachable([term])
        .into_iter()
        .any(|part| matches!(*terms.get(part), Term::Outside(value) if comes_later(value)));
    (!unknown).then_some(term)
}

/// For each two bases, the distances at which a store would reach a later load. `None` if one does
/// for certain, or there are too many to test.
fn hazards(
    function: &Function,
    facts: &dyn AliasFacts,
    stores: &[&Access],
    last: ValueId,
) -> Option<Vec<Forbidden>> {
    let loads: Vec<Access> = Instructions::until(stores[0].id, last)
        .filter(|&id| function.values[id].effect.is_load())
        .filter_map(|id| access(function, id))
        .collect();
    let mut found: Vec<Forbidden> = Vec::new();
    if loads.len() > 2 * MAX_ACCESSES {
        return None;
    }
    for store in stores {
        for load in loads.iter().filter(|load| load.id > store.id) {
            let (low, high) =
                (load.from - store.from - store.bytes + 1, load.from - store.from + load.bytes - 1);
            if store.base == load.base {
                if (low..=high).contains(&0) {
                    return None;
                }
            } else if facts.may_feed(store.id, load.id) {
                let bases = (store.base, load.base);
                match found.iter_mut().find(|hazard| hazard.bases == bases) {
                    Some(hazard) => (hazard.low, hazard.high) = (hazard.low.min(low), hazard.high.max(high)),
                    None => found.push(Forbidden { store: store.id, load: load.id, bases, low, high }),
                }
            }
        }
        if found.len() > MAX_PAIRS {
            return None;
        }
    }
    Some(found)
}
