//! The area in which one object file counts.
//!
//! An area is whole pages of words: a header, the counters, and the `Layout` that describes them. A run
//! file is areas, one after another.
//!
//! A busy counter has a copy in each of several *stripes*, a cache line apart. Threads have distant
//! stacks, so the stack's address picks the stripe. That avoids contention without thread-local
//! storage, which can allocate, can make `dlopen` fail, and limits how an object may be linked.

use super::{Definition, LoopName, Sketch, SourceId, SourceLayout, TallyIndex};
use crate::format::{Damage, Document, Encoding, Kind};
use crate::ir::FunctionId;
use serde::{Deserialize, Serialize};

pub const STRIPES: u32 = 16;
pub const STRIPE_WORDS: u32 = 8;
/// A `struct site` of `runtime/values.h`: the count of other values, then eight values with their counts.
pub const SITE_WORDS: u32 = 17;
/// `run::Header` lists them.
const HEADER_WORDS: u32 = 8;

/// The position of a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Word(pub u32);

/// The position of a word in the first stripe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Striped(pub u32);

#[derive(Debug, Serialize, Deserialize)]
pub struct Layout {
    pub project: u64,
    pub module: FunctionId,
    pub functions: Vec<FunctionLayout>,
    pub source: SourceId,
    pub branches: Vec<BranchLayout>,
    /// For each of `branches`.
    pub sketches: Vec<Option<Sketch>>,
    /// `None` at `-O0`.
    pub version: Option<SourceLayout>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CountedFunction {
    pub definition: Definition,
    /// As in `BranchKey`.
    pub shape: u64,
    /// As in `FunctionBranches`.
    pub link_name: u64,
}

/// A function's branch counters, and then its sites of each kind of value.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct BranchLayout {
    pub function: CountedFunction,
    pub first: Word,
    pub counters: u32,
    pub sites: [u32; 2],
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionLayout {
    pub id: FunctionId,
    pub loops: Vec<LoopLayout>,
    pub tallies: Vec<Tallies>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoopLayout {
    pub name: LoopName,
    /// Instructions in one iteration.
    pub size: u32,
    /// `None` if it has no probe.
    pub entries: Option<Entries>,
    /// `None` for straight-line code.
    pub iterations: Option<Striped>,
    pub rare: Option<Striped>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Entries {
    Counted(Striped),
    /// `passes` counts the scheduled entries that passing samples stand for.
    Sampled {
        sampler: Sampler,
        samples: Word,
        passes: Word,
    },
    /// The same for a loop, with the lengths of its runs. If it is re-entered, the sampler counts each
    /// try of the guard, and `entries` the first ones.
    Measured {
        sampler: Sampler,
        samples: Word,
        passes: Word,
        lengths: Lengths,
        entries: Option<Striped>,
    },
}

/// Where the length of a sampled run is worked out and added up.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Lengths {
    /// A `Pending`, and then the count of iterations at which its run began.
    pub pending: Striped,
    /// The iterations that the guard let go by, which belong to no run.
    pub waited: Option<Striped>,
    /// The three words of a `SampledRuns`.
    pub seen: Word,
}

/// How the guard fared in a run whose length is still to be found.
#[derive(Clone, Copy)]
pub enum Pending {
    None,
    Failed,
    Passed,
}

/// Two striped words. The low half of the first counts down to the next sample, and the second adds up
/// the intervals. So their difference is the number of entries.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Sampler(pub Striped);

/// A word that counts events, and then `count` words that each hold `overlapped << 32 | samples`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Tallies {
    pub first: TallyIndex,
    pub count: u32,
    pub events: Word,
}

/// Hands out the words of an area.
#[derive(Debug)]
pub struct Allocator {
    end: u32,
    /// The unused words of the last block of stripes.
    spare: std::ops::Range<u32>,
}

impl Document for Layout {
    const KIND: Kind = Kind::Layout;
    const VERSION: u32 = 4;
    const ENCODING: Encoding = Encoding::Positional;

    fn migrate(version: u32, payload: &[u8]) -> Result<Self, Damage> {
        Self::from_version(version, payload)
    }

    fn check(&self) -> Result<(), Damage> {
        let fits = |id: FunctionId| id.0 >> FunctionId::BITS == 0;
        let is_sound = |function: &FunctionLayout| {
            let names = function.loops.iter().map(|own| own.name.function);
            names.chain([function.id]).all(fits)
                && function.tallies.iter().all(|own| {
                    u64::from(own.first.slot) + u64::from(own.count) / super::LANES as u64 <= 4093
                        && usize::from(own.first.lane) < super::LANES
                })
        };
        let has_sound_sketches = self.sketches.iter().flatten().all(Sketch::is_sound);
        if has_sound_sketches && fits(self.module) && self.functions.iter().all(is_sound) {
            Ok(())
        } else {
            Err(Damage::Contents)
        }
    }
}

impl BranchLayout {
    pub(super) fn words(self) -> u64 {
        u64::from(self.counters) + u64::from(SITE_WORDS) * self.sites.map(u64::from).iter().sum::<u64>()
    }
}

impl Sampler {
    pub fn scheduled(self) -> Striped {
        Striped(self.0.0.saturating_add(1))
    }
}

impl Lengths {
    pub fn start(self) -> Striped {
        Striped(self.pending.0.saturating_add(1))
    }

    pub fn covered(self) -> Word {
        Word(self.seen.0.saturating_add(1))
    }

    pub fn longest(self) -> Word {
        Word(self.seen.0.saturating_add(2))
    }
}

impl Tallies {
    pub fn word(self, index: usize) -> Word {
        Word(self.events.0.saturating_add(1 + index as u32))
    }
}

impl Default for Allocator {
    fn default() -> Self {
        Allocator { end: HEADER_WORDS, spare: 0..0 }
    }
}

impl Allocator {
    pub fn words(&mut self, count: u32) -> Word {
        self.end += count;
        Word(self.end - count)
    }

    pub fn striped(&mut self, count: u32) -> Striped {
        if self.spare.len() < count as usize {
            self.end = self.end.next_multiple_of(STRIPE_WORDS);
            let first = self.words(STRIPES * STRIPE_WORDS).0;
            self.spare = first..first + STRIPE_WORDS;
        }
        self.spare.start += count;
        Striped(self.spare.start - count)
    }

    pub fn sampler(&mut self) -> Sampler {
        Sampler(self.striped(2))
    }

    pub fn lengths(&mut self, waits: bool) -> Lengths {
        Lengths { pending: self.striped(2), waited: waits.then(|| self.striped(1)), seen: self.words(3) }
    }

    pub fn tallies(&mut self, first: TallyIndex, count: usize) -> Tallies {
        Tallies { first, count: count as u32, events: self.words(1 + count as u32) }
    }

    pub fn branches(&mut self, function: CountedFunction, counters: u32, sites: [u32; 2]) -> BranchLayout {
        let layout = BranchLayout { function, first: Word(self.end), counters, sites };
        self.words(layout.words() as u32);
        layout
    }

    pub fn bytes(&self) -> u64 {
        8 * u64::from(self.end)
    }
}
