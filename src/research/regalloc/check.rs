//! The independent checker. It shares no code with what it checks, and is the only way to a `Legal`.

use super::graph::Graph;
use anyhow::{Result, ensure};
use std::collections::BTreeSet;

/// An assignment in which no edge joins two vertices of one register. `None` is a spill.
#[derive(Debug)]
pub struct Legal {
    assignment: Vec<Option<usize>>,
    registers: usize,
}

impl Legal {
    /// With no `limit` on the registers, nothing may be spilled.
    pub fn check(graph: &Graph, assignment: Vec<Option<usize>>, limit: Option<usize>) -> Result<Legal> {
        ensure!(assignment.len() == graph.vertices().len(), "the assignment has the wrong length");
        for (vertex, register) in assignment.iter().enumerate() {
            match *register {
                None => ensure!(
                    limit.is_some() && graph.costs[vertex].is_finite(),
                    "vertex {} has no register",
                    vertex + 1
                ),
                Some(own) => {
                    ensure!(
                        limit.is_none_or(|limit| own < limit),
                        "vertex {} has a register past the last",
                        vertex + 1
                    );
                    let shares = |&other: &usize| assignment[other] == Some(own);
                    ensure!(
                        !graph.neighbours(vertex).iter().any(shares),
                        "vertex {} shares its register with a neighbour",
                        vertex + 1
                    );
                }
            }
        }
        Ok(Legal { registers: assignment.iter().flatten().collect::<BTreeSet<_>>().len(), assignment })
    }

    pub fn assignment(&self) -> &[Option<usize>] {
        &self.assignment
    }

    pub fn registers(&self) -> usize {
        self.registers
    }

    pub fn spilled(&self) -> impl Iterator<Item = usize> {
        (0..self.assignment.len()).filter(|&vertex| self.assignment[vertex].is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_illegal_assignment_is_refused() {
        let path = Graph::new(3, [(0, 1), (1, 2)]);
        let passes =
            |assignment: &[Option<usize>], limit| Legal::check(&path, assignment.to_vec(), limit).is_ok();
        assert!(passes(&[Some(0), Some(1), Some(0)], None) && passes(&[Some(0), None, Some(0)], Some(1)));
        assert!(!passes(&[Some(0), Some(1), Some(1)], None));
        assert!(!passes(&[Some(0), Some(1), Some(0)], Some(1)));
        assert!(!passes(&[Some(0), None, Some(0)], None));
        assert!(!passes(&[Some(0), Some(1)], None));
    }
}
