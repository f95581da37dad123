//! JSON with every field that GitHub sends, so that it costs what GitHub's does to read.
//! Issues are written as text, so that the server is never what a benchmark measures.

use serde_json::{Value, json};

use super::world::{Content, MILESTONES, Repository};

const API: &str = "https://api.github.com";

/// Each of these has a key that ends in `_url`.
const REPOSITORY_LINKS: &str = "archive assignees blobs branches collaborators comments commits compare contents \
    contributors deployments downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events \
    issues keys labels languages merges milestones notifications pulls releases stargazers statuses subscribers \
    subscription tags teams trees clone git mirror ssh svn";
const PULL_REQUEST_LINKS: &str = "comments commits diff issue patch review_comment review_comments statuses";

/// Gives each of these `keys`, which spaces separate, a value that no test looks at.
pub(super) fn fill(object: &mut Value, keys: &str, suffix: &str, value: &Value) {
    for key in keys.split(' ') {
        object[format!("{key}{suffix}")] = value.clone();
    }
}

pub(super) fn repository(id: usize, repo: &Repository) -> Value {
    let (owner, name) = repo.name.split_once('/').unwrap_or_default();
    let url = format!("{API}/repos/{owner}/{name}");
    let mut json = json!({
        "id": id, "node_id": "R_kgDOA", "name": name, "full_name": repo.name, "owner": user_json(owner), "url": url,
        "html_url": format!("https://github.com/{owner}/{name}"), "default_branch": "main", "has_issues": true,
        "private": repo.is_private,
    });
    fill(&mut json, REPOSITORY_LINKS, "_url", &url.into());
    fill(&mut json, "created pushed updated", "_at", &json!(repo.created_at));
    fill(&mut json, "description homepage language license", "", &Value::Null);
    fill(
        &mut json,
        "fork archived disabled has_downloads has_projects has_wiki has_pages has_discussions",
        "",
        &false.into(),
    );
    fill(&mut json, "forks open_issues size watchers", "", &0.into());
    fill(&mut json, "forks open_issues stargazers watchers network subscribers", "_count", &0.into());
    json
}

pub(super) fn pull_request(id: usize, repo: &Repository, number: usize, content: &Content) -> Value {
    let branches = content.pull_request.clone().unwrap_or_default();
    let branch = |name: &str, id| json!({ "label": name, "ref": name, "sha": branches.commit, "repo": repository(id, repo), "user": user_json("ada") });
    let mut json: Value = serde_json::from_str(&issue(&repo.name, number, content)).expect("JSON");
    let url = json["url"].clone();
    json["head"] = branch(&branches.head, if branches.is_fork { id + 1000 } else { id });
    json["base"] = branch(&branches.base, id);
    json["merged"] = branches.is_merged.into();
    json["mergeable_state"] = "unknown".into();
    json["maintainer_can_modify"] = false.into();
    fill(&mut json, PULL_REQUEST_LINKS, "_url", &url);
    fill(&mut json["_links"], &format!("{PULL_REQUEST_LINKS} html self"), "", &json!({ "href": url }));
    fill(&mut json, "merge_commit_sha merged_at merged_by mergeable auto_merge", "", &Value::Null);
    fill(&mut json, "additions changed_files commits deletions review_comments", "", &0.into());
    json
}

/// `item` is a label, or a new title.
pub(super) fn event(name: &str, person: &str, item: Option<&str>, at: jiff::Timestamp) -> Value {
    let mut json = json!({
        "id": 1, "node_id": "LE_lADOA", "url": API, "event": name, "actor": user_json(person), "created_at": at,
    });
    fill(&mut json, "commit_id commit_url performed_via_github_app", "", &Value::Null);
    match item {
        Some(title) if name == "renamed" => json["rename"] = json!({ "from": "", "to": title }),
        Some(label) => json["label"] = json!({ "name": label, "color": "d73a4a" }),
        None => {}
    }
    json
}

