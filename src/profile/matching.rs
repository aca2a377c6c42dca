//! Chooses the branch counts that belong to the code being compiled.
//!
//! A project's own counts follow a function by its name. Any others must prove themselves by its body,
//! since unrelated projects have a `process` in `util.c` too. A function whose name has no counts gets
//! those of the one that `relatives` finds for it.

use super::branches::{UNKNOWN_BODY, add, hash_of_words, is_telling};
use super::relatives::Relatives;
use super::{BranchKey, Branches, Definition, FunctionBranches, Sketch, SourceCode};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use std::cell::RefCell;

/// With fewer counts in all, the runs did no real work.
const ENOUGH_IN_ALL: u64 = 100_000;
/// The hot counts are the greatest that make up this share of all. LLVM takes 0.99, but its inliner also
/// leaves a callee's cold blocks out of its size, and with our counts none are cold.
const HOT_SHARE: f64 = 0.999;
/// Counts that keep within one of so many steps to a doubling are taken to give the same code.
const STEPS_OF_CHANGE: f64 = 16.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    ThisProject,
    /// A part of the export that the build names.
    Export,
    /// It may be any project's, unless it is known to have profiled the file that is being compiled. That decides
    /// only whether it gives relatives, since `paa status` matches counts without the file's text.
    Import {
        has_file: bool,
    },
    OtherProject,
}

struct Pool<'c> {
    owner: Owner,
    counts: &'c Branches,
    total: u64,
}

/// All the counts that a compile may draw on.
#[derive(Default)]
pub struct BranchPools<'c> {
    pools: Vec<Pool<'c>>,
    /// By the positions of the pools that were drawn on.
    levels: RefCell<FxHashMap<Vec<usize>, Levels>>,
}

/// The counts for one file.
#[derive(Default)]
pub struct Matched {
    /// One variant for each shape that a function has had; LLVM takes the one that fits. A target in
    /// another file goes by its `link_name`.
    pub functions: Branches,
    pub levels: Levels,
    /// By a function's name, that of the relative whose counts it has.
    pub relatives: FxHashMap<u64, u64>,
}

/// Of all the counters in the project, so that every file is judged alike.
#[derive(Clone, Copy, Default)]
pub struct Levels {
    pub mean: u64,
    pub least_hot: u64,
}

/// What a release was built from, so that `paa status` can tell when other counts would change it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CountsUsed {
    pub source: SourceCode,
    pub digest: u64,
    pub is_frozen: bool,
}

impl Pool<'_> {
    fn variants_of(&self, function: &Definition) -> impl Iterator<Item = &FunctionBranches> {
        self.counts.variants_of(function.name).map(|(_, variant)| variant)
    }

    /// Release 0.5 kept no bodies, so its exports are taken at their word.
    fn has_body_of(&self, variant: &FunctionBranches, function: &Definition) -> bool {
        variant.body == function.body || (variant.body == UNKNOWN_BODY && self.owner != Owner::OtherProject)
    }

    fn has_most_of<'s>(&self, functions: impl Iterator<Item = &'s Definition> + Clone) -> bool {
        let has_body =
            |function: &&Definition| self.variants_of(function).any(|own| self.has_body_of(own, function));
        2 * functions.clone().filter(has_body).count() > functions.count()
    }

    /// Whether it has surely counted this file, before an edit or as it is.
    fn knows(&self, source: &SourceCode) -> bool {
        let has_code = |function| self.variants_of(function).any(|own| own.source.code == source.id.code);
        self.owner == Owner::ThisProject
            || self.has_most_of(source.functions.iter())
            || source.functions.iter().any(has_code)
    }

    /// Whether it may have counted this file.
    fn may_know(&self, source: &SourceCode) -> bool {
        let is_of_file =
            |own: &FunctionBranches| own.source.name == source.id.name || own.source.code == source.id.code;
        let has = |function: &Definition| {
            let mut variants = self.variants_of(function);
            variants.any(|own| is_of_file(own) && self.has_body_of(own, function))
        };
        self.owner == Owner::ThisProject || source.functions.iter().any(has)
    }

    /// Each function of the file, with the variants of its name that are its own.
    fn namesakes<'s>(
        &self,
        source: &'s SourceCode,
    ) -> impl Iterator<Item = (&'s Definition, Vec<(&BranchKey, &FunctionBranches)>)> {
        let (may_know_file, knows_file) = (self.may_know(source), self.knows(source));
        // Any two programs in C++ may have most of their functions from the same headers.
        let follows_edits = matches!(self.owner, Owner::ThisProject | Owner::Export)
            || self.has_most_of(source.functions.iter().filter(|function| !function.is_shared));
        source.functions.iter().map(move |function| {
            let fits = |variant: &FunctionBranches| {
                let is_in_file = variant.source.name == source.id.name;
                let has_body = self.has_body_of(variant, function);
                if knows_file {
                    (is_in_file && follows_edits) || has_body || function.is_shared
                } else {
                    is_in_file && has_body && !function.is_shared
                }
            };
            (
                function,
                self.counts.variants_of(function.name).filter(|own| may_know_file && fits(own.1)).collect(),
            )
        })
    }

    /// For each shape of each function, the sum of the variants that are most like it.
    fn matching(&self, source: &SourceCode) -> Branches {
        let mut found = Branches::default();
        for (function, variants) in self.namesakes(source) {
            let home = source.id.as_home_of(*function);
            let likeness = |variant: &FunctionBranches| {
                let is_same_file = variant.source.path == home.path || variant.source.code == home.code;
                let same_code = (variant.body == function.body, variant.is_fresh_for(function));
                (is_same_file, is_telling(variant), same_code, variant.source.macros == home.macros)
            };
            for of_one_shape in variants.chunk_by(|a, b| a.0.shape == b.0.shape) {
                let best = of_one_shape.iter().map(|own| likeness(own.1)).max();
                for (key, variant) in of_one_shape.iter().filter(|own| Some(likeness(own.1)) == best) {
                    found.add(BranchKey { variant: 0, ..**key }, variant);
                }
            }
        }
        found.0.retain(|_, function| is_telling(function));
        self.name_distant_targets(&mut found, source);
        found
    }

    fn name_distant_targets(&self, found: &mut Branches, source: &SourceCode) {
        let near: FxHashSet<u64> = source.functions.iter().map(|function| function.name).collect();
        let renamed = |name: u64| {
            let variants = self.counts.variants_of(name).map(|(_, variant)| variant);
            let latest = variants.min_by_key(|variant| (!is_telling(variant), variant.age));
            latest.filter(|_| !near.contains(&name)).map_or(name, |variant| variant.link_name)
        };
        rename_targets(found, renamed);
    }
}

