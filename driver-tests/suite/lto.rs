//! `PAA_LTO=1`.

use crate::support::{Run, Sandbox};

/// The program prints 42 through a function in another file, which is gone if LTO acted.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(".paa.yaml", "lto: true\nmode: use\n");
    sandbox.write("twice.c", "int twice(int x) { return 2 * x; }");
    sandbox.write(
        "use.c",
        "#include <stdio.h>\nint twice(int);\nint main(int n, char **v) { printf(\"%d\", twice(20 + n)); }",
    );
    sandbox.sh("mkdir store; paa-cc -O2 -fPIC -c twice.c use.c").succeed();
    sandbox
}

/// Whether the program that the script leaves was linked with LTO. Nothing may be said on the way.
#[track_caller]
fn inlines(sandbox: &Sandbox, script: &str) -> bool {
    assert_eq!(sandbox.sh(&format!("rm -f p; ({script}) 2>&1; ./p")).stdout_text(), "42", "{script}");
    !sandbox.sh("nm p").stdout_text().contains("twice")
}

#[test]
fn it_inlines_across_files_however_they_reach_the_link() {
    let sandbox = project();
    sandbox.sh("mkdir 'a lib' tmp; ar rcs 'a lib/libt.a' twice.o; ar rcsT 'a lib/thin.a' twice.o").succeed();
    for link in [
        "paa-cc use.o twice.o -o p",
        "TMPDIR=$PWD/tmp paa-cc use.o 'a lib/libt.a' -o p; rmdir tmp",
        "paa-cc use.o 'a lib/thin.a' -o p",
        "paa-cc use.o -l t -L'a lib' -o p",
        "paa-cc -static use.o -L'a lib' -lt -o p",
        "echo use.o twice.o > list; paa-cc @list -o p",
        "paa-cc -O2 use.c twice.c -o p",
        "paa-cc -O2 -g -gsplit-dwarf -c use.c -o split.o; test -s split.dwo; paa-cc split.o twice.o -o p",
        "paa-cc -fuse-ld=lld use.o 'a lib/libt.a' -o p",
        "paa-cc -fuse-ld=lld use.o 'a lib/thin.a' -o p",
        "paa-cc use.o twice.o -Wl,--dependency-file=p.d -o p; ! grep paa-lto p.d",
        "paa-cc use.o twice.o -o first; paa-cc use.o twice.o -o p; cmp first p",
    ] {
        assert!(inlines(&sandbox, link), "{link}");
    }
}

#[test]
fn objects_stay_ordinary_for_other_tools() {
    let sandbox = project();
    for link in [
        "ar rcs t.a twice.o; gcc use.o t.a -o p",
        "$CLANG -fuse-ld=lld use.o twice.o -o p",
        "ld -r use.o twice.o -o both.o; ar rcs both.a both.o; paa-cc both.a -o p",
        "paa-cc -r use.o twice.o -o both.o; paa-cc both.o -o p",
    ] {
        assert!(!inlines(&sandbox, link), "{link}");
    }
    assert!(!sandbox.sh("readelf -SW p").stdout_text().contains(".lto"));
}

#[test]
fn an_object_that_was_edited_is_linked_as_it_now_is() {
    let sandbox = project();
    sandbox.write("other.c", "int twice(int x) { return 0; }\nint renamed_twice(int x) { return 42; }");
    let llvm_objcopy = "$(dirname $(realpath $(which $CLANG)))/llvm-objcopy";
    for objcopy in ["objcopy", llvm_objcopy] {
        let edit = format!("{objcopy} --redefine-sym twice=renamed_twice use.o edited.o");
        inlines(&sandbox, &format!("{edit}; paa-cc -O2 -c other.c; paa-cc edited.o other.o -o p"));
    }
}

#[test]
fn the_users_own_flags_win() {
    let sandbox = project();
    assert!(!inlines(&sandbox, "paa-cc -fno-lto use.o twice.o -o p"));
    for flags in ["-O2 -fno-lto", "-O2 -flto=thin", "-O2 -S", "-O0"] {
        let compile = format!("paa-cc {flags} -c twice.c");
        sandbox.sh(&format!("{compile} -o on; PAA_LTO=0 {compile} -o off; cmp on off")).succeed();
    }
}

