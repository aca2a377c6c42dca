//! Hot code gets a clone for AVX2, which gives clang's results, and which an older processor never enters.

use crate::support::{ON_OLD_X86, Run, Sandbox};
use std::collections::BTreeSet;

fn with_programs() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/programs/processor");
    sandbox
}

/// Profiles and rebuilds `main`, which must behave as clang's build on both processors. Returns the remarks.
fn release(sandbox: &Sandbox, settings: &str, arguments: &str) -> String {
    let arguments = format!("-O2 {arguments} -lm -o main");
    let expected = sandbox.sh(&format!("$CLANG {arguments}; ./main")).stdout_text();
    sandbox.sh(&format!("rm -rf store; {settings} paa-cc {arguments}; ./main")).succeed();
    let remarks = sandbox.sh(&format!("PAA_MODE=use {settings} paa-cc {arguments} -Rpass=paa")).stderr_text();
    sandbox.assert_pass_never_failed();
    for runner in ["", ON_OLD_X86] {
        assert_eq!(
            sandbox.sh(&format!("{runner} ./main")).stdout_text(),
            expected,
            "{settings} {arguments} {runner}"
        );
    }
    remarks
}

/// The clones that `main` enters on this model of processor.
fn clones_entered(sandbox: &Sandbox, model: &str) -> BTreeSet<String> {
    let trace = sandbox.sh(&format!("qemu-x86_64 -cpu {model} -d in_asm ./main")).stderr_text();
    let symbols = trace.lines().filter_map(|line| line.strip_prefix("IN: "));
    symbols.filter_map(|symbol| Some(symbol.split_once(".avx2")?.0.to_owned())).collect()
}

#[test]
fn each_function_gets_the_clone_that_suits_it() {
    let sandbox = with_programs();
    for settings in ["PAA_EXCLUDE=excluded", "PAA_EXCLUDE=excluded PAA_PGO=1"] {
        let remarks = release(&sandbox, settings, "-g mixed.c");
        assert!(remarks.contains("remark: plain cloned for AVX2: it should run"), "{remarks}");
        let mut entered = clones_entered(&sandbox, "max");
        entered.remove("main.loop");
        let expected =
            ["by_value.loop", "counts_bits", "many", "plain", "recurses.loop", "rounds", "variadic.loop"];
        assert!(entered.iter().eq(expected), "{settings}: {entered:?}");
        let symbols = sandbox.sh("nm main").stdout_text();
        assert!(symbols.contains(" T plain\n") && !symbols.contains("never_runs.avx2"), "{symbols}");
    }
}

#[test]
fn a_processor_that_lacks_any_one_extension_enters_no_clone() {
    let sandbox = with_programs();
    release(&sandbox, "", "float_filter_avx2.c");
    assert!(clones_entered(&sandbox, "max,-fma").contains("filter"));
    for missing in ["avx", "avx2", "bmi1", "bmi2", "abm", "movbe", "popcnt", "xsave"] {
        assert!(clones_entered(&sandbox, &format!("max,-{missing}")).is_empty(), "{missing}");
    }
}

#[test]
fn clones_use_the_new_instructions_but_never_fuse() {
    let sandbox = with_programs();
    for (source, instruction) in [("float_filter_avx2.c", "%ymm"), ("mixed.c", "\tpopcnt")] {
        release(&sandbox, "", source);
        let code = sandbox.sh("objdump -d main").stdout_text();
        assert!(code.contains(instruction) && !code.contains("vfmadd"), "{source}");
    }
}

#[test]
fn code_that_holds_a_wide_vector_keeps_its_calling_convention() {
    let sandbox = with_programs();
    release(&sandbox, "PAA_POLICY=always", "wide_vector_is_live.c");
    assert!(clones_entered(&sandbox, "max").iter().all(|name| name.starts_with("main")));
}

#[test]
fn a_build_for_another_processor_or_with_looser_arithmetic_is_left_alone() {
    let sandbox = with_programs();
    let is_cloned = |settings: &str, flags: &str| {
        let compile = format!("PAA_MODE=use PAA_POLICY=always {settings} paa-cc -O2 -S -o - {flags}");
        sandbox.sh(&compile).stdout_text().contains(".avx2")
    };
    assert!(
        is_cloned("", "float_filter_avx2.c")
            && is_cloned("", "-march=x86-64 -mtune=znver3 float_filter_avx2.c")
    );
    assert!(!is_cloned("PAA_DISPATCH=0", "float_filter_avx2.c"));
    for flags in [
        "-mno-avx",
        "-march=x86-64-v2",
        "-mavx2",
        "-ffast-math",
        "-frounding-math",
        "-ffreestanding",
        "-pg",
        "-Os",
        "--paa-dispatch=0",
    ] {
        assert!(!is_cloned("", &format!("{flags} float_filter_avx2.c")), "{flags}");
    }
}

