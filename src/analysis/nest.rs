//! The control flow of one loop and the loops inside it.

use super::budget::Budget;
use crate::ir::{BlockId, Edge, Effect, Function, LoopId, Op, ValueId};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct Nest<'f> {
    pub function: &'f Function,
    pub root: LoopId,
    /// In an order of execution for one iteration, with each inner loop's blocks together.
    pub blocks: Vec<BlockId>,
    ranks: FxHashMap<BlockId, usize>,
    /// The loop's blocks that are left out. An edge to one is an exit.
    rare: FxHashSet<BlockId>,
    /// Whether the guard runs again between iterations, and not only before the first.
    pub is_reentered: bool,
    pub budget: Budget,
}

impl<'f> Nest<'f> {
    /// `None` if the loop holds a cycle with more than one entry.
    pub fn new(function: &'f Function, root: LoopId, budget: &Budget) -> Option<Self> {
        Self::without(function, root, FxHashSet::default(), budget)
    }

    /// A loop that the original may take over for a while, and then hand back.
    pub fn reentered(
        function: &'f Function,
        root: LoopId,
        rare: FxHashSet<BlockId>,
        budget: &Budget,
    ) -> Option<Self> {
        Some(Nest { is_reentered: true, ..Self::without(function, root, rare, budget)? })
    }

    fn without(
        function: &'f Function,
        root: LoopId,
        rare: FxHashSet<BlockId>,
        budget: &Budget,
    ) -> Option<Self> {
        let (blocks, ranks) = Default::default();
        let mut nest =
            Nest { function, root, blocks, ranks, rare, is_reentered: false, budget: budget.clone() };
        nest.append_loop(root);
        (nest.blocks.len() + nest.rare.len() == function.loops[root].blocks.len()).then_some(nest)
    }

    fn append_loop(&mut self, current: LoopId) {
        let function = self.function;
        let mut ready = vec![function.loops[current].header];
        while let Some(block) = ready.pop() {
            if self.ranks.contains_key(&block) {
                continue;
            }
            let first_new = self.blocks.len();
            match function.loop_headed_by(block) {
                Some(inner) if inner != current => self.append_loop(inner),
                _ => {
                    self.ranks.insert(block, self.blocks.len());
                    self.blocks.push(block);
                }
            }
            let next = self.blocks[first_new..].iter().flat_map(|&done| &function.blocks[done].successors);
            ready.extend(next.filter(|&&next| {
                self.loop_contains(current, next)
                    && self.entries(next).all(|before| self.ranks.contains_key(&before))
            }));
        }
    }

    pub fn header(&self) -> BlockId {
        self.function.loops[self.root].header
    }

    pub fn contains(&self, block: BlockId) -> bool {
        self.ranks.contains_key(&block)
    }

    pub fn loop_contains(&self, owner: LoopId, block: BlockId) -> bool {
        self.function.loop_contains(owner, block) && !self.rare.contains(&block)
    }

    pub fn blocks_of(&self, owner: LoopId) -> impl Iterator<Item = BlockId> {
        self.function.loops[owner].blocks.iter().copied().filter(|&block| self.contains(block))
    }

    pub fn exits(&self) -> impl Iterator<Item = Edge> {
        let edges =
            |&from: &BlockId| self.function.blocks[from].successors.iter().map(move |&to| Edge { from, to });
        self.blocks.iter().flat_map(edges).filter(|edge| !self.contains(edge.to))
    }

    pub fn rare_exits(&self) -> impl Iterator<Item = Edge> {
        self.exits().filter(|edge| self.rare.contains(&edge.to))
    }

    pub fn defines(&self, value: ValueId) -> bool {
        self.function.values[value].block.is_some_and(|block| self.contains(block))
    }

    /// Orders instructions as one iteration reaches them.
    pub fn position(&self, instruction: ValueId) -> (usize, ValueId) {
        (self.ranks[&self.function.block_of(instruction)], instruction)
    }

    pub fn instructions(&self) -> impl Iterator<Item = ValueId> {
        self.blocks.iter().flat_map(|&block| self.function.blocks[block].instructions.clone())
    }

    pub fn innermost_loops(&self) -> Vec<LoopId> {
        let loops = self.blocks.iter().filter_map(|&block| self.function.loop_headed_by(block));
        let is_kept = |inner: LoopId| self.contains(self.function.loops[inner].header);
        loops.filter(|&id| !self.function.inner_loops(id).into_iter().any(is_kept)).collect()
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.function.loop_headed_by(to).is_some_and(|headed| self.function.loop_contains(headed, from))
    }

