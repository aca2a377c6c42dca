//! Computes values as LLVM defines them. It shares no arithmetic with the folding of terms, which tests check against it.

use super::{Binary, Cast, Predicate};

pub fn truncated(value: u64, bits: u8) -> u64 {
    value & u64::MAX >> (64 - bits)
}

fn signed(value: u64, bits: u8) -> i64 {
    (value as i64) << (64 - bits) >> (64 - bits)
}

/// `None` if it traps or is poison.
pub fn binary(operation: Binary, a: u64, b: u64, bits: u8) -> Option<u64> {
    let (signed_a, signed_b) = (signed(a, bits), signed(b, bits));
    let result = match operation {
        Binary::Shl | Binary::LShr | Binary::AShr if b >= bits.into() => return None,
        Binary::SDiv | Binary::SRem if a == 1 << (bits - 1) && signed_b == -1 => return None,
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::Shl => a << b,
        Binary::LShr => a >> b,
        Binary::AShr => (signed_a >> b) as u64,
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::UDiv => a.checked_div(b)?,
        Binary::SDiv => signed_a.checked_div(signed_b)? as u64,
        Binary::URem => a.checked_rem(b)?,
        Binary::SRem => signed_a.checked_rem(signed_b)? as u64,
        Binary::UMin => a.min(b),
        Binary::UMax => a.max(b),
        Binary::SMin => signed_a.min(signed_b) as u64,
        Binary::SMax => signed_a.max(signed_b) as u64,
    };
    Some(truncated(result, bits))
}

pub fn cast(kind: Cast, value: u64, from: u8, to: u8) -> u64 {
    truncated(if kind == Cast::SExt { signed(value, from) as u64 } else { value }, to)
}

pub fn compare(predicate: Predicate, a: u64, b: u64, bits: u8) -> u64 {
    let order = |is_signed| if is_signed { signed(a, bits).cmp(&signed(b, bits)) } else { a.cmp(&b) };
    u64::from(match predicate {
        Predicate::Equal => a == b,
        Predicate::NotEqual => a != b,
        Predicate::Less { signed } => order(signed).is_lt(),
        Predicate::LessOrEqual { signed } => order(signed).is_le(),
    })
}
