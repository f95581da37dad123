//! What the program that confines a command is told.

use std::path::{Path, PathBuf};

use hc_report::Usd;
use hc_sandbox::Sandbox;
use serde::{Deserialize, Serialize};

/// Beside a job's reports. Only the sandbox's proxy writes it.
pub(crate) const METER_FILE: &str = "meter.jsonl";

/// What the [sandbox's program](crate::Project::sandbox) is told of one command, as a file of JSON.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Confinement {
    /// What the command gets.
    pub sandbox: Sandbox,
    /// Whether it may call a model.
    pub has_model: bool,
    /// The words of each simple command in it, as the config has them. A word is missing if only the shell knows it.
    pub commands: Vec<Vec<String>>,
    /// The command as the config has it.
    pub text: String,
    /// What it may still spend.
    pub max_cost: Option<Usd>,
    /// Its hook's `requests`, if a worker starts it.
    pub requests: Option<Vec<String>>,
    /// The run's log, if it is part of a run.
    pub log: Option<PathBuf>,
    /// Where to append what each call of a model has cost, in the form of a report.
    pub meter_file: Option<PathBuf>,
    /// Where to append each secret that the command is given, as `["NAME", "VALUE"]`. Those are masked and never pushed.
    pub lent_secrets_file: Option<PathBuf>,
}

impl Confinement {
    /// For a command that may call a model, and is part of no run.
    pub fn new(sandbox: Sandbox, words: Vec<String>) -> Self {
        let text = String::new();
        Self {
            sandbox,
            has_model: true,
            commands: vec![words],
            text,
            max_cost: None,
            requests: None,
            log: None,
            meter_file: None,
            lent_secrets_file: None,
        }
    }

    /// Makes it a part of the run with this config, whose command has this file for its reports.
    pub fn within_run(&mut self, config: &Path, report_file: &Path) {
        self.meter_file = Some(report_file.with_file_name(METER_FILE));
        self.lent_secrets_file = Some(crate::paths::lent_secrets_file(&config.with_file_name("")));
    }
}
