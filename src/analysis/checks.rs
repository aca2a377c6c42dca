//! The bytes that an access covers, and the tests that two such spans do not meet.

use super::range::{Ranges, joined};
use super::term::{TermId, Terms};
use super::version::{Bytes, Layout, RangePair};
use crate::ir::{Effect, Op, Predicate, ValueId};

/// Neighbouring fields or elements share one test if no more than this lies between them.
const MAX_GAP: i64 = 64;
/// A gap this narrow between two fields is taken for padding.
const MAX_PADDING: i64 = 7;
/// A span this long was bounded only by a 32-bit type, and would cover most of the heap.
const MAX_FIXED_LENGTH: i64 = 1 << 28;

/// What an access covers over a whole run.
#[derive(Clone, Debug)]
pub struct Span {
    pub access: ValueId,
    bytes: Bytes,
    pub needs: Vec<TermId>,
    /// Whether the loop is sure to touch all of it, but for padding.
    is_whole: bool,
}

/// Which of an instruction's pointers is meant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operand {
    pub instruction: ValueId,
    pub index: usize,
}

impl Span {
    pub fn of(ranges: &mut Ranges, operand: Operand) -> Option<Span> {
        let function = ranges.nest.function;
        let value = &function.values[operand.instruction];
        let pointer = *value.operands.get(operand.index)?;
        let size = match (value.effect, &function.values[pointer].op) {
            (Effect::Load { bytes } | Effect::Store { bytes }, _)
            | (Effect::Lifetime, &Op::Alloca { bytes }) => {
                ranges.fixed(0, i64::try_from(bytes).ok().filter(|&bytes| bytes < MAX_FIXED_LENGTH)?)
            }
            (Effect::Fill | Effect::Copy, _) => {
                let length = ranges.iteration.term(function, ranges.terms, value.operands[2]);
                ranges.bounds(length, false)?
            }
            _ => return None,
        };
        let address = ranges.iteration.term(function, ranges.terms, pointer);
        let range = ranges.range(address)?;
        let length = ranges.terms.add(range.extent, size.high);
        let span = Span::new(
            ranges.terms,
            operand.instruction,
            range.start,
            length,
            joined(range.needs, &size.needs),
        )?;
        Some(Span { is_whole: leaves_no_gap(ranges, address, value.effect), ..span })
    }

    pub fn new(
        terms: &mut Terms,
        access: ValueId,
        start: TermId,
        length: TermId,
        needs: Vec<TermId>,
    ) -> Option<Span> {
        let start = terms.integer(start);
        let ((base, from), (extent, fixed)) = (terms.split_constant(start), terms.split_constant(length));
        let modest = fixed.unsigned_abs() < MAX_FIXED_LENGTH as u64 && from.unsigned_abs() < 1 << 48;
        modest.then(|| Span {
            access,
            bytes: Bytes { base, extent, from, to: from + fixed },
            needs,
            is_whole: false,
        })
    }

    /// The condition that no byte lies in both spans, valid even where addresses wrap.
    pub fn misses(&self, other: &Span, terms: &mut Terms) -> TermId {
        // They meet exactly when our last byte is at most both lengths, less two, past their first.
        let (ours, theirs) = (self.bytes, other.bytes);
        let our_end = terms.add(ours.base, ours.extent);
        let past = terms.subtract(our_end, theirs.base);
        let past = terms.offset(past, ours.to - 1 - theirs.from);
        let reach = terms.add(ours.extent, theirs.extent);
        let reach = terms.offset(reach, (ours.to - ours.from) + (theirs.to - theirs.from) - 2);
        terms.compare(Predicate::Less { signed: false }, reach, past)
    }

    pub fn paired_with(&self, other: &Span, terms: &mut Terms) -> RangePair {
        let (ours, theirs) = (self.bytes, other.bytes);
        let is_field = |own: Bytes| {
            terms.as_constant(own.extent).is_some()
                && own.to - own.from <= MAX_GAP
                && terms.linear(own.base).1.len() <= 1
        };
        let layout = match ours.from.abs_diff(theirs.from) <= MAX_GAP as u64 {
            _ if is_field(ours) || is_field(theirs) => Layout::Field,
            true if ours.base == theirs.base => Layout::Neighbours,
            true => Layout::Other,
            false => Layout::Distant,
        };
        RangePair {
            first: self.access,
            second: other.access,
            misses: self.misses(other, terms),
            layout,
            is_exact: self.is_whole && other.is_whole,
            ranges: [ours, theirs],
        }
    }

