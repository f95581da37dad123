use hc_diff::{Change, ChangeType, Node, NodeChange, equal};
use serde_json::{Value, json};

use crate::case::{Case, is_within};
use crate::condition::Condition;
use crate::conditions::by_attr;
use crate::error::{Error, each_entry};
use crate::miss::brief;
use crate::transition::Transition;
use crate::{Conditions, Miss};

/// The changes that a hook waits for.
#[derive(Clone, Debug)]
pub struct Trigger {
    pub(crate) node_type: String,
    source: Option<String>,
    events: Vec<Event>,
    /// An attr whose every change fires too, while `match` holds.
    pub(crate) each: Option<String>,
    pub(crate) conditions: Conditions,
    pub(crate) transitions: Vec<(String, Transition)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Is(ChangeType),
    /// The node begins to satisfy `match`.
    Entered,
}

impl Trigger {
    /// The keys that a trigger may have.
    pub const KEYS: &[&str] =
        &["type", "source", "created", "updated", "deleted", "entered", "match", "transition", "each"];

    /// Compiles a trigger: a map of `type`, `source`, `created`, `updated`, `deleted`, `entered`,
    /// `match`, `transition` and `each`.
    ///
    /// If none of the four flags is given, a trigger with a transition means `updated`, and any other `entered`.
    pub fn parse(written: &Value) -> Result<Self, Error> {
        let keys = written.as_object().ok_or_else(|| Error::expected("a map with at least `type`", written))?;
        let mut node_type = None;
        let mut source = None;
        let mut each = None;
        let mut flags = Vec::new();
        let mut conditions = Conditions::default();
        let mut transitions = Vec::new();
        each_entry(keys, |key, value| {
            let name = || value.as_str().map(str::to_owned).ok_or_else(|| Error::expected("a name", value));
            let flag = || value.as_bool().ok_or_else(|| Error::expected("true or false", value));
            match key {
                "type" => node_type = Some(name()?),
                "source" => source = Some(name()?),
                "each" => each = Some(name()?),
                "created" => flags.push((Event::Is(ChangeType::Created), flag()?)),
                "updated" => flags.push((Event::Is(ChangeType::Updated), flag()?)),
                "deleted" => flags.push((Event::Is(ChangeType::Deleted), flag()?)),
                "entered" => flags.push((Event::Entered, flag()?)),
                "match" => conditions = Conditions::parse(value)?,
                "transition" => transitions = by_attr(value, Transition::parse)?,
                _ => return Err(Error::unknown("key", key, Self::KEYS)),
            }
            Ok(())
        })?;
        let node_type = node_type.ok_or_else(|| {
            Error::new("missing key `type`").help("name the type of node, such as `type: github.Issue`")
        })?;
        let events = match (flags.is_empty(), transitions.is_empty()) {
            (true, true) => vec![Event::Entered],
            (true, false) => vec![Event::Is(ChangeType::Updated)],
            (false, _) => flags.into_iter().filter_map(|(event, set)| set.then_some(event)).collect(),
        };
        Ok(Self { node_type, source, events, each, conditions, transitions })
    }

    /// Makes every operator except `pattern` ignore letter case in these attrs.
    #[must_use]
    pub fn ignoring_case(self, attrs: &[String]) -> Self {
        Self { conditions: self.conditions.ignoring_case(attrs), ..self }
    }

    /// The type of node that the trigger watches.
    pub fn node_type(&self) -> &str {
        &self.node_type
    }

    /// The source that the trigger is limited to, if any.
    pub fn source(&self) -> Option<&str> {
        self.source.as_deref()
    }

    /// Whether the trigger fires for `change`, which came through these `sources`.
    pub fn matches(&self, change: &NodeChange, sources: &[&str]) -> bool {
        self.fires_by_event(change, sources) || (self.has_each_changed(change) && self.selects(&change.node, sources))
    }

    fn has_each_changed(&self, change: &NodeChange) -> bool {
        self.each.as_ref().and_then(|path| sides(change, path)).is_some_and(|(old, new)| !equal(old, new))
    }

    fn fires_by_event(&self, change: &NodeChange, sources: &[&str]) -> bool {
        self.events.iter().any(|event| event.allows(change.change_type))
            && self.watches(&change.node, sources)
            && self.transitions_hold(change)
            && self.conditions.holds(&change.node.attrs)
            && self.events.iter().any(|event| self.happened(*event, change))
    }

    /// Whether `node` has the right type and source and satisfies `match`, whatever its past.
    pub fn selects(&self, node: &Node, sources: &[&str]) -> bool {
        self.watches(node, sources) && self.conditions.holds(&node.attrs)
    }

