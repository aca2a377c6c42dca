//! What runs have counted, and where each count lives. `runtime/runtime.c` writes this layout.

use crate::ir::{FunctionId, LoopId};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The counters in one slot.
pub const LANES: usize = 7;
pub type Slot = [u64; LANES];

const SLOT_BITS: u32 = 12;
const SLOTS_PER_SITE: u16 = 4;
const FIRST_POINTER_SLOT: u16 = 1024;
const FIRST_SURVEY_SLOT: u16 = 3870;
const MODULE_SLOT: u16 = 4095;
const TALLY_BITS: u32 = 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum QueryKind {
    /// Within one activation, each time a pointer is defined, does its location overlap the other's?
    Pointer,
    /// Over one run of a loop, do the address ranges of two accesses overlap?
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

/// What was seen at the entry of one loop. All but `samples` are scaled up by the sampling interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SiteCounts {
    pub samples: u64,
    pub entries: u64,
    pub passes: u64,
    /// Zero where the trip count is not known on entry.
    pub iterations: u64,
    /// The same three, halved now and then so that decisions follow the workload.
    pub recent_entries: u64,
    pub recent_passes: u64,
    pub recent_iterations: u64,
}

/// Anything that counts can be looked up in.
pub trait Profile {
    fn slot(&self, key: SlotKey) -> Option<Slot>;

    fn site(&self, function: FunctionId, site: u8) -> Option<SiteCounts> {
        let [samples, entries, passes, iterations, recent_entries, recent_passes, recent_iterations] =
            self.slot(SlotKey::of_site(function, site))?;
        (samples > 0).then_some(SiteCounts {
            samples,
            entries,
            passes,
            iterations,
            recent_entries,
            recent_passes,
            recent_iterations,
        })
    }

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

    /// How often. Programs from before release 0.3 do not count their starts.
    fn module_starts(&self, module: FunctionId) -> u64 {
        self.slot(SlotKey::of_module(module)).map_or(0, |slot| slot[0])
    }
}

/// Counts held in memory.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    /// How many events were recorded.
    pub observations: u64,
    pub slots: BTreeMap<SlotKey, Slot>,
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

    pub fn of_pointers(function: FunctionId) -> Self {
        Self::new(function, FIRST_POINTER_SLOT)
    }

    pub fn of_survey(function: FunctionId, owner: LoopId) -> Self {
        Self::new(function, TallyIndex::of_survey(owner, 0).slot)
    }

    pub fn of_module(module: FunctionId) -> Self {
        Self::new(module, MODULE_SLOT)
    }

    pub fn function(self) -> FunctionId {
        FunctionId(self.0 >> SLOT_BITS)
    }

    fn slot(self) -> u16 {
        (self.0 % (1 << SLOT_BITS)) as u16
    }

    pub fn is_module(self) -> bool {
        self.slot() == MODULE_SLOT
    }

    /// The kind of query whose tallies the slot holds, if it holds tallies.
    pub fn tallies(self) -> Option<QueryKind> {
        match self.slot() {
            MODULE_SLOT => None,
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
    }

    /// Each function that has counts, once.
    pub fn functions(&self) -> Vec<FunctionId> {
        let mut functions: Vec<FunctionId> =
            self.slots.keys().filter(|key| !key.is_module()).map(|key| key.function()).collect();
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
    use crate::analysis::{MAX_LOOPS, MAX_PAIRS, MAX_RUNS, SURVEYED_PAIRS};

    #[test]
    fn the_limits_keep_every_count_in_its_own_slots() {
        let last_site = u8::try_from(MAX_LOOPS + MAX_RUNS - 1).unwrap();
        assert!(TallyIndex::of_range(0, MAX_PAIRS - 1).slot < SLOTS_PER_SITE);
        assert!(TallyIndex::of_range(last_site, MAX_PAIRS - 1).slot < FIRST_POINTER_SLOT);
        assert_eq!(TallyIndex::of_survey(LoopId::from_u32(0), SURVEYED_PAIRS - 1).slot, FIRST_SURVEY_SLOT);
        assert!(TallyIndex::of_survey(LoopId::from_u32(MAX_LOOPS as u32 - 1), 0).slot < MODULE_SLOT);
    }

    #[test]
    fn full_tallies_merge_without_changing_the_ratio() {
        let full = Tally { overlapped: 1 << 25, samples: 1 << 27 };
        assert_eq!(Tally::unpack(full.plus(full).pack()).probability(), Some(0.25));
    }
}
