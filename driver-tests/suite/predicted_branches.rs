//! The network gives odds to the branches that have no counts.

use crate::support::{Run, Sandbox};
use paa_cc::model::Model;
use paa_cc::model::branches::BranchReadout;

/// In `scan`, a cell is nearly never `dirty` and nearly always `live`. LLVM would guess both alike.
const CELLS: &str = r#"#include <stdio.h>
struct cell { int dirty, live; };
__attribute__((noinline)) void flush(void) { __asm__ volatile(""); }
__attribute__((noinline)) void visit(void) { __asm__ volatile(""); }
__attribute__((noinline)) void scan(struct cell *c) { if (c->dirty) flush(); if (c->live) visit(); }
int main(void) {
  for (int i = 0; i < 200000; i++) { struct cell c = {i % 100 == 0, i % 100 != 1}; scan(&c); }
}
"#;
const NEW_FUNCTIONS: &str = "
int tidy(struct cell *c, int n) { n = n * n / 7; if (c[n].dirty) flush(); return n; }
int walk(struct cell *c, int n) { n = n * n / 9; if (c[n].live) visit(); return n; }
";

fn profiled() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", CELLS);
    sandbox.write(".paa.yaml", "pgo: true\n");
    sandbox.sh("paa-cc -O2 main.c; ./a.out").succeed();
    sandbox
}

/// As if retrained, without the trainer. These weights answer with LLVM's estimate.
fn give_other_weights(sandbox: &Sandbox) {
    let model = Model { generation: 1, branches: BranchReadout::untrained(), ..Model::shipped().unwrap() };
    sandbox.store().make_current(&model).unwrap();
}

/// How likely the function's only branch is to make its call, if it has weights.
fn chance_of_call(sandbox: &Sandbox, settings: &str, function: &str) -> Option<f64> {
    let code =
        sandbox.sh(&format!("PAA_MODE=use {settings} paa-cc -O2 -S -emit-llvm main.c -o -")).stdout_text();
    assert!(!code.contains("paa.ways"));
    let mut body = code.lines().skip_while(|line| !line.contains(&format!("@{function}(")));
    let name = body.find(|line| line.contains("br i1")).unwrap().split_once("!prof ")?.1;
    let node = code.lines().find(|line| line.starts_with(&format!("{name} = "))).unwrap();
    let weights: Vec<f64> = node
        .split("i32 ")
        .skip(1)
        .map(|own| own.trim_end_matches([',', ' ', '}']).parse().unwrap())
        .collect();
    // The test is whether the field is zero.
    Some(weights[1] / (weights[0] + weights[1]))
}

#[test]
fn new_functions_get_odds_unless_they_are_excluded_or_only_counts_are_wanted() {
    let sandbox = profiled();
    sandbox.write("main.c", format!("{CELLS}{NEW_FUNCTIONS}"));
    sandbox.store().make_current(&Model { generation: 1, ..Model::shipped().unwrap() }).unwrap();
    assert_eq!(chance_of_call(&sandbox, "", "tidy"), None, "no branch has been trained on");
    give_other_weights(&sandbox);
    assert!(chance_of_call(&sandbox, "", "tidy").is_some_and(|chance| (0.05..0.95).contains(&chance)));
    for settings in ["PAA_EXCLUDE=tidy", "PAA_POLICY=profile", "PAA_PGO=0", "PAA_STORE=$PWD/empty"] {
        assert_eq!(chance_of_call(&sandbox, settings, "tidy"), None, "{settings}");
    }
    sandbox.assert_pass_never_failed();
}

#[cfg(feature = "train")]
#[test]
fn retraining_teaches_what_a_field_means_in_code_that_is_written_later() {
    let sandbox = profiled();
    let said = sandbox.sh("paa train").stdout_text();
    assert!(said.contains("the branch counts") && said.contains("on counted branches"), "{said}");
    assert_eq!(sandbox.sh("paa train --json").json()["promoted"], false);
    sandbox.sh("paa export trained.paa").succeed();
    sandbox.write("main.c", format!("{CELLS}{NEW_FUNCTIONS}"));
    let gap = |settings: &str| {
        let [dirty, live] = ["tidy", "walk"].map(|own| chance_of_call(&sandbox, settings, own).unwrap());
        live - dirty
    };
    let [from_store, frozen] = ["", "PAA_STORE=$PWD/empty PAA_FEEDBACK=trained.paa"].map(gap);
    assert!(from_store > 0.3 && frozen == from_store, "{from_store} {frozen}");
    sandbox.sh("paa train --rollback 0").succeed();
    assert_eq!(chance_of_call(&sandbox, "", "tidy"), None);
}

#[test]
fn a_new_branch_gets_odds_beside_carried_counts() {
    let sandbox = profiled();
    give_other_weights(&sandbox);
    sandbox.write(
        "main.c",
        CELLS
            .replace("{ if (c->dirty)", "{ if (c[1].live & 9) puts(0); if (c->dirty)")
            .replace("struct cell c = {", "struct cell c[2] = {")
            .replace("&c)", "c)"),
    );
    assert_eq!(chance_of_call(&sandbox, "PAA_POLICY=profile", "scan"), None);
    assert!(chance_of_call(&sandbox, "", "scan").is_some());
    assert_eq!(
        crate::branches::calls_in(&sandbox, "PAA_MODE=use", "main.c", "scan")
            .map(|calls| calls.abs_diff(200_000) < 2000),
        Some(true)
    );
}

#[cfg(feature = "train")]
#[test]
fn what_was_learnt_of_short_loops_costs_another_loop_neither_inlining_nor_vectors() {
    let sandbox = Sandbox::new();
    sandbox.write("short_jobs.c", include_str!("../programs/short_jobs.c"));
    sandbox.sh("export PAA_PGO=1; paa-cc -O2 short_jobs.c; ./a.out; paa train").succeed();
    let remarks = |compiler: &str| {
        let said = sandbox
            .sh(&format!("{compiler} -O2 -c short_jobs.c -Rpass='inline|loop-vectorize'"))
            .stderr_text();
        ["'step' inlined into 'never_run'", "short_jobs.c:22:17: remark: vectorized"]
            .map(|remark| said.contains(remark))
    };
    assert_eq!(sandbox.status()["model_generation"], 1);
    assert_eq!(remarks("PAA_PGO=1 PAA_MODE=use paa-cc"), remarks("$CLANG"));
    assert_eq!(remarks("$CLANG"), [true; 2]);
}
