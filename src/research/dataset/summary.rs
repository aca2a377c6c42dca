//! What `paa dataset` says about a dataset, and about one of its programs.

use super::program::{Mishap, Program};
use super::split::{Part, Split};
use crate::graph::{PathRelation, QueryKind, Question};
use crate::ir::Conventional;
use crate::store::extract::{FunctionGraphs, LabelledGraph};
use serde::Serialize;
use std::collections::BTreeMap;
use std::fmt;

#[derive(Serialize)]
pub struct Summary {
    programs: usize,
    measured: usize,
    failed_to_compile: usize,
    crashed: usize,
    timed_out: usize,
    without_queries: usize,
    groups: usize,
    largest_group: usize,
    pairs_compared: usize,
    parts: BTreeMap<&'static str, PartSummary>,
    skipped: Vec<SkippedProgram>,
}

#[derive(Serialize)]
struct PartSummary {
    programs: usize,
    nodes: usize,
    conventional_queries: usize,
    /// Those with a sample.
    pointer_queries: usize,
    range_queries: usize,
}

#[derive(Serialize)]
struct SkippedProgram {
    program: String,
    mishap: Mishap,
    detail: String,
}

#[derive(Serialize)]
pub struct QueryRow {
    function: String,
    kind: Question,
    instructions: Option<[u32; 2]>,
    bytes: Option<[u64; 2]>,
    conventional: Option<Conventional>,
    paths: Option<PathRelation>,
    overlapped: u32,
    samples: u32,
    probability: Option<f32>,
}

#[derive(Serialize)]
pub struct Listing {
    pub program: String,
    pub part: Option<Part>,
    queries: Vec<QueryRow>,
}

impl Summary {
    pub fn of(programs: &[Program]) -> Self {
        let split = Split::of(programs);
        let skipped: Vec<SkippedProgram> = programs
            .iter()
            .filter_map(|program| {
                let skipped = program.modules.as_ref().err()?;
                Some(SkippedProgram {
                    program: program.name.clone(),
                    mishap: skipped.mishap,
                    detail: skipped.detail.clone(),
                })
            })
            .collect();
        let count = |mishap: Mishap| skipped.iter().filter(|own| own.mishap == mishap).count();
        let parts =
            Part::ALL.map(|part| (part.name(), PartSummary::of(&split.programs_in(Some(part), programs))));
        Summary {
            programs: programs.len(),
            measured: programs.len() - skipped.len(),
            failed_to_compile: count(Mishap::FailedToCompile),
            crashed: count(Mishap::Crashed),
            timed_out: count(Mishap::TimedOut),
            without_queries: split.parts.iter().filter(|part| part.is_none()).count() - skipped.len(),
            groups: split.groups,
            largest_group: split.largest_group,
            pairs_compared: split.comparisons,
            parts: parts.into(),
            skipped,
        }
    }
}

impl PartSummary {
    fn of(programs: &[&Program]) -> Self {
        let graphs = |kind| programs.iter().flat_map(move |program| program.graphs(kind));
        let [pointer_queries, range_queries] = [Question::Pointer, Question::Range].map(|question| {
            let all = graphs(question.kind())
                .flat_map(|labelled| labelled.graph.queries.iter().zip(&labelled.tallies));
            all.filter(|(query, tally)| query.question == question && tally.samples > 0).count()
        });
        PartSummary {
            programs: programs.len(),
            nodes: QueryKind::ALL
                .into_iter()
                .flat_map(graphs)
                .map(|labelled| labelled.graph.nodes.len())
                .sum(),
            conventional_queries: graphs(QueryKind::Pointer).map(|labelled| labelled.facts.len()).sum(),
            pointer_queries,
            range_queries,
        }
    }
}

impl Listing {
    pub fn of(program: &Program, part: Option<Part>) -> Self {
        let row = |function: &FunctionGraphs, labelled: &LabelledGraph, query: usize| {
            let (facts, tally) = (labelled.facts.get(query), labelled.tallies[query]);
            QueryRow {
                function: function.name.clone(),
                kind: labelled.graph.queries[query].question,
                instructions: facts.map(|facts| facts.instructions),
                bytes: facts.map(|facts| facts.bytes),
                conventional: facts.map(|facts| facts.conventional),
                paths: facts.map(|facts| facts.paths),
                overlapped: tally.overlapped,
                samples: tally.samples,
                probability: tally.probability(),
            }
        };
        let graphs = program
            .functions()
            .flat_map(|function| function.graphs.iter().map(move |labelled| (function, labelled)));
        let queries = graphs.flat_map(|(function, labelled)| {
            (0..labelled.tallies.len()).map(move |query| row(function, labelled, query))
        });
        Listing { program: program.name.clone(), part, queries: queries.collect() }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 5;
        writeln!(f, "Programs: {} measured, of which {} have no query", self.measured, self.without_queries)?;
        writeln!(
            f,
            "Skipped:  {} failed to compile, {} crashed, {} timed out",
            self.failed_to_compile, self.crashed, self.timed_out
        )?;
        self.skipped
            .iter()
            .take(SHOWN)
            .try_for_each(|own| writeln!(f, "  {}: {}", own.program, own.detail))?;
        if self.skipped.len() > SHOWN {
            writeln!(f, "  and {} more, which --json lists", self.skipped.len() - SHOWN)?;
        }
        writeln!(f, "Groups:   {} of similar programs; the largest has {}", self.groups, self.largest_group)?;
        writeln!(f, "\npart        programs  conventional  pointer pairs  range pairs")?;
        Part::ALL.into_iter().try_for_each(|part| {
            let PartSummary { programs, conventional_queries, pointer_queries, range_queries, .. } =
                self.parts[part.name()];
            writeln!(
                f,
                "{:<10} {programs:>9} {conventional_queries:>13} {pointer_queries:>14} {range_queries:>12}",
                part.name()
            )
        })
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{} is in {} part",
            self.program,
            self.part.map_or("no".into(), |part| format!("the {}", part.name()))
        )?;
        writeln!(f, "kind    instructions bytes      LLVM    overlapped/samples function")?;
        self.queries.iter().try_for_each(|query| {
            writeln!(
                f,
                "{:<7} {:<12} {:<10} {:<7} {:<18} {}",
                query.kind.name(),
                query.instructions.map_or("-".into(), |[a, b]| format!("{a}, {b}")),
                query.bytes.map_or("-".into(), |[a, b]| format!("{a}, {b}")),
                query.conventional.map_or("-".into(), |answer| format!("{answer:?}")),
                format!("{}/{}", query.overlapped, query.samples),
                query.function
            )
        })
    }
}
