//! `paa dataset`, on programs whose answers are known.

use crate::support::{Run, Sandbox, wait_until};
use paa_cc::{graph::QueryKind, research::dataset::folder::Dataset};
use serde_json::{Value, json};

const BUILD: &str = "paa dataset build known --ignore-function main --ignore-function 'std::*' --json";

fn with_known_programs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/programs");
    sandbox
}

fn queries(sandbox: &Sandbox, program: &str) -> Vec<Value> {
    sandbox.sh(&format!("paa dataset show data {program} --json")).json()["queries"]
        .as_array()
        .unwrap()
        .clone()
}

/// The counts for the two `int` locations that LLVM cannot tell apart: the pointers that are followed.
fn followed_pair(sandbox: &Sandbox, program: &str) -> Vec<[u64; 2]> {
    let all = queries(sandbox, program);
    let open = all.iter().filter(|query| query["conventional"] == "may" && query["bytes"] == json!([4, 4]));
    open.map(|query| ["overlapped", "samples"].map(|key| query[key].as_u64().unwrap())).collect()
}

#[test]
fn counts_are_exact_over_all_argument_lists_and_recursion_keeps_activations_apart() {
    let sandbox = with_known_programs();
    let summary = sandbox.sh(&format!("{BUILD} -o data --args 8 --args \"'40' more\"")).json();
    assert_eq!((&summary["measured"], &summary["added"]), (&json!(3), &json!(3)));
    assert_eq!(followed_pair(&sandbox, "quarter.c"), [[12, 48]]);
    assert_eq!(followed_pair(&sandbox, "recursive.c"), [[0, 10]]);
    assert!(!sandbox.path("store").exists(), "a dataset's runs stay out of the store");

    let sizes = queries(&sandbox, "sizes.cpp");
    assert!(sizes.iter().all(|query| query["function"] == "_ZN6shapes5bytesEv"));
    let answers: Vec<_> = sizes
        .iter()
        .filter(|query| query["probability"] == 1.0)
        .map(|query| (&query["conventional"], &query["bytes"]))
        .collect();
    assert_eq!(answers, [(&json!("partial"), &json!([1, 8])); 2]);
    assert_eq!(
        sizes.iter().filter(|query| query["conventional"] == "no" && query["probability"] == 0.0).count(),
        4
    );
    let ir =
        sandbox.sh("paa dataset show data quarter.c --ir | tee base.ll; $CLANG -w base.ll").stdout_text();
    assert!(ir.contains("@pair(") && !ir.contains("__paa"));
}

#[test]
fn with_pointee_sizes_a_structs_pointer_covers_its_fields() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "all/field.c",
        "struct s { long a, b; int c; } one;
         int get(struct s *p) { return p ? p->c : 0; } int main(void) { return get(&one); }",
    );
    let meeting_the_field = |option: &str| -> Vec<Value> {
        sandbox
            .sh(&format!("rm -rf data; paa dataset build all -o data --ignore-function main {option}"))
            .succeed();
        let all = queries(&sandbox, "field.c").into_iter();
        all.filter(|query| query["probability"] == 1.0 && query["bytes"][0] == 4)
            .map(|own| own["bytes"][1].clone())
            .collect()
    };
    assert!(meeting_the_field("").is_empty());
    assert_eq!(meeting_the_field("--pointee-sizes"), [24, 24]);
    assert!(
        sandbox
            .sh("paa dataset build all -o data --ignore-function main")
            .failure_text()
            .contains("pointee_sizes")
    );
}

#[test]
fn a_folder_is_one_program_with_its_own_arguments_and_optimised_builds_have_range_pairs() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "all/copy/copy.c",
        "void copy(char *to, char *from, int n) { for (int i = 0; i < n; i++) to[i] = from[i] + 1; }",
    );
    sandbox.write(
        "all/copy/main.c",
        "int atoi(const char *); void copy(char *, char *, int); char b[99];
         int main(int c, char **v) { copy(b + atoi(v[1]), b, 10); }",
    );
    sandbox.write("all/copy/args", "# the distance\r\n9\r\n10\r\n50\r\n");
    sandbox.sh("paa dataset build all --per-folder -O2 -o data").succeed();
    let all = queries(&sandbox, "copy");
    let ranges: Vec<_> = all
        .iter()
        .filter(|query| query["kind"] == "range")
        .map(|query| (&query["overlapped"], &query["samples"]))
        .collect();
    assert_eq!(ranges, [(&json!(1), &json!(3))]);
}

