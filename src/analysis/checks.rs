//! The bytes that an access covers, and the tests that two such spans do not meet.

use super::range::{Ranges, joined};
use super::site::{Bytes, Layout, RangePair};
use super::term::{TermId, Terms};
use crate::ir::{Effect, Op, Predicate, ValueId};

/// Neighbouring fields or elements share one test if no more than this lies between them.
const MAX_GAP: i64 = 64;
/// A gap this narrow between two fields is taken for padding.
const MAX_PADDING: i64 = 7;
/// A span this long was bounded only by a 32-bit type, and would cover most of the heap.
const MAX_FIXED_LENGTH: i64 = 1 << 28;

/// The bytes from `base + from` up to, but not including, `base + extent + to`.
#[derive(Clone, Debug)]
pub struct Span {
    pub access: ValueId,
    base: TermId,
    extent: TermId,
    from: i64,
    to: i64,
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
        modest.then(|| Span { access, base, extent, from, to: from + fixed, needs, is_whole: false })
    }

    /// The condition that no byte lies in both spans, valid even where addresses wrap.
    pub fn misses(&self, other: &Span, terms: &mut Terms) -> TermId {
        // They meet exactly when our last byte is at most both lengths, less two, past their first.
        let our_end = terms.add(self.base, self.extent);
        let past = terms.subtract(our_end, other.base);
        let past = terms.offset(past, self.to - 1 - other.from);
        let reach = terms.add(self.extent, other.extent);
        let reach = terms.offset(reach, (self.to - self.from) + (other.to - other.from) - 2);
        terms.compare(Predicate::Less { signed: false }, reach, past)
    }

    pub fn paired_with(&self, other: &Span, terms: &mut Terms) -> RangePair {
        let is_field = |span: &Span| {
            terms.as_constant(span.extent).is_some()
                && span.to - span.from <= MAX_GAP
                && terms.linear(span.base).1.len() <= 1
        };
        let layout = match self.from.abs_diff(other.from) <= MAX_GAP as u64 {
            _ if is_field(self) || is_field(other) => Layout::Field,
            true if self.base == other.base => Layout::Neighbours,
            true => Layout::Other,
            false => Layout::Distant,
        };
        RangePair {
            first: self.access,
            second: other.access,
            misses: self.misses(other, terms),
            layout,
            is_exact: self.is_whole && other.is_whole,
            ranges: [self, other].map(|&Span { base, extent, from, to, .. }| Bytes {
                base,
                extent,
                from,
                to,
            }),
        }
    }

    /// All that must be computed to test it.
    pub fn terms(&self) -> impl Iterator<Item = TermId> {
        [self.base, self.extent].into_iter().chain(self.needs.iter().copied())
    }

    pub fn is_same(&self, other: &Span) -> bool {
        (self.base, self.extent, self.from) == (other.base, other.extent, other.from)
    }

    pub fn is_beside(&self, other: &Span) -> bool {
        (self.base, self.extent) == (other.base, other.extent)
            && self.from <= other.to + MAX_GAP
            && other.from <= self.to + MAX_GAP
    }

    fn absorb(&mut self, other: &Span) {
        self.is_whole &= other.is_whole && self.from.max(other.from) - self.to.min(other.to) <= MAX_PADDING;
        (self.from, self.to) = (self.from.min(other.from), self.to.max(other.to));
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
        let may_widen = a.base != b.base;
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
