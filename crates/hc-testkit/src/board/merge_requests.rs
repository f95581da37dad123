//! GitLab's merge requests, with their pipelines and their reviews.

use std::process::Command;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::gitlab::{FIRST_ID, PATHS, item, list, not_found, note, notes, obey_quick_actions, user};
use super::world::{Change, Ticket, World};
use super::{Board, Card};
use crate::{Project, Reply, Request};

/// What a merge request has and an issue does not.
#[derive(Default)]
pub(super) struct Branches {
    pub(super) source: String,
    target: String,
    pub(super) reviewers: Vec<String>,
    /// Each head that it has had, with the time of its push.
    versions: Vec<(String, Timestamp)>,
    /// It stays through a push, until the next one is made.
    pipeline: Option<Pipeline>,
    approvals: Vec<(String, Timestamp)>,
    objectors: Vec<String>,
    is_merged: bool,
    /// For so many more answers, it is not known whether it can be merged.
    unchecked_for: std::cell::Cell<usize>,
}

struct Pipeline {
    id: usize,
    head: String,
    is_for_merged_results: bool,
    jobs: Vec<Job>,
    retries: usize,
    at: Timestamp,
}

/// One job of a pipeline.
#[derive(Clone, Copy)]
pub enum Job {
    /// With its name and its status.
    Plain(&'static str, &'static str),
    /// It has failed, and may.
    AllowedToFail(&'static str),
    /// It is in a child pipeline, whose bridge has passed.
    InChild(&'static str, &'static str),
}

/// A merge request of a [`Board`].
#[derive(Clone)]
pub struct MergeRequest(Card);

impl Board {
    /// Has its first project's code be in the `remotes/` of `project`.
    pub fn host_code(&self, project: &Project) {
        project.host_repositories_of(&self.url(), &PATHS);
        self.world().code = project.path("remotes");
    }

    /// All of them, oldest first.
    pub fn merge_requests(&self) -> Vec<MergeRequest> {
        let world = self.world();
        let found = (0..world.tickets.len()).filter(|index| world.tickets[*index].branches.is_some());
        found.map(|index| MergeRequest(Card { board: self.clone(), index })).collect()
    }
}

impl std::ops::Deref for MergeRequest {
    type Target = Card;

    fn deref(&self) -> &Card {
        &self.0
    }
}

impl MergeRequest {
    /// It, as a listing gives it.
    pub fn json(&self) -> Value {
        self.with(|world, index| item(world, &world.tickets[index]))
    }

    /// Makes a pipeline for its head, or for that merged with its base.
    pub fn run_pipeline(&self, is_for_merged_results: bool, jobs: &[Job]) {
        self.with(|world, index| {
            let (id, at) = (world.next_id(), world.step());
            let branches = branches_of(world, index);
            branches.pipeline = Some(Pipeline {
                id,
                head: branches.head().to_owned(),
                is_for_merged_results,
                jobs: jobs.to_vec(),
                retries: 0,
                at,
            });
        });
    }

    /// How often its pipeline was retried.
    pub fn retries(&self) -> usize {
        self.with(|world, index| branches_of(world, index).pipeline.as_ref().map_or(0, |pipeline| pipeline.retries))
    }

    /// Has `person` approve it.
    pub fn approve(&self, person: &str) {
        self.with(|world, index| {
            world.change(index, person, Change::Told("approved this merge request"));
            let now = world.now;
            let branches = branches_of(world, index);
            branches.objectors.retain(|other| other != person);
            branches.approvals.retain(|(other, _)| other != person);
            branches.approvals.push((person.to_owned(), now));
        });
    }

    /// Has `person` ask for changes.
    pub fn request_changes(&self, person: &str) {
        self.with(|world, index| {
            world.change(index, person, Change::Told("requested changes"));
            branches_of(world, index).objectors.push(person.to_owned());
        });
    }

    /// Has `person` begin a thread on the first line of a file, and returns that thread.
    pub fn comment_on_line(&self, person: &str, path: &str, body: &str) -> usize {
        self.with(|world, index| {
            let position = json!({ "new_path": path, "new_line": 1, "old_line": null, "head_sha": branches_of(world, index).head() });
            let comment = world.comment(index, person, body.into());
            comment.thread = Some((comment.id, position));
            comment.id
        })
    }

    /// The text of each answer in a thread, oldest first.
    pub fn replies(&self, thread: usize) -> Vec<String> {
        self.with(|world, index| {
            let is_reply = |id, first: Option<usize>| first == Some(thread) && id != thread;
            let replies = world.tickets[index]
                .comments
                .iter()
                .filter(|it| is_reply(it.id, it.thread.as_ref().map(|(first, _)| *first)));
            replies.filter_map(|comment| Some(comment.body.as_str()?.to_owned())).collect()
        })
    }

    /// Has it be unknown, for so many answers, whether it can be merged.
    pub fn recheck(&self, answers: usize) {
        self.with(|world, index| branches_of(world, index).unchecked_for.set(answers));
    }

