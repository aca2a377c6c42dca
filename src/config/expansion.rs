//! Measures what a YAML text would become once its aliases are expanded, without building it.

use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor,
};
use std::cell::Cell;
use std::fmt;

const MAX_BYTES: usize = 1 << 20;
/// About what a value takes besides its text.
const VALUE_BYTES: usize = 64;

/// Adds up the bytes of the values that it visits, and stops at the limit.
#[derive(Clone, Copy)]
struct Meter<'a>(&'a Cell<usize>);

/// Errors of syntax are left for the parser to name.
pub fn check(text: &str) -> Result<(), String> {
    // The parser copies a directive's prefix into every tag before anything can be measured.
    let mut lines = text.split(['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}', '\u{feff}']);
    if lines.any(|line| line.starts_with("%TAG")) {
        return Err("has a %TAG directive, which no setting needs; remove it".into());
    }
    let bytes = Cell::new(0);
    match Meter(&bytes).deserialize(serde_yaml::Deserializer::from_str(text)) {
        Err(_) if bytes.get() > MAX_BYTES => {
            Err(format!("has aliases that expand to more than the limit of {} MB", MAX_BYTES >> 20))
        }
        _ => Ok(()),
    }
}

impl Meter<'_> {
    fn add<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.0.set(self.0.get() + bytes);
        if self.0.get() > MAX_BYTES { Err(E::custom("too large")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Meter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        self.add(VALUE_BYTES)?;
        value.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($visit:ident($($scalar:ty)?)),*) => {
        $(fn $visit<E>(self $(, _: $scalar)?) -> Result<(), E> {
            Ok(())
        })*
    };
}

impl<'de> Visitor<'de> for Meter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    accept!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    accept!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while list.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut mapping: A) -> Result<(), A::Error> {
        while mapping.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(self)?.1.newtype_variant_seed(self)
    }
}
