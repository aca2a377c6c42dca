//! `paa status`, `paa doctor` and `paa setup`.

use crate::support::{Run, Sandbox, programs};

#[test]
fn status_always_ends_with_the_next_useful_step() {
    let sandbox = Sandbox::new();
    sandbox.write("plain.c", "int main(void) { return 0; }");
    for (action, next) in [
        ("true", "build this project"),
        ("paa-cc -O2 -fsanitize=address -c main.c", "stood aside because a sanitizer is on"),
        ("paa-cc plain.c", "built at -O0"),
        ("paa-cc -O2 plain.c", "no candidate loops"),
        ("PAA_POLICY=profile paa-cc -O2 main.c -o main", "has not run yet"),
        ("./main", "rebuild those sources"),
        ("paa-cc -O2 main.c -o main", "PAA_MODE=use"),
        ("PAA_MODE=use paa-cc -O2 main.c plain.c -c", "ready to ship"),
        ("echo > store/counts.paa", "paa doctor"),
    ] {
        let said = sandbox.sh(&format!("({action}) > /dev/null; paa status")).stdout_text();
        assert!(
            said.lines().last().unwrap().contains(next) && said.lines().count() <= 24,
            "after {action}: {said}"
        );
        assert_eq!(said.contains("Rebuild      main.c"), action == "./main");
    }
}

#[test]
fn without_the_trainer_it_still_speculates_and_says_how_to_add_it() {
    let sandbox = Sandbox::new();
    sandbox
        .sh(&format!("mkdir bin; cp {}/{{paa,paa-cc,paa-cxx,paa-pass}} bin", programs().display()))
        .succeed();
    sandbox.sh("export PAA_AUTO_TRAIN=1; bin/paa-cc -O2 main.c -o main; ./main; bin/paa doctor; bin/paa-c++ --version").succeed();
    assert!(sandbox.speculates("PAA_POLICY=profile bin/paa-cc -O2 -c main.c"));
    assert!(sandbox.sh("bin/paa status").stdout_text().contains("--features train"));
    assert!(sandbox.sh("bin/paa train").failure_text().contains("--features train"));
}

#[test]
fn doctor_tries_the_whole_chain_away_from_the_users_store() {
    let sandbox = Sandbox::new();
    let result = sandbox.sh("PAA_MODE=off paa doctor --json").json();
    let passed = |check: &str| {
        result["checks"]
            .as_array()
            .unwrap()
            .iter()
            .any(|found| found["check"] == check && found["level"] == "ok")
    };
    assert!(["compile", "run", "record", "speculate", "predict"].into_iter().all(passed), "{result}");
    assert!(!cfg!(feature = "train") || passed("trainer"));
    assert!(!sandbox.path("store").exists());
}

#[test]
fn output_is_plain_in_a_pipe_and_a_closed_one_is_no_error() {
    let sandbox = Sandbox::profiled();
    for command in ["status", "report", "config", "predict main.c", "gc", "completions bash", "report --json"]
    {
        let output = sandbox.sh(&format!("paa {command}")).succeed();
        assert!(!output.stdout.contains(&0x1b) && output.stderr.is_empty());
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert!(sandbox.sh(&format!("paa {command}")).stdout(writer).succeed().stderr.is_empty());
    }
}

#[test]
fn setup_installs_working_man_pages_and_completions() {
    let sandbox = Sandbox::new();
    sandbox.sh("paa setup --prefix local; mandoc -Tlint -Wwarning local/share/man/man?/*").succeed();
    let offered = sandbox.sh("source local/share/bash-completion/completions/paa; COMP_WORDS=(paa rep); COMP_CWORD=1; _paa paa rep paa; echo ${COMPREPLY[@]}").stdout_text();
    assert_eq!(offered, "report\n");
}
