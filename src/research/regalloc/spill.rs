//! Chooses what goes to memory when the registers do not suffice.

use super::graph::Graph;

/// Briggs's optimistic colouring, or the dearest vertices first, whichever spills less cost.
pub fn spill(graph: &Graph, registers: usize) -> Vec<Option<usize>> {
    let mut dearest: Vec<usize> = graph.vertices().collect();
    dearest.sort_by(|&a, &b| graph.costs[b].total_cmp(&graph.costs[a]));
    let attempts = [optimistic_order(graph, registers), dearest].map(|mut order| {
        order.sort_by_key(|&vertex| graph.costs[vertex].is_finite());
        select(graph, &order, registers)
    });
    let cost = |assignment: &[Option<usize>]| -> f64 {
        graph
            .vertices()
            .filter(|&vertex| assignment[vertex].is_none())
            .map(|vertex| graph.costs[vertex])
            .sum()
    };
    attempts.into_iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("there are two")
}

/// The reverse of the order of removal. When no vertex is sure of a register, the one that costs
/// least for each of its remaining neighbours goes.
fn optimistic_order(graph: &Graph, registers: usize) -> Vec<usize> {
    let mut degrees: Vec<usize> = graph.vertices().map(|vertex| graph.degree(vertex)).collect();
    let (mut left, mut order): (Vec<usize>, Vec<usize>) = (graph.vertices().collect(), Vec::new());
    while !left.is_empty() {
        let price = |&position: &usize| graph.costs[left[position]] / degrees[left[position]] as f64;
        let cheapest = || (0..left.len()).min_by(|a, b| price(a).total_cmp(&price(b)));
        let is_sure = |&vertex: &usize| degrees[vertex] < registers && graph.costs[vertex].is_finite();
        let position = left.iter().position(is_sure).or_else(cheapest).expect("a vertex is left");
        let vertex = left.swap_remove(position);
        graph.neighbours(vertex).iter().for_each(|&next| degrees[next] -= 1);
        order.push(vertex);
    }
    order.reverse();
    order
}

fn select(graph: &Graph, order: &[usize], registers: usize) -> Vec<Option<usize>> {
    let mut assignment = vec![None; order.len()];
    for &vertex in order {
        assignment[vertex] =
            Some(graph.first_free(vertex, &assignment)).filter(|&register| register < registers);
    }
    assignment
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cheapest_of_a_clique_is_spilled() {
        let mut triangle = Graph::new(3, [(0, 1), (1, 2), (0, 2)]);
        for cheapest in 0..3 {
            triangle.costs = (0..3).map(|vertex| if vertex == cheapest { 1.0 } else { 100.0 }).collect();
            let spilled: Vec<bool> = spill(&triangle, 2).iter().map(Option::is_none).collect();
            assert_eq!(spilled, (0..3).map(|vertex| vertex == cheapest).collect::<Vec<_>>());
        }
    }
}
