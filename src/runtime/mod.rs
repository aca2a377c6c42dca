//! The C runtime, as machine code, and the instructions that reach it.
//!
//! Every instrumented object carries a weak, hidden copy, so any linker works with no added flag. The
//! version in the names lets objects from different releases share one program. Instructions are given
//! as bytes, which every assembler reads alike in every dialect.

/// A function of the runtime.
pub struct Routine {
    pub name: &'static str,
    pub code: &'static [u8],
}

pub const ATTACH: Routine =
    Routine { name: "__paa_v2_attach", code: include_bytes!(concat!(env!("OUT_DIR"), "/attach.bin")) };
pub const POINTERS: Routine =
    Routine { name: "__paa_v2_pointers", code: include_bytes!(concat!(env!("OUT_DIR"), "/pointers.bin")) };
pub const TARGETS: Routine =
    Routine { name: "__paa_v2_targets", code: include_bytes!(concat!(env!("OUT_DIR"), "/targets.bin")) };
pub const SIZES: Routine =
    Routine { name: "__paa_v2_sizes", code: include_bytes!(concat!(env!("OUT_DIR"), "/sizes.bin")) };
/// The list of a program's objects that `ATTACH` takes.
pub const MODULES: &str = "__paa_v2_modules";

/// Text of which every instrumented file holds some, even stripped or as bitcode. The last two are
/// those of releases up to 0.3.
pub const MARKERS: [&[u8]; 4] =
    [b"/paa-cc/runs\0", ATTACH.name.as_bytes(), b"/counts.paa\0", b"__paa_v1_attach"];

/// The words of a record in the pool of `pointers.c`, before its addresses.
pub const RECORD_HEADER_WORDS: usize = 2;

/// `mov eax, esp`, with its constraints. LLVM's own ways to name the stack would give a leaf function a frame.
pub const READ_STACK: (&str, &str) = (".byte 0x89, 0xe0", "={eax}");

/// The operands of `pointer_probe`: the function's description, the pointer, the frame and the sampler.
pub const POINTER_PROBE_OPERANDS: &str = "{r8},{r9},{r10},{r11},~{flags}";

/// Calls `POINTERS` for the definition of a pointer, or without one for the start of an activation. It
/// changes no register and splits no block, either of which would grow the frame at `-O0`.
pub fn pointer_probe(pointer: Option<usize>, sampled: bool) -> String {
    let index = pointer.map_or(-1, |index| index as i32).to_le_bytes();
    let call = [
        &[0x48, 0x8d, 0x64, 0x24, 0x80][..], // lea rsp, [rsp - 128], past the red zone
        &[0x68],                             // push index
        &index,                              //
        &[0x41, 0xff, 0x10],                 // call [r8]
        &[0x48, 0x8d, 0xa4, 0x24, 0x88, 0, 0, 0], // lea rsp, [rsp + 136]
    ]
    .concat();
    let skip = call.len() as u8;
    let test: &[u8] = match pointer {
        _ if !sampled => &[],
        // and dword [r11 + 4], 0; sub dword [r11], 1; jns
        None => &[0x41, 0x83, 0x63, 0x04, 0x00, 0x41, 0x83, 0x2b, 0x01, 0x79, skip],
        // cmp dword [r11 + 4], 0; jle
        Some(_) => &[0x41, 0x83, 0x7b, 0x04, 0x00, 0x7e, skip],
    };
    let bytes: Vec<String> = test.iter().chain(&call).map(u8::to_string).collect();
    format!(".byte {}", bytes.join(","))
}

/// The runtime makes x86-64 Linux system calls itself.
pub fn supports(triple: &str) -> bool {
    triple.starts_with("x86_64")
        && triple.contains("-linux")
        && !triple.ends_with("x32")
        && !triple.contains("android")
}
