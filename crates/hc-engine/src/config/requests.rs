//! `requests`: the writes that a hook's commands may ask their worker for.

use hc_provider::Write;

use super::scalars::Names;
use super::{Hook, Place, Problem};

/// A kind of write that a run's command can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RequestKind {
    Comment,
    Labels,
}

impl RequestKind {
    pub(crate) const ALL: [Self; 2] = [Self::Comment, Self::Labels];

    pub(crate) fn of(write: &Write) -> Option<Self> {
        match write {
            Write::Comment(_) => Some(Self::Comment),
            Write::Labels { .. } => Some(Self::Labels),
            _ => None,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Comment => "comment",
            Self::Labels => "labels",
        }
    }

    fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name))
    }
}

/// By default they are those that an `--mcp=` in one of the hook's commands names.
pub(super) fn compile(written: Option<Names>, hook: &Hook, place: &Place) -> Result<Vec<RequestKind>, Problem> {
    let Some(Names(names)) = written else {
        let words: Vec<String> =
            hook.scripts().flat_map(|script| script.template.commands()).flatten().flatten().collect();
        let names = words.iter().filter_map(|word| word.strip_prefix("--mcp=")).flat_map(|names| names.split(','));
        return Ok(names.filter_map(RequestKind::named).collect());
    };
    let kind = |(index, name): (usize, &String)| {
        let unknown = || {
            place
                .at(index)
                .problem(format!("unknown value `{name}`"))
                .suggest(name, RequestKind::ALL.map(RequestKind::name))
        };
        RequestKind::named(name).ok_or_else(unknown)
    };
    names.iter().enumerate().map(kind).collect()
}
