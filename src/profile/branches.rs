//! The counts of LLVM's own PGO instrumentation, kept by hashes so that they hold no names.
//!
//! One name may stand for several functions: in files of one name, under other macros, or before and after
//! an edit. Each is a *variant* with counts of its own, and `matching` chooses among them.

use super::Sketch;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

/// LLVM gives the greatest counts a meaning of their own.
const MAX_COUNT: u64 = 1 << 55;
/// A function in which nothing was counted this often is unknown, as one that never ran is.
const ENOUGH_IN_A_FUNCTION: u64 = 100;
/// A variant is forgotten once its function has had so many new ones since it was last counted.
const MAX_AGE: u8 = 12;
/// What stands for the values that found no room: no function, and a size too large to matter.
pub const OTHER_VALUE: [u64; 2] = [0, 513];
/// The body of a function that release 0.5 counted.
pub const UNKNOWN_BODY: u64 = 0;

/// A function as clang made it, before any optimisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Definition {
    /// A hash of the symbol, with the file's name if the function is local or is `main`.
    pub name: u64,
    /// A hash of its instructions, which comments, paths and debug info do not change.
    pub body: u64,
    /// Tells `a < b` from `b < a`, which have one body. Zero if a release up to 0.6 counted it.
    #[serde(default)]
    pub operands: u32,
    /// Whether many files may define it, as with an inline function, and the linker keeps one.
    pub is_shared: bool,
}

/// Hashes that tell one compile of a source file from another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SourceId {
    pub name: u64,
    pub path: u64,
    /// The command's `-D` and `-U`.
    pub macros: u64,
    /// The names and bodies of all its functions.
    pub code: u64,
}

/// A source file that is being compiled.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceCode {
    pub id: SourceId,
    pub functions: Vec<Definition>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BranchKey {
    /// As in `Definition`.
    pub name: u64,
    /// LLVM's hash of the control flow. It changes when an edit moves the counters.
    pub shape: u64,
    /// A hash of the body, the operands, the path and the macros. Edits elsewhere in the file leave it as it is.
    pub variant: u64,
}

