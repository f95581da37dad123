//! From a label to a pull request, and to the removal of its workspace.

use hc_testkit::{GitHub, TOKEN, eventually};
use serde_json::json;

use super::{EDIT, Forge, IMPLEMENT};
use crate::support::*;

#[test]
fn a_label_leads_to_one_pull_request_and_later_work_goes_to_it() {
    let reply = "  - { name: reply, extends: go, on: { type: github.Comment, by: write }, on_success: [{ comment: 'On {{workspace.branch}}' }] }\n";
    let forge = Forge::with(&(label_hook("go", IMPLEMENT) + reply));
    let Forge { github, issue, project } = &forge;
    project.write("agent", format!("{EDIT}; hardcopy report --summary 'It fixes #9.'"));
    issue.label("ada", "go");
    project.settle("");
    let url = "https://github.com/acme/web/pull/2";
    assert_eq!(project.reaches(1, "succeeded")["pull_request"], url);
    project.run("status").says(url);
    assert!(comments(issue).concat().contains(url));
    let pull = github.repo("acme/web").pull_requests().remove(0);
    assert_eq!(
        json!([pull["title"], pull["head"]["ref"], pull["base"]["ref"]]),
        json!(["Dark mode", "hardcopy/issue-1", "main"])
    );
    assert_has(&pull["body"], "Closes #1\n\nIt f\u{200b}ixes #9.");

    let pull = github.repo("acme/web").issue(2);
    pull.say("ada", "More");
    project.settle("");
    assert_eq!(project.reaches(2, "succeeded")["ticket"], "github:acme/web#1");
    assert_eq!(forge.remote("show hardcopy/issue-1:work"), "1\n2");
    assert_eq!(comments(&pull), ["More", "On hardcopy/issue-1"]);
    assert_eq!(github.repo("acme/web").pull_requests().len(), 1);
    assert_has(&forge.work("true", "failed")["reason"], "the run has changed nothing");

    project.write("agent", "hold");
    pull.say("ada", "Yet more");
    project.run("sync").exits(0);
    project.reaches(4, "running");
    issue.close("ada");
    project.settle("");
    project.reaches(4, "cancelled");
}

#[test]
fn a_run_that_changes_nothing_fails_and_pushes_nothing() {
    let forge = Forge::new();
    assert_has(&forge.work("true", "failed")["reason"], "step 2 (pull_request): the run has changed nothing");
    assert_eq!(forge.remote("branch"), "* main");
}

#[test]
fn many_tickets_of_two_repositories_with_any_title_go_at_once() {
    let forge = Forge::with(&label_hook(
        "go",
        &IMPLEMENT.replace(
            "workspace: true",
            "concurrency: 12, workspace: { branch: 'a/{{ticket.number}}-{{ticket.title}}' }",
        ),
    ));
    let Forge { github, issue, project } = &forge;
    project.host_repositories(github, &["acme/api"]);
    github.repo("acme/api").open_as("ada", "Dark mode", &["go"]);
    issue.label("ada", "go");
    let long = "é".repeat(300);
    for title in [
        "../../x",
        "--force",
        "a..b.lock",
        "$(reboot) `id` 'q\"",
        "HEAD",
        "@{-1}",
        "日本語",
        " ",
        "a\u{1b}[31m\nb",
        &long,
    ] {
        github.repo("acme/web").open_as("ada", title, &["go"]);
    }
    project.write("agent", "record $HC_RUN_ID; hold; echo $HC_TICKET >work");
    project.run("sync").exits(0);
    eventually("all are at work", || project.ran().len() == 12 || project.states().contains(&"failed".to_owned()));
    project.write("go", "");
    project.settle("");
    assert_eq!(project.states(), ["succeeded"; 12], "{:?}", project.runs());
    for pull in github.repo("acme/web").pull_requests() {
        let issue = text(&pull["body"]).split_whitespace().nth(1).unwrap();
        assert_eq!(
            forge.remote(&format!("show {}:work", text(&pull["head"]["ref"]))),
            format!("github:acme/web{issue}")
        );
    }
    assert_eq!(github.repo("acme/api").pull_requests().len(), 1);
}

