//! Counts follow code through edits.

use crate::branches::calls_in;
use crate::support::{BRIGHTEN, CLANG, Run, Sandbox};

const ADD_A_TEST: &str = "sed -i 's|/\\* EDIT \\*/|if (width > sizeof sum) abort();|' *.c";
const FROM_STORE_AND_EXPORT: [&str; 2] = ["PAA_MODE=use", "PAA_STORE=$PWD/empty PAA_FEEDBACK=old.paa"];

/// `fold` is called 500 times. It copies four bytes at a time, and calls `mixed` through a pointer.
fn profiled() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/programs/edits");
    sandbox.write(".paa.yaml", "pgo: true\n");
    sandbox.sh("paa-cc -O2 *.c; ./a.out > expected; paa export --project . old.paa").succeed();
    sandbox
}

#[test]
fn branch_counts_targets_and_sizes_follow_an_edit_a_new_name_and_a_move() {
    let rename = "sed -i 's/fold/reduce/; s/mixed/blend/g' *.c";
    let move_and_edit = format!("mv rows.c moved.c; {ADD_A_TEST}");
    let rename_and_edit = format!("{rename}; {ADD_A_TEST}");
    let new_signature = "sed -i 's/long n,/int n,/' *.c";
    for edit in [ADD_A_TEST, rename, "mv rows.c moved.c", &move_and_edit, &rename_and_edit, new_signature] {
        let sandbox = profiled();
        sandbox.sh(edit).succeed();
        let (function, target) = if edit.contains(rename) { ("reduce", "blend") } else { ("fold", "mixed") };
        let file = if sandbox.path("rows.c").exists() { "rows.c" } else { "moved.c" };
        for settings in FROM_STORE_AND_EXPORT {
            let build = format!("{settings} paa-cc -O2 -Werror -Rpass=pgo *.c; ./a.out | cmp - expected");
            let said = sandbox.sh(&build).stderr_text();
            for remark in [&format!("Promote indirect call to {target}"), "optimized memcpy"] {
                assert!(said.contains(remark), "{edit}; {settings}: no `{remark}` in {said}");
            }
            assert_eq!(calls_in(&sandbox, settings, file, function), Some(500), "{edit}; {settings}");
        }
        sandbox.assert_pass_never_failed();
    }
}

#[test]
fn a_file_with_no_local_function_keeps_its_counts_under_a_new_name() {
    let sandbox = profiled();
    sandbox
        .sh("sed -i 's/^static //' rows.c; paa-cc -O2 *.c; ./a.out; paa export old.paa; mv rows.c new.c")
        .succeed();
    for settings in FROM_STORE_AND_EXPORT {
        assert!(
            calls_in(&sandbox, &format!("PAA_STRICT=1 {settings}"), "new.c", "fold") >= Some(500),
            "{settings}"
        );
    }
}

#[test]
fn a_method_keeps_its_counts_under_a_new_signature() {
    let sandbox = profiled();
    sandbox
        .sh("cat rows.c main.c > all.cpp; sed -i 's/ fold(const/ reduce(const/; s/ fold(/ reduce(/' all.cpp")
        .succeed();
    sandbox.sh("paa-c++ -O2 all.cpp; ./a.out; paa export --project . old.paa").succeed();
    sandbox.sh(&format!("sed -i 's/size_t width/unsigned width/' all.cpp; {ADD_A_TEST}pp")).succeed();
    for settings in FROM_STORE_AND_EXPORT {
        let said = sandbox.sh(&format!("{settings} paa-c++ -O2 -Rpass=pgo -c all.cpp")).stderr_text();
        assert!(said.contains("Promote indirect call to _ZL5mixed"), "{settings}: {said}");
    }
}

#[test]
fn a_run_of_the_edited_code_replaces_carried_counts() {
    let sandbox = profiled();
    sandbox.sh(&format!("{ADD_A_TEST}; paa-cc -O2 *.c; ./a.out larger")).succeed();
    let said = sandbox.sh("PAA_MODE=use paa-cc -O2 -Rpass=pgo -c rows.c").stderr_text();
    assert!(said.contains("call to larger") && !said.contains("call to mixed"), "{said}");
}

#[test]
fn a_new_loop_in_a_function_with_carried_counts_is_not_cold() {
    let sandbox = profiled();
    let new_loop = "if (n < 99) for (long i = 0; i < 9 * n; i++) sum += rows[i] * 3;";
    sandbox.sh(&format!("sed -i 's|/\\* EDIT \\*/|{new_loop}|' rows.c")).succeed();
    let said = sandbox.sh("PAA_MODE=use paa-cc -O2 -Rpass='pgo|loop-vectorize' -c rows.c").stderr_text();
    assert!(said.contains("Promote indirect call") && said.contains("vectorized loop"), "{said}");
}

