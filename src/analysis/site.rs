//! What the analysis finds at one loop or block.

use super::term::Terms;
use super::version::Version;
use crate::ir::{Barrier, BlockId, Function, Instructions, LoopId, ValueId};

#[derive(Debug)]
pub struct Site {
    /// Names the site's counters within its function; `None` past the limit.
    pub number: Option<u8>,
    pub region: Region,
    pub terms: Terms,
    pub version: Result<Version, Refusal>,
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
    EarlyRead,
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
            Self::Rounding => "a faster copy might round differently".into(),
            Self::EarlyRead => "its function reads a variable ahead of the test that may protect it".into(),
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
        Site { number: None, region, terms: Terms::default(), version: Err(refusal) }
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
