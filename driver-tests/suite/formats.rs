//! What a released version stored must open in every later one. Never regenerate these fixtures.

use crate::damage::fixture_store;
use crate::support::Run;
use paa_cc::format::{Document, Encoding, Kind};
use paa_cc::profile::{LoopCounts, QueryKind, Recent, SlotKey, counted_as};
use paa_cc::store::activity::{Activity, Failure, Reason};
use paa_cc::store::{Store, compilers::Compilers, generations::History};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

const OBSERVATIONS: u64 = 386;
const RUNS: u64 = 1;

#[test]
fn a_version_1_store_opens_whole() {
    let sandbox = fixture_store();
    let store = sandbox.store();
    assert!(store.damaged_files().is_empty());
    let status = sandbox.status();
    assert_eq!((&status["observations"], &status["model_generation"]), (&OBSERVATIONS.into(), &1.into()));
    let row = sandbox.sh("paa report / --json").json()["loops"][0].take();
    assert_eq!(
        (&row["function"], &row["line"], &row["guard_pass_rate"]),
        (&"brighten".into(), &5.into(), &1.0.into())
    );
    assert_eq!(sandbox.sh("paa train --list --json").json()["generations"][0]["generation"], 1);
}

#[test]
fn a_version_1_live_table_becomes_an_import_once_and_whole() {
    use paa_cc::store::table::Table;
    let sandbox = fixture_store();
    let before = Table::open(&sandbox.path("store/counts.paa")).unwrap().unwrap().scan().unwrap().counts;
    // Putting it back stands for a migration that was killed before it could remove the table.
    sandbox.sh("cp store/counts.paa .; rm store/import*; paa-cc -O2 -c main.c").succeed();
    sandbox.sh("test ! -e store/counts.paa; cp counts.paa store").succeed();
    let status = sandbox.status();
    assert_eq!([&status["observations"], &status["runs"]], [before.observations, RUNS]);
    let after = sandbox.store().origins().unwrap().total();
    for (key, old) in &before.slots {
        let function = counted_as(key.function());
        if key.is_site() {
            let new = LoopCounts::of_copy(&after, function, key.site()).unwrap();
            let Recent { entries, passes, iterations, .. } = new.recent;
            assert_eq!(
                &[new.samples, new.entries, new.passes, new.iterations, entries, passes, iterations],
                old
            );
        } else {
            assert_eq!(&after.slots[&SlotKey::new(function, key.slot())], old);
        }
    }
    assert_eq!(after.functions().len(), before.functions().len());
}

#[test]
fn a_version_1_graph_follows_its_counts() {
    let sandbox = fixture_store();
    let store = Store::open(sandbox.path("store"));
    let counts = store.origins().unwrap().total();
    let function = store.units().flat_map(|unit| unit.functions).find(|own| own.name == "brighten").unwrap();
    let graph = store.graph(function.id, QueryKind::Range).unwrap().unwrap();
    assert_eq!(
        paa_cc::model::labels::tallies(function.id, &graph, &counts)[0].samples,
        OBSERVATIONS as u32 - 2
    );
}

#[test]
fn version_1_counts_without_sites_still_belong_to_their_records_after_release_0_6_imported_them() {
    /// The observations, the slots and no branch counts.
    type Counts = (u64, BTreeMap<u64, [u64; 7]>, Vec<u8>);
    #[derive(Serialize, Deserialize)]
    struct Imports(Vec<(Vec<(u64, u64)>, Counts)>);
    impl Document for Imports {
        const KIND: Kind = Kind::Imports;
        const VERSION: u32 = 4;
        const ENCODING: Encoding = Encoding::Positional;
    }
    let sandbox = fixture_store();
    let table = paa_cc::store::table::Table::open(&sandbox.path("store/counts.paa")).unwrap().unwrap();
    let slots = table.scan().unwrap().counts.slots.into_iter().filter(|(key, _)| !key.is_site());
    let counts = (OBSERVATIONS, slots.map(|(key, slot)| (key.0, slot)).collect(), Vec::new());
    sandbox.write("store/imports.paa", Imports(vec![(vec![(1, OBSERVATIONS)], counts)]).encode());
    sandbox.sh("rm store/counts.paa").succeed();
    assert_eq!(sandbox.sh("paa dataset build --store -o data --json").json()["added"], 1);
}

