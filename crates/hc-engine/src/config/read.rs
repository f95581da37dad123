//! From a file to a [`Config`].

use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{Config, CustomProviders, Problem, stdin};
use crate::checkout::{self, read_guarded};
use crate::error::{Error, ErrorKind, Result};

const MAX_BYTES: usize = 1 << 20;

/// A config's text, and what it takes to compile that.
#[derive(Clone)]
pub(crate) struct ConfigFile {
    pub(super) path: PathBuf,
    pub(crate) text: String,
    pub(super) providers: CustomProviders,
}

/// The config or a prompt, whose new text is not used, since a checkout may have brought it.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct HeldFile {
    /// Where it is.
    pub path: PathBuf,
    /// Why its last accepted text is used.
    pub reason: String,
}

/// Accepts the config or a prompt as it is on disk. Returns whether it had been held back.
pub(crate) fn accept(path: &Path) -> Result<bool> {
    checkout::accept(path, read_text)
        .map_err(|cause| Error::system(format!("cannot accept {}: {cause}", path.display())))
}

impl std::fmt::Display for HeldFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { path, reason } = self;
        write!(
            f,
            "{} has changed, but {reason}, so its earlier text stays in force; to use the new one, read it and run `hardcopy accept`",
            path.display()
        )
    }
}

impl ConfigFile {
    pub(crate) fn read(path: &Path, providers: &CustomProviders) -> Result<Self> {
        let text = read_guarded(path, read_text).map_err(|cause| unreadable(path, &cause))?.text;
        Ok(Self { path: path.to_owned(), text, providers: providers.clone() })
    }

    /// What `content` gives, as if it were the file at `path`.
    pub(crate) fn read_from(
        content: std::io::Result<impl Read>,
        path: &Path,
        providers: &CustomProviders,
    ) -> Result<Self> {
        let text = content.and_then(read_text).map_err(|cause| unreadable(path, &cause))?;
        Ok(Self { path: path.to_owned(), text, providers: providers.clone() })
    }

    /// The same file as it is now.
    pub(crate) fn read_again(&self) -> Result<Self> {
        Self::read(&self.path, &self.providers)
    }

    /// The other files that it takes text from.
    pub(crate) fn included_files(&self) -> Vec<PathBuf> {
        // Most configs have none, and need not be parsed again to find that out.
        let document = self.text.contains("file").then(|| self.document().ok()).flatten();
        let mut files = document.map(|document| stdin::files_in(&document["hooks"], self.root())).unwrap_or_default();
        files.sort();
        files.dedup();
        files
    }

    /// Its text, and then that of each of its [included](Self::included_files) files that can be read.
    pub(crate) fn text_with(&self, included: &[PathBuf]) -> Vec<Option<String>> {
        [Some(self.text.clone())].into_iter().chain(included.iter().map(|path| stdin::read(path).ok())).collect()
    }

    /// Of itself and its [included](Self::included_files) files, those whose text on disk is held back.
    pub(crate) fn held_files(&self, included: &[PathBuf]) -> Vec<HeldFile> {
        let held = |path: &PathBuf| {
            Some(HeldFile { path: path.clone(), reason: read_guarded(path, read_text).ok()?.held_for? })
        };
        [&self.path].into_iter().chain(included).filter_map(held).collect()
    }

    pub(crate) fn compile(&self) -> Result<Config> {
        self.document().and_then(|document| Config::compile(&document, self)).map_err(|problem| self.error(problem))
    }

    /// As [`compile`](Self::compile), and has the shell read each command, which takes a process each.
    pub(crate) fn compile_to_run(&self) -> Result<Config> {
        let config = self.compile()?;
        super::script::check_syntax(&config).map_err(|problem| self.error(problem))?;
        Ok(config)
    }

    /// Refuses a config in which one of these sources, or of all, needs a variable that is not set.
    pub(crate) fn require_secrets(&self, only: Option<&[String]>, with_webhooks: bool) -> Result<()> {
        for source in self.compile()?.sources {
            let is_read = only.is_none_or(|only| only.contains(&source.feed.name));
            let unset_webhook_secret = source.secret.filter(|_| with_webhooks).and_then(Result::err);
            if let Some(problem) = source.unset.or(unset_webhook_secret).filter(|_| is_read) {
                return Err(self.error(problem));
            }
        }
        Ok(())
    }

    /// The store and nothing else, from a config that may be broken in any other place.
    pub(super) fn salvage(&self) -> Option<Config> {
        let store_line = self.text.lines().find(|line| line.starts_with("store:"));
        let document = hc_yaml::parse(&self.text).or_else(|_| hc_yaml::parse(store_line.unwrap_or_default())).ok()?;
        Config::with_only_a_store(document["store"].as_str(), self.root()).ok()
    }

    fn error(&self, problem: Problem) -> Error {
        problem.into_diagnostic(self).into()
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
}

fn unreadable(path: &Path, cause: &std::io::Error) -> Error {
    Error::new(ErrorKind::Config, format!("cannot read {}: {cause}", path.display()))
}

pub(super) fn read_text(content: impl Read) -> std::io::Result<String> {
    let decoder = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(content);
    let mut text = String::new();
    if decoder.take(MAX_BYTES as u64 + 1).read_to_string(&mut text)? > MAX_BYTES {
        return Err(std::io::Error::other(format!("it is over the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(text)
}
