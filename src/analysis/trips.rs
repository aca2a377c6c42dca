//! Bounds how often a loop repeats, from an exit test that every iteration makes.
//!
//! Say that the loop goes on while `a < b`, or while `a <= b`, for which `slack` is 1 and not 0. Let
//! `gap` be `b - a` at the first test, and let each iteration narrow it by `closing`. If neither side
//! wraps, the test holds in iteration `k` exactly when `k * closing < gap + slack`, so
//!
//! ```text
//! repeats = ceil((gap + slack) / closing) = (gap + closing + slack - 1) / closing
//! ```
//!
//! A side that rises by `step` is at most `b - 1 + slack` when the test last holds, and then takes one
//! more step. It cannot wrap if `b <= greatest - (step + slack - 1)`, which becomes a need.
//!
//! For `unsigned char i = 0; do ...; while ((i += 3) < n);` the first test sees 3. With `n` = 10 the gap
//! is 7, and `(7 + 3 - 1) / 3` = 3 back edges are taken, at 3, 6 and 9. The need is `n <= 253`: with
//! 254 or 255, a counter that stood at 253 would wrap to 0 and go on.
//!
//! For `a != b` wrapping does no harm, but `closing` must divide the gap, or the counter steps over it.

use super::fold::{Test, type_limits};
use super::range::{MAX_NUMBER, Range, Ranges, joined};
use super::term::{Join, Term, TermId};
use crate::ir::{Binary, BlockId, Cast, LoopId, Op, Predicate, Type};

/// Larger steps could overflow the arithmetic below, and no real loop has them.
pub const MAX_STEP: i64 = 1 << 29;

#[derive(Clone)]
pub struct Trips {
    /// From zero to the most back edges that one run takes.
    pub repeats: Range,
    /// Whether this test is the only way out, so that the bound is met.
    pub exact: bool,
    /// Whether the bound is the same in every iteration of the loops around it.
    pub regular: bool,
    /// The block that makes the test.
    pub exit: BlockId,
    /// The exact count, for a test that LLVM cannot count without knowing that it does not wrap.
    pub hidden_count: Option<TermId>,
}

/// A value that is `first + k * step` in iteration `k`, wrapping.
pub struct Motion {
    pub first: TermId,
    pub step: TermId,
    /// Narrower motions that were extended, which must not wrap for this one to be right.
    pub extended: Vec<(TermId, i64, bool)>,
}

