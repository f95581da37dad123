//! GitLab, Jira and Linear, each against its imitation.

mod clients;
mod documents;
mod merge_requests;
mod people;
mod reading;
mod whole_job;
mod writing;

use hc_testkit::{Board, Card, Project, Reply, Service};

use crate::conformance::{Remote, conforms};
use crate::support::*;

/// Runs a test on each of the three, side by side.
fn on_each(test: fn(Board)) {
    let start = |service: Service| {
        std::thread::Builder::new().name(service.name().to_owned()).spawn(move || test(Board::start(service)))
    };
    let threads = Service::ALL.map(|service| start(service).expect("a thread"));
    assert!(threads.map(|thread| thread.join().is_ok()).iter().all(|has_passed| *has_passed));
}

/// A project that has taken its baseline. In `hooks`, `SERVICE` is the provider's name.
fn mirroring(board: &Board, keys: &str, hooks: &str) -> Project {
    let project = board.sign_in(project());
    let hooks = hooks.replace("SERVICE", board.service.name());
    project.config(&format!("sources: [{{ name: it, {}, {keys} }}]\nhooks: [{hooks}]", board.source()));
    project.settle("");
    project
}

struct Cards(Board, Vec<Card>);

impl Remote for Cards {
    fn describe(&self) -> (String, &'static str, &'static str) {
        (self.0.source(), ["gitlab.Issue", "jira.Issue", "linear.Issue"][self.0.service as usize], "title")
    }

    fn put(&mut self, _: &Project, number: usize, title: Option<&str>) {
        match (self.1.get(number - 1), title) {
            (Some(card), Some(title)) => card.retitle("ada", title),
            (Some(card), None) => card.delete(),
            (None, title) => self.1.push(self.0.open("ada", title.unwrap_or_default(), &[])),
        }
    }

    fn set_broken(&mut self, _: &Project, is_broken: bool) {
        self.0.intercept(move |_, proper| if is_broken { Reply::error(500, "Broken") } else { proper() });
    }
}

#[test]
fn each_conforms() {
    on_each(|board| conforms(board.sign_in(project()), Cards(board, Vec::new())));
}
