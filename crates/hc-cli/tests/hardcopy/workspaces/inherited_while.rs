//! What `check` says of conditions that a hook on a pull request or a review has from one on an issue.

use crate::support::*;

#[test]
fn check_names_the_hook_for_which_an_issues_condition_cannot_hold() {
    let config = |conditions: &str, on: &str| {
        format!(
            "sources: [{{ name: issues, provider: github, repos: [acme/web], comments: true, follow_pull_requests: ours }}]
hooks:
  - {{ name: implement, on: {{ type: github.Issue, by: write }}, while: {conditions}, run: 'true' }}
  - {{ name: later, extends: implement, on: {{ type: github.{on}, by: write }} }}"
        )
    };
    for (conditions, on, attr) in [
        ("{ state: open }", "Review", Some("state")),
        ("{ state: open }", "Comment", Some("state")),
        ("{ labels: { contains: go } }", "PullRequest", Some("labels")),
        ("{ state: open }", "PullRequest", None),
        ("{ state: { not: dismissed } }", "Review", None),
        ("{ ticket.state: open }", "Review", None),
    ] {
        let project = project();
        project.config(&config(conditions, on));
        let checked = project.run("check").exits(0);
        match attr {
            Some(attr) => drop(checked.says("for the hook `later`").says(&format!("write `ticket.{attr}`"))),
            None => assert!(!checked.stderr.contains("warning"), "{conditions} on {on}: {}", checked.stderr),
        }
    }
}
