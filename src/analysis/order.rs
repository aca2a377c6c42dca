//! Keeps writes of different types in their order.
//!
//! Types say that a load does not read what a store wrote. They do not say that two stores miss each
//! other: `*(long *)p = 1; *(double *)p = 2;` is valid on allocated memory, and the last one counts.

use super::budget::{ALIAS_QUERY, Budget};
use crate::ir::{AliasFacts, Effect, Function, ValueId};

/// Whether only their types keep `write` apart from `store`.
pub fn is_apart_only_by_type(facts: &dyn AliasFacts, write: ValueId, store: ValueId) -> bool {
    !facts.may_touch(write, store).writes && facts.may_overwrite(write, store)
}

/// The stores among `instructions` that LLVM might move past another write because of their types.
/// A copy gives LLVM chances to do so that the original does not.
pub fn untyped_stores(
    function: &Function,
    facts: &dyn AliasFacts,
    instructions: impl Iterator<Item = ValueId>,
    budget: &Budget,
) -> Vec<ValueId> {
    let effect = |id: ValueId| function.values[id].effect;
    let is_write = |&id: &ValueId| matches!(effect(id), Effect::Store { .. } | Effect::Fill | Effect::Copy);
    let writes: Vec<ValueId> = instructions.filter(is_write).collect();
    budget.spend(ALIAS_QUERY * writes.len() * writes.len());
    let may_be_moved = |store: ValueId| {
        budget.is_spent()
            || writes.iter().any(|&other| other != store && is_apart_only_by_type(facts, other, store))
    };
    writes.iter().copied().filter(|&id| effect(id).is_store() && may_be_moved(id)).collect()
}
