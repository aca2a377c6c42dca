//! What runs have counted, and where each count lives.
//!
//! A program counts in an area that `layout` describes. Its counts are then kept in slots, under keys
//! that say nothing of paths or names.

mod align;
mod branches;
mod carry;
pub mod layout;
mod lengths;
mod loops;
mod matching;
mod relatives;
mod run;
mod sketch;
mod text;
mod versions;

pub use align::Mark;
pub use branches::{
    BranchKey, Branches, Definition, FunctionBranches, SourceCode, SourceId, UNKNOWN_BODY, hash_of_words,
};
pub use carry::Carried;
pub use loops::{ENOUGH_WORK, Knowledge, LoopCounts, LoopName, Measured, Provenance, Recent, counted_as};
pub use matching::{BranchPools, CountsUsed, Matched, Owner};
pub use run::{Header, Run, Snapshot};
pub use sketch::{Block, Edge, Site, SiteKind, Sketch, Way};
pub use text::{Sample, Text};
pub use versions::{
    CarriedLoops, Change, Difference, History, Loops, Part, SourceLayout, Version, VersionId, Versions,
    Written,
};

use crate::ir::{FunctionId, LoopId};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The counters in one slot.
pub const LANES: usize = 7;
pub type Slot = [u64; LANES];

const SLOT_BITS: u32 = 12;
const SLOTS_PER_SITE: u16 = 4;
const FIRST_POINTER_SLOT: u16 = 1024;
const TAG_SLOT: u16 = 3867;
/// Only releases up to 0.6 count in it.
const WORK_SLOT: u16 = 3868;
const FIRST_SURVEY_SLOT: u16 = 3870;
const RECENT_SLOT: u16 = 4094;
const MODULE_SLOT: u16 = 4095;
const TALLY_BITS: u32 = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum QueryKind {
    /// Within one activation, each time a pointer is defined, does its location overlap the other's?
    Pointer,
    /// Over one run of a loop, do the address ranges of two accesses overlap? The graph for this also holds
    /// the plan's other questions.
    Range,
}

/// A function and one of its slots, in 56 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SlotKey(pub u64);

/// The slot and lane of one query's tally within its function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TallyIndex {
    slot: u16,
    lane: u8,
}

/// How often a pair overlapped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub overlapped: u32,
    pub samples: u32,
}

/// Anything that counts can be looked up in.
pub trait Profile {
    fn slot(&self, key: SlotKey) -> Option<Slot>;

    fn tally(&self, function: FunctionId, index: TallyIndex) -> Tally {
        let slot = self.slot(SlotKey::new(function, index.slot));
        slot.and_then(|slot| slot.get(usize::from(index.lane)).copied())
            .map(Tally::unpack)
            .unwrap_or_default()
    }

    /// Whether a program with this exact source file in it has been started.
    fn module_ran(&self, module: FunctionId) -> bool {
        self.slot(SlotKey::of_module(module)).is_some()
    }
}

/// The sum of several profiles.
impl Profile for [&dyn Profile] {
    fn slot(&self, key: SlotKey) -> Option<Slot> {
        key.total(self.iter().filter_map(|profile| profile.slot(key)))
    }
}

/// Counts held in memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    /// How many events were recorded.
    pub observations: u64,
    pub slots: BTreeMap<SlotKey, Slot>,
    pub branches: Branches,
    pub versions: Versions,
}

impl QueryKind {
    pub const ALL: [QueryKind; 2] = [QueryKind::Pointer, QueryKind::Range];

    pub fn name(self) -> &'static str {
        match self {
            QueryKind::Pointer => "pointer",
            QueryKind::Range => "range",
        }
    }
}

impl SlotKey {
    pub fn new(function: FunctionId, slot: u16) -> Self {
        Self(function.0 << SLOT_BITS | u64::from(slot))
    }

    pub fn of_site(function: FunctionId, site: u8) -> Self {
        Self::new(function, u16::from(site) * SLOTS_PER_SITE)
    }

    pub fn of_module(module: FunctionId) -> Self {
        Self::new(module, MODULE_SLOT)
    }

    pub fn function(self) -> FunctionId {
        FunctionId(self.0 >> SLOT_BITS)
    }

    pub fn slot(self) -> u16 {
        (self.0 % (1 << SLOT_BITS)) as u16
    }

    pub fn is_module(self) -> bool {
        self.slot() == MODULE_SLOT
    }

    pub fn is_recent(self) -> bool {
        self.slot() == RECENT_SLOT
    }

    /// The number of the site that it belongs to, if it is among a function's slots for sites.
    pub fn site(self) -> u8 {
        (self.slot() / SLOTS_PER_SITE) as u8
    }

    /// Whether it holds the totals of one site.
    pub fn is_site(self) -> bool {
        self.slot() < FIRST_POINTER_SLOT && self.slot().is_multiple_of(SLOTS_PER_SITE)
    }

    /// The kind of query whose tallies the slot holds, if it holds tallies.
    pub fn tallies(self) -> Option<QueryKind> {
        match self.slot() {
            TAG_SLOT | WORK_SLOT | RECENT_SLOT | MODULE_SLOT => None,
            FIRST_SURVEY_SLOT.. => Some(QueryKind::Range),
            FIRST_POINTER_SLOT.. => Some(QueryKind::Pointer),
            slot => (!slot.is_multiple_of(SLOTS_PER_SITE)).then_some(QueryKind::Range),
        }
    }

