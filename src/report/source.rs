//! Reads names back out of the user's source, since the IR has only lines and columns.

use crate::store::units::{Place, Unit, source_text};
use regex_lite::Regex;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use std::sync::LazyLock;
use xxhash_rust::xxh3::xxh3_64;

const MAX_NAME_BYTES: usize = 60;
/// `n`, `*n` or `in->size.width`.
static PLAIN_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^`\*?\w+((\.|->|::)\w+)*`$").expect("it is valid"));
static ACCESSOR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^`\w+((\.|->)\w+)*(\.|->)(size|length|data|end)\(\)`$").expect("it is valid")
});

#[derive(Default)]
pub struct Sources {
    lines: FxHashMap<String, Vec<Vec<u8>>>,
    /// Files whose recorded lines may now hold other code.
    pub changed: BTreeSet<String>,
}

impl Sources {
    pub fn of(units: &[Unit]) -> Self {
        let texts: BTreeSet<(&String, &u64)> = units.iter().flat_map(|unit| &unit.texts).collect();
        let changed = texts
            .into_iter()
            .filter(|&(file, &hash)| source_text(file).is_some_and(|now| xxh3_64(&now) != hash));
        Sources::without(changed.map(|(file, _)| whole_path(file)).collect())
    }

    pub fn without(changed: BTreeSet<String>) -> Self {
        Sources { changed, ..Sources::default() }
    }

    /// None, if the file is gone or has changed.
    pub fn lines(&mut self, file: &str) -> &[Vec<u8>] {
        self.lines.entry(file.to_owned()).or_insert_with(|| {
            let text = source_text(file).filter(|_| !self.changed.contains(&whole_path(file)));
            text.iter()
                .flat_map(|text| text.split(|&byte| byte == b'\n'))
                .map(|line| line.trim_ascii_end().to_vec())
                .collect()
        })
    }

    /// The name in backquotes, only if it could be written before the loop as it stands.
    pub fn variable(&mut self, place: &Place) -> Option<String> {
        let pattern = if place.is_inlined { &ACCESSOR } else { &PLAIN_VARIABLE };
        Some(self.name(Some(place), "")).filter(|name| pattern.is_match(name))
    }

    /// The expression at `place` in backquotes, or else `otherwise` with its line.
    pub fn name(&mut self, place: Option<&Place>, otherwise: &str) -> String {
        let Some(place) = place else { return otherwise.to_owned() };
        let line = self.lines(&place.file).get((place.line as usize).wrapping_sub(1));
        match line.and_then(|line| expression_at(line, (place.column as usize).checked_sub(1)?)) {
            Some(text) => {
                let row_ends = memchr::memmem::rfind(text, b"][").filter(|_| place.loads_pointer);
                format!("`{}`", String::from_utf8_lossy(&text[..row_ends.map_or(text.len(), |at| at + 1)]))
            }
            None => format!("{otherwise} (line {})", place.line),
        }
    }
}

pub fn whole_path(file: &str) -> String {
    std::fs::canonicalize(file).map_or_else(|_| file.to_owned(), |whole| whole.display().to_string())
}

fn is_word(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_' || *byte >= 0x80
}

/// Clang points at the member of `a->b`, the start of `a[i]` or `*p`, and the operator of a store.
fn expression_at(line: &[u8], column: usize) -> Option<&[u8]> {
    let (before, after) = line.split_at_checked(column)?;
    let word = after.iter().take_while(|byte| is_word(byte)).count();
    let increments = after.starts_with(b"++") || after.starts_with(b"--");
    let text = if word > 0 && (before.ends_with(b"->") || before.ends_with(b".")) {
        let call = if after[word..].starts_with(b"()") { 2 } else { 0 };
        &line[start_of_postfix(before)..column + word + call]
    } else if word > 0 || (after.first() == Some(&b'*') && after.get(1) != Some(&b'=')) {
        &after[..length_of_postfix(after)]
    } else if increments && after.get(2).is_some_and(is_word) {
        &after[2..][..length_of_postfix(&after[2..])]
    } else {
        let target = before.trim_ascii_end();
        let start = start_of_postfix(target);
        &target[if target[..start].ends_with(b"*") { start - 1 } else { start }..]
    };
    // Everything in a macro has the place of its name, which says nothing about the pointer.
    let callee = &text[..text.iter().take_while(|byte| is_word(byte)).count()];
    let is_macro = text[callee.len()..].starts_with(b"(")
        && !callee.iter().any(u8::is_ascii_lowercase)
        && !callee.is_empty();
    (text.iter().any(is_word) && text.len() <= MAX_NAME_BYTES && !is_macro).then_some(text)
}

fn start_of_postfix(text: &[u8]) -> usize {
    let (mut start, mut depth) = (text.len(), 0);
    while let Some(byte) = text[..start].last() {
        start -= match byte {
            // The end of a cast, or of the head of a statement.
            b')' if depth == 0 && text.get(start).is_some_and(|next| is_word(next) || *next == b'(') => break,
            b']' | b')' => {
                depth += 1;
                1
            }
            b'[' | b'(' if depth > 0 => {
                depth -= 1;
                1
            }
            _ if depth > 0 || is_word(byte) || *byte == b'.' => 1,
            _ if [b"->", b"::", b"++", b"--"].iter().any(|pair| text[..start].ends_with(*pair)) => 2,
            _ => break,
        };
    }
    start
}

fn length_of_postfix(text: &[u8]) -> usize {
    let (mut length, mut depth) = (text.iter().take_while(|&&byte| byte == b'*').count(), 0);
    while let Some(byte) = text.get(length) {
        length += match byte {
            b'[' | b'(' => {
                depth += 1;
                1
            }
            b']' | b')' if depth > 0 => {
                depth -= 1;
                1
            }
            _ if depth > 0 || is_word(byte) || *byte == b'.' => 1,
            _ if [b"->", b"::"].iter().any(|pair| text[length..].starts_with(*pair)) => 2,
            _ => break,
        };
    }
    length
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_expression_is_found_from_where_clang_points() {
        for (marked, expected) in [
            ("i < in->^length; i++", Some("in->length")),
            ("out->^data[i] = 0;", Some("out->data")),
            ("x = ^in->row[y][x + 1] + 1;", Some("in->row[y][x + 1]")),
            ("if (a) out->data[i] ^= in[i];", Some("out->data[i]")),
            ("*p++ ^= 0;", Some("*p++")),
            ("b[w->position^++] = 1;", Some("w->position")),
            ("i < text.^size(); i++", Some("text.size()")),
            ("for(i=0;i<n;i++)b->^d[i]++;", Some("b->d")),
            ("if(a)(*rows)[i] ^= 0;", Some("(*rows)[i]")),
            ("^CHOP(a + b);", None),
            ("^", None),
        ] {
            let line = marked.replace('^', "");
            assert_eq!(
                expression_at(line.as_bytes(), marked.find('^').unwrap()),
                expected.map(str::as_bytes),
                "{marked}"
            );
        }
    }
}
