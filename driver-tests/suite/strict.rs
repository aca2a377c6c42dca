//! A profile that no longer fits is visible, and can fail the compile.

use crate::support::{BRIGHTEN, Run, Sandbox};

const STRICT: &str = "PAA_STRICT=1 PAA_MODE=use paa-cc -O2 -c main.c";

#[test]
fn an_edit_of_a_hot_loop_is_stale_until_it_has_run() {
    let sandbox = Sandbox::profiled();
    let stale_share = || sandbox.status()["project"]["stale_share"].as_f64().unwrap();
    sandbox.sh("paa export old.paa").succeed();
    sandbox.write(
        "main.c",
        format!("// A comment.\n{BRIGHTEN}\nvoid clear(char *p) {{ while (*p) *p++ = 0; }}"),
    );
    assert!(
        sandbox.speculates(STRICT)
            && sandbox.speculates(&STRICT.replace("-O2", "-O3"))
            && stale_share() == 0.0
    );

    sandbox.write("main.c", BRIGHTEN.replace("+= 2", "^= 3"));
    for feedback in ["", "PAA_STORE=empty PAA_FEEDBACK=old.paa"] {
        let said = sandbox.sh(&format!("{feedback} {STRICT}")).failure_text();
        assert!(
            said.contains("the profile of `brighten` is stale") && !sandbox.path("main.o").exists(),
            "{said}"
        );
    }
    let said = sandbox.sh("PAA_STRICT=1 paa-cc -O2 main.c -o main; paa status").stdout_text();
    assert!(said.contains("of the hot code has lost its profile: brighten") && stale_share() > 0.9, "{said}");
    assert!(sandbox.speculates(&format!("./main; {STRICT}")) && stale_share() == 0.0);
}

#[test]
fn feedback_that_is_missing_or_damaged_fails_a_strict_compile() {
    let sandbox = Sandbox::new();
    assert!(sandbox.sh(STRICT).failure_text().contains("the profile is missing"));
    sandbox.sh("paa-cc -O2 main.c; ./a.out; paa export good.paa; head -c 999 good.paa > cut.paa").succeed();
    for file in ["cut.paa", "absent.paa"] {
        assert!(sandbox.sh(&format!("PAA_FEEDBACK={file} {STRICT}")).failure_text().contains(file));
    }
    assert!(
        sandbox
            .sh(&format!("truncate -s 30 store/projects/*; {STRICT}"))
            .failure_text()
            .contains("is damaged")
    );
    sandbox
        .sh("PAA_STRICT=1 PAA_FEEDBACK=absent.paa paa-cc --version; PAA_MODE=use paa-cc -O2 -c main.c")
        .succeed();
}
