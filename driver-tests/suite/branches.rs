//! Branch counts, with `PAA_PGO=1`.

use crate::support::{FOR_ARM, ON_ARM, Run, Sandbox, in_repository};

const BUILD: &str = "paa-cc -O2 -Wall -Werror main.c -o main";
/// What LLVM is told for the least count that is hot.
const HOT: f64 = (1u64 << 36) as f64;

pub fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", std::fs::read(in_repository("driver-tests/programs/branchy.c")).unwrap());
    sandbox.write(".paa.yaml", "pgo: true\n");
    sandbox
}

pub fn profiled() -> Sandbox {
    let sandbox = sandbox();
    sandbox.sh(&format!("{BUILD}; ./main 1000000")).succeed();
    sandbox
}

/// How often LLVM is told that the function was called, in a build with these settings.
pub fn calls(sandbox: &Sandbox, settings: &str, function: &str) -> Option<u64> {
    calls_in(sandbox, settings, "main.c", function)
}

pub fn calls_in(sandbox: &Sandbox, settings: &str, arguments: &str, function: &str) -> Option<u64> {
    let module =
        sandbox.sh(&format!("{settings} paa-cc -O2 -Werror -S -emit-llvm {arguments} -o -")).stdout_text();
    let head =
        module.lines().find(|line| line.starts_with("define") && line.contains(&format!("@{function}(")))?;
    let node = head.split_once("!prof ")?.1.split(' ').next()?;
    let number_in = |node: &str| -> Option<f64> {
        let definition = module.lines().find(|line| line.starts_with(&format!("{node} = ")))?;
        definition.rsplit_once("i64 ")?.1.trim_end_matches('}').parse().ok()
    };
    let least_hot = number_in(module.split_once("!paa.levels = !{")?.1.split('}').next()?)?;
    Some((number_in(node)? / HOT * least_hot).round() as u64)
}

#[test]
fn one_run_gives_branch_counts_value_profiles_and_guards() {
    let sandbox = profiled();
    let expected = sandbox.sh("$CLANG -O2 main.c -o plain; ./plain 5000").stdout_text();
    for mode in ["auto", "use"] {
        let said = sandbox.sh(&format!("PAA_MODE={mode} {BUILD} -Rpass='paa|pgo'")).stderr_text();
        for remark in ["Promote indirect call to usual", "optimized memcpy", "loop speculated"] {
            assert!(said.contains(remark), "{mode}: {remark} in {said}");
        }
        assert_eq!(sandbox.holds_probes("main"), mode == "auto");
        assert_eq!(sandbox.sh("./main 5000").stdout_text(), expected);
    }
    sandbox.assert_pass_never_failed();
    assert_eq!(sandbox.loops_in("brighten")[0]["line"], 15);
}

#[test]
fn it_is_off_by_default_and_status_suggests_it() {
    let sandbox = profiled();
    assert_eq!(calls(&sandbox, "rm .paa.yaml; PAA_MODE=use", "brighten"), None);
    sandbox.write("main.c", "int main(int n, char **v) { while (n < 99999) n += *v[0] & 3 | 1; }");
    let said = sandbox.sh("paa-cc -O2 main.c -o main; ./main; paa status").stdout_text();
    assert!(said.contains("`make -B CC=paa-cc PAA_PGO=1`"), "{said}");
}

#[test]
fn status_keeps_the_setting_that_only_the_build_was_given() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", "volatile int n; int main() { while (n < 999999) n++; }");
    let advice_after = |action: &str| sandbox.sh(&format!("{action}; paa status")).stdout_text();
    let said = advice_after(&format!("PAA_PGO=1 {BUILD}"));
    assert!(said.contains("has not run yet"), "{said}");
    let said = advice_after("./main");
    assert!(said.contains("release with `make -B CC=paa-cc PAA_PGO=1 PAA_MODE=use`"), "{said}");
}

#[test]
fn an_inline_function_with_no_external_definition_links_when_optimised_for_size() {
    let sandbox = sandbox();
    let tests: String = (0..10).map(|bit| format!("if (x & 1 << {bit}) p[{bit}] += x;")).collect();
    let main = "int sums[10]; int main(int n, char **v) { add(n, sums); }";
    sandbox.write("main.c", format!("inline void add(int x, int *p) {{ {tests} }} {main}"));
    sandbox.sh("$CLANG -Os main.c -o plain && paa-cc -Os main.c -o main && ./main").succeed();
    assert!(sandbox.holds_probes("main"));
}

