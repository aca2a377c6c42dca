//! Reads what a run file has gained, from the areas that `layout` describes.
//!
//! Programs only add to a run file, and may do so at any time. So a reader keeps a `Snapshot` of the
//! words that it has read, and next time takes the difference.

use super::branches::{Histogram, OTHER_VALUE};
use super::layout::*;
use super::lengths::SampledRuns;
use super::{
    BranchKey, Counts, Definition, ENOUGH_WORK, FunctionBranches, LoopCounts, Recent, Sketch, SlotKey,
    TALLY_BITS, Tally, Version,
};
use crate::analysis::CALLS;
use crate::format::{Damage, Document};
use crate::ir::FunctionId;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A run with less, such as one that prints its help, does not count among a loop's runs.
const WORK_OF_A_REAL_RUN: u64 = ENOUGH_WORK / 10;
/// What a loop with no samples adds to the observations, at most.
const OBSERVED_ENTRIES: u64 = 32;

/// The words of `struct header` in `runtime/attach.c`.
#[derive(Clone, Copy)]
pub enum Header {
    Starts,
    Bytes,
    LayoutAt,
    LayoutBytes,
    /// The process that started last.
    Process,
    /// Tells a file from an earlier one of its name.
    Birth,
    /// Of the file as it was when its counts were last added to their projects.
    Digest,
    /// No further program starts to count in the file.
    IsClosed,
}

/// The sound areas of a run file.
pub struct Run {
    areas: Vec<Area>,
    birth: u64,
    /// Why some of the file is left out.
    pub damage: Option<Damage>,
}

struct Area {
    offset: u64,
    process: u64,
    layout: Layout,
    words: Words,
}

/// An area's starts and counters, by position. Those that are zero are left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Words(Vec<(u32, u64)>);

/// What has been read of a run file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    birth: u64,
    /// By offset.
    areas: BTreeMap<u64, AreaSnapshot>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct AreaSnapshot {
    words: Words,
    /// The work of the programs that held the object.
    work_seen: u64,
}

/// What a run file has gained for one project.
#[derive(Default)]
pub struct Gain {
    pub starts: u64,
    pub counts: Counts,
}

/// One area, between two readings.
struct Change<'a> {
    area: &'a Area,
    before: AreaSnapshot,
}

/// The work that was done in each set of objects, by the process that started them last and their new starts.
struct Work {
    sets: BTreeMap<(u64, u64), u64>,
    last_process: u64,
}

impl Header {
    pub const BYTES: usize = Header::IsClosed.offset() + 8;

    pub const fn offset(self) -> usize {
        8 * self as usize
    }

    /// Zero if the bytes end before it.
    pub fn of(self, area: &[u8]) -> u64 {
        area.as_chunks().0.get(self as usize).copied().map_or(0, u64::from_le_bytes)
    }
}

impl Words {
    fn get(&self, word: Word) -> u64 {
        self.0.binary_search_by_key(&word.0, |entry| entry.0).map_or(0, |index| self.0[index].1)
    }

    fn starts(&self) -> u64 {
        self.get(Word(Header::Starts as u32))
    }

    /// The entries that a sampler has seen.
    fn entries(&self, sampler: Sampler) -> u64 {
        let scheduled = stripes(sampler.scheduled()).map(|word| self.get(word)).fold(0, u64::saturating_add);
        let to_come: u64 = stripes(sampler.0).map(|word| (self.get(word) as i32).max(0) as u64).sum();
        scheduled.saturating_sub(to_come)
    }

    /// With the run that each stripe's last sample began.
    fn sampled_runs(&self, lengths: Lengths, iterations: Striped) -> SampledRuns {
        let [seen, covered, longest] =
            [lengths.seen, lengths.covered(), lengths.longest()].map(|word| self.get(word));
        let mut runs = SampledRuns { seen, covered, longest };
        for stripe in 0..STRIPES {
            let read = |first: Striped| self.get(Word(first.0.saturating_add(stripe * STRIPE_WORDS)));
            let now = read(iterations).saturating_sub(lengths.waited.map_or(0, read));
            let (length, pending) = (now.saturating_sub(read(lengths.start())), read(lengths.pending));
            if pending != Pending::None as u64 {
                runs.add(length, pending == Pending::Passed as u64);
            }
        }
        runs
    }

