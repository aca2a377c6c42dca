//! Evaluates terms as a guard would.

use super::subject::{Inputs, Subject};
use crate::analysis::term::{Term, TermId, Terms};
use crate::ir::Binary;
use crate::ir::EntityRef;
use crate::ir::machine::{binary, cast, compare, truncated};

/// Some terms, computed from the inputs alone as a guard would compute them.
pub struct Guard<'t> {
    terms: &'t Terms,
    subject: &'t Subject,
    /// Each term after its operands.
    order: Vec<TermId>,
    values: Vec<u64>,
}

impl<'t> Guard<'t> {
    pub fn new(terms: &'t Terms, subject: &'t Subject, roots: impl Iterator<Item = TermId>) -> Self {
        let mut order = terms.reachable(roots);
        order.sort_unstable();
        assert!(order.iter().all(|&id| terms.is_invariant(id)), "{subject:?}");
        Guard { terms, subject, values: vec![0; order.last().unwrap().index() + 1], order }
    }

    pub fn evaluate(&mut self, inputs: Inputs) {
        let start = self.subject.start_id();
        for &id in &self.order {
            let bits = self.terms.bits(id);
            self.values[id.index()] = match *self.terms.get(id) {
                Term::Outside(value) => {
                    if value == start {
                        inputs.start
                    } else {
                        inputs.given
                    }
                }
                Term::Sum(constant, ref parts) => {
                    let products = parts.iter().map(|&(part, by)| self.value(part).wrapping_mul(by as u64));
                    truncated(products.fold(constant as u64, u64::wrapping_add), bits)
                }
                // The guard freezes a shift, so one that is too far gives any value.
                Term::Binary(Binary::Shl | Binary::LShr | Binary::AShr, _, by)
                    if self.value(by) >= bits.into() =>
                {
                    truncated(u64::MAX, bits)
                }
                Term::Binary(operation, a, b) => binary(operation, self.value(a), self.value(b), bits)
                    .unwrap_or_else(|| panic!("the guard traps: {:?} on {inputs:?}", self.subject)),
                Term::Cast(kind, a) => cast(kind, self.value(a), self.terms.bits(a), bits),
                Term::Compare(predicate, a, b) => {
                    compare(predicate, self.value(a), self.value(b), self.terms.bits(a))
                }
                Term::Select(condition, a, b) => self.value(if self.value(condition) != 0 { a } else { b }),
                ref other => panic!("{other:?} does not follow from the inputs"),
            };
        }
    }

    pub fn value(&self, id: TermId) -> u64 {
        self.values[id.index()]
    }

    pub fn holds(&self, conditions: &[TermId]) -> bool {
        conditions.iter().all(|&condition| self.value(condition) != 0)
    }
}
