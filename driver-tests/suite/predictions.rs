//! `paa predict`.

use crate::support::{Run, Sandbox};
use paa_cc::graph::QueryKind;

fn probabilities(sandbox: &Sandbox, kind: QueryKind) -> Vec<f32> {
    let answers = sandbox.sh("paa predict main.c --json -- -O2").json();
    let chosen = answers.as_array().unwrap().iter();
    let chosen = chosen.filter(|answer| answer["kind"] == kind.name() && answer["function"] == "brighten");
    let found: Vec<f32> = chosen.map(|answer| answer["probability"].as_f64().unwrap() as f32).collect();
    assert!(!found.is_empty(), "{answers}");
    found
}

#[test]
fn the_shipped_model_expects_a_buffer_to_miss_its_own_descriptor() {
    let sandbox = Sandbox::new();
    for kind in QueryKind::ALL {
        let found = probabilities(&sandbox, kind);
        assert!(found.iter().all(|&chance| chance > 0.0 && chance < 0.2), "{kind:?}: {found:?}");
    }
}

#[test]
fn the_answers_are_those_that_a_build_uses() {
    let sandbox = Sandbox::profiled();
    let pairs = sandbox.loops_in("brighten")[0]["pairs"].take();
    let used = pairs.as_array().unwrap().iter().map(|pair| pair["predicted"].as_f64().unwrap() as f32);
    assert_eq!(probabilities(&sandbox, QueryKind::Range), used.collect::<Vec<_>>());
}

#[test]
fn the_stores_model_answers_both_kinds_of_query() {
    let sandbox = Sandbox::new();
    sandbox.answer_with(|_| 0.75);
    for kind in QueryKind::ALL {
        assert!(probabilities(&sandbox, kind).iter().all(|chance| (chance - 0.75).abs() < 1e-4));
    }
}

/// The answer about `fill`, whose caller is in its file.
fn with_caller(call: &str, question: &str) -> f64 {
    let sandbox = Sandbox::new();
    let fill = "__attribute__((noinline)) void fill(char *out, const char *in, int n) { for (int i = 0; i < n; i++) out[i] = in[i] + 1; }";
    sandbox.write("main.c", format!("{fill} char a[4000], b[4000]; void f(void) {{ {call}; }}"));
    let answers = sandbox.sh("paa predict main.c --sites --json -- -O2").json();
    answers.as_array().unwrap().iter().find(|own| own["kind"] == question).unwrap()["probability"]
        .as_f64()
        .unwrap()
}

#[test]
fn what_the_callers_pass_changes_the_answers() {
    assert!(with_caller("fill(a, a, 4000)", "equal") > with_caller("fill(a, b, 4000)", "equal") + 0.05);
    assert!(with_caller("fill(a, b, 4000)", "long") > with_caller("fill(a, b, 3)", "long") + 0.05);
}

#[test]
fn each_answer_about_a_site_steers_a_first_build() {
    use paa_cc::graph::Question;
    let sandbox = Sandbox::new();
    let speculates_with = |no: Option<Question>| {
        sandbox.answer_with(|own| if own.is_about_overlap() || Some(own) == no { 0.0001 } else { 0.9999 });
        sandbox.speculates("PAA_MODE=use paa-cc -O2 -c main.c")
    };
    assert_eq!([None, Some(Question::Long), Some(Question::Hot)].map(speculates_with), [true, false, false]);
    sandbox.write(
        "main.c",
        "void mix(char *out, char *in, long n) { for (long i = 0; i < n; i++) out[i] = in[i] ^ 7; }",
    );
    assert_eq!([None, Some(Question::Equal)].map(speculates_with), [true, false]);
}
