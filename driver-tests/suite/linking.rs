//! Instrumented objects link anywhere, with nothing added.

use crate::support::{Run, Sandbox};

fn library() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy_in("driver-tests/projects/shared");
    sandbox
}

#[test]
fn any_linker_and_any_way_of_linking_works() {
    let sandbox = library();
    sandbox.write("exports", "{ global: shifted; local: *; };");
    sandbox
        .sh("paa-cc -O2 -fPIC -ffunction-sections -c shift.c use.c; paa-cc -O2 -fPIC -Dmain=unused -c main.c")
        .succeed();
    for link in [
        "gcc shift.o main.o use.o",
        "g++ shift.o use.o",
        "gcc -static shift.o main.o use.o",
        "gcc -no-pie -fuse-ld=gold shift.o main.o use.o",
        "$CLANG -fuse-ld=lld -Wl,--gc-sections,--icf=all shift.o main.o use.o",
        "gcc -Wl,--gc-sections -s shift.o main.o use.o",
        "ld -r shift.o main.o -o both.o; gcc both.o use.o",
        "ld -r shift.o -o own.o; objcopy --localize-hidden own.o; gcc main.o own.o use.o",
        "ar rc libs.a shift.o main.o; gcc use.o libs.a",
        "gcc -shared -Wl,--no-undefined,--version-script=exports shift.o main.o -o libshift.so; gcc use.o ./libshift.so",
    ] {
        let before = sandbox.observations();
        assert_eq!(sandbox.sh(&format!("{link}; ./a.out")).stdout_text(), "100\n", "{link}");
        assert!(sandbox.observations() > before, "{link}");
    }
}

#[test]
fn a_shared_library_exports_the_same_symbols() {
    let sandbox = library();
    let exports = |compiler: &str| {
        sandbox
            .sh(&format!("{compiler} -O2 -fPIC -shared shift.c -o lib.so; nm -D --defined-only -j lib.so"))
            .stdout_text()
    };
    assert_eq!(exports("$CLANG"), exports("paa-cc"));
    assert!(sandbox.holds_probes("lib.so"));
}

#[test]
fn code_generation_options_keep_both_profiles_and_speculation() {
    let sandbox = library();
    sandbox.sh("$CLANG -O2 -fprofile-generate=pgo shift.c use.c; ./a.out; \"$($CLANG -print-prog-name=llvm-profdata)\" merge pgo -o pgo.data").succeed();
    for flags in [
        "-flto -fuse-ld=lld",
        "-flto=thin -fuse-ld=lld",
        // Conda's LLVMs have no plugin for the GNU linker.
        "-flto -ffat-lto-objects $(test -e $($CLANG -print-resource-dir)/../../LLVMgold.so || echo -fuse-ld=lld)",
        "-fprofile-use=pgo.data",
        "-g",
        "-fPIC",
        "-fno-pic -no-pie",
        "-fshort-wchar -fcf-protection -fstack-protector-all",
        "-mcmodel=large",
    ] {
        let build = format!("PAA_POLICY=profile paa-cc -O2 {flags} shift.c use.c");
        assert_eq!(
            sandbox.sh(&format!("rm -rf store; PAA_MODE=collect {build}; ./a.out")).stdout_text(),
            "100\n"
        );
        assert_eq!(sandbox.loops_in("shift")[0]["samples"], 100, "{flags}");
        assert!(sandbox.speculates(&build), "{flags}");
        assert_eq!(sandbox.sh("./a.out").stdout_text(), "100\n");
        sandbox.assert_pass_never_failed();
    }
}

#[test]
fn doctor_tells_instrumented_files_from_clean_ones() {
    let sandbox = library();
    for (mode, probes) in [("auto", true), ("use", false)] {
        sandbox
            .sh(&format!("export PAA_MODE={mode}; paa-cc -O2 -s shift.c use.c; paa-cc -O2 -flto -c shift.c"))
            .succeed();
        assert_eq!([sandbox.holds_probes("a.out"), sandbox.holds_probes("shift.o")], [probes; 2]);
    }
    assert!(sandbox.sh("paa doctor absent").failure_text().contains("cannot read absent"));
}
