//! The probes' instructions for x86-64, as bytes, which every assembler reads alike in every dialect.

/// `mov eax, esp`.
pub const READ_STACK: (&str, &str) = (".byte 0x89, 0xe0", "={eax}");
pub const POINTER_PROBE_OPERANDS: &str = "{r8},{r9},{r10},~{flags}";

pub fn pointer_probe(pointer: Option<usize>) -> String {
    let index = pointer.map_or(-1, |index| index as i32).to_le_bytes();
    let call = [
        &[0x48, 0x8d, 0x64, 0x24, 0x80][..], // lea rsp, [rsp - 128], past the red zone
        &[0x68],                             // push index
        &index,                              //
        &[0x41, 0xff, 0x10],                 // call [r8]
        &[0x48, 0x8d, 0xa4, 0x24, 0x88, 0, 0, 0], // lea rsp, [rsp + 136]
    ]
    .concat();
    let bytes: Vec<String> = call.iter().map(u8::to_string).collect();
    format!(".byte {}", bytes.join(","))
}