pub(super) fn milestone(index: usize) -> Value {
    let mut json = json!({ "id": 900 + index, "node_id": "MI_kwDOA", "number": index + 1, "title": MILESTONES[index], "state": "open" });
    fill(&mut json, "url html_url labels_url", "", &API.into());
    fill(&mut json, "description creator closed_at due_on", "", &Value::Null);
    fill(&mut json, "open closed", "_issues", &0.into());
    fill(&mut json, "created updated", "_at", &"2020-01-01T00:00:00Z".into());
    json
}

/// What `/user` gives.
pub(super) fn profile(login: &str) -> Value {
    let mut json = user_json(login);
    fill(&mut json, "bio blog company email hireable location name", "", &Value::Null);
    fill(&mut json, "followers following public_gists public_repos", "", &0.into());
    fill(&mut json, "created updated", "_at", &"2020-01-01T00:00:00Z".into());
    json
}

pub(super) fn user_json(login: &str) -> Value {
    serde_json::from_str(&user(login)).expect("JSON")
}

pub(super) fn labels(repo: &str, content: &Content) -> String {
    let label = |name: &String| {
        let id = name.bytes().map(usize::from).sum::<usize>();
        format!(
            r#"{{"id":{id},"node_id":"LA_kwDOA","url":"{API}/repos/{repo}/labels/{id}","name":{},"color":"d73a4a","default":false,"description":null,"archived_at":null,"archived_by":null}}"#,
            json!(name)
        )
    };
    content.labels.iter().map(label).collect::<Vec<_>>().join(",")
}

pub(super) fn issue(repo: &str, number: usize, content: &Content) -> String {
    let Content { comments, created_at, updated_at, .. } = content;
    let url = format!("{API}/repos/{repo}/issues/{number}");
    let (state, reason) = if content.closed_at.is_some() { ("closed", r#""completed""#) } else { ("open", "null") };
    let (kind, pull_request) = if content.pull_request.is_some() {
        (
            "pull",
            format!(
                r#""draft":{},"pull_request":{{"url":"{url}","html_url":"{url}","diff_url":"{url}","patch_url":"{url}"}},"#,
                content.is_draft
            ),
        )
    } else {
        ("issues", String::new())
    };
    format!(
        r#"{{"url":"{url}","repository_url":"{API}/repos/{repo}","labels_url":"{url}/labels{{/name}}","comments_url":"{url}/comments","events_url":"{url}/events","html_url":"https://github.com/{repo}/{kind}/{number}","id":{number},"node_id":"I_kwDOA{number}","number":{number},"title":{title},"user":{user},"labels":[{labels}],"state":"{state}","locked":false,"assignee":{assignee},"assignees":[{assignees}],"milestone":{milestone},"comments":{comments},"created_at":"{created_at}","updated_at":"{updated_at}","closed_at":{closed_at},"author_association":"NONE","active_lock_reason":null,{pull_request}"body":{body},"reactions":{{"url":"{url}/reactions","total_count":0,"+1":0,"-1":0,"laugh":0,"hooray":0,"confused":0,"heart":0,"rocket":0,"eyes":0}},"timeline_url":"{url}/timeline","performed_via_github_app":null,"state_reason":{reason}}}"#,
        title = json!(content.title),
        user = user(&content.author),
        labels = labels(repo, content),
        assignee = content.assignees.first().map_or("null".to_owned(), |login| user(login)),
        assignees = content.assignees.iter().map(|login| user(login)).collect::<Vec<_>>().join(","),
        milestone = content.milestone.map_or(Value::Null, milestone),
        closed_at = json!(content.closed_at),
        body = json!(content.body),
    )
}

pub(super) fn comment(repo: &Repository, id: usize, content: &Content) -> String {
    let Content { created_at, updated_at, .. } = content;
    let name = &repo.name;
    let repo_id = repo.id;
    let issue = repo.comments[id - 1].0;
    format!(
        r#"{{"id":{id},"node_id":"IC_{repo_id}_{id}","url":"{API}/repos/{name}/issues/comments/{id}","html_url":"https://github.com/{name}/issues/{issue}#issuecomment-{id}","issue_url":"{API}/repos/{name}/issues/{issue}","user":{},"created_at":"{created_at}","updated_at":"{updated_at}","body":{}}}"#,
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
