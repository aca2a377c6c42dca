//! Reads what a run counted, from the areas that `layout` describes.

use super::branches::{Histogram, OTHER_VALUE};
use super::layout::*;
use super::{Counts, ENOUGH_WORK, FunctionBranches, LoopCounts, Recent, SlotKey, TALLY_BITS, Tally};
use crate::format::{Damage, Document};
use crate::ir::FunctionId;
use rustc_hash::FxHashSet;

/// A run with less, such as one that prints its help, does not count among a loop's runs.
const WORK_OF_A_REAL_RUN: u64 = ENOUGH_WORK / 10;
/// What a loop with no samples adds to the observations, at most.
const OBSERVED_ENTRIES: u64 = 32;

/// What one object counted.
pub struct ModuleRun {
    pub project: u64,
    pub starts: u64,
    pub counts: Counts,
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
        let layout = Layout::decode(layout)?;
        if layout.branches.iter().map(|own| own.words()).sum::<u64>() > length as u64 / 8 {
            return Err(Damage::Length);
        }
        areas.push(Area { bytes: own, layout });
        bytes = rest;
    }
    let work = areas.iter().flat_map(|area| area.layout.functions.iter().map(|own| area.work_of(own)));
    let work = work.fold(0, u64::saturating_add);
    let functions = areas.iter().flat_map(|area| &area.layout.branches).map(|own| own.key.name).collect();
    Ok(areas.iter().map(|area| area.read(work, &functions)).collect())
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

    fn read(&self, work_seen: u64, functions: &FxHashSet<u64>) -> ModuleRun {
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
        for own in &self.layout.branches {
            let branches = self.branches(own, functions);
            let has_run = branches.counters.iter().any(|&count| count > 0);
            counts.observations = counts.observations.saturating_add(has_run.into());
            counts.branches.add(own.key, &branches);
        }
        ModuleRun { project: self.layout.project, starts, counts }
    }

    /// A target that is none of the program's `functions` is only the bytes before some other code.
    fn branches(&self, own: &BranchLayout, functions: &FxHashSet<u64>) -> FunctionBranches {
        let mut words = (own.first.0 as usize..).map(|position| word_at(self.bytes, position));
        let counters = words.by_ref().take(own.counters as usize).collect();
        let mut histogram = |kind: usize| {
            let site: Vec<u64> =
                [OTHER_VALUE[kind]].into_iter().chain(words.by_ref().take(SITE_WORDS as usize)).collect();
            let mut histogram = Histogram::new();
            for &[value, count] in site.as_chunks().0.iter().filter(|entry| entry[1] > 0) {
                let is_foreign = kind == 0 && !functions.contains(&value);
                let total = histogram.entry(if is_foreign { OTHER_VALUE[kind] } else { value }).or_default();
                *total = total.saturating_add(count);
            }
            histogram
        };
        let values = [0, 1].map(|kind| (0..own.sites[kind]).map(|_| histogram(kind)).collect());
        FunctionBranches { source: self.layout.source, counters, values }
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
