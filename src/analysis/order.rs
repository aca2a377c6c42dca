//! Keeps writes of different types in their order.
//!
//! Types say that a load does not read what a store wrote. They do not say that two stores miss each
//! other: `*(long *)p = 1; *(double *)p = 2;` is valid on allocated memory, and the last one counts.

use crate::ir::{AliasFacts, ValueId};

/// Whether only their types keep `write` apart from `store`.
pub fn is_apart_only_by_type(facts: &dyn AliasFacts, write: ValueId, store: ValueId) -> bool {
    !facts.may_touch(write, store).writes && facts.may_overwrite(write, store)
}
