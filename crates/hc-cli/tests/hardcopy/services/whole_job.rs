//! The config of `init`, from a label to the merge, with the code on GitLab and the ticket on each of the three.

use hc_testkit::{Board, IMAGE, Job, Project, Service, eventually};
use serde_json::json;

use super::on_each;
use crate::support::*;

/// Stands in for `hardcopy agent run`. It keeps its prompt, and does what the file `turn` says.
const AGENT: &str = r#"cat >"$PROJECT/prompt"; record "$HC_HOOK in '$HC_SESSION'"; hardcopy report --session first --cost-is-final; . "$PROJECT/turn""#;
const EDIT: &str = "echo line $HC_RUN_ID >>work; hardcopy report --summary 'It is done. Fixes #7'";
const MERGE: &str = "
  - name: merge
    on: { type: gitlab.PullRequest, match: { ours: true, checks: success, review: approved }, each: head_sha }
    steps: [{ merge: { method: squash } }]
";

/// Returns the code host too.
pub(super) fn initialised(tracker: &Board) -> (Board, Project) {
    let is_apart = tracker.service != Service::GitLab;
    let gitlab = if is_apart { Board::start(Service::GitLab) } else { tracker.clone() };
    let project = gitlab.sign_in(tracker.sign_in(project()));
    project.shell(&format!("git init -q && git remote add origin {}/acme/web.git", gitlab.url())).exits(0);
    let flag = if is_apart { format!("--tracker {}", tracker.service.name()) } else { String::new() };
    project.run(&format!("init --agent claude {flag}")).exits(0);
    project.run("check").exits(0);
    gitlab.host_code(&project);
    project.program("agent", AGENT);

    let filled_in = [
        ("https://SITE.atlassian.net", tracker.url()),
        ("teams: [KEY]", format!("api_url: {}/graphql\n    teams: [KEY]", tracker.url())),
        ("KEY]", "HUM]".to_owned()),
        ("ACCOUNT", "ada".to_owned()),
        ("follow_pull_requests:", "settle_time: 0\n    follow_pull_requests:".to_owned()),
        ("hardcopy agent run claude --resume", "agent".to_owned()),
        ("\nworkspace:\n", "\nworkspace:\n  sandbox: { write: ., env: PROJECT }\n".to_owned()),
    ];
    project.config(
        &(filled_in.iter().fold(project.read("hardcopy.yaml"), |config, (old, new)| config.replace(old, new)) + MERGE),
    );
    project.settle("");
    project.write("turn", EDIT);
    (gitlab, project)
}

#[test]
fn from_a_question_to_the_merge() {
    on_each(|tracker| {
        let (gitlab, project) = initialised(&tracker);
        project.run("check --online").exits(0);
        let heard =
            |words: &str| assert!(project.read("prompt").contains(words), "{words} in {}", project.read("prompt"));

        let ticket = tracker.open("eve", "Dark mode", &[]);
        tracker.pass_minutes(5);
        ticket.label("ada", "implement");
        project.write("turn", "hardcopy report --question 'How dark?'");
        project.settle("");
        let mention =
            ["@ada How", r#"{"type":"mention","attrs":{"id":"ada"}}"#, "https://linear.app/acme/profiles/ada How"];
        assert!(ticket.comments()[1].contains(mention[tracker.service as usize]), "{:?}", ticket.comments());

        project.write("turn", EDIT);
        ticket.say("ada", "Black");
        assert_eq!(project.settle(""), ["respond in 'first'"]);
        heard("Black");
        let request = gitlab.merge_requests().remove(0);
        let (json, is_apart) = (request.json(), tracker.service != Service::GitLab);
        let names = if is_apart { ["HUM-1: Dark mode", "hardcopy/HUM-1"] } else { ["Dark mode", "hardcopy/issue-1"] };
        assert_eq!([&json["title"], &json["source_branch"]], names);
        assert_eq!(text(&json["description"]).contains("Closes #1"), !is_apart);
        assert!(!text(&json["description"]).contains("Fixes #7"));
        assert_eq!(json!(ticket.state().3), if is_apart { json!([json["web_url"]]) } else { json!([]) });
        assert_eq!(json["reviewers"][0]["username"].as_str(), (!is_apart).then_some("ada"));

        request.run_pipeline(false, &[Job::Plain("lint", "success"), Job::InChild("test", "failed")]);
        assert_eq!(project.settle(""), ["fix-checks in 'first'"]);
        ["child / test", "went wrong"].into_iter().for_each(heard);

        let thread = request.comment_on_line("alan", "work", "Too short");
        assert_eq!(project.settle(""), ["respond in 'first'"]);
        ["Too short", " line 2"].into_iter().for_each(heard);
        assert!(request.replies(thread)[0].contains("Pushed "));

        request.run_pipeline(false, &[Job::Plain("test", "success")]);
        request.approve("alan");
        eventually("the ticket says so", || {
            project.settle("");
            ticket.comments()[0].contains("was merged")
        });
        assert_eq!(project.states(), ["asked", "succeeded", "succeeded", "succeeded", "succeeded"]);
        project.run("why web!1").exits(0);
    });
}

#[test]
fn an_attached_image_reaches_the_agent() {
    on_each(|tracker| {
        let (_gitlab, project) = initialised(&tracker);
        let media = json!({ "type": "media", "attrs": { "type": "file", "id": "1", "alt": "my shot.png" } });
        let body = match tracker.service {
            Service::GitLab => "![shot](/uploads/0123/shot.png)".to_owned(),
            Service::Jira => {
                json!({ "type": "doc", "content": [{ "type": "mediaSingle", "content": [media] }] }).to_string()
            }
            Service::Linear => format!("![shot]({}/storage/shot)", tracker.url()),
        };
        let ticket = tracker.open("ada", "Like this", &[]);
        tracker.pass_minutes(5);
        ticket.rewrite("ada", &body);
        ticket.label("ada", "implement");
        project.write("turn", format!(r#"cat "$HC_IMAGES"/* >"$PROJECT/seen"; {EDIT}"#));
        project.settle("");
        assert_eq!(std::fs::read(project.path("seen")).unwrap(), IMAGE);
    });
}
