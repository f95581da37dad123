//! GitLab, Jira and Linear, as three ways to ask about the same kind of tickets. The clock moves only when told to, or with an edit.

mod gitlab;
mod jira;
mod linear;
mod merge_requests;
mod world;

use std::sync::{Arc, Mutex, MutexGuard};

use jiff::SignedDuration;
use serde_json::Value;

pub use self::merge_requests::{Job, MergeRequest};
use self::world::{Change, World};
use crate::{Project, Reply, Request, Server, lock, traffic_log};

/// The token of `bot`, who may do everything, and one that only reads.
const TOKEN: &str = "lin_api_loopback0nly";
const READING_TOKEN: &str = "lin_api_readsOnly";

type Interceptor = dyn Fn(&Request, &dyn Fn() -> Reply) -> Reply + Send + Sync;

/// Whose API a [`Board`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is a name")]
pub enum Service {
    GitLab,
    Jira,
    Linear,
}

/// A server with two projects: `acme/web` and `acme/team/api` on GitLab, and else `HUM` and `OPS`. `ada` is a member,
/// and `eve` a guest.
#[derive(Clone)]
pub struct Board {
    /// What it imitates.
    pub service: Service,
    world: Arc<Mutex<World>>,
    traffic: Arc<Mutex<Traffic>>,
    server: Arc<Server>,
}

#[derive(Default)]
struct Traffic {
    interceptor: Option<Arc<Interceptor>>,
    requests: Vec<Request>,
}

/// An issue of a [`Board`].
#[derive(Clone)]
pub struct Card {
    board: Board,
    index: usize,
}

impl Service {
    /// All three.
    pub const ALL: [Self; 3] = [Self::GitLab, Self::Jira, Self::Linear];

    /// That of its provider.
    pub fn name(self) -> &'static str {
        ["gitlab", "jira", "linear"][self as usize]
    }
}

impl Board {
    /// A token that may read, and not write.
    pub const READING_TOKEN: &str = READING_TOKEN;
    /// What follows `Basic` in a request to Jira.
    pub const JIRA_AUTH: &str = jira::WRITER.split_at("Basic ".len()).1;

    /// A server with no tickets.
    pub fn start(service: Service) -> Self {
        let (world, traffic) = (Arc::new(Mutex::new(World::new())), Arc::<Mutex<Traffic>>::default());
        let shared = (world.clone(), traffic.clone());
        let server = Arc::new(Server::start(move |request| serve(service, request, &shared.0, &shared.1)));
        lock(&world).url = server.url();
        Self { service, world, traffic, server }
    }

    /// Its origin.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The keys of a source that mirrors its first project, as for YAML in braces.
    pub fn source(&self) -> String {
        let url = self.url();
        match self.service {
            Service::GitLab => format!("provider: gitlab, api_url: '{url}', repos: [acme/web]"),
            Service::Jira => format!("provider: jira, url: '{url}', projects: [HUM]"),
            Service::Linear => format!("provider: linear, api_url: '{url}/graphql', teams: [HUM]"),
        }
    }

    /// The variable with its token.
    pub fn variable(&self) -> &'static str {
        ["GITLAB_TOKEN", "JIRA_API_TOKEN", "LINEAR_API_KEY"][self.service as usize]
    }

    /// Gives a project its token.
    pub fn sign_in(&self, project: Project) -> Project {
        project.env(self.variable(), TOKEN).env("JIRA_EMAIL", "bot@example.com")
    }

    /// Has `person` open an issue in the first project.
    pub fn open(&self, person: &str, title: &str, labels: &[&str]) -> Card {
        Card { board: self.clone(), index: self.world().open(0, person, title, labels) }
    }

    /// Adds issues of about 4 KB that no one has touched for a month. Call it first.
    pub fn seed(&self, count: usize) {
        let mut world = self.world();
        let (now, body) = (world.now, "Open the page, and press Save. It shows an error.\n".repeat(80));
        world.now -= SignedDuration::from_hours(30 * 24);
        for number in 1..=count {
            let index = world.open(0, "ada", &format!("Issue {number}"), &["bug"]);
            world.tickets[index].body.clone_from(&body);
        }
        world.now = now;
    }

    /// Has all its issues be made in the same moment, as by an import.
    pub fn import(&self) {
        let mut world = self.world();
        let first = world.tickets[0].created;
        world.tickets.iter_mut().for_each(|ticket| ticket.created = first);
    }

    /// Moves its clock.
    pub fn pass_minutes(&self, minutes: i64) {
        self.world().now += SignedDuration::from_mins(minutes);
    }

    /// Has Jira take its tokens only at the gateway, as it does those with scopes.
    pub fn give_scopes(&self) {
        self.world().has_scopes = true;
    }

    /// Gives each request to `answer`, along with the means to get the proper reply.
    pub fn intercept(&self, answer: impl Fn(&Request, &dyn Fn() -> Reply) -> Reply + Send + Sync + 'static) {
        lock(&self.traffic).interceptor = Some(Arc::new(answer));
    }

    /// Ends [`intercept`](Self::intercept).
    pub fn behave(&self) {
        lock(&self.traffic).interceptor = None;
    }

    /// The requests since this was last called.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut lock(&self.traffic).requests)
    }

    fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.world)
    }
}

