//! Carries a function's branch counts over to its edited code.
//!
//! A block that is still there keeps its count, and its branch keeps its odds. New branches get what follows
//! from those:
//!
//! ```text
//! if (!p) return;          new, and never taken, since the loop still runs as often as the function does
//! for (...) {              keeps its count
//!     if (x) y++;          new, and unknown, since both ways lead to the next line: the network guesses
//!     sum += next(x);      keeps its count, and the targets of its call
//! }
//! ```

use super::align::{Mark, Pair, align_lists};
use super::branches::{FunctionBranches, Histogram};
use super::sketch::{Edge, Flow, Site, SiteKind, Sketch};

/// If less of the smaller version is in the other, the function was written anew.
const LEAST_SHARED: f32 = 0.25;

pub struct Carried {
    /// For each block.
    pub counts: Vec<Option<u64>>,
    /// For each block, the weights of its edges.
    pub weights: Vec<Option<Vec<u64>>>,
    /// For each site. The values of a `select` are 1 and 0.
    pub sites: Vec<Histogram>,
    /// Of the old function's work, the share in blocks that are still there.
    pub share: f32,
    /// Whether the blocks fit the old ones better as they were paired than in their order.
    pub has_moved_blocks: bool,
}

struct Edit<'a> {
    old: &'a Sketch,
    new: &'a Sketch,
    before: Flow,
    old_of: Vec<Option<usize>>,
}

impl Carried {
    /// `None` if nothing that ran is left.
    pub fn to(new: &Sketch, counts: &FunctionBranches) -> Option<Self> {
        let old = counts.sketch.as_ref()?;
        let edit = Edit { old, new, before: old.flow(&counts.counters), old_of: new.aligned_with(old) };
        let least_size = LEAST_SHARED * old.size().min(new.size()) as f32;
        let share = edit.share_of_work();
        let shared = new.size_shared_with(old, &edit.old_of);
        if share == 0.0 || shared < least_size {
            return None;
        }
        let flow = edit.flow();
        let weights = flow.edges.iter().zip(&flow.blocks).map(|(edges, &count)| weights(edges, count));
        let has_moved_blocks = shared > new.size_shared_with(old, &new.in_order_with(old));
        Some(Carried {
            weights: weights.collect(),
            sites: edit.sites(counts),
            counts: flow.blocks,
            share,
            has_moved_blocks,
        })
    }
}

/// The edges that are still unknown share what the others leave.
fn weights(edges: &[Option<u64>], block: Option<u64>) -> Option<Vec<u64>> {
    let known = edges.iter().flatten().copied().fold(0, u64::saturating_add);
    let unknown = edges.iter().filter(|edge| edge.is_none()).count();
    if edges.len() < 2 || known == 0 {
        return None;
    }
    let each = if unknown == 0 { 0 } else { block?.saturating_sub(known) / unknown as u64 };
    Some(edges.iter().map(|edge| edge.unwrap_or(each)).collect())
}

