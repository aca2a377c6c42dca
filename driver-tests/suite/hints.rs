//! What the network is told about a loop.

use crate::support::{Run, Sandbox};
use paa_cc::format::Document;
use paa_cc::graph::Question;
use paa_cc::graph::hints::Topic;
use paa_cc::store::records::GraphRecord;

/// The categories of a topic, over all of the source's questions of one kind.
fn categories(source: &str, question: Question, topic: Topic) -> Vec<usize> {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", source);
    sandbox.sh("PAA_SURVEY=1 paa-cc -O2 -c main.c").succeed();
    let graphs =
        sandbox.store().graph_paths().into_iter().map(|path| GraphRecord::read(&path).unwrap().graph);
    let queries = graphs.flat_map(|graph| graph.queries).filter(|query| query.question == question);
    let hints: Vec<_> = queries.flat_map(|query| query.hints).collect();
    (0..16).filter(|&category| hints.contains(&topic.is(category))).collect()
}

#[test]
fn rehearsals_find_the_overlaps_that_follow_from_arithmetic() {
    let [strangers, never, always] = [0, 1, 5];
    for (arguments, expected) in [("a, b, n", strangers), ("a + n, a, n", never), ("a + 1, a, n + 1", always)]
    {
        let source = format!(
            "__attribute__((noinline)) void twice(int *out, int *in, long n) {{ for (long i = 0; i < n; i++) out[i] = 2 * in[i]; }}
            void call(int *a, int *b, long n) {{ twice({arguments}); }}"
        );
        assert_eq!(categories(&source, Question::Range, Topic::Meetings), [expected], "{arguments}");
    }
}

#[test]
fn a_rehearsed_bound_follows_its_arithmetic() {
    let class = |bound: &str| {
        let source =
            format!("void g(int); void f(int w, int h) {{ for (int i = 0; i < {bound}; i++) g(i); }}");
        categories(&source, Question::Long, Topic::RehearsedIterations)[0]
    };
    let classes = ["w / 16", "w", "w * h * 3"].map(class);
    assert!(classes.is_sorted_by(|a, b| a < b), "{classes:?}");
}
