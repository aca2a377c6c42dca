//! Runs each file in `cases/` and `bench/cases/`, comparing its warnings and output with plain clang's.
//!
//! Directives are comments of the form `// NAME: value`:
//!
//! | Name | Meaning |
//! |---|---|
//! | `FLAGS` | Compiler flags. Each such line is one build; the default is `-O2`. |
//! | `SETTINGS` | Variables for every build, such as `PAA_PGO=1`, with which branches must be counted. |
//! | `ARGUMENT` | The program is profiled without this argument, then run both ways. |
//! | `SPECULATES` | A function that must get a guard under `always`, which must pass and, with the argument, fail. |
//! | `PASSES` | The same, but its guard need not fail. |
//! | `REFUSES` | `function: reason`. Nothing in it may be speculated, and a loop must give this reason. |
//! | `VECTORISES` | Part of the symbol of a function that must have more vector loops than under clang. |
//! | `PACKS` | The same for vector stores that the SLP vectoriser makes. |
//!
//! A directive that ends with ` since 22` is skipped with an earlier LLVM, whose costs or facts differ.
//!
//! Each file in `analysis/` is LLVM IR, followed by what the analysis must print for it in lines that
//! start with `;;`. `PAA_TEST_BLESS=1` rewrites those lines. Its guards must also pass LLVM's verifier.

mod support;

use libtest_mimic::{Arguments, Trial};
use std::path::Path;
use support::{Run, Sandbox, in_repository};

#[derive(Default)]
struct Directives<'a> {
    flags: Vec<&'a str>,
    settings: &'a str,
    argument: &'a str,
    /// With whether the guard must also fail.
    speculates: Vec<(&'a str, bool)>,
    refuses: Vec<(&'a str, &'a str)>,
    vectorises: Vec<&'a str>,
    packs: Vec<&'a str>,
}

fn directives(source: &str) -> Directives<'_> {
    let mut found = Directives::default();
    let comments = source.lines().filter_map(|line| line.strip_prefix("// ")?.split_once(": "));
    for (name, value) in comments.filter(|(name, _)| name.bytes().all(|letter| letter.is_ascii_uppercase())) {
        let (value, least) = value.split_once(" since ").unwrap_or((value, "0"));
        match name {
            _ if env!("PAA_LLVM_MAJOR").parse::<u32>().unwrap() < least.parse().unwrap() => {}
            "FLAGS" => found.flags.push(value),
            "SETTINGS" => found.settings = value,
            "ARGUMENT" => found.argument = value,
            "SPECULATES" | "PASSES" => found.speculates.push((value, name == "SPECULATES")),
            "REFUSES" => found.refuses.push(value.split_once(": ").expect("REFUSES: function: reason")),
            "VECTORISES" => found.vectorises.push(value),
            "PACKS" => found.packs.push(value),
            _ => panic!("unknown directive {name}"),
        }
    }
    found.flags.extend(found.flags.is_empty().then_some("-O2"));
    found
}

/// Only a brief program is also run in `collect`, which records every pointer.
fn check(path: &Path, wanted: &Directives, flags: &str, is_brief: bool) -> Sandbox {
    let sandbox = Sandbox::new();
    let name = path.file_name().unwrap().to_str().unwrap();
    sandbox.write(name, std::fs::read(path).unwrap());
    let (theirs, ours) = if name.ends_with(".c") { ("$CLANG", "paa-cc") } else { ("$CLANGXX", "paa-c++") };
    let ours = format!("{} {ours}", wanted.settings);
    let run = if wanted.argument.is_empty() {
        "./case".to_owned()
    } else {
        format!("./case; ./case {}", wanted.argument)
    };
    let output =
        |compiler: &str| sandbox.sh(&format!("{compiler} {flags} {name} -o case 2>&1; {run}")).stdout_text();
    let expected = output(theirs);

    if is_brief {
        let collecting = format!("export PAA_STORE=$PWD/apart; PAA_MODE=collect {ours}");
        assert_eq!(output(&collecting), expected, "{flags}");
        let hedged = format!("PAA_TEST_HEDGE=1 PAA_MODE=use PAA_POLICY=always {ours}");
        assert_eq!(output(&hedged), expected, "{flags}");
    }
    sandbox.sh(&format!("{ours} {flags} {name} -o case; ./case")).succeed();
    for settings in ["PAA_MODE=use", "PAA_MODE=use PAA_POLICY=always", "PAA_POLICY=always"] {
        assert_eq!(output(&format!("{settings} {ours}")), expected, "{settings} {flags}");
    }
    sandbox.assert_pass_never_failed();
    if wanted.settings.contains("PAA_PGO") {
        assert!(
            sandbox
                .sh(&format!("{ours} {flags} {name} -S -emit-llvm -o -"))
                .stdout_text()
                .contains("@paa.branches")
        );
    }
    for &(function, must_fail) in &wanted.speculates {
        let loops = sandbox.loops_in(function);
        let rates: Vec<f64> = loops
            .iter()
            .filter(|row| row["speculated"] == true)
            .filter_map(|row| row["guard_pass_rate"].as_f64())
            .collect();
        assert!(
            rates.iter().any(|&rate| rate > 0.0 && (rate < 1.0 || !must_fail)),
            "{function} with {flags}: {loops:#?}"
        );
    }
    for &(function, reason) in &wanted.refuses {
        let loops = sandbox.loops_in(function);
        let refused = loops.iter().all(|row| row["speculated"] == false)
            && loops.iter().any(|row| row["reason"].as_str().unwrap().contains(reason));
        assert!(refused, "{function} with {flags}: {loops:#?}");
    }
    // A benchmark has to gain from its profile alone.
    let ours = format!("PAA_MODE=use {} {ours}", if is_brief { "PAA_POLICY=always" } else { "" });
    for (functions, only, sign) in
        [(&wanted.vectorises, "", "\nvector.body"), (&wanted.packs, "-fno-vectorize", "store <")]
    {
        if functions.is_empty() {
            continue;
        }
        let options = format!("{flags} {only} -w -S -emit-llvm -fno-discard-value-names {name} -o -");
        let modules =
            [theirs, &ours].map(|compiler| sandbox.sh(&format!("{compiler} {options}")).stdout_text());
        for function in functions {
            let [before, after] = modules.each_ref().map(|module| count_in(module, function, sign));
            assert!(after > before, "{function} with {flags}: {after} of {sign:?}, and clang has {before}");
        }
    }
    sandbox
}

