//! `paa optimize`. Which build wins depends on times, so the tests that need a winner make the others sleep.

use crate::support::{Run, Sandbox, in_repository, wait_until};
use serde_json::{Value, json};
use std::os::unix::process::ExitStatusExt;

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", std::fs::read(in_repository("driver-tests/programs/branchy.c")).unwrap());
    sandbox.write("Makefile", "CFLAGS = -O2\nmain: main.o\n");
    sandbox.sh("mkdir tmp").succeed();
    sandbox
}

fn two_files() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/projects/shared");
    sandbox.sh("mkdir tmp").succeed();
    sandbox
}

/// With no timing, so that the release stays if its results are right.
fn optimize(build: &str, run: &str) -> String {
    timed(0, build, run)
}

fn timed(rounds: u32, build: &str, run: &str) -> String {
    format!("TMPDIR=$PWD/tmp paa optimize --rounds {rounds} {}", commands(build, run))
}

/// The workload is told which build it runs, in variables that it does not pass on.
fn commands(build: &str, run: &str) -> String {
    let note = "echo PAA_MODE=$PAA_MODE PAA_LTO=$PAA_LTO > $PAA_STORE/current";
    format!("--build '{note}; {build}' --run '. $PAA_STORE/current; {run}'")
}

fn verdict_of(sandbox: &Sandbox, command: &str) -> Value {
    sandbox.sh(&format!("{command} --json")).json()
}

#[test]
fn it_leaves_a_release_that_its_export_reproduces_and_the_report_explains() {
    let sandbox = project();
    let verdict = verdict_of(&sandbox, &(optimize("make -B", "./main 1000000") + " --export release.paa"));
    assert!(verdict["kept"] == "release" && verdict["pgo"] == true && verdict["rounds"] == 0, "{verdict}");
    let row = &sandbox.loops_in("brighten")[0];
    assert!(
        !sandbox.holds_probes("main") && row["speculated"] == true && row["entries"].as_u64() > Some(0),
        "{row}"
    );
    sandbox
        .sh("mv main kept; make -B CC=paa-cc PAA_PGO=1 PAA_FEEDBACK=release.paa; cmp main kept; rmdir tmp")
        .succeed();
}

#[test]
fn each_build_is_made_again_for_its_turn_and_eight_rounds_give_an_interval() {
    let sandbox = project();
    let build = "make -B; echo $PAA_MODE $PAA_POLICY $PAA_DISPATCH > made";
    let verdict = verdict_of(&sandbox, &timed(8, build, "./main 100000; cat made >> $PAA_STORE/turns"));
    assert!(verdict["interval"].is_array() && verdict["guards"]["interval"].is_array(), "{verdict}");
    assert!(
        verdict["rounds"] == 8 && verdict["drift_ruled_out"] == true && verdict["same_input"] == true,
        "{verdict}"
    );
    for field in
        ["same_output", "finding", "speedup", "confidence", "identical", "clang_seconds", "release_seconds"]
    {
        assert!(!verdict[field].is_null(), "{field} in {verdict}");
    }
    assert_eq!(
        sandbox.sh("sort store/turns | uniq -c | xargs").stdout_text(),
        "1 auto 9 off 8 use 8 use 0 8 use never\n"
    );
}

#[test]
fn a_spent_budget_ends_the_timing_and_the_verdict_admits_drift() {
    let sandbox = project();
    let command = "paa optimize --budget 0 --build 'make -B' --run './main 100000; echo >> store/turns'";
    let said = sandbox.sh(command).stdout_text();
    assert!(said.contains("too few turns to rule out drift") && said.contains("The same input"), "{said}");
    // One more run if the machine made the release seem slower.
    assert!((4..=5).contains(&sandbox.read("store/turns").len()));
}

#[test]
fn a_loss_that_comes_from_a_busier_machine_is_not_believed() {
    let run = "./main 100000; test $PAA_MODE != auto || touch store/busy; test ! -e store/busy || sleep 3; test $PAA_MODE != off -o ! -e store/busy || sleep 3";
    let command = format!("paa optimize --budget 0 {}", commands("make -B", run));
    let said = project().sh(&format!("{command} 2>&1")).stdout_text();
    assert!(said.contains("seems slower") && said.contains("The release is in place"), "{said}");
}

#[test]
fn only_the_users_commands_write_in_the_tree() {
    let sandbox = project();
    let listing = "stat -c \"%n %i %h %a %z\" main main.o alias";
    let build = format!("rm -f alias; make -B; ln main alias; chmod 4711 main; {listing} > store/as-built");
    let run = format!("make -q && {listing} | cmp - store/as-built && ./main 100000");
    sandbox.sh(&format!("{}; {run}", timed(2, &build, &run))).succeed();
}

