//! Other processors, other C libraries, and OpenMP.

use crate::support::{FOR_ARM, ON_ARM, Run, Sandbox, in_repository};

const BY_PROFILE: &str = "PAA_MODE=use PAA_POLICY=profile";

#[test]
fn the_loop_closes_on_aarch64_and_executes_fewer_instructions() {
    let sandbox = Sandbox::new();
    let build = format!("{FOR_ARM} -O2 -static main.c -o");
    sandbox.sh(&format!("$CLANG {build} plain; paa-cc {build} first; {ON_ARM} ./first")).succeed();
    assert!(sandbox.speculates(&format!("{BY_PROFILE} paa-cc {build} release")));
    for argument in ["", "overlap"] {
        let printed = |program| sandbox.sh(&format!("{ON_ARM} ./{program} {argument}")).stdout_text();
        assert_eq!([printed("first"), printed("release")], [printed("plain"), printed("plain")]);
    }
    // With one instruction in each block, and no chaining, the emulator logs a line for each.
    let [plain, release] = ["plain", "release"].map(|program| {
        let counted = format!(
            "one=$(qemu-aarch64 -h | grep -om1 -e -one-insn-per-tb -e -singlestep)
             {ON_ARM} $one -d exec,nochain -D /dev/stdout ./{program} | grep -c ^Trace"
        );
        sandbox.sh(&counted).stdout_text().trim().parse::<u64>().unwrap()
    });
    assert!(2 * release < plain, "{release} against {plain}");
    sandbox.assert_pass_never_failed();
}

#[test]
fn aarch64_probes_count_in_every_mode_and_with_large_pages() {
    for flags in [
        "-O2",
        "-O0 --paa-survey=1 -fno-integrated-as",
        "-O2 --paa-mode=collect -mbranch-protection=standard",
    ] {
        let sandbox = Sandbox::new();
        let script =
            format!("paa-cc {FOR_ARM} {flags} -static main.c -o main; {ON_ARM} -p 65536 ./main overlap");
        assert_eq!(sandbox.sh(&script).stdout_text(), "160 202\n");
        assert!(sandbox.observations() > 100, "{flags}");
    }
}

#[test]
fn aarch64_counts_branches_and_call_targets() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", std::fs::read(in_repository("driver-tests/programs/branchy.c")).unwrap());
    let build = format!("paa-cc --paa-pgo=1 {FOR_ARM} -O2 main.c -o main");
    let said = sandbox
        .sh(&format!("{build}; {ON_ARM} ./main 1000000; PAA_MODE=use {build} -Rpass=pgo"))
        .stderr_text();
    assert!(said.contains("Promote indirect call to usual") && said.contains("optimized memcpy"), "{said}");
}

#[test]
fn a_target_with_no_runtime_gets_guards_only_in_use() {
    let sandbox = Sandbox::new();
    sandbox.sh("sed -n 3,6p main.c > loop.c").succeed();
    sandbox.answer_with(|question| if question.is_about_overlap() { 0.01 } else { 0.99 });
    for target in ["riscv64-linux-gnu", "x86_64-unknown-freebsd", "arm64-apple-macos"] {
        let compile = format!("--target={target} -O2 -c loop.c -o");
        assert!(sandbox.speculates(&format!("PAA_MODE=use paa-cc {compile} release.o")), "{target}");
        sandbox
            .sh(&format!("paa-cc {compile} first.o; $CLANG {compile} plain.o; cmp first.o plain.o"))
            .succeed();
    }
    sandbox.assert_pass_never_failed();
}

#[test]
fn a_program_linked_with_musl_counts() {
    for linking in ["", "-static"] {
        let sandbox = Sandbox::new();
        sandbox.sh(&format!("paa-cc -O2 -c main.c; musl-gcc {linking} main.o -o main; ./main")).succeed();
        assert!(sandbox.speculates(&format!("{BY_PROFILE} paa-cc -O2 -c main.c")));
    }
}

#[test]
fn threaded_openmp_loops_are_speculated_with_and_without_debug_info() {
    let sandbox = Sandbox::new();
    sandbox.write("main.c", std::fs::read(in_repository("driver-tests/programs/openmp.c")).unwrap());
    // Any version of the library will do, and Debian can hold only one.
    let run = |compiler: &str| {
        format!("{compiler} -O2 -fopenmp -c main.c; gcc main.o -l:libomp.so.5 -o main; ./main")
    };
    let expected = sandbox.sh(&run("$CLANG")).stdout_text();
    assert_eq!(sandbox.sh(&run("paa-cc")).stdout_text(), expected);
    for debug in ["", "-g"] {
        let compiler = format!("{BY_PROFILE} PAA_STRICT=1 paa-cc {debug}");
        assert!(sandbox.speculates(&format!("{compiler} -O2 -fopenmp -c main.c")), "{debug}");
        assert_eq!(sandbox.sh(&run(&compiler)).stdout_text(), expected);
    }
    let edited =
        format!("sed -i 's/x + i/x * i/' main.c; {BY_PROFILE} PAA_STRICT=1 paa-cc -O2 -fopenmp -c main.c");
    assert!(sandbox.sh(&edited).failure_text().contains("is stale"));
}
