//! The network is in the loop.

use crate::support::{Run, Sandbox, wait_until};
use std::process::Stdio;

const BY_MODEL: &str = "PAA_POLICY=model PAA_MODE=use paa-cc -O2 -c main.c";

fn worst_probability(sandbox: &Sandbox) -> f64 {
    let answers = sandbox.sh("paa predict main.c --json -- -O2").json();
    let ranges = answers
        .as_array()
        .unwrap()
        .iter()
        .filter(|answer| answer["kind"] == "range" && answer["function"] == "brighten");
    ranges.map(|answer| answer["probability"].as_f64().unwrap()).reduce(f64::max).unwrap()
}

#[test]
fn retraining_flips_a_decision_and_can_be_undone() {
    let sandbox = Sandbox::new();
    let shipped = worst_probability(&sandbox);
    assert!(shipped < 0.3 && sandbox.speculates(BY_MODEL));
    sandbox.sh("paa-cc -O2 main.c -o main; ./main overlap").succeed();
    assert!(sandbox.speculates(BY_MODEL), "counts alone must not move this policy");

    let trained = sandbox.sh("paa train --json").json();
    let caught = |when: usize| trained["scores"]["on_overlaps"][when]["caught"].as_u64().unwrap();
    assert!(trained["promoted"] == true && caught(0) == 0 && caught(1) > 0, "{trained}");
    assert!(worst_probability(&sandbox) > 0.75 && !sandbox.speculates(BY_MODEL));
    assert_eq!(sandbox.sh("paa train --json").json()["new_functions"], 0);

    sandbox.sh("./main; paa train").succeed();
    assert!(sandbox.speculates(BY_MODEL));
    assert_eq!(sandbox.sh("paa train --list --json").json()["kept"], serde_json::json!([1, 2]));
    sandbox.sh("paa train --rollback 1").succeed();
    assert!(sandbox.status()["model_generation"] == 1 && !sandbox.speculates(BY_MODEL));
    sandbox.sh("paa train --rollback 0").succeed();
    assert_eq!(worst_probability(&sandbox), shipped);
    assert!(sandbox.sh("paa train --rollback 9").failure_text().contains("generation 9 is not kept"));
}

#[test]
fn a_compile_starts_a_detached_niced_trainer_that_holds_no_descriptor() {
    let sandbox = Sandbox::profiled();
    sandbox.sh("./main overlap; paa-cc -O2 -c main.c").succeed();
    // Upkeep comes first, so holding its lock keeps the process there to be looked at.
    let held = sandbox.store().lock_file("upkeep").unwrap();
    held.lock().unwrap();
    let started = || sandbox.sh("pgrep -f \"background $PAA_STORE .*--detache[d]\" || true").stdout_text();
    assert_eq!(started(), "", "PAA_AUTO_TRAIN=0 starts none");
    // This returns only once every holder of the pipes has closed them.
    sandbox
        .sh("for job in 1 2 3 4; do PAA_AUTO_TRAIN=1 paa-cc -O2 -c main.c -o $job.o 7>&1 & done; wait")
        .succeed();
    let describe = |pid: &str| sandbox.sh(&format!("ps -o ni=,sid= -p {pid}")).stdout_text();
    let pid = started().trim().parse::<u32>().expect("exactly one").to_string();
    wait_until("it has left the session", || describe(&pid).split_whitespace().eq(["19", &pid]));
    drop(held);
    wait_until("a model is promoted", || sandbox.status()["model_generation"] == 1);
}

#[test]
fn a_killed_trainer_leaves_the_last_good_model() {
    let sandbox = Sandbox::profiled();
    for milliseconds in [50, 400, 900, 1500] {
        let mut trainer = sandbox.command("paa").arg("train").stdout(Stdio::null()).spawn().unwrap();
        std::thread::sleep(std::time::Duration::from_millis(milliseconds));
        trainer.kill().unwrap();
        trainer.wait().unwrap();
        assert!(sandbox.store().damaged_files().is_empty());
    }
    sandbox.sh("paa train").succeed();
    assert!(sandbox.status()["model_generation"].as_u64().unwrap() >= 1);
}

#[test]
fn unoptimised_surveys_teach_pointer_pairs() {
    let sandbox = Sandbox::new();
    let probabilities = |rows: serde_json::Value| -> Vec<f64> {
        rows.as_array().unwrap().iter().map(|row| row["probability"].as_f64().unwrap()).collect()
    };
    sandbox
        .sh("PAA_SURVEY=1 paa-cc main.c -o main; ./main overlap; paa dataset build --store -o data")
        .succeed();
    let listing = "paa dataset show data \"$(realpath main.c)\" --json";
    let measured = probabilities(sandbox.sh(listing).json()["queries"].take());
    let worst_error = || {
        let predicted = probabilities(sandbox.sh("paa predict main.c --json").json());
        assert_eq!(predicted.len(), measured.len());
        predicted.iter().zip(&measured).map(|(guess, truth)| (guess - truth).abs()).fold(0.0, f64::max)
    };
    let before = worst_error();
    sandbox.sh("paa train").succeed();
    let after = worst_error();
    assert!(after < before / 2.0, "{before} became {after}");
}

#[test]
fn only_the_trainer_links_libtorch_and_nothing_links_llvm() {
    let sandbox = Sandbox::new();
    for program in ["paa", "paa-cc", "paa-cxx", "paa-pass", "paa-train"] {
        let needs =
            sandbox.sh(&format!("readelf -d \"$(command -v {program})\" | grep NEEDED")).stdout_text();
        assert!(
            needs.contains("torch") == (program == "paa-train") && !needs.contains("LLVM"),
            "{program}: {needs}"
        );
    }
}
