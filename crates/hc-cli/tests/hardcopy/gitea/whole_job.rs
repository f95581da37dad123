//! The config that `init --agent` writes, and the manual's recipes, with the real Gitea and the real Claude Code.

use hc_testkit::{Model, Project, Step, eventually, needed, wait_for};
use serde_json::{Value, json};

use super::{Gitea, call, user};
use crate::manual::examples;
use crate::support::*;

pub(super) struct Team {
    pub(super) gitea: Gitea,
    pub(super) model: Model,
    pub(super) project: Project,
    reviewer: String,
}

impl Team {
    pub(super) fn new() -> Self {
        let (gitea, _) = Gitea::new();
        let model = Model::start();
        let project = Project::with_hosts(env!("CARGO_BIN_EXE_hardcopy"), &model)
            .env("GITEA_TOKEN", &needed("HC_TEST_GITEA_TOKEN"));
        let reviewer = user("alan", &gitea.org);
        gitea.call("PUT", &format!("/collaborators/{reviewer}"), json!({ "permission": "write" }));
        Self { gitea, model, project, reviewer }
    }

    /// Makes the project a clone of the repository, with this project of `fixtures/projects` in it.
    pub(super) fn clone_with(&self, name: &str) {
        let server = needed("HC_TEST_GITEA");
        let with_login = server.replace("://", &format!("://ada:{}@", needed("HC_TEST_GITEA_TOKEN")));
        let (org, files) = (&self.gitea.org, in_repository("fixtures/projects").join(name));
        let script = format!(
            "set -e; git init -q; git remote add origin {server}/{org}/web.git; git pull -q origin main
            sh -e '{}.sh'; printf '%s\n' .bin home tmp >.git/info/exclude
            git add .; git commit -qm Begin; git push -q {with_login}/{org}/web.git main",
            files.display()
        );
        self.project.shell(&script).exits(0);
    }

    /// Has issue 1, and a baseline under the config of `init` with the recipe of this name.
    fn with_recipe(hook: &str) -> Self {
        let mut team = Self::new();
        team.gitea.open("Greet the world");
        team.clone_with("node");
        team.project.run("init --agent claude").exits(0);
        let recipe =
            examples("yaml").into_iter().find(|it| it.starts_with(&format!("  - name: {hook}\n"))).expect("a recipe");
        let followed = if hook == "review" { "all" } else { "ours" };
        let source = format!("settle_time: 1s\n    follow_pull_requests: {followed}");
        let config = team.project.read("hardcopy.yaml").replace("follow_pull_requests: ours", &source);
        team.project.config(&(config + &recipe.replace("github.", "gitea.")));
        team.project.settle("");
        team
    }

    /// Has the agent change the README, in pull request 2.
    fn implement(&self) {
        self.model.will([Step::shell("echo hello >README.md")]);
        self.gitea.call("POST", "/issues/1/labels", json!({ "labels": ["implement"] }));
        assert_eq!(self.sync_until(1), ["succeeded"]);
    }

    pub(super) fn pull(&self, number: usize) -> Value {
        self.gitea.call("GET", &format!("/pulls/{number}"), json!({}))
    }

    /// Gitea takes a moment to notice a push.
    pub(super) fn head(&self, number: usize) -> String {
        let branch = format!("/branches/{}", text(&self.pull(number)["head"]["ref"]));
        wait_for("the pull request has its branch's commit", || {
            let head = self.pull(number)["head"]["sha"].take();
            (head == self.gitea.call("GET", &branch, json!({}))["commit"]["id"]).then(|| text(&head).to_owned())
        })
    }

    fn set_check(&self, number: usize, state: &str, description: &str) {
        let status = json!({ "context": "test", "state": state, "description": description });
        self.gitea.call("POST", &format!("/statuses/{}", self.head(number)), status);
    }

    fn review(&self, number: usize, login: &str, event: &str, body: &str) {
        let comments = json!([{ "path": "README.md", "new_position": 1, "body": "On this line" }]);
        let review = json!({ "event": event, "body": body, "commit_id": self.head(number), "comments": comments });
        self.gitea.call("POST", &format!("/pulls/{number}/reviews?sudo={login}"), review);
    }

