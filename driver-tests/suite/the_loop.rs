//! Build, run, build again.

use crate::support::{BRIGHTEN, Run, Sandbox};
use std::os::unix::fs::PermissionsExt;

const BY_PROFILE: &str = "PAA_POLICY=profile PAA_MODE=use paa-cc -O2 -c main.c";

#[test]
fn a_run_turns_speculation_on_and_the_result_stays() {
    let sandbox = Sandbox::new();
    assert!(!sandbox.speculates(BY_PROFILE));
    let expected = sandbox.sh("$CLANG -O2 main.c -o main; ./main; ./main overlap").stdout_text();
    let first = sandbox.sh("paa-cc -O2 main.c -o main; ./main").succeed();
    assert!(first.stderr.is_empty() && sandbox.observations() > 0);
    assert!(sandbox.speculates(BY_PROFILE));
    assert_eq!(sandbox.sh("paa-cc main.o -o main; ./main; ./main overlap").stdout_text(), expected);
    assert_eq!(sandbox.path("store").metadata().unwrap().permissions().mode() & 0o777, 0o700);
}

#[test]
fn the_copy_is_really_vectorised() {
    let sandbox = Sandbox::profiled();
    let remarks =
        |compiler: &str| sandbox.sh(&format!("{compiler} -O2 -c main.c -Rpass=loop-vectorize")).stderr_text();
    assert!(!remarks("$CLANG").contains("main.c:5:"));
    assert!(remarks("paa-cc").contains("main.c:5:3: remark: vectorized loop"));
}

#[test]
fn a_ring_buffer_is_vectorised_for_runs_that_do_not_wrap() {
    let sandbox = Sandbox::new();
    sandbox.copy_in("bench/cases");
    let vectorises = |compiler: &str| {
        let remarks =
            sandbox.sh(&format!("{compiler} -O2 -c ring_buffer.c -Rpass=loop-vectorize")).stderr_text();
        remarks.contains("ring_buffer.c:7:3: remark: vectorized loop")
    };
    assert_eq!(["$CLANG", "PAA_MODE=use paa-cc"].map(vectorises), [false, true]);
}

#[test]
fn a_cell_that_is_stored_to_only_sometimes_does_not_split_its_loop() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "hash.c",
        "struct table { unsigned at; unsigned char *keys; unsigned short *heads; unsigned hash, left; };
         void insert(struct table *t, unsigned last) {
           do if (++t->at <= last) t->heads[t->hash = (t->hash << 5 ^ t->keys[t->at]) & 1023] = t->at;
           while (--t->left);
         }",
    );
    assert!(sandbox.speculates("PAA_MODE=use PAA_POLICY=always paa-cc -O2 -S hash.c"));
    let assembly = String::from_utf8_lossy(&sandbox.read("hash.s")).into_owned();
    assert!(assembly.contains("Depth=1") && !assembly.contains("Depth=2"), "{assembly}");
}

#[test]
fn the_shipped_model_speculates_with_no_store() {
    let sandbox = Sandbox::new();
    assert!(sandbox.speculates("PAA_MODE=use paa-cc -O2 -c main.c"));
    assert!(!sandbox.path("store").exists());
}

#[test]
fn off_and_an_idle_use_give_clangs_bytes() {
    let sandbox = Sandbox::new();
    sandbox.sh("paa-cc -O2 main.c -o main; ./main overlap").succeed();
    for flags in ["-O0", "-O2", "-O3 -g -fPIC", "-Os", "-O2 -flto", "-O2 -flto=thin", "-O2 -S -emit-llvm"] {
        sandbox.sh(&format!("$CLANG {flags} -c main.c -o plain -w")).succeed();
        for mode in ["off", "use"] {
            let compiled = sandbox.status()["compiled"].as_u64().unwrap();
            sandbox
                .sh(&format!(
                    "PAA_MODE={mode} PAA_POLICY=profile paa-cc {flags} -c main.c -o ours -w; cmp plain ours"
                ))
                .succeed();
            assert_eq!(sandbox.status()["compiled"], compiled + u64::from(mode == "use"));
        }
    }
}