#[test]
fn it_goes_on_after_a_lock_a_rebase_another_branch_a_deleted_folder_and_a_rename() {
    let forge = Forge::new();
    forge.work(r#"echo a >a; touch "$(git rev-parse --git-dir)/index.lock"; false"#, "failed");
    forge.work(
        "git add .; git commit -qm A; GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -qi HEAD~; false",
        "failed",
    );
    forge.work("git switch -qc mine; echo b >b; git add .; git commit -qm B; false", "failed");
    forge.project.run("logs 3").says("a rebase or a merge was left half done");
    forge.work("echo c >c; git add .; git commit -qm C; false", "failed");
    std::fs::remove_dir_all(forge.folder()).unwrap();
    forge.work("echo d >d", "succeeded");

    forge.github.repo("acme/web").rename("acme/site");
    forge.project.shell("mv remotes/acme/web.git remotes/acme/site.git").exits(0);
    forge.project.settle("");
    forge.project.write("agent", "echo e >e");
    forge.project.run("run go site#1 --wait").exits(0);
    let files = forge.project.shell("git -C remotes/acme/site.git ls-tree --name-only hardcopy/issue-1").stdout;
    assert_eq!((files.as_str(), forge.states().len()), ("README.md\na\nb\nc\nd\ne\n", 1));
}

#[test]
fn it_takes_up_what_a_person_pushed_and_another_machine_starts_from_there() {
    let forge = Forge::new();
    forge.work("echo a >a", "succeeded");
    forge.person("git switch -q hardcopy/issue-1; echo b >b; git add .; git commit -qm B; git push -q");
    let meanwhile = "(cd \"$PROJECT/person\"; echo d >d; git add .; git commit -qm D; git push -q)";
    forge.work(&format!("cp b c; {meanwhile}"), "succeeded");
    std::fs::remove_dir_all(forge.project.path(".hardcopy/workspaces")).unwrap();
    forge.work("cat a c d >e", "succeeded");
    assert_eq!(forge.remote("show hardcopy/issue-1:e"), "a\nb\nd");
}

#[test]
fn a_conflict_discards_nothing_and_says_what_to_do() {
    let forge = Forge::new();
    forge.work("echo a >a", "succeeded");
    forge.work("echo ours >a; false", "failed");
    forge.person("git switch -q hardcopy/issue-1; echo theirs >a; git commit -qam B; git push -q");
    assert_has(&forge.work(EDIT, "failed")["reason"], "run `git merge origin/hardcopy/issue-1` in");
    assert_eq!(forge.remote("show hardcopy/issue-1:a"), "theirs");
    assert_eq!(forge.project.read(&format!("{}/a", forge.folder())), "ours\n");
}

#[test]
fn after_a_merge_new_work_starts_from_the_base() {
    let forge = Forge::new();
    forge.work("echo a >a", "succeeded");
    forge.person(
        "git merge -q --squash origin/hardcopy/issue-1; echo b >b; git add .; git commit -qm Squash; git push -q",
    );
    forge.github.repo("acme/web").issue(2).merge();
    assert_has(&forge.work("cp b c", "succeeded")["pull_request"], "/pull/3");
    assert_eq!(forge.remote("rev-parse hardcopy/issue-1-2~"), forge.remote("rev-parse main"));
}

#[test]
fn someone_elses_pull_request_gets_a_push_and_a_forks_never_does() {
    let forge = Forge::with(&format!("  - {{ name: go, {IMPLEMENT} }}"));
    forge.person(
        "echo a >a; git add .; git commit -qm A; git push -q origin HEAD:refs/heads/patch HEAD:refs/pull/3/head",
    );
    forge.github.repo("acme/web").open_pull_request_from("patch", false, "Mine");
    forge.github.repo("acme/web").open_pull_request_from("patch", true, "From a fork");
    forge.project.settle("");
    forge.project.write("agent", "cp a b-$HC_RUN_ID");
    forge.project.run("run go web#2 --wait").exits(0);
    forge.project.run("run go web#3 --wait").exits(1).says("hardcopy never pushes to such a one");
    assert_eq!(forge.remote("ls-tree --name-only patch"), "README.md\na\nb-1");
    assert_eq!(
        (forge.remote("branch"), forge.github.repo("acme/web").pull_requests().len()),
        ("* main\n  patch".to_owned(), 2)
    );
}

#[test]
fn a_push_that_changes_a_protected_file_fails() {
    for file in [".github/workflows/ci.yml", "hardcopy.yaml"] {
        let forge = Forge::new();
        let run =
            forge.work(&format!("mkdir -p .github/workflows; echo x >{file}; git add .; git commit -qm X"), "failed");
        assert_has(&run["reason"], &format!("{file}, which `protect` covers"));
        assert_eq!(forge.remote("branch"), "* main");
    }
}

#[test]
fn nothing_that_the_agent_set_runs_or_counts_and_it_has_no_token() {
    let Forge { github, issue, project } = Forge::new();
    let forge = Forge { github, issue, project: project.env("COPY", TOKEN).env("GH_TOKEN", TOKEN) };
    let traps = r#"env >"$PROJECT/env"
        git init -q --bare "$PROJECT/elsewhere.git"
        hooks=$(git rev-parse --git-common-dir)/hooks; mkdir -p "$hooks"
        for hook in pre-commit post-commit pre-push post-checkout reference-transaction post-index-change; do
            printf '#!/bin/sh\nrecord hook\n' >"$hooks/$hook"; chmod +x "$hooks/$hook"
        done
        echo '* filter=trap diff=trap merge=trap' >.gitattributes
        git config extensions.worktreeConfig true
        for scope in --local --worktree; do
            for key in filter.trap.clean filter.trap.smudge diff.trap.command core.fsmonitor credential.helper core.sshCommand gpg.program; do
                git config $scope $key 'record config'
            done
            git config $scope commit.gpgSign true
            git config $scope remote.origin.pushurl "$PROJECT/elsewhere.git"
            git config $scope "url.$PROJECT/elsewhere.git.pushInsteadOf" "$GITHUB_API_URL/acme/web.git"
        done
        echo "gitdir: $PROJECT/elsewhere.git" >.git"#;
    forge.work(traps, "succeeded");
    forge.person("git switch -q hardcopy/issue-1; echo b >b; git add .; git commit -qm B; git push -q");
    forge.work("cp b c", "succeeded");
    assert_eq!((forge.project.ran(), forge.remote("show hardcopy/issue-1:c")), (vec![], "b".to_owned()));
    assert_eq!(forge.project.shell("git -C elsewhere.git branch").exits(0).stdout, "");
    assert!(forge.project.read("env").contains("HC_TICKET="));
    forge.project.shell(&format!("grep -r {TOKEN} env .hardcopy")).exits(1);
}

#[test]
fn setup_runs_until_it_has_succeeded_and_its_failure_is_the_runs() {
    let hook = label_hook("go", &format!("{IMPLEMENT}, on_failure: 'record failed'"));
    let forge = Forge::with(&format!("{hook}workspace: {{ setup: 'record setup; test $HC_RUN_ID != 1' }}"));
    assert_has(&forge.work(EDIT, "failed")["error"], "`setup` failed: exit code 1");
    forge.work(EDIT, "succeeded");
    forge.work(EDIT, "succeeded");
    assert_eq!(forge.project.ran(), ["setup", "failed", "setup"]);
}

#[test]
fn a_follow_up_with_no_workspace_runs_in_an_empty_folder() {
    let keys = "workspace: { repository: missing }, run: 'true', on_failure: 'record \"[$(ls)]\"'";
    let forge = Forge::with(&label_hook("go", keys));
    assert_has(&forge.work("", "failed")["reason"], "workspace: git fetch failed");
    assert_eq!(forge.project.ran(), ["[]"]);
}

#[test]
fn a_ticket_of_any_source_gets_a_workspace_of_a_named_repository() {
    let project = with_job(
        "workspace: { repository: remotes/acme/web.git }\nrun: record $(ls) {{workspace.base}} $(git branch --show-current)",
    );
    project.host_repositories(&GitHub::start(), &["acme/web"]);
    assert!(project.settle("")[0].starts_with("README.md main hardcopy/items-1-"));
}

#[test]
fn only_what_is_safe_to_remove_is_removed() {
    let forge = Forge::new();
    let Forge { github, issue, project } = &forge;
    forge.work(EDIT, "succeeded");
    project.run("workspaces").exits(0).says("hardcopy/issue-1  open").says("kB");
    project.run("workspaces prune").exits(0);
    let other = github.repo("acme/web").open_as("ada", "Unfinished", &["go"]);
    project.write("agent", "echo a >a; false");
    project.settle("");
    issue.close("ada");
    other.close("ada");
    project.settle("");
    assert_eq!(forge.states(), ["closed", "unpushed"]);

    let folder = forge.folder();
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replacen("workspace: {", "workspace: { keep: 0,", 1));
    project.settle("");
    assert!(!project.path(&folder).exists());
    assert_eq!(project.json("workspaces prune --all")[0]["unpushed"], "changes to a");
    project.run("workspaces").exits(0).says("github:acme/web#3 is kept for changes to a.");
    std::fs::remove_file(format!("{}/a", forge.folder())).unwrap();
    project.run("workspaces prune").exits(0).says("removed");
    assert_eq!(forge.states(), NOTHING);
    assert_eq!(project.shell("find .hardcopy/workspaces -name 'issue-*' -not -path '*/refs/*'").stdout, "");
}

