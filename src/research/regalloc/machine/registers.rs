//! The registers of x86-64, as machine IR names them.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Bank {
    General,
    Vector,
    Mask,
    X87,
    Mmx,
}

/// A whole register: `al`, `eax` and `rax` are one, as are `xmm0` and `zmm0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Physical {
    pub bank: Bank,
    pub number: u8,
}

/// Bit `n` stands for a bank's register `n`.
pub type Set = u32;

const LEGACY: [&str; 8] = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
const STACK_POINTER: Set = 1 << 4;
pub const FRAME_POINTER: Set = 1 << 5;
/// `rbx`, `rbp` and `r12` to `r15`.
const CALLEE_SAVED: Set = 0xf028;
const R11: Set = 1 << 11;

impl Bank {
    pub(super) const GENERAL_REGISTERS: Set = 0xffff & !STACK_POINTER;

    pub fn name(self) -> &'static str {
        ["general", "vector", "mask", "x87", "mmx"][self as usize]
    }

    /// The bank of a register class, and which of its registers the class allows.
    pub fn of_class(class: &str) -> Option<(Bank, Set)> {
        let (kind, rest) = class.split_at(class.find(|letter: char| letter.is_ascii_digit())?);
        let narrowed = |word: &str| rest.split('_').any(|part| part == word);
        Some(match kind {
            "gr" if narrowed("abcd") => (Bank::General, 0xf),
            "gr" if narrowed("norex") => (Bank::General, 0xff & !STACK_POINTER),
            "gr" | "low" => (Bank::General, Bank::GENERAL_REGISTERS),
            "vr" if rest == "64" => (Bank::Mmx, 0xff),
            "vr" | "fr" if rest.ends_with('x') || rest == "512" => (Bank::Vector, !0),
            "vr" | "fr" => (Bank::Vector, 0xffff),
            "vk" => (Bank::Mask, if rest.ends_with("wm") { 0xfe } else { 0xff }),
            "rfp" => (Bank::X87, 0x7f),
            _ => return None,
        })
    }

    /// The registers that survive a call with this mask.
    pub fn preserved_by(self, mask: &str) -> Set {
        let has = |word: &str| mask.contains(word);
        match self {
            Bank::General if has("noregs") => 0,
            Bank::General if has("noneregs") => FRAME_POINTER,
            Bank::General if has("_rt_") => !R11,
            Bank::General if has("allregs") || has("mostregs") => !0,
            Bank::General if has("win64") => CALLEE_SAVED | 0xc0,
            Bank::General => CALLEE_SAVED,
            Bank::Vector if has("allregs") && !has("nosse") => 0xffff,
            Bank::Vector if has("win64") && !has("nosse") => 0xffc0,
            _ => 0,
        }
    }
}

impl Physical {
    /// `None` for flags, segments and the like, which are never allocated.
    pub fn named(name: &str) -> Option<Physical> {
        let (letters, rest) =
            name.split_at(name.find(|letter: char| letter.is_ascii_digit()).unwrap_or(name.len()));
        let Ok(number) = rest.trim_end_matches(char::is_alphabetic).parse::<u8>() else {
            let is_named = |whole: &&str| {
                let byte = |half: &str| {
                    name.strip_suffix(half).is_some_and(|stem| stem == whole.trim_end_matches('x'))
                };
                name.strip_prefix(['r', 'e']).unwrap_or(name) == *whole || byte("l") || byte("h")
            };
            return LEGACY
                .iter()
                .position(is_named)
                .map(|number| Physical { bank: Bank::General, number: number as u8 });
        };
        let bank = match letters {
            "r" => Bank::General,
            "xmm" | "ymm" | "zmm" => Bank::Vector,
            "k" => Bank::Mask,
            "fp" => Bank::X87,
            "mm" => Bank::Mmx,
            _ => return None,
        };
        (u32::from(number) < Set::BITS).then_some(Physical { bank, number })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_parts_of_a_register_are_that_register() {
        for names in [
            ["rax", "eax", "ax", "al", "ah"],
            ["rsi", "esi", "si", "sil", "sih"],
            ["r9", "r9d", "r9w", "r9b", "r9"],
        ] {
            assert!(
                names.iter().all(|name| Physical::named(name).is_some()
                    && Physical::named(name) == Physical::named(names[0]))
            );
        }
        assert_eq!(Physical::named("ymm3"), Some(Physical { bank: Bank::Vector, number: 3 }));
        assert!(
            ["eflags", "rip", "noreg", "fpcw", "ssp", "fs", "mxcsr"]
                .iter()
                .all(|name| Physical::named(name).is_none())
        );
    }
}
