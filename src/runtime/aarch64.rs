//! The probes' instructions for AArch64.

pub const READ_STACK: (&str, &str) = ("mov ${0:w}, wsp", "=r");
/// LLVM's own calls into libgcc, which the program need not be linked with.
pub const ADD_ATOMICALLY: (&str, &str) =
    ("1: ldxr $0, [$3]\n add $1, $0, $4\n stxr ${2:w}, $1, [$3]\n cbnz ${2:w}, 1b", "=&r,=&r,=&r,r,r");
/// The function saves the return address itself, so that it is signed if the module asks for that.
pub const POINTER_PROBE_OPERANDS: &str = "{x9},{x10},{x11},~{x16},~{x17},~{lr},~{cc}";

pub fn pointer_probe(pointer: Option<usize>) -> String {
    let index = pointer.map_or(-1, |index| index as i32);
    format!("mov x17, {index}\n ldr x16, [x9]\n blr x16")
}
