//! What the pushed commits hold and say, and in whose name.

use super::{EDIT, Forge, IMPLEMENT};
use crate::support::*;

const BRANCH: &str = "main..hardcopy/issue-1";

#[test]
fn a_run_in_which_only_setup_changes_files_has_changed_nothing() {
    let setup = "workspace: { setup: 'ln -s /tmp node_modules; echo more >>README.md; test $HC_RUN_ID != 1' }";
    let forge = Forge::with(&(label_hook("go", IMPLEMENT) + setup));
    forge.work("true", "failed");
    assert_has(&forge.work("git add -A; git commit -qm All", "failed")["reason"], "the run has changed nothing");
    forge.project.run("logs 2").says("left out, since the agent has not changed them: README.md, node_modules");
    assert_eq!((forge.remote("branch"), forge.states()), ("* main".to_owned(), vec!["open".to_owned()]));
}

#[test]
fn a_secret_is_refused_by_the_name_of_its_variable() {
    let Forge { github, issue, project } = Forge::new();
    let forge = Forge { github, issue, project: project.env("MY_API_KEY", "sk-hush-hush") };
    let run = forge.work("echo KEY=sk-hush-hush >.env; echo 1 >a", "failed");
    assert_has(&run["reason"], "nothing was pushed, since .env holds the value of MY_API_KEY");
    forge.work("rm .env; git add .; git commit -qm \"Use sk-hush-hush\"", "succeeded");
    assert_eq!(forge.remote(&format!("log --name-only --format=%s {BRANCH}")), "Use ***\n\na");
}

#[test]
fn a_key_raises_each_limit() {
    let forge = Forge::with(&(label_hook("go", IMPLEMENT) + "workspace: { max_push_files: 2 }"));
    assert_has(
        &forge.work("truncate -s 500M dump", "failed")["reason"],
        "`max_push_size` is 100.0 MB: dump (524.3 MB)",
    );
    assert_has(&forge.work("rm dump; touch a b c", "failed")["reason"], "`max_push_files` is 2");
    let edit = |old, new| forge.project.write("hardcopy.yaml", forge.project.read("hardcopy.yaml").replace(old, new));
    edit("max_push_files: 2", "max_push_files: 3, max_push_size: much");
    forge.project.run("check").exits(2).says("is no size");
    edit("much", "1 kb");
    assert_has(&forge.work("seq 1000 >a", "failed")["reason"], "`max_push_size` is 1.0 kB");
    edit("1 kb", "1GiB");
    forge.work("true", "succeeded");
}

#[test]
fn a_message_gives_no_order_except_to_close_its_own_issue() {
    let forge = Forge::new();
    let message = "Fixes #1\n\nThis does not fix #7, closes #1, #8 or resolves other/repo#1. Ask @ada. [skip ci]\n\nskip-checks: true";
    forge.work(&format!("{EDIT}; git add .; git commit -qm '{message}'"), "succeeded");
    assert_eq!(
        forge.remote(&format!("log --format=%B {BRANCH}")).replace('\u{200b}', "|"),
        "Fixes #1\n\nThis does not f|ix #7, c|loses #1, #8 or r|esolves other/repo#1. Ask @|ada. [|skip ci]\n\ns|kip-checks: true"
    );
}

#[test]
fn each_commit_of_leftovers_says_what_its_run_did() {
    let forge = Forge::new();
    forge.work("echo 1 >a; hardcopy report --summary 'Add a switch. It is off at first.'", "succeeded");
    forge.work("echo 2 >a; hardcopy report --summary '## Summary\n\nRenamed it:\n- here'", "succeeded");
    forge.work("echo 3 >a; echo 3 >b", "succeeded");
    assert_eq!(forge.remote(&format!("log --reverse --format=%s {BRANCH}")), "Add a switch\nRenamed it\nChange a, b");
    assert_eq!(forge.remote("log -1 --format=%b hardcopy/issue-1~2"), "It is off at first.\n\nHardcopy-Run: go 1");
}

#[test]
fn commits_are_in_the_name_of_the_tokens_account_unless_that_is_yours() {
    let forge = Forge::new();
    let names_as = |user: &str| {
        forge
            .project
            .shell(&format!("git config --global user.name {user}; git config --global user.email me@example.com"))
            .exits(0);
        forge.work(&format!("{EDIT}; git add .; git commit -qm Own; {EDIT}"), "succeeded");
        forge.remote("log -2 --format='%an <%ae>%n%cn <%ce>' hardcopy/issue-1 | sort -u")
    };
    let account = names_as("Grace");
    let (login, address) = account.split_once(' ').unwrap();
    assert!(address.ends_with(&format!("+{login}@users.noreply.127.0.0.1>")), "{account}");
    assert_eq!(names_as(login), format!("{login} <me@example.com>"));
}

#[test]
fn every_pushed_commit_is_signed_with_a_key_that_the_agent_never_needs() {
    let forge = Forge::new();
    let configure = r#"set -e; ssh-keygen -q -t ed25519 -N '' -f key; echo "* $(cat key.pub)" >signers
        for setting in commit.gpgSign=yes gpg.format=ssh "user.signingKey=$PWD/key" "gpg.ssh.allowedSignersFile=$PWD/signers" \
            user.name=Grace user.email=grace@example.com; do git config --global "${setting%%=*}" "${setting#*=}"; done"#;
    forge.project.shell(configure).exits(0);
    let agent = format!(r#"mv "$PROJECT/key" "$PROJECT/away"; {EDIT}; git add .; git commit -qm Own; {EDIT}"#);
    assert_has(&forge.work(&agent, "failed")["reason"], "your git config has `commit.gpgSign`");
    forge.project.shell("mv away key").exits(0);
    forge.work("true", "succeeded");
    let pushed = forge.remote("rev-parse hardcopy/issue-1");

    forge.work("echo 1 >ours; git add .; git commit -qm Ours; false", "failed");
    forge.person("git switch -q hardcopy/issue-1; git commit -qm Theirs --allow-empty --no-gpg-sign; git push -q");
    forge.work("true", "succeeded");
    forge.remote(&format!("merge-base --is-ancestor {pushed} hardcopy/issue-1"));
    assert_eq!(forge.remote(&format!("log --format='%G? %cn' {BRANCH} | sort | uniq -c | xargs")), "4 G Grace 1 N Ada");
    assert_eq!(forge.states(), ["open"]);
}
