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
fn a_choice_around_an_inner_loop_gets_no_odds_to_make_it_a_branch() {
    let sandbox = sandbox();
    sandbox.write(
        "main.c",
        "unsigned char all[1 << 20], sought[32]; volatile int size = 32;
         int main(void) {
           int best = 99, at = 0, n = size;
           for (int i = 0; i < 30000; i++) {
             int distance = 0;
             for (int k = 0; k < n; k++) distance += all[i * n + k] != sought[k];
             if (distance < best) best = distance, at = i;
           }
           __asm__(\"\" : : \"r\"(all), \"r\"(sought));
           return at;
         }",
    );
    let script = "paa-cc -O2 main.c; ./a.out; PAA_MODE=use paa-cc -O2 -S -emit-llvm main.c -o -";
    let module = sandbox.sh(script).stdout_text();
    let choices: Vec<&str> = module.lines().filter(|line| line.contains("= select i1")).collect();
    assert!(module.contains("function_entry_count") && !choices.is_empty(), "{module}");
    assert!(choices.iter().all(|line| !line.contains("!prof")), "{choices:?}");
}

#[test]
fn a_load_that_is_spelled_in_bytes_stays_one_load() {
    let sandbox = sandbox();
    sandbox.write(
        "main.c",
        "typedef unsigned long word; unsigned char bytes[64]; volatile int at; volatile word sink;
         static inline word four(const unsigned char *p) { return p[0] | p[1] << 8 | p[2] << 16 | (word)p[3] << 24; }
         static inline word eight(const unsigned char *p) {
           return p[0] | p[1] << 8 | p[2] << 16 | (word)p[3] << 24 | (word)p[4] << 32 | (word)p[5] << 40 | (word)p[6] << 48 | (word)p[7] << 56;
         }
         __attribute__((noinline)) word both(const unsigned char *p) { return four(p) * 77 + eight(p); }
         int main(void) { for (int i = 0; i < 200000; i++) sink = both(bytes + at); }",
    );
    let script = "paa-cc -O2 main.c; ./a.out; PAA_MODE=use paa-cc -O2 -S -emit-llvm main.c -o -";
    let module = sandbox.sh(script).stdout_text();
    assert!(module.contains("function_entry_count") && !module.contains("load i8"), "{module}");
}

#[test]
fn calls_are_inlined_as_by_plain_clang_and_further_only_where_hot() {
    let sandbox = sandbox();
    let steps = |count| "x = x * x + sink; ".repeat(count);
    let source = format!(
        "volatile unsigned sink; unsigned medium(unsigned x) {{ {} return x; }} unsigned large(unsigned x) {{ {} return x; }}
         __attribute__((noinline)) void never(void) {{ sink = large(medium(sink)); }}
         int main(int argc, char **argv) {{
           for (int i = 0; i < 5000; i++) sink = i;
           for (int i = 0; i < 200000; i++) sink = argc > 1 ? medium(i) : large(i);
         }}",
        steps(12),
        steps(28)
    );
    sandbox.write("main.c", source);
    sandbox.sh("paa-cc -O2 main.c; ./a.out").succeed();
    let inlined = |compiler: &str| {
        let said = sandbox.sh(&format!("{compiler} -O2 -Rpass=inline -c main.c")).stderr_text();
        [("medium", "never"), ("medium", "main"), ("large", "never"), ("large", "main")]
            .map(|(callee, caller)| said.contains(&format!("'{callee}' inlined into '{caller}'")))
    };
    assert_eq!(inlined("$CLANG"), [true, true, false, false]);
    assert_eq!(inlined("PAA_MODE=use paa-cc"), [true, true, false, true]);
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
