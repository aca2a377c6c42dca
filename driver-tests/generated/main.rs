//! Generated programs, compared with plain clang under `PAA_POLICY=always`.
//!
//! `PAA_TEST_SEEDS=0..5000` chooses the seeds of either test, for a longer run.

mod generator;
#[path = "../support/mod.rs"]
mod support;

use std::ops::Range;
use support::{Run, Sandbox};

fn seeds(brief: Range<u64>) -> Range<u64> {
    std::env::var("PAA_TEST_SEEDS").map_or(brief, |chosen| {
        let (first, end) = chosen.split_once("..").expect("PAA_TEST_SEEDS=FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

/// Odd seeds have probes, which tell how each guard fared. Even ones are built as for a release.
fn mode(seed: u64) -> &'static str {
    ["use", "auto"][seed as usize % 2]
}

#[derive(Debug, Default)]
struct Guards {
    made: usize,
    passed: usize,
    failed: usize,
    both: usize,
}

impl Guards {
    /// Adds those of the last compile.
    fn add(&mut self, sandbox: &Sandbox) {
        use paa_cc::profile::Profile;
        sandbox.assert_pass_never_failed();
        let (store, table) = (sandbox.store(), sandbox.store().table().unwrap());
        for function in store.units().flat_map(|unit| unit.functions) {
            for site in function.sites.iter().filter(|site| site.outcome.is_speculated()) {
                let counts = table
                    .as_ref()
                    .and_then(|table| table.site(function.id, site.number?))
                    .unwrap_or_default();
                let (passed, failed) = (counts.passes > 0, counts.passes < counts.entries);
                self.made += 1;
                self.passed += usize::from(passed);
                self.failed += usize::from(failed);
                self.both += usize::from(passed && failed);
            }
        }
    }
}

#[test]
fn loops_over_overlapping_buffers_behave_as_with_clang() {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/generated");
    sandbox.sh("$CLANG -O2 -Wall -Wextra -Werror -c harness.c; mkdir store").succeed();
    let (mut guards, mut runs) = (Guards::default(), 0);
    let seeds = seeds(0..60);
    for seed in seeds.clone() {
        let program = generator::program(seed);
        sandbox.write("program.c", &program.source);
        let output = |compiler: &str| {
            sandbox
                .sh(&format!(
                    "{compiler} {} program.c harness.o -o program; timeout 60 ./program",
                    program.flags
                ))
                .attempt()
        };
        let (expected, found) =
            (output("$CLANG"), output(&format!("PAA_MODE={} PAA_POLICY=always paa-cc", mode(seed))));
        assert!(
            expected.status.success() && found == expected,
            "seed {seed} with {}: {} and {}\n{}",
            program.flags,
            expected.status,
            found.status,
            program.source
        );
        runs += expected.stdout.split(|&byte| byte == b'\n').count() - 1;
        guards.add(&sandbox);
    }
    println!("seeds {seeds:?}: {runs} kernel runs, {guards:?}");
    assert!(guards.both >= seeds.count() / 4, "{guards:?}");
}

#[test]
fn csmith_programs_behave_as_with_clang() {
    let sandbox = Sandbox::new();
    sandbox.sh("mkdir store").succeed();
    let (mut guards, mut compared) = (Guards::default(), 0);
    let seeds = seeds(0..6);
    for seed in seeds.clone() {
        let build = format!("-O{} -w -I/usr/include/csmith program.c -o program", 2 + seed / 2 % 2);
        // Some of Csmith's programs never end.
        let expected = sandbox
            .sh(&format!(
                "csmith --seed {seed} --no-volatiles --max-funcs 4 -o program.c; $CLANG {build}; timeout 1 ./program"
            ))
            .attempt();
        if expected.status.success() {
            let found = sandbox
                .sh(&format!(
                    "PAA_MODE={} PAA_POLICY=always paa-cc {build}; timeout 60 ./program",
                    mode(seed)
                ))
                .attempt();
            assert_eq!(found, expected, "seed {seed}");
            guards.add(&sandbox);
            compared += 1;
        }
    }
    println!("seeds {seeds:?}: {compared} programs ended and were compared, {guards:?}");
    assert!(compared >= seeds.count() / 2 && sandbox.status()["compiled"] == compared);
}