    /// The sum of several slots under this key, if there are any.
    pub fn total(self, slots: impl Iterator<Item = Slot>) -> Option<Slot> {
        slots.reduce(|mut total, more| {
            self.accumulate(&mut total, &more);
            total
        })
    }

    /// Adds `more` to `total`, where both are slots under this key.
    fn accumulate(self, total: &mut Slot, more: &Slot) {
        for (total, &more) in total.iter_mut().zip(more) {
            *total = if self.tallies().is_some() {
                Tally::unpack(*total).plus(Tally::unpack(more)).pack()
            } else {
                total.saturating_add(more).min((1 << 55) - 1)
            };
        }
    }
}

impl TallyIndex {
    pub fn of_range(site: u8, pair: usize) -> Self {
        Self::after(u16::from(site) * SLOTS_PER_SITE + 1, pair)
    }

    /// Stands for a site's own counts, which are no tally.
    pub fn of_site(site: u8) -> Self {
        Self::after(u16::from(site) * SLOTS_PER_SITE, 0)
    }

    pub fn site(self) -> u8 {
        (self.slot / SLOTS_PER_SITE) as u8
    }

    pub fn of_pointers(earlier: usize, later: usize) -> Self {
        Self::after(FIRST_POINTER_SLOT, later * (later - 1) / 2 + earlier)
    }

    pub fn of_survey(owner: LoopId, pair: usize) -> Self {
        Self::after(FIRST_SURVEY_SLOT + owner.as_u32() as u16, pair)
    }

    /// Whether it counts a range pair that no guard tests.
    pub fn is_surveyed(self) -> bool {
        self.slot >= FIRST_SURVEY_SLOT
    }

    /// The tally that lies `count` places on.
    fn plus(self, count: usize) -> Self {
        Self::after(self.slot, usize::from(self.lane) + count)
    }

    fn after(first_slot: u16, index: usize) -> Self {
        Self { slot: first_slot + (index / LANES) as u16, lane: (index % LANES) as u8 }
    }
}

impl Tally {
    pub fn unpack(word: u64) -> Self {
        let samples = (word % (1 << TALLY_BITS)) as u32;
        Self { overlapped: (word >> TALLY_BITS).min(samples.into()) as u32, samples }
    }

    pub fn pack(self) -> u64 {
        u64::from(self.overlapped) << TALLY_BITS | u64::from(self.samples)
    }

    /// A sum too large for its bits is halved, which keeps the ratio.
    pub fn plus(self, other: Self) -> Self {
        let shift = u32::from(self.samples + other.samples >= 1 << TALLY_BITS);
        Self {
            overlapped: (self.overlapped + other.overlapped) >> shift,
            samples: (self.samples + other.samples) >> shift,
        }
    }

    pub fn probability(self) -> Option<f32> {
        (self.samples > 0).then(|| self.overlapped as f32 / self.samples as f32)
    }
}

impl Counts {
    pub fn add(&mut self, key: SlotKey, slot: &Slot) {
        key.accumulate(self.slots.entry(key).or_default(), slot);
    }

    pub fn merge(&mut self, other: &Counts) {
        self.observations = self.observations.saturating_add(other.observations);
        other.slots.iter().for_each(|(&key, slot)| self.add(key, slot));
        self.branches.merge(&other.branches);
        self.versions.merge(&other.versions);
    }

    /// Adds the counts of later runs, which push those of earlier ones out of what is recent.
    pub fn follow_with(&mut self, later: &Counts) {
        for (key, new) in later.slots.iter().filter(|(key, _)| key.is_recent()) {
            if let Some(old) = self.slots.get_mut(key) {
                loops::fade(old, new);
            }
        }
        self.branches.make_way_for(&later.branches);
        self.versions.make_way_for(&later.versions);
        self.merge(later);
    }

    /// Each function in which something ran, once.
    pub fn functions(&self) -> Vec<FunctionId> {
        let ran = |(key, slot): &(&SlotKey, &Slot)| {
            key.tallies().is_some() || (key.slot() < FIRST_POINTER_SLOT && slot[..2] != [0, 0])
        };
        let mut functions: Vec<FunctionId> =
            self.slots.iter().filter(ran).map(|(key, _)| key.function()).collect();
        functions.dedup();
        functions
    }
}

impl Profile for Counts {
    fn slot(&self, key: SlotKey) -> Option<Slot> {
        self.slots.get(&key).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::{CALLS, MAX_LOOPS, MAX_PAIRS, SURVEYED_PAIRS};

    #[test]
    fn the_limits_keep_every_count_in_its_own_slots() {
        let last_site = CALLS;
        assert!(TallyIndex::of_range(0, MAX_PAIRS - 1).slot < SLOTS_PER_SITE);
        assert!(TallyIndex::of_range(last_site, MAX_PAIRS - 1).slot < FIRST_POINTER_SLOT);
        assert_eq!(TallyIndex::of_survey(LoopId::from_u32(0), SURVEYED_PAIRS - 1).slot, FIRST_SURVEY_SLOT);
        assert!(TallyIndex::of_survey(LoopId::from_u32(MAX_LOOPS as u32 - 1), 0).slot < RECENT_SLOT);
        assert!(TallyIndex::of_pointers(198, 199).slot < TAG_SLOT);
    }

    #[test]
    fn full_tallies_merge_without_changing_the_ratio() {
        let full = Tally { overlapped: 1 << 25, samples: 1 << 27 };
        assert_eq!(Tally::unpack(full.plus(full).pack()).probability(), Some(0.25));
    }
}
