//! The step `verify`.

use std::path::Path;

use hc_template::{ShellTemplate, TextTemplate};
use hc_workspace::Globs;
use serde::Deserialize;
use serde_json::Value;

use super::scalars::{Names, ScalarString, any_case};
use super::script::{Placed, PlacedText, Script};
use super::workspace::globs;
use super::{Place, Problem, stdin};

const DEFAULT_REPAIRS: u32 = 3;
const MAX_REPAIRS: u32 = 100;
/// A test runner ignores it, and a reviewer has to know what was asked for.
const DEFAULT_STDIN: &str = "{{ticket.title}}\n\n{{ticket.body}}";
const DEFAULT_TESTS: &[&str] = &[
    "**/test",
    "**/tests",
    "**/__tests__",
    "**/spec",
    "**/testdata",
    "**/__snapshots__",
    "**/test.*",
    "**/tests.*",
    "**/test_*",
    "**/test-*",
    "**/*_test.*",
    "**/*_tests.*",
    "**/*.test.*",
    "**/*.spec.*",
    "**/conftest.py",
];

/// A command that checks the work. If it fails, its output goes back to the `run` step before it.
#[derive(Deserialize, schemars::JsonSchema)]
#[schemars(rename = "Verify")]
#[serde(deny_unknown_fields, expecting = "a command, or a map such as `{ run: npm test, repairs: 2 }`")]
pub(super) struct RawVerify {
    /// A shell command.
    run: ScalarString,
    /// How often a failure goes back: 3 times by default.
    repairs: Option<u32>,
    /// What happens if it still fails then.
    #[serde(default, deserialize_with = "any_case")]
    otherwise: Otherwise,
    /// Globs of the test files, in place of the usual ones.
    tests: Option<Names>,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Otherwise {
    /// The run fails, and nothing is pushed.
    #[default]
    Fail,
    /// The pull request is a draft.
    Draft,
}

pub(crate) struct Verify {
    pub(crate) script: Script,
    pub(crate) stdin: PlacedText,
    pub(crate) repairs: u32,
    pub(crate) otherwise: Otherwise,
    pub(crate) tests: Globs,
}

impl Verify {
    /// There is none if its command is blank.
    pub(super) fn compile(
        written: &Value,
        own_stdin: Option<&Value>,
        step: &Place,
        root: &Path,
    ) -> Result<Option<Self>, Problem> {
        let place = step.at("verify");
        let (written, place_of_command) = if written.is_object() || written.is_array() {
            (place.read(written, &[])?, place.at("run"))
        } else {
            let run = place.read(written, &[])?;
            (RawVerify { run, repairs: None, otherwise: Otherwise::Fail, tests: None }, place.clone())
        };
        if written.run.0.trim().is_empty() {
            return Ok(None);
        }
        if written.repairs.is_some_and(|repairs| repairs > MAX_REPAIRS) {
            return Err(place.at("repairs").problem(format!("there may be at most {MAX_REPAIRS} repairs")));
        }
        let usual_tests = || DEFAULT_TESTS.iter().map(|glob| (*glob).to_owned()).collect();
        Ok(Some(Self {
            script: Placed::compile(written.run, place_of_command, ShellTemplate::parse)?,
            stdin: match own_stdin {
                Some(own) => stdin::compile(own, step.at("stdin"), root)?,
                None => Placed::compile(ScalarString(DEFAULT_STDIN.to_owned()), place.clone(), TextTemplate::parse)?,
            },
            repairs: written.repairs.unwrap_or(DEFAULT_REPAIRS),
            otherwise: written.otherwise,
            tests: globs(&written.tests.map_or_else(usual_tests, |names| names.0), &place.at("tests"))?,
        }))
    }

    pub(crate) fn own_stdin(&self) -> Option<&PlacedText> {
        Some(&self.stdin).filter(|stdin| stdin.source != DEFAULT_STDIN)
    }
}