    /// Every reason why the trigger does not fire for `change`. The list is empty exactly when the trigger fires.
    pub fn explain(&self, change: &NodeChange, sources: &[&str]) -> Vec<Miss> {
        if change.node.node_type != self.node_type {
            return vec![Miss::new("type", &self.node_type, &change.node.node_type)];
        }
        let mut misses = Vec::new();
        if self.matches(change, sources) {
            return misses;
        }
        if let Some(source) = self.source().filter(|source| !sources.contains(source)) {
            misses.push(Miss::new("source", source, sources.join(", ")));
        }
        // If the node fails `match` now, report only that, and not also that it matched before the change.
        let is_event_at_fault = !self.can_fire_on(change.change_type) || self.conditions.holds(&change.node.attrs);
        if is_event_at_fault && !self.events.iter().any(|event| self.happened(*event, change)) {
            misses.push(self.event_miss(change));
            let unchanged = self.each.as_ref().filter(|_| !self.has_each_changed(change));
            misses.extend(unchanged.map(|path| Miss::new("each", format!("a change to {path}"), "none")));
        }
        let unmet = self.conditions.explain(&change.node.attrs).into_iter();
        misses.extend(unmet.map(|miss| Miss { condition: format!("match.{}", miss.condition), ..miss }));
        for (path, transition) in &self.transitions {
            let actual = match sides(change, path) {
                Some((old, new)) if transition.holds(old, new, self.case_of(path)) => continue,
                Some((old, new)) if equal(old, new) => format!("{} as before", brief(new)),
                Some((old, new)) => format!("{} → {}", brief(old), brief(new)),
                None => format!("a {} node", change.change_type),
            };
            misses.push(Miss::new(format!("transition.{path}"), transition, actual));
        }
        misses
    }

    /// The list items that this trigger names and that `change` added, such as the label that made the
    /// trigger fire. The label `plan` is returned as a change from `[]` to `["plan"]`.
    pub fn items_brought(&self, change: &NodeChange) -> Vec<Change> {
        let added = self.transitions.iter().filter_map(|(path, transition)| match transition {
            Transition::Added(item) => Some((path, item)),
            _ => None,
        });
        let contained = self.conditions.tests.iter().filter_map(|(path, condition)| match condition {
            Condition::Contains(item) => Some((path, item)),
            _ => None,
        });
        let brought = added.chain(contained).filter_map(|(path, item)| {
            let case = self.case_of(path);
            let item = case.find(change.node.attr(path), item)?;
            let was_there = change.prior.as_ref().is_some_and(|prior| case.contains(prior.attr(path), item));
            (!was_there).then(|| Change::new(path, json!([]), json!([item])))
        });
        brought.collect()
    }

    /// The attrs whose change can make the trigger fire, as pairs such as `("transition", "labels")`. These
    /// are the attrs under `transition` and `each` and, if the trigger has `entered`, those under `match`.
    pub fn waits_on(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let entered = self.events.contains(&Event::Entered);
        let matched = self.conditions.attrs().filter(move |_| entered).map(|path| ("match", path));
        self.transitions
            .iter()
            .map(|(path, _)| ("transition", path.as_str()))
            .chain(matched)
            .chain(self.each.iter().map(|path| ("each", path.as_str())))
    }

    /// Whether `match` holds only for nodes in which this attr has this value.
    pub fn requires(&self, attr: &str, value: &Value) -> bool {
        self.conditions
            .tests
            .iter()
            .any(|test| matches!(test, (path, Condition::Exact(exact)) if path == attr && exact == value))
    }

    /// Each item that the trigger looks for in this list, such as the labels that it names.
    pub fn items_named(&self, attr: &str) -> Vec<&Value> {
        let of_transitions = self.transitions.iter().filter_map(|transition| match transition {
            (path, Transition::Added(item) | Transition::Removed(item)) if path == attr => Some(item),
            _ => None,
        });
        of_transitions.chain(self.conditions.items_named(attr)).collect()
    }

    pub(crate) fn can_fire_on(&self, change_type: ChangeType) -> bool {
        self.events.iter().any(|event| event.allows(change_type))
    }

    fn case_of(&self, path: &str) -> Case {
        self.conditions.caseless.case_of(path)
    }

    fn watches(&self, node: &Node, sources: &[&str]) -> bool {
        node.node_type == self.node_type && self.source().is_none_or(|source| sources.contains(&source))
    }

    fn transitions_hold(&self, change: &NodeChange) -> bool {
        self.transitions.iter().all(|(path, transition)| {
            sides(change, path).is_some_and(|(old, new)| transition.holds(old, new, self.case_of(path)))
        })
    }

    fn happened(&self, event: Event, change: &NodeChange) -> bool {
        let matched_before = || change.prior.as_ref().is_some_and(|prior| self.conditions.holds(&prior.attrs));
        event.allows(change.change_type) && !(event == Event::Entered && matched_before())
    }

    fn event_miss(&self, change: &NodeChange) -> Miss {
        if self.can_fire_on(change.change_type) {
            return Miss::new("entered", "a node that begins to match", "one that matched before this change");
        }
        let names: Vec<&str> = self.events.iter().map(|event| event.name()).collect();
        let expected = if names.is_empty() { "nothing, as every flag is false".to_owned() } else { names.join(" or ") };
        Miss::new("change", expected, change.change_type)
    }
}

impl Event {
    fn allows(self, change_type: ChangeType) -> bool {
        match self {
            Self::Is(expected) => expected == change_type,
            Self::Entered => change_type != ChangeType::Deleted,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Is(change_type) => change_type.as_str(),
            Self::Entered => "entered",
        }
    }
}

/// An attr's old and new value. `None` unless the change is an update.
fn sides<'a>(change: &'a NodeChange, path: &str) -> Option<(&'a Value, &'a Value)> {
    let prior = change.prior.as_ref().filter(|_| change.change_type == ChangeType::Updated)?;
    // An attr that the source ignores may differ between the copies too. Treat such an attr as unchanged.
    let is_changed = change.changes.iter().any(|changed| is_within(path, &changed.field));
    let before = if is_changed { prior } else { &change.node };
    Some((before.attr(path), change.node.attr(path)))
}
