//! `paa regalloc color`.

use crate::cli::output;
use crate::research::regalloc::allocate::{Allocation, Method, allocate};
use crate::research::regalloc::check::Legal;
use crate::research::regalloc::graph::MAX_VERTICES;
use crate::research::regalloc::network::Network;
use crate::research::regalloc::read::{Input, read};
use crate::store::replace_file;
use anyhow::Result;
use serde::Serialize;
use std::fmt;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Options {
    /// A DIMACS .col file, or a CSV adjacency matrix
    graph: PathBuf,
    /// Use at most this many registers, and spill what does not fit
    #[arg(long, value_name = "R", value_parser = clap::value_parser!(u16).range(1..=MAX_VERTICES as i64))]
    registers: Option<u16>,
    /// How to find the assignment
    #[arg(long, value_enum, default_value_t = Method::Best)]
    method: Method,
    /// Also write the graph and its registers to this file, for Graphviz
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
}

#[derive(Serialize)]
struct Outcome<'a> {
    registers: usize,
    /// Registers count from 0, and a spilled vertex has -1.
    assignment: Vec<i64>,
    names: &'a [String],
    edges: usize,
    self_loops: usize,
    method: Method,
    lower_bound: usize,
    /// The rest is only there with `--registers`.
    #[serde(flatten)]
    limited: Option<Limited>,
}

#[derive(Serialize)]
struct Limited {
    limit: usize,
    /// Proved by the assignment or by a clique. `None` where there is no proof either way.
    suffice: Option<bool>,
    estimated_chance: Option<f32>,
    spills: usize,
    spill_cost: f64,
}

pub fn run(options: &Options, json: bool) -> Result<()> {
    let (input, network, limit) =
        (read(&options.graph)?, Network::shipped()?, options.registers.map(usize::from));
    let graph = &input.graph;
    if input.one_sided > 0 {
        let edges = output::counted(input.one_sided as u64, "edge");
        eprintln!(
            "paa: the matrix is not symmetric: it has {edges} on one side only, and each is taken as an edge"
        );
    }
    let Allocation { legal, method, lower_bound } = allocate(graph, &network, options.method, limit)?;
    if let Some(file) = &options.dot {
        replace_file(file, graphviz(&input, &legal).as_bytes())?;
    }
    let spills = legal.spilled().count();
    let limited = limit.map(|limit| Limited {
        limit,
        suffice: (spills == 0 || limit < lower_bound).then_some(spills == 0),
        // With a register for every vertex there is nothing to estimate.
        estimated_chance: (limit < graph.vertices().len()).then(|| network.opinion(graph, limit).chance),
        spills,
        spill_cost: legal.spilled().fold(0.0, |total, vertex| total + graph.costs[vertex]),
    });
    let outcome = Outcome {
        registers: legal.registers(),
        assignment: legal
            .assignment()
            .iter()
            .map(|register| register.map_or(-1, |register| register as i64))
            .collect(),
        names: &input.names,
        edges: graph.edges().count(),
        self_loops: input.self_loops,
        method,
        lower_bound,
        limited,
    };
    output::show(&outcome, json)
}

fn graphviz(Input { graph, names, .. }: &Input, legal: &Legal) -> String {
    let vertices = names.iter().zip(legal.assignment()).enumerate().map(|(vertex, (name, register))| {
        let name = name
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
            .replace(char::is_control, " ");
        match register {
            Some(register) => {
                let hue = *register as f32 / legal.registers() as f32;
                format!("  {vertex} [label=\"{name}\\nr{register}\", fillcolor=\"{hue:.3} 0.35 1\"];\n")
            }
            None => format!("  {vertex} [label=\"{name}\\nspilled\", style=dashed];\n"),
        }
    });
    let edges = graph.edges().map(|(a, b)| format!("  {a} -- {b};\n"));
    format!(
        "graph interference {{\n  node [style=filled];\n{}}}\n",
        vertices.chain(edges).collect::<String>()
    )
}

impl fmt::Display for Outcome<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (registers, bound) = (output::counted(self.registers as u64, "register"), self.lower_bound);
        write!(f, "Vertices: {}, edges: {}", self.names.len(), self.edges)?;
        if self.self_loops > 0 {
            write!(f, " ({} ignored)", output::counted(self.self_loops as u64, "self-loop"))?;
        }
        match &self.limited {
            None if self.registers == bound => writeln!(f, "\n{registers}, which is the minimum.")?,
            None => writeln!(f, "\n{registers}; a clique shows that it needs at least {bound}.")?,
            Some(Limited { limit, suffice, estimated_chance, spills, spill_cost }) => {
                match suffice {
                    Some(true) => write!(f, "\nIt fits in {limit}, and uses {registers}.")?,
                    Some(false) => write!(f, "\nIt cannot fit in {limit}: a clique needs {bound}.")?,
                    None => write!(f, "\nNo way to fit it in {limit} was found, though one may exist.")?,
                }
                if *spills > 0 {
                    write!(f, " Spilled: {spills}, at a cost of {spill_cost}.")?;
                }
                writeln!(f)?;
                if let Some(chance) = estimated_chance {
                    writeln!(
                        f,
                        "The network's estimate, which proves nothing: a {:.0}% chance that it fits.",
                        chance * 100.0
                    )?;
                }
            }
        }
        let mut members = std::collections::BTreeMap::<u64, Vec<&str>>::new();
        self.assignment
            .iter()
            .zip(self.names)
            .for_each(|(&register, name)| members.entry(register as u64).or_default().push(name));
        members.into_iter().try_for_each(|(register, names)| match register as i64 {
            -1 => writeln!(f, "spilled: {}", names.join(" ")),
            _ => writeln!(f, "r{register}: {}", names.join(" ")),
        })
    }
}
