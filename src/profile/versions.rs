//! Which text of each source file was profiled, and where its work was. That tells what an edit has outdated.
//!
//! Functions are compared as clang made them, before any optimisation. A few flags change even that, so under other
//! flags a file whose text and headers are the same has not changed, whatever its code.

use super::align::{Mark, align_lists};
use super::{Definition, ENOUGH_WORK, Text};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::sync::LazyLock;

/// Runs with less work, such as one that prints its help, are no profile.
const LEAST_WORK_SEEN: u64 = ENOUGH_WORK / 10;
/// A version is forgotten once so many later ones of its file have been profiled.
const MAX_AGE: u8 = 4;
/// Changed functions of one file that did this share of the work make its profile stale.
const HOT_SHARE: f64 = 0.01;
/// Loops that are less alike in the mean belong to another function.
const LEAST_LIKENESS: f32 = 0.5;
/// A function's loops are compared with those of so many others. A template may have thousands of instances.
const CANDIDATES: usize = 32;

/// Hashes that name one version of a source file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct VersionId {
    /// Its path within its project.
    pub place: u64,
    /// The name of the folder that the path starts from, unless that is known to be the project's root.
    pub folder: u64,
    /// As in `SourceId`.
    pub macros: u64,
    pub code: u64,
    /// Those of all its functions.
    pub operands: u64,
    /// The file's own text, without its headers.
    pub text: u64,
}

/// A `Definition`, in short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Part {
    pub name: u32,
    pub body: u32,
    pub operands: u32,
}

/// A function's loops, each with its tag.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Loops {
    /// As in `Sketch`.
    pub stem: u32,
    pub tagged: Vec<(u64, Mark)>,
}

/// A source file as it is now.
pub struct Written {
    pub id: VersionId,
    /// Read only if the build has probes, or its code is not what was profiled.
    pub text: LazyLock<Text, Box<dyn FnOnce() -> Text + Send>>,
    pub functions: Vec<(Part, Loops)>,
    /// The names that tell it from other files: not `main`, nor the inline functions and templates of headers.
    pub own_names: FxHashSet<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// How many later versions have been profiled since.
    pub age: u8,
    /// The instructions of the whole project, in the runs that held this version.
    pub work_seen: u64,
    /// Whether one of them did real work and counted branches.
    pub has_branches: bool,
    pub text: Text,
    /// The instructions of each function that ran, under its own part and then those that were inlined into it.
    pub work: BTreeMap<Vec<Part>, u64>,
    /// Of the functions whose loops ran.
    pub loops: BTreeMap<Part, Loops>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Versions(pub BTreeMap<VersionId, Version>);

/// What an area says of its source file, so that its counts can make a `Version`.
#[derive(Debug, Serialize, Deserialize)]
pub struct SourceLayout {
    pub id: VersionId,
    pub text: Text,
    /// Of each function whose work it counts, by `Definition::name` for branches and by `FunctionId` for loops.
    pub parts: BTreeMap<u64, Vec<Part>>,
    pub loops: Vec<(Part, Loops)>,
}

/// The versions that a compile may draw on.
pub struct History<'v>(Vec<(&'v VersionId, &'v Version)>);

/// A function that did work in the profile, and has changed since.
pub struct Change<'v> {
    /// Of all the work.
    pub share: f64,
    /// Its own, and then those that were inlined into it.
    pub parts: &'v [Part],
    pub changed: Vec<Part>,
}

/// How a file differs from the latest version of it that was profiled.
pub struct Difference<'v> {
    pub earlier: &'v Version,
    /// The hottest first.
    pub changes: Vec<Change<'v>>,
}

/// Where the loops of an edited file find their counts.
#[derive(Default)]
pub struct CarriedLoops {
    /// The tag that each loop had, by the one that it has now.
    pub tags: FxHashMap<u64, u64>,
    /// By the name that a function had, the share of its loops that were found.
    pub shares: Vec<(u32, f32)>,
}

impl Part {
    pub fn new(Definition { name, body, operands, .. }: Definition) -> Self {
        Part { name: name as u32, body: body as u32, operands }
    }

    fn has_code_of(self, now: Part) -> bool {
        self.body == now.body && [0, now.operands].contains(&self.operands)
    }
}

