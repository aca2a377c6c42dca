//! Turns the network's directions into an assignment, with no search.

use super::graph::Graph;
use ndarray::{Array1, Array2};

/// While registers are to spare, a vertex joins one only if its cosine with it is over this.
const ALIKE: f32 = 0.5;

/// Each vertex joins the register whose members point most its way, among those that hold none of
/// its neighbours. So the result is legal, and may use more than the `expected` registers.
pub fn decode(graph: &Graph, directions: &Array2<f32>, expected: usize) -> Vec<Option<usize>> {
    let mut order: Vec<usize> = graph.vertices().collect();
    order.sort_by_key(|&vertex| std::cmp::Reverse(graph.degree(vertex)));
    let (mut assignment, mut sums) = (vec![None; order.len()], Vec::<Array1<f32>>::new());
    for vertex in order {
        let (own, mut is_free) = (directions.row(vertex), vec![true; sums.len()]);
        graph
            .neighbours(vertex)
            .iter()
            .filter_map(|&next| assignment[next])
            .for_each(|taken: usize| is_free[taken] = false);
        let cosine = |register: usize| {
            sums[register].dot(&own) / sums[register].dot(&sums[register]).sqrt().max(f32::EPSILON)
        };
        let free = (0..sums.len())
            .filter(|&register| is_free[register])
            .map(|register| (cosine(register), register));
        let nearest =
            free.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|best| best.0 > ALIKE || sums.len() >= expected);
        let register = nearest.map_or(sums.len(), |best| best.1);
        sums.resize(sums.len().max(register + 1), Array1::zeros(own.len()));
        sums[register] += &own;
        assignment[vertex] = Some(register);
    }
    assignment
}
