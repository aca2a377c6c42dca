//! Reads a settings file as editors save it.

use super::expansion;
use serde_yaml::Value;
use std::io::Read;
use std::path::Path;

/// Far more than any real file, and little enough to parse at once whatever it holds.
const MAX_BYTES: u64 = 16 * 1024;

/// The file's keys with their values as text. A key with no value is left out, and a list is joined by commas.
pub fn read_pairs(file: &Path, takes_a_list: fn(&str) -> bool) -> Result<Vec<(String, String)>, String> {
    parse_pairs(&read_text(file)?, takes_a_list)
}

pub fn read_text(file: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(file).and_then(|file| file.take(MAX_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot be read: {error}"))? as u64 > MAX_BYTES {
        return Err(format!("is larger than the limit of {MAX_BYTES} bytes"));
    }
    Ok(decode(&bytes))
}

/// UTF-8, or UTF-16 if it starts with a byte-order mark.
fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// Refuses, before building anything, a text that would grow far beyond its own size.
pub fn parse(text: &str) -> Result<Value, String> {
    expansion::check(text)?;
    serde_yaml::from_str(text).map_err(|error| format!("is not valid YAML: {error}"))
}

fn parse_pairs(text: &str, takes_a_list: fn(&str) -> bool) -> Result<Vec<(String, String)>, String> {
    let scalar = |value: &Value| match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(on) => Some(on.to_string()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    };
    match parse(text)? {
        Value::Null => Ok(Vec::new()),
        Value::Mapping(mapping) => mapping
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| {
                let key = scalar(key).ok_or("has a key that is not a name")?;
                let items = value.as_sequence().filter(|_| takes_a_list(&key));
                let value = items
                    .map_or_else(
                        || scalar(value),
                        |items| Some(items.iter().map(scalar).collect::<Option<Vec<_>>>()?.join(",")),
                    )
                    .ok_or_else(|| format!("`{key}` must be a single value, not a list or a mapping"))?;
                Ok((key, value))
            })
            .collect(),
        _ => Err("must hold lines of the form `key: value`".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_pairs(text: &str) -> Result<Vec<(String, String)>, String> {
        super::parse_pairs(text, |key| key == "exclude")
    }

    #[test]
    fn every_common_encoding_reads_alike() {
        let text = "# note\r\nmode: off\r\nclang:\r\n";
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.as_bytes(), format!("\u{feff}{text}").as_bytes(), &utf16] {
            assert_eq!(parse_pairs(&decode(bytes)).unwrap(), [("mode".into(), "off".into())]);
        }
    }

    #[test]
    fn aliases_work_until_they_multiply() {
        assert_eq!(parse_pairs("store: &here a\nfeedback: *here").unwrap()[1].1, "a");
        let (long, uses) = ("x".repeat(8000), "*a,".repeat(1000));
        for anchored in [format!("[{}]", "1,".repeat(99)), long.clone(), format!("!{long} 1"), "*a".into()] {
            let complaint = parse(&format!("a: &a [{anchored}]\nb: [{uses}]")).unwrap_err();
            assert!(complaint.contains("aliases") || complaint.contains("recursion"), "{complaint}");
        }
        assert!(parse(&format!("%TAG ! {long}\n---\na: !b c")).unwrap_err().contains("%TAG"));
    }

    #[test]
    fn an_empty_file_sets_nothing_and_a_list_is_named() {
        assert_eq!(parse_pairs("").unwrap(), []);
        assert_eq!(parse_pairs("---\n# nothing\n").unwrap(), []);
        assert_eq!(parse_pairs("exclude:\n- a.c\n- f*").unwrap()[0].1, "a.c,f*");
        assert!(parse_pairs("mode: [use]").unwrap_err().contains("`mode`"));
    }
}