#[test]
fn a_link_that_cannot_use_it_is_an_ordinary_one_with_a_reason() {
    for (link, reason) in [
        ("$CLANG -O2 -c use.c twice.c; paa-cc use.o twice.o -o p", "no_bitcode"),
        ("paa-cc use.o twice.o -Wl,--wrap=other -o p", "lto_unsuited"),
        ("echo --wrap=other > list; paa-cc use.o twice.o -Wl,@list -o p", "lto_unsuited"),
        ("paa-cc use.o twice.o --for-linker=--wrap=other -o p", "lto_unsuited"),
        ("paa-cc use.o twice.o -Wl,-Map=map -o p; grep -q '^LOAD twice.o' map", "lto_unsuited"),
        ("paa-cc -O2 twice.o -x c - -o p < use.c", "lto_unsuited"),
        ("chmod +x old; paa-cc --ld-path=$PWD/old use.o twice.o -o p", "lto_failed"),
    ] {
        let sandbox = project();
        sandbox.write(
            "old",
            "#!/bin/sh\ncase $* in *-plugin*) rm p; echo no >&2; exit 1;; esac; exec ld \"$@\"",
        );
        assert!(!inlines(&sandbox, link), "{link}");
        assert_eq!(sandbox.status()["stood_aside"][reason], 1, "{link}");
    }
}

#[test]
fn a_link_that_fails_says_what_clangs_does() {
    let sandbox = project();
    let [ours, clangs] = ["paa-cc", "$CLANG"].map(|cc| sandbox.sh(&format!("{cc} use.o -o p")).attempt());
    assert!(!ours.status.success() && ours == clangs, "{ours:?}");
}

#[test]
fn a_shared_library_exports_the_same_symbols() {
    let sandbox = project();
    sandbox.write(
        "library.cpp",
        "extern \"C\" int twice(int);\n\
         [[gnu::noinline]] inline int helper(int x) { return x * x; }\n\
         struct Shape { virtual int sides() { return 4; } };\n\
         Shape *make() { return new Shape; }\n\
         int entry(int x) { return helper(twice(x)); }",
    );
    sandbox.write("versions", "V1 { local: twice; };");
    for linker in ["", "-fuse-ld=lld"] {
        let link = format!("-shared {linker} library.o twice.o -Wl,--version-script=versions -o library.so");
        let build = |cxx: &str| {
            format!("{cxx} -O2 -fPIC -c library.cpp; {cxx} {link}; nm -Dj --defined-only library.so")
        };
        assert_eq!(sandbox.sh(&build("$CLANGXX")).stdout_text(), sandbox.sh(&build("paa-c++")).stdout_text());
        assert!(!sandbox.sh("nm library.so").stdout_text().contains("twice"), "{linker}");
    }
}

/// `$CC` and `$CXX` are ours and then clang.
#[track_caller]
fn assert_prints_as_with_clang(sandbox: &Sandbox, script: &str) {
    let [ours, clangs] = ["CC=paa-cc CXX=paa-c++", "CC=$CLANG CXX=$CLANGXX"]
        .map(|compilers| sandbox.sh(&format!("{compilers}; {script}")).stdout_text());
    assert!(ours == clangs && !ours.is_empty(), "{script}: {ours} against {clangs}");
}

#[test]
fn constructors_and_tables_keep_their_order_beside_gccs_objects() {
    for entry in [
        "__attribute__((constructor)) static void start(void) { putchar(N); }",
        "__attribute__((used, section(\"table\"))) static const char entry = N;",
    ] {
        let sandbox = project();
        sandbox.write("entry.c", format!("int putchar(int);\n{entry}"));
        sandbox.write(
            "show.c",
            "int putchar(int); __attribute__((weak)) extern char __start_table[], __stop_table[];\n\
             int main(void) { for (char *c = __start_table; c < __stop_table; c++) putchar(*c); }",
        );
        assert_prints_as_with_clang(
            &sandbox,
            "$CC -O2 -c entry.c -DN=97 -o a.o; gcc -c entry.c -DN=98 -o b.o; $CC -O2 -c entry.c -DN=99 -o c.o; \
             $CC -O2 -c show.c; $CC show.o a.o b.o c.o -o p; ./p",
        );
        assert_eq!(sandbox.status()["stood_aside"]["lto_changed_order"], 1);
        assert!(inlines(
            &sandbox,
            "gcc -c entry.c -DN=0 -o d.o -Dputchar=abs; paa-cc use.o twice.o d.o -o p"
        ));
    }
}

