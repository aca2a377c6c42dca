//! What is kept of a counted function so that its counts can outlive its code: the graph of its blocks, hashes
//! of them, and where each counter lay.

use super::align::{Mark, Pair, align};
use serde::{Deserialize, Serialize};

/// With more ways into or out of a block, their order says nothing of which is which.
const MAX_NEIGHBOURS: usize = 4;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sketch {
    /// A hash of the function's name without its file, scope or signature. It is zero for `main`.
    pub stem: u32,
    /// The entry comes first.
    pub blocks: Vec<Block>,
    pub sites: Vec<Site>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Block {
    pub mark: Mark,
    /// In instructions.
    pub size: u32,
    pub counter: Option<u32>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Edge {
    pub to: u32,
    /// A hash of the outcome of the block's test that leads this way.
    pub label: u32,
    /// `None` unless the block ends in a branch.
    pub way: Option<Way>,
}

/// What can be said of a way out of a branch without running it. The last four are hashes.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[repr(C)]
pub struct Way {
    /// LLVM's probability, in 65,535ths. It is at least 1.
    pub estimate: u16,
    /// The bits below, and two for a branch in a nest of loops and for the first of its function.
    pub course: u16,
    /// The comparison that holds on it, with its type and its kind of constant.
    pub relation: u16,
    /// That comparison, with the kinds of its operands.
    pub operands: u16,
    /// That comparison, with the fields, variables or calls that gave them.
    pub source: u16,
    /// The first function that is called on it.
    pub callee: u16,
}

/// In the order of `courseOf` in `llvm/shim/ways.cpp`.
impl Way {
    pub const IN_LOOP: u32 = 1;
    pub const LEAVES_LOOP: u32 = 1 << 1;
    pub const REPEATS: u32 = 1 << 2;
    pub const ENTERS_LOOP: u32 = 1 << 3;
    /// The other ways lead to its block too.
    pub const MEETS_OTHERS: u32 = 1 << 4;
    pub const HAS_OWN_CODE: u32 = 1 << 5;
    /// The function returns or stops.
    pub const ENDS: u32 = 1 << 6;
    pub const CALLS: u32 = 1 << 7;
    pub const WRITES: u32 = 1 << 8;
    pub const COMES_NEXT: u32 = 1 << 9;
}

/// An instruction with counts of its own.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    pub kind: SiteKind,
    pub block: u32,
    pub mark: Mark,
    /// That of its counter, or of its histogram among those of its kind.
    pub index: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum SiteKind {
    IndirectCall,
    Copy,
    Select,
}

/// How often each block ran and each of its edges was taken, as far as that is known.
pub struct Flow {
    pub blocks: Vec<Option<u64>>,
    pub edges: Vec<Vec<Option<u64>>>,
}

impl Sketch {
    pub fn is_sound(&self) -> bool {
        let targets = self.blocks.iter().flat_map(|block| &block.edges).map(|edge| edge.to);
        targets.chain(self.sites.iter().map(|site| site.block)).all(|at| (at as usize) < self.blocks.len())
    }

    pub fn size(&self) -> u64 {
        self.blocks.iter().map(|block| u64::from(block.size)).sum()
    }

    /// Where the edge leads, past the empty blocks that counters and other edits put into edges.
    pub fn target(&self, edge: Edge) -> usize {
        let past = |&at: &usize| match &self.blocks[at] {
            Block { mark, edges, .. } if mark.is_empty() && edges.len() == 1 => Some(edges[0].to as usize),
            _ => None,
        };
        // Empty blocks may form a loop.
        let path = std::iter::successors(Some(edge.to as usize), past).take(self.blocks.len());
        path.last().unwrap_or(edge.to as usize)
    }

    fn predecessors(&self) -> Vec<Vec<usize>> {
        let mut all = vec![Vec::new(); self.blocks.len()];
        for (from, block) in self.blocks.iter().enumerate().filter(|own| !own.1.mark.is_empty()) {
            block.edges.iter().for_each(|&edge| all[self.target(edge)].push(from));
        }
        all
    }

    /// For each of its blocks, the one of `old` that it was.
    pub fn aligned_with(&self, old: &Sketch) -> Vec<Option<usize>> {
        let (into_old, into_new) = (old.predecessors(), self.predecessors());
        let crossed = |old: &[usize], new: &[usize]| -> Vec<Pair> {
            if old.len().max(new.len()) > MAX_NEIGHBOURS {
                return Vec::new();
            }
            let in_order = old.iter().copied().zip(new.iter().copied());
            in_order.chain(old.iter().flat_map(|&old| new.iter().map(move |&new| (old, new)))).collect()
        };
        let neighbours = |(before, now): Pair| {
            let (old_edges, new_edges) = (&old.blocks[before].edges, &self.blocks[now].edges);
            let by_label = new_edges.iter().filter_map(|&edge| {
                let same = old_edges.iter().find(|own| own.label == edge.label)?;
                Some((old.target(*same), self.target(edge)))
            });
            let old_targets: Vec<usize> = old_edges.iter().map(|&edge| old.target(edge)).collect();
            let new_targets: Vec<usize> = new_edges.iter().map(|&edge| self.target(edge)).collect();
            let others = [crossed(&old_targets, &new_targets), crossed(&into_old[before], &into_new[now])];
            by_label.chain(others.concat()).collect()
        };
        let marks = |own: &Sketch| own.blocks.iter().map(|block| block.mark).collect::<Vec<_>>();
        align(&marks(old), &marks(self), neighbours)
    }

    /// As `aligned_with`, but by nothing more than the order of the blocks that do something.
    pub fn in_order_with(&self, old: &Sketch) -> Vec<Option<usize>> {
        let mut positions = (0..old.blocks.len()).filter(|&at| !old.blocks[at].mark.is_empty());
        self.blocks.iter().map(|block| if block.mark.is_empty() { None } else { positions.next() }).collect()
    }

    /// How many of its instructions `old` had too, given `aligned_with`.
    pub fn size_shared_with(&self, old: &Sketch, old_of: &[Option<usize>]) -> f32 {
        let pairs = self.blocks.iter().zip(old_of).filter_map(|(new, &at)| Some((&old.blocks[at?], new)));
        pairs.map(|(old, new)| old.size.min(new.size) as f32 * old.mark.likeness(new.mark)).sum()
    }

    pub fn flow(&self, counters: &[u64]) -> Flow {
        let counted = |block: &Block| counters.get(block.counter? as usize).copied();
        let mut flow = Flow::of_blocks(self, self.blocks.iter().map(counted).collect());
        flow.complete(self);
        flow
    }

    /// The instructions that each block ran.
    pub fn work<'a>(&'a self, flow: &'a Flow) -> impl Iterator<Item = u64> + 'a {
        let counts = self.blocks.iter().zip(&flow.blocks);
        counts.map(|(block, count)| count.unwrap_or(0).saturating_mul(block.size.into()))
    }
}

impl Flow {
    pub fn of_blocks(sketch: &Sketch, blocks: Vec<Option<u64>>) -> Self {
        Flow { blocks, edges: sketch.blocks.iter().map(|block| vec![None; block.edges.len()]).collect() }
    }

    /// Fills in all that follows from a block being entered and left as often as it runs.
    pub fn complete(&mut self, sketch: &Sketch) {
        // An edge is its source, and its position there.
        let mut into = vec![Vec::new(); sketch.blocks.len()];
        let mut out_of = into.clone();
        for (from, block) in sketch.blocks.iter().enumerate() {
            for (position, edge) in block.edges.iter().enumerate() {
                out_of[from].push((from, position));
                into[edge.to as usize].push((from, position));
            }
        }
        let mut waiting: Vec<usize> = (0..sketch.blocks.len()).rev().collect();
        while let Some(block) = waiting.pop() {
            for side in [&into[block], &out_of[block]].into_iter().filter(|side| !side.is_empty()) {
                let count_of = |&(from, position): &(usize, usize)| self.edges[from][position];
                let known = side.iter().filter_map(count_of).fold(0, u64::saturating_add);
                let unknown: Vec<_> = side.iter().filter(|edge| count_of(edge).is_none()).collect();
                match self.blocks[block].map(|count| count.saturating_sub(known)) {
                    None if unknown.is_empty() => {
                        self.blocks[block] = Some(known);
                        waiting.push(block);
                    }
                    Some(rest) if rest == 0 || unknown.len() == 1 => {
                        for &(from, position) in unknown {
                            self.edges[from][position] = Some(rest);
                            waiting.extend([from, sketch.blocks[from].edges[position].to as usize]);
                        }
                    }
                    _ => {}
                }
            }
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::super::align::tests::mark;
    use super::*;

    /// From words such as `a>bc`, a block and its successors. A digit after the block is its counter.
    pub fn sketch(text: &str) -> Sketch {
        let words: Vec<&str> = text.split(' ').collect();
        let block = |word: &&str| {
            let (own, targets) = word.split_once('>').unwrap_or((word, ""));
            let position = |letter| words.iter().position(|word| word.starts_with(letter)).unwrap() as u32;
            let edges = targets.chars().zip(0..).map(|(letter, label)| Edge {
                to: position(letter),
                label,
                way: None,
            });
            let mark = mark(own.chars().next().unwrap());
            Block { mark, size: 10, counter: own[1..].parse().ok(), edges: edges.collect() }
        };
        Sketch { blocks: words.iter().map(block).collect(), ..Sketch::default() }
    }

    #[test]
    fn a_few_counters_give_every_count() {
        let flow = sketch("a>b b>ce c>db d0>b e1").flow(&[70, 3]);
        assert_eq!((flow.blocks[0], flow.blocks[1]), (None, None));
        let flow = sketch("a>b b>ce c2>db d0>b e1").flow(&[70, 3, 100]);
        assert_eq!(flow.blocks, [3, 103, 100, 70, 3].map(Some));
        assert_eq!(flow.edges[2], [Some(70), Some(30)]);
    }
}
