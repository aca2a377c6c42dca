//! Counts tell the truth, and decisions weigh them by the work behind them.

use crate::support::{Run, Sandbox};

/// The first argument is the length. With a second, the guard fails.
const SHORT_COPIES: &str = "
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
struct copy { unsigned char *to, *from; int length; };
__attribute__((noinline)) void copy(struct copy *c) {
  for (int i = 0; i < c->length; i++) c->to[i] = c->from[i] + 1;
}
int main(int argc, char **argv) {
  static unsigned char bytes[2][999];
  static struct { struct copy c; unsigned char after[999]; } block;
  struct copy *c = &block.c;
  for (int round = 0; round < 300000; round++) {
    // The first four stores may land on the length, and then leave it as it is.
    *c = (struct copy){argc > 2 ? (unsigned char *)&c->length : bytes[0], bytes[1], atoi(argv[1])};
    memset(bytes[1], 255, 4);
    bytes[1][0] = c->length - 1;
    copy(c);
  }
  printf(\"%d %d\\n\", bytes[0][1], block.after[1]);
}";
const BUILD: &str = "paa-cc -O2 main.c -o main";

fn measured_with(arguments: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", SHORT_COPIES);
    sandbox.sh(&format!("{BUILD}; ./main {arguments}")).succeed();
    sandbox
}

/// Loops that leave early, have no count, or call. The program prints each one's entries and iterations.
const UNCOUNTED: &str = r#"
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#define APART __attribute__((noinline))
struct text { unsigned char *bytes; long length; };
struct node { struct node *next; };
static jmp_buf out;
APART int leaves_early(struct text *t, long *at) {
  int sum = 0;
  while (*at < t->length) { int c = t->bytes[*at]; sum += c; ++*at; if (c) return sum; }
  return -1;
}
APART struct node *chases(struct node *n) { do n = n->next; while (n->next); return n; }
APART void step(int i) { if (i == 6) longjmp(out, 1); }
APART void jumps_out(int n) { for (int i = 0; i < n; i++) step(i); }
APART void nest(struct text *t, int rows) {
  for (int y = 0; y < rows; y++)
    for (long x = 0; x < t->length; x++) t->bytes[y * 300 + x] += x;
}
int main(int argc, char **argv) {
  static struct node list[10];
  struct text t = {calloc(900000, 1), 900000};
  for (long i = 2; i < t.length; i += 3) t.bytes[i] = 1;
  for (int i = 0; i < 9; i++) list[i].next = list + i + 1;
  for (long at = 0; at < t.length;) leaves_early(&t, &at);
  for (volatile int i = 0; i < 5000; i++) if (chases(list + argc - 1) && !setjmp(out)) jumps_out(1000 * argc);
  nest(&(struct text){t.bytes, 300}, 40 * argc);
}"#;

fn entries(sandbox: &Sandbox, function: &str) -> u64 {
    sandbox.loops_in(function)[0]["entries"].as_u64().unwrap()
}

#[test]
fn iterations_are_those_that_ran_with_or_without_a_guard() {
    for policy in ["profile", "always"] {
        let sandbox = Sandbox::new();
        sandbox.write("main.c", UNCOUNTED);
        sandbox.sh(&format!("PAA_POLICY={policy} {BUILD}; ./main")).succeed();
        for (function, entries, iterations) in [
            ("leaves_early", 300_000, 3.0),
            ("chases", 5000, 9.0),
            ("jumps_out", 5000, 7.0),
            ("nest", 1, 40.0),
        ] {
            let row = &sandbox.loops_in(function)[0];
            assert_eq!(
                (&row["entries"], &row["mean_iterations"]),
                (&entries.into(), &iterations.into()),
                "{row}"
            );
        }
        assert_eq!(sandbox.loops_in("nest")[0]["inner"][0]["mean_iterations"], 300.0);
        assert_eq!(sandbox.loops_in("")[0]["function"], "leaves_early");
        let remarks = sandbox.sh("PAA_MODE=use paa-cc -O2 -c main.c -Rpass-missed=paa").stderr_text();
        assert!(remarks.contains("main.c:11:3: remark: loop left alone"), "{remarks}");
    }
}

#[test]
fn a_costly_probe_goes_and_its_loop_keeps_its_heat() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", UNCOUNTED);
    let heat = || sandbox.loops_in("chases")[0]["heat"].as_f64().unwrap();
    sandbox.sh(&format!("{BUILD}; ./main")).succeed();
    let before = heat();
    sandbox.sh(&format!("{BUILD}; ./main; ./main")).succeed();
    assert_eq!([entries(&sandbox, "chases"), entries(&sandbox, "leaves_early")], [5000, 900_000]);
    assert!((heat() / before - 1.0).abs() < 0.1);
    sandbox.sh(&format!("PAA_MODE=collect {BUILD}; ./main")).succeed();
    assert_eq!(entries(&sandbox, "chases"), 10_000);
}

