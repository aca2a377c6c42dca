//! What a program counts reaches its project exactly once, and run files do not pile up.

use crate::privileges::{FileSystem, MountedStore, is_root, skip};
use crate::support::{Run, Sandbox};
use paa_cc::profile::Header;
use paa_cc::store::upkeep::disk_bytes;
use serde_json::Value;

const CROWD_ENTRIES: u64 = 50_500;
/// Leaves `./exact daemon` waiting for requests, and defines `ask`, which has it count 100 entries.
const DAEMON: &str =
    "mkfifo requests replies; ./exact daemon < requests > replies & exec 3> requests 4< replies; wait $!
    ask() { echo >&3; while read -r reply <&4 && [ \"$reply\" != done ]; do :; done; }";
const BUILD_EXACT: &str = "PAA_MODE=collect paa-cc -O2 rough.c -lm -o exact";

fn with_programs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/programs");
    sandbox
}

fn entries_in(report: &Value, function: &str) -> u64 {
    let rows = report["loops"].as_array().unwrap();
    rows.iter().find(|row| row["function"] == function).unwrap()["entries"].as_u64().unwrap()
}

fn entries(sandbox: &Sandbox, function: &str) -> u64 {
    entries_in(&sandbox.sh("paa report --json").json(), function)
}

#[test]
fn a_crowd_is_counted_exactly_once_in_an_ordinary_folder() {
    let sandbox = with_programs();
    assert_eq!(entries_in(&sandbox.sh("source crowd.sh").json(), "shift"), CROWD_ENTRIES);
    assert!(sandbox.store().damaged_files().is_empty());
}

fn count_a_crowd_on(kind: FileSystem) {
    let sandbox = with_programs();
    let Some(store) = MountedStore::new(&sandbox, kind) else { return };
    assert_eq!(entries_in(&store.sh("source crowd.sh").json(), "shift"), CROWD_ENTRIES);
}

#[test]
fn a_crowd_is_counted_exactly_once_on_tmpfs() {
    count_a_crowd_on(FileSystem::Tmpfs { megabytes: 64 });
}

#[test]
fn a_crowd_is_counted_exactly_once_on_overlayfs() {
    count_a_crowd_on(FileSystem::Overlay);
}

#[test]
fn a_crowd_is_counted_exactly_once_on_btrfs() {
    count_a_crowd_on(FileSystem::Btrfs);
}

#[test]
fn an_idle_daemon_keeps_its_file_however_old_and_a_compile_removes_it_afterwards() {
    let sandbox = with_programs();
    let Some(store) = MountedStore::new(&sandbox, FileSystem::Overlay) else { return };
    let age = "paa status > /dev/null; touch -d '1 year ago' store/runs/* store/*.lock";
    let script = format!(
        "{BUILD_EXACT}; {DAEMON}
         ask; {age}; paa-cc -O2 -c main.c; {age}; paa gc > /dev/null; ask
         exec 3>&-; cat <&4; {age}; paa-cc -O2 -c main.c; rmdir store/runs; paa report --json"
    );
    assert_eq!(entries_in(&store.sh(&script).json(), "shift"), 300);
}

#[test]
fn a_program_that_another_container_cannot_see_keeps_its_file() {
    if !is_root() {
        return skip("a namespace of processes needs root");
    }
    let sandbox = with_programs();
    let Some(store) = MountedStore::new(&sandbox, FileSystem::Tmpfs { megabytes: 8 }) else { return };
    let script = format!(
        "{BUILD_EXACT}; {DAEMON}; ask; unshare --pid --fork --mount-proc paa gc > /dev/null; ask; paa report --json"
    );
    assert_eq!(entries_in(&store.sh(&script).json(), "shift"), 300);
}

/// Runs the script with no powers over other processes or files, where it sees only its own processes.
fn as_an_ordinary_user(sandbox: &Sandbox, script: &str) -> Option<Value> {
    let store = MountedStore::new(sandbox, FileSystem::Overlay)?;
    sandbox.write("script", script);
    let confined = "unshare --pid --fork --mount-proc setpriv --bounding-set=-all --inh-caps=-all";
    Some(store.sh(&format!("{confined} bash -e script")).json())
}

#[test]
fn a_daemon_that_hides_its_memory_keeps_a_file_that_a_later_program_shared() {
    let sandbox = with_programs();
    // A program that cannot be read hides its memory, as one does that changes its user.
    let script = format!(
        "{BUILD_EXACT}; chmod 111 exact; {DAEMON}; ask; ./exact > /dev/null; paa gc > /dev/null; ask; paa report --json"
    );
    let Some(report) = as_an_ordinary_user(&sandbox, &script) else { return };
    assert_eq!(entries_in(&report, "shift"), 400);
}

#[test]
fn a_umask_costs_no_run_its_counts() {
    let sandbox = with_programs();
    let script = format!(
        "{BUILD_EXACT}; for mask in 277 777 022; do (umask $mask; ./exact > /dev/null); done
         paa report --json; paa gc > /dev/null; rmdir store/runs"
    );
    let Some(report) = as_an_ordinary_user(&sandbox, &script) else { return };
    assert_eq!(entries_in(&report, "shift"), 300);
}

#[test]
fn a_compile_that_may_write_no_file_survives_a_run_file() {
    let sandbox = Sandbox::profiled();
    sandbox.sh("paa status; touch -d '2 days ago' store/runs/* store/*.lock").succeed();
    assert!(sandbox.speculates("ulimit -f 0; paa-cc -O2 -S main.c -o -"));
}

#[test]
fn the_users_files_among_the_run_files_are_left_alone() {
    let sandbox = Sandbox::profiled();
    let paths = ["results_of_the_experiment_01.json", "results_of_the_experiment_001.doc", "cafe", "abc"]
        .map(|name| format!("store/runs/{name}"));
    let text = "the user's text\n".repeat(10);
    paths.iter().for_each(|path| sandbox.write(path, &text));
    sandbox.sh("paa-cc -O2 -c main.c; paa gc").succeed();
    assert!(paths.iter().all(|path| sandbox.read(path) == text.as_bytes()));
}

#[test]
fn a_reset_forgets_what_a_running_program_has_counted_so_far() {
    let sandbox = with_programs();
    sandbox.sh(&format!("{BUILD_EXACT}; {DAEMON}; ask; paa reset; {BUILD_EXACT}.again; ask")).succeed();
    assert_eq!(entries(&sandbox, "shift"), 100);
}

#[test]
fn programs_that_run_at_once_have_their_own_files() {
    let sandbox = with_programs();
    let serve = "{ echo; until [ -e go ]; do sleep .01; done; } | ./exact serve >> replies";
    let script = format!(
        "{BUILD_EXACT}; : > replies; for _ in 1 2 3; do {serve} & done
         until [ $(grep -c done replies) = 3 ]; do sleep .01; done; touch go; wait; ./exact; ./exact"
    );
    sandbox.sh(&script).succeed();
    assert_eq!((sandbox.store().run_files().len(), entries(&sandbox, "shift")), (3, 800));
}

/// `library.a` has 240 loops in 3 objects. Programs `t1` to `t20` each have one more, and run one of each object's.
fn test_suite() -> Sandbox {
    let sandbox = Sandbox::new();
    let function = |name: String| {
        format!(
            "__attribute__((noinline)) void {name}(char *d, int *n) {{ for (int i = 0; i < *n; i++) d[i]++; }}\n"
        )
    };
    let mut calls = String::new();
    for (object, loops) in [("a", 238), ("b", 1), ("c", 1)] {
        let functions: String = (0..loops).map(|index| function(format!("{object}{index}"))).collect();
        sandbox.write(format!("lib{object}.c"), functions);
        calls += &format!("void {object}0(char *, int *); {object}0(d, &n);");
    }
    for index in 1..=20 {
        let main = format!("char d[9]; int n = 9; int main(void) {{ {calls} test{index}(d, &n); }}");
        sandbox.write(format!("t{index}.c"), function(format!("test{index}")) + &main);
    }
    let build = "PAA_POLICY=never paa-cc -O2 -c lib*.c t*.c; ar rc library.a lib*.o
        for t in t*.o; do gcc $t library.a -o ${t%.o}; done";
    sandbox.sh(build).succeed();
    sandbox
}

#[test]
fn programs_that_share_a_library_share_its_areas() {
    let sandbox = test_suite();
    sandbox.sh("./t1").succeed();
    let one_program = disk_bytes(&sandbox.store().runs_folder());
    sandbox.sh("for t in t{1..20}; do ./$t; done").succeed();
    assert!(disk_bytes(&sandbox.store().runs_folder()) < 10 * one_program);
    let report = sandbox.sh("paa report --json").json();
    assert_eq!(["b0", "test1", "test20"].map(|function| entries_in(&report, function)), [21, 2, 1]);
}

#[test]
fn one_programs_work_does_not_make_anothers_loops_cold() {
    let sandbox = Sandbox::new();
    let library: String =
        (0..3000).map(|index| format!("int f{index}(int x) {{ return x + {index}; }}\n")).collect();
    sandbox.write("library.c", library);
    sandbox.write(
        "app.c",
        crate::support::BRIGHTEN.replace("brighten", "darken").replace("int main(", "int unused("),
    );
    sandbox.write("help.c", "int main(void) {}");
    sandbox.sh("paa-cc -O2 -c library.c main.c app.c; $CLANG -c help.c; gcc main.o library.o -o busy; gcc help.o app.o library.o -o app").succeed();
    sandbox.sh("./app; ./busy; ./app").succeed();
    assert!(sandbox.speculates("PAA_MODE=use paa-cc -O2 -c app.c"));
}

#[test]
fn a_run_never_counts_into_a_damaged_file() {
    let in_layout: fn(&mut Vec<u8>) = |bytes| {
        let at = Header::LayoutAt.of(bytes) + Header::LayoutBytes.of(bytes) - 1;
        bytes[at as usize] ^= 1;
    };
    let harms = [
        in_layout,
        |bytes| bytes[Header::Bytes.offset() + 1] ^= 64,
        |bytes| bytes[Header::LayoutAt.offset()] ^= 8,
        |bytes| bytes.truncate(100),
        |bytes| bytes.truncate(9),
        |bytes| bytes.fill(0),
        |bytes| bytes.fill(255),
    ];
    let sandbox = Sandbox::profiled();
    for (index, harm) in harms.into_iter().enumerate() {
        sandbox.sh("rm store/runs/*; ./main").succeed();
        let (before, path) = (entries(&sandbox, "brighten"), sandbox.store().run_files().remove(0).path);
        let mut bytes = std::fs::read(&path).unwrap();
        harm(&mut bytes);
        std::fs::write(&path, bytes).unwrap();
        sandbox.sh("./main").succeed();
        assert_eq!(entries(&sandbox, "brighten") - before, 2000, "{index}");
        assert_eq!(sandbox.store().damaged_files().len(), 1, "{index}");
        sandbox.sh("paa gc; ./main").succeed();
        assert!(!path.exists() || sandbox.store().damaged_files().is_empty(), "{index}");
    }
}

#[test]
fn run_files_of_release_0_5_are_read_whole_and_once() {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/fixtures/release-0.5");
    let expected: Value = serde_json::from_slice(&sandbox.read("status.json")).unwrap();
    for _ in 0..2 {
        let status = sandbox.status();
        assert_eq!(
            [&status["observations"], &status["runs"]],
            [&expected["observations"], &expected["runs"]]
        );
        sandbox.sh("touch -cd '2 days ago' store/runs/*; paa gc").succeed();
    }
    sandbox.sh("rmdir store/runs").succeed();
}

#[test]
fn a_run_file_that_release_0_5_added_but_did_not_remove_is_not_added_again() {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/fixtures/interrupted-0.5");
    let expected: Value = serde_json::from_slice(&sandbox.read("status.json")).unwrap();
    let status = sandbox.status();
    assert_eq!([&status["observations"], &status["runs"]], [&expected["observations"], &expected["runs"]]);
    sandbox.sh("touch -d '2 days ago' store/runs/*; paa gc; rmdir store/runs").succeed();
}

#[test]
fn running_programs_do_not_push_out_counts() {
    let sandbox = with_programs();
    let script = format!(
        "{BUILD_EXACT}; {DAEMON}; ask; cd store/runs; ln * second_name; head -c 30M /dev/zero >> second_name; cd ../..
         PAA_STORE_LIMIT_MB=20 paa gc --json"
    );
    let collected = sandbox.sh(&script).json();
    assert!((30..31).contains(&(collected["bytes_after"].as_u64().unwrap() >> 20)), "{collected}");
    assert!(sandbox.store().project_paths().len() == 1 && sandbox.store().unit_paths().is_empty());
}

#[test]
fn the_users_files_in_the_stores_folder_do_not_push_out_counts() {
    let sandbox = Sandbox::profiled();
    sandbox.sh("head -c 30M /dev/zero > store/other; PAA_STORE_LIMIT_MB=20 paa gc").succeed();
    assert_eq!(entries(&sandbox, "brighten"), 2000);
}

#[test]
fn gc_makes_room_on_a_full_disk_and_keeps_the_counts() {
    let sandbox = Sandbox::new();
    let Some(store) = MountedStore::new(&sandbox, FileSystem::Tmpfs { megabytes: 8 }) else { return };
    let functions: String =
        (0..900).map(|index| format!("int f{index}(int *a, int *b) {{ return *a + *b; }}\n")).collect();
    sandbox.write("many.c", functions);
    let script =
        "PAA_SURVEY=1 paa-cc -c many.c; paa-cc -O2 main.c; ./a.out > /dev/null; cat /dev/zero > store/filler || true
        paa gc > /dev/null; test $(df --output=avail store | tail -1) -gt 1024; test -s store/projects/*
        paa-cc -O2 -c main.c; paa report --json";
    assert_eq!(entries_in(&store.sh(script).json(), "brighten"), 2000);
}

#[test]
fn a_copy_on_write_disk_that_fills_up_harms_no_running_program() {
    let sandbox = with_programs();
    let Some(store) = MountedStore::new(&sandbox, FileSystem::Btrfs) else { return };
    // Larger writes would leave a few blocks free.
    let fill = "sync -f store; dd if=/dev/zero of=store/filler bs=4k oflag=append conv=notrunc || true";
    let script = format!(
        "{BUILD_EXACT}; {DAEMON}; ask; {fill}; ask; {fill}; ask; rm store/filler; sync -f store; paa report --json"
    );
    assert_eq!(entries_in(&store.sh(&script).json(), "shift"), 400);
}