#[test]
fn programs_that_fail_are_counted_and_skipped() {
    let sandbox = with_known_programs();
    for (name, body) in [
        ("broken", "nonsense"),
        ("crashes", "*(volatile int *)0 = 1;"),
        ("hangs", "if (!fork()) execlp(\"sleep\", \"paa-test-orphan\", \"1000\", NULL); pause();"),
        ("greedy", "memset(malloc(1 << 30), 1, 1 << 30);"),
        ("litters $(touch x)", "fopen(\"litter\", \"w\");"),
        ("unwanted", "nonsense"),
    ] {
        let headers =
            ["stdio", "stdlib", "string", "unistd"].map(|header| format!("#include <{header}.h>\n")).concat();
        sandbox.write(format!("known/bad/{name}.c"), format!("{headers}int main(void) {{ {body} }}"));
    }
    let summary =
        sandbox.sh(&format!("{BUILD} -o data --time-limit 3 --memory-limit 256 --ignore-file 'unw*'")).json();
    let counts =
        ["measured", "failed_to_compile", "crashed", "timed_out"].map(|key| summary[key].as_u64().unwrap());
    assert_eq!(counts, [4, 1, 2, 1]);
    assert_eq!(
        sandbox.sh("find . -name litter -o -name x; pgrep -f '^paa-test-orphan' || true").stdout_text(),
        ""
    );
    assert!(sandbox.sh("paa dataset show data bad/broken.c").failure_text().contains("nonsense"));
}

#[test]
fn an_interrupted_build_resumes_and_merged_shards_equal_the_whole() {
    let sandbox = with_known_programs();
    sandbox
        .sh("for n in $(seq 17); do sed \"s/= 7/= $n/\" known/recursive.c > known/copy$n.c; done; mkdir tmp")
        .succeed();
    let mut first = sandbox.sh(&format!("TMPDIR=$PWD/tmp exec {BUILD} -o data -j 1")).spawn().unwrap();
    wait_until("a program is kept", || {
        !paa_cc::store::files_in(&sandbox.path("data/programs"), "program").is_empty()
    });
    first.kill().unwrap();
    first.wait().unwrap();
    let kept = sandbox.sh("paa dataset show data --json").json()["programs"].as_u64().unwrap();
    let resumed = sandbox.sh(&format!("{BUILD} -o data")).json();
    assert_eq!((&resumed["added"], &resumed["programs"]), (&json!(20 - kept), &json!(20)));

    sandbox.sh(&format!("for i in 1 2 3; do {BUILD} -o shard$i --shard $i/3; done; paa dataset merge shard? shard1 -o merged; diff -r data merged")).succeed();
    assert!(sandbox.sh(&format!("{BUILD} -o data -O1")).failure_text().contains("opt_level"));
    let other = format!(
        "{BUILD} -o other --sample 2 --args 1 | grep '\"programs\": 2'; paa dataset merge data other -o mixed"
    );
    assert!(sandbox.sh(&other).failure_text().contains("argument_lists") && !sandbox.path("mixed").exists());
}

#[test]
fn similar_programs_share_a_part() {
    let sandbox = Sandbox::new();
    for (family, copy) in (0..20).flat_map(|family| (0..2).map(move |copy| (family, copy))) {
        let body: String =
            (0..12).map(|line| format!("a[{}] = b[{line}] + {family};", family * 20 + line)).collect();
        let text = format!("void f{copy}(int *a, int *b) {{ {body} a[0] = {copy}; }} int main(void) {{}}");
        sandbox.write(format!("known/{family}-{copy}.c"), text);
    }
    let summary = sandbox.sh(&format!("{BUILD} -o data")).json();
    assert_eq!((&summary["groups"], &summary["largest_group"]), (&json!(20), &json!(2)));
    assert_eq!(
        ["train", "validation", "test"].map(|part| summary["parts"][part]["programs"].as_u64().unwrap()),
        [32, 4, 4]
    );
    let part = |family, copy| {
        sandbox.sh(&format!("paa dataset show data {family}-{copy}.c --json")).json()["part"].take()
    };
    assert!((0..20).all(|family| part(family, 0) == part(family, 1)));
}

