//! The counts of one loop, and the names that they are kept under.

use super::{Counts, Profile, RECENT_SLOT, Slot, SlotKey, TAG_SLOT};
use crate::analysis;
use crate::ir::FunctionId;
use serde::{Deserialize, Serialize};

/// Runs whose loops took this many instructions show what is cold. Less says less, in proportion.
pub const ENOUGH_WORK: u64 = 1_000_000;

/// Names a loop, or a run of straight-line code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoopName {
    pub function: FunctionId,
    pub number: u8,
    /// Names it by its source. Inlined copies share it, and so do builds with other flags.
    pub tag: Option<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LoopCounts {
    /// How often the guard was evaluated. If never, `passes` says nothing.
    pub samples: u64,
    pub entries: u64,
    pub iterations: u64,
    /// The entries that the samples stand for.
    pub tested: u64,
    /// The runs that watched it and did real work.
    pub runs: u64,
    /// The instructions of all loops, over the runs that watched this one.
    pub work_seen: u64,
    pub passes: u64,
    pub recent: Recent,
}

/// Counts in which later runs weigh more, so that decisions follow the workload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Recent {
    pub entries: u64,
    pub iterations: u64,
    /// How often a rare path was taken.
    pub rare: u64,
    pub tested: u64,
    pub passes: u64,
    /// The iterations of the runs whose guard passed. Zero if they were not measured.
    pub covered: u64,
    /// The iterations that the guard let go by.
    pub waited: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// Of this very code, in this project.
    Own,
    /// Of the same source loop, built with other flags or inlined elsewhere.
    SameSource,
    OtherProject,
    /// From a branch profile.
    Branches,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Measured {
    pub counts: LoopCounts,
    pub provenance: Provenance,
}

/// The one lookup of a site's counts: the best that is known of each loop of one source file, and where it came from.
pub trait Knowledge {
    /// Other projects are slow to search, so only code that could be guarded or cloned may `borrow`.
    fn about(&self, name: &LoopName, borrow: bool) -> Option<Measured>;
}

/// The name under which the function, source file or loop with this `hash` is counted. It covers the version of the
/// analysis, since another may guard other loops and test other pairs.
pub fn counted_as(hash: FunctionId) -> FunctionId {
    FunctionId::of_words([hash.0, analysis::VERSION])
}

fn keys_of_copy(function: FunctionId, number: u8) -> [SlotKey; 2] {
    let recent = SlotKey::new(FunctionId::of_words([function.0, number.into()]), RECENT_SLOT);
    [SlotKey::of_site(function, number), recent]
}

impl LoopName {
    /// The keys of its totals and of its recent counts.
    fn keys(&self) -> [SlotKey; 2] {
        keys_of_copy(self.function, self.number)
    }

    fn tag_keys(&self) -> Option<[SlotKey; 2]> {
        let id = counted_as(FunctionId(self.tag?));
        Some([TAG_SLOT, RECENT_SLOT].map(|slot| SlotKey::new(id, slot)))
    }

    /// Every key that it may have counts under.
    pub fn all_keys(&self) -> impl Iterator<Item = SlotKey> {
        [self.keys()].into_iter().chain(self.tag_keys()).flatten()
    }

    /// This copy's counts come first. The tag's stand in where those say nothing.
    pub fn look_up(&self, profile: &(impl Profile + ?Sized)) -> Option<Measured> {
        let read = |keys, provenance| Some(Measured { counts: LoopCounts::read(profile, keys)?, provenance });
        let of_source = || read(self.tag_keys()?, Provenance::SameSource);
        Measured::or_else(read(self.keys(), Provenance::Own), of_source)
    }
}

impl Measured {
    /// The first of the two that is telling, or else the first that there is.
    pub fn or_else(first: Option<Self>, second: impl FnOnce() -> Option<Self>) -> Option<Self> {
        let is_telling = |found: &Self| found.counts.is_telling();
        first.filter(is_telling).or_else(|| {
            let second = second();
            second.filter(is_telling).or(first).or(second)
        })
    }
}