impl Edit<'_> {
    fn pairs(&self) -> impl Iterator<Item = Pair> {
        self.old_of.iter().enumerate().filter_map(|(new, &old)| Some((old?, new)))
    }

    fn share_of_work(&self) -> f32 {
        let work: Vec<f32> = self.old.work(&self.before).map(|work| work as f32).collect();
        self.pairs().map(|(old, _)| work[old]).sum::<f32>() / work.iter().sum::<f32>().max(1.0)
    }

    fn flow(&self) -> Flow {
        let counts = self.old_of.iter().map(|&old| self.before.blocks[old?]);
        let mut flow = Flow::of_blocks(self.new, counts.collect());
        for (old, new) in self.pairs() {
            let edges = self.old_edges_of((old, new)).into_iter();
            flow.edges[new] = edges.map(|edge| self.before.edges[old][edge?]).collect();
        }
        flow.complete(self.new);
        flow
    }

    /// For each edge of the new block, its position in the old one.
    fn old_edges_of(&self, (old, new): Pair) -> Vec<Option<usize>> {
        let (old_block, new_block) = (&self.old.blocks[old], &self.new.blocks[new]);
        let has_same_test = old_block.mark.has_test_of(new_block.mark);
        let is_two_way = old_block.edges.len() == 2 && new_block.edges.len() == 2;
        let same_outcome = |old: Edge, new: Edge| has_same_test && old.label == new.label;
        let same_target =
            |old: Edge, new: Edge| self.old_of[self.new.target(new)] == Some(self.old.target(old));
        // The cases of a `switch` may have been renumbered, so their code says more than their values.
        let rules: [&dyn Fn(Edge, Edge) -> bool; 3] = [
            &|old, new| same_outcome(old, new) && (is_two_way || same_target(old, new)),
            &same_target,
            &same_outcome,
        ];
        let mut found = vec![None; new_block.edges.len()];
        let mut free: Vec<usize> = (0..old_block.edges.len()).collect();
        for rule in rules {
            for (slot, &edge) in found.iter_mut().zip(&new_block.edges).filter(|own| own.0.is_none()) {
                *slot = free.iter().position(|&at| rule(old_block.edges[at], edge)).map(|at| free.remove(at));
            }
        }
        found
    }

    fn sites(&self, counts: &FunctionBranches) -> Vec<Histogram> {
        let mut carried = vec![Histogram::new(); self.new.sites.len()];
        for kind in [SiteKind::IndirectCall, SiteKind::Copy, SiteKind::Select] {
            let (old, old_marks) = sites_of(self.old, kind, Some);
            let (new, new_marks) = sites_of(self.new, kind, |block| self.old_of[block]);
            for (new, at) in new.into_iter().zip(align_lists(&old_marks, &new_marks)) {
                let histogram = at.and_then(|at| self.histogram(self.old.sites[old[at]], counts));
                carried[new] = histogram.unwrap_or_default();
            }
        }
        carried
    }

    fn histogram(&self, site: Site, counts: &FunctionBranches) -> Option<Histogram> {
        let index = site.index? as usize;
        if site.kind != SiteKind::Select {
            return counts.values[site.kind as usize].get(index).cloned();
        }
        let (when_true, in_all) = (*counts.counters.get(index)?, self.before.blocks[site.block as usize]?);
        Some([(1, when_true), (0, in_all.saturating_sub(when_true))].into())
    }
}

/// The positions of the sites of one kind, and marks by which those in the same old block pair first.
fn sites_of(
    sketch: &Sketch,
    kind: SiteKind,
    old_block: impl Fn(usize) -> Option<usize>,
) -> (Vec<usize>, Vec<Mark>) {
    let placed = |site: &Site| {
        let block = old_block(site.block as usize).map_or(u32::MAX, |at| at as u32);
        Mark { whole: site.mark.whole ^ block, ..site.mark }
    };
    let of_kind = sketch.sites.iter().enumerate().filter(|own| own.1.kind == kind);
    of_kind.map(|(position, site)| (position, placed(site))).unzip()
}

#[cfg(test)]
mod tests {
    use super::super::sketch::tests::sketch;
    use super::*;

    /// The old function is called 3 times, and its loop `b` runs `c` 100 times and `d` 70.
    fn carried(new: &str) -> Option<Carried> {
        let sketch_before = Some(sketch("a>b b>ce c2>db d0>b e1"));
        let counts =
            FunctionBranches { sketch: sketch_before, counters: vec![70, 3, 100], ..Default::default() };
        Carried::to(&sketch(new), &counts)
    }

    #[test]
    fn a_new_exit_is_known_from_what_still_runs_behind_it() {
        let found = carried("a>b b>xe x>yc y c>db d>b e").unwrap();
        assert_eq!(found.weights[1..=2], [Some(vec![100, 3]), Some(vec![0, 100])]);
        assert_eq!((found.weights[4].clone(), found.share), (Some(vec![70, 30]), 1.0));
    }

    #[test]
    fn a_new_branch_whose_ways_meet_again_is_left_open() {
        let found = carried("a>b b>xe x>yc y>c c>db d>b e").unwrap();
        assert_eq!((found.counts[2], found.counts[3], found.weights[2].clone()), (Some(100), None, None));
    }

    #[test]
    fn odds_follow_the_code_when_a_test_is_turned_round() {
        assert_eq!(carried("a>b b>Ce C>bd d>b e").unwrap().weights[2], Some(vec![30, 70]));
    }

    #[test]
    fn a_function_that_was_written_anew_gets_nothing() {
        assert!(carried("a>v v>wx w>yv x y>v").is_none());
    }
}
