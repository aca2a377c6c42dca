//! What the wrapper knows about clang's options. An option that is not here is passed on unread.

use crate::store::activity::Reason;

/// Options whose value is the next argument. Sorted.
const SEPARATE: &[&str] = &[
    "--assert",
    "--config",
    "--define-macro",
    "--gcc-toolchain",
    "--imacros",
    "--include",
    "--include-directory",
    "--language",
    "--library-directory",
    "--output",
    "--param",
    "--prefix",
    "--serialize-diagnostics",
    "--std",
    "--sysroot",
    "--undefine-macro",
    "-A",
    "-B",
    "-D",
    "-F",
    "-I",
    "-L",
    "-MF",
    "-MJ",
    "-MQ",
    "-MT",
    "-T",
    "-U",
    "-Xanalyzer",
    "-Xassembler",
    "-Xclang",
    "-Xlinker",
    "-Xopenmp-target",
    "-Xpreprocessor",
    "-arch",
    "-cxx-isystem",
    "-dependency-dot",
    "-dependency-file",
    "-dumpdir",
    "-e",
    "-fdebug-compilation-dir",
    "-idirafter",
    "-iframework",
    "-imacros",
    "-imultilib",
    "-include",
    "-include-pch",
    "-iprefix",
    "-iquote",
    "-isysroot",
    "-isystem",
    "-isystem-after",
    "-ivfsoverlay",
    "-iwithprefix",
    "-iwithprefixbefore",
    "-iwithsysroot",
    "-l",
    "-meabi",
    "-mllvm",
    "-mthread-model",
    "-o",
    "-resource-dir",
    "-rpath",
    "-serialize-diagnostics",
    "-target",
    "-u",
    "-working-directory",
    "-x",
    "-z",
];

/// Options that rule the plugin out. A trailing `*` matches any rest.
const OBSTACLES: &[(Reason, &[&str])] = &[
    (
        Reason::NotCompiling,
        &[
            "--analyze",
            "--autocomplete=*",
            "--dependencies",
            "--help*",
            "--precompile",
            "--preprocess",
            "--print-*",
            "--user-dependencies",
            "--version",
            "-E",
            "-M",
            "-MM",
            "-ccc-print-*",
            "-dumpmachine",
            "-dumpversion",
            "-emit-ast",
            "-extract-api",
            "-fdriver-only",
            "-fsyntax-only",
            "-help",
            "-module-file-info",
            "-print-*",
            "-verify-pch",
        ],
    ),
    (Reason::ShowsCommands, &["-###", "--verbose", "-v"]),
    (Reason::Sanitizer, &["-fsanitize-coverage*", "-fmemory-profile*"]),
    (
        Reason::Coverage,
        &[
            "--coverage",
            "-coverage",
            "-fcoverage-mapping",
            "-fcs-profile-generate*",
            "-finstrument-function*",
            "-fprofile-arcs",
            "-fprofile-generate*",
            "-fprofile-instr-generate*",
            "-ftest-coverage",
            "-fxray-instrument",
            "-pg",
        ],
    ),
    (
        Reason::Freestanding,
        &[
            "--no-standard-libraries",
            "-D__KERNEL__",
            "-ffreestanding",
            "-fsplit-stack",
            "-mcmodel=kernel",
            "-mkernel",
            "-nodefaultlibs",
            "-nolibc",
            "-nostartfiles",
            "-nostdlib",
        ],
    ),
    (
        Reason::ForeignTarget,
        &["-m16", "-m32", "-mx32", "-mabi=ilp32", "-mbig-endian", "-mexecute-only", "-mpure-code"],
    ),
    (Reason::Offloading, &["--cuda-*", "--hip-*", "--offload*", "-fopenmp-targets=*", "-fsycl*"]),
    (
        Reason::UnusualCommand,
        &["--driver-mode=cl", "--driver-mode=cpp", "--rsp-quoting=windows", "-cc1*", "-fthinlto-index=*"],
    ),
];

/// Options with which the user decides about LTO, or asks for something other than plain objects.
const WITHOUT_LTO: &[&str] = &[
    "--save-temps*",
    "-S",
    "-emit-llvm",
    "-fembed-bitcode*",
    "-ffat-lto-objects",
    "-flto",
    "-flto=*",
    "-fno-fat-lto-objects",
    "-fno-integrated-as",
    "-fno-lto",
    "-no-integrated-as",
    "-save-temps*",
];

/// Options that bring in headers or modules in ways that the plugin does not follow.
const HIDING_HEADERS: &[&str] = &[
    "--imacros*",
    "--include*",
    "-Wp,-I*",
    "-Wp,-i*",
    "-Xpreprocessor",
    "-cxx-isystem*",
    "-fmodule-file=*",
    "-fprebuilt-module-path=*",
    "-include-pch",
    "-ivfsoverlay*",
    "-iwith*",
    "-working-directory*",
];

pub fn takes_next(option: &[u8]) -> bool {
    SEPARATE.binary_search_by(|known| known.as_bytes().cmp(option)).is_ok()
}

fn is_among(option: &[u8], patterns: &[&str]) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(prefix) => option.starts_with(prefix.as_bytes()),
        None => option == pattern.as_bytes(),
    })
}

pub fn obstacle(option: &[u8]) -> Option<Reason> {
    OBSTACLES.iter().find(|(_, patterns)| is_among(option, patterns)).map(|found| found.0)
}

pub fn rules_out_lto(option: &[u8]) -> bool {
    is_among(option, WITHOUT_LTO)
}

pub fn may_shape_code(option: &[u8]) -> bool {
    is_among(option, &["-O*", "-f*", "-m*", "-std=*", "-ansi", "-pthread", "--target=*"])
}

pub fn hides_headers(option: &[u8]) -> bool {
    is_among(option, HIDING_HEADERS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_table_is_sorted() {
        assert!(super::SEPARATE.is_sorted());
    }
}
