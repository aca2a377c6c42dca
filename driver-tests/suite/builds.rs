//! Real build systems, each through the whole loop.

use crate::support::{CLANG, CLANGXX, Run, Sandbox};

/// `build` starts from nothing each time, and `run` prints 100. What `build` detects about the
/// compiler goes in `found.h`.
fn whole_loop(project: &str, build: &str, run: &str) {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/projects/shared");
    sandbox.copy_in(&format!("driver-tests/projects/{project}"));
    let build_and_run = |compilers: [&str; 2], mode: &str| {
        let mut command = sandbox.sh(&format!("({build}) >&2; {run}"));
        command.envs(
            ["CARGO_HOME", "RUSTUP_HOME", "RUSTUP_TOOLCHAIN"]
                .iter()
                .filter_map(|name| Some((name, std::env::var_os(name)?))),
        );
        command
            .env("CC", compilers[0])
            .env("CXX", compilers[1])
            .env("PAA_MODE", mode)
            .env("PAA_POLICY", "profile");
        assert_eq!(command.stdout_text(), "100\n");
        std::fs::read_to_string(sandbox.path("found.h")).unwrap_or_default()
    };
    let expected = build_and_run([CLANG, CLANGXX], "off");
    for (mode, speculated) in [("auto", false), ("use", true)] {
        assert_eq!(build_and_run(["paa-cc", "paa-c++"], mode), expected);
        let hottest = &sandbox.loops_in("shift")[0];
        assert!(
            hottest["samples"].as_u64() > Some(0) && hottest["speculated"] == speculated,
            "{mode}: {hottest}"
        );
    }
    let sources: Vec<String> = sandbox.store().units().map(|unit| unit.source).collect();
    assert!(
        sources.iter().all(|source| source.ends_with("/shift.c") || source.ends_with("/use.c")),
        "probes filled the store: {sources:?}"
    );
}

#[test]
fn make_in_parallel() {
    whole_loop("shared", "echo 'use: use.o shift.o' > Makefile; make -B -j4 CFLAGS=-O2", "./use");
}

#[test]
fn autoconf_with_libtool() {
    whole_loop("autoconf", "test -x configure || autoreconf -i; ./configure; make clean; make -j2", "./use");
}

#[test]
fn cmake_with_ninja() {
    whole_loop(
        "cmake",
        "rm -rf out; cmake -G Ninja -B out -DCMAKE_BUILD_TYPE=Release; ninja -C out",
        "out/use",
    );
}

#[test]
fn meson() {
    whole_loop("meson", "rm -rf out; meson setup out; ninja -C out; cp out/found.h .", "out/use");
}

#[test]
fn setuptools() {
    let run = "/usr/bin/python3 -c 'import ctypes, glob; print(ctypes.CDLL(glob.glob(\"./shift*.so\")[0]).shifted())'";
    whole_loop("setuptools", "/usr/bin/python3 setup.py build_ext --inplace --force", run);
}

#[test]
fn rusts_cc_crate() {
    whole_loop(
        "rust",
        &format!("cp Cargo.toml.in Cargo.toml; touch build.rs; {} build --offline", env!("CARGO")),
        "target/debug/shift",
    );
}

#[test]
fn the_depfile_stamp_makes_make_rebuild_after_a_run() {
    let sandbox = Sandbox::new();
    sandbox.write("Makefile", "CFLAGS = -O2 -MMD -MP\nmain: main.o\n-include main.d\n");
    for (setting, rebuilds) in [("0", false), ("1", true)] {
        let make = format!("make CC=paa-cc PAA_DEPFILE_STAMP={setting}");
        sandbox.sh(&format!("{make} -B; {make} -q; touch -d '1 minute ago' main.c; touch -d '9 seconds ago' main.o main; ./main")).succeed();
        assert_eq!(sandbox.sh(&make).stdout_text().contains("-c"), rebuilds);
    }
    sandbox.sh("rm -r store; make CC=paa-cc").succeed();
}