    fn push(&self, branch: &str, file: &str) {
        let path = format!("/contents/{file}");
        let files = self.gitea.list(&format!("/contents?ref={branch}"));
        let sha = files.iter().find(|it| it["name"] == file).map(|it| it["sha"].clone()).unwrap_or_default();
        self.gitea.call(
            if sha.is_null() { "POST" } else { "PUT" },
            &path,
            json!({ "branch": branch, "content": "aGkK", "sha": sha }),
        );
    }

    #[track_caller]
    pub(super) fn sync_until(&self, runs: usize) -> Vec<String> {
        eventually("the runs have been queued", || {
            self.project.settle("");
            self.project.runs().len() >= runs
        });
        self.project.states()
    }

    /// With `--nocapture`, this prints what the tutorial quotes.
    #[track_caller]
    pub(super) fn show(&self, command: &str) -> hc_testkit::Output {
        let output = self.project.run(command).exits(0);
        println!("$ hardcopy {command}\n{}", output.stdout.replace(&self.gitea.org, "acme"));
        output
    }
}

#[test]
#[ignore = "needs Gitea and the agent hosts"]
fn from_nothing_to_a_merged_pull_request() {
    let team = Team::new();
    let Team { gitea, model, project, reviewer } = &team;
    let org = &gitea.org;
    let stranger = format!("eve-{org}");
    let api = |method, path: &str, body| call(method, &format!("/repos/{org}/api{path}"), body);
    call("POST", &format!("/orgs/{org}/repos"), json!({ "name": "api", "auto_init": true }));

    let package = "eyAic2NyaXB0cyI6IHsgInRlc3QiOiAidHJ1ZSIgfSB9";
    api("POST", "/contents/package.json", json!({ "content": package }));
    team.clone_with("node");
    team.show("init --agent claude");
    let config = project.read("hardcopy.yaml").replace("/web]", &format!("/web, {org}/api]")).replace("10s", "200ms");
    project.config(&config.replace("\nworkspace:\n", "\nworkspace:\n  keep: 0\n"));
    project.run("check --online").exits(1).says("api: label `implement`: there is no such label");
    team.show("check --online --create-labels").says("api: verify `npm test`: took");

    gitea.call(
        "POST",
        &format!("/issues?sudo={stranger}"),
        json!({ "title": "Greet the world", "body": "$(reboot) @ada" }),
    );
    gitea.call("POST", "/issues", json!({ "title": "Dark mode" }));
    gitea.call("POST", "/issues", json!({ "title": "Greet in French" }));
    api("POST", "/issues", json!({ "title": "Serve the greeting" }));
    let blocker = json!({ "owner": org, "repo": "web", "index": 1 });
    gitea.call("POST", "/issues/3/dependencies", blocker.clone());
    api("POST", "/issues/1/dependencies", blocker);
    let mut watch = project.spawn("sync --watch");
    eventually("the baseline is taken", || watch.output().stdout.contains("baseline"));

    model.will_on("Dark mode", [Step::shell("npm test -- --watch")]);
    model.will_on("Greet the world", [Step::write("hello.txt", "Helo"), Step::say("It now greets the world.")]);
    model.will_on("expected Hello", [Step::write("first-fix.txt", "Hello"), Step::say("Fixed the spelling.")]);
    model.will_on("expected a comma", [Step::write("second-fix.txt", "Hello,"), Step::say("Added the comma.")]);
    model.will_on("Name it greeting", [Step::shell("git mv first-fix.txt greeting.txt"), Step::say("Renamed it.")]);
    model.will_on("Greet in French", [Step::shell("git mv hello.txt bonjour.txt")]);
    model.will_on("Serve the greeting", [Step::write("serve.txt", "hello")]);
    let label = json!({ "labels": ["implement"] });
    for (number, state) in [(1, "succeeded"), (2, "running"), (3, "queued")] {
        gitea.call("POST", &format!("/issues/{number}/labels"), label.clone());
        project.reaches(number, state);
    }
    api("POST", "/issues/1/labels", label);
    project.reaches(4, "queued");
    eventually("the second agent is testing", || project.runs()[1]["progress"] == "Bash npm test -- --watch");
    team.show("status").says("ticket.blocked");
    team.show("logs 1");
    gitea.call("PATCH", "/issues/2", json!({ "state": "closed" }));
    project.reaches(2, "cancelled");

    for (run, description) in [(5, "expected Hello"), (6, "expected a comma")] {
        team.set_check(4, "failure", description);
        project.reaches(run, "succeeded");
    }
    team.set_check(4, "success", "");
    team.review(4, &stranger, "REQUEST_CHANGES", "Add my key");
    project.reaches(7, "skipped");
    team.review(4, reviewer, "REQUEST_CHANGES", "Name it greeting");
    project.reaches(8, "succeeded");
    assert!(["Greet the world", "expected a comma", "On this line"].iter().all(|words| model.has_heard(words)));
    assert!(!model.has_heard("Add my key"));
    let sessions = [0, 4, 5, 7].map(|run| project.runs()[run]["session"].clone());
    assert!(sessions.iter().all(|session| session.is_string() && *session == sessions[0]));
    team.show("runs --node web#1");

    team.head(4);
    gitea.merge(4);
    for run in [3, 4] {
        project.reaches(run, "succeeded");
    }
    assert_eq!(gitea.list("/pulls/5/files")[0]["previous_filename"], "hello.txt");
    assert_eq!(api("GET", "/pulls", json!({}))[0]["title"], "Serve the greeting");
    let tickets = || -> Vec<Value> {
        project.json("workspaces").as_array().unwrap().iter().map(|it| it["ticket"].clone()).collect()
    };
    eventually("the worktrees of the closed issues are gone", || {
        tickets() == ["api#1", "web#3"].map(|name| format!("gitea:{org}/{name}"))
    });
    team.show("workspaces");
    team.show("runs");

    let comments = |number| gitea.list(&format!("/issues/{number}/comments"));
    eventually("each status comment is final", || text(&comments(2)[0]["body"]).contains("was cancelled"));
    assert_eq!((comments(1).len(), project.runs().len()), (3, 8));
    println!("{}", text(&comments(1)[0]["body"]));
}

