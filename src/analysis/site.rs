//! What the analysis finds at one loop or block.

use super::term::{TermId, Terms};
use crate::ir::{Barrier, BlockId, Edge, Function, Instructions, LoopId, ValueId};

#[derive(Debug)]
pub struct Site {
    /// Names the site's counters within its function; `None` past the limit.
    pub number: Option<u8>,
    pub region: Region,
    pub terms: Terms,
    pub speculation: Result<Speculation, Refusal>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Region {
    Loop(LoopId),
    /// The instructions `first..=last` of one block.
    Run {
        first: ValueId,
        last: ValueId,
    },
}

#[derive(Debug)]
pub struct Speculation {
    pub guard: Guard,
    pub rewrite: Rewrite,
    pub benefit: Benefit,
}

/// Passes when the stages, `needs` and every pair's `misses` all hold.
#[derive(Debug, Default)]
pub struct Guard {
    pub stages: Vec<Stage>,
    pub needs: Vec<TermId>,
    pub pairs: Vec<RangePair>,
    /// For work in place: stores, each with a load whose address `needs` may find equal to its own.
    pub equalities: Vec<[ValueId; 2]>,
    /// The iterations that the copy would run, where they are known once the stages have passed. With a
    /// counted run, they are its own.
    pub length: Option<TermId>,
}

/// Cells that may be read only once the conditions have held.
#[derive(Debug, Default)]
pub struct Stage {
    pub conditions: Vec<TermId>,
    pub loads: Vec<TermId>,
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

/// How the copy behind the guard differs from the original.
#[derive(Debug, Default)]
pub struct Rewrite {
    pub cells: Vec<Cell>,
    /// The stores of each group move, in order, down to the last of them.
    pub sunk: Vec<Vec<ValueId>>,
    pub counters: Vec<Counter>,
    pub fork: Option<Fork>,
    /// The latches of the loops that are expected to be vectorised.
    pub tight_latches: Vec<BlockId>,
    /// The latches of the loops whose pragma to unroll stays with the original.
    pub unrolled_latches: Vec<BlockId>,
    /// The first block of each rare path. The copy leaves these to the original, and is entered again.
    pub rare_blocks: Vec<BlockId>,
    pub reentry: Option<Reentry>,
    /// Whether the guard shows that no iteration touches what another writes.
    pub is_in_place: bool,
}

/// The copy has only the `common` blocks. The original finishes any iteration that leaves them, and
/// the next one starts at the guard.
#[derive(Debug, Default)]
pub struct Reentry {
    /// The header comes first.
    pub common: Vec<BlockId>,
    /// Until this holds, the original runs one iteration at a time.
    pub awaited: Option<TermId>,
    /// The accesses whose last address the guard asks for.
    pub remembered: Vec<ValueId>,
    /// The edges that the copy's branches are sure to take.
    pub decided: Vec<Edge>,
    pub run: Option<CountedRun>,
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
    /// The largest step of a counter that can end the loop.
    pub stride: f32,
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
    /// Whether the original can run some iterations, and then hand over to the copy.
    pub can_wait: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    pub obstacle: Obstacle,
    /// The instruction in the way.
    pub culprit: Option<ValueId>,
    /// A load or store that would have been kept in a register.
    pub reloaded: Option<ValueId>,
    /// Whether the loop itself stores to that cell.
    pub is_written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    NothingReloaded,
    InnerLoopsGuarded,
    Barrier(Barrier),
    UnboundedAccess,
    UncertainLoad,
    AlwaysOverlaps,
    TooLarge,
    TooManyPairs,
    TooManySites,
    IrregularControl,
    Pragma,
    TooDeep,
    OverBudget,
    Unsettled,
    Rounding,
}

impl Obstacle {
    pub fn describe(self) -> String {
        use super::{MAX_ACCESSES, MAX_DEPTH, MAX_LOOPS, MAX_PAIRS, MAX_REGION_INSTRUCTIONS};
        match self {
            Self::NothingReloaded => "no store forces it to read anything again".into(),
            Self::InnerLoopsGuarded => "its inner loops are better guarded on their own".into(),
            Self::Barrier(Barrier::Call) => {
                "it calls a function that may write anywhere or not return".into()
            }
            Self::Barrier(Barrier::VolatileOrAtomic) => "it has a volatile or atomic access".into(),
            Self::Barrier(Barrier::Unusual) => {
                "it uses assembly, exceptions, setjmp, computed goto or alloca".into()
            }
            Self::UnboundedAccess => "the range of an access is not known on entry".into(),
            Self::UncertainLoad => "a guard would have to read memory that the loop may never read".into(),
            Self::AlwaysOverlaps => "an access always reaches the value that is read again".into(),
            Self::TooLarge => format!(
                "it exceeds the limit of {MAX_REGION_INSTRUCTIONS} instructions or {MAX_ACCESSES} accesses"
            ),
            Self::TooManyPairs => format!("its guard would exceed the limit of {MAX_PAIRS} checks"),
            Self::TooManySites => format!("its function exceeds the limit of {MAX_LOOPS} loops"),
            Self::IrregularControl => "its control flow is too irregular to follow".into(),
            Self::Pragma => "a pragma already says how to transform it".into(),
            Self::TooDeep => format!("it exceeds the limit of {MAX_DEPTH} nested loops"),
            Self::OverBudget => "its function has spent its budget of analysis".into(),
            Self::Unsettled => "too many of its values depend on one another to follow".into(),
            Self::Rounding => "with these flags, a faster copy might round differently".into(),
        }
    }
}

impl Refusal {
    pub fn new(obstacle: Obstacle) -> Self {
        Refusal { obstacle, culprit: None, reloaded: None, is_written: false }
    }
}

impl Site {
    pub fn refused(region: Region, refusal: Refusal) -> Self {
        Site { number: None, region, terms: Terms::default(), speculation: Err(refusal) }
    }
}

impl Region {
    pub fn entry(self, function: &Function) -> BlockId {
        match self {
            Region::Loop(id) => function.loops[id].header,
            Region::Run { first, .. } => function.block_of(first),
        }
    }

    pub fn size(self, function: &Function) -> usize {
        match self {
            Region::Loop(id) => {
                function.loops[id].blocks.iter().map(|&block| function.blocks[block].instructions.len()).sum()
            }
            Region::Run { first, last } => Instructions::through(first, last).len(),
        }
    }
}

impl Guard {
    pub fn conditions(&self) -> impl Iterator<Item = TermId> {
        let staged = self.stages.iter().flat_map(|stage| stage.conditions.iter().copied());
        staged.chain(self.needs.iter().copied()).chain(self.pairs.iter().map(|pair| pair.misses))
    }
}

impl Rewrite {
    pub fn run(&self) -> Option<CountedRun> {
        self.reentry.as_ref()?.run
    }

    /// Whether the guard may let iterations go by before it is tried.
    pub fn waits(&self) -> bool {
        self.reentry.as_ref().is_some_and(|reentry| reentry.awaited.is_some())
    }

    pub fn decided(&self) -> &[Edge] {
        self.reentry.as_ref().map_or(&[], |reentry| &reentry.decided)
    }

    pub fn unmasked(&self) -> &[Unmasked] {
        self.fork.as_ref().map_or(&[], |fork| &fork.unmasked)
    }

    pub fn moved_accesses(&self) -> impl Iterator<Item = ValueId> {
        self.cells.iter().flat_map(|cell| &cell.accesses).chain(self.sunk.iter().flatten()).copied()
    }
}
