//! Git over HTTP, by git's own `http-backend`, with GitHub's checks of what is pushed.

use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use super::Repo;
use super::tokens::Caller;
use super::world::Repository;
use crate::{Reply, Request};

/// Without the right to change workflows, a branch's must be those of `main`, whoever made them differ.
const PRE_RECEIVE: &str = r#"#!/bin/sh
while read -r old new ref; do
    workflow=$(git diff --name-only main "$new" -- .github/workflows | head -n 1)
    if [ "$workflow" ] && [ "$MAY_CHANGE_WORKFLOWS" = false ]; then
        echo "refusing to allow an OAuth App to create or update workflow \`$workflow\` without \`workflow\` scope"
        exit 1
    fi
    place=$(git grep -n ghp_leaked "$new" | cut -d: -f2,3)
    [ "$place" ] || continue
    rule=—————————————————————————————————————————
    printf '%s        \n' "error: GH013: Repository rule violations found for $ref." "" "- GITHUB PUSH PROTECTION" \
        "  $rule" "    Resolve the following violations before pushing again" "" "    - Push cannot contain secrets" "" \
        "     (?) Learn how to resolve a blocked push" \
        "     https://docs.github.com/code-security/secret-scanning/working-with-secret-scanning-and-push-protection/working-with-push-protection-from-the-command-line#resolving-a-blocked-push" \
        "" "" "      —— GitHub Personal Access Token $rule" "       locations:" "         - commit: $new" \
        "           path: $place" "" "       (?) To push, remove secret from commit(s) or follow this URL to allow the secret." \
        "       https://github.com/acme/web/security/secret-scanning/unblock-secret/2mY" ""
    exit 1
done
"#;

impl Repo {
    /// Gives it code, with one commit on `main`, which git can fetch and push at the server's own URL.
    pub fn host_code(&self) {
        let folder = tempfile::tempdir().expect("a temporary folder");
        git(folder.path(), &["init", "--quiet", "--bare", "--initial-branch=main"]);
        let hook = folder.path().join("hooks/pre-receive");
        std::fs::write(&hook, PRE_RECEIVE).expect("a writable folder");
        std::fs::set_permissions(hook, std::fs::Permissions::from_mode(0o755)).expect("a file of our own");
        self.with(|repo, _| repo.code = Some(folder));
        self.commit("main", "README.md", "Hello\n");
    }

    /// Has `ada` commit a file to a branch, which begins at `main` if it is new.
    pub fn commit(&self, branch: &str, file: &str, content: &str) {
        let script = r#"set -e; git clone -q "$0" .; git checkout -q "$1" || git checkout -qb "$1"
            mkdir -p "$(dirname "$2")"; printf %s "$3" >"$2"; git add .
            git -c user.name=Ada -c user.email=ada@example.com commit -qm "Change $2"; git push -q origin "$1""#;
        self.with(|repo, _| {
            let clone = tempfile::tempdir().expect("a temporary folder");
            let code = repo.code.as_ref().expect("hosted code").path();
            output(isolated("sh", clone.path()).args(["-c", script]).arg(code).args([branch, file, content]));
        });
    }

    /// What git prints for these arguments in its hosted code.
    pub fn git(&self, arguments: &[&str]) -> String {
        self.with(|repo, _| git(repo.code.as_ref().expect("hosted code").path(), arguments))
    }
}

impl Repository {
    /// The commit of a branch, if the code is hosted here and has it.
    pub(super) fn commit_of(&self, branch: &str) -> Option<String> {
        let code = self.code.as_ref()?.path();
        let commit = git(code, &["for-each-ref", "--format=%(objectname)", &format!("refs/heads/{branch}")]);
        Some(commit).filter(|commit| !commit.is_empty())
    }
}

pub(super) fn answer(
    repo: &mut Repository,
    path: &[&str],
    request: &Request,
    caller: &Caller,
    now: jiff::Timestamp,
) -> Reply {
    let Some(code) = &repo.code else { return super::routes::not_found() };
    let is_push = request.url.as_str().ends_with("git-receive-pack");
    if !caller.may(if is_push { "contents=write" } else { "contents=read" }, repo) {
        return match caller.kind {
            None => Reply::new(401, "").header("www-authenticate", "Basic realm=\"GitHub\""),
            Some(_) => Reply::new(403, "Write access to repository not granted."),
        };
    }
    let mut body = tempfile::tempfile().expect("a temporary file");
    body.write_all(&request.body).and_then(|()| body.rewind()).expect("a writable file");
    let header = |name| request.header(name).unwrap_or_default();
    let mut backend = isolated("git", code.path());
    backend.arg("http-backend").stdin(body).env("GIT_PROJECT_ROOT", code.path()).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("PATH_INFO", &format!("/{}", path.join("/"))),
        ("QUERY_STRING", request.url.query().unwrap_or_default()),
        ("REQUEST_METHOD", &request.method),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("REMOTE_USER", caller.login()),
        ("MAY_CHANGE_WORKFLOWS", &caller.may("workflows=write", repo).to_string()),
    ]);
    let answer = output(&mut backend);
    let head_end = answer.windows(4).position(|window| window == b"\r\n\r\n").expect("a head");
    let head = String::from_utf8_lossy(&answer[..head_end]);
    let content_type = head.lines().find_map(|line| line.strip_prefix("Content-Type: ")).unwrap_or_default();
    move_heads(repo, now);
    Reply::binary(answer[head_end + 4..].to_vec()).header("content-type", content_type)
}

/// Gives each open pull request the commit that its branch is at.
fn move_heads(repo: &mut Repository, now: jiff::Timestamp) {
    for index in 0..repo.issues.len() {
        let content = repo.issues[index].newest();
        let Some(branches) = content.pull_request.as_ref().filter(|_| content.closed_at.is_none()) else { continue };
        if let Some(commit) = repo.commit_of(&branches.head).filter(|commit| *commit != branches.commit) {
            repo.issues[index].move_head(commit, now);
        }
    }
}

fn git(folder: &Path, arguments: &[&str]) -> String {
    String::from_utf8_lossy(&output(isolated("git", folder).args(arguments))).trim_end().to_owned()
}

/// A command that sees none of this machine's git config.
fn isolated(program: &str, folder: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command
}

fn output(command: &mut Command) -> Vec<u8> {
    let output = command.output().expect("the program starts");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
