//! Single values, in each of the ways that people write them.

use std::time::Duration;

use jiff::{Span, SpanRelativeTo};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Place, Problem};

/// Longer than anyone needs, and small enough to add to any time.
const MAX_PERIOD: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);
const MAX_NAME_BYTES: usize = 100;

/// A number of seconds, or text such as `500ms`, `90s`, `5m`, `2h` or `30d`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Period(pub(super) Duration);

impl TryFrom<Value> for Period {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let text = written.as_str().map_or_else(|| written.to_string(), |text| text.trim().to_lowercase());
        let duration = match text.parse::<f64>() {
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => text
                .parse::<Span>()
                .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()))
                .and_then(Duration::try_from)
                .ok(),
        };
        match duration {
            Some(duration) if duration > MAX_PERIOD => Err("a duration may be at most 100 years".to_owned()),
            Some(duration) => Ok(Self(duration)),
            None => Err(format!("{written} is no duration; write seconds, or 500ms, 90s, 5m, 2h or 30d")),
        }
    }
}

impl Period {
    /// For a setting that would make no sense at zero.
    pub(super) fn positive(written: Option<Self>, place: &Place) -> Result<Option<Duration>, Problem> {
        match written {
            Some(Self(Duration::ZERO)) => {
                Err(place.problem("this must be more than zero").help("leave it out for the default"))
            }
            written => Ok(written.map(|period| period.0)),
        }
    }
}

/// Reads a duration as a config spells it: a number of seconds, or text such as `90s` or `5m`.
pub fn parse_duration(text: &str) -> Result<Duration, crate::error::Error> {
    Period::try_from(Value::from(text)).map(|period| period.0).map_err(crate::error::Error::usage)
}

/// A number of bytes, or text such as `500MB` or `2 GiB`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Size(pub(super) u64);

impl TryFrom<Value> for Size {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let text = written.as_str().map_or_else(|| written.to_string(), |text| text.trim().to_owned());
        let size = text.parse().map_err(|_| format!("{written} is no size; write bytes, or 500kB, 100MB or 2GB"));
        size.map(|bytesize::ByteSize(bytes)| Self(bytes))
    }
}

/// Text. YAML takes a bare `true` or `8080` for something else, and here they mean what they spell.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct ScalarString(pub(super) String);

impl TryFrom<Value> for ScalarString {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        match written {
            Value::String(text) => Ok(Self(text)),
            Value::Number(number) if number.is_f64() => {
                Err("put this number in quotes, or YAML would read 1.10 as 1.1")
            }
            Value::Bool(_) | Value::Number(_) => Ok(Self(written.to_string())),
            Value::Null => Err("expected text, found nothing"),
            Value::Array(_) | Value::Object(_) => Err("expected text; put it in quotes, or on its own line below `|`"),
        }
    }
}

/// A list of names, or one name by itself.
#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Names(pub(super) Vec<String>);

impl TryFrom<Value> for Names {
    type Error = &'static str;

    fn try_from(written: Value) -> Result<Self, Self::Error> {
        let items = if let Value::Array(items) = written { items } else { vec![written] };
        let names = items.into_iter().map(|item| Ok(ScalarString::try_from(item)?.0.trim().to_owned()));
        names.collect::<Result<_, Self::Error>>().map(Self).map_err(|_| "expected a list of names")
    }
}

/// Reads a keyword in any letter case.
pub(super) fn any_case<'de, D: Deserializer<'de>, T: DeserializeOwned>(input: D) -> Result<T, D::Error> {
    T::deserialize(Value::from(ScalarString::deserialize(input)?.0.to_lowercase())).map_err(D::Error::custom)
}

/// Refuses a name that is not safe as part of a file name, or that an earlier one has.
pub(super) fn check_name<'a>(
    name: &str,
    place: &Place,
    mut earlier: impl Iterator<Item = &'a str>,
) -> Result<(), Problem> {
    let is_safe = name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c)) && !name.starts_with(['.', '-']);
    if !is_safe || name.is_empty() || name.len() > MAX_NAME_BYTES {
        return Err(place.problem(format!("the name {name:?} is not safe in a file name")).help(format!(
            "use up to {MAX_NAME_BYTES} letters, digits, `-`, `_` and `.`, and begin with a letter or digit"
        )));
    }
    if earlier.any(|other| other == name) {
        return Err(place.problem(format!("the name `{name}` is used twice")).help("give each its own name"));
    }
    Ok(())
}

/// Replaces each `${NAME}` with that variable.
pub(super) fn expand(text: &str, place: &Place) -> Result<String, Problem> {
    hc_provider::expand_variables(text).map_err(|error| place.problem(error.to_string()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const UNITS: &[(&str, u64)] =
        &[("", 1000), ("ms", 1), ("s", 1000), ("M", 60_000), (" minutes", 60_000), ("h", 3_600_000), ("d", 86_400_000)];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn a_duration_is_its_count_times_its_unit(count in 0..30_000_u64, unit in prop::sample::select(UNITS)) {
            let period = Period::try_from(Value::from(format!(" {count}{} ", unit.0))).map(|period| period.0);
            prop_assert_eq!(period, Ok(Duration::from_millis(count * unit.1)));
        }

        #[test]
        fn any_text_is_refused_or_can_be_added_to_a_time(text in "(-|P|T|[0-9]{1,21}|[.,:e ]|ms|[smhdwy]|ago|inf|nan|\\PC){0,6}") {
            if let Ok(Period(duration)) = Period::try_from(Value::from(text)) {
                prop_assert!(jiff::Timestamp::now().checked_add(duration).is_ok());
            }
        }
    }
}