/// How often each value occurred at one site.
pub type Histogram = BTreeMap<u64, u64>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FunctionBranches {
    /// Where it was last counted. For a shared function, the path and the code are zero.
    pub source: SourceId,
    pub body: u64,
    pub operands: u32,
    /// LLVM's own hash of the name, by which link-time optimisation finds the target of a call.
    pub link_name: u64,
    /// How many times the function has had new variants since this one was counted.
    pub age: u8,
    pub counters: Vec<u64>,
    /// The targets of each indirect call, by `Definition::name`, and the sizes of each `memcpy` or the like.
    pub values: [Vec<Histogram>; 2],
    /// `None` if it never ran, or was counted by a release up to 0.6.
    pub sketch: Option<Sketch>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Branches(pub BTreeMap<BranchKey, FunctionBranches>);

pub fn hash_of_words(words: impl IntoIterator<Item = u64>) -> u64 {
    xxh3_64(&words.into_iter().flat_map(u64::to_le_bytes).collect::<Vec<u8>>())
}

impl SourceId {
    pub fn new(path: &Path, macros: u64, functions: &[Definition]) -> Self {
        SourceId {
            name: Self::name_of(path),
            path: xxh3_64(path.as_os_str().as_encoded_bytes()),
            macros,
            code: hash_of_words(functions.iter().flat_map(|own| [own.name, own.body])),
        }
    }

    pub fn name_of(path: &Path) -> u64 {
        xxh3_64(path.file_name().unwrap_or_default().as_encoded_bytes())
    }

    /// The copies of a shared function in different files count as one.
    pub fn as_home_of(self, function: Definition) -> Self {
        if function.is_shared { SourceId { path: 0, code: 0, ..self } } else { self }
    }
}

impl BranchKey {
    pub fn new(function: Definition, shape: u64, home: SourceId) -> Self {
        let variant = hash_of_words([function.body, function.operands.into(), home.path, home.macros]);
        BranchKey { name: function.name, shape, variant }
    }
}

pub(super) fn add(total: &mut u64, more: u64) {
    *total = total.saturating_add(more).min(MAX_COUNT);
}

pub(super) fn is_telling(function: &FunctionBranches) -> bool {
    function.counters.iter().any(|&count| count >= ENOUGH_IN_A_FUNCTION)
}

impl FunctionBranches {
    /// Whether it was counted since the function's last edit, as far as the release that counted it could tell.
    pub(super) fn is_fresh_for(&self, function: &Definition) -> bool {
        [UNKNOWN_BODY, function.body].contains(&self.body) && [0, function.operands].contains(&self.operands)
    }

    fn lengths(&self) -> [usize; 3] {
        [self.counters.len(), self.values[0].len(), self.values[1].len()]
    }

    fn add(&mut self, more: &FunctionBranches) {
        if self.lengths() != more.lengths() {
            return;
        }
        self.source = self.source.min(more.source);
        self.link_name = self.link_name.min(more.link_name);
        self.age = self.age.min(more.age);
        self.sketch = self.sketch.take().or_else(|| more.sketch.clone());
        self.counters.iter_mut().zip(&more.counters).for_each(|(total, &more)| add(total, more));
        for (total, more) in self.values.iter_mut().flatten().zip(more.values.iter().flatten()) {
            more.iter().for_each(|(&value, &count)| add(total.entry(value).or_default(), count));
        }
    }
}

impl Branches {
    pub fn add(&mut self, key: BranchKey, more: &FunctionBranches) {
        let zeroed = || FunctionBranches {
            counters: vec![0; more.counters.len()],
            values: more.values.each_ref().map(|sites| vec![Histogram::new(); sites.len()]),
            sketch: None,
            ..*more
        };
        self.0.entry(key).or_insert_with(zeroed).add(more);
    }

    pub fn merge(&mut self, other: &Branches) {
        other.0.iter().for_each(|(&key, function)| self.add(key, function));
    }

    /// Before `later` is merged: takes over what it says of each variant, and ages those that it has left behind.
    pub fn make_way_for(&mut self, later: &Branches) {
        let new = later.0.iter().filter(|(key, _)| !self.0.contains_key(key));
        let changed: FxHashSet<(u64, u64)> = new.map(|(key, own)| (key.name, own.source.path)).collect();
        self.0.retain(|key, old| {
            if let Some(latest) = later.0.get(key) {
                (old.source, old.link_name, old.age) = (latest.source, latest.link_name, latest.age);
                old.sketch.take_if(|_| latest.sketch.is_some());
            } else if changed.contains(&(key.name, old.source.path)) {
                old.age = old.age.saturating_add(1);
            }
            old.age < MAX_AGE
        });
    }

    /// In the order of their shapes.
    pub fn variants_of(&self, name: u64) -> impl Iterator<Item = (&BranchKey, &FunctionBranches)> {
        let [first, last] = [0, u64::MAX].map(|end| BranchKey { name, shape: end, variant: end });
        self.0.range(first..=last)
    }

    pub fn total(&self) -> u64 {
        let counters = self.0.values().flat_map(|function| &function.counters);
        counters.fold(0, |sum, &count| sum.saturating_add(count))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub fn function(name: u64, body: u64) -> Definition {
        Definition { name, body, operands: 0, is_shared: false }
    }

    /// A run of one file, in which each function has the same shape and this count.
    pub fn run_of(path: &str, macros: u64, functions: &[(Definition, u64)]) -> Branches {
        let definitions: Vec<Definition> = functions.iter().map(|own| own.0).collect();
        let mut all = Branches::default();
        for &(function, count) in functions {
            let source = SourceId::new(path.as_ref(), macros, &definitions).as_home_of(function);
            let counts = FunctionBranches {
                source,
                body: function.body,
                counters: vec![count],
                values: [Vec::new(), vec![[(7, count)].into()]],
                ..FunctionBranches::default()
            };
            all.add(BranchKey::new(function, 1, source), &counts);
        }
        all
    }

    pub fn in_turn(runs: impl IntoIterator<Item = Branches>) -> Branches {
        let mut all = Branches::default();
        for run in runs {
            all.make_way_for(&run);
            all.merge(&run);
        }
        all
    }

    #[test]
    fn counters_and_values_add_up() {
        let run = |count| run_of("a.c", 0, &[(function(1, 1), count)]);
        assert_eq!(in_turn([run(2), run(3)]), run(5));
    }

    #[test]
    fn only_new_variants_of_the_same_function_push_one_out() {
        let run = |path, body| run_of(path, 0, &[(function(1, body), 1)]);
        let first_runs = || [run("a/main.c", 1), run("b/main.c", 1)].into_iter();
        assert_eq!(in_turn(first_runs().chain((0..50).map(|_| run("a/main.c", 2)))).0.len(), 3);
        let edited = in_turn(first_runs().chain((2..50).map(|body| run("a/main.c", body))));
        assert_eq!(edited.0.len(), 1 + usize::from(MAX_AGE));
    }
}
