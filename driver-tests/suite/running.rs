//! An instrumented program behaves as clang's does, and loses no count.

use crate::privileges::{is_root, skip};
use crate::support::{Run, Sandbox};
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

/// `exact` counts every event; `sampled` is the default build.
fn built() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/programs");
    sandbox.copy_in("driver-tests/projects/shared");
    sandbox.sh("$CLANG -O2 rough.c -lm -o plain; paa-cc -O2 rough.c -lm -o sampled; PAA_MODE=collect paa-cc -O2 rough.c -lm -o exact").succeed();
    sandbox
}

fn samples(sandbox: &Sandbox) -> u64 {
    sandbox.loops_in("shift")[0]["samples"].as_u64().unwrap()
}

#[test]
fn every_event_counts_once_however_the_program_lives_and_dies() {
    let sandbox = built();
    for (how, events) in [
        ("fork", 500),
        ("threads", 80_100),
        ("exec", 200),
        ("_exit", 100),
        ("abort", 100),
        ("kill", 100),
        ("hide", 200),
        ("sandbox", 200),
    ] {
        let run = |program: &str| sandbox.command(sandbox.path(program)).arg(how).attempt();
        let (expected, before) = (run("plain"), samples(&sandbox));
        assert_eq!(run("exact"), expected, "{how}");
        assert_eq!(samples(&sandbox) - before, events, "{how}");
        assert_eq!(run("sampled"), expected, "{how}");
    }
}

#[test]
fn sampling_estimates_the_true_count_from_few_samples() {
    let sandbox = built();
    sandbox.sh("./sampled threads").succeed();
    let entries = sandbox.loops_in("shift")[0]["entries"].as_u64().unwrap();
    assert!((40_000..120_000).contains(&entries) && samples(&sandbox) < 4000, "{entries}");
}

#[test]
fn signal_handlers_and_longjmp_are_undisturbed() {
    let sandbox = built();
    let expected = sandbox.sh("./plain signals").stdout_text();
    assert_eq!(
        ["./sampled signals", "./exact signals"].map(|run| sandbox.sh(run).stdout_text()),
        [expected.clone(), expected]
    );
    assert!(samples(&sandbox) > 200_000);
}

#[test]
fn dlclose_leaves_nothing_mapped() {
    let sandbox = built();
    let output = sandbox.sh("paa-cc -O2 -fPIC -shared shift.c -o libshift.so; ./plain dlopen").stdout_text();
    assert!(output.ends_with("mappings grew by 0\n"), "{output}");
    assert_eq!(sandbox.status()["runs"], 50);
}

#[test]
fn a_programs_own_malloc_and_open_are_not_called() {
    let sandbox = built();
    let output = |compiler: &str| {
        sandbox.sh(&format!("{compiler} -O2 -fno-builtin own_libc.c shift.c; ./a.out")).stdout_text()
    };
    assert_eq!(output("paa-cc"), output("$CLANG"));
    assert!(sandbox.observations() > 0);
}

#[test]
fn a_servers_counts_are_readable_while_it_runs_and_survive_gc() {
    let sandbox = built();
    let mut server = sandbox
        .command(sandbox.path("exact"))
        .arg("serve")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut replies = BufReader::new(server.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap)
        .filter(|line| line == "done");
    let mut ask =
        || server.stdin.as_mut().unwrap().write_all(b"x").map(|()| replies.next().unwrap()).unwrap();
    for expected in [200, 300] {
        ask();
        assert_eq!(samples(&sandbox), expected);
        sandbox.sh("paa gc").succeed();
    }
    sandbox.sh("rm -r store").succeed();
    ask();
    assert!(server.wait().unwrap().success());
}

#[test]
fn many_runs_leave_few_files() {
    let sandbox = built();
    sandbox.sh("seq 3000 | xargs -P 8 -I{} ./exact > /dev/null").succeed();
    let files = sandbox.store().run_files().len();
    assert!((1..=32).contains(&files), "{files}");
    assert_eq!(samples(&sandbox), 300_000);
    sandbox.sh("touch -d '2 days ago' store/runs/*; paa gc; rmdir store/runs").succeed();
}

#[test]
fn a_program_finds_the_store_that_it_was_built_for() {
    let sandbox = built();
    sandbox.sh("cd /; env -i $OLDPWD/exact").succeed();
    assert_eq!(samples(&sandbox), 100);
    let expected = sandbox.sh("./plain").succeed();
    assert_eq!(sandbox.sh("PAA_STORE=$PWD/absent ./exact").succeed(), expected);
    assert!(samples(&sandbox) == 100 && !sandbox.path("absent").exists());
}

#[test]
fn privileged_programs_and_other_users_record_nothing() {
    if !is_root() {
        return skip("changing user needs root");
    }
    let sandbox = built();
    let expected = sandbox.sh("chmod 755 .; ./plain").succeed();
    let as_nobody = "setpriv --reuid=65534 --regid=65534 --clear-groups";
    for run in [
        format!("chmod -R a+rwX store; {as_nobody} ./exact"),
        format!("chmod u+s exact; {as_nobody} ./exact"),
        "chmod u-s exact; chgrp 65534 exact; chmod g+s exact; ./exact".to_owned(),
    ] {
        assert_eq!(sandbox.sh(&run).succeed(), expected, "{run}");
        assert_eq!(sandbox.observations(), 0, "{run}");
    }
    // A static program may have no `getauxval`.
    for link in ["gcc", "musl-gcc"] {
        let build = format!("paa-cc -O2 -c main.c; {link} -static main.o; chmod u+s a.out");
        sandbox.sh(&format!("{build}; {as_nobody} ./a.out")).succeed();
        assert_eq!(sandbox.observations(), 0, "{link}");
    }
    // As in `sudo make install`, which must leave nothing of root's in the user's store.
    sandbox
        .sh("chown -R 65534 store; paa-cc -O2 main.c; ./a.out; test -z \"$(find store -user root)\"")
        .succeed();
    assert!(sandbox.sh("paa doctor").failure_text().contains("belongs to another user"));
}

/// Each runs as clang's build does, in a place that leaves little room for a runtime.
#[test]
fn confined_programs_run_as_with_clang() {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/programs/confined");
    for (arguments, records) in [
        ("-O2 sandboxed.c", true),
        ("-O0 deep_recursion.c", true),
        ("-O0 -static -fstack-protector-strong static_resolver.c", false),
        ("-O2 -masm=intel -fno-integrated-as main.c", true),
        ("-O0 -masm=intel -fno-integrated-as deep_recursion.c", true),
    ] {
        let output = |compiler: &str| sandbox.sh(&format!("{compiler} {arguments}; ./a.out")).succeed();
        let expected = output("$CLANG");
        let sampling = if arguments.contains("-O0") { "auto PAA_SURVEY=1" } else { "auto" };
        for mode in [sampling, "collect"] {
            let before = sandbox.observations();
            assert_eq!(output(&format!("PAA_MODE={mode} paa-cc")), expected, "{mode} {arguments}");
            assert!(
                sandbox.holds_probes("a.out") && (!records || sandbox.observations() > before),
                "{mode} {arguments}"
            );
        }
    }
}

#[test]
fn a_small_program_maps_a_few_pages() {
    let sandbox = Sandbox::new();
    sandbox.sh("paa-cc -O2 main.c; ./a.out").succeed();
    assert!(sandbox.store().run_files()[0].path.metadata().unwrap().len() <= 8192);
}