#[test]
fn an_ordinary_build_keeps_the_surveyed_graphs_of_schema_4_and_replaces_earlier_ones() {
    use paa_cc::store::records::GraphRecord;
    for (schema, is_kept) in [(4, true), (3, false)] {
        let sandbox = crate::support::Sandbox::new();
        sandbox.sh("PAA_SURVEY=1 paa-cc -O2 -c main.c").succeed();
        let paths = sandbox.store().graph_paths();
        for path in &paths {
            sandbox.write(path, GraphRecord { schema, ..GraphRecord::read(path).unwrap() }.encode());
        }
        sandbox.sh("paa-cc -O2 -c main.c").succeed();
        assert!(!paths.is_empty());
        assert_eq!(paths.iter().all(|path| GraphRecord::read(path).unwrap().schema == schema), is_kept);
    }
}

#[test]
fn a_dataset_of_schema_4_is_added_to_and_merged() {
    use paa_cc::research::dataset::folder::Recipe;
    let sandbox = crate::support::Sandbox::new();
    sandbox
        .sh("mkdir programs; cp main.c programs; paa dataset build programs -o old; cp -R old new")
        .succeed();
    let recipe = Recipe { schema: 4, ..Recipe::decode(&sandbox.read("old/dataset.paa")).unwrap() };
    sandbox.write("old/dataset.paa", recipe.encode());
    let add = "cp main.c programs/second.c; paa dataset build programs -o old --json";
    assert_eq!(sandbox.sh(add).json()["added"], 1);
    sandbox.sh("paa dataset merge old new -o both").succeed();
    assert_eq!(paa_cc::store::files_in(&sandbox.path("both/programs"), "program").len(), 2);
}

#[test]
fn version_1_counts_that_release_0_6_passed_on_still_guide_a_build() {
    let sandbox = crate::support::Sandbox::new();
    sandbox.copy_in("driver-tests/fixtures/bounds-0.6");
    assert_eq!(sandbox.observations(), OBSERVATIONS);
    assert_eq!(sandbox.sh("paa import export.paa --json").json()["new_observations"], 0);
    // A function's identity is a hash of its IR, which differs between versions of LLVM.
    if crate::support::CLANG == "clang-22" {
        for feedback in ["", "PAA_FEEDBACK=export.paa"] {
            assert!(sandbox.speculates(&format!("PAA_POLICY=profile {feedback} paa-cc -O2 -c main.c")));
        }
    }
}

#[test]
fn the_records_and_run_files_of_release_0_6_give_the_report_that_it_gave() {
    use paa_cc::store::units::{Cause, Outcome};
    let sandbox = crate::support::Sandbox::new();
    sandbox.copy_in("driver-tests/fixtures/units-0.6");
    let expected: Value = serde_json::from_slice(&sandbox.read("report.json")).unwrap();
    let found = sandbox.sh("paa report / --json").json();
    let [expected, found] = [&expected, &found].map(|report| report["loops"].as_array().unwrap());
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        for field in ["function", "line", "speculated", "candidate", "reason", "entries", "pairs", "warnings"]
        {
            assert_eq!(found[field], expected[field], "{field} in {found}");
        }
        assert_eq!(found["on_rebuild"].is_null(), expected["on_rebuild"].is_null(), "{found}");
    }
    let store = sandbox.store();
    let functions = store.units().flat_map(|unit| unit.functions);
    let outcomes: Vec<Outcome> = functions.flat_map(|own| own.sites).map(|site| site.outcome).collect();
    assert!(
        outcomes.contains(&Outcome::Reloads { cause: Cause::Call(Some("note".into())), is_written: false })
    );
}

#[test]
fn looking_up_counts_writes_nothing() {
    let sandbox = crate::support::Sandbox::new();
    sandbox.sh("paa-cc -O2 main.c -o main; ./main").succeed();
    let list = || sandbox.sh("find store -type f -exec cksum {} + | sort").stdout_text();
    let (store, before) = (sandbox.store(), list());
    let project = store.units().next().unwrap().project;
    let read = || paa_cc::store::feedback::Feedback::live(Some(&store), project).own().clone();
    let unfolded = read();
    assert!(unfolded.observations > 0 && list() == before);
    store.fold();
    assert!(read() == unfolded && list() != before);
}

