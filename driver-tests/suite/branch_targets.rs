//! Calls through pointers, which branch counts count and may make direct.

use crate::support::{Run, Sandbox};

const LTO: [&str; 2] = ["-flto -fuse-ld=lld", "-flto=thin -fuse-ld=lld"];
const PROMOTED: &str = "Promote indirect call to twice";

/// `target.c` has no call through a pointer, and `main.c` has a hot one.
fn program(on_target: &str, on_caller: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".paa.yaml", "pgo: true\n");
    sandbox.write("target.c", format!("{on_target} long twice(long x) {{ return 2 * x; }}\n"));
    let main = format!(
        r#"int printf(const char *, ...);
        long twice(long), (*volatile chosen)(long) = twice;
        {on_caller} int main() {{
          long sum = 0;
          for (long i = 0; i < 200000; i++) sum += chosen(i);
          printf("%ld", sum);
        }}"#
    );
    sandbox.write("main.c", main);
    sandbox
}

/// Builds and runs the program, and returns the remarks.
fn build_and_run(sandbox: &Sandbox, mode: &str, arguments: &str) -> String {
    let build = format!("PAA_MODE={mode} paa-cc -O2 -Werror -Rpass=pgo {arguments} -o main 2>&1");
    let remarks = sandbox.sh(&build).stdout_text();
    assert_eq!(sandbox.sh("./main").stdout_text(), "39999800000", "{build}");
    sandbox.assert_pass_never_failed();
    remarks
}

#[test]
fn lto_counts_targets_whichever_file_comes_first() {
    for lto in LTO {
        let sandbox = program("", "");
        build_and_run(&sandbox, "auto", &format!("{lto} main.c target.c"));
        build_and_run(&sandbox, "auto", &format!("{lto} target.c main.c"));
        assert!(build_and_run(&sandbox, "use", &format!("{lto} target.c main.c")).contains(PROMOTED));
    }
}

#[test]
fn attributes_that_force_inlining_keep_a_call_indirect_even_with_older_counts() {
    let one_file = "-include target.c main.c";
    for (on_target, on_caller) in [("__attribute__((always_inline))", ""), ("", "__attribute__((flatten))")] {
        let (sandbox, edited) = (program("", ""), program(on_target, on_caller));
        build_and_run(&sandbox, "auto", one_file);
        assert!(build_and_run(&sandbox, "use", one_file).contains(PROMOTED));
        for file in ["target.c", "main.c"] {
            sandbox.write(file, edited.read(file));
        }
        assert!(!build_and_run(&sandbox, "use", one_file).contains(PROMOTED), "{on_target}{on_caller}");
    }
}

#[test]
fn lto_does_not_force_a_target_into_a_caller_in_another_file() {
    for lto in LTO {
        let sandbox = program("__attribute__((always_inline))", "");
        let arguments = format!("{lto} target.c main.c");
        build_and_run(&sandbox, "auto", &arguments);
        assert!(!build_and_run(&sandbox, "use", &arguments).contains(PROMOTED));
    }
}
