//! Ordinary repositories and people who act at the wrong moment, with the config that `init` writes. A script is the agent.

use hc_testkit::{Project, eventually, needed, wait_for};
use serde_json::{Value, json};

use super::{Gitea, call, token_of, user};
use crate::support::*;

struct Team {
    gitea: Gitea,
    project: Project,
    bot: String,
}

impl Team {
    /// The repository is private, has issue 1, and is written to by a bot's account.
    fn new() -> Self {
        let (mut gitea, project) = Gitea::new();
        gitea.call("PATCH", "", json!({ "private": true }));
        gitea.open("Greet the world");
        let bot = user("bot", &gitea.org);
        let teams = call("GET", &format!("/orgs/{}/teams", gitea.org), json!({}));
        call("PUT", &format!("/teams/{}/members/{bot}", teams[0]["id"]), json!({}));
        let project = project.env("GITEA_TOKEN", &token_of(&bot, &["all"])).env("ORG", &gitea.org);
        let clone = r#"set -e; mkdir -p home; git config --global user.name Grace; git config --global user.email grace@example.com
            git init -q; git remote add origin "$GITEA_URL/$ORG/web.git"; "$HARDCOPY" init --agent claude; rm -rf .git"#;
        project.shell(clone).exits(0);
        let config = project.read("hardcopy.yaml");
        let agent = config.lines().find(|line| line.contains("hardcopy agent run")).expect("an agent's step");
        project.config(&config.replace(agent, r#"      - run: sh -e "$PROJECT/agent""#));
        project.settle("");
        Self { gitea, project, bot }
    }

    /// Runs a script in a person's clone. `$SERVER` is the organisation's URL with their login.
    #[track_caller]
    fn person(&self, script: &str) -> String {
        let login = format!("://ada:{}@", needed("HC_TEST_GITEA_TOKEN"));
        let server = format!("{}/{}", needed("HC_TEST_GITEA").replace("://", &login), self.gitea.org);
        let clone = format!("set -e; SERVER={server}; rm -rf person; git clone -q $SERVER/web.git person; cd person");
        self.project.shell(&format!("{clone}; {script}")).exits(0).stdout.trim().to_owned()
    }

    /// Returns the first run, which opens pull request 2.
    #[track_caller]
    fn implement(&self, agent: &str) -> Value {
        self.project.write("agent", agent);
        self.gitea.call("POST", "/issues/1/labels", json!({ "labels": ["implement"] }));
        self.project.settle("");
        self.project.reaches(1, "succeeded")
    }

    /// Gitea takes a moment to notice a push.
    fn head(&self) -> String {
        let pull = || self.gitea.call("GET", "/pulls/2", json!({}));
        let branch = self.gitea.call("GET", &format!("/branches/{}", text(&pull()["head"]["ref"])), json!({}));
        wait_for("the pull request has its branch's commit", || {
            (pull()["head"]["sha"] == branch["commit"]["id"]).then(|| text(&branch["commit"]["id"]).to_owned())
        })
    }

    fn fail_check(&self, name: &str) {
        self.gitea.call("POST", &format!("/statuses/{}", self.head()), json!({ "context": name, "state": "failure" }));
    }

    fn ask_for_changes(&self) {
        let review = json!({ "event": "REQUEST_CHANGES", "body": "More", "commit_id": self.head() });
        self.gitea.call("POST", "/pulls/2/reviews", review);
    }

    fn close_pull_request(&self) {
        self.gitea.call("PATCH", "/pulls/2", json!({ "state": "closed" }));
    }

    fn sync_until(&self, runs: usize) {
        eventually("the runs have been queued", || {
            self.project.run("sync").exits(0);
            self.project.runs().len() >= runs
        });
    }

    fn pull_requests(&self) -> usize {
        self.gitea.list("/pulls?state=all").len()
    }
}

#[test]
#[ignore = "needs Gitea and git-lfs"]
fn private_submodules_and_large_files_are_checked_out_and_pushed_in_the_bots_name() {
    let team = Team::new();
    let org = &team.gitea.org;
    for name in ["near", "ssh"] {
        call("POST", &format!("/orgs/{org}/repos"), json!({ "name": name, "auto_init": true, "private": true }));
    }
    team.person(
        "git submodule -q add ../near.git; git submodule -q add ../ssh.git
        git config -f .gitmodules submodule.ssh.url git@127.0.0.1:$ORG/ssh.git
        git lfs install --local; git lfs track '*.bin'; echo one >a.bin; git add .; git commit -qm Add; git push -q",
    );
    team.implement(
        "record $(cat a.bin near/README.md ssh/README.md); echo two >a.bin; git commit -qam Two; echo new >b.bin",
    );
    assert_eq!(team.project.ran(), ["one # near # ssh"]);
    let look = "git lfs install --local >/dev/null; git switch -q hardcopy/issue-1; git lfs pull; cat a.bin b.bin
        git cat-file -s HEAD:b.bin; git diff --name-only origin/main; git log --format=%an origin/main..";
    assert_eq!(team.person(look), format!("two\nnew\n126\na.bin\nb.bin\n{0}\n{0}", team.bot));
    team.project.shell("grep -r $GITEA_TOKEN .hardcopy").exits(1);
}

#[test]
#[ignore = "needs Gitea"]
fn a_branch_in_the_way_and_a_renamed_base_stop_no_run() {
    let team = Team::new();
    team.person("git push -q origin HEAD:refs/heads/hardcopy");
    team.implement("echo $HC_HOOK >>work");
    team.gitea.call("PATCH", "/branches/main", json!({ "name": "trunk" }));
    team.ask_for_changes();
    team.sync_until(2);
    team.project.reaches(2, "succeeded");
    assert_eq!(
        team.person("git branch --show-current; git show origin/hardcopy-issue-1:work"),
        "trunk\nimplement\nrespond"
    );
}

#[test]
#[ignore = "needs Gitea"]
fn a_rejection_stands_whenever_it_comes_until_a_new_start() {
    let team = Team::new();
    let Team { gitea, project, .. } = &team;
    let reopen = || gitea.call("PATCH", "/pulls/2", json!({ "state": "open" }));
    let is_rejected = |run| assert_has(&project.reaches(run, "cancelled")["reason"], "was closed without being merged");
    team.implement("echo 1 >work");
    project.write("agent", "record $HC_RUN_ID; hold; echo $HC_RUN_ID >work");

    project.run("pause respond").exits(0);
    team.ask_for_changes();
    team.sync_until(2);
    team.close_pull_request();
    project.run("resume respond").exits(0);
    is_rejected(2);
    eventually("the ticket says so", || {
        json!(gitea.list("/issues/1/comments")).to_string().contains("was closed without")
    });

    reopen();
    team.ask_for_changes();
    team.sync_until(3);
    eventually("it is at work", || project.ran() == ["3"]);
    team.close_pull_request();
    project.run("sync").exits(0);
    is_rejected(3);

    reopen();
    project.run("run implement web#1").exits(0);
    eventually("it is at work", || project.ran() == ["3", "4"]);
    team.close_pull_request();
    project.write("go", "");
    is_rejected(4);
    assert_eq!((team.pull_requests(), team.person("git show origin/hardcopy/issue-1:work")), (1, "1".to_owned()));

    project.run("run implement web#1 --wait").exits(0);
    assert_eq!(team.pull_requests(), 2);
}

#[test]
#[ignore = "needs Gitea"]
fn a_run_for_an_old_head_is_dropped_and_a_later_failure_of_the_same_head_is_told() {
    let team = Team::new();
    let project = &team.project;
    team.implement("echo 1 >work");
    project.write("agent", r"record $HC_RUN_ID $(grep -o 'lint\|mypy\|docs' | sort -u)");
    project.run("pause fix-checks").exits(0);
    team.fail_check("lint");
    team.sync_until(2);
    team.person("git switch -q hardcopy/issue-1; git commit -qm Mend --allow-empty; git push -q");
    project.run("resume fix-checks").exits(0);
    assert_has(&project.reaches(2, "cancelled")["reason"], "the pull request has a newer head");

    // The `limit` is three, and the dropped run is none of them.
    for (run, check) in [(3, "lint"), (4, "mypy"), (5, "docs")] {
        team.fail_check(check);
        team.sync_until(run);
        project.reaches(run, "unchanged");
    }
    project.settle("");
    assert_eq!(
        (project.ran(), project.runs().len()),
        (vec!["3 lint".into(), "4 lint mypy".into(), "5 docs lint mypy".into()], 5)
    );
}

#[test]
#[ignore = "needs Gitea"]
fn an_empty_repository_gets_a_clear_answer_before_any_agent_runs() {
    let team = Team::new();
    let org = &team.gitea.org;
    call("POST", &format!("/orgs/{org}/repos"), json!({ "name": "empty" }));
    let label = call("POST", &format!("/repos/{org}/empty/labels"), json!({ "name": "implement", "color": "#cccccc" }));
    call("POST", &format!("/repos/{org}/empty/issues"), json!({ "title": "Begin", "labels": [label["id"]] }));
    team.project.write("hardcopy.yaml", team.project.read("hardcopy.yaml").replace("/web]", "/empty]"));
    team.project.settle("");
    team.project.run("run implement empty#1 --wait").exits(1).says("the repository is empty; push a first commit");
}
