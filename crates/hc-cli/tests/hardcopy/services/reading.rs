//! What is mirrored, and at what cost.

use std::sync::atomic::{AtomicUsize, Ordering};

use hc_testkit::{Board, Reply, Service, eventually, fetch};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;

use super::{mirroring, on_each};
use crate::serve::serve;
use crate::support::*;

const LOG: &str = "{ name: log, on: { type: SERVICE.Issue, created: true, updated: true, deleted: true },
    run: 'record $HC_CHANGE_TYPE {{attrs.title}}', limit: none }";
const LOG_COMMENTS: &str = "{ name: said, on: { type: SERVICE.Comment, created: true }, run: 'record {{attrs.body}}' }";

#[test]
fn an_issue_has_a_forges_attrs_and_goes_by_its_key_and_its_url() {
    on_each(|board| {
        let card = board.open("ada", "Dark mode", &["bug"]);
        card.rewrite("ada", "At night");
        card.move_to("ada", "Duplicate");
        let project = mirroring(&board, "", "");
        let node = project.json(&format!("show {}", card.name()));
        let attrs = ["number", "title", "body", "state", "author", "labels"].map(|attr| node["attrs"][attr].clone());
        assert_eq!(json!(attrs), json!([1, "Dark mode", "At night", "closed", "ada", ["bug"]]));
        assert_eq!(node["attrs"]["status"].as_str(), (board.service != Service::GitLab).then_some("Duplicate"));
        for tail in ["", "/dark-mode", "?focus=1"] {
            assert_eq!(project.json(&format!("show {}{tail}", text(&node["attrs"]["url"])))["id"], node["id"]);
        }
    });
}

#[test]
fn an_idle_poll_takes_few_requests_and_hides_no_late_listing() {
    on_each(|board| {
        board.seed(250);
        board.open("ada", "Recent", &[]).say("ada", "Old");
        let project = mirroring(&board, "comments: true, dependencies: true", &format!("{LOG}, {LOG_COMMENTS}"));
        assert_eq!(project.nodes(), 252);
        let late = board.open("ada", "Late", &[]);
        late.set_listed(false);
        board.open("ada", "Prompt", &[]);
        board.pass_minutes(2);
        assert_eq!(project.settle(""), ["created Prompt"]);

        board.take_requests();
        assert_eq!(project.settle(""), NOTHING);
        assert_eq!(board.take_requests().len(), [3, 2, 1][board.service as usize]);
        late.set_listed(true);
        assert_eq!(project.settle(""), ["created Late"]);
    });
}

#[test]
fn each_comment_is_seen_however_soon_it_follows_and_a_restricted_one_is_not() {
    on_each(|board| {
        let card = board.open("ada", "Talk", &[]);
        let project = mirroring(&board, "comments: true", LOG_COMMENTS);
        for words in ["one", "two", "three", "four", "five"] {
            card.say("ada", words);
            assert_eq!(project.settle(""), [words]);
        }
        if board.service != Service::Linear {
            card.whisper("ada", "secret");
        }
        assert_eq!((project.settle("--full").len(), project.nodes()), (0, 6));
    });
}

#[test]
fn a_first_pass_that_breaks_off_goes_on_where_it_was() {
    on_each(|board| {
        board.seed(750);
        let pages = AtomicUsize::new(0);
        board.intercept(move |_, proper| {
            if pages.fetch_add(1, Ordering::SeqCst) >= 8 { Reply::error(403, "No more") } else { proper() }
        });
        let project = board.sign_in(project());
        project.config(&format!("sources: [{{ name: it, {} }}]", board.source()));
        project.run("sync").exits(1);
        board.behave();
        board.take_requests();
        project.settle("");
        assert_eq!(project.nodes(), 750);
        assert!(board.take_requests().len() <= 5);
    });
}

#[test]
fn gitlab_lists_an_import_whole_and_a_group_with_its_subgroups_and_a_project_by_its_old_path() {
    let board = Board::start(Service::GitLab);
    board.seed(230);
    board.import();
    let moved = board.open("ada", "Below", &[]);
    moved.transfer();
    let project = board.sign_in(project());
    let hook = "hooks: [{ name: say, steps: [comment: Hello] }]";
    project.config(&format!("sources: [{{ name: it, {} }}]\n{hook}", board.source().replace("acme/web", "acme/old")));
    assert_has(&project.json("sync")["warnings"][0], "acme/old is called acme/web");
    project.run("run say web#1 --wait").exits(0);
    project.config(&format!(
        "sources: [{{ name: it, {} }}]",
        board.source().replace("repos: [acme/web]", "groups: [acme]")
    ));
    project.settle("");
    assert_eq!((project.nodes(), text(&project.json("show api#1")["id"])), (231, "gitlab:acme/team/api#1"));
}

#[test]
fn a_blocker_holds_a_run_back_until_it_closes() {
    on_each(|board| {
        let (first, second) = (board.open("ada", "First", &[]), board.open("ada", "Second", &[]));
        second.block_by(&first);
        let hook = "{ name: go, on: { type: SERVICE.Issue, match: { labels: { contains: implement } } },
            wait_for: { ticket.blocked: false }, run: 'record {{attrs.title}}' }";
        let project = mirroring(&board, "dependencies: true", hook);
        [&first, &second].iter().for_each(|card| card.label("ada", "implement"));
        assert_eq!(project.settle(""), ["First"]);
        first.move_to("ada", "Done");
        assert_eq!(project.settle(""), ["Second"]);
    });
}

