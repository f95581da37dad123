//! A hook's `on`: a change, feedback, a time, or an event.

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule};
use hc_match::{Conditions, Trigger};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use serde_json::{Map, Value};

use super::scalars::{Names, ScalarString};
use super::{Place, Problem};

const OF_A_RUN: &[&str] = &["hook", "run", "state", "node", "summary", "output", "cost_usd", "pull_request"];

/// Each event that a hook may be on, with its attrs beside `event`.
pub(super) const EVENTS: [(&str, [&[&str]; 2]); 8] = [
    ("hook.completed", [OF_A_RUN, &["exitCode"]]),
    ("hook.asked", [OF_A_RUN, &["question"]]),
    ("hook.unchanged", [OF_A_RUN, &["reason"]]),
    ("hook.failed", [OF_A_RUN, &["exitCode", "error"]]),
    ("hook.skipped", [OF_A_RUN, &["reason", "limit"]]),
    ("source.failing", [&["source", "since"], &["error"]]),
    ("source.recovered", [&["source", "since"], &[]]),
    ("budget.spent", [&["hook", "budget"], &["usd", "per", "spent_usd"]]),
];

/// When a hook fires.
pub(crate) enum Occasion {
    /// At the changes that its trigger matches. With no trigger, only by hand.
    Change,
    /// When someone wants something more of a ticket that a run has worked on.
    Feedback,
    /// At these times, on each node that its trigger selects, or once if it has none.
    Schedule(Box<Schedule>),
    Event {
        types: Vec<String>,
        conditions: Conditions,
    },
}

pub(crate) struct Schedule {
    cron: Cron,
    zone: TimeZone,
    /// The line and the zone. If either is edited, the schedule is a new one.
    pub(crate) spelling: String,
}

impl Occasion {
    /// `on` is without `by`.
    pub(super) fn compile(on: Option<&Value>, place: &Place) -> Result<(Self, Option<Trigger>), Problem> {
        let Some(on) = on else { return Ok((Self::Change, None)) };
        let parse = |on: &Value| Trigger::parse(on).map_err(|error| trigger_problem(error, place));
        let mut keys = on.as_object().cloned().unwrap_or_default();
        if let Some(feedback) = keys.shift_remove("feedback") {
            if let Some(key) = keys.keys().next() {
                let problem = place.at(key).key_problem(format!("`{key}` does not go with `feedback`"));
                return Err(problem.help("`feedback` takes only `by`; put conditions under the hook's `while`"));
            }
            if !place.at("feedback").read::<bool>(&feedback, &[])? {
                return Err(place.at("feedback").problem("this never fires").help("write `true`, or remove `on`"));
            }
            return Ok((Self::Feedback, None));
        }
        if let Some(event) = keys.shift_remove("event") {
            allow_only(&keys, &["match"], "event", place)?;
            let conditions = keys.get("match").map(Conditions::parse).transpose();
            let conditions = conditions.map_err(|error| place.at("match").match_problem(error))?.unwrap_or_default();
            return Ok((Self::Event { types: event_types(&event, &place.at("event"))?, conditions }, None));
        }
        let zone = keys.shift_remove("timezone");
        let Some(line) = keys.shift_remove("schedule") else {
            return match zone {
                Some(_) => Err(place.at("timezone").key_problem("`timezone` needs a `schedule`")),
                None => Ok((Self::Change, Some(parse(on)?))),
            };
        };
        allow_only(&keys, &["type", "source", "match"], "schedule", place)?;
        let trigger = (!keys.is_empty()).then(|| parse(&keys.into())).transpose()?;
        Ok((Self::Schedule(Box::new(Schedule::compile(&line, zone.as_ref(), place)?)), trigger))
    }

    pub(crate) fn is_change(&self) -> bool {
        matches!(self, Self::Change)
    }

    pub(crate) fn is_feedback(&self) -> bool {
        matches!(self, Self::Feedback)
    }

    pub(crate) fn schedule(&self) -> Option<&Schedule> {
        if let Self::Schedule(schedule) = self { Some(schedule) } else { None }
    }

    /// The types of the events that it is on.
    pub(crate) fn events(&self) -> &[String] {
        if let Self::Event { types, .. } = self { types } else { &[] }
    }

    /// The attrs that any of those events has.
    pub(super) fn event_attrs(&self) -> Vec<&'static str> {
        let events = EVENTS.iter().filter(|(name, _)| self.events().iter().any(|own| own == name));
        events.flat_map(|(_, attrs)| attrs.concat().into_iter().chain(["event"])).collect()
    }
}

impl Schedule {
    fn compile(line: &Value, zone: Option<&Value>, on: &Place) -> Result<Self, Problem> {
        const HELP: &str = "write minute, hour, day, month and weekday in quotes, such as \"0 3 * * mon-fri\"";
        let place = on.at("schedule");
        let ScalarString(line) = place.read(line, &[])?;
        // As in the classic cron, a line that names its hours keeps to the wall clock when that is changed.
        let parser = CronParser::builder().fixed_time_rule(FixedTimeRule::NoWildcard).build();
        let cron = parser.parse(line.trim());
        let cron = cron.map_err(|error| place.problem(format!("this is no cron line: {error}")).help(HELP))?;

        let name = zone.map(|zone| on.at("timezone").read::<ScalarString>(zone, &[])).transpose()?;
        let name = name.as_ref().map_or("UTC", |name| name.0.trim());
        let zone = TimeZone::get(name).map_err(|_| {
            let problem = on.at("timezone").problem(format!("this machine knows no time zone `{name}`"));
            problem.help("use a name such as Europe/Berlin")
        })?;
        let schedule = Self { spelling: format!("{} {name}", line.trim()).to_lowercase(), cron, zone };
        match schedule.next_after(Timestamp::UNIX_EPOCH) {
            Some(_) => Ok(schedule),
            None => Err(place.problem("this time never comes")),
        }
    }

    /// Its first time after this one.
    pub(crate) fn next_after(&self, time: Timestamp) -> Option<ZonedDateTime> {
        let whole_second = Timestamp::from_second(time.as_second()).ok()?;
        self.cron.find_next_occurrence(&whole_second.to_zoned_datetime(self.zone.clone()), false).ok()
    }
}

fn event_types(written: &Value, place: &Place) -> Result<Vec<String>, Problem> {
    let Names(names) = place.read(written, &[])?;
    let known = EVENTS.map(|(name, _)| name);
    let types: Vec<String> = names.iter().map(|name| name.to_lowercase()).collect();
    match types.iter().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(place.problem(format!("unknown event `{name}`")).suggest(name, known)),
        None if types.is_empty() => Err(place.problem("this names no event")),
        None => Ok(types),
    }
}

fn allow_only(keys: &Map<String, Value>, allowed: &[&str], beside: &str, on: &Place) -> Result<(), Problem> {
    let Some(key) = keys.keys().find(|key| !allowed.contains(&key.as_str())) else { return Ok(()) };
    let problem = on.at(key).key_problem(format!("`{key}` does not go with `{beside}`"));
    Err(problem.help(format!("`{beside}` takes `{}`", allowed.join("`, `"))))
}

/// Some keys of `on` are unknown to `Trigger`.
fn trigger_problem(error: hc_match::Error, on: &Place) -> Problem {
    match error.path.as_slice() {
        [key] if error.in_key => {
            let keys = Trigger::KEYS.iter().copied().chain(["by", "schedule", "timezone", "event", "feedback"]);
            on.at(key).key_problem(error.message).suggest(key, keys)
        }
        _ => on.match_problem(error),
    }
}
