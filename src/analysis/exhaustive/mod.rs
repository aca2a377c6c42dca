//! Checks trip counts and ranges against running small loops on every pair of 8-bit inputs.

mod guard;
mod subject;

use super::budget::Budget;
use super::iteration::{Assumptions, Iteration};
use super::nest::Nest;
use super::range::{Range, Ranges};
use super::term::{TermId, Terms};
use crate::ir::machine::truncated;
use crate::ir::{Binary, Binary::*, Cast, EntityRef, LoopId, Predicate};
use guard::Guard;
use subject::{Expression, Expression::*, Subject};

const SIGNED_LESS: Predicate = Predicate::Less { signed: true };
const UNSIGNED_LESS: Predicate = Predicate::Less { signed: false };

/// How often a claim was put to the test, so that refusing everything does not pass.
#[derive(Debug, Default)]
struct Coverage {
    /// Runs of several iterations for which the guard held.
    bounded: usize,
    exact: usize,
    hidden: usize,
    /// Runs for which the guard failed.
    refused: usize,
}

/// Gives `ask` the analysis of the subject, and the term of its watched value.
fn analyse<T>(subject: &Subject, ask: impl FnOnce(&mut Ranges, TermId) -> T) -> (Terms, T) {
    let (function, watched) = subject.function();
    let nest = Nest::new(&function, LoopId::new(0), &Budget::default()).unwrap();
    let mut terms = Terms::default();
    let iteration = Iteration::evaluate(&nest, &mut terms, &mut Assumptions::default()).unwrap();
    let watched = iteration.term(&function, &mut terms, watched);
    let answer = ask(&mut Ranges::new(&nest, &iteration, &mut terms, Vec::new()), watched);
    (terms, answer)
}

fn parts(range: &Range) -> impl Iterator<Item = TermId> {
    [range.start, range.extent].into_iter().chain(range.needs.iter().copied())
}

fn check_trips(subject: &Subject, coverage: &mut Coverage) {
    let (terms, Some(trips)) = analyse(subject, |ranges, _| ranges.trips(LoopId::new(0))) else { return };
    let mut guard = Guard::new(&terms, subject, parts(&trips.repeats).chain(trips.hidden_count));
    subject.for_each_run(|run| {
        guard.evaluate(run.inputs);
        if !guard.holds(&trips.repeats.needs) {
            coverage.refused += 1;
            return;
        }
        let place = || format!("{subject:?} on {:?}", run.inputs);
        let repeats = run.repeats().unwrap_or_else(|| panic!("endless: {}", place()));
        let bound = guard.value(trips.repeats.extent);
        assert!(repeats <= bound && bound <= trips.repeats.limit, "{repeats} against {bound}: {}", place());
        // The bound of a test that fails at once may be too high.
        let is_exact = trips.exact && repeats > 0;
        assert!(!is_exact || repeats == bound, "{repeats} is not exactly {bound}: {}", place());
        assert!(
            trips.hidden_count.is_none_or(|count| guard.value(count) == repeats),
            "hidden count: {}",
            place()
        );
        if repeats > 1 {
            coverage.bounded += 1;
            coverage.exact += usize::from(is_exact);
            coverage.hidden += usize::from(trips.hidden_count.is_some());
        }
    });
}

fn check_range(subject: &Subject, coverage: &mut Coverage) {
    let (terms, Some(range)) = analyse(subject, |ranges, watched| ranges.range(watched)) else { return };
    let (mut guard, bits) = (Guard::new(&terms, subject, parts(&range)), subject.watched.bits());
    subject.for_each_run(|run| {
        guard.evaluate(run.inputs);
        if !guard.holds(&range.needs) {
            coverage.refused += 1;
            return;
        }
        let (start, extent) = (guard.value(range.start), guard.value(range.extent));
        let furthest =
            run.watched().map(|value| truncated(value.wrapping_sub(start), bits)).max().unwrap_or(0);
        assert!(
            furthest <= extent && extent <= range.limit,
            "{furthest} past {start}, against {extent}: {subject:?} on {:?}",
            run.inputs
        );
        // A range of all 256 values says nothing.
        if furthest > 1 && extent < 255 {
            coverage.bounded += 1;
            coverage.exact += usize::from(furthest == extent);
        }
    });
}

