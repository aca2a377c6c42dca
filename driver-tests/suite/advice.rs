//! Each kind of advice in the report, checked by following it.

use crate::support::{Run, Sandbox};

const PRELUDE: &str = "#include <cstdlib>
#include <vector>
struct Text { char *letters; int length; long used; };
void note(int), grow(Text *);
";
const MAIN: &str = "#include <cstdio>
void kernel(Text *, const long *, std::vector<char> &);
void note(int) {}
void grow(Text *) {}
int main(int count, char **) {
  static char letters[600]; static long at[500]; Text text{letters, 500, 0}; std::vector<char> out(9);
  for (int i = 0; i < 500; i++) at[i] = i * 7 % 500;
  for (int round = 0; round < 1000 * count; round++) kernel(&text, at, out);
  printf(\"%d %ld\\n\", letters[7], text.used);
}";

/// The kernel's advice and the program's output.
fn profile(sandbox: &Sandbox, body: &str) -> (Option<String>, String) {
    sandbox.write(
        "kernel.cpp",
        format!("{PRELUDE}void kernel(Text *t, const long *at, std::vector<char> &out) {{\n{body}\n}}"),
    );
    sandbox.write("main.cpp", format!("{PRELUDE}{MAIN}"));
    let printed = sandbox.sh("paa-c++ -O2 kernel.cpp main.cpp -o main; ./main").stdout_text();
    (sandbox.loops_in("kernel")[0]["advice"].as_str().map(String::from), printed)
}

/// The loads and stores of the innermost loops.
fn accesses(sandbox: &Sandbox) -> usize {
    let script = "$CLANGXX -O2 -fno-unroll-loops -fno-vectorize -fno-discard-value-names -S -emit-llvm kernel.cpp -o -";
    let module = sandbox.sh(script).stdout_text();
    let blocks = module
        .split("\n\n")
        .filter(|block| ["for.body:", "if.then:", "for.inc:"].iter().any(|name| block.starts_with(name)));
    blocks.map(|block| block.matches(" load ").count() + block.matches(" store ").count()).sum()
}

#[test]
fn each_edit_removes_an_access_and_keeps_the_result() {
    for (before, expected, after) in [
        (
            "for (int i = 0; i < t->length; i++) note(i);",
            "if `note(int)` never changes `t->length`, copy it into a local",
            "int n = t->length; for (int i = 0; i < n; i++) note(i);",
        ),
        (
            "char *p = t->letters; for (int i = 0; i < t->length; i++) p[at[i]]++;",
            "if no other pointer in the loop reaches `t->length`, copy it into a local",
            "char *p = t->letters; int n = t->length; for (int i = 0; i < n; i++) p[at[i]]++;",
        ),
        (
            "char *p = t->letters; for (int i = 0; i < 500; i++) t->used += p[at[i]]++;",
            "reaches `t->used`, keep it in a local variable and write that back",
            "char *p = t->letters; long used = t->used; for (int i = 0; i < 500; i++) used += p[at[i]]++; t->used = used;",
        ),
        (
            "char *p = t->letters; for (int i = 0; i < 500; i++) if (p[i]++, p[499 - i] == 9) p[i] = t->length;",
            "if `t->length` is always valid",
            "char *p = t->letters; int n = t->length; for (int i = 0; i < 500; i++) if (p[i]++, p[499 - i] == 9) p[i] = n;",
        ),
    ] {
        let sandbox = Sandbox::new();
        let ((advice, printed), at_first) = (profile(&sandbox, before), accesses(&sandbox));
        assert!(
            advice
                .as_ref()
                .is_some_and(|advice| advice.starts_with("a guess: ") && advice.contains(expected)),
            "{before}: {advice:?}"
        );
        assert_eq!(profile(&sandbox, after), (None, printed), "{after}");
        assert!(accesses(&sandbox) < at_first, "{after}");
    }
}

#[test]
fn what_the_loop_or_its_callee_changes_gets_no_advice() {
    for body in [
        "for (int i = 0; i < 500; i++) note(t->used++);",
        "for (int i = 0; i < t->length; i++) grow(t);",
        "for (int i = 0; i < 50; i++) out.push_back(i), note(i);",
        "static char *p; for (int i = 0; i < 500; i++) (p = (char *)realloc(p, i + 1))[at[i] % (i + 1)] = 1;",
    ] {
        assert_eq!(profile(&Sandbox::new(), body).0, None, "{body}");
    }
}

#[test]
fn each_step_gets_the_loop_its_guard() {
    for (settings, expected, step) in [
        ("PAA_POLICY=profile", "run a workload that uses it", "./main; PAA_POLICY=profile"),
        ("PAA_MODE=collect", "rebuild with PAA_MODE=use", "PAA_MODE=use"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.sh(&format!("{settings} paa-cc -O2 main.c -o main")).succeed();
        assert!(sandbox.loops_in("brighten")[0]["advice"].as_str().unwrap().contains(expected));
        assert!(sandbox.speculates(&format!("{step} paa-cc -O2 -c main.c")));
    }
}
