//! Counts the iterations that are sure to come before a rare path, so that the copy need not test
//! for it and can be vectorised.
//!
//! `trips.rs` gives the most iterations that a loop can run. This gives the fewest: a test that holds
//! at first, across a `gap` that narrows by `closing`, still holds while
//! `k * closing <= gap + slack - 1`. Until then both sides lie within the gap, so neither has wrapped.
//! A count that is too low is safe, since the original takes over where the copy stops.

use super::fold::{Test, type_limits};
use super::range::{MAX_NUMBER, Range, Ranges};
use super::rare;
use super::term::{Term, TermId, Terms};
use super::trips::{MAX_STEP, Motion, Trips};
use super::version::CountedRun;
use crate::ir::{Binary, Edge, Predicate};

/// For how long a branch stays in the loop: while all the conditions hold, and for the least count.
#[derive(Default)]
struct Stay {
    conditions: Vec<TermId>,
    counts: Vec<TermId>,
}

/// The branches that the copy of a re-entered loop need not test.
#[derive(Default)]
pub struct Decided {
    /// What the guard must test instead.
    pub needs: Vec<TermId>,
    pub edges: Vec<Edge>,
    pub run: Option<CountedRun>,
}

/// If there is a run, `ranges` is from now on about one run.
pub fn plan(ranges: &mut Ranges) -> Decided {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    let is_rare = |edge: Edge| nest.rare_exits().any(|rare| rare == edge);
    let (mut decided, mut counted, mut exact) = (Decided::default(), Vec::new(), true);
    for exit in nest.exits() {
        match (stay(ranges, exit), function.opposite(exit)) {
            (Some(stay), Some(onward)) if stay.counts.is_empty() && is_rare(exit) => {
                decided.needs.extend(stay.conditions);
                decided.edges.push(onward);
            }
            (Some(stay), Some(onward)) if !stay.counts.is_empty() => counted.push((exit, onward, stay)),
            _ => exact = false,
        }
    }
    // With nothing rare to count, a run still makes a plain loop of one whose rare branches are gone.
    if counted.is_empty() || (decided.edges.is_empty() && !counted.iter().any(|found| is_rare(found.0))) {
        return decided;
    }
    let (mut iterations, mut latch) = (ranges.terms.word(MAX_NUMBER), None);
    for (exit, onward, stay) in counted {
        // The iteration that leaves at the latch is whole, so it belongs to the run.
        let is_latch = nest.only_latch(nest.root) == Some(exit.from);
        if is_latch {
            latch = Some(exit.from);
        } else {
            decided.edges.push(onward);
        }
        decided.needs.extend(stay.conditions);
        for count in stay.counts {
            let count = ranges.terms.offset(count, is_latch.into());
            iterations = ranges.terms.binary(Binary::UMin, iterations, count);
        }
    }
    let (zero, one) = (ranges.terms.word(0), ranges.terms.word(1));
    let at_least_one = ranges.terms.binary(Binary::UMax, iterations, one);
    let extent = ranges.terms.offset(at_least_one, -1);
    let trips = Trips {
        repeats: Range { start: zero, extent, limit: MAX_NUMBER as u64, needs: Vec::new() },
        exact,
        regular: true,
        exit: nest.header(),
        hidden_count: None,
    };
    ranges.trips.insert(nest.root, Some(trips));
    Decided { run: Some(CountedRun { iterations, latch }), ..decided }
}

/// Only for a test that every iteration makes. After any other, the original might go on for long.
fn stay(ranges: &mut Ranges, exit: Edge) -> Option<Stay> {
    let (nest, function) = (ranges.nest, ranges.nest.function);
    if rare::is_never_taken(function, exit) {
        return Some(Stay::default());
    }
    let (condition, leaves_when) = function.condition_of(exit)?;
    let condition = ranges.iteration.term(function, ranges.terms, condition);
    let mut stay = Stay::default();
    add_test(ranges, condition, !leaves_when, &mut stay)?;
    let is_known = stay.counts.iter().all(|&count| ranges.terms.is_invariant(count));
    (is_known && nest.runs_every_iteration(nest.root, exit.from)).then_some(stay)
}

fn add_test(ranges: &mut Ranges, condition: TermId, wanted: bool, stay: &mut Stay) -> Option<()> {
    ranges.terms.budget.spend(1);
    if ranges.terms.is_invariant(condition) {
        stay.conditions.push(ranges.terms.is(condition, wanted));
        return Some(());
    }
    match ranges.terms.test(condition, wanted).filter(|_| !ranges.terms.budget.is_spent())? {
        Test::Both(parts, wanted) => {
            parts.into_iter().try_for_each(|part| add_test(ranges, part, wanted, stay))
        }
        Test::Compare(predicate, a, b) => {
            let (a, b) = (ranges.motion(ranges.nest.root, a)?, ranges.motion(ranges.nest.root, b)?);
            stay.counts.extend(safe_counts(ranges.terms, predicate, a, b)?);
            Some(())
        }
    }
}

