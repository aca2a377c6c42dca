//! Branch counts stay with the code that made them.

use crate::branches::{calls, calls_in, profiled, sandbox};
use crate::support::{CLANG, Run, Sandbox};

/// Calls `process`, and through it `helper`, as often as `CALLS` says.
const MAIN: &str = "void process(int); int main(void) { for (int i = 0; i < CALLS; i++) process(i); }";

fn util(entry: &str, operator: &str) -> String {
    format!(
        "static volatile int sink;
         __attribute__((noinline)) static void helper(int x) {{ sink = sink {operator} x; }}
         void {entry}(int x) {{ helper(x); sink = 0; }}"
    )
}

#[test]
fn another_projects_names_lend_nothing_but_its_code_does() {
    let sandbox = Sandbox::new();
    sandbox.write("first/main.c", MAIN);
    for (folder, operator) in [("first", "+"), ("copy", "+"), ("unrelated", "* 1.5f / (x | 1) -")] {
        sandbox.write(format!("{folder}/util.c"), util("process", operator));
    }
    sandbox.sh("cd first; PAA_PGO=1 paa-cc -O2 -DCALLS=200000 *.c; ./a.out; paa export ../all.paa").succeed();
    for source in ["", "PAA_FEEDBACK=../all.paa", "export PAA_STORE=$PWD/pooled; paa import ../all.paa >&2;"]
    {
        let found = ["copy", "unrelated"].map(|folder| {
            calls_in(
                &sandbox,
                &format!("cd {folder}; {source} PAA_PGO=1 PAA_MODE=use"),
                "-g $PWD/util.c",
                "helper",
            )
        });
        assert_eq!(found, [Some(200_000), None], "{source}");
    }
}

#[test]
fn files_of_one_name_keep_their_own_counts_even_in_an_export() {
    let sandbox = sandbox();
    sandbox.write("audio/util.c", util("play", "+"));
    sandbox.write("video/util.c", util("show", "+"));
    sandbox.write(
        "main.c",
        "void play(int), show(int); int main(void) { for (int i = 0; i < 100000; i++) play(i), show(i), show(i); }",
    );
    sandbox
        .sh("paa-cc -O2 main.c */util.c; ./a.out; paa export all.paa; mkdir far; cp -r audio video far")
        .succeed();
    for settings in ["PAA_MODE=use", "cd far; PAA_FEEDBACK=../all.paa"] {
        let found = ["audio/util.c", "video/util.c"].map(|file| calls_in(&sandbox, settings, file, "helper"));
        assert_eq!(found, [Some(100_000), Some(200_000)], "{settings}");
    }
}

#[test]
fn one_source_keeps_the_counts_of_each_set_of_macros() {
    let sandbox = sandbox();
    let body = "\n#if CALLS > 300000\n if (x == -1) sink = 7;\n#endif\n";
    sandbox.write("main.c", format!("static volatile int sink; __attribute__((noinline)) void process(int x) {{ sink = x; {body} }} {MAIN}"));
    let all = [200_000, 300_000, 400_000];
    for count in all {
        sandbox.sh(&format!("paa-cc -O2 -D CALLS={count} '-DBUILT=\"today\"' main.c; ./a.out")).succeed();
    }
    let found =
        all.map(|count| calls_in(&sandbox, "PAA_MODE=use", &format!("-DCALLS={count} main.c"), "process"));
    assert_eq!(found, all.map(Some));
}

#[test]
fn other_flags_and_moved_lines_keep_the_counts_of_an_export() {
    let sandbox = profiled();
    sandbox.sh("paa export all.paa; sed -i '1i // A new line.' main.c").succeed();
    let found = calls_in(&sandbox, "PAA_FEEDBACK=all.paa", "-g -fPIC -DNDEBUG main.c", "brighten");
    assert_eq!(found, Some(10_000));
}

#[test]
fn the_branch_counts_of_release_0_5_open_whole_and_guide_a_build() {
    let sandbox = sandbox();
    sandbox.copy_in("driver-tests/fixtures/branch-counts-0.5");
    let origins = sandbox.store().origins().unwrap();
    let functions = origins.0.iter().flat_map(|origin| origin.counts.branches.0.values());
    // A folded run, one that is still in its run file, and an imported one. Each round calls through a pointer.
    assert_eq!(functions.flat_map(|own| &own.values[0]).flat_map(|site| site.values()).sum::<u64>(), 700_000);
    assert!(sandbox.store().damaged_files().is_empty());
    // LLVM's hash of the control flow differs between its versions.
    if CLANG == "clang-22" {
        assert_eq!(calls(&sandbox, "PAA_PROJECT=example PAA_MODE=use", "brighten"), Some(7000));
        assert_eq!(calls(&sandbox, "PAA_FEEDBACK=export.paa", "brighten"), Some(2000));
    }
}