/// How often `text` occurs in the functions whose symbols hold `symbol`.
fn count_in(module: &str, symbol: &str, text: &str) -> usize {
    let bodies = module.split("\ndefine ").skip(1).filter_map(|rest| rest.split("\n}\n").next());
    let is_named =
        |body: &&str| body.split(['@', '\n']).nth(1).unwrap().split('(').next().unwrap().contains(symbol);
    bodies.filter(is_named).map(|body| body.matches(text).count()).sum()
}

fn correctness(path: &Path) {
    let source = std::fs::read_to_string(path).unwrap();
    let wanted = directives(&source);
    assert!(
        !wanted.speculates.is_empty() || !wanted.refuses.is_empty() || wanted.settings.contains("PAA_PGO"),
        "a case must say what the pass does"
    );
    wanted.flags.iter().for_each(|flags| drop(check(path, &wanted, flags, true)));
}

/// With its profile, every benchmark is speculated but the one that has nothing to gain.
fn benchmark(path: &Path) {
    let name = path.file_name().unwrap().to_str().unwrap();
    let source = std::fs::read_to_string(path).unwrap();
    let speculates = check(path, &directives(&source), "-O2", false)
        .speculates(&format!("PAA_MODE=use paa-cc -O2 -c {name}"));
    assert_eq!(speculates, name != "always_overlaps.c");
}

fn analysis(path: &Path) {
    let text = std::fs::read_to_string(path).unwrap();
    let input: String = text.split_inclusive('\n').take_while(|line| !line.starts_with(";;")).collect();
    let sandbox = Sandbox::new();
    sandbox.write("case.ll", &input);
    // The wrapper acts only where there is a source file. The limit turns off every pass but ours.
    sandbox.write("empty.c", "");
    let options = "-O2 -w -fno-discard-value-names -mllvm -opt-bisect-limit=0 -Rpass-analysis=paa";
    let compile = format!("PAA_MODE=use PAA_POLICY=always paa-cc {options} -c case.ll empty.c");
    let remarks = sandbox.sh(&compile).stderr_text();
    sandbox.assert_pass_never_failed();
    let sites = remarks.split("remark: ").filter_map(|rest| Some(rest.split_once(" [-Rpass-analysis")?.0));
    let printed: String = sites
        .flat_map(str::lines)
        .map(|line| format!(";; {}\n", line.trim_start_matches("<unknown>:0:0: ")))
        .collect();
    assert!(!printed.is_empty(), "nothing was analysed");
    if std::env::var_os("PAA_TEST_BLESS").is_some() {
        std::fs::write(path, input + &printed).unwrap();
    } else {
        assert!(text[input.len()..] == printed, "the analysis now prints:\n{printed}");
    }
}

fn main() {
    let mut trials = Vec::new();
    for (folder, test) in [
        ("driver-tests/cases", correctness as fn(&Path)),
        ("bench/cases", benchmark),
        ("driver-tests/analysis", analysis),
    ] {
        for path in std::fs::read_dir(in_repository(folder)).unwrap().map(|entry| entry.unwrap().path()) {
            trials.push(Trial::test(
                format!("{folder}/{}", path.file_name().unwrap().display()),
                move || {
                    test(&path);
                    Ok(())
                },
            ));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
