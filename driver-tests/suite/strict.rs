//! A profile that no longer fits is visible, and can fail the compile.

use crate::support::{BRIGHTEN, Run, Sandbox};

const STRICT: &str = "PAA_STRICT=1 PAA_MODE=use paa-cc -O2 -c main.c";

#[test]
fn an_edit_of_a_hot_loop_is_stale_until_it_has_run() {
    let sandbox = Sandbox::profiled();
    let stale_share = || sandbox.status()["project"]["stale_share"].as_f64().unwrap();
    sandbox.sh("paa export old.paa").succeed();
    sandbox.write(
        "main.c",
        format!("// A comment.\n{BRIGHTEN}\nvoid clear(char *p) {{ while (*p) *p++ = 0; }}"),
    );
    assert!(
        sandbox.speculates(STRICT)
            && sandbox.speculates(&STRICT.replace("-O2", "-O3"))
            && stale_share() == 0.0
    );

    sandbox.write("main.c", BRIGHTEN.replace("+= 2", "^= 3"));
    for feedback in ["", "PAA_STORE=empty PAA_FEEDBACK=old.paa"] {
        let said = sandbox.sh(&format!("{feedback} {STRICT}")).failure_text();
        assert!(
            said.contains("the profile of `brighten` is stale") && !sandbox.path("main.o").exists(),
            "{said}"
        );
    }
    let said = sandbox.sh("PAA_STRICT=1 paa-cc -O2 main.c -o main; paa status").stdout_text();
    assert!(said.contains("Changed      brighten") && stale_share() > 0.9, "{said}");
    assert!(sandbox.speculates(&format!("./main; {STRICT}")) && stale_share() == 0.0);
}

#[test]
fn feedback_that_is_missing_or_damaged_fails_a_strict_compile() {
    let sandbox = Sandbox::new();
    assert!(sandbox.sh(STRICT).failure_text().contains("the profile is missing"));
    sandbox.sh("paa-cc -O2 main.c; ./a.out; paa export good.paa; head -c 999 good.paa > cut.paa").succeed();
    for file in ["cut.paa", "absent.paa"] {
        assert!(sandbox.sh(&format!("PAA_FEEDBACK={file} {STRICT}")).failure_text().contains(file));
    }
    assert!(
        sandbox
            .sh(&format!("truncate -s 30 store/projects/*; {STRICT}"))
            .failure_text()
            .contains("is damaged")
    );
    sandbox
        .sh("PAA_STRICT=1 PAA_FEEDBACK=absent.paa paa-cc --version; PAA_MODE=use paa-cc -O2 -c main.c")
        .succeed();
}

/// After a profile with branch counts, which is frozen in `old.paa`.
fn frozen(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    files.iter().for_each(|(name, text)| sandbox.write(name, text));
    sandbox.sh("PAA_PGO=1 paa-cc -O2 *.c; ./a.out; paa export --project . old.paa").succeed();
    sandbox
}

const FROZEN: &str = "PAA_STRICT=1 PAA_PGO=1 PAA_FEEDBACK=${HOME%/*}/old.paa paa-cc -c";

#[test]
fn a_fresh_profile_of_an_interpreter_is_accepted_with_any_flags() {
    let sandbox = frozen(&[(
        "main.c",
        "unsigned char code[] = {1, 2, 1, 3, 2, 1, 0}; volatile int sink;
         __attribute__((noinline)) int run(unsigned char *p) {
           for (int a = 0;;) switch (*p++) {
             case 0: return a;
             case 1: a += sink; break;
             case 2: sink = a *= 3; break;
             case 3: a ^= sink; break;
             default: a += 7;
           }
         }
         int main(void) { for (int i = 0; i < 100000; i++) sink = run(code); }",
    )]);
    for flags in ["-O2", "-O3 -g", "-O1 -fPIC", "-Os -DOTHER"] {
        sandbox.sh(&format!("{FROZEN} {flags} main.c")).succeed();
    }
}

