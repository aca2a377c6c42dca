//! Damaged files and full disks.

use crate::privileges::{FileSystem, MountedStore};
use crate::support::{Run, Sandbox, in_repository};
use paa_cc::store::Store;

type Harm = fn(&mut Vec<u8>);

const DAMAGE: [(&str, Harm); 3] = [
    ("truncated", |bytes| bytes.truncate(bytes.len() / 2)),
    ("zeroed", |bytes| bytes.fill(0)),
    ("bit-flipped", |bytes| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 16;
    }),
];

/// The fixture has a file of every kind.
pub fn fixture_store() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.command("cp").arg("-R").arg(in_repository("driver-tests/fixtures/v1/.")).arg(".").succeed();
    sandbox
}

#[test]
fn each_kind_of_damage_to_each_file_is_survived_named_and_cleared() {
    let expected = Sandbox::new().sh("$CLANG -O2 main.c -o main; ./main; ./main overlap").succeed();
    let migrated = fixture_store();
    Store::open(migrated.path("store"));
    let files = migrated.sh("echo store/counts.paa; find store -type f -size +0").stdout_text();
    assert!(files.lines().count() >= 12, "{files}");
    for file in files.lines() {
        for (name, damage) in DAMAGE {
            let sandbox = fixture_store();
            // The migration would write some of the others anew.
            if file != "store/counts.paa" {
                Store::open(sandbox.path("store"));
            }
            let mut bytes = sandbox.read(file);
            damage(&mut bytes);
            sandbox.write(file, bytes);
            assert_eq!(
                sandbox.sh("paa-cc -O2 main.c -o main; ./main; ./main overlap").succeed(),
                expected,
                "{file} {name}"
            );
            sandbox.sh("paa status").succeed();
            // With no usable clang, doctor stops after examining the store.
            let said = sandbox.sh("PAA_CLANG=/bin/false paa doctor").failure_text();
            assert!(
                said.lines().any(|line| line.starts_with("FAILED")
                    && line.contains(file)
                    && line.contains("damaged")),
                "{file} {name}: {said}"
            );
            assert!(
                sandbox.sh("paa gc").stdout_text().contains(file)
                    && sandbox.store().damaged_files().is_empty()
            );
        }
    }
}

#[test]
fn a_damaged_run_file_or_projects_counts_are_survived_named_and_cleared() {
    // The first run's counts are lost with its run file, and are read from it again if the project's are lost.
    for (folder, fold, entries) in [("runs", "", 2000), ("projects", "paa status;", 4000)] {
        let sandbox = Sandbox::profiled();
        sandbox.sh(&format!("{fold} truncate -s 100 store/{folder}/*; ./main")).succeed();
        assert!(sandbox.speculates("paa-cc -O2 -c main.c"));
        assert!(
            sandbox
                .sh("PAA_CLANG=/bin/false paa doctor")
                .failure_text()
                .contains(&format!("store/{folder}/"))
        );
        sandbox.sh("paa gc").succeed();
        assert!(sandbox.store().damaged_files().is_empty());
        assert_eq!(sandbox.loops_in("brighten")[0]["entries"], entries);
    }
}

#[test]
fn a_file_from_a_newer_release_is_named_and_kept() {
    let sandbox = fixture_store();
    let mut bytes = sandbox.read("store/model.paa");
    bytes[4] = 9;
    sandbox.write("store/model.paa", &bytes);
    assert!(
        sandbox
            .sh("paa predict main.c")
            .failure_text()
            .contains("model.paa is damaged, or from a newer paa-cc: it has format version 9")
    );
    assert!(sandbox.speculates("paa gc; paa-cc -O2 -c main.c") && sandbox.read("store/model.paa") == bytes);
}

#[test]
fn nothing_replaces_or_removes_any_file_of_a_newer_release() {
    let sandbox = fixture_store();
    sandbox.sh("cp store/counts.paa .; paa-cc -O2 -c main.c; mv counts.paa store").succeed();
    let files = sandbox.sh("find store -type f -size +0").stdout_text();
    for file in files.lines() {
        let mut bytes = sandbox.read(file);
        if bytes.starts_with(b"PAACOUNT") {
            bytes[8] = 9;
            let seal = xxhash_rust::xxh3::xxh3_64(&bytes[..32]);
            bytes[32..40].copy_from_slice(&seal.to_le_bytes());
        } else {
            bytes[4] = 9;
        }
        sandbox.write(file, bytes);
    }
    let contents = || files.lines().map(|file| sandbox.read(file)).collect::<Vec<_>>();
    let (before, store) = (contents(), sandbox.store());
    sandbox.sh("paa-cc -O2 main.c -o main; ./main; PAA_MODE=collect paa-cc -O2 -c main.c; paa gc").succeed();
    for command in ["paa import export.paa", "paa train --rollback 0"] {
        assert!(sandbox.sh(command).failure_text().contains("from a newer paa-cc"), "{command}");
    }
    assert!(store.compiler_works(1, || true));
    store.collect_garbage(0, true).unwrap();
    assert!(contents() == before);
}

#[test]
fn a_full_or_read_only_disk_fails_nothing() {
    let sandbox = Sandbox::new();
    let Some(store) = MountedStore::new(&sandbox, FileSystem::Tmpfs { megabytes: 24 }) else { return };
    let expected = sandbox.sh("$CLANG main.c -o main; ./main").stdout_text();
    let (build, fill) = ("paa-cc -O2 main.c -o main", "cat /dev/zero > store/filler 2>/dev/null || true");
    for (before, complaint) in [
        (fill.to_owned(), "its disk is full"),
        (format!("{build}; {fill}"), "its disk is full"),
        (format!("{build}; mount -o remount,ro store"), "Read-only"),
    ] {
        let output = store.sh(&format!("{before}; {build}; ./main; ! paa doctor > said 2>&1")).succeed();
        assert_eq!(
            (String::from_utf8(output.stdout).unwrap(), output.stderr),
            (expected.clone(), Vec::new())
        );
        assert!(String::from_utf8_lossy(&sandbox.read("said")).contains(complaint));
    }
}
