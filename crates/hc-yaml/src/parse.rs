use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use crate::nesting::{self, MAX_DEPTH};

/// Aliases may make the value this many times larger than its text, plus `EXPANSION_FLOOR`.
const EXPANSION_FACTOR: usize = 10;
const EXPANSION_FLOOR: usize = 1 << 20;
/// A value takes two bytes of text at least, as in `[1,1]`, and far more of memory. So aliases may add only
/// this many values to the most that a text of the same length could have without them.
const MAX_ADDED_VALUES: usize = 1_000_000;
const OVER_EXPANDED: &str = "aliases expand to too much data: over ten times the text, or over a million values";

/// Text that is not valid YAML, or that exceeds a limit on nesting or alias expansion.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
#[non_exhaustive]
pub struct Error {
    /// What is wrong.
    pub message: String,
    /// Where, in bytes from the start.
    pub offset: usize,
    /// Where, counting lines from 1.
    pub line: usize,
}

impl Error {
    pub(crate) fn at(text: &str, offset: usize, message: impl Into<String>) -> Self {
        let offset = text.floor_char_boundary(offset);
        Self { message: message.into(), offset, line: text[..offset].matches('\n').count() + 1 }
    }

    fn from_parser(text: &str, error: &serde_yaml::Error) -> Self {
        // The parser's words for its own limits do not say what is limited.
        let message = error.to_string();
        let message = message.replace("recursion limit exceeded", &too_deep());
        let message = message.replace("repetition limit exceeded", OVER_EXPANDED);
        match error.location() {
            Some(place) => {
                let suffix = format!(" at line {} column {}", place.line(), place.column());
                Self::at(text, place.index(), message.replacen(&suffix, "", 1))
            }
            None => Self::at(text, 0, message),
        }
    }
}

/// The one document in `text`, or `null` if it has none.
pub fn parse(text: &str) -> Result<Value, Error> {
    let mut documents = documents(text)?;
    match documents.len() {
        0 | 1 => Ok(documents.pop().unwrap_or_default()),
        _ => Err(Error::at(
            text,
            text.rfind("\n---").map_or(0, |newline| newline + 1),
            "expected one document, found several",
        )),
    }
}

/// Every document in `text` that is not empty.
pub fn documents(text: &str) -> Result<Vec<Value>, Error> {
    if let Some(offset) = nesting::first_too_deep(text) {
        return Err(Error::at(text, offset, too_deep()));
    }
    let budget = Budget {
        bytes: Cell::new(EXPANSION_FLOOR + text.len() * EXPANSION_FACTOR),
        values: Cell::new(MAX_ADDED_VALUES + text.len() / 2),
    };
    serde_yaml::Deserializer::from_str(text)
        .map(|document| {
            AsJson { budget: &budget }.deserialize(document).map_err(|error| Error::from_parser(text, &error))
        })
        .filter(|document| !matches!(document, Ok(Value::Null)))
        .collect()
}

fn too_deep() -> String {
    format!("nested more than {MAX_DEPTH} deep")
}

/// What is left for aliases to expand to.
struct Budget {
    bytes: Cell<usize>,
    values: Cell<usize>,
}

fn spend<E: de::Error>(left: &Cell<usize>, amount: usize) -> Result<(), E> {
    left.set(left.get().checked_sub(amount).ok_or_else(|| E::custom(OVER_EXPANDED))?);
    Ok(())
}

/// Builds a JSON value, and subtracts each part from a shared budget.
#[derive(Clone, Copy)]
struct AsJson<'a> {
    budget: &'a Budget,
}

impl<'de> DeserializeSeed<'de> for AsJson<'_> {
    type Value = Value;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        spend(&self.budget.values, 1)?;
        spend(&self.budget.bytes, 2)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for AsJson<'_> {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value with no `!` tag; put text that begins with `!` in quotes")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    /// An integer too large for a JSON number is probably an id, so its digits are kept as text.
    fn visit_i128<E>(self, value: i128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_u128<E>(self, value: u128) -> Result<Value, E> {
        Ok(value.to_string().into())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Value, E> {
        spend(&self.budget.bytes, text.len()).map(|()| text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element_seed(self).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut map = Map::new();
        while let Some(key) = entries.next_key_seed(NewKey(&map))? {
            spend(&self.budget.bytes, key.len())?;
            map.insert(key, entries.next_value_seed(self)?);
        }
        let bases = match map.shift_remove("<<") {
            Some(Value::Array(bases)) => bases,
            base => Vec::from_iter(base),
        };
        for base in bases {
            let Value::Object(base) = base else { return Err(de::Error::custom("`<<` takes a map or a list of maps")) };
            for (key, value) in base {
                map.entry(key).or_insert(value);
            }
        }
        Ok(map.into())
    }
}

/// Reads a key and refuses a duplicate. Failing here gives the error the position of the key itself.
struct NewKey<'a>(&'a Map<String, Value>);

impl<'de> DeserializeSeed<'de> for NewKey<'_> {
    type Value = String;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<String, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for NewKey<'_> {
    type Value = String;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key; put text that begins with `{{` in quotes")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<String, E> {
        if self.0.contains_key(key) {
            return Err(E::custom(format_args!("the key `{key}` appears twice")));
        }
        Ok(key.to_owned())
    }
}