    fn with<T>(&self, act: impl FnOnce(&mut World, usize) -> T) -> T {
        let mut world = self.0.board.world();
        notice_pushes(&mut world);
        act(&mut world, self.0.index)
    }
}

fn branches_of(world: &mut World, index: usize) -> &mut Branches {
    world.tickets[index].branches.as_mut().expect("a merge request")
}

impl Branches {
    fn head(&self) -> &str {
        self.versions.last().map_or("", |(commit, _)| commit)
    }

    pub(super) fn add_to(&self, json: &mut Value) {
        let is_draft = json["title"].as_str().is_some_and(|title| title.to_lowercase().starts_with("draft:"));
        let status = if self.unchecked_for.get() > 0 {
            "checking"
        } else if is_draft {
            "draft_status"
        } else {
            "mergeable"
        };
        let own = json!({
            "source_branch": self.source, "target_branch": self.target, "sha": self.head(), "draft": is_draft, "has_conflicts": false,
            "source_project_id": json["project_id"], "target_project_id": json["project_id"], "detailed_merge_status": status,
            "state": if self.is_merged { "merged".into() } else { json["state"].clone() },
            "reviewers": self.reviewers.iter().map(|name| user(name)).collect::<Value>(),
        });
        own.as_object().into_iter().flatten().for_each(|(key, value)| json[key] = value.clone());
    }
}

impl Pipeline {
    fn json(&self, is_child: bool) -> Value {
        let statuses: Vec<&str> =
            self.jobs(is_child).filter(|(.., may_fail)| !may_fail).map(|(_, status, _)| status).collect();
        let status =
            ["running", "failed", "canceled"].into_iter().find(|it| statuses.contains(it)).unwrap_or("success");
        let (sha, name) = if self.is_for_merged_results {
            (format!("merge-of-{}", self.head), "refs/merge-requests/1/merge")
        } else {
            (self.head.clone(), "branch")
        };
        json!({ "id": 2 * self.id + usize::from(is_child), "project_id": FIRST_ID, "sha": sha, "ref": name, "status": status, "updated_at": self.at })
    }

