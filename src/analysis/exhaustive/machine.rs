//! Computes values as LLVM defines them. It shares no arithmetic with the folding that it checks.

use super::subject::{Inputs, Subject};
use crate::analysis::term::{Term, TermId, Terms};
use crate::ir::{Binary, Cast, EntityRef, Predicate};

pub fn truncated(value: u64, bits: u8) -> u64 {
    value & u64::MAX >> (64 - bits)
}

fn signed(value: u64, bits: u8) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

/// `None` if it traps or is poison.
pub fn binary(operation: Binary, a: u64, b: u64, bits: u8) -> Option<u64> {
    let (signed_a, signed_b) = (signed(a, bits), signed(b, bits));
    let result = match operation {
        Binary::Shl | Binary::LShr | Binary::AShr if b >= bits.into() => return None,
        Binary::SDiv | Binary::SRem if a == 1 << (bits - 1) && signed_b == -1 => return None,
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Shl => a << b,
        Binary::LShr => a >> b,
        Binary::AShr => (signed_a >> b) as u64,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::UDiv => a.checked_div(b)?,
        Binary::SDiv => signed_a.checked_div(signed_b)? as u64,
        Binary::URem => a.checked_rem(b)?,
        Binary::SRem => signed_a.checked_rem(signed_b)? as u64,
        Binary::UMin => a.min(b),
        Binary::UMax => a.max(b),
        Binary::SMin => signed_a.min(signed_b) as u64,
        Binary::SMax => signed_a.max(signed_b) as u64,
    };
    Some(truncated(result, bits))
}

pub fn cast(kind: Cast, value: u64, from: u8, to: u8) -> u64 {
    truncated(if kind == Cast::SExt { signed(value, from) as u64 } else { value }, to)
}

pub fn compare(predicate: Predicate, a: u64, b: u64, bits: u8) -> u64 {
    let order = |is_signed| if is_signed { signed(a, bits).cmp(&signed(b, bits)) } else { a.cmp(&b) };
    u64::from(match predicate {
        Predicate::Equal => a == b,
        Predicate::NotEqual => a != b,
        Predicate::Less { signed } => order(signed).is_lt(),
        Predicate::LessOrEqual { signed } => order(signed).is_le(),
    })
}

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
