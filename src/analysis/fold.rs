//! Constructors for the non-linear terms, which fold what is known at compile time.

use super::term::{BOOL, Term, TermId, Terms, wrap};
use crate::ir::{Binary, Cast, Predicate, Type};

/// Bounds the search in `limits`, which would otherwise be exponential on shared terms.
const LIMITS_DEPTH: u32 = 5;

/// A mask this wide is a change of type, not the size of a ring.
const WIDE_MASK: i64 = 1 << 28;

/// What it takes for a condition to have the value that is wanted.
pub enum Test {
    Compare(Predicate, TermId, TermId),
    /// Both conditions must have this value.
    Both([TermId; 2], bool),
}

/// The least and greatest value of an integer type.
pub fn type_limits(bits: u8, signed: bool) -> (i128, i128) {
    if signed { (-(1 << (bits - 1)), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) }
}

impl Terms {
    /// The least and greatest value that a term can have, read as signed.
    pub(super) fn limits(&self, id: TermId) -> (i128, i128) {
        self.limits_within(id, true, LIMITS_DEPTH)
    }

    fn limits_as(&self, id: TermId, signed: bool) -> (i128, i128) {
        self.limits_within(id, signed, LIMITS_DEPTH)
    }

    fn limits_within(&self, id: TermId, signed: bool, depth: u32) -> (i128, i128) {
        self.budget.spend(1);
        let bits = self.bits(id);
        let whole = type_limits(bits, signed);
        let of = |operand, signed| self.limits_within(operand, signed, depth - 1);
        let (low, high) = match *self.get(id) {
            Term::Sum(constant, ref parts) if parts.is_empty() || depth > 0 => {
                let start = (i128::from(constant), i128::from(constant));
                parts.iter().fold(start, |(low, high), &(part, factor)| {
                    let (a, b) = of(part, true);
                    let (a, b) = (a * i128::from(factor), b * i128::from(factor));
                    (low.saturating_add(a.min(b)), high.saturating_add(a.max(b)))
                })
            }
            _ if depth == 0 => whole,
            Term::Cast(Cast::ZExt, narrow) => of(narrow, false),
            Term::Cast(Cast::SExt, narrow) => of(narrow, true),
            Term::Binary(op @ (Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax), a, b) => {
                let signed = matches!(op, Binary::SMin | Binary::SMax);
                let pick = if matches!(op, Binary::SMin | Binary::UMin) { i128::min } else { i128::max };
                let (a, b) = (of(a, signed), of(b, signed));
                (pick(a.0, b.0), pick(a.1, b.1))
            }
            Term::Binary(Binary::UDiv, a, b) => (0, of(a, false).1 / of(b, false).0.max(1)),
            Term::Binary(Binary::And, a, b) => (0, of(a, false).1.min(of(b, false).1)),
            _ => whole,
        };
        if low >= whole.0 && high <= whole.1 {
            (low, high)
        } else if !signed && high < 0 && low >= -(1 << bits) {
            (low + (1 << bits), high + (1 << bits))
        } else {
            whole
        }
    }