#[test]
fn a_profile_survives_another_folder_comments_and_debug_info() {
    let sandbox = Sandbox::new();
    let source =
        BRIGHTEN.replace("  for (int i", "  if (!b) printf(\"%s:%d\", __FILE__, __LINE__);\n  for (int i");
    sandbox.write("main.c", &source);
    sandbox.write("elsewhere/renamed.c", format!("// A new comment.\n\n{source}"));
    sandbox.sh("paa-cc -O2 main.c -o main; ./main").succeed();
    assert!(sandbox.speculates("cd elsewhere; PAA_POLICY=profile paa-cc -O2 -g -c renamed.c"));
}

#[test]
fn the_model_answers_for_a_new_function() {
    let sandbox = Sandbox::new();
    sandbox.sh("paa-cc -O2 main.c -o main; ./main overlap").succeed();
    assert!(!sandbox.speculates("paa-cc -O2 -c main.c"));
    let darken = "void darken(struct bytes *b) { for (int i = 0; i < b->length; i++) b->data[i] -= 3; }";
    sandbox.write("main.c", format!("{BRIGHTEN}{darken}"));
    assert!(!sandbox.speculates(BY_PROFILE));
    assert!(sandbox.speculates("paa-cc -O2 -c main.c"));
}

#[test]
fn decisions_settle_and_follow_the_workload() {
    let sandbox = Sandbox::profiled();
    let round = |argument: &str| {
        let speculated = sandbox.speculates("paa-cc -O2 main.c -o main");
        sandbox.sh(&format!("for run in 1 2 3 4 5 6; do ./main {argument}; done")).succeed();
        speculated
    };
    assert_eq!(["", "", "overlap"].map(round), [true; 3]);
    assert_eq!(["overlap"; 4].map(round)[2..], [false; 2]);
    assert_eq!([""; 3].map(round)[1..], [true; 2]);
}

#[test]
fn a_loop_that_never_ran_is_left_alone_and_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        BRIGHTEN.replace("    brighten(", "    if (argc > 5) brighten(").replace("2000", "2000000"),
    );
    assert!(sandbox.speculates("paa-cc -O2 main.c -o main"));
    let remarks = sandbox.sh("./main; paa-cc -O2 -c main.c -Rpass-missed=paa").stderr_text();
    assert!(remarks.contains("main.c:5:3: remark: loop left alone: it is cold"), "{remarks}");
}

#[test]
fn size_is_not_traded_where_the_user_asked_for_small_code() {
    let sandbox = Sandbox::profiled();
    sandbox.write("optnone.c", BRIGHTEN.replace("noinline", "noinline, optnone"));
    for source in ["-Os main.c", "-Oz main.c", "-O2 optnone.c"] {
        sandbox.sh(&format!("$CLANG -c {source} -o plain; PAA_MODE=use PAA_POLICY=always paa-cc -c {source} -o ours; cmp plain ours")).succeed();
    }
}

#[test]
fn collect_counts_every_event_and_does_not_speculate() {
    let sandbox = Sandbox::new();
    assert!(!sandbox.speculates("PAA_MODE=collect PAA_POLICY=always paa-cc -O2 main.c -o main"));
    sandbox.sh("./main; ./main overlap").succeed();
    let row = &sandbox.loops_in("brighten")[0];
    assert_eq!(
        (&row["samples"], &row["entries"], &row["guard_pass_rate"], &row["mean_iterations"]),
        (&4000.into(), &4000.into(), &0.5.into(), &201.0.into())
    );
}

/// The tallies of the pairs of pointers that a function reads through.
fn pointer_tallies(sandbox: &Sandbox, name: &str) -> Vec<(u32, u32)> {
    let store = sandbox.store();
    let function =
        store.units().flat_map(|unit| unit.functions).find(|function| function.name == name).unwrap();
    let graph = store.graph(function.id, paa_cc::graph::QueryKind::Pointer).unwrap().unwrap();
    let tallies = paa_cc::model::labels::tallies(function.id, &graph, &store.origins().unwrap().total());
    tallies.iter().map(|tally| (tally.overlapped, tally.samples)).collect()
}

#[test]
fn pointer_pairs_are_counted_within_one_activation() {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/programs");
    sandbox.sh("PAA_MODE=collect paa-cc -O0 pointer_pairs.c -o pairs; ./pairs").succeed();
    assert_eq!(pointer_tallies(&sandbox, "quarter")[0], (25, 100));
    assert_eq!(pointer_tallies(&sandbox, "descend")[0], (0, 5));

    sandbox.sh("rm -r store; PAA_SURVEY=1 paa-cc -O0 pointer_pairs.c -o pairs; ./pairs").succeed();
    assert_eq!(pointer_tallies(&sandbox, "quarter"), [(25, 100)]);
}

