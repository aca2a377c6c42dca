//! Bounds the values that a term takes over one run of a loop, with terms computable at its entry.
//!
//! A range is a start and a length on the circle of the term's width, so sums and products need no
//! overflow test. Only a change of width or an ordering depends on where the circle is cut; those
//! add a condition to `needs`, and the guard fails when one is false.

use super::fold::type_limits;
use super::iteration::Iteration;
use super::nest::Nest;
use super::term::{ClassId, Term, TermId, Terms};
use super::trips::Trips;
use crate::ir::{Binary, Cast, LoopId, Predicate, Type};
use rustc_hash::FxHashMap;

/// No extent may pass this, which leaves room to add two of them in a word.
const MAX_EXTENT: u64 = 1 << 60;
/// The greatest 64-bit count or index that is taken as a number.
pub const MAX_NUMBER: i64 = 1 << 40;
/// The product of two such factors stays within `MAX_EXTENT`.
const MAX_FACTOR: i64 = 1 << 29;
/// A choice among many arms gathers conditions with each, and no guard could afford more.
const MAX_NEEDS: usize = 64;

/// The values `start + k`, wrapping, for `k` in `0..=extent`, provided that all `needs` hold.
#[derive(Clone, Debug)]
pub struct Range {
    pub start: TermId,
    /// A word, at most `limit`.
    pub extent: TermId,
    pub limit: u64,
    pub needs: Vec<TermId>,
}

/// Words with `least <= low <= value <= high <= greatest`, provided that all `needs` hold.
#[derive(Clone)]
pub struct Bounds {
    pub low: TermId,
    pub high: TermId,
    pub least: i64,
    pub greatest: i64,
    pub needs: Vec<TermId>,
}

pub struct Ranges<'a> {
    pub nest: &'a Nest<'a>,
    pub iteration: &'a Iteration,
    pub terms: &'a mut Terms,
    /// Loops of which only the first iteration counts.
    first_only: Vec<LoopId>,
    pub trips: FxHashMap<LoopId, Option<Trips>>,
    known: FxHashMap<TermId, Option<Range>>,
}

pub fn joined(mut a: Vec<TermId>, b: &[TermId]) -> Vec<TermId> {
    a.extend(b);
    a.sort_unstable();
    a.dedup();
    a
}

impl<'a> Ranges<'a> {
    pub fn new(
        nest: &'a Nest<'a>,
        iteration: &'a Iteration,
        terms: &'a mut Terms,
        first_only: Vec<LoopId>,
    ) -> Self {
        Ranges {
            nest,
            iteration,
            terms,
            first_only,
            trips: FxHashMap::default(),
            known: FxHashMap::default(),
        }
    }

    pub fn range(&mut self, id: TermId) -> Option<Range> {
        let id = self.terms.integer(id);
        if self.terms.is_invariant(id) {
            return Some(self.single(id));
        }
        if let Some(known) = self.known.get(&id) {
            return known.clone();
        }
        if self.terms.budget.is_spent() {
            return None;
        }
        // A term that depends on itself finds this, and is unbounded.
        self.known.insert(id, None);
        let range =
            self.derive(id).filter(|range| !range.needs.iter().any(|&need| self.terms.is_false(need)));
        self.known.insert(id, range.clone());
        range
    }

    fn single(&mut self, start: TermId) -> Range {
        Range { start, extent: self.terms.word(0), limit: 0, needs: Vec::new() }
    }

    fn derive(&mut self, id: TermId) -> Option<Range> {
        let bits = self.terms.bits(id);
        match self.terms.get(id).clone() {
            Term::Sum(constant, parts) => {
                let start = self.terms.constant(constant, Type::Int(bits));
                parts.into_iter().try_fold(self.single(start), |total, (part, factor)| {
                    let part = self.range(part)?;
                    let part = self.scaled(part, factor);
                    Some(self.added(total, &part))
                })
            }
            Term::Cast(Cast::Trunc, wide) => {
                let range = self.range(wide)?;
                Some(Range { start: self.terms.resize(range.start, bits, false), ..range })
            }
            Term::Cast(Cast::PtrToInt, pointer) => match self.terms.get(pointer).clone() {
                Term::Select(_, a, b) => self.hull(&[a, b]),
                Term::Merge(_, arms) => self.hull(&arms),
                _ => None,
            },
            Term::Cast(cast, narrow) => {
                let bounds = self.bounds(narrow, cast == Cast::SExt)?;
                Some(self.between(bounds, bits))
            }
            Term::Binary(op, a, b) => self.binary(op, a, b),
            Term::Select(_, a, b) => self.hull(&[a, b]),
            Term::Merge(_, arms) => self.hull(&arms),
            Term::Recurrence(class) => self.recurrence(class, bits),
            _ => None,
        }
    }