    pub(super) fn binary(&mut self, op: Binary, a: TermId, b: TermId) -> TermId {
        let (ty, bits) = (self.ty(a), self.bits(a));
        match (op, self.as_constant(a), self.as_constant(b)) {
            (Binary::Add, ..) => self.add(a, b),
            (Binary::Sub, ..) => self.subtract(a, b),
            (Binary::Mul, _, Some(factor)) => self.scale(a, factor),
            (Binary::Mul, Some(factor), _) => self.scale(b, factor),
            (Binary::Shl, _, Some(by)) if (0..i64::from(bits)).contains(&by) => self.scale(a, 1 << by),
            (Binary::Shl, None, None) => {
                let one = self.constant(1, ty);
                let power = self.intern(Term::Binary(Binary::Shl, one, b), ty);
                self.binary(Binary::Mul, a, power)
            }
            // LLVM writes a narrow value that is extended again as two shifts, or as a wide mask.
            (Binary::AShr | Binary::LShr, None, Some(by @ 1..64))
                if by < bits.into() && self.is_multiple(a, 1 << by) =>
            {
                let (constant, mut parts) = self.linear(a);
                parts.iter_mut().for_each(|part| part.1 >>= by);
                let divided = self.sum(constant >> by, parts, ty);
                let narrow = self.resize(divided, bits - by as u8, false);
                self.resize(narrow, bits, op == Binary::AShr)
            }
            (Binary::And, None, Some(mask @ WIDE_MASK..)) => {
                let width = mask.ilog2() as u8 + 1;
                let (narrow, mask) = (self.resize(a, width, false), self.constant(mask, Type::Int(width)));
                let masked = self.binary(Binary::And, narrow, mask);
                self.resize(masked, bits, false)
            }
            (Binary::And, _, Some(-1)) => a,
            (Binary::Xor, _, Some(-1)) => self.subtract(b, a),
            (Binary::UDiv | Binary::SDiv, _, Some(1)) => a,
            (Binary::UDiv | Binary::SDiv, Some(x), Some(y)) if x >= 0 && y > 0 => self.constant(x / y, ty),
            (Binary::URem, _, Some(1)) => self.constant(0, ty),
            (Binary::URem, Some(x), Some(y)) if x >= 0 && y > 0 => self.constant(x % y, ty),
            (Binary::AShr, Some(x), Some(by @ 0..64)) => self.constant(x >> by, ty),
            (Binary::SMin | Binary::SMax | Binary::UMin | Binary::UMax, ..) => {
                let signed = matches!(op, Binary::SMin | Binary::SMax);
                let wants_least = matches!(op, Binary::SMin | Binary::UMin);
                let (of_a, of_b) = (self.limits_as(a, signed), self.limits_as(b, signed));
                match (a == b || of_a.1 <= of_b.0, of_b.1 <= of_a.0) {
                    (true, _) => [b, a][usize::from(wants_least)],
                    (_, true) => [a, b][usize::from(wants_least)],
                    _ => self.intern(Term::Binary(op, a, b), ty),
                }
            }
            _ => self.intern(Term::Binary(op, a, b), ty),
        }
    }

    fn is_multiple(&self, id: TermId, of: i64) -> bool {
        let (constant, parts) = self.linear(id);
        parts.iter().map(|part| part.1).chain([constant]).all(|factor| factor.wrapping_rem(of) == 0)
    }

    /// Converts an integer or an address to `bits`, extending it as `signed` says.
    pub(super) fn resize(&mut self, id: TermId, bits: u8, signed: bool) -> TermId {
        let id = self.integer(id);
        let (from, ty) = (self.bits(id), Type::Int(bits));
        match *self.get(id) {
            _ if from == bits => id,
            Term::Sum(constant, ref parts) if bits < from => {
                let parts = parts.clone();
                let start = self.constant(constant, ty);
                parts.into_iter().fold(start, |total, (part, factor)| {
                    let part = self.resize(part, bits, signed);
                    self.add_scaled(total, part, factor)
                })
            }
            Term::Sum(constant, ref parts) if parts.is_empty() => {
                let low_bits = (1u64 << from).wrapping_sub(1) as i64;
                self.constant(if signed { wrap(constant, from) } else { constant & low_bits }, ty)
            }
            Term::Cast(Cast::ZExt, narrow) => self.resize(narrow, bits, false),
            Term::Cast(Cast::SExt, narrow) if signed || bits < from => self.resize(narrow, bits, true),
            _ if bits < from => self.intern(Term::Cast(Cast::Trunc, id), ty),
            _ => self.intern(Term::Cast(if signed { Cast::SExt } else { Cast::ZExt }, id), ty),
        }
    }

    pub(super) fn compare(&mut self, predicate: Predicate, a: TermId, b: TermId) -> TermId {
        let (a, b) = (self.integer(a), self.integer(b));
        let known = match predicate {
            Predicate::Equal | Predicate::NotEqual => {
                let difference = self.subtract(a, b);
                self.as_constant(difference).map(|by| (by == 0) == (predicate == Predicate::Equal))
            }
            Predicate::Less { signed } | Predicate::LessOrEqual { signed } => {
                let (a, b) = (self.limits_as(a, signed), self.limits_as(b, signed));
                let slack = i128::from(matches!(predicate, Predicate::LessOrEqual { .. }));
                (a.1 < b.0 + slack).then_some(true).or((a.0 >= b.1 + slack).then_some(false))
            }
        };
        match known {
            Some(holds) => self.constant(i64::from(holds), BOOL),
            None => self.intern(Term::Compare(predicate, a, b), BOOL),
        }
    }

