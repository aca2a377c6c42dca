//! Finds rows: stores of one block that fill adjacent elements with values computed alike.

use super::MAX_ACCESSES;
use crate::ir::{BlockId, EntityRef, Function, Op, ValueId};
use rustc_hash::FxHashMap;
use std::hash::{Hash, Hasher};

const MIN_LANES: usize = 4;
const SHAPE_DEPTH: u32 = 8;

pub struct Access {
    pub id: ValueId,
    pub base: ValueId,
    pub from: i64,
    pub bytes: i64,
}

pub fn access(function: &Function, id: ValueId) -> Option<Access> {
    let value = &function.values[id];
    let bytes = i64::try_from(value.effect.access_bytes()?).ok()?;
    let (base, from) = function.base_and_offset(value.operands[0]);
    (from.unsigned_abs() < 1 << 40 && bytes < 1 << 20).then_some(Access { id, base, from, bytes })
}

/// How many alike stores of `block` fill adjacent elements, if enough do to fill a vector.
pub fn lanes(function: &Function, block: BlockId) -> Option<usize> {
    widest_row(function, &stores_in(function, block)?).map(|row| row.len())
}

pub fn stores_in(function: &Function, block: BlockId) -> Option<Vec<Access>> {
    let stores =
        function.blocks[block].instructions.clone().filter(|&id| function.values[id].effect.is_store());
    let stores: Vec<Access> = stores.filter_map(|id| access(function, id)).collect();
    ((MIN_LANES..=MAX_ACCESSES).contains(&stores.len()) && function.blocks[block].rank.is_some())
        .then_some(stores)
}

/// The most stores that fill adjacent elements with values computed alike from memory.
pub fn widest_row<'a>(function: &Function, stores: &'a [Access]) -> Option<Vec<&'a Access>> {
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
