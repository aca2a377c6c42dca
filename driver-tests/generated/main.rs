//! Generated programs, compared with plain clang.
//!
//! `PAA_TEST_SEEDS=0..5000` chooses the seeds of each comparison, for a longer run.
//! `PAA_TEST_PROGRAMS=FOLDER` tests the `paa-cc` of another build.

mod compare;
mod grammar;
mod program;
mod reduce;
#[path = "../support/mod.rs"]
mod support;
mod tree;

use compare::{Runs, Target, Verdict, compare, sandbox_with_harness, under_test};
use program::Program;
use std::ops::Range;
use support::{FOR_ARM, ON_ARM, Run, Sandbox};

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
        sandbox.assert_pass_never_failed();
        let report = sandbox.sh(&format!("{} report --json", under_test("paa"))).json();
        for row in report["loops"].as_array().unwrap().iter().filter(|row| row["speculated"] == true) {
            let rate = row["guard_pass_rate"].as_f64();
            let (passed, failed) = (rate.is_some_and(|rate| rate > 0.0), rate.is_some_and(|rate| rate < 1.0));
            self.made += 1;
            self.passed += usize::from(passed);
            self.failed += usize::from(failed);
            self.both += usize::from(passed && failed);
        }
    }
}

#[test]
fn loops_over_overlapping_buffers_behave_as_with_clang() {
    compare_all(("", ""), seeds(0..100));
}

#[test]
fn on_aarch64_they_do_too() {
    assert!(compare_all((FOR_ARM, ON_ARM), seeds(100..110)).passed > 0);
}

/// LLVM takes a read out of its branch in these, and only clang's luck puts it back. No guard, probe or counter may end that.
#[test]
fn a_read_that_llvm_made_early_stays_behind_its_test() {
    let sandbox = sandbox_with_harness(("", ""));
    for seed in [38, 161, 354, 496, 574, 694, 2612, 3073, 3616, 3674, 4274, 4877] {
        let verdict = compare(&sandbox, &Program::generate(seed), ("", ""));
        assert!(
            matches!(verdict, Verdict::Same(Runs { latent_with_clang: 0, compared: 1.., .. })),
            "seed {seed}"
        );
    }
}

fn compare_all(target: Target, seeds: Range<u64>) -> Guards {
    let sandbox = sandbox_with_harness(target);
    let (mut guards, mut runs, mut failing) = (Guards::default(), Runs::default(), Vec::new());
    for seed in seeds.clone() {
        let program = Program::generate(seed);
        match compare(&sandbox, &program, target) {
            Verdict::Same(own) => {
                if own.latent_with_clang > 0 {
                    println!(
                        "seed {seed} with {}: a kernel that clang gets wrong is wrong on another layout",
                        program.settings
                    );
                }
                runs.add(own);
                guards.add(&sandbox);
            }
            Verdict::Differs(how) => {
                println!("seed {seed} with {} {}: {how}", program.settings, program.arguments());
                failing.push(seed);
            }
            Verdict::Invalid(how) => panic!("seed {seed} fails with clang: {how}\n{program}"),
        }
    }
    println!("seeds {seeds:?}: {runs:?}, {guards:?}");
    if let Some(&first) = failing.first() {
        let differs = |program: &Program| matches!(compare(&sandbox, program, target), Verdict::Differs(_));
        let small = reduce::reduced(Program::generate(first), differs);
        panic!("seeds {failing:?} differ from clang. Seed {first} reduces to:\n{small}");
    }
    let programs = seeds.count();
    // A few programs may happen to have no guard, or no exception.
    if programs >= 50 {
        assert!(runs.compared >= 200 * programs && runs.wrong_with_clang <= runs.compared / 50, "{runs:?}");
        assert!(runs.by_rare_calls.keys().eq(["few", "left", "many", "none", "thrown"]), "{runs:?}");
        assert!(guards.made >= programs / 2 && guards.both >= programs / 8, "{guards:?}");
        assert!(
            !cfg!(target_arch = "x86_64") || target.0 == FOR_ARM || runs.programs_with_clones >= programs / 4,
            "{runs:?}"
        );
    }
    guards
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
                    "PAA_MODE={} PAA_POLICY=always {} {build}; timeout 60 ./program",
                    mode(seed),
                    under_test("paa-cc")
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
