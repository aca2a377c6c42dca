//! Exact answers, from the SAT solver batsat.

use batsat::{BasicCallbacks, BasicSolver, Lit, SolverInterface, SolverOpts, lbool};
use paa_cc::research::regalloc::classic;
use paa_cc::research::regalloc::graph::{Graph, registers_in};
use std::cell::Cell;

/// The solver asks whether to stop about once for each decision.
const MAX_DECISIONS: usize = 200_000;

/// `None` if the solver gives up.
pub fn suffice(graph: &Graph, registers: usize) -> Option<bool> {
    let (mut callbacks, asked) = (BasicCallbacks::new(), Cell::new(0));
    callbacks.set_stop(move || asked.replace(asked.get() + 1) > MAX_DECISIONS);
    let mut solver = BasicSolver::new(SolverOpts::default(), callbacks);
    let holds: Vec<Vec<Lit>> = graph
        .vertices()
        .map(|_| (0..registers).map(|_| Lit::new(solver.new_var_default(), true)).collect())
        .collect();
    let mut clauses = holds.clone();
    for (a, b) in graph.edges() {
        clauses.extend(holds[a].iter().zip(&holds[b]).map(|(&a, &b)| vec![!a, !b]));
    }
    // Registers are interchangeable, so fixing a clique's loses nothing and spares the solver every order.
    clauses.extend(
        classic::clique(graph)
            .into_iter()
            .zip(0..registers)
            .map(|(vertex, register)| vec![holds[vertex][register]]),
    );
    if !clauses.iter_mut().all(|clause| solver.add_clause_reuse(clause)) {
        return Some(false);
    }
    let answer = solver.solve_limited(&[]);
    (answer != lbool::UNDEF).then_some(answer == lbool::TRUE)
}

pub fn chromatic_number(graph: &Graph) -> Option<usize> {
    let mut enough = registers_in(&classic::dsatur(graph));
    while enough > 1 && suffice(graph, enough - 1)? {
        enough -= 1;
    }
    suffice(graph, enough)?.then_some(enough)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each step keeps the graph free of triangles, and makes it need one more colour.
    fn mycielski(graph: &Graph) -> Graph {
        let size = graph.vertices().len();
        let copies = graph.edges().flat_map(|(a, b)| [(a, b), (a + size, b), (a, b + size)]);
        Graph::new(2 * size + 1, copies.chain((size..2 * size).map(|copy| (copy, 2 * size))))
    }

    #[test]
    fn it_finds_what_no_clique_shows() {
        let graphs = std::iter::successors(Some(Graph::new(2, [(0, 1)])), |graph| Some(mycielski(graph)));
        assert_eq!(
            graphs.take(4).map(|graph| chromatic_number(&graph).unwrap()).collect::<Vec<_>>(),
            [2, 3, 4, 5]
        );
    }
}
