//! Fits an assignment into fewer registers, by Hertz and de Werra's tabu search.

use super::graph::{Graph, registers_in};

/// The steps that the searches on one graph may take: at most a few seconds' worth. Steps are counted
/// and not timed, so that results repeat.
pub fn effort(graph: &Graph) -> usize {
    (4000 * graph.vertices().len() * graph.edges().count()).min(1_200_000_000)
}

struct Search<'g> {
    graph: &'g Graph,
    registers: usize,
    assignment: Vec<Option<usize>>,
    /// For each vertex and register: how many neighbours hold it, and until when it is forbidden.
    holders: Vec<i32>,
    tabu_until: Vec<u32>,
    /// The vertices that share a register with a neighbour, and some that no longer do.
    clashing: Vec<usize>,
    is_listed: Vec<bool>,
}

/// Takes away one register at a time, until only `goal` are used or a search gives up.
pub fn tightened(
    graph: &Graph,
    mut assignment: Vec<Option<usize>>,
    goal: usize,
    mut effort: usize,
) -> Vec<Option<usize>> {
    while let Some(fewer) = registers_in(&assignment).checked_sub(1).filter(|&fewer| fewer >= goal)
        && let Some(better) = fit(graph, &assignment, fewer, &mut effort)
    {
        assignment = better;
    }
    assignment
}

/// `None` if the search gives up, which proves nothing. Its steps are taken from `effort`.
fn fit(
    graph: &Graph,
    start: &[Option<usize>],
    registers: usize,
    effort: &mut usize,
) -> Option<Vec<Option<usize>>> {
    /// What setting up costs for each end of an edge.
    const SET_UP: usize = 100;
    let vertices = graph.vertices().len();
    *effort =
        effort.checked_sub(SET_UP * graph.vertices().map(|vertex| graph.degree(vertex)).sum::<usize>())?;
    let mut search = Search {
        graph,
        registers,
        assignment: vec![None; vertices],
        holders: vec![0; vertices * registers],
        tabu_until: vec![0; vertices * registers],
        clashing: Vec::new(),
        is_listed: vec![false; vertices],
    };
    // A vertex outside the core finds a free register afterwards, whatever the core chooses.
    let (core, easy): (Vec<_>, Vec<_>) =
        graph.peeled().into_iter().rev().partition(|&(_, core)| core >= registers);
    let kept = largest_classes(start, registers);
    let mut core: Vec<_> =
        core.into_iter().map(|(vertex, _)| (vertex, start[vertex].and_then(|old| kept[old]))).collect();
    core.sort_by_key(|(_, register)| register.is_none());
    for (vertex, register) in core {
        let emptiest = || (0..registers).min_by_key(|register| search.holders[vertex * registers + register]);
        let register = register.or_else(emptiest)?;
        search.assign(vertex, register);
    }
    search.resolve(effort).then_some(())?;
    for (vertex, _) in easy {
        search.assignment[vertex] = Some(graph.first_free(vertex, &search.assignment));
    }
    Some(search.assignment)
}

/// The new number of each old register, or `None` for those that go.
fn largest_classes(assignment: &[Option<usize>], count: usize) -> Vec<Option<usize>> {
    let mut sizes: Vec<(usize, usize)> =
        (0..registers_in(assignment)).map(|register| (0, register)).collect();
    assignment.iter().flatten().for_each(|&register| sizes[register].0 += 1);
    sizes.sort_unstable_by(|a, b| b.cmp(a));
    let mut kept = vec![None; sizes.len()];
    sizes.iter().take(count).enumerate().for_each(|(new, &(_, old))| kept[old] = Some(new));
    kept
}

impl Search<'_> {
    fn assign(&mut self, vertex: usize, register: usize) {
        let old = self.assignment[vertex].replace(register);
        for &next in self.graph.neighbours(vertex) {
            old.into_iter().for_each(|old| self.holders[next * self.registers + old] -= 1);
            self.holders[next * self.registers + register] += 1;
            if self.assignment[next] == Some(register) {
                for clashing in [next, vertex] {
                    if !std::mem::replace(&mut self.is_listed[clashing], true) {
                        self.clashing.push(clashing);
                    }
                }
            }
        }
    }

    fn clashes(&self, vertex: usize) -> i32 {
        self.assignment[vertex].map_or(0, |own| self.holders[vertex * self.registers + own])
    }

    /// Moves one clashing vertex at a time, and forbids the way back for a while.
    fn resolve(&mut self, effort: &mut usize) -> bool {
        let mut random = fastrand::Rng::with_seed(self.registers as u64);
        let mut clashes = self.graph.vertices().map(|vertex| self.clashes(vertex)).sum::<i32>() / 2;
        let (mut fewest, mut spent, mut now) = (clashes, 0, 0);
        while clashes > 0 && spent < *effort {
            now += 1;
            let mut clashing = std::mem::take(&mut self.clashing);
            clashing.retain(|&vertex| {
                self.is_listed[vertex] = self.clashes(vertex) > 0;
                self.is_listed[vertex]
            });
            self.clashing = clashing;
            spent += self.clashing.len() * (self.registers + 8);
            let Some((change, vertex, register)) = self.best_move(now, fewest - clashes, &mut random) else {
                continue;
            };
            // Tenures that sometimes grow break the cycles that short ones fall into.
            let tenure = random.u32(..10 << (now >> 13 & 3)) + self.clashing.len() as u32 * 3 / 5;
            self.assignment[vertex]
                .into_iter()
                .for_each(|old| self.tabu_until[vertex * self.registers + old] = now + tenure);
            self.assign(vertex, register);
            spent += 2 * self.graph.degree(vertex);
            clashes += change;
            fewest = fewest.min(clashes);
        }
        *effort = effort.saturating_sub(spent);
        clashes == 0
    }

    /// A forbidden move is allowed if its change is under `record`, for then it gives a new best.
    fn best_move(&self, now: u32, record: i32, random: &mut fastrand::Rng) -> Option<(i32, usize, usize)> {
        let (mut best, mut least, mut ties) = (None, i32::MAX, 0);
        for &vertex in &self.clashing {
            let (own, row) = (self.clashes(vertex), vertex * self.registers);
            for (register, &holders) in self.holders[row..][..self.registers].iter().enumerate() {
                let change = holders - own;
                if change <= least
                    && self.assignment[vertex] != Some(register)
                    && (self.tabu_until[row + register] < now || change < record)
                {
                    (ties, least) = (if change < least { 1 } else { ties + 1 }, change);
                    if random.u32(..ties) == 0 {
                        best = Some((change, vertex, register));
                    }
                }
            }
        }
        best
    }
}
