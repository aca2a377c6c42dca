//! Seeded mutation of everything that we parse. `PAA_TEST_ROUNDS` makes it longer.

use crate::damage::fixture_store;
use crate::support::{Run, Sandbox, in_repository};
use fastrand::Rng;
use paa_cc::format::{Document, HEADER_BYTES, seal};
use paa_cc::graph::QueryKind;
use paa_cc::model::{Model, Shape};
use paa_cc::research::dataset::{folder::Recipe, program::Program, split::Split};
use paa_cc::research::experiment::{run::Run as StoredRun, task::Task};
use paa_cc::research::regalloc::machine;
use paa_cc::store::activity::{Activity, Failure};
use paa_cc::store::compilers::Compilers;
use paa_cc::store::generations::{History, Ledger};
use paa_cc::store::{export::Export, origins::Origins, projects::ProjectCounts};
use paa_cc::store::{records::GraphRecord, units::Unit};
use paa_cc::{profile::Profile, store::files_in, store::table::Table};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

fn rounds() -> usize {
    std::env::var("PAA_TEST_ROUNDS").map_or(1500, |rounds| rounds.parse().unwrap())
}

fn mutated(random: &mut Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..4) {
        // Lengths and tags crowd both ends of a file.
        let near = random.usize(..=bytes.len().min(64));
        let at = [near, bytes.len() - near, random.usize(..=bytes.len())][random.usize(..3)];
        match random.u8(..6) {
            0 => bytes.truncate(at),
            1 => drop(bytes.splice(at..at, [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f])),
            2 => bytes.insert(at, random.u8(..)),
            _ => bytes.get_mut(at).into_iter().for_each(|byte| *byte = random.u8(..)),
        }
    }
    bytes
}

/// Mutants get a right checksum, so that they reach the decoder, and those that pass are used.
/// A file of an earlier version is also tried as this release would write it.
fn fuzz<D: Document>(path: &Path, mut using: impl FnMut(D)) {
    let mut originals = vec![std::fs::read(path).unwrap(), D::read(path).unwrap().encode()];
    originals.dedup();
    for original in originals {
        let (version, mut random, mut refused) = (original[4].into(), Rng::with_seed(D::KIND as u64), 0);
        for _ in 0..rounds() {
            let sealed = seal(D::KIND, version, &mutated(&mut random, &original[HEADER_BYTES..]));
            refused += usize::from(D::decode(&sealed).map(&mut using).is_err());
            let unsealed = mutated(&mut random, &original);
            assert_eq!(D::decode(&unsealed).is_ok(), unsealed == original);
        }
        assert!(refused > 0 && refused < rounds(), "{}: {refused}", path.display());
    }
}

#[test]
fn no_document_crashes_its_reader_or_its_user() {
    let sandbox = fixture_store();
    let store = sandbox.store();
    let (graph_path, small) = (&store.graph_paths()[0], Model::untrained(Shape { width: 2, steps: 1 }, 1));
    let graph = GraphRecord::read(graph_path).unwrap().graph;
    sandbox.write("small.model", small.encode());
    sandbox
        .write("small.export", Export { model: small.clone(), origins: store.origins().unwrap() }.encode());
    fuzz(graph_path, |record: GraphRecord| drop(small.predict(&record.graph)));
    fuzz(&sandbox.path("small.model"), |model: Model| drop(model.predict(&graph)));
    fuzz(&sandbox.path("small.export"), |export: Export| drop(export.origins.total()));
    fuzz(&store.imports_path(), |origins: Origins| drop(origins.total()));
    fuzz(&store.unit_paths()[0], drop::<Unit>);
    fuzz(&store.activity_path(), drop::<Activity>);
    fuzz(&store.failure_path(), drop::<Failure>);
    fuzz(&store.history_path(), drop::<History>);
    fuzz(&store.ledger_path(), drop::<Ledger>);
    fuzz(&store.compilers_path(), drop::<Compilers>);
}

#[test]
fn no_dataset_or_run_crashes_its_reader_or_its_user() {
    let (data, runs) = ("driver-tests/fixtures/research-v1/data", "driver-tests/fixtures/research-v1/runs");
    let (data, small) = (in_repository(data), Model::untrained(Shape { width: 2, steps: 1 }, 1));
    let with_queries = |path: &PathBuf| Program::read(path).unwrap().graphs(QueryKind::Pointer).count() > 0;
    let program = files_in(&data.join("programs"), "program").into_iter().find(with_queries).unwrap();
    fuzz(&data.join("dataset.paa"), drop::<Recipe>);
    fuzz(&program, |program: Program| {
        let _ = Split::of(std::slice::from_ref(&program));
        program.modules.iter().flatten().for_each(|module| drop(module.base_ir.text()));
        for task in [Task::Probabilistic, Task::Conventional, Task::Range] {
            let graphs = task.graphs(&[&program]);
            let _ = task.class_counts(&graphs);
            graphs.iter().for_each(|labelled| {
                assert_eq!(small.predict(&labelled.graph).len(), labelled.tallies.len())
            });
        }
    });
    fuzz(&files_in(&in_repository(runs), "run")[0], |run: StoredRun| {
        let _ = (run.best_epoch(), StoredRun::path(Path::new("runs"), &run.settings));
        assert_eq!(run.class_weights().len(), run.settings.task.classes());
    });
}