/// The sum of them all, but counts from before an edit give way to those from after it.
fn freshest_of(all: &[Branches], source: &SourceCode) -> Branches {
    let mut sum = Branches::default();
    for function in &source.functions {
        let variants = || all.iter().flat_map(|found| found.variants_of(function.name));
        let fresh: Vec<_> = variants().filter(|own| own.1.is_fresh_for(function)).map(|own| own.0).collect();
        for (key, variant) in variants().filter(|own| own.1.is_fresh_for(function) || !fresh.contains(&own.0))
        {
            sum.add(*key, variant);
        }
    }
    sum
}

fn rename_targets(functions: &mut Branches, renamed: impl Fn(u64) -> u64) {
    for targets in functions.0.values_mut().flat_map(|function| &mut function.values[0]) {
        for (name, count) in std::mem::take(targets) {
            add(targets.entry(renamed(name)).or_default(), count);
        }
    }
}

impl<'c> BranchPools<'c> {
    /// Those of other projects go last.
    pub fn add(&mut self, owner: Owner, counts: &'c Branches) {
        self.pools.push(Pool { owner, counts, total: counts.total() });
    }

    /// Whether this project has too few counts to do without those of others.
    pub fn lacks_own(&self) -> bool {
        !self.pools.iter().any(|pool| pool.owner == Owner::ThisProject && pool.total >= ENOUGH_IN_ALL)
    }

    /// If not, nothing will match the file, whichever of its functions are inlined first.
    pub fn may_match(&self, source: &SourceCode) -> bool {
        let has_run = |pool: &&Pool| source.functions.iter().any(|own| pool.variants_of(own).any(is_telling));
        let useful = self.pools.iter().filter(|pool| pool.may_know(source)).filter(has_run);
        useful.map(|pool| pool.total).fold(0, u64::saturating_add) >= ENOUGH_IN_ALL
    }

    /// Other projects' counts only stand in until there are enough without them.
    pub fn matching(&self, source: &SourceCode) -> Matched {
        let (mut of_pools, mut drawn_on, mut total) = (Vec::new(), Vec::new(), 0u64);
        let mut needs_others = true;
        for (position, pool) in self.pools.iter().enumerate() {
            let is_other = pool.owner == Owner::OtherProject;
            if (is_other && !needs_others) || !pool.may_know(source) {
                continue;
            }
            let found = pool.matching(source);
            if !found.0.is_empty() {
                of_pools.push(found);
                drawn_on.push(position);
                total = total.saturating_add(pool.total);
                needs_others = is_other || total < ENOUGH_IN_ALL;
            }
        }
        if total < ENOUGH_IN_ALL {
            return Matched::default();
        }
        let mut known = self.levels.borrow_mut();
        let levels = *known.entry(drawn_on).or_insert_with_key(|drawn_on| self.levels_in(drawn_on));
        Matched { functions: freshest_of(&of_pools, source), levels, ..Matched::default() }
    }

