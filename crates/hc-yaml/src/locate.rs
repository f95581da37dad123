//! Finds where a value or key is in YAML text. The parser reports positions only in its errors, so this
//! module parses the text again and fails on purpose at the wanted place.

use std::fmt;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// The byte offset of the value at `path`, whose steps are keys and list indexes.
///
/// If the path does not exist, this is the offset of the last value on the path that does.
pub fn locate_value(text: &str, path: &[impl AsRef<str>]) -> usize {
    locate(text, path, false)
}

/// Like [`locate_value`], but returns the offset of the last key of `path` instead of its value.
pub fn locate_key(text: &str, path: &[impl AsRef<str>]) -> usize {
    locate(text, path, true)
}

fn locate(text: &str, path: &[impl AsRef<str>], stop_at_key: bool) -> usize {
    let path: Vec<&str> = path.iter().map(AsRef::as_ref).collect();
    let arrival = Walk { path: &path, stop_at_key }.deserialize(serde_yaml::Deserializer::from_str(text));
    arrival.err().and_then(|error| error.location()).map_or(0, |place| text.floor_char_boundary(place.index()))
}

#[derive(Clone, Copy)]
struct Walk<'a> {
    path: &'a [&'a str],
    stop_at_key: bool,
}

fn fail_here<T, E: de::Error>() -> Result<T, E> {
    Err(E::custom("here"))
}

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

/// A scalar needs no method: serde's default methods fail, and a failure is what marks the position.
impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Some((step, path)) = self.path.split_first() else { return fail_here() };
        let Ok(index) = step.parse::<usize>() else { return fail_here() };
        for _ in 0..index {
            if items.next_element::<IgnoredAny>()?.is_none() {
                return fail_here();
            }
        }
        items.next_element_seed(Walk { path, ..self })?;
        fail_here()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let Some((&wanted, path)) = self.path.split_first() else { return fail_here() };
        let key = IsKey { wanted, is_goal: self.stop_at_key && path.is_empty() };
        while let Some(found) = entries.next_key_seed(key)? {
            if found {
                return entries.next_value_seed(Walk { path, ..self });
            }
            entries.next_value::<IgnoredAny>()?;
        }
        fail_here()
    }
}

#[derive(Clone, Copy)]
struct IsKey<'a> {
    wanted: &'a str,
    is_goal: bool,
}

impl<'de> DeserializeSeed<'de> for IsKey<'_> {
    type Value = bool;

    fn deserialize<D: de::Deserializer<'de>>(self, deserializer: D) -> Result<bool, D::Error> {
        deserializer.deserialize_str(self)
    }
}

impl Visitor<'_> for IsKey<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a key")
    }

    fn visit_str<E: de::Error>(self, key: &str) -> Result<bool, E> {
        if key == self.wanted && self.is_goal { fail_here() } else { Ok(key == self.wanted) }
    }
}
