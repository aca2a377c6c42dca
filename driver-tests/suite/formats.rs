//! What a released version stored must open in every later one. Never regenerate these fixtures.

use crate::damage::fixture_store;
use crate::support::Run;

const OBSERVATIONS: u64 = 386;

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