#[test]
fn a_merge_that_the_agent_left_uncommitted_is_concluded_and_half_done_work_is_refused() {
    let forge = Forge::new();
    forge.work("echo ours >a", "succeeded");
    forge.person("echo theirs >a; git add .; git commit -qm A; git push -q");
    forge.work("git merge origin/main || true; echo both >a; git add a; echo b >b", "succeeded");
    assert_eq!(forge.remote("show hardcopy/issue-1:a hardcopy/issue-1:b"), "both\nb");
    forge.remote("merge-base --is-ancestor main hardcopy/issue-1");
    assert_has(
        &forge.work("git init -q app; echo c >app/c; echo d >d", "failed")["reason"],
        "a repository of its own in app/",
    );
}

#[test]
fn what_a_person_took_out_of_the_branch_stays_out() {
    for leftover in ["true", "echo left >left"] {
        let forge = Forge::new();
        forge.work("echo a >a; git add .; git commit -qm A; echo key >leak", "succeeded");
        forge.work(&format!("{leftover}; false"), "failed");
        forge.person("git push -qf origin origin/hardcopy/issue-1~:refs/heads/hardcopy/issue-1");
        forge.work("echo b >b", "succeeded");
        assert_eq!(forge.remote("log --format=%s hardcopy/issue-1 -- leak"), "");
        assert_eq!(forge.remote("ls-tree hardcopy/issue-1").contains("left"), leftover != "true");
    }
}

