//! The C runtime, as machine code, and the instructions that reach it.
//!
//! Every instrumented object carries a weak, hidden copy, so any linker works with no added flag. The
//! version in the names lets objects from different releases share one program.

mod aarch64;
pub mod markers;
mod x86_64;

#[derive(Clone, Copy)]
pub enum Routine {
    Attach,
    Pointers,
    Targets,
    Sizes,
}

/// Assembly text, with its constraints.
pub type Assembly = (&'static str, &'static str);

/// What probes need of a processor. The runtime makes Linux's system calls itself.
pub struct Machine {
    /// For each `Routine`.
    code: [&'static [u8]; 4],
    /// The largest that Linux uses there.
    pub page_bytes: u64,
    /// Gives the low half of the stack pointer. LLVM's own ways to name it would give a leaf function a frame.
    pub read_stack: Assembly,
    /// Takes an address and an amount, and gives the word before, and two scratch values. Where there is
    /// none, LLVM's own atomic addition calls no library.
    pub add_atomically: Option<Assembly>,
    /// Calls `Routine::Pointers` for the definition of a pointer, or without one for the start of an
    /// activation. It splits no block, which would grow the frame at `-O0`.
    pub pointer_probe: fn(Option<usize>) -> String,
    /// Its operands: the function's description, the pointer and the frame.
    pub pointer_probe_operands: &'static str,
}

/// The list of a program's objects that `Routine::Attach` takes.
pub const MODULES: &str = "__paa_v3_modules";

/// `attach.c` copies and sums a layout in blocks of this size.
pub const LAYOUT_BLOCK_BYTES: usize = 128;

/// The words of a record in the pool of `pointers.c`, before its addresses.
pub const RECORD_HEADER_WORDS: usize = 2;

/// What `build.rs` compiled for a processor.
macro_rules! code_for {
    ($processor:literal) => {
        [
            include_bytes!(concat!(env!("OUT_DIR"), "/attach-", $processor, ".bin")),
            include_bytes!(concat!(env!("OUT_DIR"), "/pointers-", $processor, ".bin")),
            include_bytes!(concat!(env!("OUT_DIR"), "/targets-", $processor, ".bin")),
            include_bytes!(concat!(env!("OUT_DIR"), "/sizes-", $processor, ".bin")),
        ]
    };
}

const X86_64: Machine = Machine {
    code: code_for!("x86_64"),
    page_bytes: 4096,
    read_stack: x86_64::READ_STACK,
    add_atomically: None,
    pointer_probe: x86_64::pointer_probe,
    pointer_probe_operands: x86_64::POINTER_PROBE_OPERANDS,
};
const AARCH64: Machine = Machine {
    code: code_for!("aarch64"),
    page_bytes: 65536,
    read_stack: aarch64::READ_STACK,
    add_atomically: Some(aarch64::ADD_ATOMICALLY),
    pointer_probe: aarch64::pointer_probe,
    pointer_probe_operands: aarch64::POINTER_PROBE_OPERANDS,
};

impl Routine {
    pub const fn name(self) -> &'static str {
        ["__paa_v3_attach", "__paa_v2_pointers", "__paa_v3_targets", "__paa_v3_sizes"][self as usize]
    }
}

impl Machine {
    /// `None` if a program for the target cannot be profiled.
    pub fn of(triple: &str) -> Option<&'static Machine> {
        match triple.split('-').next()? {
            _ if !can_guard(triple) || !triple.contains("-linux") || triple.contains("android") => None,
            "x86_64" => Some(&X86_64),
            "aarch64" => Some(&AARCH64),
            _ => None,
        }
    }

    pub fn code(&self, routine: Routine) -> &'static [u8] {
        self.code[routine as usize]
    }
}

/// A guard needs no runtime. It takes pointers to be plain 64-bit addresses, in pages of at least 4 kB.
pub fn can_guard(triple: &str) -> bool {
    const PROCESSORS: [&str; 8] =
        ["x86_64", "amd64", "aarch64", "arm64", "riscv64", "powerpc64le", "ppc64le", "loongarch64"];
    const SYSTEMS: [&str; 6] = ["linux", "freebsd", "netbsd", "openbsd", "darwin", "macos"];
    const OTHER_POINTERS: [&str; 3] = ["x32", "ilp32", "pauthtest"];
    triple.split_once('-').is_some_and(|(processor, rest)| {
        PROCESSORS.contains(&processor)
            && SYSTEMS.iter().any(|system| rest.contains(system))
            && !OTHER_POINTERS.iter().any(|ending| rest.ends_with(ending))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn targets_get_probes_or_only_guards_or_nothing() {
        for (triples, expected) in [
            ("x86_64-pc-linux-gnu aarch64-unknown-linux-musl", (true, true)),
            (
                "riscv64-linux-gnu arm64-apple-macosx14 x86_64-unknown-freebsd aarch64-linux-android",
                (true, false),
            ),
            (
                "i686-linux-gnu x86_64-linux-gnux32 aarch64_be-linux-gnu aarch64-none-elf wasm64",
                (false, false),
            ),
        ] {
            for triple in triples.split(' ') {
                assert_eq!((can_guard(triple), Machine::of(triple).is_some()), expected, "{triple}");
            }
        }
    }
}
