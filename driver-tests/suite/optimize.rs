//! `paa optimize`.

use crate::support::{Run, Sandbox, in_repository, wait_until};
use serde_json::Value;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", std::fs::read(in_repository("driver-tests/programs/branchy.c")).unwrap());
    sandbox.write("Makefile", "CFLAGS = -O2\nmain: main.o\n");
    sandbox.sh("mkdir tmp").succeed();
    sandbox
}

fn optimize(build: &str, run: &str) -> String {
    format!("TMPDIR=$PWD/tmp paa optimize --rounds 2 --build '{build}' --run '{run}'")
}

fn assert_was_timed(verdict: &Value) {
    assert!(
        verdict["same_output"] == true && verdict["speedup"].as_f64() > Some(0.0) && verdict["rounds"] == 2,
        "{verdict}"
    );
}

#[test]
fn it_leaves_a_release_that_its_export_reproduces() {
    let sandbox = project();
    let command = optimize("make -B", "./main 1000000; cksum < main >> timed");
    let verdict = sandbox.sh(&format!("{command} --json --export release.paa")).json();
    assert_was_timed(&verdict);
    assert!(
        verdict["pgo"] == true
            && verdict["guards"]["speedup"].is_number()
            && verdict["finding"] == "no_difference"
    );
    assert_eq!(sandbox.sh("tail -n 6 timed | sort | uniq -c | cut -c 7 | tr -d '\\n'").stdout_text(), "222");
    assert!(!sandbox.holds_probes("main") && sandbox.loops_in("brighten")[0]["speculated"] == true);
    sandbox
        .sh("mv main kept; make -B CC=paa-cc PAA_PGO=1 PAA_FEEDBACK=release.paa; cmp main kept; rmdir tmp")
        .succeed();
}

#[test]
fn a_release_that_is_clangs_build_claims_nothing() {
    let sandbox = project();
    sandbox.write("main.c", "int main(void) { return 0; }");
    let said = sandbox.sh(&format!("{} --no-pgo", optimize("make -B", "./main"))).stdout_text();
    assert!(said.starts_with("There is no difference: the release is the same as clang's build"), "{said}");
}

#[test]
fn each_mistake_is_named_with_its_fix() {
    for (build, run, expected) in [
        ("make -B CC=gcc", "./main 9", ["ignores CC", "CC=\"$CC\""]),
        ("make", "./main 9", ["rebuilt nothing", "make -B"]),
        ("make -B CFLAGS=-fnonsense", "./main 9", ["the build failed", "-fnonsense"]),
        (
            "make -B CFLAGS=-fsanitize=undefined LDFLAGS=-fsanitize=undefined",
            "./main 9",
            ["stood aside", "sanitizer"],
        ),
        ("make -B", "./absent", ["the workload failed", "not found"]),
        ("make -B", "./main 9; date +%N", ["varies by itself", "line 2"]),
        ("make -B", "true", ["recorded no profile", "what --build makes"]),
        (
            "make -B; tar cf all.tar main",
            "tar xf all.tar -C tmp; tmp/main 9; rm tmp/main",
            ["cannot be timed", "build folder"],
        ),
    ] {
        let sandbox = project();
        let said = sandbox.sh(&optimize(build, run)).failure_text();
        assert!(expected.iter().all(|part| said.contains(part)), "{build}, {run}: {said}");
        assert!(!sandbox.path("main").exists() || !sandbox.holds_probes("main"), "{build}, {run}");
    }
}

#[test]
fn a_release_with_another_output_is_taken_back() {
    let sandbox = project();
    let build = "make -B CPPFLAGS=$(test $PAA_MODE = use && echo -Dusual=unusual_too)";
    sandbox.sh("sed -i 's/return x \\* 3 + 1;/return x + sizeof __func__;/' main.c").succeed();
    let output = sandbox.sh(&format!("{} --json", optimize(build, "./main 9"))).attempt();
    let verdict: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(!output.status.success() && verdict["same_output"] == false, "{verdict}");
    assert_eq!(
        sandbox.sh("./main 9").stdout_text(),
        sandbox.sh("make -sB CC=$CLANG; ./main 9").stdout_text()
    );
}

#[test]
fn ctrl_c_leaves_no_process_no_scratch_folder_and_no_probes() {
    let sandbox = project();
    let run = "./main 9; if paa doctor main | grep -q \"holds probes\"; then sleep 600 & echo $! > sleeper; wait; fi";
    let mut command = sandbox.sh(&format!("exec env {}", optimize("make -B", run)));
    let mut running = command.stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the workload hangs", || {
        sandbox.path("sleeper").metadata().is_ok_and(|found| found.len() > 0)
    });
    sandbox.sh(&format!("kill -INT {}", running.id())).succeed();
    assert_eq!(std::os::unix::process::ExitStatusExt::signal(&running.wait().unwrap()), Some(2));
    sandbox.sh("rmdir tmp; ! ps -o stat= -p $(cat sleeper) | grep -v Z").succeed();
    assert!(!sandbox.holds_probes("main") && !sandbox.holds_probes("main.o"));
}

#[test]
fn it_works_with_cmake_meson_and_pip() {
    let call = "cd /; $HOME/python/bin/python -c \"import ctypes, glob, site; print(ctypes.CDLL(glob.glob(site.getsitepackages()[0] + \\\"/shift*.so\\\")[0]).shifted())\"";
    for (project, build, run) in [
        (
            "cmake",
            "cmake -B $HOME/out -DCMAKE_BUILD_TYPE=Release && cmake --build $HOME/out --clean-first",
            "$HOME/out/use",
        ),
        ("meson", "rm -rf out; meson setup out && ninja -C out", "out/use"),
        (
            "setuptools",
            "rm -rf build; $HOME/python/bin/pip install --no-index --no-build-isolation --force-reinstall .",
            call,
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.copy_in("driver-tests/projects/shared");
        sandbox.copy_in(&format!("driver-tests/projects/{project}"));
        let python = if project == "setuptools" { "/usr/bin/python3 -m venv $HOME/python;" } else { "" };
        let script =
            format!("mkdir tmp .source; mv * .source; cd .source; {python} {} --json", optimize(build, run));
        assert_was_timed(&sandbox.sh(&script).json());
    }
}