impl Written {
    /// Tells whether a function has changed since it was profiled. One that only has a new name has not.
    fn test_of_change(&self) -> impl Fn(&Part) -> bool {
        let by_name: FxHashMap<u32, Part> = self.functions.iter().map(|own| (own.0.name, own.0)).collect();
        let mut by_body = FxHashMap::<u32, Vec<Part>>::default();
        self.functions.iter().for_each(|own| by_body.entry(own.0.body).or_default().push(own.0));
        move |part| match by_name.get(&part.name) {
            Some(&now) => !part.has_code_of(now),
            None => {
                !by_body.get(&part.body).is_some_and(|alike| alike.iter().any(|&now| part.has_code_of(now)))
            }
        }
    }
}

impl SourceLayout {
    /// Given the work of each function by its key, and the tags of the loops that ran.
    pub(super) fn version(&self, work: &[(u64, u64)], tags: &FxHashSet<u64>) -> Version {
        let has_run = |loops: &Loops| loops.tagged.iter().any(|own| tags.contains(&own.0));
        let loops = self.loops.iter().filter(|own| has_run(&own.1)).cloned().collect();
        let mut version = Version { loops, text: self.text.clone(), ..Version::default() };
        for (key, work) in work {
            self.parts.get(key).into_iter().for_each(|parts| version.add_work(parts, *work));
        }
        version
    }
}

impl VersionId {
    /// What its later versions have in common with it.
    fn build(self) -> [u64; 3] {
        [self.place, self.folder, self.macros]
    }
}

impl Version {
    pub fn add_work(&mut self, parts: &[Part], work: u64) {
        if work > 0 {
            let total = self.work.entry(parts.to_vec()).or_default();
            *total = total.saturating_add(work);
        }
    }

    pub fn own_work(&self) -> u64 {
        self.work.values().copied().fold(0, u64::saturating_add)
    }

    /// Of all the work.
    pub fn share(&self) -> f64 {
        self.own_work() as f64 / self.work_seen.max(1) as f64
    }

    pub(super) fn is_profile(&self) -> bool {
        self.work_seen >= LEAST_WORK_SEEN
    }

    fn has_a_name_of(&self, file: &Written) -> bool {
        self.work.keys().flatten().any(|part| file.own_names.contains(&part.name))
    }

    fn is_mostly_unchanged(&self, has_changed: impl Fn(&Part) -> bool) -> bool {
        2 * self.work.keys().filter(|parts| !parts.iter().any(&has_changed)).count() > self.work.len()
    }
}

impl Versions {
    pub fn add(&mut self, id: VersionId, more: &Version) {
        let own = self.0.entry(id).or_insert_with(|| Version { age: more.age, ..Version::default() });
        own.age = own.age.min(more.age);
        own.work_seen = own.work_seen.saturating_add(more.work_seen);
        more.work.iter().for_each(|(parts, &work)| own.add_work(parts, work));
        own.loops.extend(more.loops.clone());
        own.has_branches |= more.has_branches;
        own.text.merge(&more.text);
    }

    /// Whether they hold this file, as it is or before an edit. Other projects have its path and its names too.
    pub fn has_file(&self, file: &Written) -> bool {
        let has_changed = file.test_of_change();
        self.0.iter().any(|(id, own)| {
            let has_name = own.has_a_name_of(file);
            id.code == file.id.code
                || (has_name && own.is_mostly_unchanged(&has_changed))
                || ((has_name || id.place == file.id.place) && file.text.resembles(&own.text))
        })
    }

    pub fn merge(&mut self, other: &Versions) {
        other.0.iter().for_each(|(&id, version)| self.add(id, version));
    }

    /// Before `later` is merged: ages the versions that it has left behind.
    pub fn make_way_for(&mut self, later: &Versions) {
        let is_latest = |id: &VersionId| self.0.get(id).is_some_and(|own| own.age == 0 && own.is_profile());
        let new = later.0.iter().filter(|(id, version)| version.is_profile() && !is_latest(id));
        let profiled: FxHashSet<_> = new.map(|(id, _)| id.build()).collect();
        let ran: FxHashSet<_> = later.0.keys().map(|id| id.build()).collect();
        self.0.retain(|id, old| {
            if later.0.contains_key(id) {
                return true;
            }
            old.age = old.age.saturating_add(profiled.contains(&id.build()).into());
            old.age < MAX_AGE && (old.is_profile() || !ran.contains(&id.build()))
        });
    }
}

impl Difference<'_> {
    pub fn is_stale(&self) -> bool {
        self.changes.iter().map(|change| change.share).sum::<f64>() >= HOT_SHARE
    }
}

impl<'v> History<'v> {
    pub fn of(all: impl IntoIterator<Item = &'v Versions>) -> Self {
        History(all.into_iter().flat_map(|versions| &versions.0).filter(|own| own.1.is_profile()).collect())
    }