#[test]
fn trip_counts_hold_for_all_bytes() {
    let mut coverage = Coverage::default();
    let step = |by| Counter(8).binary(Add, Int(by, 8));
    let orders = [false, true].map(|signed| [Predicate::Less { signed }, Predicate::LessOrEqual { signed }]);
    for &predicate in orders.as_flattened().iter().chain(&[Predicate::NotEqual, Predicate::Equal]) {
        let mut check = |next: &Expression, a: Expression, b: Expression, stays_when| {
            let test = a.compare(predicate, b);
            check_trips(
                &Subject { next: next.clone(), test, stays_when, watched: Counter(8) },
                &mut coverage,
            );
        };
        for widening in [None, Some(Cast::ZExt), Some(Cast::SExt)] {
            let [counter, given] = [Counter(8), Given(8)].map(|narrow| narrow.widened(widening));
            for stays_when in [true, false] {
                for by in [1, 3, 127, -1, -2, -128] {
                    check(&step(by), counter.clone(), given.clone(), stays_when);
                }
                // Rotated loops test the next value, and have the counter on either side.
                for next in [step(2), step(-3)] {
                    check(&next, given.clone(), next.clone().widened(widening), stays_when);
                }
            }
        }
        for stays_when in [true, false] {
            check(&Counter(8).binary(Add, Given(8)), Counter(8), Int(100, 8), stays_when);
            check(&Counter(8).binary(Sub, Given(8)), Counter(8), Int(-100, 8), stays_when);
            // Two counters that approach each other.
            check(&step(1), Counter(8), Given(8).binary(Sub, Counter(8)), stays_when);
        }
    }
    let test =
        Counter(8).compare(UNSIGNED_LESS, Given(8)).binary(And, Counter(8).compare(SIGNED_LESS, Int(50, 8)));
    check_trips(&Subject { next: step(3), test, stays_when: true, watched: Counter(8) }, &mut coverage);

    println!("{coverage:?}");
    assert!(
        [coverage.exact, coverage.hidden, coverage.refused].iter().all(|&runs| runs > 100_000),
        "{coverage:?}"
    );
    assert!(coverage.bounded > coverage.exact, "{coverage:?}");
}

#[test]
fn ranges_hold_for_all_bytes() {
    const OPERATIONS: [Binary; 17] =
        [Add, Sub, Mul, Shl, LShr, AShr, And, Or, Xor, UDiv, SDiv, URem, SRem, UMin, UMax, SMin, SMax];
    let mut coverage = Coverage::default();
    // A byte that may wrap is bounded by its type alone, so it takes a ninth bit to reach the other rules.
    for (bits, widening) in [(8, None), (9, None), (9, Some(Cast::ZExt)), (9, Some(Cast::SExt))] {
        let step = |by| Counter(bits).binary(Add, Int(by, bits));
        let [counter, given] = [Counter(bits), Given(bits)].map(|narrow| narrow.widened(widening));
        let constant = |value| Int(value, counter.bits());
        let mut check = |next: Expression, test: Expression, watched: Expression| {
            check_range(&Subject { next, test, stays_when: true, watched }, &mut coverage);
        };
        for operation in OPERATIONS {
            let with = |operand| counter.clone().binary(operation, operand);
            // Every interval of the counter with two operands, then every operand as it falls to a fixed end.
            check(step(1), Counter(bits).compare(SIGNED_LESS, Given(bits)), with(constant(3)));
            check(step(5), Counter(bits).compare(UNSIGNED_LESS, Given(bits)), with(constant(-4)));
            check(step(-7), Int(-100, bits).compare(SIGNED_LESS, Counter(bits)), with(given.clone()));
        }
        let is_odd = Counter(bits).binary(And, Int(1, bits)).compare(Predicate::NotEqual, Int(0, bits));
        let choice = Select(Box::new([is_odd, counter.clone(), given.clone().binary(Sub, counter.clone())]));
        check(step(3), Counter(bits).compare(UNSIGNED_LESS, Int(200, bits)), choice);
        check(
            Counter(bits).binary(Add, Given(bits)),
            Counter(bits).compare(UNSIGNED_LESS, Int(200, bits)),
            counter.clone(),
        );
        check(
            step(1).binary(And, Given(bits)),
            Counter(bits).compare(Predicate::NotEqual, Int(9, bits)),
            counter.clone(),
        );
        let narrowed = counter.clone().binary(Mul, constant(3)).narrowed().widened(Some(Cast::SExt));
        check(step(2), Counter(bits).compare(UNSIGNED_LESS, Given(bits)), narrowed);
    }
    println!("{coverage:?}");
    assert!(
        [coverage.bounded, coverage.exact, coverage.refused].iter().all(|&runs| runs > 100_000),
        "{coverage:?}"
    );
}