#[test]
fn a_short_loop_that_becomes_long_is_noticed() {
    let sandbox = measured_with("3");
    assert!(!sandbox.speculates(BUILD));
    sandbox.sh("./main 200").succeed();
    assert!(sandbox.speculates(BUILD));
}

#[test]
fn a_guard_that_comes_to_fail_is_withdrawn() {
    let sandbox = measured_with("40");
    assert!(sandbox.speculates(BUILD));
    for _ in 0..3 {
        sandbox.sh(&format!("./main 40 overlap; {BUILD}")).succeed();
    }
    assert!(!sandbox.speculates(BUILD));
    sandbox.assert_pass_never_failed();
}

#[test]
fn a_run_that_does_no_work_withdraws_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        SHORT_COPIES.replace("  static unsigned", "  if (argc < 2) return 0;\n  static unsigned"),
    );
    sandbox.sh(&format!("{BUILD}; ./main")).succeed();
    assert_eq!(sandbox.status()["runs"], 1);
    assert!(sandbox.speculates(&format!("PAA_MODE=use {BUILD}")));
}

#[test]
fn counts_follow_a_loop_through_other_flags_and_inlining() {
    let (long, short) = (measured_with("200"), measured_with("3"));
    for flags in ["-O3", "-O2 -g -fPIC -march=x86-64-v3 -fwrapv", "-O2 -Dnoinline=always_inline", "-O1"] {
        let build = |policy: &str| format!("PAA_MODE=use PAA_POLICY={policy} paa-cc {flags} -c main.c");
        assert!(long.speculates(&build("profile")) && !short.speculates(&build("both")), "{flags}");
    }
}

#[test]
fn llvm_has_the_last_word_on_a_copy() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "__attribute__((noinline)) void scale(float *out, const float *in, float *k, int n) {
           for (int i = 0; i < n; i++) { float v = in[i]; out[i] = v * k[1]; if (v < 0) k[0] = v; }
         }
         float out[4096], in[4096], k[2] = {0, 2};
         int main(void) { for (int round = 0; round < 1000; round++) scale(out, in, k, 4096); }",
    );
    let remarks =
        |compiler: &str| sandbox.sh(&format!("{compiler} -O2 -c main.c -Rpass=loop-vectorize")).stderr_text();
    sandbox.sh(&format!("{BUILD}; ./main")).succeed();
    assert!(sandbox.speculates("PAA_MODE=use PAA_POLICY=always paa-cc -O2 -c main.c"));
    assert_eq!(remarks("$CLANG").contains("vectorized"), crate::support::CLANG != "clang-18");
    // LLVM 18 does not vectorise the original, so there the copy is the better.
    if crate::support::CLANG == "clang-18" {
        assert!(sandbox.speculates("PAA_MODE=use paa-cc -O2 -c main.c"));
    } else {
        assert_eq!(remarks("PAA_MODE=use PAA_DISPATCH=0 paa-cc"), remarks("$CLANG"));
        assert_eq!(sandbox.loops_in("scale")[0]["speculated"], false);
        sandbox.sh("$CLANG -O2 -S -emit-llvm main.c -o plain; PAA_MODE=use PAA_DISPATCH=0 paa-cc -O2 -S -emit-llvm main.c; cmp plain main.ll").succeed();
    }
}