#[test]
fn an_issue_that_moves_to_another_project_is_the_same_one() {
    for service in [Service::Jira, Service::Linear] {
        let board = Board::start(service);
        let card = board.open("ada", "Wanderer", &[]);
        let project = board.sign_in(project());
        let source = board.source().replace("[HUM]", "[HUM, OPS]");
        project.config(&format!(
            "sources: [{{ name: it, {source} }}]\nhooks: [{}]",
            LOG.replace("SERVICE", service.name())
        ));
        project.settle("");
        card.transfer();
        assert_eq!([project.settle(""), project.settle("--full")].concat(), ["updated Wanderer"]);
        assert_eq!((project.nodes(), text(&project.json("show OPS-1")["attrs"]["key"])), (1, "OPS-1"));
    }
}

#[test]
fn what_is_put_in_linears_trash_is_deleted_at_the_next_poll() {
    let board = Board::start(Service::Linear);
    let card = board.open("ada", "Rubbish", &[]);
    let project = mirroring(&board, "", LOG);
    card.delete();
    assert_eq!(project.settle(""), ["deleted Rubbish"]);
}

#[test]
fn a_wrong_token_is_an_error_and_no_empty_project() {
    on_each(|board| {
        board.open("ada", "Kept", &[]);
        let project = mirroring(&board, "", LOG).env(board.variable(), "lin_api_expired");
        project.run("sync --full --allow-deletes").exits(1).says(board.variable());
        assert_eq!((project.nodes(), project.ran().len()), (1, 0));
    });
}

#[test]
fn jira_says_where_a_token_with_scopes_has_to_go() {
    let board = Board::start(Service::Jira);
    board.open("ada", "Scoped", &[]);
    let project = mirroring(&board, "", LOG);
    board.give_scopes();
    project.run("sync").exits(1).says("`api_url: https://api.atlassian.com/ex/jira/cloud-1`");
    let keys = format!("api_url: '{}/ex/jira/cloud-1', projects:", board.url());
    project.write("hardcopy.yaml", project.read("hardcopy.yaml").replace("projects:", &keys));
    assert_eq!(project.settle("--full"), NOTHING);
    assert_eq!(project.json("show HUM-1")["attrs"]["url"], format!("{}/browse/HUM-1", board.url()));
}

#[test]
fn linears_limit_is_waited_for_until_its_reset() {
    let board = Board::start(Service::Linear);
    let project = mirroring(&board, "", "");
    let reset = jiff::Timestamp::now() + jiff::SignedDuration::from_mins(30);
    board.intercept(move |_, _| {
        let refusal =
            Reply::new(400, json!({ "errors": [{ "message": "Slow down", "extensions": { "code": "RATELIMITED" } }] }));
        refusal
            .header("x-ratelimit-complexity-remaining", 0)
            .header("x-ratelimit-complexity-reset", reset.as_millisecond())
    });
    project.run("sync").exits(1).says("has rate-limited this client until");
    board.take_requests();
    project.run("sync").exits(1);
    assert!(board.take_requests().is_empty());
}

#[test]
fn a_delivery_with_the_secret_has_an_issue_read_that_is_not_listed_yet() {
    on_each(|board| {
        let project = mirroring(&board, "sync: { interval: 1h }, webhook: { secret: hush }", LOG);
        let (_server, url) = serve(&project);
        board.open("ada", "Quick", &[]).set_listed(false);
        let body = match board.service {
            Service::GitLab => {
                json!({ "object_kind": "issue", "project": { "path_with_namespace": "acme/web" }, "object_attributes": { "iid": 1 } })
            }
            Service::Jira => json!({ "issue": { "id": "10000", "key": "HUM-1" } }),
            Service::Linear => json!({ "type": "Issue", "data": { "id": "issue-0", "team": { "key": "HUM" } } }),
        };
        let deliver = |secret: &str| {
            let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body.to_string());
            let signature = hex::encode(mac.finalize().into_bytes());
            let headers = [
                ("x-gitlab-token", secret),
                ("x-hub-signature", &format!("sha256={signature}")),
                ("linear-signature", &signature),
            ];
            fetch("POST", &format!("{url}/webhook/it"), &[headers[board.service as usize]], body.to_string()).status
        };
        assert_eq!([deliver("wrong"), deliver("hush")], [401, 202]);
        eventually("the hook has run", || project.ran() == ["created Quick"]);
    });
}

#[test]
fn moving_from_an_http_source_fires_nothing_old() {
    let board = Board::start(Service::Jira);
    board.open("ada", "Old", &["implement"]);
    let project = board.sign_in(project()).env("JIRA_URL", &board.url()).env("JIRA_PROJECT", "HUM");
    let project = project.env("JIRA_AUTH", Board::JIRA_AUTH);
    // Its first page has a null for the token, which Jira's description does not foresee.
    let preset = include_str!("../../../../../fixtures/released/sources/jira.yaml").split_inclusive('\n');
    project.config(&preset.filter(|line| !line.contains("nextPageToken")).collect::<String>());
    assert_eq!((project.settle("").len(), project.nodes()), (0, 1));

    let hooks = LOG.replace("SERVICE", "jira");
    project.config(&format!("sources: [{{ name: jira, {} }}]\nhooks: [{hooks}]", board.source()));
    assert_eq!(project.settle("--full"), NOTHING);
    board.open("ada", "New", &[]);
    assert_eq!(project.settle("--full"), ["created New"]);
}