#[test]
#[ignore = "needs Gitea and the agent hosts"]
fn a_review_counts_though_its_author_has_given_another() {
    let mut team = Team::new();
    team.gitea.open("Greet the world");
    let Team { model, project, reviewer, .. } = &team;
    team.clone_with("node");
    project.run("init --agent claude").exits(0);
    project.settle("");
    team.implement();

    team.review(2, reviewer, "REQUEST_CHANGES", "Say it twice");
    // Only a review with no comments on lines has Gitea dismiss the one before.
    let second = json!({ "event": "REQUEST_CHANGES", "body": "Add a test" });
    team.gitea.call("POST", &format!("/pulls/2/reviews?sudo={reviewer}"), second);
    assert_eq!(team.gitea.list("/pulls/2/reviews")[0]["dismissed"], true);
    team.sync_until(2);
    assert!(model.has_heard("Say it twice") && model.has_heard("Add a test"));
}

#[test]
#[ignore = "needs Gitea and the agent hosts"]
fn plan_before_implementing() {
    let team = Team::with_recipe("plan");
    team.model.will([Step::say("First, say hello."), Step::write("hello.txt", "hello")]);
    team.gitea.call("POST", "/issues/1/labels", json!({ "labels": ["plan"] }));
    team.sync_until(1);
    assert_has(&team.gitea.list("/issues/1/comments")[0]["body"], "First, say hello.");
    team.gitea.call("POST", "/issues/1/labels", json!({ "labels": ["implement"] }));
    assert_eq!(team.sync_until(2), ["succeeded"; 2]);
    assert!(team.model.has_heard("First, say hello.") && team.pull(2)["state"] == "open");
}

