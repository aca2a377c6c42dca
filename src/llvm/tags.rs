//! Tags that name each loop by its source. They stay with it through inlining, whatever the flags.

use super::host::{self, Instruction};
use super::shim;
use super::snapshot::Snapshot;
use crate::ir::LoopId;
use inkwell::values::AsValueRef;

/// The tag of every loop of a function that the user has excluded.
pub const EXCLUDED: u64 = 1;

pub fn add(function: host::Function, is_excluded: bool) {
    // SAFETY: a live function with a body.
    unsafe { shim::paa_tag_loops(function.as_value_ref(), is_excluded) }
}

/// The branches that repeat a loop.
pub fn latches(snapshot: &Snapshot, id: LoopId) -> Vec<Instruction> {
    let function = &snapshot.function;
    let sources = function.blocks[function.loops[id].header].predecessors.iter();
    let inside = sources.filter(|&&from| function.loop_contains(id, from));
    inside.map(|&latch| snapshot.instruction(function.last_instruction(latch))).collect()
}

/// Gives a loop the number by which a trial knows it and its copies, or takes that away.
pub fn mark(snapshot: &Snapshot, id: LoopId, number: Option<u8>) {
    let latches: Vec<_> = latches(snapshot, id).iter().map(AsValueRef::as_value_ref).collect();
    // SAFETY: live branches, of which a loop has at least one.
    unsafe { shim::paa_mark_for_trial(latches.as_ptr(), latches.len(), number.map_or(-1, Into::into)) }
}

/// For each loop.
pub fn read(snapshot: &Snapshot) -> Vec<Option<u64>> {
    // SAFETY: a live instruction.
    let tag_on = |latch: Instruction| unsafe { shim::paa_loop_tag(latch.as_value_ref()) };
    snapshot
        .function
        .loops
        .keys()
        .map(|id| latches(snapshot, id).into_iter().map(tag_on).find(|&tag| tag != 0))
        .collect()
}