impl Ranges<'_> {
    pub fn trips(&mut self, owner: LoopId) -> Option<Trips> {
        if let Some(known) = self.trips.get(&owner) {
            return known.clone();
        }
        self.trips.insert(owner, None);
        let found = self.trips_by_exit(owner).into_iter().next();
        self.trips.insert(owner, found.clone());
        found
    }

    /// The bound from each exit that gives one, the last exit first.
    pub fn trips_by_exit(&mut self, owner: LoopId) -> Vec<Trips> {
        let function = self.nest.function;
        let stays = |block: &BlockId| self.nest.loop_contains(owner, *block);
        let leaves = |block: &BlockId| stays(block) && !function.blocks[*block].successors.iter().all(stays);
        let exiting: Vec<BlockId> = self.nest.blocks.iter().copied().filter(leaves).collect();
        let bounds = exiting.iter().rev().filter_map(|&block| {
            let branch = function.terminator(block);
            let usable = matches!(branch.op, Op::Branch)
                && function.blocks[block].innermost_loop == Some(owner)
                && self.nest.runs_every_iteration(owner, block);
            if !usable {
                return None;
            }
            let condition = self.iteration.term(function, self.terms, branch.operands[0]);
            let trips =
                self.while_holds((owner, block), condition, stays(&function.blocks[block].successors[0]))?;
            let exact = trips.exact && exiting.len() == 1;
            Some(Trips { exact, hidden_count: trips.hidden_count.filter(|_| exact), ..trips })
        });
        bounds.collect()
    }

    /// The trips of a loop that goes on only while `condition` equals `wanted`.
    fn while_holds(&mut self, test: (LoopId, BlockId), condition: TermId, wanted: bool) -> Option<Trips> {
        self.terms.budget.spend(1);
        if self.terms.budget.is_spent() {
            return None;
        }
        match self.terms.test(condition, wanted)? {
            Test::Compare(Predicate::Equal, ..) => None,
            Test::Compare(predicate, a, b) => self.while_compared(test, predicate, a, b),
            Test::Both(parts, wanted) => {
                let trips = parts.into_iter().find_map(|part| self.while_holds(test, part, wanted))?;
                Some(Trips { exact: false, ..trips })
            }
        }
    }

    fn while_compared(
        &mut self,
        (owner, exit): (LoopId, BlockId),
        predicate: Predicate,
        a: TermId,
        b: TermId,
    ) -> Option<Trips> {
        let (a, b) = (self.motion(owner, a)?, self.motion(owner, b)?);
        let mut gap = self.terms.subtract(b.first, a.first);
        let mut closing = self.terms.subtract(a.step, b.step);
        let mut needs = Vec::new();
        let mut starts = None;
        let slack = i64::from(matches!(predicate, Predicate::LessOrEqual { .. }));
        if let Predicate::Less { signed } | Predicate::LessOrEqual { signed } = predicate {
            starts = Some(self.terms.compare(Predicate::LessOrEqual { signed }, a.first, b.first));
            needs.extend(self.stops_before_wrapping(&a, b.first, 1, slack, signed)?);
            needs.extend(self.stops_before_wrapping(&b, a.first, -1, slack, signed)?);
        } else {
            if self.terms.as_constant(closing)? < 0 {
                (gap, closing) = (self.terms.scale(gap, -1), self.terms.scale(closing, -1));
            }
            // A counter that steps over its end goes on.
            let remainder = self.terms.binary(Binary::URem, gap, closing);
            needs.push(self.terms.is_invariant(remainder).then(|| self.terms.within(remainder, 0, 0))?);
        }
        let (stride, regular) = (self.terms.as_constant(closing), self.terms.is_invariant(gap));
        let starts = starts.filter(|&starts| self.terms.is_invariant(starts));
        // If the test fails at once, the gap wraps. That is still a bound, but its ranges meet everything.
        // A loop of one iteration does this unless it counts by ones up to a strict end.
        let may_overshoot = stride != Some(1) || slack > 0;
        if let Some(starts) = starts.filter(|&starts| may_overshoot && !self.terms.is_true(starts)) {
            let closed = self.terms.constant(0, self.terms.ty(gap));
            gap = self.terms.choice(&[gap, closed], |arms| Term::Select(starts, arms[0], arms[1]));
        }
        let gap = self.range(gap).map(|range| self.unwrapped(range, false))?;
        let (closing, one) = (self.terms.resize(closing, 64, true), self.terms.word(1));
        needs.push(self.terms.within(closing, 1, MAX_STEP));
        let divisor = self.terms.binary(Binary::SMax, closing, one);
        let rounded_up = self.terms.add(gap.high, divisor);
        let rounded_up = self.terms.offset(rounded_up, slack - 1);
        let mut repeats = Range {
            start: self.terms.word(0),
            extent: self.terms.binary(Binary::UDiv, rounded_up, divisor),
            limit: (gap.greatest.min(MAX_NUMBER) + 1) as u64,
            needs: joined(needs, &gap.needs),
        };
        for (first, step, signed) in a.extended.into_iter().chain(b.extended) {
            let start = self.terms.constant(0, self.terms.ty(first));
            let (from, moved) = (self.range(first)?, self.scaled(Range { start, ..repeats.clone() }, step));
            let visited = self.added(from, &moved);
            repeats.needs = self.unwrapped(visited, signed).needs;
        }
        let possible = !repeats.needs.iter().any(|&need| self.terms.is_false(need));
        let hidden_count = starts.filter(|_| stride != Some(1) && regular).map(|starts| {
            self.terms.choice(&[repeats.extent, repeats.start], |arms| Term::Select(starts, arms[0], arms[1]))
        });
        possible.then_some(Trips { repeats, exact: true, regular, exit, hidden_count })
    }

    /// The conditions under which `mover` heads in `direction` or rests, and its last step, the one
    /// past `end`, stays within its type.
    fn stops_before_wrapping(
        &mut self,
        mover: &Motion,
        end: TermId,
        direction: i64,
        slack: i64,
        signed: bool,
    ) -> Option<Vec<TermId>> {
        let ty = self.terms.ty(end);
        let (least, greatest) = type_limits(self.terms.bits(end), signed);
        let stride = self.terms.scale(mover.step, direction);
        if self.terms.as_constant(stride).is_some_and(|stride| stride == 0 || (stride == 1 && slack == 0)) {
            return Some(Vec::new());
        }
        if !self.terms.is_invariant(end) {
            return None;
        }
        let wide_stride = self.terms.resize(stride, 64, true);
        let overshoot = self.terms.offset(stride, slack - 1);
        let edge = self.terms.constant(if direction > 0 { greatest } else { least } as i64, ty);
        let last_safe = self.terms.add_scaled(edge, overshoot, -direction);
        let (lower, upper) = if direction > 0 { (end, last_safe) } else { (last_safe, end) };
        Some(vec![
            self.terms.within(wide_stride, 1, MAX_STEP),
            self.terms.compare(Predicate::LessOrEqual { signed }, lower, upper),
        ])
    }

    pub fn steps_evenly(&mut self, owner: LoopId, id: TermId) -> bool {
        let id = self.terms.integer(id);
        self.motion(owner, id).is_some()
    }

    pub fn motion(&mut self, owner: LoopId, id: TermId) -> Option<Motion> {
        if self.terms.budget.is_spent() {
            return None;
        }
        let bits = self.terms.bits(id);
        let zero = self.terms.constant(0, Type::Int(bits));
        if self.rests_during(owner, id) {
            return Some(Motion { first: id, step: zero, extended: Vec::new() });
        }
        match self.terms.get(id).clone() {
            Term::Sum(constant, parts) => {
                let start =
                    Motion { first: self.terms.offset(zero, constant), step: zero, extended: Vec::new() };
                parts.into_iter().try_fold(start, |mut total, (part, factor)| {
                    let part = self.motion(owner, part)?;
                    total.first = self.terms.add_scaled(total.first, part.first, factor);
                    total.step = self.terms.add_scaled(total.step, part.step, factor);
                    total.extended.extend(part.extended);
                    Some(total)
                })
            }
            Term::Recurrence(class) => {
                let recurrence =
                    self.iteration.recurrences.get(&class).filter(|found| found.owner == owner)?;
                let [current, next] = [recurrence.current, recurrence.next].map(|id| self.terms.integer(id));
                let step = self.terms.subtract(next, current);
                self.terms.is_invariant(step).then_some(Motion { first: zero, step, extended: Vec::new() })
            }
            Term::Cast(cast @ (Cast::Trunc | Cast::SExt | Cast::ZExt), inner) => {
                let Motion { first, step, mut extended } = self.motion(owner, inner)?;
                if cast != Cast::Trunc {
                    extended.push((first, self.terms.as_constant(step)?, cast == Cast::SExt));
                }
                Some(Motion {
                    first: self.terms.resize(first, bits, cast == Cast::SExt),
                    step: self.terms.resize(step, bits, true),
                    extended,
                })
            }
            _ => None,
        }
    }

    /// Whether a term keeps its value throughout one run of `owner`.
    fn rests_during(&self, owner: LoopId, id: TermId) -> bool {
        let function = self.nest.function;
        let outside = |block: BlockId| !function.loop_contains(owner, block);
        self.terms.is_invariant(id)
            || self.terms.reachable([id]).into_iter().all(|part| match *self.terms.get(part) {
                Term::Recurrence(class) => self
                    .iteration
                    .recurrences
                    .get(&class)
                    .is_some_and(|found| outside(function.loops[found.owner].header)),
                Term::Opaque(value) => function.values[value].block.is_some_and(outside),
                Term::Merge(Join::Entries(block), _) => outside(block),
                Term::Merge(Join::Latches(_), _) => false,
                _ => true,
            })
    }
}