    /// The values of a `struct site`, with `other` for those that found no room.
    fn histogram(&self, first: Word, other: u64) -> Histogram {
        let words = (0..SITE_WORDS).map(|index| self.get(Word(first.0.saturating_add(index))));
        let site: Vec<u64> = [other].into_iter().chain(words).collect();
        let mut histogram = Histogram::new();
        for &[value, count] in site.as_chunks().0.iter().filter(|entry| entry[1] > 0) {
            let total = histogram.entry(value).or_default();
            *total = total.saturating_add(count);
        }
        histogram
    }
}

fn stripes(first: Striped) -> impl Iterator<Item = Word> {
    (0..STRIPES).map(move |stripe| Word(first.0.saturating_add(stripe * STRIPE_WORDS)))
}

impl Area {
    fn read(bytes: &[u8], offset: u64) -> Result<Area, Damage> {
        let (counters, rest) =
            bytes.split_at_checked(Header::LayoutAt.of(bytes) as usize).ok_or(Damage::Length)?;
        let layout =
            Layout::decode(rest.get(..Header::LayoutBytes.of(bytes) as usize).ok_or(Damage::Length)?)?;
        if layout.branches.iter().map(|own| own.words()).sum::<u64>() > bytes.len() as u64 / 8 {
            return Err(Damage::Length);
        }
        let words = (0..).zip(counters.as_chunks().0.iter().copied().map(u64::from_le_bytes));
        let counts = |position: u32| position == Header::Starts as u32 || position > Header::IsClosed as u32;
        let words = Words(words.filter(|&(position, word)| word != 0 && counts(position)).collect());
        Ok(Area { offset, process: Header::Process.of(bytes), layout, words })
    }
}

impl Run {
    pub fn read(bytes: &[u8]) -> Run {
        let mut run = Run { areas: Vec::new(), birth: Header::Birth.of(bytes), damage: None };
        let mut rest = bytes;
        while !rest.is_empty() {
            let (length, offset) = (Header::Bytes.of(rest) as usize, (bytes.len() - rest.len()) as u64);
            let Some((own, after)) = rest.split_at_checked(length).filter(|_| length >= Header::BYTES) else {
                // A program that is still writing its area, or was killed as it did, has counted nothing there.
                let is_unfinished = length > rest.len() && Header::Starts.of(rest) == 0;
                run.damage = run.damage.or((!is_unfinished).then_some(Damage::Length));
                break;
            };
            match Area::read(own, offset) {
                Ok(area) => run.areas.push(area),
                Err(damage) => run.damage = Some(damage),
            }
            rest = after;
        }
        run
    }

    pub fn projects(&self) -> impl Iterator<Item = u64> {
        self.areas.iter().map(|area| area.layout.project)
    }

    /// What is not in `seen`, which then holds that too.
    pub fn gain(&self, project: u64, seen: &mut Snapshot) -> Gain {
        if seen.birth != self.birth {
            *seen = Snapshot { birth: self.birth, areas: BTreeMap::new() };
        }
        let mut before = |area: &Area| seen.areas.remove(&area.offset).unwrap_or_default();
        let changes: Vec<Change> =
            self.areas.iter().map(|area| Change { area, before: before(area) }).collect();
        let work = Work::of(&changes);
        let layouts = self.areas.iter().map(|area| &area.layout);
        let functions =
            layouts.flat_map(|layout| &layout.branches).map(|own| own.function.definition.name).collect();
        let is_running = changes.iter().any(Change::has_gained);

        let mut gain = Gain::default();
        for change in changes {
            let Change { area, before } = &change;
            let mut work_seen = before.work_seen;
            // An object that did nothing, in a program that did something, is shown to be cold.
            let took_part = change.has_gained() || (is_running && area.process == work.last_process);
            if took_part && area.layout.project == project {
                let new_work = work.seen_by(&change);
                work_seen = work_seen.saturating_add(new_work);
                gain.starts = gain.starts.max(change.starts());
                change.add_to(&mut gain.counts, new_work, &functions);
            }
            seen.areas.insert(area.offset, AreaSnapshot { words: area.words.clone(), work_seen });
        }
        let versions = &mut gain.counts.versions.0;
        let work_seen = versions.values().map(Version::own_work).fold(0, u64::saturating_add);
        for version in versions.values_mut() {
            version.work_seen = work_seen;
            version.has_branches &= version.is_profile();
        }
        gain
    }
}