#[test]
fn a_version_1_export_imports_and_guides_a_build() {
    let sandbox = fixture_store();
    assert_eq!(
        sandbox.sh("PAA_STORE=new paa import export.paa --json").json()["new_observations"],
        OBSERVATIONS
    );
    // A function's identity is a hash of its IR, which differs between versions of LLVM.
    if crate::support::CLANG == "clang-22" {
        assert!(sandbox.speculates("PAA_POLICY=profile PAA_FEEDBACK=export.paa paa-cc -O2 -c main.c"));
    }
}

#[test]
fn a_version_1_dataset_and_run_open_whole() {
    let sandbox = crate::support::Sandbox::new();
    sandbox.copy_in("driver-tests/fixtures/research-v1");
    let summary = sandbox.sh("paa dataset show data --json").json();
    assert_eq!(
        [&summary["measured"], &summary["crashed"], &summary["parts"]["test"]["pointer_queries"]],
        [4, 1, 66]
    );
    assert!(sandbox.sh("paa dataset show data 1.c --ir").stdout_text().contains("@pair("));
    if cfg!(feature = "train") {
        let scored =
            sandbox.sh("paa eval data --runs runs --part validation --json").json()["models"][0].take();
        let [now, then] =
            [&scored["loss"], &scored["training"]["validation_loss"]].map(|loss| loss.as_f64().unwrap());
        assert!((now - then).abs() < 1e-4);
    }
}

/// The contents of a file of version 1, which must be the same once it is written as today's.
fn migrated<D: Document>(path: &Path) -> Value {
    let document = D::read(path).unwrap();
    assert_eq!([std::fs::read(path).unwrap()[4], document.encode()[4]], [1, D::VERSION as u8]);
    assert_eq!(json!(D::decode(&document.encode()).unwrap()), json!(document));
    json!(document)
}

#[test]
fn version_1_records_keep_every_field() {
    let sandbox = fixture_store();
    let store = sandbox.store();
    assert_eq!(
        migrated::<Activity>(&store.activity_path()),
        json!({
            "compiled": 3, "stood_aside": {"other_clang": 1, "pass_failed": 2},
            "bytes_since_upkeep": 16384, "untrained_observations": 0, "observations_at_training": 386, "time_of_training": 0, "branches_at_training": 0
        })
    );
    assert_eq!(
        migrated::<Failure>(&store.failure_path()),
        json!({
            "source": "/example/main.c", "message": "main: panic: PAA_TEST_FAULT asked for it"
        })
    );
    assert_eq!(
        migrated::<Compilers>(&store.compilers_path()),
        json!({
            "trials": [{"pair": 11812365902393780921u64, "works": false}]
        })
    );
    assert_eq!(
        migrated::<History>(&store.history_path()),
        json!({
            "generations": [{"generation": 1, "parent": 0, "time": 1798198191, "new_functions": 1,
            "on_new": {"before": 8.913659255149753e-10, "after": 5.118050871999458e-09},
            "on_held_out": null,
            "on_reference": {"before": 0.007603691425174475, "after": 0.00472779106348753}}]
        })
    );
}

/// `Activity` as a later release might have it.
#[derive(Serialize, Deserialize)]
struct LaterActivity {
    compiled: u64,
    stood_aside: BTreeMap<String, u64>,
    #[serde(default)]
    linked: u64,
}

impl Document for LaterActivity {
    const KIND: Kind = Activity::KIND;
    const VERSION: u32 = Activity::VERSION;
    const ENCODING: Encoding = Activity::ENCODING;
}

#[test]
fn a_field_and_a_reason_can_be_added_without_touching_another_kind() {
    let sandbox = fixture_store();
    let (store, list_others) = (
        Store::open(sandbox.path("store")),
        "find store -type f ! -name activity.paa -exec cksum {} + | sort",
    );
    let (others, compiled) = (sandbox.sh(list_others).stdout_text(), store.activity().unwrap().compiled);
    store.count_reason(Reason::Offloading).unwrap();

    let mut later = LaterActivity::read(&store.activity_path()).unwrap();
    assert_eq!((later.compiled, later.stood_aside["offloading"], later.linked), (compiled, 1, 0));
    later.linked = 7;
    later.stood_aside.insert("a_later_reason".into(), 3);
    store.write(&store.activity_path(), &later).unwrap();

    store.count_reason(Reason::Offloading).unwrap();
    assert_eq!(sandbox.status()["stood_aside"]["offloading"], 2);
    assert_eq!(LaterActivity::read(&store.activity_path()).unwrap().stood_aside["a_later_reason"], 3);
    assert!(store.damaged_files().is_empty());
    assert_eq!(sandbox.sh(list_others).stdout_text(), others);
}

