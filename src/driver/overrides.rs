//! The edits that clang makes to its own command line when `CCC_OVERRIDE_OPTIONS` is set.

use super::options;
use super::response::Argument;
use regex_lite::{NoExpand, Regex};
use std::os::unix::ffi::OsStrExt;

pub const VARIABLE: &str = "CCC_OVERRIDE_OPTIONS";

pub struct Overrides(Vec<Edit>);

enum Edit {
    Prepend(Argument),
    Append(Argument),
    Delete { option: Argument, with_value: bool },
    Substitute(Regex, String),
}

impl Overrides {
    /// `None` if an edit cannot be followed.
    pub fn from_environment() -> Option<Self> {
        Self::parse(std::env::var_os(VARIABLE).unwrap_or_default().as_bytes())
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let mut edits = Vec::new();
        // A leading `#` only silences clang's account of the edits.
        for word in text.strip_prefix(b"#").unwrap_or(text).split(|&byte| byte == b' ') {
            edits.push(match word {
                [b'^', option @ ..] => Edit::Prepend(option.to_vec()),
                [b'+', option @ ..] => Edit::Append(option.to_vec()),
                [letter @ (b'x' | b'X'), option @ ..] => {
                    Edit::Delete { option: option.to_vec(), with_value: *letter == b'X' }
                }
                [b's', b'/', parts @ .., b'/'] if parts.contains(&b'/') => substitution(parts)?,
                // The level of optimisation does not bear on classifying, and clang ignores the rest.
                _ => continue,
            });
        }
        Some(Overrides(edits))
    }

    pub fn apply(&self, mut arguments: Vec<Argument>) -> Vec<Argument> {
        for edit in &self.0 {
            match edit {
                Edit::Prepend(option) => arguments.insert(0, option.clone()),
                Edit::Append(option) => arguments.push(option.clone()),
                Edit::Delete { option, with_value } => {
                    let mut is_value = false;
                    arguments.retain(|argument| {
                        let follows_option = is_value;
                        is_value = !follows_option && *with_value && argument == option;
                        !follows_option && argument != option
                    });
                }
                Edit::Substitute(pattern, replacement) => {
                    for argument in &mut arguments {
                        let text = String::from_utf8_lossy(argument).into_owned();
                        if pattern.is_match(&text) {
                            *argument = pattern.replace(&text, NoExpand(replacement)).as_bytes().to_vec();
                        }
                    }
                }
            }
        }
        arguments
    }

    /// Whether these arguments, put first on the command line, would reach clang as they are.
    pub fn spare(&self, ours: &[Argument]) -> bool {
        let edited = self.apply(ours.to_vec());
        let Some(start) = edited.windows(ours.len().max(1)).position(|window| window == ours) else {
            return ours.is_empty();
        };
        start == 0 || !(options::takes_next(&edited[start - 1]) || edited[..start].contains(&b"--".to_vec()))
    }
}

/// Clang's patterns are POSIX's. Those with alternatives, classes or escapes could match otherwise here.
fn substitution(parts: &[u8]) -> Option<Edit> {
    let (pattern, replacement) = str::from_utf8(parts).ok()?.split_once('/')?;
    let is_portable = !pattern.is_empty()
        && !["|", "\\", "[:", "(?", "*?", "+?", "??"].iter().any(|syntax| pattern.contains(syntax))
        && !replacement.contains('\\');
    Some(Edit::Substitute(Regex::new(pattern).ok().filter(|_| is_portable)?, replacement.to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<Argument> {
        line.split(' ').map(Vec::from).collect()
    }

    #[test]
    fn edits_apply_in_order() {
        let edits = Overrides::parse(b"#+-b  ^-a x-g X-o s/^-W.*r$/-w/ +-g ?").unwrap();
        assert_eq!(edits.apply(words("-g -o -o a.c -Werror -g")), words("-a a.c -w -b -g"));
        assert!(Overrides::parse(b"s/-(a|b)/-\\1/").is_none());
    }

    #[test]
    fn an_edit_that_reaches_our_arguments_is_noticed() {
        let spares = |edits: &[u8]| Overrides::parse(edits).unwrap().spare(&words("-Xclang -fpass-plugin=p"));
        assert!(spares(b"^-g +-o x-Werror O3"));
        assert!(![&b"x-Xclang"[..], b"s/pass/fail/", b"^-o", b"^--"].into_iter().any(spares));
    }
}
