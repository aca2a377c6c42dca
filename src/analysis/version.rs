//! A faster version of a site: the conditions that its guard tests, and the edits that its copy then gets.

use super::term::{TermId, Terms};
use crate::ir::{BlockId, Edge, LoopId, ValueId};

#[derive(Debug, Default)]
pub struct Version {
    /// In the order in which they are tested.
    pub conditions: Vec<Condition>,
    /// In the order in which they are made.
    pub edits: Vec<Edit>,
    pub reentry: Option<Reentry>,
    /// The iterations that the copy would run, where they are known once the guard has read its cells.
    pub length: Option<TermId>,
    pub benefit: Benefit,
}

#[derive(Debug)]
pub enum Condition {
    Holds(TermId),
    /// The guard reads this cell, which it may once every earlier condition has held.
    Readable(TermId),
    Apart(RangePair),
    /// For work in place: one of these stores has the address of the load beside it.
    AnyEqual {
        test: TermId,
        accesses: Vec<[ValueId; 2]>,
    },
}

#[derive(Debug)]
pub enum Edit {
    /// Keeps a cell in a register.
    Keep(Cell),
    /// Moves these stores, in order, down to the last of them.
    Sink(Vec<ValueId>),
    Count(Counter),
    Fork(Fork),
    /// Tells LLVM that no iteration touches what another writes.
    AssumeIndependent,
    /// Makes a branch take this edge without asking.
    Decide(Edge),
    /// Aligns the loop that this latch closes, which is expected to be vectorised.
    Align(BlockId),
    /// Leaves the pragma of this latch's loop with the original, since LLVM would warn about each copy.
    DropUnrollPragma(BlockId),
    /// It comes last, since it adds blocks.
    Run(CountedRun),
}

/// The copy has only the `common` blocks. The original finishes any iteration that leaves them, and
/// the next one starts at the guard.
#[derive(Debug, Default)]
pub struct Reentry {
    /// The header comes first.
    pub common: Vec<BlockId>,
    /// The first block of each rare path.
    pub rare: Vec<BlockId>,
    /// Until this holds, the original runs one iteration at a time.
    pub awaited: Option<TermId>,
    /// The accesses whose last address the guard asks for.
    pub remembered: Vec<ValueId>,
}

/// Two groups of accesses, each named by one member, whose ranges must not overlap.
#[derive(Debug)]
pub struct RangePair {
    pub first: ValueId,
    pub second: ValueId,
    pub misses: TermId,
    pub layout: Layout,
    /// Whether the accesses really meet whenever their ranges do.
    pub is_exact: bool,
    /// Only the model uses them.
    pub ranges: [Bytes; 2],
}

/// From `base + from` up to, but not including, `base + extent + to`.
#[derive(Clone, Copy, Debug)]
pub struct Bytes {
    pub base: TermId,
    pub extent: TermId,
    pub from: i64,
    pub to: i64,
}

impl Bytes {
    pub fn fixed_length(&self, terms: &Terms) -> Option<u64> {
        terms.as_constant(self.extent).map(|_| self.to.abs_diff(self.from))
    }
}

/// How two ranges would lie if they were in one object. Only the model uses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// They move together, a few bytes apart, as `a[i]` and `a[i + 1]` do.
    Neighbours,
    /// One is a field that no index moves.
    Field,
    /// Their constant offsets are far apart, as those of two arrays in a struct are.
    Distant,
    Other,
}

/// The copy runs this many iterations, unless it leaves earlier. The original then goes on.
#[derive(Clone, Copy, Debug)]
pub struct CountedRun {
    /// A word. It is zero if a rare path comes at once.
    pub iterations: TermId,
    /// The only latch, if its branch can leave in the run's last iteration alone.
    pub latch: Option<BlockId>,
}

/// A condition that the guard makes invariant. There is then one copy for each of its values, with
/// the branches that end `blocks` decided.
#[derive(Debug)]
pub struct Fork {
    pub condition: TermId,
    pub blocks: Vec<BlockId>,
    /// Only in the copy where the condition holds.
    pub unmasked: Vec<Unmasked>,
}

/// An `and` that equals its `operand`th operand minus `laps`.
#[derive(Debug)]
pub struct Unmasked {
    pub and: ValueId,
    pub operand: usize,
    pub laps: TermId,
}

