//! The probes' instructions for x86-64, as bytes, which every assembler reads alike in every dialect.

/// `mov eax, esp`.
pub const READ_STACK: (&str, &str) = (".byte 0x89, 0xe0", "={eax}");
pub const POINTER_PROBE_OPERANDS: &str = "{r8},{r9},{r10},{r11},~{flags}";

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