#[test]
fn train_is_profiled_and_run_is_only_checked() {
    let sandbox = project();
    let note = |name| format!("./main 100000; . store/current; echo {name} $PAA_MODE >> store/turns");
    let verdict =
        verdict_of(&sandbox, &format!("{} --train '{}'", optimize("make -B", &note("run")), note("train")));
    assert_eq!(verdict["same_input"], false);
    assert_eq!(sandbox.sh("xargs < store/turns").stdout_text(), "run off run off train auto run use\n");
}

#[test]
fn a_release_that_is_clangs_build_claims_nothing() {
    let sandbox = project();
    sandbox.write("main.c", "int main(void) { return 0; }");
    let said = sandbox.sh(&format!("{} --no-pgo", timed(2, "make -B", "./main"))).stdout_text();
    assert!(said.starts_with("There is no difference: the release is the same as clang's build"), "{said}");
}

#[test]
fn a_slower_release_is_not_left_or_exported() {
    let sandbox = project();
    let command = timed(1, "make -B", "./main 100000; test $PAA_MODE != use || sleep 3")
        + " --no-pgo --export release.paa";
    let said = sandbox.sh(&command).stdout_text();
    assert!(said.contains("is slower") && said.contains("Clang's build is in place"), "{said}");
    sandbox.sh("mv main kept; make -B CC=$CLANG; cmp main kept; test ! -e release.paa").succeed();
}

#[test]
fn lto_is_suggested_and_is_kept_only_if_it_wins() {
    let sandbox = two_files();
    let build = "$CC -O2 -c shift.c use.c && $CC shift.o use.o -o use";
    let said = sandbox.sh(&optimize(build, "./use")).stdout_text();
    assert!(said.contains("`--lto` may make it faster"), "{said}");
    for (rounds, slow, kept) in [(1, "$PAA_LTO = 1", "release"), (3, "$PAA_LTO$PAA_MODE != 1use", "with_lto")]
    {
        // Clang's build is slow too, so that it cannot win by chance.
        let run = format!("./use; if [ {slow} -o $PAA_MODE = off ]; then sleep 1; fi");
        let verdict = verdict_of(&sandbox, &(timed(rounds, build, &run) + " --lto --no-pgo"));
        assert!(verdict["lto_gain"].is_object() && verdict["lto"] == (kept == "with_lto"), "{verdict}");
        assert_eq!(verdict["kept"], kept, "{verdict}");
    }
    let own = timed(1, "$CC -O2 -flto -fuse-ld=lld shift.c use.c -o use", "./use") + " --lto --no-pgo";
    let said = sandbox.sh(&own).stdout_text();
    assert!(said.contains("LTO was not used: the build has LTO flags of its own"), "{said}");
}

#[test]
fn each_mistake_is_named_with_its_fix_and_the_state_of_the_tree() {
    let (clangs, as_left) = ("Clang's build is in place", "build it from clean before you use it");
    for (build, run, expected) in [
        ("make -B CC=gcc", "./main 9", ["ignores CC", "CC=\"$CC\"", as_left]),
        ("make", "./main 9", ["rebuilt nothing", "make -B", as_left]),
        ("make -B CFLAGS=-fnonsense", "./main 9", ["the build failed", "-fnonsense", as_left]),
        ("make -B CFLAGS=-pg", "./main 9", ["stood aside", "profiling", as_left]),
        ("make -B", "./absent", ["the workload failed", "not found", clangs]),
        ("make -B", "true", ["recorded no profile", "what --build makes", clangs]),
        ("test $PAA_MODE != use && make -B", "./main 9", ["the build failed", "for the release", clangs]),
    ] {
        let sandbox = project();
        sandbox.write("earlier.paa", "kept");
        let said = sandbox.sh(&(optimize(build, run) + " --export earlier.paa")).failure_text();
        assert!(expected.iter().all(|part| said.contains(part)), "{build}, {run}: {said}");
        assert!(!sandbox.path("main").exists() || !sandbox.holds_probes("main"), "{build}, {run}");
        assert_eq!(sandbox.read("earlier.paa"), b"kept");
    }
}

#[test]
fn an_object_that_was_not_recompiled_is_named() {
    for (before, build) in [
        ("true", "rm -f use.o; make CFLAGS=-O2 use.o shift.o; $CC use.o shift.o -o use"),
        ("$CLANG -c shift.c", "$CC -O2 use.c shift.o -o use"),
        ("$CLANG -c shift.c", "rm -f libs.a; ar rc libs.a shift.o; $CC -O2 use.c -L. -ls -o use"),
        ("$CLANG -c shift.c", "rm -f libs.a; ar rcT libs.a shift.o; $CC -O2 use.c libs.a -o use"),
    ] {
        let verdict = verdict_of(&two_files(), &format!("{before}; {}", optimize(build, "./use")));
        assert_eq!(verdict["not_recompiled"], json!(["shift.o"]), "{build}");
    }
    let with_probes = format!("paa-cc -O2 -c shift.c; {}", optimize("$CC -O2 use.c shift.o -o use", "./use"));
    let said = two_files().sh(&with_probes).failure_text();
    assert!(said.contains("use holds probes, since the build did not recompile shift.o"), "{said}");
}