impl Recent {
    /// In one run, which a rare path ends.
    pub fn mean_run(&self) -> f32 {
        self.iterations as f32 / (self.entries as f32 + self.rare as f32).max(1.0)
    }

    /// In one run whose guard passes.
    pub fn mean_passing_run(&self) -> f32 {
        if self.covered > 0 && self.passes > 0 {
            self.covered as f32 / self.passes as f32
        } else {
            self.mean_run()
        }
    }
}

impl LoopCounts {
    /// Whether it ran, or enough else ran to show that it does not.
    pub fn is_telling(&self) -> bool {
        self.entries > 0 || self.work_seen >= ENOUGH_WORK
    }

    /// Of one site in this very function.
    pub fn of_copy(profile: &impl Profile, function: FunctionId, number: u8) -> Option<Self> {
        Self::read(profile, keys_of_copy(function, number))
    }

    fn read(profile: &(impl Profile + ?Sized), [totals, recent]: [SlotKey; 2]) -> Option<Self> {
        let totals = Self::of_totals(&profile.slot(totals)?);
        let recent =
            profile.slot(recent).map(|[entries, iterations, rare, tested, passes, covered, waited]| Recent {
                entries,
                iterations,
                rare,
                tested,
                passes,
                covered,
                waited,
            });
        Some(Self { recent: recent.unwrap_or_default(), ..totals })
    }

    /// With nothing recent.
    pub fn of_totals(&[samples, entries, iterations, tested, runs, work_seen, passes]: &Slot) -> Self {
        Self { samples, entries, iterations, tested, runs, work_seen, passes, recent: Recent::default() }
    }

    pub fn add_to(&self, counts: &mut Counts, name: &LoopName) {
        let Self { samples, entries, iterations, tested, runs, work_seen, passes, recent } = *self;
        for [totals_key, recent_key] in [name.keys()].into_iter().chain(name.tag_keys()) {
            counts.add(totals_key, &[samples, entries, iterations, tested, runs, work_seen, passes]);
            if entries > 0 {
                let Recent { entries, iterations, rare, tested, passes, covered, waited } = recent;
                counts.add(recent_key, &[entries, iterations, rare, tested, passes, covered, waited]);
            }
        }
    }
}

/// Runs as large as those before them halve what is recent. A brief one hardly changes it.
pub(super) fn fade(old: &mut Slot, new: &Slot) {
    let size = |&[entries, iterations, ..]: &Slot| entries as f64 + iterations as f64;
    let kept = size(old) / (size(old) + 2.0 * size(new)).max(1.0);
    *old = old.map(|count| (count as f64 * kept).round() as u64);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(function: u64) -> LoopName {
        LoopName { function: FunctionId(function), number: 3, tag: Some(9) }
    }

    fn run(entries: u64, passes: u64) -> Counts {
        let recent =
            Recent { entries, iterations: 50 * entries, tested: entries, passes, ..Recent::default() };
        let mut counts = Counts::default();
        LoopCounts { entries, passes, recent, ..LoopCounts::default() }.add_to(&mut counts, &name(1));
        counts
    }

    #[test]
    fn another_copy_of_a_loop_gets_the_counts_of_its_tag() {
        let found = [1, 2].map(|function| name(function).look_up(&run(7, 7)).unwrap());
        assert_eq!(found.map(|own| own.provenance), [Provenance::Own, Provenance::SameSource]);
        assert_eq!(found[1].counts.entries, 7);
        assert_eq!(LoopName { tag: Some(10), ..name(2) }.look_up(&run(7, 7)), None);
    }

    #[test]
    fn only_a_run_of_some_size_changes_what_is_recent() {
        let pass_percent = |later: u64| {
            let mut counts = run(10_000, 10_000);
            (0..4).for_each(|_| counts.follow_with(&run(later, 0)));
            let recent = name(1).look_up(&counts).unwrap().counts.recent;
            100 * recent.passes / recent.tested
        };
        assert_eq!([10, 10_000].map(pass_percent), [99, 1]);
    }
}
