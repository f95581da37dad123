//! From a file to a [`Config`].

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Config, ConfigError, Problem};
use crate::failure::usage;

const MAX_BYTES: usize = 1 << 20;

#[derive(PartialEq)]
pub(crate) struct ConfigFile {
    pub(super) path: PathBuf,
    pub(super) text: String,
}

impl ConfigFile {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Self::read_as(path, File::open(path))
    }

    /// What `content` gives, as if it were the file at `path`.
    pub(crate) fn read_as(path: &Path, content: std::io::Result<impl Read>) -> Result<Self> {
        let unreadable = |cause| usage(format!("cannot read {}: {cause}", path.display()));
        let file = content.map_err(unreadable)?;
        let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let mut text = String::new();
        decoder.take(MAX_BYTES as u64 + 1).read_to_string(&mut text).map_err(unreadable)?;
        if text.len() > MAX_BYTES {
            return Err(usage(format!("{} is over the limit of {} MiB", path.display(), MAX_BYTES >> 20)));
        }
        Ok(Self { path: path.to_owned(), text })
    }

    pub(crate) fn compile(&self) -> Result<Config, ConfigError> {
        self.document()
            .and_then(|document| Config::compile(&document, self.root()))
            .map_err(|problem| problem.into_error(self))
    }

    /// As [`compile`](Self::compile), and has the shell read each command, which takes a process each.
    pub(crate) fn compile_to_run(&self) -> Result<Config, ConfigError> {
        let config = self.compile()?;
        super::script::check_syntax(&config).map_err(|problem| problem.into_error(self))?;
        Ok(config)
    }

    /// Refuses a config in which one of these sources, or of all, needs a variable that is not set.
    pub(crate) fn require_secrets(&self, only: Option<&[String]>, with_webhooks: bool) -> Result<(), ConfigError> {
        let sources = self
            .compile()?
            .sources
            .into_iter()
            .filter(|source| only.is_none_or(|only| only.contains(&source.feed.name)));
        let mut missing =
            sources.filter_map(|source| source.unset.or(source.secret.filter(|_| with_webhooks).and_then(Result::err)));
        missing.next().map_or(Ok(()), |problem| Err(problem.into_error(self)))
    }

    /// The store and nothing else, from a config that may be broken in any other place.
    pub(crate) fn salvage(&self) -> Result<Config> {
        let line = self.text.lines().find(|line| line.starts_with("store:"));
        let document = hc_yaml::parse(&self.text).or_else(|_| hc_yaml::parse(line.unwrap_or_default()))?;
        Config::bare(document["store"].as_str(), self.root()).map_err(|problem| anyhow!(problem.message))
    }

    pub(super) fn document(&self) -> Result<serde_json::Value, Problem> {
        match hc_yaml::parse(&self.text) {
            Ok(serde_json::Value::Null) => Err(Problem::at_offset(0, "the config is empty")
                .help("remove it and run `hardcopy init` for one to start from")),
            Ok(document) => Ok(document),
            Err(error) => {
                let line = self.text.lines().nth(error.line - 1).unwrap_or_default();
                let help = if line.trim_start_matches(' ').starts_with('\t') {
                    Some("indent with spaces; YAML does not allow tabs")
                } else if line.contains(": {{") {
                    Some("a value that begins with `{{` needs quotes around it")
                } else {
                    (line.matches(": ").count() > 1 && error.message.contains("mapping values"))
                        .then_some("a value that holds `: ` needs quotes around it, or a line of its own below `|`")
                };
                Err(Problem::at_offset(error.offset, format!("invalid YAML: {}", error.message))
                    .maybe_help(help.map(str::to_owned)))
            }
        }
    }

    pub(super) fn root(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// The path as short as the working directory allows.
    pub(crate) fn shown_path(&self) -> String {
        let here = std::env::current_dir().unwrap_or_default();
        self.path.strip_prefix(here).unwrap_or(&self.path).display().to_string()
    }
}
