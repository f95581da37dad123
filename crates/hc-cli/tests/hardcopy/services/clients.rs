//! Each imitation, as its service's usual client finds it.

use hc_testkit::{Board, Card, Project, Service, needed};

use crate::support::*;

const JIRA_JS: &str = r#"
const { Version3Client } = require("jira.js");
const basic = { email: process.env.JIRA_EMAIL, apiToken: process.env.JIRA_API_TOKEN };
const jira = new Version3Client({ host: process.argv[1], authentication: { basic } });
const found = await jira.issueSearch.searchForIssuesUsingJqlEnhancedSearchPost({ jql: "project = HUM", fields: ["summary", "labels"] });
const [{ key: issueIdOrKey, fields }] = found.issues;
await jira.issueComments.addComment({ issueIdOrKey, comment: "Seen" });
const { transitions } = await jira.issues.getTransitions({ issueIdOrKey });
await jira.issues.doTransition({ issueIdOrKey, transition: { id: transitions.find((it) => it.to.name === "Done").id } });
console.log(fields.summary, fields.labels[0]);"#;
const LINEAR_SDK: &str = r#"
const { LinearClient } = require("@linear/sdk");
const linear = new LinearClient({ apiKey: process.env.LINEAR_API_KEY, apiUrl: process.argv[1] + "/graphql" });
const [issue] = (await linear.issues({ filter: { team: { key: { eq: "HUM" } } } })).nodes;
await linear.createComment({ issueId: issue.id, body: "Seen" });
const [done] = (await linear.workflowStates({ filter: { type: { eq: "completed" } } })).nodes;
await linear.updateIssue(issue.id, { stateId: done.id });
console.log(issue.title, (await issue.labels()).nodes[0].name);"#;

fn with_issue(service: Service) -> (Board, Card, Project) {
    let board = Board::start(service);
    let (card, project) = (board.open("ada", "Dark mode", &["bug"]), board.sign_in(local_project()));
    (board, card, project)
}

#[track_caller]
fn assert_answered_and_closed(card: &Card) {
    assert!(card.comments().concat().contains("Seen") && card.state().0 == "Done");
}

#[test]
#[ignore = "needs jira.js and Linear's SDK"]
fn jira_js_and_linears_sdk_read_and_write() {
    for (service, script) in [(Service::Jira, JIRA_JS), (Service::Linear, LINEAR_SDK)] {
        let (board, card, project) = with_issue(service);
        let mut node = project.command("node");
        node.env("NODE_PATH", needed("NODE_PATH")).args([
            "-e",
            &format!("(async () => {{ {script} }})()"),
            &board.url(),
        ]);
        project.start(&mut node).wait().exits(0).says("Dark mode bug");
        assert_answered_and_closed(&card);
    }
}

#[test]
#[ignore = "needs glab"]
fn glab_reads_and_writes() {
    let (board, card, project) = with_issue(Service::GitLab);
    let host = board.url().replace("http://", "");
    let settings = format!(
        "check_update: false\ntelemetry: false\nhosts:\n  gitlab.test:\n    api_protocol: http\n    api_host: {host}\n"
    );
    project.write("home/.config/glab-cli/config.yml", settings);
    project.shell("chmod 600 home/.config/glab-cli/config.yml").exits(0);
    let glab = |arguments: &str| {
        let mut glab = project.command(needed("HC_TEST_GLAB"));
        glab.env("GITLAB_HOST", "gitlab.test")
            .env("GLAB_CHECK_UPDATE", "false")
            .args(arguments.split(' '))
            .args(["--repo", "acme/web"]);
        project.start(&mut glab).wait().exits(0)
    };
    glab("issue list").says("Dark mode").says("bug");
    glab("issue note 1 --message Seen");
    glab("issue close 1");
    assert_answered_and_closed(&card);
}