#[test]
fn the_store_becomes_a_dataset_that_scores_the_current_model() {
    let sandbox = Sandbox::new();
    assert!(sandbox.sh("paa dataset build --store -o data").failure_text().contains("no measured function"));
    sandbox.sh("paa-cc -O2 main.c -o main; ./main overlap; paa dataset build --store -o data").succeed();
    let scored = sandbox.sh("paa eval data --whole --json --plots plots").json();
    let mut errors = Vec::new();
    let (model, programs) =
        (sandbox.store().model().unwrap(), Dataset::open(&sandbox.path("data")).unwrap().programs());
    for labelled in programs.unwrap()[0].graphs(QueryKind::Range) {
        let answers =
            model.predict(&labelled.graph).into_iter().zip(&labelled.tallies).zip(&labelled.graph.queries);
        let answers = answers.filter(|(_, query)| query.question.is_about_overlap());
        errors.extend(
            answers.filter_map(|((guess, tally), _)| Some(f64::from(guess - tally.probability()?).powi(2))),
        );
    }
    let (brier, range) = (errors.iter().sum::<f64>() / errors.len() as f64, &scored["models"][0]);
    assert!(range["task"] == "range" && range["queries"] == errors.len(), "{range}");
    assert!(
        brier > 0.05 && (range["probabilities"]["brier"].as_f64().unwrap() - brier).abs() < 1e-6,
        "{range}"
    );
    assert!(sandbox.path("plots/1-calibration.svg").exists());
}

#[test]
fn a_survey_measures_pairs_that_no_guard_tests_and_speculates_nothing() {
    let sandbox = Sandbox::new();
    let shift =
        "__attribute__((noinline)) void shift(char *a, char *b, int n) { while (n--) *a++ = *b++ * 3; }
                 char s[99]; int main(int c, char **v) { shift(s, s + c, 50 + c); shift(s + 60, s, 20); }";
    sandbox.write("shift.c", shift);
    let range_pairs = |setting: &str| {
        let script = format!(
            "{setting} paa-cc -O2 shift.c; ./a.out; paa dataset build --store -o data >&2 && paa dataset show data $PWD/shift.c | grep ^range"
        );
        String::from_utf8(sandbox.sh(&script).attempt().stdout).unwrap()
    };
    assert_eq!(range_pairs(""), "");
    assert!(range_pairs("PAA_SURVEY=1").contains(" 1/2 "));
    assert!(
        sandbox.speculates("PAA_POLICY=always paa-cc -O2 main.c")
            && !sandbox.speculates("PAA_SURVEY=1 PAA_POLICY=always paa-cc -O2 main.c")
    );
    sandbox.assert_pass_never_failed();
}

#[test]
fn a_damaged_record_or_another_schema_is_named_and_building_again_repairs_it() {
    use paa_cc::format::Document;
    use paa_cc::{research::dataset::program::Program, store::files_in};
    let sandbox = with_known_programs();
    sandbox.sh(&format!("{BUILD} -o data")).succeed();
    let file = files_in(&sandbox.path("data/programs"), "program").remove(0);
    let (name, good) = (file.file_name().unwrap().to_str().unwrap(), std::fs::read(&file).unwrap());
    let foreign = Program { schema: 99, ..Program::decode(&good).unwrap() }.encode();
    for (bytes, cause) in [(&good[..good.len() - 1], "truncated"), (&foreign, "feature schema 99")] {
        std::fs::write(&file, bytes).unwrap();
        let complaint = sandbox.sh("paa eval data").failure_text();
        assert!(complaint.contains(name) && complaint.contains(cause), "{complaint}");
    }
    assert_eq!(sandbox.sh(&format!("{BUILD} -o data")).json()["added"], 1);
    assert!(sandbox.sh("paa dataset show known").failure_text().contains("is not a dataset"));
}

#[test]
fn ctrl_c_leaves_no_program_running_and_no_scratch_folder() {
    let sandbox = Sandbox::new();
    let mark = sandbox.path("pid");
    let program = format!(
        "#include <stdio.h>\n#include <unistd.h>\nint main(void) {{ FILE *f = fopen({mark:?}, \"w\"); fprintf(f, \"%d\", getpid()); fclose(f); pause(); }}"
    );
    sandbox.write("programs/waits.c", program);
    // A test run in the background inherits an ignored SIGINT.
    let script = "mkdir tmp; TMPDIR=$PWD/tmp exec env --default-signal=INT paa dataset build programs --out data --time-limit 600";
    let mut running = sandbox.sh(script).spawn().unwrap();
    crate::support::wait_until("it runs", || mark.metadata().is_ok_and(|found| found.len() > 0));
    sandbox.sh(&format!("kill -INT {}", running.id())).succeed();
    assert!(!running.wait().unwrap().success());
    sandbox
        .sh("rmdir tmp; test ! -e /proc/$(cat pid); test -z \"$(ls data/programs 2> /dev/null)\"")
        .succeed();
}