    /// Each name and status, and whether it may fail.
    fn jobs(&self, is_child: bool) -> impl Iterator<Item = (&'static str, &'static str, bool)> {
        self.jobs.iter().filter_map(move |job| match *job {
            Job::Plain(name, status) if !is_child => Some((name, status, false)),
            Job::AllowedToFail(name) if !is_child => Some((name, "failed", true)),
            Job::InChild(name, status) if is_child => Some((name, status, false)),
            _ => None,
        })
    }
}

fn git(world: &World, project: usize, arguments: &[&str]) -> String {
    let output =
        Command::new("git").arg("-C").arg(world.code.join(format!("{}.git", PATHS[project]))).args(arguments).output();
    String::from_utf8_lossy(&output.expect("git runs").stdout).into_owned()
}

pub(super) fn notice_pushes(world: &mut World) {
    for index in 0..if world.code.as_os_str().is_empty() { 0 } else { world.tickets.len() } {
        let ticket = &world.tickets[index];
        let Some(branches) = ticket.branches.as_ref().filter(|_| ticket.is_open()) else { continue };
        // To start git for each merge request at each request would take too long, and a push leaves a loose ref.
        let file = world.code.join(format!("{}.git/refs/heads/{}", PATHS[ticket.project], branches.source));
        if let Some(head) = std::fs::read_to_string(file).ok().filter(|head| head.trim() != branches.head()) {
            let now = world.step();
            branches_of(world, index).versions.push((head.trim().to_owned(), now));
            world.tickets[index].touched = now;
        }
    }
}

pub(super) fn with_pipeline(world: &World, ticket: &Ticket) -> Value {
    let mut json = item(world, ticket);
    if let Some(branches) = &ticket.branches {
        json["head_pipeline"] = json!(branches.pipeline.as_ref().map(|pipeline| pipeline.json(false)));
        branches.unchecked_for.set(branches.unchecked_for.get().saturating_sub(1));
    }
    json
}

pub(super) fn of_project(
    world: &mut World,
    project: usize,
    route: (&str, &[&str]),
    sent: &Value,
    request: &Request,
) -> Reply {
    match route {
        ("POST", ["merge_requests"]) => open(world, project, sent),
        ("GET", ["repository", "files", path, "raw"]) => Reply::new(
            200,
            git(
                world,
                project,
                &["show", &format!("{}:{}", request.query("ref").unwrap_or_default(), path.replace("%2F", "/"))],
            ),
        ),
        ("GET", ["repository", "commits", commit]) => {
            Reply::new(200, json!({ "parent_ids": ["base", commit.trim_start_matches("merge-of-")] }))
        }
        ("GET", ["repository", "commits", commit, "merge_requests"]) => {
            let has_it = |it: &&Ticket| it.branches.as_ref().is_some_and(|branches| branches.head() == *commit);
            list(request, world.tickets.iter().filter(has_it).map(|ticket| item(world, ticket)))
        }
        ("GET", ["jobs", id, "trace"]) => Reply::new(
            200,
            format!(
                "section_start:1:step_script\r\x1b[0K\x1b[36;1mRunning\x1b[0;m\nJob {id} went wrong\nsection_end:2:step_script\r\x1b[0K\n"
            ),
        ),
        (_, ["pipelines", id, below]) => {
            let id: usize = id.parse().unwrap_or(0);
            let mut pipelines =
                world.tickets.iter_mut().filter_map(|ticket| ticket.branches.as_mut()?.pipeline.as_mut());
            pipelines
                .find(|it| it.id == id / 2)
                .map_or_else(not_found, |pipeline| of_pipeline(pipeline, id % 2 == 1, below, request))
        }
        _ => not_found(),
    }
}

fn of_pipeline(pipeline: &mut Pipeline, is_child: bool, below: &str, request: &Request) -> Reply {
    match below {
        "jobs" => {
            let copies = if request.query("include_retried").is_some() { pipeline.retries + 1 } else { 1 };
            let job = |((name, status, may_fail), id): (_, usize)| json!({ "id": id, "name": name, "status": status, "allow_failure": may_fail });
            list(
                request,
                (0..copies).flat_map(|_| {
                    pipeline.jobs(is_child).zip(100 * pipeline.id + 50 * usize::from(is_child)..).map(job)
                }),
            )
        }
        "bridges" => {
            let bridge =
                json!({ "id": 1, "name": "child", "status": "success", "downstream_pipeline": pipeline.json(true) });
            list(request, Some(bridge).filter(|_| !is_child && pipeline.jobs(true).next().is_some()).into_iter())
        }
        _ => {
            pipeline.retries += 1;
            Reply::new(201, pipeline.json(false))
        }
    }
}

fn open(world: &mut World, project: usize, sent: &Value) -> Reply {
    let text = |key: &str| sent[key].as_str().unwrap_or_default().to_owned();
    let has_branch = |it: &Ticket| {
        it.project == project && it.branches.as_ref().is_some_and(|it| it.source == text("source_branch"))
    };
    if world.tickets.iter().any(|ticket| ticket.is_open() && has_branch(ticket)) {
        return Reply::new(
            409,
            json!({ "message": ["Another open merge request already exists for this source branch"] }),
        );
    }
    let number = world.next_number(project, true);
    let index = world.add(project, number, "bot", &text("title"));
    world.tickets[index].body = text("description");
    world.tickets[index].branches =
        Some(Branches { source: text("source_branch"), target: text("target_branch"), ..Branches::default() });
    notice_pushes(world);
    obey_quick_actions(world, index, &sent["description"]);
    Reply::new(201, item(world, &world.tickets[index]))
}

pub(super) fn of_one(
    world: &mut World,
    index: usize,
    route: (&str, &[&str]),
    sent: &Value,
    request: &Request,
) -> Reply {
    let ticket = &world.tickets[index];
    let Some(branches) = &ticket.branches else { return not_found() };
    match route {
        ("GET", ["approvals"]) => {
            let approval = |(name, at): &(String, Timestamp)| json!({ "user": user(name), "approved_at": at });
            Reply::new(200, json!({ "approved_by": branches.approvals.iter().map(approval).collect::<Value>() }))
        }
        ("GET", ["reviewers"]) => list(
            request,
            branches.objectors.iter().map(|name| json!({ "user": user(name), "state": "requested_changes" })),
        ),
        ("GET", ["versions"]) => list(
            request,
            branches.versions.iter().rev().map(|(commit, at)| json!({ "head_commit_sha": commit, "created_at": at })),
        ),
        ("GET", ["discussions"]) => {
            let mut discussions: Vec<Value> = Vec::new();
            for note in notes(ticket) {
                let thread = ticket.comments.iter().find(|it| note["id"] == it.id).and_then(|it| it.thread.as_ref());
                let id = thread.map_or_else(|| note["id"].to_string(), |(first, _)| first.to_string());
                match discussions.iter_mut().find(|it| it["id"] == id).and_then(|it| it["notes"].as_array_mut()) {
                    Some(notes) => notes.push(note),
                    None => discussions.push(json!({ "id": id, "notes": [note] })),
                }
            }
            list(request, discussions.into_iter())
        }
        ("POST", ["discussions", id, "notes"]) => {
            let Some(thread) = ticket.comments.iter().find(|it| it.id.to_string() == *id).map(|it| it.thread.clone())
            else {
                return not_found();
            };
            let reply = world.comment(index, "bot", sent["body"].clone());
            reply.thread = thread;
            Reply::new(201, note(reply))
        }
        ("PUT", ["merge"]) if sent["sha"] != branches.head() => {
            Reply::error(409, "SHA does not match HEAD of source branch")
        }
        ("PUT", ["merge"]) if item(world, ticket)["detailed_merge_status"] != "mergeable" => {
            Reply::error(405, "405 Method Not Allowed")
        }
        ("PUT", ["merge"]) => {
            let closes = |it: &Ticket| {
                it.branches.is_none() && ticket.body.lines().any(|line| line == format!("Closes #{}", it.number))
            };
            for closed in world.tickets.iter().position(closes).into_iter().chain([index]) {
                world.change(closed, "bot", Change::Status("Done".to_owned()));
            }
            branches_of(world, index).is_merged = true;
            Reply::new(200, item(world, &world.tickets[index]))
        }
        _ => not_found(),
    }
}