    fn capped(&mut self, mut range: Range, limit: u64) -> Range {
        if range.limit > limit {
            range.needs.push(self.terms.within(range.extent, 0, limit as i64));
            range.limit = limit;
        }
        range
    }

    pub fn added(&mut self, a: Range, b: &Range) -> Range {
        let start = self.terms.add(a.start, b.start);
        let extent = self.terms.add(a.extent, b.extent);
        self.capped(
            Range { start, extent, limit: a.limit + b.limit, needs: joined(a.needs, &b.needs) },
            MAX_EXTENT,
        )
    }

    pub fn scaled(&mut self, range: Range, factor: i64) -> Range {
        let size = factor.unsigned_abs().max(1);
        let range = self.capped(range, MAX_EXTENT / size);
        let end = self.terms.resize(range.extent, self.terms.bits(range.start), false);
        let lowest = if factor < 0 { self.terms.add(range.start, end) } else { range.start };
        let extent = self.terms.scale(range.extent, size as i64);
        Range {
            start: self.terms.scale(lowest, factor),
            extent,
            limit: range.limit * size,
            needs: range.needs,
        }
    }

    fn between(&mut self, bounds: Bounds, bits: u8) -> Range {
        let start = self.terms.resize(bounds.low, bits, false);
        let extent = self.terms.subtract(bounds.high, bounds.low);
        Range { start, extent, limit: bounds.greatest.abs_diff(bounds.least), needs: bounds.needs }
    }

    /// Reads a range as numbers, on condition that it does not wrap.
    pub fn unwrapped(&mut self, range: Range, signed: bool) -> Bounds {
        let (least, greatest) = type_limits(self.terms.bits(range.start), signed);
        let low = self.terms.resize(range.start, 64, signed);
        let high = self.terms.add(low, range.extent);
        let (start_least, start_greatest) = self.terms.limits(low);
        let least = least.max(start_least).clamp((-MAX_NUMBER).into(), MAX_NUMBER.into()) as i64;
        let greatest = greatest
            .min(start_greatest + i128::from(range.limit))
            .clamp(least.into(), MAX_NUMBER.into()) as i64;
        let mut needs = range.needs;
        needs.push(self.terms.within(low, least, greatest));
        if range.limit > 0 && start_greatest + i128::from(range.limit) > greatest.into() {
            let top = self.terms.word(greatest);
            needs.push(self.terms.compare(Predicate::LessOrEqual { signed: true }, high, top));
        }
        Bounds { low, high, least, greatest, needs }
    }

    /// Bounds a term as a number, by its type if by nothing else.
    pub fn bounds(&mut self, id: TermId, signed: bool) -> Option<Bounds> {
        let bits = self.terms.bits(id);
        let derived = self.range(id).map(|range| self.unwrapped(range, signed));
        // Bytes wrap on purpose, and all 256 values are few enough.
        let usable = |bounds: &Bounds| {
            bounds
                .needs
                .iter()
                .all(|&need| if bits <= 8 { self.terms.is_true(need) } else { !self.terms.is_false(need) })
        };
        derived.filter(usable).or_else(|| {
            let (least, greatest) = type_limits(bits, signed);
            (bits <= 32).then(|| self.fixed(least as i64, greatest as i64))
        })
    }

    pub fn fixed(&mut self, least: i64, greatest: i64) -> Bounds {
        Bounds {
            low: self.terms.word(least),
            high: self.terms.word(greatest),
            least,
            greatest,
            needs: Vec::new(),
        }
    }

    /// Narrows bounds until they are safe to multiply.
    fn factor(&mut self, mut bounds: Bounds) -> Bounds {
        if bounds.least < -MAX_FACTOR || bounds.greatest > MAX_FACTOR {
            bounds.least = bounds.least.clamp(-MAX_FACTOR, MAX_FACTOR);
            bounds.greatest = bounds.greatest.clamp(-MAX_FACTOR, MAX_FACTOR);
            for end in [bounds.low, bounds.high] {
                bounds.needs.push(self.terms.within(end, -MAX_FACTOR, MAX_FACTOR));
            }
        }
        bounds
    }

    /// Where up to `count` steps, each within `step`, can lead from zero.
    fn walk(&mut self, count: Range, step: Bounds, bits: u8) -> Range {
        let (count, step) = (self.capped(count, MAX_FACTOR as u64), self.factor(step));
        let zero = self.terms.word(0);
        let [low, high] = [(Binary::SMin, step.low), (Binary::SMax, step.high)].map(|(side, end)| {
            let furthest = self.terms.binary(side, end, zero);
            self.terms.binary(Binary::Mul, furthest, count.extent)
        });
        let [least, greatest] = [step.least.min(0), step.greatest.max(0)].map(|end| end * count.limit as i64);
        self.between(Bounds { low, high, least, greatest, needs: joined(count.needs, &step.needs) }, bits)
    }

