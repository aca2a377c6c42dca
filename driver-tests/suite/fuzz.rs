//! Seeded mutation of everything that we parse. `PAA_TEST_ROUNDS` makes it longer.

use crate::damage::fixture_store;
use fastrand::Rng;
use paa_cc::format::{Document, HEADER_BYTES, seal};
use paa_cc::store::activity::{Activity, Failure};
use paa_cc::store::compilers::Compilers;
use paa_cc::store::export::{Export, Origins};
use paa_cc::store::generations::{History, Ledger};
use paa_cc::store::records::{GraphRecord, Unit};
use paa_cc::{model::Model, profile::Profile, store::table::Table};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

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
    let (graph_path, small) =
        (&store.graph_paths()[0], Model::untrained(paa_cc::model::Shape { width: 2, steps: 1 }, 1));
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
fn no_table_crashes_its_reader() {
    let sandbox = fixture_store();
    let (original, mut random, mut opened) = (sandbox.read("store/counts.paa"), Rng::with_seed(1), 0);
    for _ in 0..rounds() {
        sandbox.write("mutant", mutated(&mut random, &original));
        if let Ok(Some(table)) = Table::open(&sandbox.path("mutant")) {
            table.scan().unwrap().positions.iter().for_each(|&(_, key)| drop(table.slot(key).map(Vec::from)));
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
    let (sandbox, mut random, mut joined) = (crate::support::Sandbox::new(), Rng::with_seed(2), 0);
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