/// A canonical induction variable: the branch that ends `exit` leaves the loop after exactly `repeats` back edges.
#[derive(Clone, Copy, Debug)]
pub struct Counter {
    pub owner: LoopId,
    pub exit: BlockId,
    pub repeats: TermId,
}

#[derive(Debug)]
pub struct Cell {
    /// Its `Term::Cell`.
    pub contents: TermId,
    pub address: TermId,
    /// The same value, as the loop already has it in a register if it does.
    pub initial: TermId,
    pub accesses: Vec<ValueId>,
    pub keeping: Keeping,
    /// Whether the guard shows that the first iteration stores to it.
    pub is_surely_stored: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keeping {
    /// Only read, so read once.
    Hoisted,
    /// Lives in a register and is written back at the exits.
    Promoted,
    /// Read from a register but still stored, since another load may look at it.
    WrittenThrough,
}

/// Static estimates, in instructions.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Benefit {
    pub work_per_iteration: f32,
    pub saved_per_iteration: f32,
    /// Saved instead when the run is long enough to fill vectors, or to wait on its own stores.
    pub saved_in_long_runs: f32,
    /// The part of either saving that lies behind branches with no counts.
    pub saved_conditionally: f32,
    pub guard_cost: f32,
    /// For each try of the guard, what it costs the calls of its function that never reach it.
    pub cost_to_function: f32,
    pub added_code: f32,
    /// The number of iterations, where it is a constant.
    pub fixed_iterations: Option<f32>,
    /// Whether the loop has one exit and a known count.
    pub counted: bool,
    /// Whether it holds other loops, whose length its own count says nothing about.
    pub nested: bool,
    /// Whether inner loops run equally long each time, so that one guard is as tight as many.
    pub regular: bool,
    /// Whether the IR gives no reason to expect a gain, so that only counts can.
    pub needs_profile: bool,
    /// What it costs to test the guard's `length` alone.
    pub length_cost: Option<f32>,
}

impl Condition {
    /// What must be true.
    pub fn test(&self) -> Option<TermId> {
        match *self {
            Condition::Holds(test) | Condition::AnyEqual { test, .. } => Some(test),
            Condition::Apart(RangePair { misses, .. }) => Some(misses),
            Condition::Readable(_) => None,
        }
    }
}

impl Version {
    pub fn tests(&self) -> impl Iterator<Item = TermId> {
        self.conditions.iter().filter_map(Condition::test)
    }

    /// The conditions up to the guard's last read, and those after it.
    pub fn stages(&self) -> (&[Condition], &[Condition]) {
        let last_read = self.conditions.iter().rposition(|own| matches!(own, Condition::Readable(_)));
        self.conditions.split_at(last_read.map_or(0, |index| index + 1))
    }

    pub fn pairs(&self) -> impl Iterator<Item = &RangePair> {
        self.conditions
            .iter()
            .filter_map(|own| if let Condition::Apart(pair) = own { Some(pair) } else { None })
    }

    pub fn equalities(&self) -> &[[ValueId; 2]] {
        let found = self.conditions.iter().find_map(|own| match own {
            Condition::AnyEqual { accesses, .. } => Some(accesses),
            _ => None,
        });
        found.map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, kind: impl Fn(&Edit) -> bool) -> bool {
        self.edits.iter().any(kind)
    }

    pub fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.edits.iter().filter_map(|own| if let Edit::Keep(cell) = own { Some(cell) } else { None })
    }

    pub fn sunk(&self) -> impl Iterator<Item = &[ValueId]> {
        self.edits
            .iter()
            .filter_map(|own| if let Edit::Sink(stores) = own { Some(&stores[..]) } else { None })
    }

    pub fn fork(&self) -> Option<&Fork> {
        self.edits.iter().find_map(|own| if let Edit::Fork(fork) = own { Some(fork) } else { None })
    }

    pub fn run(&self) -> Option<CountedRun> {
        self.edits.iter().find_map(|own| if let Edit::Run(run) = own { Some(*run) } else { None })
    }

    pub fn moved_accesses(&self) -> impl Iterator<Item = ValueId> {
        self.cells().flat_map(|cell| &cell.accesses).chain(self.sunk().flatten()).copied()
    }

    pub fn rare_blocks(&self) -> &[BlockId] {
        self.reentry.as_ref().map_or(&[], |reentry| &reentry.rare)
    }

    /// Whether the guard may let iterations go by before it is tried.
    pub fn waits(&self) -> bool {
        self.reentry.as_ref().is_some_and(|reentry| reentry.awaited.is_some())
    }
}