    fn hull(&mut self, arms: &[TermId]) -> Option<Range> {
        let first = self.range(arms[0])?;
        arms[1..].iter().try_fold(first, |a, &arm| {
            let b = self.range(arm).filter(|_| a.needs.len() <= MAX_NEEDS)?;
            let apart = self.terms.subtract(b.start, a.start);
            let apart = self.single(apart);
            let apart = self.unwrapped(apart, true);
            let (a, b) = (self.capped(a, MAX_EXTENT / 4), self.capped(b, MAX_EXTENT / 4));
            let zero = self.terms.word(0);
            let end_of_b = self.terms.add(apart.low, b.extent);
            let around_a = Bounds {
                low: self.terms.binary(Binary::SMin, apart.low, zero),
                high: self.terms.binary(Binary::SMax, end_of_b, a.extent),
                least: apart.least.min(0),
                greatest: (a.limit as i64).max(apart.greatest + b.limit as i64),
                needs: joined(joined(a.needs, &b.needs), &apart.needs),
            };
            let offsets = self.between(around_a, self.terms.bits(a.start));
            Some(Range { start: self.terms.add(a.start, offsets.start), ..offsets })
        })
    }

    fn recurrence(&mut self, class: ClassId, bits: u8) -> Option<Range> {
        let recurrence = *self.iteration.recurrences.get(&class)?;
        if self.first_only.contains(&recurrence.owner) {
            let zero = self.terms.constant(0, Type::Int(bits));
            return Some(self.single(zero));
        }
        let [initial, current, next] =
            [recurrence.initial, recurrence.current, recurrence.next].map(|id| self.terms.integer(id));
        if let Some(range) = self.clamped(initial, current, next) {
            return Some(range);
        }
        let step = self.terms.subtract(next, current);
        let itself = self.terms.intern(Term::Recurrence(class), Type::Int(bits));
        if self.terms.linear(step).1.iter().any(|part| part.0 == itself) {
            // Not a walk: each iteration starts afresh, as in `at = (at + 1) & mask`.
            let moved = self.terms.subtract(next, initial);
            let zero = self.terms.constant(0, Type::Int(bits));
            return self.hull(&[zero, moved]);
        }
        let count = self.trips(recurrence.owner)?.repeats;
        if let Some(step) = self.terms.as_constant(step) {
            let start = self.terms.resize(count.start, bits, false);
            return Some(self.scaled(Range { start, ..count }, step));
        }
        let step = self.bounds(step, true)?;
        Some(self.walk(count, step, bits))
    }

    /// How far `current = min(current + step, limit)` can move. If it starts below the limit and no
    /// step goes back or wraps, it stays between its start and the limit.
    fn clamped(&mut self, initial: TermId, current: TermId, next: TermId) -> Option<Range> {
        let (a, b, signed) = self.terms.as_minimum(next)?;
        let (moved, limit) = if self.terms.is_invariant(a) { (b, a) } else { (a, b) };
        if !self.terms.is_invariant(limit) || !self.terms.is_invariant(initial) {
            return None;
        }
        let step = self.terms.subtract(moved, current);
        let step = self.bounds(step, true).filter(|step| step.least >= 0)?;
        let (ty, greatest) = (self.terms.ty(limit), type_limits(self.terms.bits(limit), signed).1);
        let last_safe = self.terms.constant((greatest - i128::from(step.greatest)) as i64, ty);
        let ordered = [(initial, limit), (limit, last_safe)];
        let needs =
            ordered.map(|(low, high)| self.terms.compare(Predicate::LessOrEqual { signed }, low, high));
        let (start, room) = (self.terms.constant(0, ty), self.terms.subtract(limit, initial));
        let extent = self.terms.resize(room, 64, false);
        let range = Range { start, extent, limit: u64::MAX, needs: joined(step.needs, &needs) };
        Some(self.capped(range, MAX_NUMBER as u64))
    }

