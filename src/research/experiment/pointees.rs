//! Recovers what each pointer points to from how it is used. The thesis's LLVM had types such as
//! `i32**`, where today's has only `ptr`.

use crate::graph::features::{NODE_VOCABULARIES, details::CONSTANT_ADDRESS, types};
use crate::graph::{EdgeKind, Graph};

const MAX_STARS: u8 = 3;
const TYPES: usize = NODE_VOCABULARIES[1];
pub const CATEGORIES: usize = (MAX_STARS as usize + 1) * TYPES;

/// LLVM's stable numbers.
const LOAD: u8 = 27;
const STORE: u8 = 28;
const ADDRESS: u8 = 29;

/// Ordered so that the greater of two says more. The default is "not used as a pointer".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Pointee {
    stars: u8,
    type_class: u8,
}

/// One of `CATEGORIES` for each node.
pub fn categories(graph: &Graph) -> Vec<usize> {
    let mut known = vec![Pointee::default(); graph.nodes.len()];
    // Each round follows one more load.
    for _ in 0..=MAX_STARS {
        for edge in graph.edges.iter().filter(|edge| edge.kind == EdgeKind::FirstOperand) {
            let [pointer, user] = [edge.from, edge.to].map(usize::from);
            let [opcode, type_class, detail, ..] = graph.nodes[user];
            let seen = match opcode {
                LOAD | STORE if type_class == types::POINTER => {
                    Pointee { stars: (known[user].stars + 1).clamp(2, MAX_STARS), ..known[user] }
                }
                LOAD | STORE => Pointee { stars: 1, type_class },
                ADDRESS if detail == CONSTANT_ADDRESS => Pointee { stars: 1, type_class: types::OTHER },
                ADDRESS => known[user],
                _ => continue,
            };
            known[pointer] = known[pointer].max(seen);
            if opcode == LOAD && type_class == types::POINTER {
                known[user] = known[user].max(Pointee { stars: known[pointer].stars - 1, ..known[pointer] });
            }
        }
    }
    known.iter().map(|own| usize::from(own.stars) * TYPES + usize::from(own.type_class)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::graph::Edge;

    #[test]
    fn every_load_of_a_variable_gets_the_type_that_one_of_them_shows() {
        const INT: u8 = 4;
        let node = |opcode, type_class| [opcode, type_class, 0, 0, 0];
        let [variable, load] = [node(26, types::POINTER), node(LOAD, types::POINTER)];
        let edges =
            [(0, 1), (0, 2), (2, 3)].map(|(from, to)| Edge { from, to, kind: EdgeKind::FirstOperand });
        let graph = Graph {
            nodes: vec![variable, load, load, node(STORE, INT)],
            edges: edges.into(),
            queries: vec![],
        };
        let int_with = |stars| stars * TYPES + usize::from(INT);
        assert_eq!(categories(&graph), [int_with(2), int_with(1), int_with(1), 0]);
    }
}
