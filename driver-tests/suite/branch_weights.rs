//! What a run did not show is unknown, and is compiled as plain clang would compile it.

use crate::branches::{profiled, sandbox};
use crate::support::{Run, Sandbox};

/// With no argument `short_loop` is short, `seldom` runs once, and the other loops never run.
const PARTLY_RUN: &str = "
#define APART __attribute__((noinline))
int to[4096], from[4096]; volatile int length = 3, sink;
APART void short_loop(int *t, int *f, int n) { for (int i = 0; i < n; i++) t[i] += f[i] >> 1; }
APART void seldom(int *t, int n) { for (int i = 0; i < n; i++) t[i] ^= 5; }
APART void never(int *t, int n) { for (int i = 0; i < n; i++) t[i] += 3; }
static int mixed(int x) { return (x >> 1 ^ x >> 3) + (x >> 5 ^ x >> 7) - (x >> 9 ^ x >> 11) + (x >> 2 ^ x >> 4) - (x >> 6 ^ x >> 8); }
int main(int argc, char **argv) {
  seldom(to, 40 * length);
  for (int round = 0; round < 3000000; round++) {
    short_loop(to, from, length);
    if (argc > 1) for (int i = 0, n = length; i < n; i++) to[i] = mixed(from[i]);
  }
  if (argc > 2) never(to, length), sink = mixed(argc);
}";

/// What LLVM says of each loop that it vectorises.
fn vectorised(sandbox: &Sandbox, compile: &str) -> Vec<String> {
    let said = sandbox.sh(&format!("{compile} -O2 -Rpass=loop-vectorize -c main.c")).stderr_text();
    said.lines().filter(|line| line.contains("remark:")).map(str::to_owned).collect()
}

#[test]
fn loops_that_were_short_rare_or_never_run_keep_clangs_vectors() {
    let sandbox = sandbox();
    sandbox.write("main.c", PARTLY_RUN);
    sandbox.sh("paa-cc -O2 main.c; ./a.out").succeed();
    let release = "PAA_MODE=use PAA_POLICY=never paa-cc";
    let plain = vectorised(&sandbox, "$CLANG");
    assert_eq!((plain.len(), &plain), (4, &vectorised(&sandbox, release)));
    let module = sandbox.sh(&format!("{release} -O2 -S -emit-llvm main.c -o -")).stdout_text();
    assert!(module.contains("function_entry_count") && !module.contains(" cold "), "{module}");
}

#[test]
fn they_keep_them_through_link_time_optimisation() {
    let sandbox = sandbox();
    sandbox.write("main.c", PARTLY_RUN);
    sandbox.sh("paa-cc -O2 main.c; ./a.out").succeed();
    let [plain, release] = ["$CLANG", "PAA_MODE=use PAA_POLICY=never paa-cc"].map(|compiler| {
        let flags = "-O2 -flto=thin -fuse-ld=lld -Wl,-mllvm,-pass-remarks=loop-vectorize";
        sandbox
            .sh(&format!("{compiler} {flags} main.c 2>&1"))
            .stdout_text()
            .matches("vectorized loop")
            .count()
    });
    assert_eq!([plain, release], [4, 4]);
}

#[test]
fn a_file_that_never_ran_gives_clangs_object() {
    let sandbox = profiled();
    sandbox.copy_in("driver-tests/programs");
    for (ours, theirs, file) in [("paa-cc", "$CLANG", "rough.c"), ("paa-c++", "$CLANGXX", "pressure.cpp")] {
        let script = format!(
            "PAA_MODE=use PAA_POLICY=never {ours} -O2 -c {file} -o ours; {theirs} -O2 -c {file} -o theirs; cmp ours theirs"
        );
        sandbox.sh(&script).succeed();
    }
}