#[test]
fn what_varies_with_clangs_build_is_left_out_and_named() {
    let sandbox = project();
    let verdict =
        verdict_of(&sandbox, &optimize("make -B", "./main 100000 | tee result; date +%N | tee clock"));
    assert_eq!(verdict["compared"], json!(["result", "the standard output"]));
    let left_out = verdict["left_out"].to_string();
    assert!(
        left_out.contains("line 1 of clock") && left_out.contains("line 2 of the standard output"),
        "{verdict}"
    );
}

#[test]
fn a_line_that_varies_only_later_gets_a_second_opinion() {
    let verdict = verdict_of(
        &project(),
        &optimize(
            "make -B",
            "./main 100000; test $PAA_MODE != auto || touch store/late; ls store | grep -c late; true",
        ),
    );
    assert!(
        verdict["kept"] == "release" && verdict["left_out"][0].as_str().unwrap().starts_with("line 2"),
        "{verdict}"
    );
}

#[test]
fn a_release_with_other_results_is_not_left() {
    let outside = tempfile::tempdir().unwrap();
    for (run, difference) in [
        ("./main 9; date +%N".to_owned(), "line 1 of the standard output"),
        ("./main 9 > result".into(), "line 1 of result"),
        (format!("./main 9 >{}/result", outside.path().display()), "/result"),
        ("./main 9 > /dev/null; test $PAA_MODE = use || echo > result".into(), "whether they write result"),
        ("./main 9 > store/new; cmp -s store/new result || cp store/new result".into(), "line 1 of result"),
        ("./main 9 > /dev/null; test $PAA_MODE != use".into(), "ended differently"),
    ] {
        let sandbox = project();
        let build = "make -B CPPFLAGS=$(test $PAA_MODE = use && echo -Dusual=unusual_too)";
        sandbox.sh("sed -i 's/return x \\* 3 + 1;/return x + sizeof __func__;/' main.c").succeed();
        let output = sandbox.sh(&format!("{} --json", optimize(build, &run))).attempt();
        let verdict: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert!(!output.status.success() && verdict["same_output"] == false, "{run}: {verdict}");
        assert!(verdict["difference"].as_str().unwrap().contains(difference), "{verdict}");
        sandbox.sh("mv main kept; make -B CC=$CLANG; cmp main kept").succeed();
    }
}

#[test]
fn a_workload_that_builds_its_own_tests_gets_the_settings_in_an_unchanging_environment() {
    let sandbox = two_files();
    sandbox.write("Makefile", "CFLAGS = -O2\nuse: use.o shift.o\ncheck: use; ./use");
    let verdict = verdict_of(&sandbox, &optimize("rm -f *.o; make shift.o", "make check; env > log"));
    assert!(verdict["same_output"] == true && verdict["left_out"] == json!([]), "{verdict}");
    assert!(!sandbox.holds_probes("use"));
}

#[test]
fn a_later_plain_build_goes_on_with_the_release_until_the_user_chooses() {
    let sandbox = project();
    let build = "echo CC = $CC > chosen; make -B -f chosen -f Makefile";
    sandbox.sh(&(optimize(build, "./main 1000000") + "; cp main kept")).succeed();
    let again = |start: &str, end: &str| {
        sandbox.sh(&format!("{start} make -B -f chosen -f Makefile {end}")).succeed();
        sandbox.holds_probes("main")
    };
    assert!(!again("", "; cmp main kept"));
    assert_eq!(sandbox.sh("paa config --json").json()["settings"]["mode"]["source"], "paa optimize");
    assert!(again("PAA_MODE=auto", "") && again("", "CC=paa-cc") && again("paa reset;", ""));
}

#[test]
fn a_makefile_that_passes_its_compiler_on_goes_on_with_the_release() {
    let sandbox = project();
    sandbox.write("outer", "CC = paa-cc\nall:; $(MAKE) -B CC=\"$(CC)\"\n");
    sandbox.sh(&(optimize("make -f outer", "./main 9") + "; make -f outer")).succeed();
    assert!(!sandbox.holds_probes("main"));
    assert_eq!(sandbox.status()["mode"], "use");
    sandbox.sh("make -f outer CC=paa-cc").succeed();
    assert!(sandbox.holds_probes("main"));
}