#[test]
fn a_program_that_never_ran_is_accepted() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "server/main.c",
        "volatile int sink; int main(void) { for (int i = 0; i < LENGTH; i++) sink = i; }",
    );
    sandbox
        .write("tool/main.c", "int main(int n, char **v) { for (char *p = *v; *p; p++) n += *p; return n; }");
    sandbox.sh("export PAA_PGO=1; paa-cc -O2 -DLENGTH=2000000 server/main.c; ./a.out").succeed();
    sandbox
        .sh("cd server; PAA_PGO=1 paa-cc -O2 -DLENGTH=2000000 main.c; ./a.out; paa export ../old.paa")
        .succeed();
    sandbox.sh(&format!("{FROZEN} -O2 -DLENGTH=5 server/main.c; {FROZEN} -O2 tool/main.c")).succeed();
    sandbox.sh(&format!("cd tool; {FROZEN} -O2 main.c")).succeed();
}

#[test]
fn an_edit_of_a_hot_function_with_no_loop_is_refused_even_if_it_was_inlined() {
    let step = "void odd(void), even(void);
        static int is_rare(int x) { int limit = x % 100; return x < limit; }
        void step(int x) { if (is_rare(x)) odd(); else even(); }
        int unused(int x) { return x + 1; }";
    let main = "volatile int sink; void step(int);
        void odd(void) { sink = 1; }
        void even(void) { sink = 2; }
        int main(void) { for (int i = 0; i < 1000000; i++) step(i); }";
    let sandbox = frozen(&[("step.c", step), ("main.c", main)]);
    let compile = format!("{FROZEN} -O2 step.c");
    for (old, new, stale) in [
        ("x + 1", "x * 9", None),
        ("else even();", "else if (x % 7) even();", Some("step")),
        ("100", "10", Some("is_rare")),
        ("x < limit", "limit < x", Some("is_rare")),
    ] {
        sandbox.write("step.c", step.replace(old, new));
        match stale {
            Some(name) => {
                assert!(sandbox.sh(&compile).failure_text().contains(&format!("`{name}` is stale")))
            }
            None => drop(sandbox.sh(&compile).succeed()),
        }
    }
}

#[test]
fn a_file_that_never_ran_is_accepted_though_it_shares_a_header_with_one_that_did() {
    let header = "__attribute__((noinline)) KIND unsigned up(unsigned a) { return a * 31 + 7; }
        __attribute__((noinline)) KIND unsigned down(unsigned a) { return a >> 3 ^ a; }";
    let main = "#include \"mix.h\"
        volatile unsigned sink;
        int main(void) { for (int i = 0; i < 500000; i++) sink = up(sink) + down(sink); }";
    let other = "#include \"mix.h\"\nunsigned other(unsigned x) { return up(down(x)); }";
    for (kind, language) in [("static", "c"), ("inline", "c++")] {
        let sandbox = Sandbox::new();
        sandbox.write("mix.h", header.replace("KIND", kind));
        sandbox.write("main.c", main);
        sandbox.write("other.c", other);
        sandbox
            .sh(&format!("PAA_PGO=1 paa-cc -O2 -x {language} main.c; ./a.out; paa export old.paa"))
            .succeed();
        let compile = format!("{FROZEN} -O2 -x {language}");
        sandbox.sh(&format!("{compile} main.c other.c")).succeed();
        let edited =
            format!("sed -i 's/31/33/' mix.h; mkdir copy; cp *.[ch] copy; cd copy; {compile} main.c");
        assert!(sandbox.sh(&edited).failure_text().contains("is stale"), "{kind}");
    }
}

/// `-ffast-math` changes the code of `shade`, `-Os` that of `level`, and `-funsigned-char` that of both.
const SHADE: &str = "#include <stdlib.h>
    #include <shade.h>
    float shade(float x, char c) { return x * x + c % level(c); }";
