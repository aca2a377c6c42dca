//! Builds a program with `paa-cc`, and compares its kernels with their twins and with clang's build.

use crate::program::Program;
use crate::support::{ON_OLD_X86, Run, Sandbox};
use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::process::Output;

pub enum Verdict {
    Same(Runs),
    /// What `paa-cc`'s build did that clang's did not.
    Differs(String),
    /// Clang could not build or run it.
    Invalid(String),
}

#[derive(Debug, Default)]
pub struct Runs {
    pub compared: usize,
    /// Clang's own build disagreed with the twin. LLVM too reads through a reference after its
    /// object is freed, and reorders stores by their types.
    pub wrong_with_clang: usize,
    /// Only ours was wrong, but in a kernel that clang gets wrong too on another layout.
    pub latent_with_clang: usize,
    pub lost_tail_calls: usize,
    /// These ran both on this processor and on an old one.
    pub programs_with_clones: usize,
    pub by_rare_calls: BTreeMap<String, usize>,
}

impl Runs {
    pub fn add(&mut self, other: Runs) {
        self.compared += other.compared;
        self.wrong_with_clang += other.wrong_with_clang;
        self.latent_with_clang += other.latent_with_clang;
        self.lost_tail_calls += other.lost_tail_calls;
        self.programs_with_clones += other.programs_with_clones;
        for (kind, count) in other.by_rare_calls {
            *self.by_rare_calls.entry(kind).or_default() += count;
        }
    }
}

/// The command that runs one of our programs, from `PAA_TEST_PROGRAMS` if that is set.
pub fn under_test(name: &str) -> String {
    std::env::var("PAA_TEST_PROGRAMS").map_or(name.into(), |folder| format!("'{folder}/{name}'"))
}

/// The flag that compiles for a processor, and the command that runs its programs.
pub type Target = (&'static str, &'static str);

pub fn sandbox_with_harness((flag, _): Target) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/generated/c");
    let sources = "harness.c arena.c checks.c layout.c partner.c rare.c";
    sandbox.sh(&format!("$CLANG {flag} -O2 -Wall -Wextra -Werror -fPIE -r {sources} -o harness.o")).succeed();
    sandbox
}

pub fn compare(sandbox: &Sandbox, program: &Program, (flag, runner): Target) -> Verdict {
    sandbox.write("program.c", program.source());
    sandbox.write("kernels.h", program.kernels_source());
    let run = |first: &str, runner: &str| {
        sandbox.sh(&format!("ulimit -c 0 -t 20; {first}; exec {runner} ./program")).attempt()
    };
    let build_and_run = |compiler: &str| run(&format!("{compiler} {flag} {}", program.arguments()), runner);
    // An empty store keeps the counts of one program from deciding anything for the next.
    let mut ours = String::from("rm -rf store; mkdir store; ");
    if let Some(settings) = &program.profiling {
        let build = format!("{settings} {} {flag} {}", under_test("paa-cc"), program.arguments());
        ours += &format!("{build}; {runner} ./program >/dev/null; ");
    }
    let found = build_and_run(&format!("{ours}{} {}", program.settings, under_test("paa-cc")));
    let has_clones = sandbox.sh("grep -q paa.has_avx2 program").attempt().status.success();
    let on_old_processor = has_clones.then(|| run(":", ON_OLD_X86));
    let clangs = LazyCell::new(|| build_and_run("$CLANG"));
    match (judge(program, &found, &clangs), on_old_processor) {
        (Verdict::Same(runs), Some(old)) => match judge(program, &old, &clangs) {
            Verdict::Same(_) => Verdict::Same(Runs { programs_with_clones: 1, ..runs }),
            Verdict::Differs(how) => Verdict::Differs(format!("on a processor without SSE4, {how}")),
            invalid => invalid,
        },
        (verdict, _) => verdict,
    }
}

fn judge(program: &Program, found: &Output, expected: &impl Deref<Target = Output>) -> Verdict {
    // A clean run in which every kernel agrees with its twin needs no second opinion, which halves the cost.
    if found.status.success()
        && found.stderr.is_empty()
        && let Verdict::Same(runs @ Runs { wrong_with_clang: 0, .. }) =
            compare_lines(program, found, found, &[])
        && (runs.lost_tail_calls == 0)
    {
        return Verdict::Same(runs);
    }
    if !expected.status.success() {
        return Verdict::Invalid(ending(expected));
    }
    if (found.status, &found.stderr) != (expected.status, &expected.stderr) {
        return Verdict::Differs(ending(found));
    }
    compare_lines(program, expected, found, &miscompiled_kernels(expected))
}

fn miscompiled_kernels(output: &Output) -> Vec<String> {
    let text = String::from_utf8_lossy(&output.stdout);
    let lines = text.lines().map(|line| line.split(' ').collect::<Vec<_>>());
    lines.filter(|words| words.get(3) != words.get(4)).map(|words| words[0].into()).collect()
}

fn ending(output: &Output) -> String {
    format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr))
}

/// `c/harness.c` says what a line holds.
fn compare_lines(program: &Program, expected: &Output, found: &Output, faulty: &[String]) -> Verdict {
    let [expected, found] = [expected, found].map(|output| String::from_utf8_lossy(&output.stdout));
    if expected.lines().count() != found.lines().count() {
        return Verdict::Differs("the twins accepted different layouts".into());
    }
    let mut runs = Runs::default();
    for (expected, found) in expected.lines().zip(found.lines()) {
        let [expected, found] = [expected, found].map(|line| line.split(' ').collect::<Vec<_>>());
        let [kernel, layout, rare_calls, of_twin, of_kernel, lost_tail_calls] = expected[..] else {
            return Verdict::Invalid(format!("it printed {expected:?}"));
        };
        let symptom = match found[..] {
            _ if of_twin != of_kernel => {
                runs.wrong_with_clang += 1;
                continue;
            }
            _ if !found.starts_with(&expected[..5]) && faulty.iter().any(|own| own == kernel) => {
                runs.latent_with_clang += 1;
                continue;
            }
            [.., "0", _] => "faults",
            _ if !found.starts_with(&expected[..5]) => "gives another result",
            [.., "1"] if lost_tail_calls == "0" => "loses its tail call",
            _ => {
                runs.compared += 1;
                runs.lost_tail_calls += usize::from(lost_tail_calls != "0");
                *runs.by_rare_calls.entry(rare_calls.into()).or_default() += 1;
                continue;
            }
        };
        let features = &program.kernels.iter().find(|own| own.seed.to_string() == kernel).unwrap().features;
        return Verdict::Differs(format!("kernel {kernel} {features:?} {symptom} on layout {layout}"));
    }
    Verdict::Same(runs)
}
