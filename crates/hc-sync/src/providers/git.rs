//! Branches, tags and worktrees, from two calls of `git` for each repository.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hc_diff::Node;
use hc_exec::Command;
use hc_provider::{Context, Coverage, Ending, Error, Mode, NodeType, Page, Pages, Provider, Record, Scope};
use serde_json::json;

use super::exec::run_checked;

const TIMEOUT: Duration = Duration::from_secs(120);
/// No field can hold a line feed or a NUL.
const LIST_REFS: &str = "git for-each-ref --format='%(refname)%00%(objectname)%00%(*objectname)%00%(subject)%00\
                         %(authorname)%(taggername)%00%(upstream:short)%00%(upstream:track,nobracket)' refs/heads refs/tags";
const LIST_WORKTREES: &str = "git worktree list --porcelain -z";
const PAGE_RECORDS: usize = 200;

/// The `git` provider: each local branch, tag and worktree of some repositories.
#[derive(Clone, Debug, Default)]
pub struct Git {
    repositories: Vec<Repository>,
    selectors: Vec<String>,
}

#[derive(Clone, Debug)]
struct Repository {
    name: String,
    folder: PathBuf,
}

impl Git {
    /// Adds the repository in `folder`. Its branches' and tags' ids have `name` in them.
    #[must_use]
    pub fn repository(mut self, name: &str, folder: impl Into<PathBuf>) -> Self {
        let repository = Repository { name: name.to_owned(), folder: folder.into() };
        self.selectors.extend(repository.addresses());
        self.repositories.push(repository);
        self
    }
}

#[async_trait]
impl Provider for Git {
    fn selectors(&self) -> &[String] {
        &self.selectors
    }

    fn node_types(&self) -> Vec<NodeType> {
        let refs = ["refs/heads/a\0s\0\0\0\0up\0", "refs/tags/a\0s\0\0\0\0\0"].map(|line| branch_or_tag("", line));
        let samples = refs.into_iter().chain([worktree("", "worktree \0HEAD s\0branch refs/heads/a")]).flatten();
        let plain_attrs = ["sha", "ahead", "behind", "path", "repository", "locked"].map(str::to_owned);
        samples.map(|record| NodeType { plain_attrs: plain_attrs.to_vec(), ..NodeType::new(record.node) }).collect()
    }

    async fn scopes(&self, _: &Context) -> Vec<Result<Arc<dyn Scope>, Error>> {
        self.repositories.iter().map(|repository| Ok(Arc::new(repository.clone()) as Arc<dyn Scope>)).collect()
    }
}

#[async_trait]
impl Scope for Repository {
    fn key(&self) -> String {
        // Escaped, or one repository's address would begin that of another inside it.
        format!("git:{}", self.name.replace('%', "%25").replace('/', "%2F"))
    }

    fn name(&self) -> String {
        self.name.clone()
    }

    async fn read(&self, _: Mode, _: Option<String>, pages: Pages) -> Result<Ending, Error> {
        let (refs, worktrees) = tokio::try_join!(self.git(LIST_REFS), self.git(LIST_WORKTREES))?;
        let refs = refs.lines().filter_map(|line| branch_or_tag(&self.name, line));
        let records: Vec<Record> =
            refs.chain(worktrees.split("\0\0").filter_map(|entry| worktree(&self.name, entry))).collect();
        for page in records.chunks(PAGE_RECORDS) {
            pages.send(Page::new(page.to_vec())).await?;
        }
        Ok(Ending::done(Coverage::Snapshot, None))
    }
}

impl Repository {
    async fn git(&self, script: &str) -> Result<String, Error> {
        if !self.folder.is_dir() {
            return Err(Error::Source(format!("there is no folder {}", self.folder.display())));
        }
        let command = Command::new(script).cwd(&self.folder).env("LC_ALL", "C").without_git_repository();
        let mut output = Vec::new();
        match run_checked(&command, TIMEOUT, &mut output).await? {
            // A ref that git cannot read is left out, which must not pass for a deletion.
            warning if warning.contains("ignoring broken ref") => Err(Error::Source(warning)),
            _ => Ok(String::from_utf8_lossy(&output).into_owned()),
        }
    }
}

fn branch_or_tag(repository: &str, line: &str) -> Option<Record> {
    let [refname, object, peeled, subject, author, upstream, track] = line.split('\0').collect::<Vec<_>>()[..] else {
        return None;
    };
    let is_branch = refname.starts_with("refs/heads/");
    let name = refname.splitn(3, '/').nth(2)?;
    let sha = if peeled.is_empty() { object } else { peeled };
    let mut attrs = json!({ "name": name, "repository": repository, "sha": sha, "subject": subject, "author": author });
    if is_branch {
        let count = |word| track.split(", ").find_map(|part| part.strip_prefix(word)?.parse::<u64>().ok()).unwrap_or(0);
        attrs["upstream"] = Some(upstream).filter(|upstream| !upstream.is_empty()).into();
        attrs["ahead"] = count("ahead ").into();
        attrs["behind"] = count("behind ").into();
    }
    let (kind, node_type) = if is_branch { ("branch", "git.Branch") } else { ("tag", "git.Tag") };
    Some(Record::new(refname, Node::from_json(format!("git:{kind}:{repository}:{name}"), node_type, attrs)))
}

fn worktree(repository: &str, entry: &str) -> Option<Record> {
    let field = |name| entry.split('\0').find_map(|line| line.strip_prefix(name));
    let path = field("worktree ")?;
    let attrs = json!({ "path": path, "repository": repository, "branch": field("branch refs/heads/"), "sha": field("HEAD "), "locked": field("locked").is_some() });
    Some(Record::new(path, Node::from_json(format!("git:worktree:{path}"), "git.Worktree", attrs)))
}