#[test]
fn a_debug_build_is_clangs() {
    for flags in ["-O0", "-O0 -g"] {
        let build =
            format!("$CLANG {flags} -c main.c -o plain.o; paa-cc {flags} -c main.c; cmp plain.o main.o");
        Sandbox::new().sh(&build).succeed();
    }
}

#[test]
fn predict_answers_both_kinds_of_query() {
    let sandbox = Sandbox::new();
    let answers = sandbox.sh("paa predict main.c --json -- -O2").json();
    for kind in ["range", "pointer"] {
        let answer = answers
            .as_array()
            .unwrap()
            .iter()
            .find(|answer| answer["kind"] == kind && answer["function"] == "brighten")
            .unwrap();
        assert!((0.0..=1.0).contains(&answer["probability"].as_f64().unwrap()));
    }
    assert!(sandbox.sh("paa predict absent.c").failure_text().contains("absent.c is not a file"));
    assert!(
        sandbox
            .sh("echo 'int x = ;' > bad.c; paa predict bad.c")
            .failure_text()
            .contains("expected expression")
    );
}

#[test]
fn a_failure_of_the_pass_leaves_the_function_as_it_was() {
    for fault in ["panic", "invalid"] {
        let sandbox = Sandbox::profiled();
        let expected = sandbox.sh("$CLANG -O2 main.c -o main; ./main").stdout_text();
        for mode in ["use", "auto"] {
            let output = sandbox.sh(&format!("PAA_TEST_FAULT={fault} PAA_MODE={mode} paa-cc -O2 -g main.c -o main -Rpass=loop-vectorize; ./main")).succeed();
            assert_eq!(
                (String::from_utf8(output.stdout).unwrap(), output.stderr),
                (expected.clone(), Vec::new())
            );
        }
        assert!(sandbox.status()["stood_aside"]["pass_failed"].as_u64().unwrap() >= 2);
        assert!(
            String::from_utf8_lossy(&sandbox.sh("paa doctor").attempt().stdout)
                .contains("left the code as it was")
        );
    }
}

#[test]
fn an_oversized_loop_is_skipped_with_a_remark() {
    let sandbox = Sandbox::new();
    let body: String = (0..300).map(|index| format!("b->data[i + {index}] += 2;")).collect();
    sandbox.write("main.c", BRIGHTEN.replace("b->data[i] += 2;", &format!("{{ {body} }}")));
    assert!(
        sandbox
            .sh("paa-cc -O2 -c main.c -Rpass-missed=paa")
            .stderr_text()
            .contains("exceeds the limit of 2000 instructions or 256 accesses")
    );
}

#[test]
fn a_failure_in_the_module_is_recorded_and_harms_nothing() {
    let sandbox = Sandbox::new();
    let output = |compiler: &str| sandbox.sh(&format!("{compiler} -O2 main.c; ./a.out")).succeed();
    assert_eq!(output("PAA_TEST_FAULT=module paa-cc"), output("$CLANG"));
    let said = sandbox.sh("PAA_CLANG=/bin/false paa doctor").failure_text();
    assert!(said.contains("it failed in") && said.contains("PAA_TEST_FAULT asked for it"), "{said}");
}

#[test]
fn a_deep_nest_is_guarded_only_near_its_middle_and_says_so() {
    let sandbox = Sandbox::new();
    let loops: String =
        (0..12).map(|at| format!("for (int i{at} = 0; i{at} < b[{at}].n; i{at}++)\n")).collect();
    sandbox.write(
        "deep.c",
        format!("struct b {{ int n; char *d; }}; void f(struct b *b) {{ {loops} b->d[i11 + i0]++; }}"),
    );
    let remarks =
        sandbox.sh("PAA_POLICY=always paa-cc -O2 -c deep.c -Rpass=paa -Rpass-missed=paa").stderr_text();
    assert!(
        remarks.contains("exceeds the limit of 8 nested loops") && remarks.contains("loop speculated"),
        "{remarks}"
    );
}