#[test]
fn a_guards_samples_follow_its_loop() {
    let edit_loop = "sed -i 's/+= 2/^= 3/' main.c";
    let rename = "sed -i 's/brighten/lighten/' main.c";
    for edit in
        [edit_loop, rename, &format!("{edit_loop}; {rename}"), &format!("{edit_loop}; mv main.c new.c")]
    {
        // With an argument, the guard fails.
        for (argument, is_guarded) in [("", true), ("overlap", false)] {
            let sandbox = Sandbox::new();
            sandbox
                .sh(&format!("paa-cc -O2 main.c; ./a.out {argument}; paa export old.paa; {edit}"))
                .succeed();
            for settings in FROM_STORE_AND_EXPORT {
                let compile =
                    format!("{settings} PAA_POLICY=profile paa-cc -O2 -c *.c -Rpass=paa -Rpass-missed=paa");
                let said = sandbox.sh(&compile).stderr_text();
                let expected = if is_guarded { "should pass 100%" } else { "overlap" };
                assert!(said.contains(expected), "{edit}; {settings}; {argument}: {said}");
            }
        }
    }
}

#[test]
fn a_loop_that_never_ran_is_not_cold_once_its_function_is_edited() {
    let sandbox = Sandbox::new();
    let second_loop = "+= 2;\n  if (b->length == 7) for (int i = 0; i < b->length; i++) b->data[i] *= 5;";
    sandbox.write("main.c", BRIGHTEN.replace("+= 2;", second_loop));
    let compile = "PAA_MODE=use paa-cc -O2 -c main.c -Rpass-missed=paa";
    assert!(sandbox.sh(&format!("paa-cc -O2 main.c; ./a.out; {compile}")).stderr_text().contains("cold"));
    let said = sandbox.sh(&format!("sed -i 's/== 7/> 7/' main.c; {compile}")).stderr_text();
    assert!(!said.contains("cold"), "{said}");
}

#[test]
fn status_and_report_give_the_shares_of_fresh_carried_and_predicted_work() {
    let sandbox = profiled();
    let shares_after = |action: &str| {
        sandbox.sh(&format!("{action}; PAA_MODE=use paa-cc -O2 -c *.c")).succeed();
        let (status, report) = (sandbox.status(), sandbox.sh("paa report --json").json());
        let names = ["fresh_share", "carried_share", "predicted_share"];
        assert!(names.iter().all(|name| status["project"][name] == report[name]));
        names.map(|name| status["project"][name].as_f64().unwrap())
    };
    assert_eq!(shares_after("true"), [1.0, 0.0, 0.0]);

    let [fresh, carried, predicted] = shares_after(ADD_A_TEST);
    assert!(fresh > 0.05 && carried > 0.5 && predicted < 0.01, "{fresh} {carried} {predicted}");
    for command in ["paa status", "paa report"] {
        let said = sandbox.sh(command).stdout_text();
        assert!(said.contains("% carried counts") && said.contains("run a typical workload again"), "{said}");
    }

    let [_, carried, predicted] = shares_after("sed -i '/for (long i/,/^  }/c sum = rand() / n;' rows.c");
    assert!(carried < 0.01 && predicted > 0.5, "{carried} {predicted}");
}

#[test]
fn the_branch_counts_of_release_0_6_open_whole_and_show_what_has_changed() {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/programs/edits");
    sandbox.copy_in("driver-tests/fixtures/branch-counts-0.6");
    sandbox.write(".paa.yaml", "pgo: true\nproject: example\n");
    let origins = sandbox.store().origins().unwrap();
    let functions = origins.0.iter().flat_map(|origin| origin.counts.branches.0.values());
    // One run is folded, and one is still in its run file.
    let calls: u64 = functions.flat_map(|own| &own.values[0]).flat_map(|site| site.values()).sum();
    assert!(calls == 2 * 500 * 4096 && sandbox.store().damaged_files().is_empty(), "{calls}");
    // The hashes of code differ between LLVM's versions.
    if CLANG == "clang-22" {
        assert_eq!(calls_in(&sandbox, "PAA_STRICT=1 PAA_MODE=use", "rows.c", "fold"), Some(1000));
        assert_eq!(calls_in(&sandbox, "PAA_STRICT=1 PAA_FEEDBACK=export.paa", "rows.c", "fold"), Some(500));
        let strict = format!("{ADD_A_TEST}; PAA_STRICT=1 PAA_FEEDBACK=export.paa paa-cc -O2 -c rows.c");
        assert!(sandbox.sh(&strict).failure_text().contains("`fold` is stale"));
    }
}

