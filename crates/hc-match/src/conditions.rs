use hc_diff::{Attrs, lookup};
use serde_json::Value;

use crate::Miss;
use crate::case::CaselessAttrs;
use crate::condition::Condition;
use crate::error::{Error, each_entry};
use crate::miss::brief;

/// Conditions on a node's attrs, all of which must hold: the `match` of a trigger.
#[derive(Clone, Debug, Default)]
pub struct Conditions {
    pub(crate) tests: Vec<(String, Condition)>,
    pub(crate) caseless: CaselessAttrs,
}

impl Conditions {
    /// Compiles a map from dotted attr paths to conditions.
    pub fn parse(written: &Value) -> Result<Self, Error> {
        Ok(Self { tests: by_attr(written, Condition::parse)?, caseless: CaselessAttrs::default() })
    }

    /// Makes every operator except `pattern` ignore letter case in these attrs.
    #[must_use]
    pub fn ignoring_case(self, attrs: &[String]) -> Self {
        Self { caseless: CaselessAttrs(attrs.to_vec()), ..self }
    }

    /// Whether every condition holds.
    pub fn holds(&self, attrs: &Attrs) -> bool {
        self.tests.iter().all(|(path, condition)| condition.holds(lookup(attrs, path), self.caseless.case_of(path)))
    }

    /// Each condition that does not hold.
    pub fn explain(&self, attrs: &Attrs) -> Vec<Miss> {
        let found = self.tests.iter().map(|(path, condition)| (path, condition, lookup(attrs, path)));
        found
            .filter(|(path, condition, value)| !condition.holds(value, self.caseless.case_of(path)))
            .map(|(path, condition, value)| Miss::new(path, condition, brief(value)))
            .collect()
    }

    /// Each item that this list must have.
    pub fn items_named(&self, attr: &str) -> Vec<&Value> {
        let items = self.tests.iter().filter_map(|test| match test {
            (path, Condition::Contains(item)) if path == attr => Some(item),
            _ => None,
        });
        items.collect()
    }

    /// The attr path of each condition.
    pub fn attrs(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().map(|(path, _)| path.as_str())
    }
}

/// Flattens a map of attrs, each with several operators, into one list.
pub(crate) fn by_attr<T>(
    written: &Value,
    parse: fn(&Value) -> Result<Vec<T>, Error>,
) -> Result<Vec<(String, T)>, Error> {
    let attrs = written.as_object().ok_or_else(|| Error::expected("a map from attrs to conditions", written))?;
    let parsed = each_entry(attrs, |path, value| Ok((path.to_owned(), parse(value)?)))?;
    Ok(parsed.into_iter().flat_map(|(path, tests)| tests.into_iter().map(move |test| (path.clone(), test))).collect())
}
