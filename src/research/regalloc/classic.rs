//! The usual methods, which the network is compared with.

use super::graph::Graph;
use rustc_hash::FxHashSet;
use std::collections::BTreeSet;

/// Brélaz's DSatur: next is the vertex whose neighbours hold the most different registers.
pub fn dsatur(graph: &Graph) -> Vec<Option<usize>> {
    let mut assignment = vec![None; graph.vertices().len()];
    let mut seen = vec![FxHashSet::default(); assignment.len()];
    let key = |vertex: usize, seen: &[FxHashSet<usize>]| {
        (seen[vertex].len(), graph.degree(vertex), std::cmp::Reverse(vertex))
    };
    let mut waiting: BTreeSet<_> = graph.vertices().map(|vertex| key(vertex, &seen)).collect();
    while let Some((.., std::cmp::Reverse(vertex))) = waiting.pop_last() {
        let register = graph.first_free(vertex, &assignment);
        assignment[vertex] = Some(register);
        for &next in graph.neighbours(vertex) {
            if !seen[next].contains(&register) && waiting.remove(&key(next, &seen)) {
                seen[next].insert(register);
                waiting.insert(key(next, &seen));
            }
        }
    }
    assignment
}

/// Chaitin-Briggs with as many registers as it turns out to need: simplify, then select.
pub fn chaitin_briggs(graph: &Graph) -> Vec<Option<usize>> {
    let mut assignment = vec![None; graph.vertices().len()];
    for (vertex, _) in graph.peeled().into_iter().rev() {
        assignment[vertex] = Some(graph.first_free(vertex, &assignment));
    }
    assignment
}

/// A large clique, grown greedily from each vertex. No assignment uses fewer registers than its size.
pub fn clique(graph: &Graph) -> Vec<usize> {
    /// Bounds the time on a dense graph.
    const MAX_TESTS: usize = 30_000_000;
    let peeled = graph.peeled();
    let mut rank = vec![0; peeled.len()];
    peeled.iter().enumerate().for_each(|(position, &(vertex, _))| rank[vertex] = position);
    let (mut best, mut tests) = (Vec::new(), 0);
    for &(start, core) in peeled.iter().rev() {
        if core < best.len() || tests > MAX_TESTS {
            break;
        }
        let (mut found, mut candidates) = (vec![start], graph.neighbours(start).to_vec());
        candidates.sort_unstable_by_key(|&vertex| rank[vertex]);
        while let Some(next) = candidates.pop() {
            found.push(next);
            tests += candidates.len();
            candidates.retain(|&other| graph.are_joined(next, other));
        }
        if found.len() > best.len() {
            best = found;
        }
    }
    best
}