#[test]
fn activity_stays_whole_when_its_encoding_shrinks() {
    let sandbox = fixture_store();
    let store = sandbox.store();
    for bytes in [u64::MAX, 0] {
        store.update_activity(|activity| activity.bytes_since_upkeep = bytes).unwrap();
        assert_eq!(store.activity().unwrap().bytes_since_upkeep, bytes);
    }
}

#[test]
fn a_released_model_of_schema_1_answers_refined_kinships_as_it_did_their_parent() {
    use paa_cc::{graph::features::Kinship, store::records::GraphRecord};
    let sandbox = fixture_store();
    let model = sandbox.store().model().unwrap();
    let mut graph = GraphRecord::read(&sandbox.store().graph_paths()[0]).unwrap().graph;
    let [unrelated, same_base, refined @ ..] =
        [Kinship::Unrelated, Kinship::SameBase, Kinship::Neighbours, Kinship::OwnField, Kinship::Distant]
            .map(|kinship| {
                graph.queries[0].kinship = kinship;
                model.predict(&graph)[0]
            });
    assert!(refined == [same_base; 3] && unrelated != same_base);
}

#[test]
fn counts_from_before_branch_counts_open_whole() {
    let sandbox = crate::support::Sandbox::new();
    sandbox.copy_in("driver-tests/fixtures/v2");
    // A folded run, one that is still in its run file, and an imported one.
    assert_eq!(sandbox.observations(), 3 * 153);
    assert!(sandbox.store().damaged_files().is_empty());
    assert_eq!(sandbox.sh("PAA_STORE=new paa import export.paa --json").json()["new_observations"], 153);
}

#[test]
fn a_model_of_schema_1_keeps_its_overlaps_and_answers_the_other_questions_with_their_rates() {
    let sandbox = fixture_store();
    sandbox.write("new.c", crate::support::BRIGHTEN);
    let answers = |store: &str, kind: &str| -> Vec<_> {
        let all = sandbox.sh(&format!("{store} paa predict new.c --sites --json -- -O2")).json();
        all.as_array().unwrap().iter().filter(|own| own["kind"] == kind).cloned().collect()
    };
    assert_ne!(answers("", "range"), answers("PAA_STORE=empty", "range"));
    assert!((answers("", "long")[0]["probability"].as_f64().unwrap() - 0.355).abs() < 1e-3);
}

#[test]
fn a_model_and_a_run_of_schema_3_answer_as_they_did() {
    let sandbox = crate::support::Sandbox::new();
    sandbox.copy_in("driver-tests/fixtures/schema-3");
    let (store, expected) = (sandbox.store(), sandbox.read("answers.json"));
    let graph = paa_cc::store::records::GraphRecord::read(&store.graph_paths()[0]).unwrap().graph;
    let run = paa_cc::research::experiment::run::Run::read(&sandbox.path("shipped.run")).unwrap();
    let expected: Vec<f32> = serde_json::from_slice(&expected).unwrap();
    for model in [store.model().unwrap(), run.model().unwrap()] {
        let found = model.predict(&graph);
        assert_eq!(found.len(), expected.len());
        for ((found, expected), query) in found.iter().zip(&expected).zip(&graph.queries) {
            // The retired hints now count at their mean.
            let tolerance = if query.question.is_about_overlap() { 1e-5 } else { 0.1 };
            assert!((found - expected).abs() < tolerance, "{found} for {expected}");
        }
    }
    assert!(store.damaged_files().is_empty() && store.units().count() == 1);
    assert!(sandbox.speculates("PAA_POLICY=always paa-cc -O2 -c main.c"));
    assert_eq!(sandbox.status()["model_generation"], 1);
}