    /// Whether the branches of a file with these names and bodies were counted.
    pub fn has_branches_of(&self, code: u64) -> bool {
        self.0.iter().any(|own| own.0.code == code && own.1.has_branches)
    }

    /// The profile of this very code, if there is one.
    pub fn of_code(&self, id: VersionId) -> Option<&'v Version> {
        let is_same = |own: &VersionId| own.code == id.code && [0, id.operands].contains(&own.operands);
        self.0.iter().filter(|own| is_same(own.0)).map(|own| own.1).max_by_key(|own| own.work_seen)
    }

    /// `None` if this very code was profiled, or the file never was.
    pub fn difference(&self, file: &Written) -> Option<Difference<'v>> {
        self.difference_in(file, |folder| folder == file.id.folder)
    }

    /// As `difference`, but the same wherever the project lies.
    pub fn difference_anywhere(&self, file: &Written) -> Option<Difference<'v>> {
        self.difference_in(file, |_| true)
    }

    fn difference_in(&self, file: &Written, is_its_folder: impl Fn(u64) -> bool) -> Option<Difference<'v>> {
        if self.of_code(file.id).is_some() {
            return None;
        }
        // Under the same flags the code is the better witness, since the headers are only guessed from the text.
        let is_same_compile = |(id, own): &(&VersionId, &Version)| {
            id.text == file.id.text
                && id.macros == file.id.macros
                && file.text.flags.is_subset(&own.text.flags)
        };
        let trusts_text = !self.0.iter().any(is_same_compile);
        let same_source = self.0.iter().filter(|own| trusts_text && file.text.is_within(&own.1.text));
        if let Some((_, earlier)) = same_source.min_by_key(|own| (own.0.macros != file.id.macros, own.1.age))
        {
            return Some(Difference { earlier, changes: Vec::new() });
        }
        let has_changed = &file.test_of_change();
        let is_this_file = |(id, own): &(&VersionId, &Version)| {
            (id.text != 0 && id.text == file.id.text) || own.has_a_name_of(file)
        };
        // Another folder may be another checkout, or another program with a `main.c`.
        let in_place = self.0.iter().filter(|own| own.0.place == file.id.place).filter(|own| {
            is_its_folder(own.0.folder) || is_this_file(own) || file.text.resembles(&own.1.text)
        });
        let moved = self.0.iter().filter(|own| is_this_file(own) && own.1.is_mostly_unchanged(has_changed));
        let (_, earlier) = in_place
            .min_by_key(|own| (own.0.macros != file.id.macros, !is_this_file(own), own.1.age))
            .or_else(|| moved.max_by_key(|own| own.1.work.len()))?;
        let change = |(parts, &work): (&'v Vec<Part>, &u64)| Change {
            share: work as f64 / earlier.work_seen as f64,
            parts,
            changed: parts.iter().copied().filter(has_changed).collect(),
        };
        let mut changes: Vec<Change> = earlier.work.iter().map(change).collect();
        changes.retain(|change| !change.changed.is_empty());
        changes.sort_by(|a, b| b.share.total_cmp(&a.share));
        Some(Difference { earlier, changes })
    }

    /// `earlier` is the file's own earlier version. A function may also have come from another file.
    pub fn carry_loops(&self, file: &Written, earlier: Option<&Version>) -> CarriedLoops {
        let mut carried = CarriedLoops::default();
        let names: FxHashSet<u32> = file.functions.iter().map(|own| own.0.name).collect();
        let mut versions: Vec<&Version> = self.0.iter().map(|own| own.1).collect();
        versions.sort_by_key(|version| version.age);
        for (part, now) in file.functions.iter().filter(|own| !own.1.tagged.is_empty()) {
            let may_have_been = |(old, before): &(&Part, &Loops)| {
                old.body == part.body || (before.stem == now.stem && now.stem != 0)
            };
            let has_no_heir =
                |(old, _): &(&Part, &Loops)| old.name == part.name || !names.contains(&old.name);
            let here = earlier.iter().flat_map(|version| &version.loops).filter(has_no_heir);
            let elsewhere = versions.iter().flat_map(|version| &version.loops).filter(may_have_been);
            let mut likeliest: Vec<_> = here.chain(elsewhere).collect();
            likeliest.sort_by_key(|(old, before)| {
                (old.name != part.name, old.body != part.body, before.stem != now.stem)
            });
            likeliest.truncate(CANDIDATES);
            let found = likeliest.into_iter().map(|(old, before)| (old, before, paired_tags(before, now)));
            let rank = |old: &Part, likeness: f32| (old.name == part.name, likeness.to_bits());
            let alike = found.filter(|(_, _, (_, likeness))| *likeness >= LEAST_LIKENESS);
            let best = alike.min_by_key(|(old, _, (_, likeness))| std::cmp::Reverse(rank(old, *likeness)));
            if let Some((old, before, (tags, _))) = best.filter(|best| best.0 != part) {
                carried.shares.push((old.name, tags.len() as f32 / before.tagged.len() as f32));
                carried.tags.extend(tags);
            }
        }
        carried
    }
}

