//! An interference graph.

pub const MAX_VERTICES: usize = 10_000;
pub const MAX_EDGES: usize = 1_000_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Graph {
    /// Sorted, and without repeats.
    neighbours: Vec<Vec<usize>>,
    /// What it costs to spill each vertex. Infinite for one that cannot be spilled.
    pub costs: Vec<f64>,
}

impl Graph {
    /// Repeated edges count once, and self-loops not at all. Every vertex costs 1.
    pub fn new(vertices: usize, edges: impl IntoIterator<Item = (usize, usize)>) -> Self {
        let mut neighbours = vec![Vec::new(); vertices];
        for (a, b) in edges.into_iter().filter(|(a, b)| a != b) {
            neighbours[a].push(b);
            neighbours[b].push(a);
        }
        for own in &mut neighbours {
            own.sort_unstable();
            own.dedup();
        }
        Graph { neighbours, costs: vec![1.0; vertices] }
    }

    pub fn random(vertices: usize, density: f64, random: &mut fastrand::Rng) -> Self {
        let pairs = (0..vertices).flat_map(|a| (0..a).map(move |b| (a, b)));
        Graph::new(vertices, pairs.filter(|_| random.f64() < density))
    }

    pub fn vertices(&self) -> std::ops::Range<usize> {
        0..self.neighbours.len()
    }

    pub fn neighbours(&self, vertex: usize) -> &[usize] {
        &self.neighbours[vertex]
    }

    pub fn degree(&self, vertex: usize) -> usize {
        self.neighbours[vertex].len()
    }

    pub fn are_joined(&self, a: usize, b: usize) -> bool {
        self.neighbours[a].binary_search(&b).is_ok()
    }

    /// Each once, with the lower vertex first.
    pub fn edges(&self) -> impl Iterator<Item = (usize, usize)> {
        self.vertices().flat_map(|a| self.neighbours[a].iter().filter(move |&&b| a < b).map(move |&b| (a, b)))
    }

    /// Removes a vertex of least degree until none is left. Returns each with its core number: the
    /// greatest such degree so far.
    pub fn peeled(&self) -> Vec<(usize, usize)> {
        let mut degrees: Vec<usize> = self.vertices().map(|vertex| self.degree(vertex)).collect();
        let mut left: std::collections::BTreeSet<(usize, usize)> = degrees.iter().copied().zip(0..).collect();
        let (mut order, mut core) = (Vec::new(), 0);
        while let Some((degree, vertex)) = left.pop_first() {
            core = degree.max(core);
            order.push((vertex, core));
            for &next in self.neighbours(vertex) {
                if left.remove(&(degrees[next], next)) {
                    degrees[next] -= 1;
                    left.insert((degrees[next], next));
                }
            }
        }
        order
    }

    /// The lowest register that no neighbour has.
    pub fn first_free(&self, vertex: usize, registers: &[Option<usize>]) -> usize {
        let mut taken = vec![false; self.degree(vertex) + 1];
        for register in self.neighbours(vertex).iter().filter_map(|&next| registers[next]) {
            taken.get_mut(register).into_iter().for_each(|taken| *taken = true);
        }
        taken.iter().position(|taken| !taken).expect("there are more registers than neighbours")
    }
}

/// How many registers an assignment uses, if it leaves no gaps.
pub fn registers_in(assignment: &[Option<usize>]) -> usize {
    assignment.iter().flatten().max().map_or(0, |last| last + 1)
}
