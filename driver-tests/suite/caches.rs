//! Compiler caches in front of the wrapper.

use crate::support::{Run, Sandbox};

/// `compile` must hit the cache while nothing changes, and miss once the feedback or mode has.
fn check(sandbox: &Sandbox, compile: &str, hits: &str) {
    let object = |mode: &str| {
        sandbox
            .sh(&format!(
                "export PAA_POLICY=profile PAA_MODE={mode}; {compile} paa-cc -O2 -c main.c -o main.o"
            ))
            .succeed();
        sandbox.read("main.o")
    };
    let uncached = |compiler: &str| {
        sandbox.sh(&format!("{compiler} -O2 -c main.c -o uncached.o")).succeed();
        sandbox.read("uncached.o")
    };
    let (unprofiled, instrumented) = (object("use"), object("auto"));
    assert!(unprofiled == uncached("$CLANG") && sandbox.holds_probes("main.o"));
    assert!(object("auto") == instrumented);
    assert_eq!(sandbox.sh(hits).stdout_text().trim(), "1");
    sandbox.sh("paa-cc main.o -o main; ./main").succeed();
    let profiled = object("use");
    assert_eq!(sandbox.loops_in("brighten")[0]["speculated"], true);
    assert!(profiled != unprofiled && profiled == uncached("PAA_POLICY=profile PAA_MODE=use paa-cc"));
}

#[test]
fn ccache_gives_no_stale_object() {
    let hits = "ccache --print-stats | awk '/_cache_hit/ { hits += $2 } END { print hits }'";
    check(&Sandbox::new(), "CCACHE_COMPILERCHECK='%compiler% --paa-fingerprint' ccache", hits);
}

#[test]
fn ccache_sees_an_export_that_is_named_by_a_flag() {
    let sandbox = Sandbox::new();
    let object_after = |action: &str| {
        let compile = "ccache paa-cc --paa-policy=profile --paa-feedback=team.paa -O2 -c main.c";
        sandbox
            .sh(&format!(
                "{action}; paa export team.paa; CCACHE_COMPILERCHECK='%compiler% --paa-fingerprint' {compile}"
            ))
            .succeed();
        sandbox.read("main.o")
    };
    assert!(object_after("true") != object_after("paa-cc -O2 main.c; ./a.out"));
}

#[test]
fn ccache_keeps_coloured_diagnostics_once_it_knows_the_compiler() {
    let sandbox = Sandbox::new();
    sandbox.write("warns.c", "int f(void) { int x; return x; }");
    let compile = "TERM=xterm CCACHE_COMPILERTYPE=clang ccache paa-cc -Wall -c warns.c";
    assert!(
        sandbox
            .sh(&format!("script -qec '{compile}' /dev/null"))
            .stdout_text()
            .contains("\x1b[0;1;35mwarning")
    );
    assert!(sandbox.sh(compile).stderr_text().contains(" warning: variable"));
}

#[test]
fn sccache_gives_no_stale_object() {
    struct Server<'a>(&'a Sandbox, &'a str);
    impl Drop for Server<'_> {
        fn drop(&mut self) {
            self.0.sh(&format!("{} --stop-server", self.1)).attempt();
        }
    }
    let sandbox = Sandbox::new();
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let sccache = format!("SCCACHE_SERVER_PORT={port} SCCACHE_IDLE_TIMEOUT=120 sccache");
    let _server = Server(&sandbox, &sccache);
    let hits = format!("{sccache} --show-stats | awk '/^Cache hits  / {{ print $3 }}'");
    check(
        &sandbox,
        &format!(
            "{sccache} --start-server >/dev/null 2>&1 || true; SCCACHE_C_CUSTOM_CACHE_BUSTER=$(paa-cc --paa-fingerprint) {sccache}"
        ),
        &hits,
    );
}

#[test]
fn ccache_posing_as_clang_is_passed_over() {
    let sandbox = Sandbox::new();
    sandbox
        .sh("mkdir bin; ln -s \"$(command -v ccache)\" bin/$CLANG; ln -s \"$(command -v ccache)\" bin/paa-cc")
        .succeed();
    assert!(sandbox.speculates("PATH=$PWD/bin:$PATH paa-cc -O2 -c main.c"));
}