    /// Those that may hold an earlier state of this project, with their positions.
    fn of_this_project(&self) -> impl Iterator<Item = (usize, &Pool<'c>)> {
        let pools = self.pools.iter().enumerate();
        let strangers = [Owner::OtherProject, Owner::Import { has_file: false }];
        pools.filter(move |(_, pool)| !strangers.contains(&pool.owner) && pool.total >= ENOUGH_IN_ALL)
    }

    /// If not, no function has moved to the file from another. `stems` are those of its own functions.
    pub fn may_have_relatives(&self, source: &SourceCode, stems: &[u32]) -> bool {
        self.of_this_project().any(|(_, pool)| Relatives::may_be_in(pool.counts, source, stems))
    }

    /// Adds counts for the functions that were never counted under their names.
    pub fn add_relatives(
        &self,
        matched: &mut Matched,
        source: &SourceCode,
        sketch_of: impl Fn(u64) -> Option<Sketch>,
    ) {
        let namesakes = self.pools.iter().flat_map(|pool| pool.namesakes(source));
        let known: FxHashSet<u64> = namesakes.filter(|own| !own.1.is_empty()).map(|own| own.0.name).collect();
        let unknown = source.functions.iter().filter(|function| !known.contains(&function.name));
        let mut left: Vec<_> = unknown.filter_map(|&own| Some((own, sketch_of(own.name)?))).collect();
        let mut new_names = FxHashMap::default();
        for (position, pool) in self.of_this_project() {
            if left.is_empty() {
                break;
            }
            let (relatives, mut found) = (Relatives::new(pool.counts, source), Branches::default());
            left.retain(|(function, sketch)| {
                let Some(relative) = relatives.of(*function, sketch) else { return true };
                found.add(BranchKey { name: function.name, variant: 0, ..relative.key }, relative.counts);
                matched.relatives.insert(function.name, relative.key.name);
                if relative.is_the_same_function {
                    new_names.extend(
                        [relative.key.name, relative.counts.link_name].map(|old| (old, function.name)),
                    );
                }
                false
            });
            if matched.functions.0.is_empty() && !found.0.is_empty() {
                matched.levels = self.levels_in(&[position]);
            }
            pool.name_distant_targets(&mut found, source);
            matched.functions.merge(&found);
        }
        new_names.retain(|old, _| !known.contains(old));
        rename_targets(&mut matched.functions, |name| new_names.get(&name).copied().unwrap_or(name));
    }

    fn levels_in(&self, positions: &[usize]) -> Levels {
        let mut sums = FxHashMap::<(u64, u64), Vec<u64>>::default();
        for (key, function) in positions.iter().flat_map(|&position| &self.pools[position].counts.0) {
            let sum = sums.entry((key.name, key.shape)).or_insert_with(|| vec![0; function.counters.len()]);
            sum.iter_mut().zip(&function.counters).for_each(|(sum, &count)| add(sum, count));
        }
        let mut counts: Vec<u64> = sums.into_values().flatten().collect();
        counts.sort_unstable();
        let total: f64 = counts.iter().map(|&count| count as f64).sum();
        let mean = (total / counts.len() as f64).ceil() as u64;
        let mut left = HOT_SHARE * total;
        let completes_share = |&count: &u64| {
            left -= count as f64;
            left <= 0.0
        };
        Levels { mean, least_hot: counts.into_iter().rev().find(completes_share).unwrap_or(1) }
    }
}

impl Matched {
    /// More runs of the same workload leave it as it is, since LLVM is given only ratios.
    pub fn digest(&self) -> u64 {
        let step = |count: u64| {
            ((count as f64 / self.levels.least_hot as f64).log2() * STEPS_OF_CHANGE).round().to_bits()
        };
        let mut words = Vec::new();
        for (key, function) in &self.functions.0 {
            words.extend([key.name, key.shape]);
            words.extend(function.counters.iter().copied().map(step));
            let values = function.values.iter().flatten().flatten();
            words.extend(values.flat_map(|(&value, &count)| [value, step(count)]));
        }
        hash_of_words(words)
    }
}

#[cfg(test)]
mod tests {
    use super::super::branches::tests::{function, in_turn, run_of};
    use super::*;
    use crate::profile::SourceId;

    const MANY: u64 = 1_000_000;
    const IMPORT: Owner = Owner::Import { has_file: false };