#[test]
fn runs_add_up_through_rebuilds_forks_and_kills_with_any_linker() {
    let sandbox = sandbox();
    sandbox.sh("paa-cc -O2 -c main.c; gcc main.o -o main; ./main 1000000; ./main 1000000 fork").succeed();
    assert_eq!(calls(&sandbox, "", "brighten"), Some(30_000));
    let killed = "./main 1000000 wait > out & until grep -q waiting out; do sleep 0.05; done; kill -9 $!; wait $! || true";
    sandbox.sh(&format!("{BUILD} -static; : > out; {killed}; ./main 300000 other")).succeed();
    assert_eq!(calls(&sandbox, "PAA_MODE=use", "brighten"), Some(43_000));
    assert_eq!(calls(&sandbox, "PAA_MODE=use", "other_way"), Some(300_000));
}

#[test]
fn a_help_run_makes_nothing_cold() {
    let sandbox = sandbox();
    sandbox.sh(&format!("{BUILD}; ./main")).succeed();
    assert_eq!(calls(&sandbox, "PAA_MODE=use", "work"), None);
    sandbox.sh("./main 1000000; ./main; ./main").succeed();
    assert_eq!(calls(&sandbox, "PAA_MODE=use", "brighten"), Some(10_000));
}

#[test]
fn an_edit_gives_no_warning_and_keeps_its_counts_until_there_are_new_ones() {
    let sandbox = profiled();
    sandbox
        .sh("sed -i 's/b->data\\[i\\] += 2;/if (b->data[i] == 7) puts(\"\"); else b->data[i] += 2;/' main.c")
        .succeed();
    assert_eq!(["brighten", "work"].map(|name| calls(&sandbox, "PAA_MODE=use", name)), [10_000, 1].map(Some));
    sandbox.sh(&format!("{BUILD}; ./main 200000")).succeed();
    assert_eq!(calls(&sandbox, "PAA_MODE=use", "brighten"), Some(2000));
}

#[test]
fn counts_travel_in_exports_without_names_and_stay_with_their_project() {
    let sandbox = profiled();
    let elsewhere = "mkdir -p far; cp main.c .paa.yaml far; cd far;";
    sandbox.sh(&format!("paa export all.paa; {elsewhere} {BUILD}; ./main 200000")).succeed();
    assert!(!sandbox.read("all.paa").windows(8).any(|bytes| bytes == b"brighten"));
    for (settings, expected) in [
        (String::new(), Some(10_000)),
        (elsewhere.to_owned(), Some(2000)),
        (format!("{elsewhere} PAA_STORE=$PWD/empty PAA_FEEDBACK=../all.paa"), Some(10_000)),
        (
            format!("{elsewhere} export PAA_STORE=$PWD/pooled; paa import ../all.paa ../all.paa >&2;"),
            Some(10_000),
        ),
        (format!("{elsewhere} paa reset >&2;"), Some(10_000)),
        ("paa reset >&2;".to_owned(), None),
    ] {
        assert_eq!(calls(&sandbox, &format!("{settings} PAA_MODE=use"), "brighten"), expected, "{settings}");
    }
}

#[test]
fn a_frozen_build_is_the_same_in_any_folder_and_a_cache_sees_the_setting() {
    let sandbox = profiled();
    let frozen = "export PAA_FEEDBACK=$PWD/all.paa PAA_STORE=$PWD/empty; paa-cc -O2 -c main.c";
    sandbox.sh(&format!("paa export all.paa; {frozen}; mkdir far; cp main.c far; cd far; paa-cc -O2 -c main.c; cmp main.o ../main.o")).succeed();
    let [on, off] =
        [1, 0].map(|pgo| sandbox.sh(&format!("PAA_PGO={pgo} paa-cc --paa-fingerprint")).stdout_text());
    assert_ne!(on, off);
    assert!(sandbox.sh("paa doctor").stdout_text().contains("ok     branches"));
}

#[test]
fn the_users_own_profile_wins_and_informs_the_cost_model() {
    let sandbox = profiled();
    let profdata = concat!("llvm-profdata-", env!("PAA_LLVM_MAJOR"));
    let own = |rounds: u32| {
        let script = format!(
            "rm -rf raw; paa-cc -O2 -fprofile-generate=raw main.c -o own; ./own {rounds}; {profdata} merge raw -o counts"
        );
        sandbox.sh(&script).succeed();
        sandbox
            .sh("PAA_MODE=use paa-cc -O2 -fprofile-use=counts -c main.c -Rpass='paa|pgo' -Rpass-missed=paa")
            .stderr_text()
    };
    let said = own(700_000);
    assert!(said.contains("with count 693000") && said.contains("should pass 100%"), "{said}");
    assert!(!own(0).contains("loop speculated"));
}

#[test]
fn excluded_functions_and_debug_builds_are_not_counted() {
    let sandbox = sandbox();
    sandbox
        .sh(&format!(
            "PAA_EXCLUDE=brighten {BUILD}; ./main 1000000; paa-cc -O0 main.c -o main; ./main 1000000"
        ))
        .succeed();
    assert_eq!(["brighten", "work"].map(|name| calls(&sandbox, "PAA_MODE=use", name)), [None, Some(1)]);
}