const SHADE_HEADERS: [(&str, &str); 2] = [
    (
        "include/shade.h",
        "#define LIMITS \"limits.h\"\n#include LIMITS\n#ifdef EXTRA\n#include EXTRA\n#endif
      static inline int level(char c) { return c / STEP + atoi(\"1\"); }",
    ),
    ("include/limits.h", "#define STEP 7"),
];
const SHADE_MAIN: &str = "float shade(float, char); volatile float sink;
    int main(void) { for (int i = 0; i < 300000; i++) sink = shade(i, i & 127); }";

#[test]
fn other_flags_are_told_from_an_edited_header() {
    let sandbox = Sandbox::new();
    let files = [("shade.c", SHADE), ("main.c", SHADE_MAIN)].into_iter().chain(SHADE_HEADERS);
    files.for_each(|(name, text)| sandbox.write(name, text));
    sandbox.sh("PAA_PGO=1 paa-cc -O2 -Iinclude *.c; ./a.out; paa export old.paa").succeed();
    let all_flags = ["-O2", "-Os", "-O2 -ffast-math", "-O2 -funsigned-char", "-O2 -DNDEBUG"];
    let compile = |flags| format!("{FROZEN} {flags} -I $PWD/include shade.c main.c");
    for flags in all_flags {
        sandbox.sh(&compile(flags)).succeed();
    }
    sandbox.sh("PAA_PGO=1 PAA_MODE=use paa-cc -Os -Iinclude -c *.c").succeed();
    assert_eq!(sandbox.status()["project"]["fresh_share"], 1.0);

    sandbox.write("include/limits.h", "#define STEP 9");
    for flags in all_flags {
        assert!(sandbox.sh(&compile(flags)).failure_text().contains("is stale"), "{flags}");
    }
}

#[test]
fn a_unity_build_and_its_files_accept_each_others_profiles() {
    let [apart, unity] = ["shade.c main.c", "all.c"].map(|files| format!("-O2 -Iinclude {files}"));
    for (profiled, released) in [(&unity, &apart), (&apart, &unity)] {
        let sandbox = Sandbox::new();
        let shade = format!(
            "{SHADE}\n#define HOT(name) __attribute__((noinline)) int name(int x) {{ return x * 3; }}
             HOT(first) HOT(second)"
        );
        let main = SHADE_MAIN.replace("shade(i,", "shade(first(i) + second(i),");
        sandbox.write("shade.c", &shade);
        sandbox.write("main.c", format!("int first(int), second(int); {main}"));
        sandbox.write("all.c", "#include \"shade.c\"\n#include \"main.c\"");
        SHADE_HEADERS.iter().for_each(|(name, text)| sandbox.write(name, text));
        sandbox.sh(&format!("PAA_PGO=1 paa-cc {profiled}; ./a.out; paa export old.paa")).succeed();
        sandbox.sh(&format!("{FROZEN} {released}")).succeed();
    }
}

#[test]
fn an_edited_main_is_refused_in_a_folder_of_another_name() {
    let sandbox = Sandbox::new();
    let licence = "/* Permission is hereby granted, free of charge, to any person obtaining a copy of this
        software and associated documentation files, to deal in the software without restriction. */";
    let main = "volatile unsigned sink;
        int main(void) { for (int i = 0; i < 2000000; i++) sink = sink * 31 + i; }";
    sandbox.write("tool-1.0/main.c", format!("{licence}{main}"));
    sandbox.write("tool-1.1/main.c", main.replace("sink = sink", "if (i % 3) sink = sink"));
    sandbox.write("other/main.c", format!("{licence}int main(int n, char **v) {{ while (*v++) n++; }}"));
    sandbox.sh("cd tool-1.0; PAA_PGO=1 paa-cc -O2 main.c; ./a.out; paa export ../old.paa").succeed();
    let said = sandbox.sh(&format!("cd tool-1.1; {FROZEN} -O2 main.c")).failure_text();
    assert!(said.contains("`main` is stale"), "{said}");
    sandbox.sh(&format!("cd other; {FROZEN} -O2 main.c")).succeed();
}

#[test]
fn under_the_same_flags_an_edit_is_found_in_a_header_that_the_text_does_not_show() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "main.c",
        "#include \\\n\"hot.h\"\nint main(void) { for (int i = 0; i < 400000; i++) hot(i); }",
    );
    sandbox.write("hot.h", "volatile int sink; static void hot(int x) { sink = x * 31; }");
    sandbox.sh("PAA_PGO=1 paa-cc -O2 main.c; ./a.out; paa export old.paa").succeed();
    let said = sandbox
        .sh(&format!("sed -i 's/sink = x/if (x % 3) sink = x/' hot.h; {FROZEN} -O2 main.c"))
        .failure_text();
    assert!(said.contains("is stale"), "{said}");
}