    fn binary(&mut self, op: Binary, a: TermId, b: TermId) -> Option<Range> {
        let bits = self.terms.bits(a);
        let (varying, steady) = if self.terms.is_invariant(a) { (b, a) } else { (a, b) };
        let constant = self.terms.as_constant(b);
        let bounds = match op {
            Binary::Mul if self.terms.is_invariant(steady) => {
                let (range, step) = (self.range(varying)?, self.bounds(steady, true)?);
                let start = self.terms.binary(Binary::Mul, range.start, steady);
                let offsets = self.walk(range, step, bits);
                return Some(Range { start: self.terms.add(start, offsets.start), ..offsets });
            }
            // Rounding down to a multiple takes away at most the cleared bits.
            Binary::And if constant.is_some_and(|mask| (-MAX_FACTOR..0).contains(&mask)) => {
                let (range, cleared) = (self.range(a)?, self.fixed(-!constant?, 0));
                let cleared = self.between(cleared, bits);
                return Some(self.added(range, &cleared));
            }
            Binary::And => self.up_to(steady, 0)?,
            Binary::URem => self.up_to(b, 1)?,
            Binary::SRem => self.signed_remainder(a, b)?,
            Binary::Or | Binary::Xor => {
                let (a, b) = (self.bounds(a, false)?, self.bounds(b, false)?);
                let all_bits = (a.greatest.max(b.greatest) as u64 + 1).next_power_of_two() as i64 - 1;
                Bounds { needs: joined(a.needs, &b.needs), ..self.fixed(0, all_bits) }
            }
            Binary::LShr | Binary::AShr => {
                let by = constant.filter(|by| (0..i64::from(bits)).contains(by))?;
                let kept = i64::from(bits) - by;
                // The top bits of a hash: the input wraps, but few values are left.
                if op == Binary::LShr && kept <= 16 {
                    self.fixed(0, (1 << kept) - 1)
                } else {
                    let bounds = self.bounds(a, op == Binary::AShr)?;
                    self.mapped(bounds, Binary::AShr, by, |end| end >> by)
                }
            }
            Binary::UDiv | Binary::SDiv => {
                let by = constant.filter(|&by| by > 0)?;
                let bounds = self.bounds(a, op == Binary::SDiv)?;
                self.mapped(bounds, Binary::SDiv, by, |end| end / by)
            }
            Binary::UMin | Binary::UMax | Binary::SMin | Binary::SMax => self.extremum(op, a, b)?,
            _ => return None,
        };
        Some(self.between(bounds, bits))
    }

    /// From zero to `short_by` under the greatest value of `id`.
    fn up_to(&mut self, id: TermId, short_by: i64) -> Option<Bounds> {
        let top = self.bounds(id, false)?;
        let (low, high) = (self.terms.word(0), self.terms.offset(top.high, -short_by));
        Some(Bounds { low, high: self.terms.binary(Binary::SMax, high, low), least: 0, ..top })
    }

    fn signed_remainder(&mut self, a: TermId, b: TermId) -> Option<Bounds> {
        // Read as unsigned, a negative divisor is at least its own size.
        let size = self.up_to(b, 1)?;
        let floor = self.terms.scale(size.high, -1);
        let (low, needs) = match self.bounds(a, true) {
            Some(dividend) => {
                let lowest = self.terms.binary(Binary::SMin, dividend.low, size.low);
                (self.terms.binary(Binary::SMax, lowest, floor), joined(size.needs, &dividend.needs))
            }
            None => (floor, size.needs),
        };
        Some(Bounds { low, high: size.high, least: -size.greatest, greatest: size.greatest, needs })
    }

    /// Applies a rising function to both ends.
    fn mapped(&mut self, bounds: Bounds, op: Binary, by: i64, apply: impl Fn(i64) -> i64) -> Bounds {
        let by = self.terms.word(by);
        let [low, high] = [bounds.low, bounds.high].map(|end| self.terms.binary(op, end, by));
        Bounds {
            low,
            high,
            least: apply(bounds.least),
            greatest: apply(bounds.greatest),
            needs: bounds.needs,
        }
    }

    fn extremum(&mut self, op: Binary, a: TermId, b: TermId) -> Option<Bounds> {
        let signed = matches!(op, Binary::SMin | Binary::SMax);
        let (of_a, of_b) = match (self.bounds(a, signed), self.bounds(b, signed)) {
            (Some(of_a), Some(of_b)) => (of_a, of_b),
            (of_a, _) if op == Binary::UMin => return self.up_to(if of_a.is_some() { a } else { b }, 0),
            _ => return None,
        };
        let (side, pick): (_, fn(i64, i64) -> i64) = if matches!(op, Binary::SMin | Binary::UMin) {
            (Binary::SMin, i64::min)
        } else {
            (Binary::SMax, i64::max)
        };
        Some(Bounds {
            low: self.terms.binary(side, of_a.low, of_b.low),
            high: self.terms.binary(side, of_a.high, of_b.high),
            least: pick(of_a.least, of_b.least),
            greatest: pick(of_a.greatest, of_b.greatest),
            needs: joined(of_a.needs, &of_b.needs),
        })
    }
}