    /// The predecessors of `block`, without back edges.
    pub fn entries(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        let before = self.function.blocks[block].predecessors.iter().copied();
        before.filter(move |&from| !self.is_back_edge(from, block) && !self.rare.contains(&from))
    }

    pub fn latches(&self, header: BlockId) -> impl Iterator<Item = BlockId> {
        let before = self.function.blocks[header].predecessors.iter().copied();
        before.filter(move |&from| self.is_back_edge(from, header) && !self.rare.contains(&from))
    }

    pub fn only_latch(&self, inner: LoopId) -> Option<BlockId> {
        let mut latches = self.latches(self.function.loops[inner].header);
        latches.next().filter(|_| latches.next().is_none())
    }

    /// Whether some path from `start` that avoids the `stops` takes an edge for which `escapes`
    /// holds. Edges for which `follows` fails are ignored.
    fn can_escape(
        &self,
        start: BlockId,
        stops: &[BlockId],
        follows: impl Fn(BlockId, BlockId) -> bool,
        escapes: impl Fn(BlockId, BlockId) -> bool,
    ) -> bool {
        let mut seen: FxHashSet<BlockId> = stops.iter().copied().collect();
        let mut pending = vec![start];
        while let Some(from) = pending.pop() {
            if !seen.insert(from) {
                continue;
            }
            self.budget.spend(self.function.blocks[from].successors.len());
            if self.budget.is_spent() {
                return true;
            }
            for &to in self.function.blocks[from].successors.iter().filter(|&&to| follows(from, to)) {
                if escapes(from, to) {
                    return true;
                }
                pending.push(to);
            }
        }
        false
    }

    /// Whether no iteration of `inner` completes without passing through `block`.
    pub fn runs_every_iteration(&self, inner: LoopId, block: BlockId) -> bool {
        let header = self.function.loops[inner].header;
        !self.can_escape(header, &[block], |_, to| self.loop_contains(inner, to), |_, to| to == header)
    }

    /// Whether entering the nest is certain to reach one of `targets` before it leaves, or repeats
    /// any loop around a target. It does not take the `avoided` edges.
    pub fn must_reach(&self, targets: &[BlockId], avoided: &[Edge]) -> bool {
        let function = self.function;
        // A callee may poll a relaxed atomic, which counts as progress however long it goes on.
        let must_end = |inner: LoopId| {
            function.loops[inner].must_progress
                && function.loop_instructions(inner).all(|id| function.values[id].effect != Effect::Unbounded)
        };
        let repeats = |from, to| {
            function.loop_headed_by(to).is_some_and(|headed| {
                let holds_target = targets.iter().any(|&target| function.loop_contains(headed, target));
                self.is_back_edge(from, to) && (holds_target || !must_end(headed))
            })
        };
        !self.can_escape(
            self.header(),
            targets,
            |from, to| !avoided.contains(&Edge { from, to }),
            |from, to| !self.contains(to) || repeats(from, to),
        )
    }

    /// The edges that go around an inner loop with nothing to do.
    pub fn empty_loop_skips(&self) -> Vec<Edge> {
        let function = self.function;
        let onward = |block: BlockId| {
            let only = |&from: &BlockId| match function.blocks[from].successors[..] {
                [to] if !self.is_back_edge(from, to) => Some(to),
                _ => None,
            };
            std::iter::successors(Some(block), only).take(3)
        };
        let skips_loop = |into: BlockId, around: BlockId| {
            let inner = onward(into).find_map(|block| function.loop_headed_by(block));
            inner
                .filter(|&inner| inner != self.root && self.contains(function.loops[inner].header))
                .is_some_and(|inner| {
                    let next = function.loops[inner]
                        .blocks
                        .iter()
                        .flat_map(|&block| &function.blocks[block].successors);
                    let exits = next.filter(|&&to| !function.loop_contains(inner, to));
                    exits
                        .flat_map(|&exit| onward(exit))
                        .any(|after| onward(around).any(|block| block == after))
                })
        };
        let mut skips = Vec::new();
        for &block in &self.blocks {
            if let (Op::Branch, &[yes, no]) =
                (&function.terminator(block).op, &function.blocks[block].successors[..])
            {
                let (skips_when_false, skips_when_true) = (skips_loop(yes, no), skips_loop(no, yes));
                let is_latch = self.is_back_edge(block, yes) || self.is_back_edge(block, no);
                if skips_when_false != skips_when_true && !is_latch {
                    skips.push(Edge { from: block, to: if skips_when_true { yes } else { no } });
                }
            }
        }
        skips
    }
}