    /// All that must be computed to test it.
    pub fn terms(&self) -> impl Iterator<Item = TermId> {
        [self.bytes.base, self.bytes.extent].into_iter().chain(self.needs.iter().copied())
    }

    pub fn is_same(&self, other: &Span) -> bool {
        let (ours, theirs) = (self.bytes, other.bytes);
        (ours.base, ours.extent, ours.from) == (theirs.base, theirs.extent, theirs.from)
    }

    pub fn is_beside(&self, other: &Span) -> bool {
        let (ours, theirs) = (self.bytes, other.bytes);
        (ours.base, ours.extent) == (theirs.base, theirs.extent)
            && ours.from <= theirs.to + MAX_GAP
            && theirs.from <= ours.to + MAX_GAP
    }

    fn absorb(&mut self, other: &Span) {
        let (ours, theirs) = (&mut self.bytes, other.bytes);
        self.is_whole &= other.is_whole && ours.from.max(theirs.from) - ours.to.min(theirs.to) <= MAX_PADDING;
        (ours.from, ours.to) = (ours.from.min(theirs.from), ours.to.max(theirs.to));
    }
}

fn leaves_no_gap(ranges: &mut Ranges, address: TermId, effect: Effect) -> bool {
    let (root, address) = (ranges.nest.root, ranges.terms.integer(address));
    let step = (ranges.nest.blocks.len() == 1 && ranges.trips(root).is_some_and(|trips| trips.exact))
        .then(|| ranges.motion(root, address).and_then(|motion| ranges.terms.as_constant(motion.step)));
    step.flatten().zip(effect.access_bytes()).is_some_and(|(step, bytes)| step.unsigned_abs() <= bytes)
}

/// Collects pairs of spans that must not meet into few tests.
#[derive(Clone, Default)]
pub struct Checks {
    pairs: Vec<(Span, Span)>,
    needs: Vec<TermId>,
}

impl Checks {
    pub fn require(&mut self, a: Span, b: Span, terms: &mut Terms) {
        self.needs = joined(joined(std::mem::take(&mut self.needs), &a.needs), &b.needs);
        let misses = a.misses(&b, terms);
        if terms.is_true(misses) {
            return;
        }
        // Within one object, widening a span could make it reach the other.
        let may_widen = a.bytes.base != b.bytes.base;
        for (first, second) in self.pairs.iter_mut().filter(|_| may_widen) {
            for (a, b) in [(&a, &b), (&b, &a)] {
                if first.is_beside(a) && second.is_beside(b) {
                    first.absorb(a);
                    second.absorb(b);
                    return;
                }
            }
        }
        self.pairs.push((a, b));
    }

    pub fn count(&self) -> usize {
        self.pairs.len()
    }

    /// The conditions that the spans rest on, and one test for each pair.
    pub fn finish(mut self, terms: &mut Terms) -> (Vec<TermId>, Vec<RangePair>) {
        let mut pairs: Vec<RangePair> = Vec::new();
        for (first, second) in &self.pairs {
            let pair = first.paired_with(second, terms);
            if pairs.iter().all(|known| known.misses != pair.misses) {
                pairs.push(pair);
            }
        }
        self.needs.retain(|&need| !terms.is_true(need));
        (self.needs, pairs)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_test_agrees_with_comparing_bytes() {
        let mut terms = Terms::default();
        for (a_start, a_length, b_length) in
            (-9..9).flat_map(|start| (1..5).flat_map(move |a| (1..5).map(move |b| (start, a, b))))
        {
            let mut span = |start, length| {
                let (start, length) = (terms.word(start), terms.word(length));
                Span::new(&mut terms, ValueId::from_u32(0), start, length, Vec::new()).unwrap()
            };
            let (a, b) = (span(a_start, a_length), span(0, b_length));
            let misses = a.misses(&b, &mut terms);
            assert_eq!(terms.is_true(misses), a_start + a_length <= 0 || a_start >= b_length);
        }
    }
}