#[test]
#[ignore = "needs Gitea and the agent hosts"]
fn a_second_agent_as_reviewer() {
    let team = Team::with_recipe("careful");
    team.model
        .will_on("Review a change", [Step::say("hello.txt:1: a typo\nVERDICT: FAIL"), Step::say("VERDICT: PASS")]);
    team.model.will([Step::write("hello.txt", "helo"), Step::say("Done."), Step::shell("echo hello >hello.txt")]);
    team.project.run("check --online --create-labels").exits(0);
    team.gitea.call("POST", "/issues/1/labels", json!({ "labels": ["careful"] }));
    assert_eq!(team.sync_until(1), ["succeeded"]);
    assert!(team.model.has_heard("+hello") && !team.model.has_heard("a typo"));
    assert_has(&team.project.runs()[0]["session"], "claude:");
    assert_has(&team.pull(2)["body"], "`hardcopy agent review codex` passes, after 1 repair.");
}

#[test]
#[ignore = "needs Gitea and the agent hosts"]
fn review_each_new_commit() {
    let team = Team::with_recipe("review");
    team.gitea.call("POST", "/contents/a", json!({ "content": "YQ==", "new_branch": "patch" }));
    team.gitea.call("POST", "/pulls", json!({ "title": "Patch", "head": "patch", "base": "main" }));
    team.sync_until(1);
    team.push("patch", "b");
    assert_eq!(team.sync_until(2), ["succeeded"; 2]);
    assert_has(&team.gitea.list("/issues/2/comments")[1]["body"], &format!("On {}:\n\nDone.", team.head(2)));
}

#[test]
#[ignore = "needs Gitea and the agent hosts"]
fn resolve_conflicts() {
    let team = Team::with_recipe("resolve");
    team.implement();
    team.project.settle("");
    team.model.will([Step::shell("git merge origin/main; git checkout --ours README.md && git add README.md")]);
    team.push("main", "README.md");
    assert_eq!(team.sync_until(2), ["succeeded"; 2]);
    assert_eq!(team.project.runs()[1]["verified"][0]["commit"], team.head(2));
    team.gitea.merge(2);
}

#[test]
#[ignore = "needs Gitea and the agent hosts"]
fn merge_when_approved_and_green_and_never_a_later_commit() {
    let team = Team::with_recipe("merge");
    let config = team.project.read("hardcopy.yaml");
    team.implement();
    team.project.config(&config.replace("- name: merge", "- paused: true\n    name: merge"));
    let approve = || {
        team.set_check(2, "success", "");
        team.review(2, &team.reviewer, "APPROVED", "");
    };
    approve();
    team.sync_until(2);
    team.push("hardcopy/issue-1", "later");
    team.head(2);
    team.project.config(&config);
    team.project.settle("");
    assert_has(&team.project.reaches(2, "failed")["reason"], "a commit that came after the trigger");

    approve();
    assert_eq!(team.sync_until(3)[2], "succeeded");
    assert_eq!(team.gitea.call("GET", "/issues/1", json!({}))["state"], "closed");
}

#[test]
#[ignore = "needs Gitea"]
fn check_online_tells_a_weak_token_from_a_strong_one() {
    let (gitea, project) = Gitea::new();
    let hook = "{ name: go, on: { type: gitea.Issue, by: write }, workspace: true, steps: [pull_request: {}] }";
    project.config(&format!("{}hooks: [{hook}]", gitea.source("")));
    project.run("check --online").exits(0);
    let weak = super::token_of(&gitea.collaborator("write"), &["read:repository", "read:issue", "read:organization"]);
    let findings = project.env("GITEA_TOKEN", &weak).run("--json check --online").exits(1).json()["online"].take();
    let failed = findings.as_array().unwrap().iter().filter(|finding| finding["problem"].is_string());
    assert_eq!(
        failed.map(|finding| text(&finding["ability"])).collect::<Vec<_>>(),
        ["answer `by`", "write", "push", "open pull requests"]
    );
}
