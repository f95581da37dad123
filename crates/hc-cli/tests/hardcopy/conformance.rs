//! What every provider promises, tried on each.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use hc_testkit::{GitHub, Project, Reply, Server};
use serde_json::{Value, json};

use crate::support::*;

/// Somewhere with numbered things that have titles.
pub(crate) trait Remote {
    /// The source's own settings, the type of its nodes, and the attr that is the title.
    fn describe(&self) -> (String, &'static str, &'static str);
    /// Numbers are first used in order, from 1.
    fn put(&mut self, project: &Project, number: usize, title: Option<&str>);
    fn set_broken(&mut self, project: &Project, is_broken: bool);
}

pub(crate) fn conforms(project: Project, mut remote: impl Remote) {
    let (settings, node_type, title) = remote.describe();
    let on = format!("{{ type: {node_type}, created: true, updated: true, deleted: true }}");
    let run = format!("record $HC_CHANGE_TYPE {{{{attrs.{title}}}}}");
    project.config(&format!(
        "sources: [{{ name: it, {settings} }}]\nhooks: [{{ name: log, on: {on}, run: '{run}', limit: {{ runs: 2 }} }}]"
    ));
    let why = |run: usize| project.json(&format!("why {}", text(&project.runs()[run]["node"])))[0].clone();

    ["old", "older", "oldest"].iter().zip(1..).for_each(|(title, number)| remote.put(&project, number, Some(title)));
    project.run("sync --wait").exits(0).says("log would have fired for 3 nodes");
    assert_eq!([project.settle(""), project.settle("--full")], [NOTHING; 2]);

    let nodes = project.nodes();
    remote.put(&project, 1, Some("$(edited)"));
    remote.put(&project, 4, Some("new"));
    project.run("sync --dry-run").exits(0).says("would run log");
    remote.set_broken(&project, true);
    project.run("sync --full --wait").exits(1);
    assert!(project.json("status")["sources"][0]["error"].is_string());
    assert_eq!((project.nodes(), project.ran().len()), (nodes, 0));

    remote.set_broken(&project, false);
    assert_eq!(project.settle(""), ["created new", "updated $(edited)"]);
    assert_eq!(project.settle(""), NOTHING);
    assert_eq!(why(0)["fired"], true);

    remote.put(&project, 2, None);
    assert_eq!(project.settle("--full"), ["deleted older"]);
    assert_eq!((project.settle("--full").len(), project.nodes()), (0, nodes));

    for (title, ran) in [("twice", 1), ("thrice", 0)] {
        remote.put(&project, 1, Some(title));
        assert_eq!(project.settle("").len(), ran);
    }
    assert_has(&why(4)["reasons"][0], "limit reached");
}

/// Records that are in `items.json`, and on a server, two to a page.
struct Records {
    settings: String,
    titles: BTreeMap<usize, String>,
    served: Arc<Mutex<Option<Vec<Value>>>>,
    _server: Server,
}

fn records(settings: &str) -> Records {
    let served = Arc::<Mutex<Option<Vec<Value>>>>::default();
    let shared = served.clone();
    let server = Server::start(move |request| {
        let page = request.query("page").map_or(0, |page| page.parse().expect("a number"));
        let all = shared.lock().expect("no panic").clone();
        let Some(all) = all else { return Reply::error(500, "Broken") };
        let reply = Reply::new(200, json!(all.chunks(2).nth(page)));
        if all.len() > 2 * (page + 1) {
            reply.header("link", format!("</?page={}>; rel=next", page + 1))
        } else {
            reply
        }
    });
    Records { settings: settings.replace("URL", &server.url()), titles: BTreeMap::new(), served, _server: server }
}

impl Remote for Records {
    fn describe(&self) -> (String, &'static str, &'static str) {
        (format!("{}, type: Item", self.settings), "Item", "title")
    }

    fn put(&mut self, project: &Project, number: usize, title: Option<&str>) {
        self.titles.remove(&number);
        self.titles.extend(title.map(|title| (number, title.to_owned())));
        self.set_broken(project, false);
    }

    fn set_broken(&mut self, project: &Project, is_broken: bool) {
        let all: Vec<Value> = self.titles.iter().map(|(id, title)| json!({ "id": id, "title": title })).collect();
        project.write("items.json", if is_broken { "[{".to_owned() } else { json!(all).to_string() });
        *self.served.lock().expect("no panic") = (!is_broken).then_some(all);
    }
}

#[test]
fn file() {
    conforms(project(), records("provider: file, path: items.json"));
}

#[test]
fn exec() {
    conforms(project(), records("provider: exec, run: cat items.json"));
}

#[test]
fn http() {
    conforms(project(), records("provider: http, url: 'URL'"));
}

struct Branches;

impl Remote for Branches {
    fn describe(&self) -> (String, &'static str, &'static str) {
        ("provider: git, repositories: [{ path: repo }]".to_owned(), "git.Branch", "subject")
    }

    fn put(&mut self, project: &Project, number: usize, title: Option<&str>) {
        let change = title.map_or(format!("-d refs/heads/b{number}"), |title| {
            format!("refs/heads/b{number} $(git commit-tree -m '{title}' $(git write-tree))")
        });
        crate::git_and_exec::git(project, &format!("git init -q repo && cd repo && git update-ref {change}"));
    }

    fn set_broken(&mut self, project: &Project, is_broken: bool) {
        project.shell(if is_broken { "mv repo/.git away" } else { "mv away repo/.git" }).exits(0);
    }
}

#[test]
fn git() {
    conforms(project(), Branches);
}

impl Remote for GitHub {
    fn describe(&self) -> (String, &'static str, &'static str) {
        ("provider: github, repos: [acme/web]".to_owned(), "github.Issue", "title")
    }

    fn put(&mut self, _: &Project, number: usize, title: Option<&str>) {
        let repo = self.repo("acme/web");
        match title {
            None => repo.issue(number).delete(),
            Some(title) if number > repo.count() => drop(repo.open(title)),
            Some(title) => repo.issue(number).retitle("ada", title),
        }
    }

    fn set_broken(&mut self, _: &Project, is_broken: bool) {
        self.repo("acme/web").set_readable(!is_broken);
    }
}

#[test]
fn github() {
    let github = GitHub::start();
    conforms(project().on(&github), github);
}