/// The comparison holds for at least the least of these numbers of iterations.
fn safe_counts(terms: &mut Terms, predicate: Predicate, a: Motion, b: Motion) -> Option<Vec<TermId>> {
    let modest = |step: TermId| terms.as_constant(step).filter(|step| step.unsigned_abs() <= MAX_STEP as u64);
    let (rise, fall) = (modest(a.step)?, -modest(b.step)?);
    let closing = rise + fall;
    let gap = match predicate {
        Predicate::Equal => return None,
        _ if closing == 0 => return None,
        Predicate::NotEqual if closing < 0 => terms.subtract(a.first, b.first),
        Predicate::NotEqual => terms.subtract(b.first, a.first),
        _ if rise < 0 || fall < 0 => return None,
        _ => terms.subtract(b.first, a.first),
    };
    let slack = i64::from(matches!(predicate, Predicate::LessOrEqual { .. }));
    let (room, holds) = (terms.offset(gap, slack - 1), terms.compare(predicate, a.first, b.first));
    let (mut counts, mut rooms) = (Vec::new(), Vec::new());
    if predicate == Predicate::NotEqual && closing.abs() == 1 {
        counts.push(terms.resize(gap, 64, false));
    } else {
        rooms.push((room, closing));
    }
    // A value that was extended moves evenly only until its narrow type wraps.
    for (first, step, signed) in a.extended.into_iter().chain(b.extended).filter(|found| found.1 != 0) {
        let (least, greatest) = type_limits(terms.bits(first), signed);
        let edge = terms.constant(if step > 0 { greatest } else { least } as i64, terms.ty(first));
        rooms.push((if step > 0 { terms.subtract(edge, first) } else { terms.subtract(first, edge) }, step));
    }
    for (room, step) in rooms {
        let (room, step, none) =
            (terms.resize(room, 64, false), terms.word(step.checked_abs()?), terms.word(0));
        let further = terms.binary(Binary::UDiv, room, step);
        let count = terms.offset(further, 1);
        counts.push(terms.choice(&[count, none], |arms| Term::Select(holds, arms[0], arms[1])));
    }
    Some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Type;

    /// The count for a byte that moves by `step` from `first`, against `end`. It is compared at the
    /// width `bits`, extended as `signed` says.
    fn count(predicate: Predicate, [first, step, end]: [i64; 3], bits: u8, signed: bool) -> Option<i64> {
        let mut terms = Terms::default();
        let narrow = terms.constant(first, Type::Int(8));
        let [step_term, end, rest] = [step, end, 0].map(|value| terms.constant(value, Type::Int(bits)));
        let extended = Vec::from_iter((bits > 8).then_some((narrow, step, signed)));
        let mover = Motion { first: terms.resize(narrow, bits, signed), step: step_term, extended };
        let end = Motion { first: end, step: rest, extended: Vec::new() };
        let (a, b) = if step > 0 { (mover, end) } else { (end, mover) };
        let counts = safe_counts(&mut terms, predicate, a, b)?;
        let value = |count: TermId| match *terms.get(count) {
            Term::Select(holds, yes, no) => terms.as_constant(if terms.is_true(holds) { yes } else { no }),
            _ => terms.as_constant(count),
        };
        counts.into_iter().map(value).min()?
    }

    #[test]
    fn a_run_stops_before_its_test_fails_and_seldom_sooner() {
        let (mut exact, mut all) = (0, 0);
        for (bits, signed) in [(8, false), (8, true), (16, false), (16, true)] {
            let read = |byte: i64| if signed { i64::from(byte as i8) } else { i64::from(byte as u8) };
            for predicate in
                [Predicate::NotEqual, Predicate::Less { signed }, Predicate::LessOrEqual { signed }]
            {
                let steps = [1, 3, 127, -1, -2, -128];
                for (first, step) in (0..256).step_by(5).flat_map(|first| steps.map(|step| (first, step))) {
                    for end in (-300..300).step_by(7).map(|end| {
                        if bits == 8 {
                            read(end)
                        } else if signed {
                            end
                        } else {
                            end.abs()
                        }
                    }) {
                        let holds = |iteration: i64| {
                            let gap = (end - read(first + iteration * step)) * step.signum();
                            match predicate {
                                Predicate::NotEqual => gap != 0,
                                Predicate::Less { .. } => gap > 0,
                                _ => gap >= 0,
                            }
                        };
                        let found = count(predicate, [first, step, end], bits, signed).unwrap();
                        assert!((0..found).all(holds), "{predicate:?} {bits} {first} {step} {end}: {found}");
                        exact += usize::from(!holds(found));
                        all += 1;
                    }
                }
            }
        }
        assert!(2 * exact > all, "{exact} of {all}");
    }
}
