//! What `paa dataset build` keeps of a module, taken before any probe goes in.

use super::host::Host;
use super::study::Study;
use crate::format::Document;
use crate::graph::{self, Paths, QueryKind, Subject};
use crate::request::Extraction;
use crate::store::extract::{BaseIr, Extract, FunctionGraphs, LabelledGraph, PointerFacts};
use anyhow::Result;

pub fn write(host: &Host, extraction: &Extraction, functions: Vec<FunctionGraphs>) -> Result<()> {
    let base_ir = BaseIr::compress(host.module.print_to_string().to_bytes());
    Ok(std::fs::write(&extraction.file, Extract { base_ir, functions }.encode())?)
}

pub fn graphs(study: &Study) -> FunctionGraphs {
    let (snapshot, function) = (&study.snapshot, &study.snapshot.function);
    let paths = Paths::of(function);
    let facts = |subject: &Subject| PointerFacts {
        instructions: subject.values.map(|value| value.as_u32()),
        bytes: subject.bytes,
        conventional: snapshot.conventional_answer(subject.values, subject.bytes),
        paths: paths.relation(subject.values, subject.bytes),
    };
    let graphs = QueryKind::ALL.into_iter().filter_map(|kind| {
        let subjects = study.subjects(kind);
        (!subjects.is_empty()).then(|| LabelledGraph {
            graph: graph::build_whole(function, snapshot, &subjects),
            facts: subjects.iter().filter(|_| kind == QueryKind::Pointer).map(facts).collect(),
            tallies: Vec::new(),
        })
    });
    FunctionGraphs {
        id: study.identity.id,
        name: function.name.clone(),
        tokens: crate::ir::instruction_tokens(function),
        graphs: graphs.collect(),
    }
}