impl Card {
    /// What people call it: `web#1` on GitLab, and else `HUM-1`.
    pub fn name(&self) -> String {
        let world = self.board.world();
        let ticket = &world.tickets[self.index];
        if self.board.service == Service::GitLab { format!("web#{}", ticket.number) } else { ticket.key() }
    }

    /// Has `person` add a label.
    pub fn label(&self, person: &str, name: &str) {
        self.change(person, Change::Label(name.to_owned(), true));
    }

    /// Has `person` change the title.
    pub fn retitle(&self, person: &str, title: &str) {
        self.change(person, Change::Title(title.to_owned()));
    }

    /// Has `person` change the body. For Jira, that may be a document as JSON.
    pub fn rewrite(&self, person: &str, body: &str) {
        self.change(person, Change::Body(body.to_owned()));
    }

    /// Has `person` give it the status `To Do`, `In Review`, `Done` or `Duplicate`.
    pub fn move_to(&self, person: &str, status: &str) {
        self.change(person, Change::Status(status.to_owned()));
    }

    /// Has `person` write a comment.
    pub fn say(&self, person: &str, body: &str) {
        self.board.world().comment(self.index, person, body.into());
    }

    /// Has `person` write a comment that only some may read.
    pub fn whisper(&self, person: &str, body: &str) {
        self.board.world().comment(self.index, person, body.into()).is_restricted = true;
    }

    /// Has `person` change its latest comment.
    pub fn edit_comment(&self, person: &str, body: &str) {
        let mut world = self.board.world();
        let id = world.tickets[self.index].comments.last().expect("a comment").id;
        world.edit_comment(self.index, id, person, body.into());
    }

    /// Has it wait for another issue.
    pub fn block_by(&self, blocker: &Self) {
        let mut world = self.board.world();
        world.tickets[self.index].blockers.push(blocker.index);
        world.tickets[self.index].updated = world.step();
    }

    /// Deletes it, or in Linear puts it in the trash.
    pub fn delete(&self) {
        let mut world = self.board.world();
        world.tickets[self.index].is_deleted = true;
        world.tickets[self.index].updated = world.step();
    }

    /// Moves it to the second project, where it has another key.
    pub fn transfer(&self) {
        let mut world = self.board.world();
        let (number, now) = (world.next_number(1, false), world.step());
        let ticket = &mut world.tickets[self.index];
        ticket.former_key = Some(ticket.key());
        (ticket.project, ticket.number, ticket.updated) = (1, number, now);
    }

    /// Keeps it out of listings, as an index that lags does, or lets it in.
    pub fn set_listed(&self, is_listed: bool) {
        self.board.world().tickets[self.index].is_listed = is_listed;
    }

    /// Each of its comments as it was sent: Markdown, or for Jira a document as JSON.
    pub fn comments(&self) -> Vec<String> {
        let text = |body: &Value| body.as_str().map_or_else(|| body.to_string(), str::to_owned);
        self.board.world().tickets[self.index].comments.iter().map(|comment| text(&comment.body)).collect()
    }

    /// Whether a service desk would show any of its comments by `bot` to a customer.
    pub fn has_public_comment(&self) -> bool {
        let world = self.board.world();
        let mut own = world.tickets[self.index].comments.iter().filter(|comment| comment.author == "bot");
        own.any(|comment| comment.properties.iter().all(|property| property["value"]["internal"] != true))
    }

    /// Its status, its labels, its assignee and the URLs that it links to.
    pub fn state(&self) -> (String, Vec<String>, Option<String>, Vec<String>) {
        let ticket = &self.board.world().tickets[self.index];
        (ticket.status.clone(), ticket.labels.clone(), ticket.assignee.clone(), ticket.links.clone())
    }

    fn change(&self, person: &str, change: Change) {
        self.board.world().change(self.index, person, change);
    }
}

fn serve(service: Service, request: &Request, world: &Mutex<World>, traffic: &Mutex<Traffic>) -> Reply {
    let interceptor = lock(traffic).interceptor.clone();
    let proper = || {
        let answer = [gitlab::answer, jira::answer, linear::answer][service as usize];
        let reply = answer(&mut lock(world), request);
        traffic_log::record(service.name(), request, &reply);
        reply.header("content-type", "application/json")
    };
    let reply = interceptor.map_or_else(proper, |answer| answer(request, &proper));
    let reply = if service == Service::GitLab { reply.header("x-gitlab-meta", "{}") } else { reply };
    lock(traffic).requests.push(request.clone());
    reply.header("date", lock(world).now.strftime("%a, %d %b %Y %H:%M:%S GMT"))
}