#[test]
fn odds_follow_code_that_moves_within_the_same_control_flow() {
    let two_ways = ["if (x < 99) common(); else rare();", "if (x >= 99) rare(); else common();"];
    let cases = [
        "switch (x / 99) { case 0: common(); break; case 1: rare(); break; case 5: never(); }",
        "switch (x / 99) { case 1: rare(); break; case 5: never(); break; case 0: common(); }",
    ];
    let step = |body| format!("void common(void), rare(void), never(void); void step(int x) {{ {body} }}");
    for [before, after] in [two_ways, cases] {
        let sandbox = Sandbox::new();
        sandbox.write(".paa.yaml", "pgo: true\n");
        sandbox.write("step.c", step(before));
        sandbox.write(
            "main.c",
            "void step(int); void common(void) {} void rare(void) {} void never(void) {}
             int main(void) { for (int i = 0; i < 300000; i++) step(i % 100); }",
        );
        sandbox.sh("paa-cc -O2 *.c; ./a.out; paa export old.paa").succeed();
        sandbox.write("step.c", step(after));
        for settings in FROM_STORE_AND_EXPORT {
            // The likeliest way is laid out first.
            let code = sandbox.sh(&format!("{settings} paa-cc -O2 -S step.c -o -")).stdout_text();
            assert!(code.find("common").unwrap() < code.find("rare").unwrap(), "{code}");
        }
    }
}

#[test]
fn a_frozen_build_of_edited_code_is_the_same_in_any_folder() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "first/main.c",
        "struct row { unsigned char *data; int length; };
         unsigned char data[4096]; struct row row = {data, 4096}, *volatile chosen = &row;
         int main(void) {
           for (int round = 0; round < 500; round++) {
             struct row *own = chosen;
             for (int i = 0; i < own->length; i++) own->data[i] += 2;
           }
         }",
    );
    sandbox.sh("cd first; paa-cc -O2 main.c; ./a.out; paa export ../old.paa").succeed();
    sandbox.sh("sed -i 's/+= 2/^= 3/' first/main.c; cp -r first second").succeed();
    for folder in ["first", "second"] {
        let compile = format!("cd {folder}; PAA_POLICY=profile PAA_FEEDBACK=../old.paa paa-cc -O2 -c main.c");
        assert!(sandbox.speculates(&compile), "{folder}");
    }
    sandbox.sh("cmp first/main.o second/main.o").succeed();
}

#[test]
fn a_run_replaces_the_counts_from_before_an_edit_of_operands_alone() {
    let main = "volatile int sink;
        __attribute__((noinline)) void step(int a, int b) { if (a < b) sink = 1; }
        int main(int n, char **v) { for (int i = 0; i < 100000 * n; i++) step(i, 9); }";
    for store in ["", "export PAA_STORE=$PWD/pooled; paa import old.paa >&2;"] {
        let sandbox = Sandbox::new();
        sandbox.write(".paa.yaml", "pgo: true\n");
        sandbox.write("main.c", main);
        sandbox
            .sh("paa-cc -O2 main.c; ./a.out; paa export old.paa; sed -i 's/a < b/b < a/' main.c")
            .succeed();
        let calls = || calls_in(&sandbox, &format!("{store} PAA_MODE=use"), "main.c", "step");
        assert_eq!(calls(), Some(100_000), "{store}");
        sandbox.sh(&format!("{store} paa-cc -O2 main.c; ./a.out twice")).succeed();
        assert_eq!(calls(), Some(200_000), "{store}");
    }
}

#[test]
fn branch_counts_are_still_carried_after_a_run_that_counted_none() {
    let sandbox = profiled();
    sandbox.sh(&format!("{ADD_A_TEST}; PAA_PGO=0 paa-cc -O2 *.c; ./a.out; paa export old.paa")).succeed();
    for settings in FROM_STORE_AND_EXPORT {
        assert_eq!(calls_in(&sandbox, settings, "rows.c", "fold"), Some(500), "{settings}");
    }
}

#[test]
fn an_import_is_carried_to_another_checkout_but_not_to_another_project() {
    let sandbox = profiled();
    sandbox.write(
        "other/rows.c",
        "unsigned fold(const char *cells, long count, unsigned long size, unsigned (*f)(unsigned, unsigned)) {
           unsigned hash = 5381;
           for (long k = 0; k < count; k++) {
             unsigned word = 0;
             __builtin_memcpy(&word, cells + k * size, size);
             hash = f(hash, word);
           }
           return hash ^ 1;
         }",
    );
    sandbox.sh(&format!("{ADD_A_TEST}; mkdir copy moved; cp rows.c copy; cp rows.c moved/new.c")).succeed();
    sandbox.sh("for folder in copy moved other; do cp .paa.yaml $folder; done").succeed();
    let settings = |folder| format!("cd {folder}; PAA_STORE=$PWD/../pooled PAA_MODE=use");
    sandbox.sh("PAA_STORE=$PWD/pooled paa import old.paa").succeed();
    let found = [("copy", "rows.c"), ("moved", "new.c"), ("other", "rows.c")]
        .map(|(folder, file)| calls_in(&sandbox, &settings(folder), file, "fold"));
    assert_eq!(found, [Some(500), Some(500), None]);

    let strict = |folder| sandbox.sh(&format!("{} PAA_STRICT=1 paa-cc -O2 -c rows.c", settings(folder)));
    assert!(strict("copy").failure_text().contains("`fold` is stale"));
    strict("other").succeed();
}
