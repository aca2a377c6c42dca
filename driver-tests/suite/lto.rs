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
