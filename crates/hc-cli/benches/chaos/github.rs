//! Issues, pull requests and reviews on GitHub.

use fastrand::Rng;
use hc_testkit::{GitHub, Issue, Project, Repo};

use super::Scene;
use super::faults::Faults;

/// A label is never removed, so that each one that is added must start exactly one command.
const LABELS: [&str; 4] = ["plan", SHIP, "implement", "review"];
/// The hook with a workspace, steps, a budget and a status comment, then one on its events, and one on feedback.
const SHIP: &str = "ship";
const SHIP_KEYS: &str = "
    workspace: true
    status_comment: true
    max_cost: 2
    budget: { usd: 100000, per: 24h }
    steps:
      - run: record ship {{id}}; echo $HC_RUN_ID >work; hardcopy report --progress Working --cost-usd 1
      - comment: Begun
      - labels: { add: shipped }
      - run: record after ship {{id}}
      - pull_request: { title: '{{id}}' }
    on_success: [{ comment: Shipped }]
  - name: tell
    on: { event: [hook.completed, hook.failed], match: { hook: ship } }
    run: record event for {{id}}
  - name: respond
    on: { feedback: true }
    workspace: true
    limit: none
    stdin: '{{run.feedback}}'
    steps:
      - run: grep -o 'wish-[0-9]*' | xargs -n 1 record heard; echo $HC_RUN_ID >work; hardcopy report --summary Answered
      - pull_request: {}
";

pub(crate) struct OnGitHub {
    github: GitHub,
    repos: [Repo; 2],
    /// Each issue, its name, and how many of the labels it has.
    issues: Vec<(Issue, String, usize)>,
    /// Each comment on a line of a pull request, with its thread. Its text is `wish-` and its index.
    wishes: Vec<(Issue, String)>,
    expected: Vec<String>,
}

fn config() -> String {
    let hooks = LABELS.map(|label| {
        let on =
            format!("{{ type: github.Issue, entered: true, match: {{ labels: {{ contains: {label} }} }}, by: write }}");
        let plain = format!(
            "
    run: record {label} {{{{id}}}}; sleep 0.0$(($$ % 10))
    on_success: record after {label} {{{{id}}}}
    background: {}\n",
            label != "review"
        );
        format!("  - name: {label}\n    on: {on}{}", if label == SHIP { SHIP_KEYS } else { &plain })
    });
    let source = "{ name: issues, provider: github, orgs: [acme], comments: true, follow_pull_requests: ours,
        write_interval: 0, sync: { interval: 30ms, timeout: 1s } }";
    format!("lease: 2s\nsources: [{source}]\nhooks:\n{}", hooks.concat())
}

impl OnGitHub {
    pub(crate) fn new() -> Self {
        let github = GitHub::start();
        let repos = ["acme/web", "acme/api"].map(|name| github.repo(name));
        repos.iter().for_each(|repo| repo.seed(120, &LABELS));
        Self { github, repos, issues: Vec::new(), wishes: Vec::new(), expected: Vec::new() }
    }

    fn edit_an_issue(&mut self, rng: &mut Rng) {
        if self.issues.is_empty() || rng.u8(..3) == 0 {
            let repo = rng.usize(..2);
            let issue = self.repos[repo].open("New");
            let name = format!("github:acme/{}#{}", ["web", "api"][repo], issue.number);
            self.issues.push((issue, name, 0));
        }
        let index = rng.usize(self.issues.len().saturating_sub(10)..self.issues.len());
        let (issue, name, labels) = &mut self.issues[index];
        match (rng.u8(..8), LABELS.get(*labels)) {
            (0, _) => issue.list_behind(1),
            (1, _) => issue.retitle("ada", &format!("Title {}", rng.u32(..))),
            (2, _) => self.repos[rng.usize(..2)].issue(rng.usize(1..=120)).delete(),
            (_, Some(label)) => {
                issue.label("ada", label);
                self.expected.extend([format!("{label} {name}"), format!("after {label} {name}")]);
                if *label == SHIP {
                    let writes = ["Begun", "Shipped", "**ship** succeeded", "pull request", "cost of 1.0", "event"];
                    self.expected.extend(writes.map(|write| format!("{write} for {name}")));
                }
                *labels += 1;
            }
            (_, None) => issue.comment(),
        }
        // Listings lag for less than the ten minutes that are promised.
        if rng.u8(..10) == 0 {
            for (issue, ..) in self.issues.iter() {
                issue.catch_up();
            }
            self.github.pass_minutes(rng.i64(0..5));
        }
    }

    fn review(&mut self, rng: &mut Rng) {
        let repo = &self.repos[rng.usize(..2)];
        let latest = repo.pull_requests().into_iter().rev().take(3).filter_map(|pull| pull["number"].as_u64());
        let Some(number) = rng.choice(latest.collect::<Vec<_>>()).filter(|_| rng.u8(..4) == 0) else {
            return;
        };
        let (pull, wish) = (repo.issue(number as usize), format!("wish-{}", self.wishes.len()));
        let thread = pull.comment_on_line("ada", "work", &wish);
        self.wishes.push((pull, thread));
        self.expected.extend([format!("heard {wish}"), format!("Answered for {wish}")]);
    }
}

impl Scene for OnGitHub {
    fn sign_in(&self, machine: Project) -> Project {
        machine.config(&config());
        machine.on(&self.github)
    }

    fn host_code(&self, machine: &Project) {
        machine.host_repositories(&self.github, &["acme/web", "acme/api"]);
    }

    fn break_network(&self, faults: &dyn Fn() -> Faults) {
        self.github.intercept(faults().into_answers());
    }

    fn edit(&mut self, rng: &mut Rng) {
        self.edit_an_issue(rng);
        self.review(rng);
    }

    fn calm_down(&self) {
        self.github.behave();
        self.issues.iter().for_each(|(issue, ..)| issue.catch_up());
    }

    fn expected(&self) -> &[String] {
        &self.expected
    }

    fn written(&self) -> Vec<String> {
        let first_line = |comment: &str| comment.lines().next().unwrap_or_default().to_owned();
        let comments = self.issues.iter().flat_map(|(issue, name, _)| {
            issue.comments().into_iter().map(move |comment| format!("{} for {name}", first_line(&comment)))
        });
        let pulls = self.repos.iter().flat_map(Repo::pull_requests);
        let replies = self.wishes.iter().enumerate().flat_map(|(index, (pull, thread))| {
            pull.replies(thread).into_iter().map(move |reply| format!("{} for wish-{index}", first_line(&reply)))
        });
        comments
            .chain(replies)
            .chain(pulls.map(|pull| format!("pull request for {}", pull["title"].as_str().unwrap_or_default())))
            .collect()
    }
}
