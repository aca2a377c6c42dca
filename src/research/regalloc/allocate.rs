//! The ways to colour a graph, each ending at the checker.

use super::check::Legal;
use super::graph::{Graph, registers_in};
use super::network::Network;
use super::{classic, decode, repair, spill};
use anyhow::{Context, Result};
use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// Repair the network's assignment, or DSatur's if that ends with fewer registers
    Best,
    Network,
    NetworkRepair,
    Dsatur,
    DsaturRepair,
    ChaitinBriggs,
}

pub struct Allocation {
    pub legal: Legal,
    /// The one that gave the result: never `Best`.
    pub method: Method,
    /// The size of a clique. Fewer registers cannot suffice.
    pub lower_bound: usize,
}

struct Allocator<'a> {
    graph: &'a Graph,
    network: &'a Network,
    limit: Option<usize>,
    lower_bound: usize,
}

/// Uses as few registers as it can find. With a `limit`, it stops there, and spills if it must.
pub fn allocate(
    graph: &Graph,
    network: &Network,
    method: Method,
    limit: Option<usize>,
) -> Result<Allocation> {
    let allocator = Allocator { graph, network, limit, lower_bound: classic::clique(graph).len() };
    let (mut assignment, mut method) = allocator.colour(method);
    if let Some(limit) = limit.filter(|&limit| registers_in(&assignment) > limit) {
        (assignment, method) = (spill::spill(graph, limit), Method::ChaitinBriggs);
    }
    let legal = Legal::check(graph, without_gaps(assignment), limit)
        .context("paa has a bug: it found an illegal assignment")?;
    Ok(Allocation { legal, method, lower_bound: allocator.lower_bound })
}

/// A search may empty a register. This numbers the rest from 0, as they first appear.
fn without_gaps(assignment: Vec<Option<usize>>) -> Vec<Option<usize>> {
    let mut numbers = rustc_hash::FxHashMap::default();
    let mut renumber = |register: usize| {
        let next = numbers.len();
        *numbers.entry(register).or_insert(next)
    };
    assignment.into_iter().map(|register| register.map(&mut renumber)).collect()
}

impl Allocator<'_> {
    fn colour(&self, method: Method) -> (Vec<Option<usize>>, Method) {
        let assignment = match method {
            Method::Best => return self.best(),
            Method::Network => self.by_network(),
            Method::NetworkRepair => self.repaired(self.by_network()),
            Method::Dsatur => classic::dsatur(self.graph),
            Method::DsaturRepair => self.repaired(classic::dsatur(self.graph)),
            Method::ChaitinBriggs => classic::chaitin_briggs(self.graph),
        };
        (assignment, method)
    }

    fn best(&self) -> (Vec<Option<usize>>, Method) {
        let (ours, theirs) = (self.colour(Method::NetworkRepair), classic::dsatur(self.graph));
        let enough = registers_in(&theirs).max(self.limit.unwrap_or(0));
        if registers_in(&ours.0) <= enough { ours } else { (self.repaired(theirs), Method::DsaturRepair) }
    }

    fn by_network(&self) -> Vec<Option<usize>> {
        if self.graph.vertices().is_empty() {
            return Vec::new();
        }
        let (registers, opinion) = self.network.fewest_registers(self.graph);
        decode::decode(self.graph, &opinion.directions, registers)
    }

    fn repaired(&self, assignment: Vec<Option<usize>>) -> Vec<Option<usize>> {
        match self.limit {
            Some(limit) if limit < self.lower_bound => assignment,
            limit => repair::tightened(
                self.graph,
                assignment,
                limit.unwrap_or(self.lower_bound),
                repair::effort(self.graph),
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clap::ValueEnum;

    fn queens(side: usize) -> Graph {
        let attacks = |&(a, b): &(usize, usize)| {
            let [across, down] = [(a % side).abs_diff(b % side), (a / side).abs_diff(b / side)];
            across == 0 || down == 0 || across == down
        };
        Graph::new(side * side, (0..side * side).flat_map(|a| (0..a).map(move |b| (a, b))).filter(attacks))
    }

    /// Values that are each live over one stretch of straight code.
    fn intervals(random: &mut fastrand::Rng) -> Graph {
        let ends: Vec<usize> = (0..random.usize(..40)).map(|start| start + random.usize(..12)).collect();
        Graph::new(
            ends.len(),
            (0..ends.len()).flat_map(|a| (a..ends[a].min(ends.len())).map(move |b| (a, b))),
        )
    }

    #[test]
    fn every_method_passes_the_checker_and_the_best_is_optimal_on_straight_code() {
        let (network, mut random) = (Network::shipped().unwrap(), fastrand::Rng::with_seed(1));
        for _ in 0..15 {
            let graph = intervals(&mut random);
            for &method in Method::value_variants() {
                let Allocation { legal, lower_bound, .. } = allocate(&graph, &network, method, None).unwrap();
                assert!(
                    legal.registers() == lower_bound
                        || (method != Method::Best && legal.registers() > lower_bound)
                );
                let tight = allocate(&graph, &network, method, Some(3)).unwrap().legal;
                assert!(tight.spilled().count() >= lower_bound.saturating_sub(3));
            }
        }
    }

    #[test]
    fn repair_fits_the_queens_graph_where_dsatur_spills() {
        let (graph, network) = (queens(8), Network::shipped().unwrap());
        let spills = |method| allocate(&graph, &network, method, Some(9)).unwrap().legal.spilled().count();
        assert!(spills(Method::Dsatur) > 0 && spills(Method::NetworkRepair) == 0);
    }

    #[test]
    fn the_networks_directions_beat_none() {
        let (network, mut random) = (Network::shipped().unwrap(), fastrand::Rng::with_seed(2));
        let (mut guided, mut blind) = (0, 0);
        for _ in 0..20 {
            let graph = Graph::random(50, 0.25, &mut random);
            let (registers, opinion) = network.fewest_registers(&graph);
            guided += registers_in(&decode::decode(&graph, &opinion.directions, registers));
            blind += registers_in(&decode::decode(&graph, &(&opinion.directions * 0.0), registers));
        }
        assert!(guided < blind, "{guided} {blind}");
    }
}
