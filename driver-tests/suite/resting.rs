//! Probes on very short loops rest once they are well measured.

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

/// The samples and the entries that one more run adds.
fn added_by(sandbox: &Sandbox, arguments: &str) -> [u64; 2] {
    let counts = || ["samples", "entries"].map(|key| sandbox.loops_in("copy")[0][key].as_u64().unwrap());
    let before = counts();
    sandbox.sh(&format!("./main {arguments}")).succeed();
    let after = counts();
    [0, 1].map(|index| after[index] - before[index])
}

#[test]
fn a_short_loop_rests_until_its_turn_comes_again() {
    let sandbox = measured_with("3");
    assert!(!sandbox.speculates(BUILD));
    assert_eq!(added_by(&sandbox, "3"), [0, 0]);
    sandbox.sh(&format!("for run in $(seq 22); do ./main 3; done; {BUILD}")).succeed();
    assert!(added_by(&sandbox, "200")[0] > 0);
    assert!(sandbox.speculates(BUILD), "it has become long enough");
}

#[test]
fn an_edit_elsewhere_in_the_file_or_collect_wakes_the_probe() {
    let sandbox = measured_with("3");
    sandbox.sh(&format!("PAA_MODE=collect {BUILD}")).succeed();
    assert_eq!(added_by(&sandbox, "3"), [300_000; 2]);
    sandbox.sh(&format!("echo 'int more(int x) {{ return x + 1; }}' >> main.c; {BUILD}")).succeed();
    assert!(added_by(&sandbox, "3")[0] > 0);
}

#[test]
fn a_brief_guard_counts_only_its_failures_and_is_still_withdrawn() {
    let sandbox = measured_with("40");
    assert!(sandbox.speculates(BUILD));
    assert_eq!(added_by(&sandbox, "40"), [0, 0]);
    let both = |program: &str| sandbox.sh(&format!("{program} 40; {program} 40 overlap")).stdout_text();
    sandbox.sh("$CLANG -O2 main.c -o plain").succeed();
    assert_eq!(both("./main"), both("./plain"));
    for _ in 0..4 {
        let [samples, entries] = added_by(&sandbox, "40 overlap");
        assert!(samples == 0 && entries > 200_000, "{samples} {entries}");
    }
    assert!(!sandbox.speculates(BUILD));
    assert!(added_by(&sandbox, "40")[0] > 0, "it could gain again, so it is watched");
    sandbox.assert_pass_never_failed();
}

#[test]
fn a_long_loop_stays_watched() {
    let sandbox = measured_with("250");
    assert!(sandbox.speculates(BUILD));
    assert!(added_by(&sandbox, "250")[0] > 0);
}
