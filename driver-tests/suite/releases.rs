//! A release never holds probes unnoticed.

use crate::support::{Run, Sandbox, wait_until};
use std::os::unix::process::ExitStatusExt;

/// `shift.o` holds probes, and `use.o` does not.
fn with_a_stale_object(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/projects/shared");
    sandbox.sh(&format!("paa-cc -O2 -fPIC {flags} -c shift.c; PAA_MODE=use paa-cc -O2 -c use.c")).succeed();
    sandbox
}

#[test]
fn a_release_link_names_the_object_with_probes_and_the_fix() {
    let sandbox = with_a_stale_object("");
    sandbox.sh("ar rc libshift.a shift.o; echo use.o shift.o -o out > arguments").succeed();
    for (link, object) in [
        ("use.o shift.o -o out", "shift.o"),
        ("use.c shift.o -s -oout", "shift.o"),
        ("@arguments -fuse-ld=gold", "shift.o"),
        ("-shared shift.o -o out", "shift.o"),
        ("use.o shift.o -Wl,-o,out", "shift.o"),
        ("use.o -L. -lshift -o out", "libshift.a(shift.o)"),
        ("use.o libshift.a -fuse-ld=lld -o out", "libshift.a(shift.o)"),
    ] {
        let said = sandbox.sh(&format!("PAA_MODE=use paa-cc {link}")).failure_text();
        assert!(said.contains(&format!("{object} holds probes")) && said.contains("fix: "), "{link}: {said}");
        assert!(!said.contains("use.o") && !sandbox.path("out").exists(), "{link}: {said}");
    }
}

#[test]
fn bitcode_with_probes_is_refused_too() {
    let sandbox = with_a_stale_object("-flto");
    let said = sandbox.sh("PAA_MODE=use paa-cc -flto -fuse-ld=lld use.o shift.o").failure_text();
    assert!(said.contains("shift.o holds probes"), "{said}");
}

#[test]
fn ccache_in_its_default_settings_cannot_slip_probes_into_a_release() {
    let sandbox = Sandbox::new();
    let build = "ccache paa-cc -O2 -c main.c; ccache paa-cc main.o -o main";
    let said = sandbox.sh(&format!("{build}; export PAA_MODE=use; {build}")).failure_text();
    let fix = said.lines().find_map(|line| line.strip_prefix("  with ccache, first: ")).unwrap();
    sandbox.sh(&format!("{fix}; export PAA_MODE=use; {build}")).succeed();
    assert!(!sandbox.holds_probes("main"));
}

#[test]
fn every_other_link_goes_through_in_silence() {
    let sandbox = with_a_stale_object("");
    sandbox.sh("ar rc libshift.a shift.o; paa-cc -shared shift.o -o libshared.so").succeed();
    sandbox.write("named.c", "const char *name = \"data/counts.paa\"; int main(void) { return !*name; }");
    for link in [
        "PAA_MODE=use paa-cc named.c -o named",
        "paa-cc use.o shift.o",
        "PAA_MODE=off paa-cc use.o shift.o",
        "PAA_MODE=use paa-cc use.o shift.o -o /dev/null",
        "PAA_MODE=use paa-cc use.o shift.o -o conftest",
        "PAA_MODE=use paa-cc use.o ./libshared.so -o out",
        "PAA_MODE=use paa-cc main.c libshift.a -o member_not_taken",
        "PAA_MODE=use paa-cc main.c -Wl,-o,elsewhere -o a.out -### 2> /dev/null; test -e a.out",
    ] {
        assert_eq!(sandbox.sh(link).stderr_text(), "", "{link}");
    }
    let failed = |compiler: &str| sandbox.sh(&format!("PAA_MODE=use {compiler} use.o")).attempt();
    assert_eq!(failed("paa-cc"), failed("$CLANG"));
}

#[test]
fn a_signal_to_a_release_link_reaches_clang() {
    let sandbox = with_a_stale_object("");
    sandbox.write(
        "slow",
        "#!/bin/sh\necho $PPID > clang\nwhile kill -0 $PPID; do sleep .05; done 2> /dev/null\n",
    );
    let link = "chmod +x slow; PAA_MODE=use exec paa-cc --ld-path=$PWD/slow use.o";
    let mut wrapper = sandbox.sh(link).spawn().unwrap();
    let threads = || std::fs::read_dir(format!("/proc/{}/task", wrapper.id())).unwrap().count();
    wait_until("the link runs", || {
        sandbox.path("clang").metadata().is_ok_and(|own| own.len() > 0) && threads() > 1
    });
    sandbox.sh(&format!("kill -TERM {}", wrapper.id())).succeed();
    assert_eq!(wrapper.wait().unwrap().signal(), Some(15));
    sandbox.sh("test ! -e /proc/$(cat clang)").succeed();
}
