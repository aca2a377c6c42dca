//! What the rest of the module says about a function.

use super::features::kinship;
use super::hints::{Hint, Topic, purposes};
use super::origin;
use crate::ir::{Function, Op, ValueId};

#[derive(Default)]
pub struct Surroundings<'a> {
    /// The first few direct calls of the function.
    pub calls: Vec<Call<'a>>,
    pub call_count: usize,
}

pub struct Call<'a> {
    pub caller: &'a Function,
    pub instruction: ValueId,
}

impl Call<'_> {
    /// What it passes, if `value` is an argument of `callee`.
    pub(super) fn passed_as(&self, callee: &Function, value: ValueId) -> Option<ValueId> {
        let Op::Argument(index) = callee.values[value].op else { return None };
        self.caller.values[self.instruction].operands.get(index).copied()
    }
}

impl Surroundings<'_> {
    pub(super) fn of_function(&self, function: &Function) -> Vec<Hint> {
        let depth = |call: &Call| call.caller.loops_around(call.caller.block_of(call.instruction)).count();
        let mut hints = vec![Topic::Calls.about(self.call_count as u64)];
        hints.extend(self.calls.iter().map(depth).max().map(|deepest| Topic::CallDepth.is(deepest.min(3))));
        hints.extend(purposes(&function.name).map(|purpose| Topic::Purpose.is(purpose)));
        let of_callers = self.calls.iter().flat_map(|call| purposes(&call.caller.name));
        hints.extend(of_callers.map(|purpose| Topic::CallerPurpose.is(purpose)));
        hints
    }

    /// What the callers pass for a loop's bound.
    pub(super) fn of_bound(&self, function: &Function, bound: ValueId) -> Vec<Hint> {
        let mut hints = Vec::new();
        for call in &self.calls {
            let Some(passed) = call.passed_as(function, bound) else { continue };
            let passed = origin::core(call.caller, passed);
            hints.push(Topic::PassedBound.is(origin::of(call.caller, passed) as u8));
            let size = origin::constant(call.caller, passed);
            hints.extend(size.map(|size| Topic::PassedBoundSize.about(size.unsigned_abs())));
        }
        hints
    }

    /// How the callers' pointers are related, where two roots are arguments or are loaded through them.
    pub(super) fn of_pair(&self, function: &Function, roots: [ValueId; 2]) -> Vec<Hint> {
        const IDENTICAL: usize = 15;
        let holders = roots.map(|root| match &function.values[root] {
            load if load.effect.is_load() => origin::root(function, load.operands[0]),
            _ => root,
        });
        let mut hints = Vec::new();
        for call in &self.calls {
            let passed = holders.map(|holder| call.passed_as(function, holder));
            let origin_of = |&pointer| origin::of(call.caller, origin::root(call.caller, pointer)) as u8;
            hints.extend(passed.iter().flatten().map(|pointer| Topic::PassedBase.is(origin_of(pointer))));
            if let ([Some(a), Some(b)], false) = (passed, holders[0] == holders[1]) {
                let relation = if a == b { IDENTICAL } else { kinship(call.caller, [a, b]).number() };
                hints.push(Topic::PassedKinship.is(relation));
            }
        }
        hints
    }
}
