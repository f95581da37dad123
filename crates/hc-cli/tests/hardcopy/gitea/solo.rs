//! One developer with one token, under the config of `init`. The tutorial is written from this.

use hc_testkit::{IMAGE, Step, Terminal, eventually, fetch, needed};
use serde_json::{Value, json};

use super::whole_job::Team;
use crate::support::*;

/// Has issue 1, and a baseline.
fn begin() -> Team {
    begin_with("claude")
}

fn begin_with(agent: &str) -> Team {
    let mut team = Team::new();
    team.gitea.open("Greet people");
    team.clone_with("node");
    team.show(&format!("init --agent {agent}"));
    team.show("check --online --create-labels");
    team.project.settle("");
    team
}

impl Team {
    fn label(&self) {
        self.gitea.call("POST", "/issues/1/labels", json!({ "labels": ["implement"] }));
    }

    fn line_comments(&self) -> Vec<Value> {
        let reviews = self.gitea.list("/pulls/2/reviews");
        reviews
            .iter()
            .flat_map(|review| self.gitea.list(&format!("/pulls/2/reviews/{}/comments", review["id"])))
            .collect()
    }

    fn changed_files(&self) -> Vec<String> {
        self.head(2);
        self.gitea.list("/pulls/2/files").iter().map(|file| text(&file["filename"]).to_owned()).collect()
    }
}

#[test]
#[ignore = "needs Gitea, the agent hosts and tmux"]
fn from_a_vague_issue_to_the_merge() {
    let team = begin();
    let Team { gitea, model, project, .. } = &team;
    let comments =
        || gitea.list("/issues/1/comments").iter().map(|it| text(&it["body"]).to_owned()).collect::<Vec<_>>();

    model.will([Step::shell("hardcopy report --question 'In which language?'")]);
    team.label();
    assert_eq!(team.sync_until(1), ["asked"]);
    assert!(model.has_heard("hardcopy report --no-change"));
    assert!(comments()[1].starts_with("@ada In which language?"), "{:?}", comments());
    team.show("status").says("In which language?");

    model.will([Step::write("hello.txt", "Bonjour"), Step::say("It now greets in French.")]);
    gitea.call("POST", "/issues/1/comments", json!({ "body": "French, please." }));
    assert_eq!(team.sync_until(2), ["asked", "succeeded"]);
    assert!(model.has_heard("Greet people") && model.has_heard("French, please."));
    assert_has(&team.pull(2)["body"], "`npm test` passes.");
    team.show("logs 2");

    model.will([Step::shell("echo Salut >hello.txt"), Step::say("hello.txt:1: It now says Salut.")]);
    let on_line = json!([{ "path": "hello.txt", "new_position": 1, "body": "Too formal." }]);
    gitea.call("POST", "/pulls/2/reviews", json!({ "event": "COMMENT", "body": "", "comments": on_line }));
    assert_eq!(team.sync_until(3)[2], "succeeded");
    assert!(model.has_heard("+Bonjour") && model.has_heard("Too formal."));
    let [wish, reply] = &team.line_comments()[..] else { panic!("{:?}", team.line_comments()) };
    assert_eq!((&reply["path"], &reply["position"]), (&wish["path"], &wish["position"]));
    assert_has(&reply["body"], &format!("It now says Salut.\n\nPushed {}.", team.head(2)));

    model.will([Step::shell("echo Adieu >bye.txt"), Step::say("It says goodbye too.")]);
    let terminal = Terminal::open(project);
    terminal.enter("\"$HARDCOPY\" takeover web#1");
    terminal.choose("Yes, I trust this folder");
    terminal.shows("It now says Salut.");
    terminal.enter("Say goodbye as well");
    terminal.shows("It says goodbye too.");
    terminal.enter("/exit");
    terminal.shows("Push, keep or drop");
    terminal.enter("push");
    terminal.shows("succeeded");
    println!("{}", terminal.screen());
    assert_eq!(team.changed_files(), ["bye.txt", "hello.txt"]);
    assert_eq!(project.runs()[3]["verified"][0]["commit"], team.head(2));

    gitea.merge(2);
    eventually("the ticket says so", || {
        project.settle("");
        comments()[0].contains("was merged.")
    });
    assert_eq!(project.states(), ["asked", "succeeded", "succeeded", "succeeded"]);
    team.show("runs");
    println!("{:#?}", comments());
}