impl Work {
    fn of(changes: &[Change]) -> Work {
        let mut sets = BTreeMap::<_, u64>::new();
        for change in changes {
            let total = sets.entry((change.area.process, change.starts().max(1))).or_default();
            let functions = change.area.layout.functions.iter();
            *total = functions.map(|own| change.work_of(own)).fold(*total, u64::saturating_add);
        }
        Work { sets, last_process: changes.first().map_or(0, |first| first.area.process) }
    }

    /// Several programs may share the file. An object sees the work of those that last started with it, and
    /// of the library that all have, in proportion to its share of their starts.
    fn seen_by(&self, change: &Change) -> u64 {
        let (own_process, own_starts) = (change.area.process, change.starts().max(1));
        let share = |(&(process, starts), &work): (&(u64, u64), &u64)| {
            let is_shared = process == self.last_process && starts > own_starts;
            let share = u128::from(work) * u128::from(own_starts.min(starts)) / u128::from(starts);
            (process == own_process || is_shared).then_some(share as u64)
        };
        self.sets.iter().filter_map(share).fold(0, u64::saturating_add)
    }
}

impl Change<'_> {
    fn has_gained(&self) -> bool {
        self.area.words != self.before.words
    }

    fn starts(&self) -> u64 {
        self.word(Word(Header::Starts as u32))
    }

    /// What a counter has gained.
    fn word(&self, word: Word) -> u64 {
        self.area.words.get(word).saturating_sub(self.before.words.get(word))
    }

    fn sum(&self, word: Striped) -> u64 {
        stripes(word).map(|word| self.word(word)).fold(0, u64::saturating_add)
    }

    /// `None` if the loop has no probe.
    fn count(&self, own: &LoopLayout) -> Option<LoopCounts> {
        let mut counts = match own.entries? {
            Entries::Counted(entries) => LoopCounts { entries: self.sum(entries), ..LoopCounts::default() },
            Entries::Sampled { sampler, samples, passes } => self.sampled(sampler, samples, passes),
            Entries::Measured { sampler, samples, passes, lengths, entries } => {
                let sampled = self.sampled(sampler, samples, passes);
                let waited = lengths.waited.map_or(0, |word| self.sum(word));
                let in_runs = self.sum(own.iterations?).saturating_sub(waited);
                let iterations = own.iterations?;
                let [now, before] =
                    [&self.area.words, &self.before.words].map(|own| own.sampled_runs(lengths, iterations));
                let covered = now.since(before).covered(in_runs, sampled.tested);
                LoopCounts {
                    entries: entries.map_or(sampled.entries, |word| self.sum(word)),
                    // Each run has an iteration, even if no sample measured it.
                    recent: Recent { covered: covered.max(sampled.passes), waited, ..Recent::default() },
                    ..sampled
                }
            }
        };
        counts.iterations = own.iterations.map_or(counts.entries, |word| self.sum(word));
        let LoopCounts { entries, iterations, tested, passes, recent, .. } = counts;
        let rare = own.rare.map_or(0, |word| self.sum(word));
        Some(LoopCounts { recent: Recent { entries, iterations, rare, tested, passes, ..recent }, ..counts })
    }

    fn sampled(&self, sampler: Sampler, samples: Word, passes: Word) -> LoopCounts {
        let (scheduled, samples) = (self.sum(sampler.scheduled()), self.word(samples));
        let entries = self.area.words.entries(sampler).saturating_sub(self.before.words.entries(sampler));
        let rate = (self.word(passes) as f64 / scheduled.max(1) as f64).min(1.0);
        let (tested, passes) =
            (if samples > 0 { entries } else { 0 }, (rate * entries as f64).round() as u64);
        LoopCounts { samples, entries, tested, passes, ..LoopCounts::default() }
    }

    fn work_of(&self, function: &FunctionLayout) -> u64 {
        let each = function
            .loops
            .iter()
            .filter_map(|own| Some(self.count(own)?.iterations.saturating_mul(own.size.into())));
        each.fold(0, u64::saturating_add)
    }

    /// A server becomes a real run when its work comes, which may be long after its start was read.
    fn real_runs(&self, new_work: u64) -> u64 {
        let runs = |words: &Words, work: u64| words.starts().min(work / WORK_OF_A_REAL_RUN);
        let now = runs(&self.area.words, self.before.work_seen.saturating_add(new_work));
        now.saturating_sub(runs(&self.before.words, self.before.work_seen)).min(self.starts().max(1))
    }

    fn add_to(&self, counts: &mut Counts, work_seen: u64, functions: &FxHashSet<u64>) {
        let (layout, runs) = (&self.area.layout, self.real_runs(work_seen));
        counts.add(SlotKey::of_module(layout.module), &[self.starts(), 0, 0, 0, 0, 0, 0]);
        // The work of each function, and the tags of the loops that ran.
        let (mut work, mut tags) = (Vec::new(), FxHashSet::default());
        for function in &layout.functions {
            work.push((function.id.0, self.work_of(function)));
            for own in &function.loops {
                // One with no probe still gets a slot, which tells it from a loop that is new.
                let counted = self.count(own).map(|counted| LoopCounts { runs, work_seen, ..counted });
                let counted = counted.unwrap_or_default();
                counted.add_to(counts, &own.name);
                tags.extend(own.name.tag.filter(|_| counted.entries > 0));
                let observed =
                    if counted.samples > 0 { counted.samples } else { counted.entries.min(OBSERVED_ENTRIES) };
                let observed = if own.name.number == CALLS { 0 } else { observed };
                counts.observations = counts.observations.saturating_add(observed);
            }
            function.tallies.iter().for_each(|&tallies| self.add_tallies(function.id, tallies, counts));
        }
        for (position, own) in layout.branches.iter().enumerate() {
            let mut branches = self.branches(own, functions);
            let has_run = branches.counters.iter().any(|&count| count > 0);
            counts.observations = counts.observations.saturating_add(has_run.into());
            branches.sketch = layout.sketches.get(position).filter(|_| has_run).cloned().flatten();
            let in_blocks =
                |sketch: &Sketch| sketch.work(&sketch.flow(&branches.counters)).fold(0, u64::saturating_add);
            let in_counters = || branches.counters.iter().copied().fold(0, u64::saturating_add);
            work.push((
                own.function.definition.name,
                branches.sketch.as_ref().map_or_else(in_counters, in_blocks),
            ));
            let key = BranchKey::new(own.function.definition, own.function.shape, branches.source);
            counts.branches.add(key, &branches);
        }
        if let Some(source) = &layout.version {
            let has_branches = !layout.branches.is_empty();
            counts.versions.add(source.id, &Version { has_branches, ..source.version(&work, &tags) });
        }
    }

    /// A target that is none of the program's `functions` is only the bytes before some other code.
    fn branches(&self, own: &BranchLayout, functions: &FxHashSet<u64>) -> FunctionBranches {
        let mut position = own.first.0;
        let mut take = |words: u32| {
            let first = Word(position);
            position = position.saturating_add(words);
            first
        };
        let counters = (0..own.counters).map(|_| self.word(take(1))).collect();
        let mut histogram = |kind: usize| {
            let (first, other) = (take(SITE_WORDS), OTHER_VALUE[kind]);
            let before = self.before.words.histogram(first, other);
            let mut histogram = Histogram::new();
            for (value, count) in self.area.words.histogram(first, other) {
                let is_foreign = kind == 0 && !functions.contains(&value);
                if let gained @ 1.. = count.saturating_sub(before.get(&value).copied().unwrap_or(0)) {
                    let total = histogram.entry(if is_foreign { other } else { value }).or_default();
                    *total = total.saturating_add(gained);
                }
            }
            histogram
        };
        let values = [0, 1].map(|kind| (0..own.sites[kind]).map(|_| histogram(kind)).collect());
        let CountedFunction { definition, link_name, .. } = own.function;
        let source = self.area.layout.source.as_home_of(definition);
        let Definition { body, operands, .. } = definition;
        FunctionBranches { source, body, operands, link_name, age: 0, counters, values, sketch: None }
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
