//! How deep in loops each block lies.

use super::parse::Function;
use std::collections::{BTreeMap, BTreeSet};

/// A loop is a cycle of blocks. Without the edges back to its entries, its own cycles are the inner loops.
pub fn depths(function: &Function) -> BTreeMap<u32, i32> {
    /// Deeper loops count as this deep, which also bounds the work.
    const MAX_DEPTH: i32 = 6;
    let mut edges: BTreeSet<(u32, u32)> = function
        .blocks
        .iter()
        .flat_map(|(&from, block)| block.successors.iter().map(move |&to| (from, to)))
        .collect();
    let (all_edges, mut depths) = (edges.clone(), BTreeMap::new());
    for depth in 1..=MAX_DEPTH {
        let graph = petgraph::graphmap::DiGraphMap::<u32, ()>::from_edges(&edges);
        let cycles = petgraph::algo::kosaraju_scc(&graph).into_iter().enumerate();
        let cycle_of: BTreeMap<u32, usize> =
            cycles.flat_map(|(index, blocks)| blocks.into_iter().map(move |block| (block, index))).collect();
        let is_inside = |(from, to): &(u32, u32)| cycle_of.get(from) == cycle_of.get(to);
        edges.retain(is_inside);
        depths.extend(edges.iter().map(|edge| (edge.0, depth)));
        let entries: BTreeSet<u32> =
            all_edges.iter().filter(|edge| !is_inside(edge)).map(|edge| edge.1).collect();
        edges.retain(|edge| !entries.contains(&edge.1));
    }
    depths
}
