//! `comments: true`, on GitHub.

use hc_testkit::{GitHub, Project, Reply, Repo};
use serde_json::json;

use crate::support::*;

fn with_comments() -> (GitHub, Repo, Project) {
    let (github, repo, project) = on_github("");
    repo.seed(2, &[]);
    repo.issue(1).say("ada", "/implement, long ago");
    project.settle("");
    let hook = "{ name: go, on: { type: github.Comment, match: { body: { pattern: ^/implement } }, by: write }, run: 'record {{attrs.issue}}', limit: { runs: 3 } }";
    project.config(&format!(
        "sources: [{{ name: issues, provider: github, repos: [acme/web], comments: true }}]\nhooks: [{hook}]"
    ));
    assert_eq!((project.settle("").len(), project.nodes()), (0, 3));
    (github, repo, project)
}

#[test]
fn a_writers_comment_starts_a_hook_and_a_strangers_does_not() {
    let (github, repo, project) = with_comments();
    repo.issue(1).say("eve", "/implement");
    repo.issue(2).say("ada", "/implement");
    assert_eq!(project.settle(""), ["2"]);
    assert_eq!(project.states(), ["skipped", "succeeded"]);
    project.run("why web#2").exits(0).says("it is for comments");
    project.run("run go web#2").exits(2).says("is for the type github.Comment");

    let mut attrs = project.json("show https://github.com/acme/web/issues/2#issuecomment-3")["attrs"].take();
    assert!(
        ["created_at", "updated_at", "url"].iter().all(|attr| attrs.as_object_mut().unwrap().remove(*attr).is_some())
    );
    assert_eq!(attrs, json!({ "body": "/implement", "author": "ada", "issue": 2, "repository": "acme/web" }));
    let edge = "MATCH (c:github.Comment {author: 'eve'})-[:github.COMMENT_ON]->(i) RETURN i.number AS n";
    assert_eq!(query(&project, edge), json!([{ "n": 1 }]));

    github.take_served();
    project.settle("");
    assert_eq!(github.take_served().iter().map(|served| served.status).collect::<Vec<_>>(), [304, 304]);
    repo.delete_comment(2);
    assert_eq!(project.json("sync --full")["deleted"], 1);
}

#[test]
fn a_bot_that_answers_itself_reaches_its_issues_limit() {
    let (_github, repo, project) = with_comments();
    for _ in 0..5 {
        repo.issue(1).say("ada", "/implement again");
        project.settle("");
    }
    repo.issue(2).say("ada", "/implement");
    project.settle("");
    assert_eq!(project.ran(), ["1", "1", "1", "2"]);
}

#[test]
fn comments_past_the_last_page_that_github_gives_are_stored() {
    let (github, repo, project) = with_comments();
    (0..320).for_each(|_| _ = repo.issue(1).say("eve", "+1"));
    github.intercept(|request, proper| {
        let is_first = request.url.path().ends_with("/comments") && request.url.query_pairs().count() == 3;
        match request.query("page").and_then(|page| page.parse::<u32>().ok()) {
            Some(251..) => Reply::error(422, "pagination is limited for this resource"),
            // As if the 248 pages between had been read.
            _ if is_first => Reply::new(200, proper().body)
                .header("link", format!("<{}&page=250&after=100>; rel=\"next\"", request.url)),
            _ => proper(),
        }
    });
    project.settle("--full");
    assert_eq!(project.nodes(), 323);
    assert!(github.take_served().iter().any(|served| served.request.query("page").is_some_and(|page| page == "250")));
}

#[test]
fn turning_them_on_is_not_called_a_first_pass() {
    let github = GitHub::start();
    github.repo("acme/web").open("Dark mode").say("ada", "Old");
    github.pass_minutes(1);
    let project = project().on(&github);
    let config =
        |comments| format!("sources: [{{ name: issues, provider: github, orgs: [acme], comments: {comments} }}]");
    project.config(&config(false));
    project.run("sync").exits(0).says("is a baseline");
    project.config(&config(true));
    project.run("sync").exits(0).says("Comments are now mirrored too");
}