#[test]
fn a_clone_runs_in_a_resolver_and_a_constructor_however_the_program_is_linked() {
    let sandbox = with_programs();
    for (settings, flags) in [
        ("", "-static"),
        ("", "-static-pie"),
        ("", "-fuse-ld=gold"),
        ("", "-flto=thin -fuse-ld=lld"),
        ("PAA_LTO=1", ""),
    ] {
        release(&sandbox, &format!("PAA_POLICY=always {settings}"), &format!("{flags} early.c"));
        assert!(clones_entered(&sandbox, "max").iter().any(|name| name.starts_with("count_bits")), "{flags}");
    }
}

#[test]
fn a_release_with_clones_needs_no_library_and_exports_no_new_symbol() {
    let sandbox = with_programs();
    let compile = "PAA_MODE=use PAA_POLICY=always paa-cc -O2 -fPIC -c float_filter_avx2.c -o ours.o";
    sandbox.sh(&format!("{compile}; $CLANG -O2 -fPIC -c float_filter_avx2.c -o theirs.o")).succeed();
    let [ours, theirs] = ["ours.o", "theirs.o"]
        .map(|object| sandbox.sh(&format!("nm -gj {object} | grep -v _GLOBAL_")).stdout_text());
    assert_eq!(ours, theirs);
    let expected = sandbox.sh("$CLANG theirs.o -o main; ./main").stdout_text();
    for link in ["$CLANG -shared ours.o -o libours.so; $CLANG $PWD/libours.so", "musl-gcc -static ours.o"] {
        for runner in ["", ON_OLD_X86] {
            assert_eq!(
                sandbox.sh(&format!("{link} -o main; {runner} ./main")).stdout_text(),
                expected,
                "{link}"
            );
        }
    }
    assert!(clones_entered(&sandbox, "max").contains("filter"));
}

#[test]
fn a_loop_that_the_linker_would_give_constants_is_left_to_it() {
    let sandbox = with_programs();
    for lto in ["-flto", "-flto=thin"] {
        let remarks = release(
            &sandbox,
            "PAA_POLICY=always",
            &format!("{lto} -fuse-ld=lld kernels.c constant_callers.c"),
        );
        let is_cloned = |name| remarks.contains(&format!(" {name} cloned"));
        assert_eq!(["level", "blend", "add"].map(is_cloned), [false, false, true], "{remarks}");
    }
}

#[test]
fn the_linker_keeps_one_clone_of_an_inline_function() {
    let sandbox = with_programs();
    sandbox.write("dot.h", "[[gnu::noinline]] inline int dot(int *a, int n) { int sum = 0; while (n--) sum += a[n] * a[n]; return sum; }");
    sandbox.write("other.cpp", "#include \"dot.h\"\nint other(int *a, int n) { return dot(a, n); }");
    sandbox
        .write("main.cpp", "#include \"dot.h\"\nint a[99]; int main(int n, char **) { return dot(a, n); }");
    let build = "PAA_MODE=use PAA_POLICY=always paa-c++ -O2 main.cpp other.cpp; ./a.out; nm a.out";
    assert_eq!(sandbox.sh(build).stdout_text().matches("_Z3dotPii.avx2").count(), 1);
}

#[test]
fn the_report_and_the_verdict_name_the_clones() {
    let sandbox = with_programs();
    let commands = "--build '$CC -O2 float_filter_avx2.c -o main' --run ./main";
    let verdict = sandbox.sh(&format!("paa optimize --rounds 2 {commands} --json")).json();
    assert!(verdict["cloned"].as_array().unwrap().iter().any(|own| own["function"] == "filter"), "{verdict}");
    assert!(verdict["clones"]["speedup"].is_f64(), "{verdict}");
    let text = sandbox.sh(&format!("paa optimize --rounds 0 {commands}")).stdout_text();
    assert!(
        text.contains("has clones for processors with AVX2 of") && text.contains("filter (an estimated"),
        "{text}"
    );
    let report = sandbox.sh("paa report").stdout_text();
    assert!(
        report.contains("cloned for processors with AVX2:") && report.contains("filter (an estimated"),
        "{report}"
    );
}

#[test]
fn a_build_in_another_folder_gets_its_clones_from_the_same_profile() {
    let sandbox = with_programs();
    sandbox.sh("mkdir first second; cd first; paa-cc -O2 ../float_filter_avx2.c; ./a.out").succeed();
    let rebuild = "cd second; cp ../float_filter_avx2.c .; PAA_PROJECT=other PAA_MODE=use paa-cc -O2 -Rpass=paa float_filter_avx2.c";
    assert!(sandbox.sh(rebuild).stderr_text().contains("filter cloned for AVX2"));
}
