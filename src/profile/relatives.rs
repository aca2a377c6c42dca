//! Finds the counted function that a new one came from: by a new name or signature, a move to another file, or
//! by being cut out of it.

use super::branches::is_telling;
use super::{BranchKey, Branches, Definition, FunctionBranches, Sketch, SourceCode};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;

/// The least share of a function's instructions that a relative had, if the stem of its name is the same, or if it
/// is gone from this file.
const LEAST_SHARED_WITH_ITSELF: f32 = 0.4;
/// And if neither holds.
const LEAST_SHARED: f32 = 0.6;
/// The least share that it had in blocks that are just the same.
const LEAST_UNCHANGED: f32 = 0.15;
/// Functions with fewer instructions in common may be alike by chance.
const LEAST_SIZE: f32 = 20.0;
const LEAST_SIZE_IF_GONE: f32 = 8.0;
/// A block that more functions have says nothing of which one is meant.
const MAX_OWNERS: usize = 64;
/// So many of the likeliest functions are compared block by block.
const CANDIDATES: usize = 4;

#[derive(Clone, Copy)]
pub struct Relative<'c> {
    pub key: BranchKey,
    pub counts: &'c FunctionBranches,
    sketch: &'c Sketch,
    /// Whether calls of the old function are now calls of the new one.
    pub is_the_same_function: bool,
}

/// The functions that did work, indexed for one source file.
pub struct Relatives<'c> {
    all: Vec<Relative<'c>>,
    /// Positions in `all`, by the hash of a block or the stem of a name.
    owners: FxHashMap<u32, Vec<usize>>,
    /// Positions of those that the file no longer has under their names.
    gone: FxHashSet<usize>,
}

fn at_work(counts: &Branches) -> impl Iterator<Item = Relative<'_>> {
    let telling = counts.0.iter().filter(|own| is_telling(own.1));
    telling.filter_map(|(&key, counts)| {
        Some(Relative { key, counts, sketch: counts.sketch.as_ref()?, is_the_same_function: false })
    })
}

impl<'c> Relatives<'c> {
    /// Whether one of the file's own functions has the stem or the body of one that did work.
    pub fn may_be_in(counts: &Branches, source: &SourceCode, stems: &[u32]) -> bool {
        let stems: FxHashSet<u32> = stems.iter().copied().filter(|&stem| stem != 0).collect();
        let bodies: FxHashSet<u64> =
            source.functions.iter().filter(|own| !own.is_shared).map(|own| own.body).collect();
        at_work(counts).any(|Relative { counts, sketch, .. }| {
            let is_distinctive = counts.source.name == source.id.name || sketch.size() as f32 >= LEAST_SIZE;
            stems.contains(&sketch.stem) || (is_distinctive && bodies.contains(&counts.body))
        })
    }

    pub fn new(counts: &'c Branches, source: &SourceCode) -> Self {
        let all: Vec<Relative> = at_work(counts).collect();
        let mut owners = FxHashMap::<u32, Vec<usize>>::default();
        for (position, Relative { sketch, .. }) in all.iter().enumerate() {
            for hash in sketch.blocks.iter().map(|block| block.mark.whole).chain([sketch.stem]) {
                let known = owners.entry(hash).or_default();
                known.extend((known.last() != Some(&position)).then_some(position));
            }
        }
        owners.remove(&0);
        let names: FxHashSet<u64> = source.functions.iter().map(|own| own.name).collect();
        let is_gone =
            |own: &Relative| own.counts.source.name == source.id.name && !names.contains(&own.key.name);
        let gone = (0..all.len()).filter(|&position| is_gone(&all[position])).collect();
        Relatives { all, owners, gone }
    }

    pub fn of(&self, function: Definition, sketch: &Sketch) -> Option<Relative<'c>> {
        let size = sketch.size().max(1) as f32;
        let compared = self.candidates(sketch).into_iter().filter_map(|position| {
            let relative = self.all[position];
            let shared = sketch.size_shared_with(relative.sketch, &sketch.aligned_with(relative.sketch));
            let has_stem = sketch.stem != 0 && relative.sketch.stem == sketch.stem;
            let is_gone = self.gone.contains(&position);
            let is_related = (has_stem && shared >= LEAST_SHARED_WITH_ITSELF * size)
                || (is_gone && relative.counts.body == function.body)
                || (is_gone && shared >= LEAST_SIZE_IF_GONE.max(LEAST_SHARED_WITH_ITSELF * size))
                || shared >= LEAST_SIZE.max(LEAST_SHARED * size);
            let relative = Relative { is_the_same_function: has_stem || is_gone, ..relative };
            is_related.then_some((relative, shared as u64))
        });
        let best = compared
            .min_by_key(|(own, shared)| (!own.is_the_same_function, Reverse(*shared), own.counts.age));
        best.map(|own| own.0)
    }

    /// Those with the same stem come first, and then those with most of its blocks.
    fn candidates(&self, sketch: &Sketch) -> Vec<usize> {
        let mut votes = FxHashMap::<usize, (bool, u32)>::default();
        for block in &sketch.blocks {
            let owners = self.owners.get(&block.mark.whole).filter(|owners| owners.len() <= MAX_OWNERS);
            owners.into_iter().flatten().for_each(|&owner| votes.entry(owner).or_default().1 += block.size);
        }
        for &owner in self.owners.get(&sketch.stem).into_iter().flatten() {
            votes.entry(owner).or_default().0 = true;
        }
        // Comparing takes time, so any other must have a good part of its blocks as they are.
        let size = sketch.size() as f32;
        let is_likely = |votes: u32| size >= LEAST_SIZE && votes as f32 >= LEAST_UNCHANGED * size;
        votes.retain(|owner, (has_stem, votes)| *has_stem || self.gone.contains(owner) || is_likely(*votes));
        let mut ranked: Vec<usize> = votes.keys().copied().collect();
        ranked.sort_unstable_by_key(|owner| (Reverse(votes[owner]), !self.gone.contains(owner), *owner));
        ranked.truncate(CANDIDATES);
        ranked
    }
}