#[test]
#[ignore = "needs Gitea, the agent hosts and tmux"]
fn a_shell_outlasts_ctrl_c_and_a_closed_window_keeps_its_changes() {
    let team = begin();
    team.model.will([Step::write("hello.txt", "Hello")]);
    team.label();
    team.sync_until(1);

    let terminal = Terminal::open(&team.project);
    terminal.enter("\"$HARDCOPY\" takeover web#1 --shell; echo back $?");
    terminal.enter("echo in $(ls hello.*); sleep 600");
    terminal.shows("in hello.txt");
    terminal.press("C-c");
    terminal.enter("echo half >notes; echo still $(cat notes)");
    terminal.shows("still half");
    terminal.enter("exit");
    terminal.shows("Push, keep or drop");
    terminal.enter("keep");
    terminal.shows("back 0");

    terminal.enter("\"$HARDCOPY\" takeover web#1 --shell");
    terminal.enter("echo again $(cat notes)");
    terminal.shows("again half");
    drop(terminal);
    team.gitea.call("POST", "/issues/2/comments", json!({ "body": "/agent Go on" }));
    team.sync_until(2);
    eventually("the ticket is free", || team.sync_until(2)[1] == "skipped");
    assert_eq!(team.changed_files(), ["hello.txt"]);
}

#[test]
#[ignore = "needs Gitea and the agent hosts"]
fn the_agent_opens_an_image_of_a_private_issue() {
    let team = begin();
    team.gitea.call("PATCH", "", json!({ "private": true }));
    let url = format!("{}/api/v1/repos/{}/web/issues/1/assets", needed("HC_TEST_GITEA"), team.gitea.org);
    let token = format!("token {}", needed("HC_TEST_GITEA_TOKEN"));
    let head = b"--cut\r\nContent-Disposition: form-data; name=\"attachment\"; filename=\"shot.png\"\r\n\r\n";
    let headers = [("authorization", token.as_str()), ("content-type", "multipart/form-data; boundary=cut")];
    let attachment = fetch("POST", &url, &headers, [head, IMAGE, b"\r\n--cut--\r\n"].concat()).json();
    let body = format!("Like this: ![shot](/attachments/{})", text(&attachment["uuid"]));
    team.gitea.call("PATCH", "/issues/1", json!({ "body": body }));

    team.model.will([Step::shell("echo size $(cat \"$HC_IMAGES\"/*.png | wc -c) | tee size.txt")]);
    team.label();
    assert_eq!(team.sync_until(1), ["succeeded"]);
    assert!(team.model.has_heard(&format!("size {}", IMAGE.len())));
    assert_eq!(team.changed_files(), ["size.txt"]);
}

#[test]
#[ignore = "needs Gitea, the agent hosts and tmux"]
fn opencode_asks_repairs_and_is_taken_over() {
    asks_repairs_and_is_taken_over("opencode");
}

#[test]
#[ignore = "needs Gitea, the agent hosts and tmux"]
fn copilot_asks_repairs_and_is_taken_over() {
    asks_repairs_and_is_taken_over("copilot");
}

fn asks_repairs_and_is_taken_over(agent: &str) {
    let team = begin_with(agent);
    let Team { gitea, model, project, .. } = &team;
    model.will([Step::shell("hardcopy report --question 'In which language?'")]);
    team.label();
    assert_eq!(team.sync_until(1), ["asked"]);

    model.will([
        Step::shell("echo Bonjour >hello.txt; echo 'throw 1' >broken.test.js"),
        Step::say("It greets."),
        Step::shell("rm broken.test.js"),
        Step::say("It now greets in French."),
    ]);
    gitea.call("POST", "/issues/1/comments", json!({ "body": "French, please." }));
    assert_eq!(team.sync_until(2), ["asked", "succeeded"], "{}", team.show("logs 2").stdout);
    assert!(model.has_heard("Greet people") && model.has_heard("French, please."));
    assert_has(&team.pull(2)["body"], "`npm test` passes");
    let run = &project.runs()[1];
    assert_eq!(json!([run["verified"][0]["repairs"], run["tokens"], run["cost_usd"]]), json!([1, 4400, 0.018]));
    assert_eq!(team.changed_files(), ["hello.txt"]);

    let terminal = Terminal::open(project);
    terminal.enter("\"$HARDCOPY\" takeover web#1");
    terminal.shows("It now greets in French.");
}