/// Mangles, drops, repeats and moves whole lines, which changes blocks and edges as bytes alone seldom do.
fn with_mutated_lines(random: &mut Rng, text: &str) -> String {
    let mut lines: Vec<Vec<u8>> = text.lines().map(Vec::from).collect();
    for _ in 0..random.usize(1..8) {
        let [at, other] = [(); 2].map(|()| random.usize(..lines.len()));
        match random.u8(..6) {
            0 => drop(lines.remove(at)),
            1 => lines.insert(at, lines[other].clone()),
            2 => lines.swap(at, other),
            3 => {
                let digits = lines[at].iter_mut().filter(|byte| byte.is_ascii_digit());
                digits.for_each(|digit| *digit = random.u8(b'0'..=b'9'));
            }
            _ => lines[at] = mutated(random, &lines[at]),
        }
    }
    String::from_utf8_lossy(&lines.join(&b'\n')).into_owned()
}

#[test]
fn no_machine_ir_crashes_its_reader_or_liveness() {
    let flags = machine::BEFORE_ALLOCATION.join(" ");
    let original = Sandbox::new().sh(&format!("$CLANG -O1 -S -o - {flags} main.c")).stdout_text();
    let (mut random, mut refused, mut edges) = (Rng::with_seed(3), 0, 0);
    for _ in 0..rounds() {
        let functions = machine::parse(&with_mutated_lines(&mut random, &original));
        refused += usize::from(functions.is_err());
        for bank in functions.iter().flatten().flat_map(machine::interference).flatten() {
            assert!(bank.graph.edges().all(|(a, b)| a != b && a.max(b) < bank.values.len()));
            edges += bank.graph.edges().count();
        }
    }
    assert!(refused > 0 && edges > rounds(), "{refused} refused, {edges} edges");
}

#[test]
fn no_run_file_or_projects_counts_crash_their_reader() {
    use paa_cc::profile::{Run, Snapshot, layout::Layout};
    // Each is read against what the one before left.
    let mut seen = Snapshot::default();
    let mut is_sound = |bytes: &[u8]| {
        let run = Run::read(bytes);
        run.projects().for_each(|project| drop(run.gain(project, &mut seen)));
        run.damage.is_none()
    };
    let sandbox = Sandbox::new();
    sandbox.sh("PAA_MODE=collect paa-cc -O2 main.c; ./a.out").succeed();
    let original = std::fs::read(&sandbox.store().run_files()[0].path).unwrap();
    let mut random = Rng::with_seed(4);
    let read = (0..rounds()).filter(|_| is_sound(&mutated(&mut random, &original))).count();
    assert!(read > 0 && read < rounds());

    let [at, length] = [2, 3].map(|word| u64::from_le_bytes(original.as_chunks().0[word]) as usize);
    sandbox.write("layout", &original[at..][..length]);
    fuzz(&sandbox.path("layout"), |layout: Layout| {
        let mut area = [&original[..at], &layout.encode()].concat();
        let sizes = [area.len(), at, area.len() - at].map(|own| (own as u64).to_le_bytes());
        area[8..32].copy_from_slice(sizes.as_flattened());
        area[64..at].fill_with(|| random.u8(..));
        assert!(is_sound(&area));
    });
    sandbox.store().fold();
    fuzz(&sandbox.store().project_paths()[0], |mut project: ProjectCounts| {
        project.origin.follow_with(&project.origin.clone())
    });
}

#[test]
fn no_table_crashes_its_reader() {
    let sandbox = fixture_store();
    let (original, mut random, mut opened) = (sandbox.read("store/counts.paa"), Rng::with_seed(1), 0);
    for _ in 0..rounds() {
        sandbox.write("mutant", mutated(&mut random, &original));
        if let Ok(Some(table)) = Table::open(&sandbox.path("mutant")) {
            table
                .scan()
                .unwrap()
                .counts
                .slots
                .into_keys()
                .for_each(|key| drop(table.slot(key).map(Vec::from)));
            opened += 1;
        }
    }
    assert!(opened > 0 && opened < rounds());
}

#[test]
fn no_command_line_crashes_the_classifier_or_loses_an_argument() {
    use paa_cc::driver::{classify::classify, split_flags};
    const WORDS: [&str; 24] = [
        "-c",
        "a.c",
        "b.o",
        "-o",
        "-x",
        "c",
        "-",
        "--",
        "@flags",
        "@",
        "--config=./flags",
        "<CFGDIR>",
        "\\\n",
        "\n#",
        "-Xclang",
        "-fsanitize=a,b",
        "-fno-sanitize=",
        "--target=",
        "-target",
        "-E",
        "--paa-mode=use",
        "",
        "-MD",
        "'a \\",
    ];
    let (sandbox, mut random, mut joined) = (Sandbox::new(), Rng::with_seed(2), 0);
    let mut line = || -> Vec<Vec<u8>> {
        let word = |random: &mut Rng| match WORDS[random.usize(..WORDS.len())].as_bytes() {
            word if random.u8(..5) == 0 => mutated(random, word),
            word => word.to_vec(),
        };
        (0..random.usize(..8)).map(|_| word(&mut random)).collect()
    };
    for _ in 0..rounds() * 4 {
        sandbox.write("flags", line().join(&b' '));
        let arguments: Vec<OsString> = line().into_iter().map(OsString::from_vec).collect();
        let (ours, theirs) = split_flags(arguments.iter().cloned());
        let mut remaining = arguments.iter();
        assert!(
            ours.len() + theirs.len() == arguments.len()
                && theirs.iter().all(|kept| remaining.any(|argument| argument == kept))
        );
        joined += usize::from(classify(&sandbox.command("/bin/true"), &theirs, &sandbox.path("")).is_ok());
    }
    assert!(joined > 0 && joined < rounds() * 4);
}
