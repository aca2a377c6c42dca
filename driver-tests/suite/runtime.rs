//! The runtime asks little of a program's surroundings, and is as hardened as the code around it.

use crate::support::{FOR_ARM, ON_ARM, Run, Sandbox, in_repository};
use std::collections::BTreeSet;

fn with_sources() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/programs/confined");
    sandbox.copy_in("driver-tests/projects/shared");
    sandbox
}

/// The first column of the manual's table.
fn documented_calls() -> BTreeSet<String> {
    let manual = std::fs::read_to_string(in_repository("docs/store.md")).unwrap();
    let section = manual.split_once("## System calls\n").unwrap().1.split("\n#").next().unwrap();
    let cells = section.lines().filter_map(|line| line.strip_prefix("| ")?.split(" |").next());
    cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).map(str::to_owned).collect()
}

#[test]
fn the_runtime_makes_the_system_calls_that_the_manual_lists_and_no_others() {
    let sandbox = with_sources();
    // With no C library, every call between the start and the exit is the runtime's.
    sandbox.write(
        "start.c",
        "char **__environ; extern void (*__init_array_start[])(void), (*__init_array_end[])(void);
         __attribute__((used)) static void start(long *stack) {
           __environ = (char **)stack + *stack + 2;
           for (void (**each)(void) = __init_array_start; each < __init_array_end; each++) (*each)();
           __asm__ volatile(\"syscall\" : : \"a\"(60), \"D\"(0));
         }
         __asm__(\".globl _start; _start: mov %rsp, %rdi; call start\");",
    );
    sandbox.write("other.c", "void clear(char *p, int *n) { for (int i = 0; i < *n; i++) p[i] = 0; }");
    let script = "$CLANG -O2 -c start.c; paa-cc -O2 -fno-builtin -c shift.c other.c
        ld -static start.o shift.o other.o; touch store/stamp
        traced() { strace -qq -e 'trace=!execve,exit' ./a.out 2>&1 | cut -d'(' -f1; }
        traced; traced; truncate -s 5000 store/runs/*; traced; (ulimit -f 1; traced; rm store/runs/*; traced)";
    let made: BTreeSet<String> = sandbox.sh(script).stdout_text().lines().map(str::to_owned).collect();
    assert_eq!(made, documented_calls());

    // The other processor, and any path that the runs did not take, can name no more.
    for header in ["x86_64.h", "aarch64.h"] {
        let text = std::fs::read_to_string(in_repository("src/runtime").join(header)).unwrap();
        let names = text.split("SYS_").skip(1).map(|rest| rest.split(' ').next().unwrap().to_lowercase());
        let listed = made.iter().map(|call| call.trim_end_matches("64").to_owned());
        assert_eq!(names.collect::<BTreeSet<_>>(), listed.collect(), "{header}");
    }
}

#[test]
fn a_program_counts_under_a_seccomp_filter_whoever_installed_it() {
    let sandbox = with_sources();
    let expected = sandbox.sh("$CLANG jail.c -o jail; $CLANG -O2 main.c; ./jail ./a.out").succeed();
    assert_eq!(sandbox.sh("paa-cc -O2 main.c; ./jail ./a.out").succeed(), expected);
    assert_eq!(sandbox.loops_in("brighten")[0]["entries"], 2000);
}

#[test]
fn the_runtime_uses_under_a_kilobyte_of_stack() {
    let sandbox = with_sources();
    let script = "$CLANG -w -c stack_gauge.c; paa-cc -O2 -fPIC -c shift.c; gcc -shared shift.o -o libshift.so
        gcc stack_gauge.o shift.o; ./a.out libshift.so";
    let used: u32 = sandbox.sh(script).stdout_text().trim().parse().unwrap();
    assert!((200..1024).contains(&used), "{used}");
    assert_eq!(sandbox.status()["runs"], 2);
}

#[test]
fn a_limit_on_file_sizes_stops_only_the_counting() {
    let sandbox = with_sources();
    sandbox.sh("paa-cc -O2 -c shift.c use.c; gcc shift.o use.o").succeed();
    for kilobytes in [0, 1, 4, 5, 8] {
        let twice = format!("rm -f store/runs/*; ulimit -f {kilobytes}; ./a.out; ./a.out");
        assert_eq!(sandbox.sh(&twice).stdout_text(), "100\n100\n", "{kilobytes}");
    }
    assert_eq!(sandbox.status()["runs"], 2);
}

#[test]
fn an_aarch64_library_loads_and_counts_where_branch_protection_is_enforced() {
    for flags in ["-O2", "-O0 --paa-survey=1", "-O2 --paa-pgo=1", "-O2 -flto"] {
        let sandbox = with_sources();
        // Start files without the mark would turn enforcement off.
        let script = format!(
            "paa-cc {FOR_ARM} {flags} -mbranch-protection=standard -fPIC -c shift.c
             $CLANG {FOR_ARM} -fuse-ld=lld -shared -nostartfiles shift.o -o libshift.so
             $CLANG {FOR_ARM} use.c ./libshift.so; readelf -n libshift.so; {ON_ARM} -cpu max ./a.out"
        );
        let said = sandbox.sh(&script).stdout_text();
        assert!(said.contains("BTI, PAC") && said.ends_with("\n100\n"), "{flags}: {said}");
        assert!(sandbox.observations() > 0, "{flags}");
    }
}

#[test]
fn our_constructors_have_the_modules_hardening_and_its_notes_stay() {
    let sandbox = with_sources();
    for (flags, landing) in [
        ("-fcf-protection=full".to_owned(), "endbr64"),
        (format!("{FOR_ARM} -mbranch-protection=bti"), "hint\t#34"),
        (format!("{FOR_ARM} -mbranch-protection=pac-ret+leaf"), "hint\t#25"),
    ] {
        let assembly = sandbox.sh(&format!("paa-cc -O2 {flags} -S shift.c -o -")).stdout_text();
        for name in ["\npaa.join:", "\npaa.attach:"] {
            let body = assembly.split_once(name).unwrap().1;
            let is_instruction = |line: &&str| line.starts_with('\t') && !line.starts_with("\t.");
            assert!(body.lines().find(is_instruction).unwrap().contains(landing), "{flags}: {body}");
        }
        let notes = |compiler: &str| {
            sandbox.sh(&format!("{compiler} -O2 {flags} -c shift.c; readelf -n shift.o")).stdout_text()
        };
        assert!(notes("paa-cc") == notes("$CLANG") && notes("$CLANG").contains("feature"), "{flags}");
    }
}