#[test]
fn reset_forgets_the_release_of_a_build_folder_elsewhere_but_not_of_another_repository() {
    let sandbox = project();
    sandbox.sh("mkdir -p work/source/.git out; cp main.c work/source").succeed();
    let compile = "$CC -O2 ../work/source/main.c -o main";
    let build = format!("$CC -O2 main.c -o main; cd ../../out; {compile}");
    sandbox.sh(&format!("cd work/source; mkdir tmp; {}", optimize(&build, "./main 9"))).succeed();
    let mode = |folder| sandbox.sh(&format!("cd {folder}; paa status --json")).json()["mode"].clone();
    sandbox.sh("cd work; mkdir .git; paa reset").succeed();
    assert!(mode("work/source") == "use" && mode("out") == "use");
    sandbox.sh("cd work/source; paa reset").succeed();
    assert!(mode("work/source") == "auto" && mode("out") == "auto");
}

#[test]
fn what_only_the_training_built_is_named_as_holding_probes() {
    let train = "--train 'cp main.c bench.c && make bench && ./bench 9'";
    let verdict = verdict_of(&project(), &format!("{} {train}", optimize("make -B", "./main 9")));
    assert_eq!(verdict["with_probes"], json!(["bench"]));
}

#[test]
fn a_signal_leaves_no_process_and_no_scratch_folder_and_says_what_the_tree_holds() {
    for (name, dies_of) in [("INT", Some(2)), ("TERM", Some(15)), ("QUIT", None)] {
        let sandbox = project();
        let run = "./main 9; if test $PAA_MODE = auto; then sleep 600 & echo $! > sleeper; wait; fi";
        let mut command =
            sandbox.sh(&format!("exec env --default-signal {} 2> said", optimize("make -B", run)));
        let mut running = command.spawn().unwrap();
        wait_until("the workload hangs", || {
            sandbox.path("sleeper").metadata().is_ok_and(|found| found.len() > 0)
        });
        sandbox.sh(&format!("kill -{name} {}", running.id())).succeed();
        let status = running.wait().unwrap();
        assert!(!status.success() && status.signal() == dies_of, "{status}");
        sandbox.sh("rmdir tmp; grep 'holds the build with probes' said; ! ps -o stat= -p $(cat sleeper) | grep -v Z").succeed();
    }
}

#[test]
fn under_nohup_a_hang_up_ends_nothing() {
    let command = optimize("make -B", "kill -HUP $PPID $$; ./main 100000");
    assert_eq!(verdict_of(&project(), &format!("nohup env {command}"))["kept"], "release");
}

#[test]
fn a_build_can_ask_on_the_terminal() {
    let sandbox = project();
    sandbox.write("job", optimize("test -s answer || head -n 1 /dev/tty > answer; make -B", "./main 9"));
    sandbox.sh("echo yes | timeout 300 script -qec 'sh job' /dev/null; grep yes answer").succeed();
}

#[test]
fn it_works_with_cmake_meson_and_pip() {
    let call = "cd /; $HOME/python/bin/python -c \"import ctypes, glob, site; print(ctypes.CDLL(glob.glob(site.getsitepackages()[0] + \\\"/shift*.so\\\")[0]).shifted())\"";
    for (project, build, run, later) in [
        (
            "cmake",
            "cmake -B $HOME/out -DCMAKE_BUILD_TYPE=Release && cmake --build $HOME/out --clean-first",
            "$HOME/out/use",
            "cmake --build $HOME/out; paa doctor $HOME/out/use",
        ),
        (
            "meson",
            "rm -rf out; meson setup out && ninja -C out",
            "out/use",
            "ninja -C out; paa doctor out/use",
        ),
        (
            "setuptools",
            "rm -rf build; $HOME/python/bin/pip install --no-index --no-build-isolation --force-reinstall .",
            call,
            "paa doctor build/*/shift*.so",
        ),
    ] {
        let sandbox = Sandbox::new();
        sandbox.copy_in("driver-tests/projects/shared");
        sandbox.copy_in(&format!("driver-tests/projects/{project}"));
        let python = if project == "setuptools" { "/usr/bin/python3 -m venv $HOME/python;" } else { "" };
        let start = format!("mkdir tmp .source; mv * .source; cd .source; {python} {}", optimize(build, run));
        let verdict = verdict_of(&sandbox, &start);
        assert!(
            verdict["kept"] == "release" && verdict["not_recompiled"] == json!([]),
            "{project}: {verdict}"
        );
        let said = sandbox.sh(&format!("cd .source; touch *.c; {later}")).stdout_text();
        assert!(said.contains("holds no probes"), "{project}: {said}");
    }
}
