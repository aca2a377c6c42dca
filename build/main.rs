//! Builds the C++ shim and the C runtime, and links `paa-pass` as a shared object.

mod llvm;

use llvm::Llvm;
use object::{Object, ObjectSection};
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    for file in ["src/llvm/shim", "src/runtime"] {
        println!("cargo:rerun-if-changed={file}");
    }
    let llvm = match Llvm::find() {
        Ok(found) => found,
        Err(problem) => return problem.lines().for_each(|line| println!("cargo::error={line}")),
    };
    println!("cargo:rustc-env=PAA_LLVM_MAJOR={}", llvm.major);
    println!("cargo:rustc-env=PAA_BUILD_CLANG={}", llvm.clang.display());

    // A newer compiler's new warning must not fail a user's install, so only CI asks for this.
    let strict = setting("PAA_DENY_WARNINGS").is_some();
    build_shim(&llvm, strict);
    // One copy serves every module, so it has the hardening that any may ask for. Older processors ignore it.
    for name in ["attach", "pointers", "targets", "sizes"] {
        build_routine(name, "x86_64", &["-fcf-protection=full"], &llvm.clang, strict);
        let flags = ["-mbranch-protection=standard", "-mno-outline-atomics", "-ffixed-x18"];
        build_routine(name, "aarch64", &flags, &llvm.clang, strict);
    }
    if cfg!(feature = "train") {
        link_trainer();
    }
}

fn setting(name: &str) -> Option<PathBuf> {
    println!("cargo:rerun-if-env-changed={name}");
    env::var_os(name).map(PathBuf::from)
}

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

fn build_shim(llvm: &Llvm, strict: bool) {
    let mut build = cc::Build::new();
    build
        .cpp(true)
        .compiler(llvm.clang.with_file_name("clang++"))
        .std("c++17")
        .pic(true)
        .opt_level(1)
        .debug(false);
    build.flag("-isystem").flag(&llvm.headers);
    // The flags that decide LLVM's ABI; its warning flags are not ours.
    for flag in llvm.flags.split_whitespace() {
        if flag.starts_with("-D") || ["-fno-rtti", "-fno-exceptions"].contains(&flag) {
            build.flag(flag);
        }
    }
    build.warnings(true).extra_warnings(true).warnings_into_errors(strict);
    build.files(
        [
            "plugin", "facts", "edit", "loops", "trial", "branches", "weights", "inlining", "seal", "frames",
            "lto", "sketch", "pipeline", "clonable", "clones", "cpuid", "rounding", "early", "ways",
        ]
        .map(|name| format!("src/llvm/shim/{name}.cpp")),
    );
    let objects = build.compile_intermediates();
    // With nothing else exported, the linker drops the bindings that we never call. Some name functions that
    // older versions lack, or targets that a build of LLVM may leave out. LLVM's own templates stay shared,
    // since it tells types apart by the addresses of their variables.
    let exports = Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("exports");
    std::fs::write(&exports, "{ global: llvmGetPassPluginInfo; _Z*N4llvm*; local: *; };")
        .expect("OUT_DIR can be written");
    let flags = [
        "-shared",
        "-lstdc++",
        "-Wl,-e,paa_pass_started_by_hand",
        "-Wl,--export-dynamic-symbol=llvmGetPassPluginInfo",
        &format!("-Wl,--version-script={}", exports.display()),
    ];
    for argument in objects.iter().map(|object| object.display().to_string()).chain(flags.map(String::from)) {
        println!("cargo:rustc-link-arg-bin=paa-pass={argument}");
    }
}

/// Compiles one file of the runtime to bare machine code.
fn build_routine(name: &str, processor: &str, flags: &[&str], clang: &Path, strict: bool) {
    let object =
        Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join(format!("{name}-{processor}.o"));
    output(
        Command::new(clang)
            .arg(format!("--target={processor}-linux-gnu"))
            .args(flags)
            .args(["--no-default-config", "-std=gnu11", "-Os", "-fPIC", "-ffreestanding"])
            .args(["-mgeneral-regs-only", "-fno-stack-protector", "-fno-jump-tables"])
            .args(["-Wall", "-Wextra", "-Wconversion"])
            .args(strict.then_some("-Werror"))
            .args(["-c", &format!("src/runtime/{name}.c"), "-o"])
            .arg(&object),
    );
    let bytes = std::fs::read(&object).expect("clang wrote the object");
    let file = object::File::parse(&*bytes).expect("clang writes ELF");
    let text = file.section_by_name(".text").expect("the runtime has code");
    assert!(text.relocations().next().is_none(), "{name}.c refers to something outside its own code");
    std::fs::write(object.with_extension("bin"), text.data().expect("the code is in the file"))
        .expect("OUT_DIR can be written");
}

/// Records where libtorch is in the trainer alone, so that it needs no environment variable.
fn link_trainer() {
    let libtorch =
        setting("LIBTORCH").expect("the `train` feature needs LIBTORCH; scripts/quickstart sets it up");
    // An old-style rpath also serves the libraries that libtorch itself loads.
    println!(
        "cargo:rustc-link-arg-bin=paa-train=-Wl,--disable-new-dtags,-rpath,{}",
        libtorch.join("lib").display()
    );
}
