//! Typed indices into a `Function`.

use cranelift_entity::entity_impl;
use std::ops::Range;

/// Instructions are numbered first, in the order of the function's text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(u32);
entity_impl!(ValueId, "v");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId, "block");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

impl ValueId {
    /// The instruction after this one, which must not end its block.
    pub fn following(self) -> Self {
        ValueId(self.0 + 1)
    }
}

/// Consecutive instructions.
#[derive(Clone, Debug, Default)]
pub struct Instructions(Range<u32>);

impl Instructions {
    /// From `start` up to, but not including, `end`.
    pub fn until(start: ValueId, end: ValueId) -> Self {
        Instructions(start.0..end.0)
    }

    pub fn through(first: ValueId, last: ValueId) -> Self {
        Self::until(first, last.following())
    }

    pub fn start(&self) -> ValueId {
        ValueId(self.0.start)
    }

    pub fn contains(&self, id: ValueId) -> bool {
        self.0.contains(&id.0)
    }
}

impl Iterator for Instructions {
    type Item = ValueId;

    fn next(&mut self) -> Option<ValueId> {
        self.0.next().map(ValueId)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl DoubleEndedIterator for Instructions {
    fn next_back(&mut self) -> Option<ValueId> {
        self.0.next_back().map(ValueId)
    }
}

impl ExactSizeIterator for Instructions {}
