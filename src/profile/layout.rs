//! The area in which one object file counts, and how to read it.
//!
//! An area is whole pages of words: a header, the counters, and the `Layout` that describes them. A run
//! file is the areas of one program or library, one after another.
//!
//! A busy counter has a copy in each of several *stripes*, a cache line apart. Threads have distant
//! stacks, so the stack's address picks the stripe. That avoids contention without thread-local
//! storage, which can allocate, can make `dlopen` fail, and limits how an object may be linked.

use super::{Counts, ENOUGH_WORK, LoopCounts, LoopName, Recent, SlotKey, TALLY_BITS, Tally, TallyIndex};
use crate::format::{Damage, Document, Encoding, Kind};
use crate::ir::FunctionId;
use serde::{Deserialize, Serialize};

pub const PAGE_BYTES: u64 = 4096;
pub const STRIPES: u32 = 16;
pub const STRIPE_WORDS: u32 = 8;
/// The starts, the area's size, and where its layout lies and how long it is; then room.
const HEADER_WORDS: u32 = 8;
/// A run with less, such as one that prints its help, does not count among a loop's runs.
const WORK_OF_A_REAL_RUN: u64 = ENOUGH_WORK / 10;
/// What a loop with no samples adds to the observations, at most.
const OBSERVED_ENTRIES: u64 = 32;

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
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FunctionLayout {
    pub id: FunctionId,
    /// Stays the same when the function is edited.
    pub name: FunctionId,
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

/// What one object counted.
pub struct ModuleRun {
    pub project: u64,
    pub starts: u64,
    pub counts: Counts,
}

impl Document for Layout {
    const KIND: Kind = Kind::Layout;
    const VERSION: u32 = 1;
    const ENCODING: Encoding = Encoding::Positional;

    fn check(&self) -> Result<(), Damage> {
        let fits = |id: FunctionId| id.0 >> FunctionId::BITS == 0;
        let is_sound = |function: &FunctionLayout| {
            let names = function.loops.iter().map(|own| own.name.function.id);
            names.chain([function.id, function.name]).all(fits)
                && function.tallies.iter().all(|own| {
                    u64::from(own.first.slot) + u64::from(own.count) / super::LANES as u64 <= 4093
                        && usize::from(own.first.lane) < super::LANES
                })
        };
        if fits(self.module) && self.functions.iter().all(is_sound) { Ok(()) } else { Err(Damage::Contents) }
    }
}

impl Sampler {
    pub fn scheduled(self) -> Striped {
        Striped(self.0.0.saturating_add(1))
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

    pub fn tallies(&mut self, first: TallyIndex, count: usize) -> Tallies {
        Tallies { first, count: count as u32, events: self.words(1 + count as u32) }
    }

    pub fn bytes(&self) -> u64 {
        8 * u64::from(self.end)
    }
}

struct Area<'a> {
    bytes: &'a [u8],
    layout: Layout,
}

fn word_at(bytes: &[u8], position: usize) -> u64 {
    bytes.as_chunks().0.get(position).copied().map_or(0, u64::from_le_bytes)
}

/// The counts of each object in a run file.
pub fn read_run(mut bytes: &[u8]) -> Result<Vec<ModuleRun>, Damage> {
    let mut areas = Vec::new();
    while areas.is_empty() || !bytes.is_empty() {
        let [length, layout_at, layout_length] = [1, 2, 3].map(|position| word_at(bytes, position) as usize);
        let (own, rest) = bytes.split_at_checked(length).ok_or(Damage::Length)?;
        let layout = own.get(layout_at..).and_then(|tail| tail.get(..layout_length)).ok_or(Damage::Length)?;
        areas.push(Area { bytes: own, layout: Layout::decode(layout)? });
        bytes = rest;
    }
    let work = areas.iter().flat_map(|area| area.layout.functions.iter().map(|own| area.work_of(own)));
    let work = work.fold(0, u64::saturating_add);
    Ok(areas.iter().map(|area| area.read(work)).collect())
}

impl Area<'_> {
    fn word(&self, word: Word) -> u64 {
        word_at(self.bytes, word.0 as usize)
    }

    fn stripes(&self, first: Striped) -> impl Iterator<Item = u64> {
        (0..STRIPES).map(move |stripe| self.word(Word(first.0.saturating_add(stripe * STRIPE_WORDS))))
    }

    fn sum(&self, word: Striped) -> u64 {
        self.stripes(word).fold(0, u64::saturating_add)
    }

    /// `None` if the loop has no probe.
    fn count(&self, own: &LoopLayout) -> Option<LoopCounts> {
        let (entries, samples, passes) = match own.entries? {
            Entries::Counted(entries) => (self.sum(entries), 0, 0),
            Entries::Sampled { sampler, samples, passes } => {
                let scheduled = self.sum(sampler.scheduled());
                let to_come: u64 = self.stripes(sampler.0).map(|word| (word as i32).max(0) as u64).sum();
                let entries = scheduled.saturating_sub(to_come);
                let rate = (self.word(passes) as f64 / scheduled.max(1) as f64).min(1.0);
                (entries, self.word(samples), (rate * entries as f64).round() as u64)
            }
        };
        let iterations = own.iterations.map_or(entries, |word| self.sum(word));
        let rare = own.rare.map_or(0, |word| self.sum(word));
        let recent =
            Recent { entries, iterations, rare, tested: if samples > 0 { entries } else { 0 }, passes };
        Some(LoopCounts {
            samples,
            entries,
            iterations,
            tested: recent.tested,
            passes,
            recent,
            ..LoopCounts::default()
        })
    }

    fn work_of(&self, function: &FunctionLayout) -> u64 {
        let each = function
            .loops
            .iter()
            .filter_map(|own| Some(self.count(own)?.iterations.saturating_mul(own.size.into())));
        each.fold(0, u64::saturating_add)
    }

    fn read(&self, work_seen: u64) -> ModuleRun {
        let (mut counts, starts) = (Counts::default(), self.word(Word(0)));
        let runs = starts.min(work_seen / WORK_OF_A_REAL_RUN);
        counts.add(SlotKey::of_module(self.layout.module), &[starts, 0, 0, 0, 0, 0, 0]);
        for function in &self.layout.functions {
            if let work @ 1.. = self.work_of(function) {
                counts.add(SlotKey::of_work(function.name), &[work, 0, 0, 0, 0, 0, 0]);
            }
            for own in &function.loops {
                // One with no probe still gets a slot, which tells it from a loop that is new.
                let counted = self.count(own).map(|counted| LoopCounts { runs, work_seen, ..counted });
                let counted = counted.unwrap_or_default();
                counted.add_to(&mut counts, &own.name);
                let observed =
                    if counted.samples > 0 { counted.samples } else { counted.entries.min(OBSERVED_ENTRIES) };
                counts.observations = counts.observations.saturating_add(observed);
            }
            function.tallies.iter().for_each(|&tallies| self.add_tallies(function.id, tallies, &mut counts));
        }
        ModuleRun { project: self.layout.project, starts, counts }
    }

    fn add_tallies(&self, function: FunctionId, tallies: Tallies, counts: &mut Counts) {
        counts.observations = counts.observations.saturating_add(self.word(tallies.events));
        for index in 0..tallies.count as usize {
            let word = self.word(tallies.word(index));
            let (overlapped, samples) = ((word >> 32) as u32, word as u32);
            if samples > 0 {
                let excess = (samples.ilog2() + 2).saturating_sub(TALLY_BITS);
                let tally =
                    Tally { overlapped: overlapped.min(samples) >> excess, samples: samples >> excess };
                let (at, mut slot) = (tallies.first.plus(index), super::Slot::default());
                slot[usize::from(at.lane)] = tally.pack();
                counts.add(SlotKey::new(function, at.slot), &slot);
            }
        }
    }
}
