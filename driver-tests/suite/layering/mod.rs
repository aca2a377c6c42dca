//! The layout that `docs/internals/code-map.md` describes.

mod imports;

use crate::support::in_repository;
use imports::Imports;
use petgraph::{algo::tarjan_scc, graphmap::DiGraphMap};
use std::path::Path;

/// The files that may import one another.
const RECURSIVE: &[&[&str]] = &[
    // A range needs the trip counts of inner loops, and a trip count needs the ranges of its bounds.
    &["analysis::range", "analysis::trips"],
];

fn module_path(file: &Path) -> Vec<String> {
    let mut path: Vec<String> =
        file.with_extension("").iter().map(|part| part.display().to_string()).collect();
    path.pop_if(|name| ["lib", "main", "mod"].contains(&name.as_str()));
    path
}

fn imports() -> Imports {
    let root = in_repository("src");
    let files = walkdir::WalkDir::new(&root).into_iter().map(|entry| entry.unwrap().into_path());
    imports::find(files.filter(|file| file.extension().is_some_and(|found| found == "rs")).map(|file| {
        let path = module_path(file.strip_prefix(&root).unwrap());
        let text = std::fs::read_to_string(file).unwrap();
        // In a program, `crate` is that program.
        if path.first().is_some_and(|top| top == "bin") {
            let program = path[1].replace('-', "_");
            let text = text.replace("crate::", &format!("crate::bin::{program}::"));
            return ([&["bin".to_owned(), program], &path[2..]].concat(), text);
        }
        (path, text)
    }))
}

/// The modules in the first column of the code map's table, in order.
fn layers() -> Vec<String> {
    let map = std::fs::read_to_string(in_repository("docs/internals/code-map.md")).unwrap();
    let rows =
        map.lines().skip_while(|line| !line.starts_with("| Module |")).take_while(|line| !line.is_empty());
    let names = rows.flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2));
    names.map(|name| name.trim_end_matches('/').to_owned()).collect()
}

#[test]
fn a_module_uses_only_those_before_it_in_the_code_map() {
    let (layers, imports) = (layers(), imports());
    let rank = |module: &str| {
        let top = module.split("::").next().unwrap();
        layers.iter().position(|layer| layer == top).unwrap_or_else(|| panic!("the code map lacks `{top}`"))
    };
    let all = imports.iter().flat_map(|(from, used)| used.iter().map(move |to| (from, to)));
    let upward: Vec<_> = all.filter(|(from, to)| !from.is_empty() && rank(to) > rank(from)).collect();
    assert!(upward.is_empty(), "{upward:#?}");
    assert!(imports["store::table"].contains("profile"), "imports are not being found");
}

#[test]
fn no_files_import_one_another_in_a_cycle() {
    let imports = imports();
    let all = imports.iter().flat_map(|(from, used)| used.iter().map(move |to| (from.as_str(), to.as_str())));
    // A folder's `mod.rs` calls the files in it, and holds what they share.
    let graph: DiGraphMap<&str, ()> =
        all.filter(|(from, to)| !to.starts_with(&format!("{from}::"))).collect();
    let mut cycles = tarjan_scc(&graph);
    cycles.retain(|files| files.len() > 1);
    assert!(!cycles.is_empty(), "`range` and `trips` were not found to be recursive");
    cycles.retain(|files| !RECURSIVE.iter().any(|allowed| files.iter().all(|file| allowed.contains(file))));
    assert!(cycles.is_empty(), "{cycles:#?}");
}