#[test]
fn an_agent_that_amends_a_pushed_commit_needs_no_force() {
    let forge = Forge::new();
    forge.work("echo first >a", "succeeded");
    let pushed = forge.remote("rev-parse hardcopy/issue-1");
    forge.work("echo second >a; git commit -qa --amend -m A", "succeeded");
    forge.remote(&format!("merge-base --is-ancestor {pushed} hardcopy/issue-1"));
    assert_eq!(forge.remote("show hardcopy/issue-1:a"), "second");
}

#[test]
fn a_merge_during_a_run_moves_its_work_to_a_new_branch() {
    let forge = Forge::new();
    forge.work("echo a >a", "succeeded");
    forge.project.write("agent", "echo b >>a; record; hold");
    forge.project.run("run go web#1").exits(0);
    eventually("it is at work", || forge.project.ran().len() == 1);
    forge.person("git merge -q --squash origin/hardcopy/issue-1; git commit -qm Squash; git push -q origin main :hardcopy/issue-1");
    forge.github.repo("acme/web").issue(2).merge();
    forge.project.write("go", "");
    assert_has(&forge.project.reaches(2, "succeeded")["pull_request"], "/pull/3");
    assert_eq!(forge.remote("rev-parse hardcopy/issue-1-2~"), forge.remote("rev-parse main"));
}

#[test]
fn hooks_with_different_bases_keep_their_own_pull_requests() {
    let forge = Forge::with(&format!(
        "{}  - {{ name: back, extends: go, workspace: {{ base: release }} }}",
        label_hook("go", IMPLEMENT)
    ));
    forge.remote("branch release");
    for hook in ["back", "go", "back", "go"] {
        forge.project.write("agent", "echo $HC_HOOK >>work");
        forge.project.run(&format!("run {hook} web#1 --wait")).exits(0);
    }
    let pulls = forge.github.repo("acme/web").pull_requests();
    let work = |pull: &serde_json::Value| {
        format!(
            "{}: {}",
            text(&pull["base"]["ref"]),
            forge.remote(&format!("show {}:work", text(&pull["head"]["ref"])))
        )
    };
    assert_eq!(pulls.iter().map(work).collect::<Vec<_>>(), ["release: back\nback", "main: go\ngo"]);
}

#[test]
fn an_excluded_file_is_not_pushed_and_neither_is_a_pointer_to_nothing() {
    let forge = Forge::new();
    forge.work(r#"info=$(git rev-parse --git-path info); mkdir -p "$info"; echo .env >"$info/exclude"; echo key >.env; echo a >a"#, "succeeded");
    assert_eq!(forge.remote("ls-tree --name-only hardcopy/issue-1"), "README.md\na");
    assert_has(
        &forge.work(r"echo '*.bin filter=lfs' >.gitattributes; printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%064d\nsize 1\n' 1 >x.bin", "failed")["reason"],
        "Git LFS",
    );
}

#[test]
fn a_pull_request_from_the_default_branch_is_not_pushed_to() {
    let forge = Forge::with(&format!("  - {{ name: go, {IMPLEMENT} }}"));
    forge.remote("update-ref refs/pull/2/head main");
    forge.github.repo("acme/web").open_pull_request_from("main", false, "Release");
    forge.project.settle("");
    forge.project.run("run go web#2 --wait").exits(1).says("hardcopy never pushes to such a one");
}