#[test]
fn counters_bring_no_fault_and_no_warning_and_stay_out_of_a_plain_loop() {
    let sandbox = sandbox();
    sandbox.copy_in("driver-tests/cases");
    sandbox.sh("paa-c++ -O2 probe_reads_freed_reference.cpp -o freed; ./freed").succeed();
    let said = sandbox.sh("paa-cc -O2 -Werror -Rpass=loop-vectorize -c vectorize_pragma.c").stderr_text();
    assert!(said.contains("vectorized loop"), "{said}");
    sandbox.write(
        "inlined.c",
        "static float big(float x) { for (int i = 0; i < 9; i++) x = x < 0 ? x * x + i : x / 3 - x * i; return x; }
         void all(float *p, int n) { _Pragma(\"clang loop vectorize(enable)\") for (int i = 0; i < n; i++) p[i] = big(p[i]); }",
    );
    sandbox.sh("$CLANG -O2 -Werror -c inlined.c; paa-cc -O2 -Werror -c inlined.c").succeed();
}

#[test]
fn link_time_optimisation_joins_objects_from_before_and_after_a_run_and_promotes_across_files() {
    for lto in ["-flto", "-flto=thin"] {
        let sandbox = sandbox();
        sandbox.write(
            "lib/step.c",
            "static int step(int x) { return x + 1; }
             int next(int x) { return x + 2; }
             int (*volatile steps[])(int) = {step, next};",
        );
        sandbox.write(
            "main.c",
            "extern int (*volatile steps[])(int);
             int main(void) { int x = 0; for (int i = 0; i < 300000; i++) x = steps[0](x), x = steps[1](x); return !x; }",
        );
        let link =
            format!("paa-cc -O2 {lto} -fuse-ld=lld *.o -o main -Wl,-mllvm,-pass-remarks=pgo 2>&1; ./main");
        let remake = |files: &str| sandbox.sh(&format!("paa-cc -O2 {lto} -c {files}; {link}")).stdout_text();
        for files in ["main.c lib/step.c", "lib/step.c", "main.c"] {
            remake(files);
        }
        // One with a profile of clang's own links with them too.
        sandbox.write("own.c", "int own(int x) { return x ? 3 : 4; }");
        sandbox.write("own.txt", ":ir\nelsewhere\n1\n1\n500\n");
        let profdata = concat!("llvm-profdata-", env!("PAA_LLVM_MAJOR"));
        sandbox
            .sh(&format!(
                "{profdata} merge own.txt -o counts; $CLANG -O2 {lto} -fprofile-use=counts -c own.c"
            ))
            .succeed();
        let said = remake("--paa-mode=use main.c lib/step.c");
        for target in ["step", "next"] {
            assert!(said.contains(&format!("Promote indirect call to {target}")), "{lto}: {said}");
        }
        sandbox.assert_pass_never_failed();
    }
}

#[test]
fn calls_are_promoted_whatever_the_alignment_and_with_debug_info_for_profiling() {
    for flag in ["-falign-functions=32", "-falign-functions=4096", "-fdebug-info-for-profiling"] {
        let sandbox = sandbox();
        let script = format!("{BUILD} {flag}; ./main 200000; PAA_MODE=use {BUILD} {flag} -Rpass=pgo");
        let said = sandbox.sh(&script).stderr_text();
        assert!(said.contains("Promote indirect call to usual"), "{flag}: {said}");
    }
}

#[test]
fn a_counted_function_is_as_aligned_as_the_compiler_believes() {
    let sandbox = sandbox();
    sandbox.write(
        "main.c",
        "static int plain(int x) { return x + 1; }
         __attribute__((aligned(64))) static int aligned(int x) { return x + 2; }
         int (*volatile seen[])(int) = {plain, aligned};
         int main(void) { return (long)plain % 32 != (long)seen[0] % 32 || (long)seen[1] % 64; }",
    );
    sandbox.sh(&format!("{BUILD}; ./main; {BUILD} {FOR_ARM}; {ON_ARM} ./main")).succeed();
}

#[test]
fn status_asks_for_a_rebuild_when_new_counts_would_change_the_release() {
    let sandbox = sandbox();
    let needs_rebuild_after = |action: &str| {
        sandbox.sh(action).succeed();
        sandbox.status()["project"]["worth_rebuilding"] != serde_json::json!([])
    };
    let release = "PAA_MODE=use paa-cc -O2 -c main.c";
    assert!(!needs_rebuild_after(&format!("{BUILD}; {release}")));
    assert!(needs_rebuild_after("./main 1000000"));
    assert!(!needs_rebuild_after(release));
    assert!(!needs_rebuild_after("./main 1000000"));
    assert!(needs_rebuild_after("./main 3000000 other"));
    assert!(sandbox.sh("paa status").stdout_text().contains("Next: rebuild"));
    assert!(!needs_rebuild_after(release));
}