/// Each new tag with the old one, and how alike the loops are, from 0 to 1.
fn paired_tags(before: &Loops, now: &Loops) -> (Vec<(u64, u64)>, f32) {
    let marks = |loops: &Loops| loops.tagged.iter().map(|own| own.1).collect::<Vec<_>>();
    let old_of = align_lists(&marks(before), &marks(now));
    let pairs: Vec<_> =
        now.tagged.iter().zip(old_of).filter_map(|(new, at)| Some((new, before.tagged[at?]))).collect();
    let likeness: f32 = pairs.iter().map(|(new, old)| new.1.likeness(old.1)).sum();
    let fewest = before.tagged.len().min(now.tagged.len()).max(1);
    (pairs.iter().map(|(new, old)| (new.0, old.0)).collect(), likeness / fewest as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each function is a name and a body, and the first has nearly all the work.
    fn written(place: u64, macros: u64, functions: &[(u32, u32)]) -> Written {
        let code = functions.iter().fold(0, |hash, own| hash * 1000 + u64::from(30 * own.0 + own.1));
        let functions =
            functions.iter().map(|&(name, body)| (Part { name, body, operands: 1 }, Loops::default()));
        let id = VersionId { place, folder: 0, macros, code, operands: 1, text: code };
        let own_names = functions.clone().map(|own| own.0.name).collect();
        Written {
            id,
            text: LazyLock::new(Box::new(Text::default)),
            functions: functions.collect(),
            own_names,
        }
    }

    fn after(runs: &[(&Written, u64)]) -> Versions {
        let mut all = Versions::default();
        for &(file, work) in runs {
            let mut version = Version { work_seen: work, ..Version::default() };
            for (position, own) in file.functions.iter().enumerate() {
                version.add_work(&[own.0], if position == 0 { work } else { 1 });
            }
            let run = Versions([(file.id, version)].into());
            all.make_way_for(&run);
            all.merge(&run);
        }
        all
    }

    fn is_stale(versions: &Versions, file: &Written) -> bool {
        History::of([versions]).difference(file).is_some_and(|difference| difference.is_stale())
    }

    #[test]
    fn only_a_change_of_a_hot_function_is_stale() {
        let versions = after(&[(&written(1, 0, &[(1, 1), (2, 2), (3, 3)]), ENOUGH_WORK)]);
        for (place, functions, expected) in [
            (1, [(1, 9), (2, 2), (3, 3)], true),
            (1, [(1, 1), (2, 9), (4, 4)], false),
            (1, [(9, 1), (2, 2), (3, 3)], false),
            (2, [(1, 9), (2, 2), (3, 3)], true),
            (2, [(1, 9), (2, 8), (3, 7)], false),
        ] {
            assert_eq!(is_stale(&versions, &written(place, 0, &functions)), expected, "{functions:?}");
        }
    }

    #[test]
    fn only_a_real_run_makes_an_edit_fresh() {
        let [first, edited] = [1, 2].map(|body| written(1, 0, &[(1, body)]));
        let is_stale_after = |work| is_stale(&after(&[(&first, ENOUGH_WORK), (&edited, work)]), &edited);
        assert_eq!([10, ENOUGH_WORK].map(is_stale_after), [true, false]);
    }

    #[test]
    fn old_versions_are_forgotten_but_the_last_profile_outlasts_brief_runs() {
        let files: Vec<Written> = (1..20).map(|body| written(1, 0, &[(1, body)])).collect();
        let kept = |later_work: u64| {
            let later = files[1..].iter().map(|file| (file, later_work));
            after(&[(&files[0], ENOUGH_WORK)].into_iter().chain(later).collect::<Vec<_>>()).0.len()
        };
        assert_eq!([10, ENOUGH_WORK].map(kept), [2, MAX_AGE.into()]);
    }
}