#[test]
fn assembly_reads_the_files_of_its_own_compile_and_the_rest_still_inlines() {
    let sandbox = project();
    sandbox.write("data.c", r#"__asm__(".section .rodata\n.globl data\ndata: .incbin \"text\"\n.text");"#);
    let compile = "mkdir part; cd part; echo right > text; paa-cc -O2 -c ../data.c; cd ..; echo wrong > text";
    assert!(inlines(&sandbox, &format!("{compile}; paa-cc use.o twice.o part/data.o -o p; grep -q right p")));
}

#[test]
fn a_function_that_only_assembly_names_stays_in_a_library() {
    let sandbox = project();
    let call = if cfg!(target_arch = "x86_64") { "call twice@PLT" } else { "bl twice" };
    sandbox.write("caller.c", format!("void entry(void) {{ __asm__ volatile(\"{call}\"); }}"));
    sandbox.write("versions", "{ global: entry; local: *; };");
    assert_prints_as_with_clang(
        &sandbox,
        "$CC -O2 -fPIC -c caller.c; $CC -shared caller.o twice.o -Wl,--version-script=versions -o l.so; nm -Dj l.so",
    );
}

#[test]
fn a_program_keeps_its_exports_and_its_libraries() {
    let sandbox = project();
    sandbox.write("host.cpp", "[[gnu::noinline]] inline int square(int x) { return x * x; }\nint main(int n, char **) { return square(n); }");
    assert_prints_as_with_clang(
        &sandbox,
        "$CXX -O2 -c host.cpp; $CXX -rdynamic host.o -o p; nm -Dj p | grep square",
    );
    sandbox.write("idle.c", "int twice(int); int unused(void) { return twice(1); } int main(void) {}");
    assert_prints_as_with_clang(
        &sandbox,
        "$CLANG -shared twice.o -o libtwice.so; $CC -O2 -c idle.c; \
         $CC -fuse-ld=lld idle.o -Wl,--as-needed -L. -ltwice -o p; readelf -d p | grep -o libtwice",
    );
}

#[test]
fn inlining_across_files_does_not_change_rounding() {
    let sandbox = project();
    sandbox.write("sum.c", "double sum(double a, double b, double c) { return a * b + c; }");
    sandbox.write(
        "show.c",
        "#include <stdio.h>\ndouble sum(double, double, double);\nint main(void) { printf(\"%a\", sum(.1, 10, -1)); }",
    );
    for build in ["$CC -O2 -c sum.c show.c; $CC sum.o show.o", "$CC -O2 sum.c show.c"] {
        assert_prints_as_with_clang(&sandbox, &format!("{build} -o p; ./p"));
    }
}

#[test]
fn an_interrupted_link_leaves_no_half_written_program() {
    let sandbox = project();
    sandbox.write(
        "slow",
        "#!/bin/sh\ncase $* in *-plugin*) rm p; echo half > p; kill $(cat wrapper); exec sleep 600;; esac; exec ld \"$@\"",
    );
    let link = "sh -c 'echo $$ > wrapper; exec paa-cc --ld-path=$PWD/slow use.o twice.o -o p'";
    sandbox
        .sh(&format!("chmod +x slow; mkdir tmp; ! TMPDIR=$PWD/tmp {link} && rmdir tmp && test ! -e p"))
        .succeed();
}

#[test]
fn probes_record_and_the_release_is_guarded_once() {
    let sandbox = Sandbox::new();
    let build = "PAA_LTO=1 paa-cc -O2 -c main.c -Rpass=paa 2>&1; PAA_LTO=1 paa-cc main.o -o main";
    sandbox.sh(&format!("{build}; ./main")).succeed();
    assert!(sandbox.observations() > 0);
    let remarks = sandbox.sh(&format!("export PAA_MODE=use; {build}")).stdout_text();
    assert_eq!(remarks, sandbox.sh("PAA_MODE=use paa-cc -O2 -c main.c -Rpass=paa 2>&1").stdout_text());
    assert!(remarks.contains("speculated") && !sandbox.holds_probes("main"), "{remarks}");
    assert_eq!(sandbox.status()["stood_aside"], serde_json::json!({}));
    sandbox.assert_pass_never_failed();
}