    fn matched(
        owner: Owner,
        counts: &Branches,
        path: &str,
        macros: u64,
        functions: &[Definition],
    ) -> Matched {
        let id = SourceId::new(path.as_ref(), macros, functions);
        let (source, mut pools) = (SourceCode { id, functions: functions.to_vec() }, BranchPools::default());
        pools.add(owner, counts);
        let found = pools.matching(&source);
        assert!(found.functions.0.is_empty() || pools.may_match(&source));
        found
    }

    /// The count of each function that has one.
    fn given(owner: Owner, counts: &Branches, path: &str, macros: u64, functions: &[Definition]) -> Vec<u64> {
        let found = matched(owner, counts, path, macros, functions);
        found.functions.0.values().map(|own| own.counters[0]).collect()
    }

    #[test]
    fn little_work_and_functions_that_hardly_ran_are_no_evidence() {
        let functions = [function(1, 1), function(2, 2)];
        let after = |work| {
            let counts = run_of("a.c", 0, &[(functions[0], work), (functions[1], 3)]);
            given(Owner::ThisProject, &counts, "a.c", 0, &functions)
        };
        assert_eq!([after(1000), after(MANY)], [vec![], vec![MANY]]);
    }

    #[test]
    fn macros_keep_counts_apart_and_new_ones_get_the_sum() {
        let own = function(1, 1);
        let counts = in_turn([run_of("a.c", 16, &[(own, MANY)]), run_of("a.c", 32, &[(own, 2 * MANY)])]);
        let found = [16, 32, 64].map(|macros| given(Owner::ThisProject, &counts, "a.c", macros, &[own]));
        assert_eq!(found, [[MANY], [2 * MANY], [3 * MANY]]);
    }

    #[test]
    fn files_of_one_name_are_told_apart_by_path_or_else_by_code() {
        let (helper, audio, video) = (function(1, 1), function(2, 2), function(3, 3));
        let counts = in_turn([
            run_of("/audio/util.c", 0, &[(helper, MANY), (audio, 0)]),
            run_of("/video/util.c", 0, &[(helper, 2 * MANY), (video, 0)]),
        ]);
        assert_eq!(given(Owner::ThisProject, &counts, "/audio/util.c", 0, &[helper, function(2, 9)]), [MANY]);
        assert_eq!(given(IMPORT, &counts, "/far/util.c", 0, &[helper, video]), [2 * MANY]);
    }

    #[test]
    fn only_a_projects_own_counts_go_by_names_alone() {
        let counts = run_of("/a/util.c", 0, &[(function(1, 1), MANY)]);
        for owner in [Owner::ThisProject, Owner::Export, IMPORT, Owner::OtherProject] {
            assert_eq!(given(owner, &counts, "/b/util.c", 0, &[function(1, 1)]), [MANY]);
            let found = given(owner, &counts, "/b/util.c", 0, &[function(1, 2)]);
            assert_eq!(found.is_empty(), owner != Owner::ThisProject);
        }
    }

    #[test]
    fn an_edited_function_keeps_imported_counts_if_most_of_its_file_is_the_same() {
        let [first, second] = [function(1, 1), function(2, 2)];
        let counts = run_of("a.c", 0, &[(first, 0), (second, 0), (function(3, 3), MANY)]);
        assert_eq!(given(IMPORT, &counts, "a.c", 0, &[first, second, function(3, 4)]), [MANY]);
    }

    #[test]
    fn shared_functions_do_not_make_another_programs_main_an_edit() {
        let [first, second] = [1, 2].map(|name| Definition { is_shared: true, ..function(name, name) });
        let counts = run_of("/a/main.cpp", 0, &[(first, 0), (second, 0), (function(3, 3), MANY)]);
        assert!(given(IMPORT, &counts, "/b/main.cpp", 0, &[first, second, function(3, 4)]).is_empty());
    }

    #[test]
    fn runs_add_up_through_edits_of_other_functions_and_replace_an_edited_ones() {
        let run = |body| run_of("a.c", 0, &[(function(1, 1), MANY), (function(2, body), body * MANY)]);
        let counts = in_turn([run(5), run(7)]);
        let found = given(Owner::ThisProject, &counts, "a.c", 0, &[function(1, 1), function(2, 7)]);
        assert_eq!(found, [2 * MANY, 7 * MANY]);
    }

    #[test]
    fn the_digest_follows_the_workload_and_not_its_amount() {
        let functions = [function(1, 1), function(2, 2)];
        let after = |first, second| {
            let counts = run_of("a.c", 0, &[(functions[0], first), (functions[1], second)]);
            matched(Owner::ThisProject, &counts, "a.c", 0, &functions).digest()
        };
        assert_eq!(after(MANY, 3 * MANY), after(2 * MANY, 6 * MANY + 1));
        assert_ne!(after(MANY, 3 * MANY), after(MANY, 6 * MANY));
    }
}
