//! JSON with every field that GitHub sends, so that it costs what GitHub's does to read.
//! It is written as text, so that the server is never what a benchmark measures.

use serde_json::json;

use super::world::{Content, Repository};

const API: &str = "https://api.github.com";

pub(super) fn repository(id: usize, repo: &Repository) -> String {
    let (owner, name) = repo.name.split_once('/').unwrap_or_default();
    format!(
        r#"{{"id":{id},"name":"{name}","full_name":"{owner}/{name}","owner":{},"html_url":"https://github.com/{owner}/{name}","description":null,"license":null,"has_issues":true,"created_at":"{}"}}"#,
        user(owner),
        repo.created_at
    )
}

pub(super) fn issue(repo: &str, number: usize, content: &Content) -> String {
    let Content { comments, created_at, updated_at, .. } = content;
    let url = format!("{API}/repos/{repo}/issues/{number}");
    let label = |name: &String| {
        let id = name.bytes().map(usize::from).sum::<usize>();
        format!(
            r#"{{"id":{id},"node_id":"LA_kwDOA","url":"{API}/repos/{repo}/labels/{id}","name":{},"color":"d73a4a","default":false,"description":null}}"#,
            json!(name)
        )
    };
    let (state, reason) = if content.closed_at.is_some() { ("closed", r#""completed""#) } else { ("open", "null") };
    let (kind, pull_request) = if content.is_pull_request {
        ("pull", format!(r#""draft":false,"pull_request":{{"url":"{API}/repos/{repo}/pulls/{number}"}},"#))
    } else {
        ("issues", String::new())
    };
    format!(
        r#"{{"url":"{url}","repository_url":"{API}/repos/{repo}","labels_url":"{url}/labels{{/name}}","comments_url":"{url}/comments","events_url":"{url}/events","html_url":"https://github.com/{repo}/{kind}/{number}","id":{number},"node_id":"I_kwDOA{number}","number":{number},"title":{title},"user":{user},"labels":[{labels}],"state":"{state}","locked":false,"assignee":null,"assignees":[],"milestone":null,"comments":{comments},"created_at":"{created_at}","updated_at":"{updated_at}","closed_at":{closed_at},"author_association":"NONE","active_lock_reason":null,{pull_request}"body":{body},"reactions":{{"url":"{url}/reactions","total_count":0,"+1":0,"-1":0,"laugh":0,"hooray":0,"confused":0,"heart":0,"rocket":0,"eyes":0}},"timeline_url":"{url}/timeline","performed_via_github_app":null,"state_reason":{reason}}}"#,
        title = json!(content.title),
        user = user(&content.author),
        labels = content.labels.iter().map(label).collect::<Vec<_>>().join(","),
        closed_at = json!(content.closed_at),
        body = json!(content.body),
    )
}

pub(super) fn comment(repo: &Repository, id: usize, content: &Content) -> String {
    let Content { created_at, updated_at, .. } = content;
    let name = &repo.name;
    let issue = repo.comments[id - 1].0;
    format!(
        r#"{{"id":{id},"html_url":"https://github.com/{name}/issues/{issue}#issuecomment-{id}","issue_url":"{API}/repos/{name}/issues/{issue}","user":{},"created_at":"{created_at}","updated_at":"{updated_at}","body":{}}}"#,
        user(&content.author),
        json!(content.body)
    )
}

pub(super) fn user(login: &str) -> String {
    let url = format!("{API}/users/{login}");
    let id = login.bytes().map(usize::from).sum::<usize>();
    format!(
        r#"{{"login":"{login}","id":{id},"node_id":"MDQ6VXNlcjE=","avatar_url":"https://avatars.githubusercontent.com/u/{id}?v=4","gravatar_id":"","url":"{url}","html_url":"https://github.com/{login}","followers_url":"{url}/followers","following_url":"{url}/following{{/other_user}}","gists_url":"{url}/gists{{/gist_id}}","starred_url":"{url}/starred{{/owner}}{{/repo}}","subscriptions_url":"{url}/subscriptions","organizations_url":"{url}/orgs","repos_url":"{url}/repos","events_url":"{url}/events{{/privacy}}","received_events_url":"{url}/received_events","type":"User","user_view_type":"public","site_admin":false}}"#
    )
}
