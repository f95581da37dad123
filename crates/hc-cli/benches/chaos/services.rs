//! Tickets in Jira, with their code on GitLab.

use fastrand::Rng;
use hc_testkit::{Board, Card, MergeRequest, Project, Service};
use serde_json::Value;

use super::Scene;
use super::faults::Faults;

const CONFIG: &str = "lease: 2s
sources:
  - { name: issues, JIRA, comments: true, sync: { interval: 30ms, timeout: 1s } }
  - { name: code, GITLAB, comments: true, follow_pull_requests: ours, sync: { interval: 30ms, timeout: 1s } }
workspace: { repository: acme/web }
hooks:
  - name: ship
    on: { type: jira.Issue, match: { labels: { contains: implement } }, by: [ada] }
    workspace: true
    status_comment: true
    steps:
      - run: record ship {{ticket.key}}; echo $HC_RUN_ID >work
      - comment: Begun
      - set: { status: In Review }
      - pull_request: {}
  - name: respond
    on: { feedback: true }
    workspace: true
    limit: none
    stdin: '{{run.feedback}}'
    steps:
      - run: grep -o 'wish-[0-9]*' | xargs -n 1 record heard; echo $HC_RUN_ID >work; hardcopy report --summary Answered
      - pull_request: {}
";

pub(crate) struct OnJiraAndGitLab {
    jira: Board,
    gitlab: Board,
    tickets: Vec<Card>,
    /// Each comment on a line of a merge request, with its thread. Its text is `wish-` and its index.
    wishes: Vec<(MergeRequest, usize)>,
    expected: Vec<String>,
}

impl OnJiraAndGitLab {
    pub(crate) fn new() -> Self {
        let (jira, gitlab) = (Board::start(Service::Jira), Board::start(Service::GitLab));
        jira.seed(120);
        Self { jira, gitlab, tickets: Vec::new(), wishes: Vec::new(), expected: Vec::new() }
    }
}

impl Scene for OnJiraAndGitLab {
    fn sign_in(&self, machine: Project) -> Project {
        machine.config(&CONFIG.replace("JIRA", &self.jira.source()).replace("GITLAB", &self.gitlab.source()));
        self.jira.sign_in(self.gitlab.sign_in(machine))
    }

    fn host_code(&self, machine: &Project) {
        self.gitlab.host_code(machine);
    }

    fn break_network(&self, faults: &dyn Fn() -> Faults) {
        self.jira.intercept(faults().into_answers());
        self.gitlab.intercept(faults().into_answers());
    }

    fn edit(&mut self, rng: &mut Rng) {
        match rng.u8(..10) {
            0 => {
                let ticket = self.jira.open("eve", "New", &[]);
                ticket.label("ada", "implement");
                let key = ticket.name();
                let writes = ["Begun", "ship succeeded", "In Review", "link", "merge request"];
                self.expected.extend(
                    writes.map(|write| format!("{write} for {key}")).into_iter().chain([format!("ship {key}")]),
                );
                self.tickets.push(ticket);
            }
            1 => {
                let Some(request) = self.gitlab.merge_requests().into_iter().rev().nth(rng.usize(..3)) else { return };
                let wish = format!("wish-{}", self.wishes.len());
                let thread = request.comment_on_line("ada", "work", &wish);
                self.wishes.push((request, thread));
                self.expected.extend([format!("heard {wish}"), format!("Answered for {wish}")]);
            }
            _ => {}
        }
    }

    fn calm_down(&self) {
        self.jira.behave();
        self.gitlab.behave();
    }

    fn expected(&self) -> &[String] {
        &self.expected
    }

    fn written(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for ticket in &self.tickets {
            let (status, _, _, links) = ticket.state();
            let comments = ticket.comments().into_iter().map(|document| first_paragraph(&document));
            let writes = comments.chain([status]).chain(links.iter().map(|_| "link".to_owned()));
            lines.extend(writes.map(|write| format!("{write} for {}", ticket.name())));
        }
        for request in self.gitlab.merge_requests() {
            lines.extend(
                request.json()["title"]
                    .as_str()
                    .and_then(|it| Some(format!("merge request for {}", it.split_once(':')?.0))),
            );
        }
        for (index, (request, thread)) in self.wishes.iter().enumerate() {
            let replies = request.replies(*thread);
            lines
                .extend(replies.iter().filter_map(|reply| Some(format!("{} for wish-{index}", reply.lines().next()?))));
        }
        lines
    }
}

fn first_paragraph(document: &str) -> String {
    let document: Value = serde_json::from_str(document).unwrap_or_default();
    document["content"][0]["content"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|node| node["text"].as_str())
        .collect()
}