    /// The condition `low <= id <= high`, as one unsigned comparison.
    pub(super) fn within(&mut self, id: TermId, low: i64, high: i64) -> TermId {
        let above = self.offset(id, low.wrapping_neg());
        let span = self.constant(high.wrapping_sub(low), self.ty(id));
        self.compare(Predicate::LessOrEqual { signed: false }, above, span)
    }

    pub(super) fn test(&self, condition: TermId, wanted: bool) -> Option<Test> {
        let is_absorbing = |arm: TermId| self.as_constant(arm) == Some(-i64::from(!wanted));
        Some(match *self.get(condition) {
            Term::Compare(predicate, a, b) => match predicate {
                _ if wanted => Test::Compare(predicate, a, b),
                Predicate::Equal => Test::Compare(Predicate::NotEqual, a, b),
                Predicate::NotEqual => Test::Compare(Predicate::Equal, a, b),
                Predicate::Less { signed } => Test::Compare(Predicate::LessOrEqual { signed }, b, a),
                Predicate::LessOrEqual { signed } => Test::Compare(Predicate::Less { signed }, b, a),
            },
            Term::Sum(-1, ref parts) if parts.len() == 1 => return self.test(parts[0].0, !wanted),
            Term::Binary(Binary::And, a, b) if wanted => Test::Both([a, b], wanted),
            Term::Binary(Binary::Or, a, b) if !wanted => Test::Both([a, b], wanted),
            Term::Select(a, b, otherwise) if wanted && is_absorbing(otherwise) => Test::Both([a, b], wanted),
            Term::Select(a, then, b) if !wanted && is_absorbing(then) => Test::Both([a, b], wanted),
            _ => return None,
        })
    }

    /// The two integers of which the term is the lesser, and whether as signed.
    pub(super) fn as_minimum(&mut self, id: TermId) -> Option<(TermId, TermId, bool)> {
        match *self.get(id) {
            Term::Binary(op @ (Binary::UMin | Binary::SMin), a, b) => Some((a, b, op == Binary::SMin)),
            Term::Cast(Cast::PtrToInt, pointer) => self.as_minimum(pointer),
            Term::Select(condition, then, otherwise) => {
                let arms = [then, otherwise].map(|arm| self.integer(arm));
                let Term::Compare(Predicate::Less { signed } | Predicate::LessOrEqual { signed }, a, b) =
                    *self.get(condition)
                else {
                    return None;
                };
                (arms == [a, b]).then_some((a, b, signed))
            }
            _ => None,
        }
    }

    /// The condition that `condition` has the value `wanted`.
    pub(super) fn is(&mut self, condition: TermId, wanted: bool) -> TermId {
        if wanted { condition } else { self.negate(condition) }
    }

    fn negate(&mut self, condition: TermId) -> TermId {
        self.offset(condition, 1)
    }

    pub(super) fn is_true(&self, condition: TermId) -> bool {
        self.as_constant(condition).is_some_and(|value| value != 0)
    }

    pub(super) fn is_false(&self, condition: TermId) -> bool {
        self.as_constant(condition) == Some(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::term::WORD;
    use crate::ir::ValueId;

    #[test]
    fn a_bound_that_the_type_guarantees_costs_no_check() {
        let mut terms = Terms::default();
        let narrow = terms.intern(Term::Outside(ValueId::from_u32(0)), Type::Int(32));
        let wide = terms.resize(narrow, 64, false);
        let [proved, open] = [1 << 40, 1 << 20].map(|high| terms.within(wide, 0, high));
        assert!(terms.is_true(proved));
        assert_eq!(terms.as_constant(open), None);
    }

    #[test]
    fn a_sum_that_may_wrap_has_the_limits_of_its_type() {
        let mut terms = Terms::default();
        let x = terms.intern(Term::Outside(ValueId::from_u32(0)), WORD);
        let next = terms.offset(x, 1);
        assert_eq!(terms.limits(next), type_limits(64, true));
    }

    #[test]
    fn constants_compare_by_the_predicates_signedness() {
        let mut terms = Terms::default();
        let [minus_one, one] = [-1, 1].map(|value| terms.constant(value, Type::Int(8)));
        let [signed, unsigned] =
            [true, false].map(|signed| terms.compare(Predicate::Less { signed }, minus_one, one));
        assert!(terms.is_true(signed));
        assert!(terms.is_false(unsigned));
    }
}
