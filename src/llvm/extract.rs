//! What `paa dataset build` keeps of a module, taken before any probe goes in.

use super::callers::Callers;
use super::host::Host;
use super::questions::Questions;
use super::study::Study;
use crate::format::Document;
use crate::graph::{Paths, QueryKind, Subject};
use crate::request::Extraction;
use crate::store::extract::{BaseIr, Extract, FunctionGraphs, LabelledGraph, PointerFacts};
use anyhow::Result;

pub fn write(host: &Host, extraction: &Extraction, functions: Vec<FunctionGraphs>) -> Result<()> {
    let base_ir = BaseIr::compress(host.module.print_to_string().to_bytes());
    Ok(std::fs::write(&extraction.file, Extract { base_ir, functions }.encode())?)
}

pub fn graphs<'h>(study: &Study<'h>, callers: &mut Callers<'h>) -> FunctionGraphs {
    let (snapshot, function) = (&study.snapshot, &study.snapshot.function);
    let paths = Paths::of(function);
    let facts = |subject: &Subject| PointerFacts {
        instructions: subject.values.map(|value| value.as_u32()),
        bytes: subject.bytes,
        conventional: snapshot.conventional_answer(subject.values, subject.bytes),
        paths: paths.relation(subject.values, subject.bytes),
    };
    let graphs = QueryKind::ALL.into_iter().filter_map(|kind| {
        let questions = Questions::of(study, kind, callers)?;
        Some(LabelledGraph {
            graph: questions.whole_graph(),
            facts: questions.subjects.iter().filter(|_| kind == QueryKind::Pointer).map(facts).collect(),
            tallies: Vec::new(),
        })
    });
    FunctionGraphs {
        id: study.id,
        name: function.name.clone(),
        tokens: crate::ir::instruction_tokens(function),
        graphs: graphs.collect(),
    }
}
