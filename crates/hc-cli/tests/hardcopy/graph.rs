//! Edges, links and `hardcopy query`.

use hc_testkit::Project;
use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn column(project: &Project, cypher: &str) -> Value {
    query(project, cypher)
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|row| row.as_object()?.values().next().cloned())
        .collect()
}

#[test]
fn edges_follow_their_node_and_are_not_counted() {
    let (_github, repo, project) = on_github("");
    let issue = repo.open_as("bob", "One", &["bug", "ui"]);
    issue.rewrite("See #2, acme/web#3 and #1; not `#4`, a#4, &#4; or #4th.");
    (0..3).for_each(|_| drop(repo.open_as("ada", "More", &["bug"])));
    assert_eq!((project.json("sync")["created"].clone(), project.nodes()), (json!(4), 4));
    let out = "MATCH ({number: 1})-[r]->(n) RETURN [type(r), id(n)] ORDER BY id(n)";
    let expected = json!([
        ["github.REFERENCES", "github:acme/web#2"],
        ["github.REFERENCES", "github:acme/web#3"],
        ["github.HAS_LABEL", "github:label:acme/web:bug"],
        ["github.HAS_LABEL", "github:label:acme/web:ui"],
        ["github.AUTHORED_BY", "github:user:bob"],
    ]);
    assert_eq!(column(&project, out), expected);

    issue.unlabel("ada", "ui");
    repo.issue(2).delete();
    repo.rename("acme/site");
    project.settle("");
    let by_label = "MATCH (l:github.Label)<-[:HAS_LABEL]-(i:github.Issue) RETURN id(l) AS label, count(i) AS issues";
    assert_eq!(query(&project, by_label), json!([{ "label": "github:label:acme/site:bug", "issues": 3 }]));
    assert_eq!(column(&project, "MATCH (l:github.Label) RETURN l.name"), json!(["bug"]));
}

#[test]
fn only_the_first_hundred_references_in_a_body_become_edges() {
    let (_github, repo, project) = on_github("");
    let issue = repo.open("Overview");
    (2..=102).for_each(|_| drop(repo.open("Part")));
    issue.rewrite(&(2..=102).map(|number| format!("#{number} ")).collect::<String>());
    project.settle("");
    let referred = column(&project, "MATCH ({number: 1})-[:REFERENCES]->(n) RETURN n.number ORDER BY n.number");
    assert_eq!(referred, json!((2..=101).collect::<Vec<_>>()));
}

#[test]
fn a_link_joins_sources_whichever_end_arrives_first_and_follows_the_config() {
    let (_github, repo, project) = on_github("");
    repo.open("One");
    let with = |links: &str| {
        project.config(&format!(
            "{GITHUB_SOURCE}  - {{ name: items, provider: file, path: items.json, type: Branch, links: [{links}] }}"
        ))
    };
    let tracked = || {
        project.settle("");
        column(&project, "MATCH (b:Branch)-[:git.TRACKS]->(i) RETURN i.title ORDER BY b.name")
    };
    project.items(json!([{ "id": 1, "name": "issue-1" }, { "id": 2, "name": "issue-2" }]));
    with("");
    assert_eq!(tracked(), json!([]));
    let link =
        r#"{ edge: git.TRACKS, to: github.Issue, match: "github:acme/web#{{attrs.name | replace('issue-', '')}}" }"#;
    with(link);
    assert_eq!(tracked(), json!(["One"]));
    repo.open("Two");
    assert_eq!(tracked(), json!(["One", "Two"]));
    with(&link.replace("Issue", "PullRequest"));
    assert_eq!(tracked(), json!([]));
}

#[test]
fn me_is_the_tokens_login_and_is_asked_for_once() {
    let (github, repo, project) = on_github("");
    ["ada", "eve"].iter().for_each(|author| drop(repo.open_as(author, author, &[])));
    project.settle("");
    let mine = "MATCH (i:github.Issue) WHERE i.attrs->>'author' = $me RETURN i.title";
    assert_eq!(column(&project, mine), json!(["ada"]));
    github.take_served();
    assert_eq!((column(&project, mine), github.take_served().len()), (json!(["ada"]), 0));
}

#[test]
fn an_empty_answer_names_each_type_that_nothing_has() {
    let (_github, repo, project) = on_github("");
    repo.open_as("ada", "One", &["bug"]);
    project.settle("");
    for (pattern, warning) in [
        ("(i:github.Issue {number: 9})-[:HAS_LABEL]->()", None),
        ("(i:github.issue)", Some("no node has the type `github.issue`; did you mean `github.Issue`?")),
        ("(i:Issue)", Some("no node has the type `Issue`; did you mean `github.Issue`?")),
        ("(i:Sprint)", Some("no node has the type `Sprint`")),
        ("(i)-[:HAS_LABLE]->()", Some("no edge has the type `HAS_LABLE`; did you mean `github.HAS_LABEL`?")),
    ] {
        for returned in ["i", "count(i)"] {
            let cypher = format!("MATCH {pattern} RETURN {returned}");
            let said = project.start(project.hardcopy().args(["query", &cypher])).wait().exits(0).stderr;
            assert_eq!(said, warning.map(|warning| format!("warning: {warning}\n")).unwrap_or_default(), "{cypher}");
        }
    }
}

#[test]
fn a_query_prints_a_table_or_says_what_is_wrong() {
    let project = with_job("run: 'true'");
    project.items(json!([{ "id": 1, "name": "x'); DROP TABLE nodes; --", "tags": ["a"] }, { "id": 2 }]));
    project.settle("");
    let queries = [
        "MATCH (n:Item) WHERE n.id >= $least RETURN n, n.name, n.tags AS tags ORDER BY n.id",
        "MATCH (n {name: $name}) RETURN count(*)",
        "MATCH (n) DELETE n",
        "MATCH (n) WITH n RETURN n",
        "MATCH (a)-[*1..2]->(b) RETURN a",
        "MATCH (n) RETURN toUpper(n.name)",
        "MATCH (n) WHERE n.name =~ 'x' RETURN n",
        "MATCH (n) RETURN m",
        "MATCH (n)\nWHERE n.id = $which RETURN n",
        "MATCH (n RETURN n",
    ];
    let screens = queries.map(|cypher| {
        let output = project
            .start(project.hardcopy().args([
                "query",
                cypher,
                "--param",
                "least=1",
                "--param",
                "name=x'); DROP TABLE nodes; --",
            ]))
            .wait();
        format!("exit {}\n{}{}", output.code.unwrap(), output.stdout, output.stderr)
    });
    insta::assert_snapshot!(screens.join("\n"));
}
