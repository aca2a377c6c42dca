//! Straight-line code that the SLP vectoriser could pack, but for stores that may feed later loads.
//!
//! In `out[0] = a[0] + 1; out[1] = a[1] + 1; ...` each store might change the next load. If none
//! does, all the stores can wait until the end, where they stand side by side.

use super::benefit::guard_cost;
use super::budget::{ALIAS_QUERY, Budget};
use super::iteration::outside;
use super::site::*;
use super::term::{Term, TermId, Terms};
use super::{MAX_ACCESSES, MAX_PAIRS, MAX_REGION_INSTRUCTIONS, order};
use crate::ir::{AliasFacts, BlockId, Effect, EntityRef, Function, Instructions, Op, Predicate, ValueId};
use rustc_hash::FxHashMap;
use std::hash::{Hash, Hasher};

const MIN_LANES: usize = 4;
/// The loop vectoriser handles up to this many interleaved stores, and a branch would stop it.
const MAX_INTERLEAVE: usize = 8;
const VECTOR_BYTES: i64 = 16;
const MAX_LANE_INSTRUCTIONS: usize = 64;
const SHAPE_DEPTH: u32 = 8;

struct Access {
    id: ValueId,
    base: ValueId,
    from: i64,
    bytes: i64,
}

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
    let mut guard = Guard::default();
    for hazard in hazards {
        let [store, load] =
            [hazard.bases.0, hazard.bases.1].map(|base| base_on_entry(function, &mut terms, base, first));
        let (store, load) = (terms.integer(store?), terms.integer(load?));
        let apart = terms.subtract(store, load);
        let (above, span) = (terms.offset(apart, -hazard.low), terms.word(hazard.high - hazard.low));
        let misses = terms.compare(Predicate::Less { signed: false }, span, above);
        guard.pairs.push(RangePair {
            first: hazard.load,
            second: hazard.store,
            misses,
            layout: Layout::Other,
        });
    }
    if guard.pairs.is_empty()
        || guard.pairs.iter().any(|pair| terms.is_false(pair.misses) || !terms.is_invariant(pair.misses))
    {
        return None;
    }
    let size = Instructions::through(first, last).filter(|&id| !function.values[id].is_free()).count() as f32;
    let packed = (lanes.len() as i64).min(VECTOR_BYTES / lanes[0].bytes).max(1) as f32;
    let guard_cost = guard_cost(&terms, &guard);
    let benefit = Benefit {
        work_per_iteration: size,
        saved_per_iteration: size * lanes.len() as f32 / sunk.len() as f32 * (1.0 - 1.0 / packed),
        guard_cost,
        added_code: guard_cost + size / packed,
        fixed_iterations: Some(1.0),
        stride: 1.0,
        counted: true,
        ..Benefit::default()
    };
    let rewrite = Rewrite {
        sunk: vec![sunk.iter().map(|store| store.id).collect()],
        untyped: order::untyped_stores(function, facts, Instructions::through(first, last), budget),
        ..Rewrite::default()
    };
    Some(Site {
        number: None,
        region: Region::Run { first, last },
        terms,
        trip_count: None,
        speculation: Ok(Speculation { guard, rewrite, benefit }),
    })
}

fn access(function: &Function, id: ValueId) -> Option<Access> {
    let value = &function.values[id];
    let bytes = i64::try_from(value.effect.access_bytes()?).ok()?;
    let (base, from) = function.base_and_offset(value.operands[0]);
    (from.unsigned_abs() < 1 << 40 && bytes < 1 << 20).then_some(Access { id, base, from, bytes })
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

/// How many alike stores of `block` fill adjacent elements, if enough do to fill a vector.
pub fn lanes(function: &Function, block: BlockId) -> Option<usize> {
    widest_row(function, &stores_in(function, block)?).map(|row| row.len())
}

fn stores_in(function: &Function, block: BlockId) -> Option<Vec<Access>> {
    let stores =
        function.blocks[block].instructions.clone().filter(|&id| function.values[id].effect.is_store());
    let stores: Vec<Access> = stores.filter_map(|id| access(function, id)).collect();
    ((MIN_LANES..=MAX_ACCESSES).contains(&stores.len()) && function.blocks[block].rank.is_some())
        .then_some(stores)
}

/// The most stores that fill adjacent elements with values computed alike from memory.
fn widest_row<'a>(function: &Function, stores: &'a [Access]) -> Option<Vec<&'a Access>> {
    let mut shapes = FxHashMap::default();
    let mut keyed: Vec<(u64, &Access)> = stores
        .iter()
        .filter_map(|store| {
            let (shape, reads_memory) = shape(
                function,
                function.values[store.id].operands[1],
                function.block_of(store.id),
                SHAPE_DEPTH,
                &mut shapes,
            );
            reads_memory.then_some((shape, store))
        })
        .collect();
    keyed.sort_by_key(|&(shape, store)| (store.base, shape, store.from));
    let rows = keyed.chunk_by(|a, b| a.0 == b.0 && a.1.base == b.1.base && a.1.from + a.1.bytes == b.1.from);
    rows.max_by_key(|row| row.len())
        .filter(|row| row.len() >= MIN_LANES)
        .map(|row| row.iter().map(|lane| lane.1).collect())
}

/// A hash of how a value is computed within its block, and whether it loads. Loads count as alike
/// only from one base, since a vector cannot gather from many cheaply.
fn shape(
    function: &Function,
    id: ValueId,
    block: BlockId,
    depth: u32,
    known: &mut FxHashMap<(ValueId, u32), (u64, bool)>,
) -> (u64, bool) {
    let value = &function.values[id];
    if value.block != Some(block) || depth == 0 || matches!(value.op, Op::Phi(_)) {
        return (0, false);
    }
    if let Some(&found) = known.get(&(id, depth)) {
        return found;
    }
    let mut hasher = rustc_hash::FxHasher::default();
    (value.opcode, value.ty).hash(&mut hasher);
    let mut reads_memory = value.effect.is_load();
    if reads_memory {
        hasher.write_usize(function.base_and_offset(value.operands[0]).0.index());
    } else {
        let operands =
            value.operands.iter().map(|&operand| shape(function, operand, block, depth - 1, known));
        // Summed, because LLVM orders the operands of commutative operations as it likes.
        let (sum, reads) =
            operands.fold((0u64, false), |all, one| (all.0.wrapping_add(one.0), all.1 || one.1));
        hasher.write_u64(sum);
        reads_memory = reads;
    }
    *known.entry((id, depth)).or_insert((hasher.finish(), reads_memory))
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
