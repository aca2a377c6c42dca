//! The same status, output and files as clang, whatever the command.

use crate::support::{CLANG, Run, Sandbox, programs, wait_until};
use std::os::unix::process::ExitStatusExt;

/// What the plugin is expected to do about a command.
#[derive(Clone, Copy)]
enum Expect {
    /// It sees this many sources.
    Acts(u64),
    /// It stands aside, and then every file must be clang's.
    Aside(&'static str),
    /// Clang stops before the optimiser.
    Rejected,
}
use Expect::*;

/// Runs `script` with `$CC` as clang and then as the wrapper, in the same folder.
fn compare(script: &str, expect: Expect) {
    let sandbox = Sandbox::new();
    let run = |compiler: &str| {
        let output = sandbox
            .sh(&format!("rm -rf work; mkdir -p work store; cp main.c work; cd work; {script}"))
            .env("CC", compiler)
            .attempt();
        let listing = if matches!(expect, Aside(_)) { "-type f -exec cksum {} +" } else { "" };
        let depfiles = "cat *.d 2>/dev/null || true";
        (output, sandbox.sh(&format!("cd work; find . {listing} | sort; {depfiles}")).succeed().stdout)
    };
    assert_eq!(run(CLANG), run("paa-cc"), "{script}");
    let status = sandbox.status();
    match expect {
        Acts(sources) => assert_eq!(status["compiled"], sources, "{script}: {status}"),
        Aside(reason) => {
            assert!(status["compiled"] == 0 && status["stood_aside"][reason].is_u64(), "{script}: {status}")
        }
        Rejected => assert_eq!(status["compiled"], 0, "{script}"),
    }
    sandbox.assert_pass_never_failed();
}

#[test]
fn response_files_and_odd_arguments_are_passed_as_they_are() {
    for script in [
        "cp main.c 'a b.c'; echo \"-O2 @inner\" > outer; echo \"-c 'a b.c'\" > inner; $CC @outer",
        "cp main.c $'\\xff.c'; $CC -O2 -c $'\\xff.c' -o $'\\xfe.o'",
        "$CC -O2 -mllvm -inline-threshold=9 -Xclang -fno-validate-pch -c main.c",
        "$CC -O2 -c -- main.c",
        "$CC -O2 -c main.c -o --paa-mode=off",
    ] {
        compare(script, Acts(1));
    }
    compare("echo @cycle > cycle; $CC @cycle main.c", Aside("unusual_command"));
    compare("$CC @<(echo -O2 -c main.c)", Aside("unusual_command"));
    compare("echo -fsyntax-only > flags; $CC @flags main.c", Aside("not_compiling"));
}

#[test]
fn side_files_are_clangs_own() {
    for flags in [
        "-MD",
        "-MMD -MP -MF other.d",
        "-Wp,-MD,old.d",
        "-g -gsplit-dwarf",
        "-save-temps",
        "-o /dev/null",
        "-fno-integrated-cc1",
    ] {
        compare(&format!("$CC -O2 -c main.c {flags}"), Acts(1));
    }
    compare("$CC -O2 -x c - -o piped < main.c; ./piped", Acts(1));
    compare(
        "echo 'int other;' > other.c; echo '.section .note.GNU-stack' > empty.s; $CC -O2 -Werror main.c other.c empty.s; ./a.out",
        Acts(2),
    );
}

#[test]
fn queries_and_other_work_get_clangs_answer() {
    for script in [
        "$CC --version",
        "$CC -v",
        "$CC",
        "$CC -dumpmachine",
        "$CC -print-search-dirs",
        "$CC -print-prog-name=ld",
        "$CC -E main.c",
        "$CC -M main.c",
        "$CC -fsyntax-only -Wall main.c",
        "echo nop > a.s; $CC -Werror -c a.s",
        "echo nop > a.S; $CC -c a.S -lunused",
        "echo 'int x;' > a.h; $CC -x c-header a.h -Xclang -fno-pch-timestamp -o a.pch",
        "$CLANG -c main.c; $CC -Werror main.o",
    ] {
        compare(script, Aside("not_compiling"));
    }
    compare("$CC -### -c main.c", Aside("shows_commands"));
    compare("$CC -v -c main.c", Aside("shows_commands"));
}

#[test]
fn diagnostics_and_status_are_clangs() {
    compare("echo 'int x = ;' > bad.c; $CC -O2 -c bad.c", Rejected);
    compare("$CC -O2 -c absent.c", Rejected);
    compare("$CC -O2 --no-such-option main.c", Rejected);
    compare("$CC -O2 -Weverything -c main.c -lunused", Acts(1));
    compare(
        "echo 'void g(char *); void f(void) { char a[999]; g(a); }' > big.c; $CC -O2 -Wframe-larger-than=99 -c big.c",
        Acts(1),
    );
    compare("echo 'void f(void) { __asm__(\"nonsense\"); }' > asm.c; $CC -O2 -c asm.c", Acts(1));
    // Conda's configuration holds linker flags, with which clang precompiles no header.
    compare(
        "export CLANG_NO_DEFAULT_CONFIG=1; echo 'int x;' > a.h; $CLANG -O2 -x c-header a.h -o a.pch
         $CC -O2 -include-pch a.pch -c main.c",
        Acts(1),
    );
}

#[test]
fn assembly_and_ir_are_honoured_and_instrumented_once() {
    let sandbox = Sandbox::new();
    for (flags, file) in [("-S", "main.s"), ("-S -emit-llvm", "main.ll"), ("-c -emit-llvm", "main.bc")] {
        sandbox
            .sh(&format!(
                "rm -rf store; PAA_MODE=collect paa-cc -O2 {flags} main.c; paa-cc -O2 {file} -o main; ./main"
            ))
            .succeed();
        assert_eq!(sandbox.loops_in("brighten")[0]["samples"], 2000, "{flags}");
    }
}

#[test]
fn no_runtime_goes_where_it_does_not_belong() {
    for (flags, reason) in [
        ("-fsanitize=address", "sanitizer"),
        ("-fsanitize=undefined", "sanitizer"),
        ("-fprofile-instr-generate -fcoverage-mapping", "coverage"),
        ("-fprofile-generate", "coverage"),
        ("-ffreestanding", "freestanding"),
        ("-nostdlib", "freestanding"),
        ("-D__KERNEL__ -mcmodel=kernel -fno-pic", "freestanding"),
        ("--target=i686-linux-gnu", "foreign_target"),
        ("-m32", "foreign_target"),
        ("-x cuda --cuda-host-only -nocudainc -nocudalib", "offloading"),
    ] {
        compare(&format!("sed -n 3,6p main.c > loop.c; $CC -O2 {flags} -c loop.c"), Aside(reason));
    }
    compare(
        "echo --target=i686-linux-gnu > cross.cfg; sed -n 3,6p main.c > loop.c; $CC -O2 --config ./cross.cfg -c loop.c",
        Aside("foreign_target"),
    );
    compare("cp main.c conftest.c; $CC -O2 conftest.c", Aside("configure_probe"));
}

/// Compiles a loop that needs no header, after making the files `bare`, which rules the plugin out, and
/// `plain`, which does not.
fn compare_configured(before: &str, flags: &str, expect: Expect) {
    let files = "sed -n 3,6p main.c > loop.c; mkdir in; echo -ffreestanding > in/bare; echo -Wall > in/plain";
    compare(&format!("{files}; {before}; $CC -O2 {flags} -c loop.c"), expect);
}

#[test]
fn options_in_a_configuration_file_count() {
    for (before, flags) in [
        (":", "--config=in/bare"),
        (":", "--config in/plain --config in/bare"),
        ("echo --config=in/bare > flags", "@flags"),
        ("echo @bare > in/outer", "--config=in/outer"),
        ("echo --config=./bare > in/outer", "--config=in/outer"),
        ("echo '@<CFGDIR>/in/bare' > outer", "--config=./outer"),
        ("echo --config=bare > outer", "--config=./outer --config-system-dir=in"),
        (r"printf '# note\n-ffree\\\r\nstanding' > split", "--config=./split"),
        (":", "--config-user-dir=in --config=bare"),
        ("export HOME=$PWD", "'--config-user-dir=~/in' --config bare"),
    ] {
        compare_configured(before, flags, Aside("freestanding"));
    }
    compare_configured("echo ' # -ffreestanding' >> in/plain", "--config=in/plain", Acts(1));
    compare_configured("echo -fsanitize=undefined > on", "--config=./on -fno-sanitize=all", Acts(1));
    compare_configured("echo @cycle > cycle", "--config=./cycle", Aside("unusual_command"));
    compare_configured(":", "--config=absent.cfg", Aside("unusual_command"));
}

#[test]
fn only_the_default_configuration_files_that_clang_reads_count() {
    let folder = "--config-system-dir=in";
    for name in ["clang", "$($CLANG -dumpmachine)", "$($CLANG -dumpmachine)-clang"] {
        // A clang may come with a file that takes precedence.
        let said = Sandbox::new()
            .sh(&format!("mkdir in; touch in/{name}.cfg; $CLANG {folder} --version"))
            .stdout_text();
        let is_read =
            said.lines().any(|line| line.starts_with("Configuration file:") && line.contains("/in/"));
        assert!(is_read || said.contains("-clang.cfg"), "{said}");
        let expect = if is_read { Aside("freestanding") } else { Acts(1) };
        compare_configured(&format!("cp in/bare in/{name}.cfg"), folder, expect);
    }
    for before in [
        "cp in/bare in/clang++.cfg; cp in/bare in/i686-unknown-linux-gnu.cfg",
        "cp in/bare in/clang.cfg; cp in/plain in/$($CLANG -dumpmachine)-clang.cfg",
        "cp in/bare in/clang.cfg; export CLANG_NO_DEFAULT_CONFIG=1",
    ] {
        compare_configured(before, folder, Acts(1));
    }
    compare_configured("cp in/bare in/clang.cfg", &format!("{folder} --no-default-config"), Acts(1));

    let sandbox = Sandbox::new();
    sandbox.write("bin/clang.cfg", "-fprofile-generate");
    let copy = "cp \"$(command -v $CLANG)\" bin/clang; ln -s \"$($CLANG -print-resource-dir)/../..\" lib";
    sandbox.sh(&format!("{copy}; PAA_CLANG=bin/clang paa-cc -O2 -c main.c")).succeed();
    assert_eq!(sandbox.status()["stood_aside"]["coverage"], 1);
}

#[test]
fn edits_from_the_environment_count() {
    for (edits, flags, expect) in [
        ("+-ffreestanding", "", Aside("freestanding")),
        ("# ^--config=in/bare", "", Aside("freestanding")),
        ("s/^-W.*/-ffreestanding/", "-Wall", Aside("freestanding")),
        ("x-ffreestanding O3", "-ffreestanding", Acts(1)),
        ("X-target", "-target i686-linux-gnu", Acts(1)),
        ("x-Xclang", "", Aside("unusual_command")),
        (r"s/-W(all)/-W\1/", "-Wall", Aside("unusual_command")),
    ] {
        compare_configured(&format!("export CCC_OVERRIDE_OPTIONS='{edits}'"), flags, expect);
    }
}

#[test]
fn links_that_lead_back_to_the_wrapper_do_not_loop() {
    let sandbox = Sandbox::new();
    let links = format!(
        "mkdir bin; for name in cc clang $CLANG c++; do ln -s {}/paa-cc bin/$name; done",
        programs().display()
    );
    sandbox.sh(&links).succeed();
    sandbox.write("again", "#!/bin/sh\nexec cc \"$@\"\n");
    sandbox.write("throws.cpp", "int main() { try { throw 1; } catch (int) {} }");
    for command in
        ["cc", "clang", "PAA_CLANG=clang cc", "PAA_CLANG=$PWD/bin/clang cc", "PAA_CLANG=./again cc"]
    {
        assert!(
            sandbox.speculates(&format!("chmod +x again; PATH=$PWD/bin:$PATH; {command} -O2 -c main.c")),
            "{command}"
        );
    }
    sandbox.sh("bin/c++ throws.cpp; ./a.out").succeed();
}

#[test]
fn another_version_of_clang_compiles_without_the_plugin() {
    let sandbox = Sandbox::new();
    let other = if CLANG == "clang-22" { "clang-19" } else { "clang-22" };
    sandbox.sh(&format!("{other} -O2 -c main.c -o plain; for run in 1 2; do PAA_CLANG={other} paa-cc -O2 -c main.c; done; cmp plain main.o")).succeed();
    assert_eq!(sandbox.status()["stood_aside"]["other_clang"], 2);
    assert!(
        sandbox
            .sh(&format!("PAA_CLANG={other} paa doctor"))
            .failure_text()
            .contains("cannot load the plugin")
    );
    assert!(
        sandbox
            .sh("PAA_CLANG=/no/clang paa-cc -c main.c")
            .failure_text()
            .contains("/no/clang, which does not exist")
    );
}

#[test]
fn a_wrapper_without_its_plugin_is_plain_clang() {
    let sandbox = Sandbox::new();
    sandbox.sh("cp \"$(command -v paa-cc)\" alone; ./alone -O2 -c main.c; $CLANG -O2 -c main.c -o plain; cmp plain main.o").succeed();
    assert_eq!(sandbox.status()["stood_aside"]["plugin_missing"], 1);
    assert!(sandbox.sh("paa-pass").failure_text().contains("is the clang plugin"));
}

#[test]
fn a_missing_home_or_unusable_store_fails_nothing() {
    let sandbox = Sandbox::new();
    let expected = sandbox.sh("$CLANG main.c -o main; ./main").stdout_text();
    for setting in [
        "unset HOME; PAA_STORE=/proc/none",
        "PAA_STORE=$PWD/main.c",
        "PAA_STORE=$PWD/main.c/store",
        "ulimit -f 200",
    ] {
        let output = sandbox.sh(&format!("{setting}; paa-cc -O2 main.c -o main; ./main")).succeed();
        assert_eq!(
            (String::from_utf8(output.stdout).unwrap(), output.stderr),
            (expected.clone(), Vec::new()),
            "{setting}"
        );
    }
    assert!(sandbox.speculates("unset HOME PAA_STORE; PAA_MODE=use paa-cc -O2 -c main.c"));
}

#[test]
fn the_wrapper_becomes_clang_so_signals_reach_it() {
    let sandbox = Sandbox::new();
    let mut compile = sandbox
        .command("paa-cc")
        .args(["-O2", "-x", "c", "-c", "-"])
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let (program, _input) = (format!("/proc/{}/exe", compile.id()), compile.stdin.take());
    wait_until("it is clang", || {
        std::fs::read_link(&program).is_ok_and(|path| path.ends_with("clang") || path.ends_with(CLANG))
    });
    sandbox.sh(&format!("kill -TERM {}", compile.id())).succeed();
    assert_eq!(compile.wait().unwrap().signal(), Some(15));
}

#[test]
fn our_flags_work_in_a_response_file() {
    let sandbox = Sandbox::new();
    sandbox.write("inner", "--paa-mode=use '-DSPACED=1 + 1'");
    sandbox.write("outer", "-O2 @inner -c");
    assert!(sandbox.speculates("paa-cc @outer main.c") && !sandbox.holds_probes("main.o"));
}

#[test]
fn a_module_unit_is_speculated_in_one_step_or_two() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "m.cppm",
        "export module m; export struct B { unsigned char *p; int n; };
         export void bump(B *b) { for (int i = 0; i < b->n; i++) b->p[i] += i; }",
    );
    sandbox.write(
        "use.cpp",
        "import m; int main() { unsigned char p[99]{}; B b{p, 99}; bump(&b); return p[7] != 7; }",
    );
    assert!(sandbox.speculates("paa-c++ -std=c++20 -O2 -c m.cppm"));
    assert!(sandbox.speculates("paa-c++ -std=c++20 -O2 --precompile m.cppm; paa-c++ -O2 -c m.pcm"));
    sandbox.sh("paa-c++ -std=c++20 -O2 -fmodule-file=m=m.pcm use.cpp m.o -o use; ./use").succeed();
    assert_eq!(sandbox.loops_in("bump")[0]["mean_iterations"], 99.0);
}
