//! Each project has its own counts and records.

use crate::support::{BRIGHTEN, Run, Sandbox};

const RELEASE: &str = "PAA_MODE=use paa-cc -O2 -c main.c";

/// The same source in two repositories. Its guard passes in `a`, and fails in `b`.
fn two_projects() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, argument) in [("a", ""), ("b", "overlap")] {
        sandbox.write(format!("{name}/main.c"), BRIGHTEN);
        sandbox
            .sh(&format!(
                "cd {name}; mkdir .git; paa-cc -O2 main.c -o main; ./main {argument}; ./main {argument}"
            ))
            .succeed();
    }
    sandbox
}

#[test]
fn a_projects_own_counts_decide() {
    let sandbox = two_projects();
    assert_eq!(["a", "b"].map(|name| sandbox.speculates(&format!("cd {name}; {RELEASE}"))), [true, false]);
    assert_eq!(
        ["a", "b"].map(|name| sandbox.sh(&format!("paa report {name}")).stdout_text().contains("warning")),
        [false, true]
    );
}

#[test]
fn another_projects_counts_stand_in_until_there_are_some() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir one two; cd one; paa-cc -O2 ../main.c; ./a.out overlap").succeed();
    assert!(!sandbox.speculates("cd two; paa-cc -O2 ../main.c"));
    assert!(sandbox.speculates("cd two; ./a.out; paa-cc -O2 ../main.c"));
}

#[test]
fn a_name_joins_folders_into_one_project() {
    let sandbox = Sandbox::new();
    sandbox
        .sh("export PAA_PROJECT=wheel; mkdir one two; cp main.c one; cd one; paa-cc -O2 main.c; ./a.out")
        .succeed();
    let entries = |name: &str| {
        sandbox.sh(&format!("cd two; PAA_PROJECT={name} paa report --json")).json()["loops"][0]["entries"]
            .as_u64()
    };
    assert_eq!(["wheel", "other"].map(entries), [Some(2000), None]);
}

#[test]
fn reset_forgets_one_project() {
    let sandbox = two_projects();
    let before = sandbox.observations();
    let forgotten = sandbox.sh("paa reset b --json").json();
    assert_eq!(forgotten["records"], 1);
    assert_eq!(sandbox.observations() + forgotten["observations"].as_u64().unwrap(), before);
    assert_eq!(
        ["a", "b"].map(|name| sandbox.sh(&format!("paa report {name} --json")).json()["sources"].take()),
        [1, 0]
    );
    assert!(sandbox.speculates(&format!("cd b; {RELEASE}")));
    assert!(sandbox.sh("paa reset absent").failure_text().contains("cannot read absent"));
}

#[test]
fn an_export_of_one_project_holds_no_other() {
    let sandbox = two_projects();
    sandbox.sh("paa export a.paa --project a; cd b; paa export ../b.paa --project").succeed();
    assert_eq!(
        ["a", "b"].map(|name| sandbox.speculates(&format!("PAA_FEEDBACK={name}.paa {RELEASE}"))),
        [true, false]
    );
}

#[test]
fn a_debug_build_does_not_hide_the_release() {
    let sandbox = Sandbox::profiled();
    sandbox.sh("mkdir debug; paa-cc -O0 -c main.c; cd debug; paa-cc -Og -g -c ../main.c").succeed();
    let rows = sandbox.loops_in("brighten");
    assert_eq!((rows.len(), &rows[0]["entries"], &rows[0]["speculated"]), (1, &2000.into(), &true.into()));
}

#[test]
fn the_fingerprint_follows_this_project_and_its_store() {
    let sandbox = two_projects();
    let after = |action: &str| {
        sandbox.sh(&format!("({action}) > /dev/null; cd a; paa-cc --paa-fingerprint")).stdout_text()
    };
    let first = after("true");
    assert_eq!(after("b/main; paa status"), first);
    assert_ne!(after("a/main"), first);
    assert_ne!(after("rm -r store"), after("rm -r store"));
}

#[test]
fn what_is_excluded_gets_neither_guards_nor_probes() {
    let sandbox = Sandbox::new();
    sandbox.write("vendor/main.c", BRIGHTEN.replace("noinline", "always_inline"));
    for patterns in ["main.c", "vendor/", "other.c,vendor/*.c"] {
        sandbox.sh(&format!("PAA_EXCLUDE='{patterns}' paa-cc -O2 -c vendor/main.c; $CLANG -O2 -c vendor/main.c -o plain; cmp plain main.o")).succeed();
    }
    assert!(sandbox.speculates("PAA_POLICY=always PAA_EXCLUDE=ain.c,vendor paa-cc -O2 -c vendor/main.c"));
    sandbox.write(".paa.yaml", "exclude:\n  - other.c\n  - bright*\n");
    assert!(!sandbox.speculates("PAA_POLICY=always paa-cc -O2 -c vendor/main.c"));
    assert!(sandbox.loops_in("").iter().all(|row| row["line"] != 5));
}
