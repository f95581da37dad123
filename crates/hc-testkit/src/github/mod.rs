//! GitHub, as far as issues and pull requests go. Its clock moves only when told to, or with an edit.

mod allowances;
mod app;
mod checks;
mod edit;
mod git;
mod graphql;
mod images;
mod merging;
mod paging;
mod render;
mod reviews;
mod routes;
mod tokens;
mod unlisted;
mod world;
mod writes;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

pub use self::checks::Workflow;
pub use self::edit::{Issue, Repo};
pub use self::images::IMAGE;
pub use self::tokens::TokenKind;
use self::world::World;
use crate::{Reply, Request, Server, lock, traffic_log};

/// A classic token of `ada`'s, which may do everything.
pub const TOKEN: &str = "ghp_loopback0nly";

/// What the manual asks for a token that has permissions.
pub const PERMISSIONS: [&str; 6] =
    ["issues=write", "pull_requests=write", "contents=write", "checks=read", "statuses=read", "actions=read"];

type Interceptor = dyn Fn(&Request, &dyn Fn() -> Reply) -> Reply + Send + Sync;

/// A request that was answered.
#[derive(Clone, Debug)]
pub struct Served {
    /// The request.
    pub request: Request,
    /// The status of its answer.
    pub status: u16,
    /// When the answer was ready to send.
    pub at: Instant,
}

#[derive(Default)]
struct Traffic {
    interceptor: Option<Arc<Interceptor>>,
    latency: Duration,
    served: Vec<Served>,
    in_flight: usize,
    most_in_flight: usize,
}

/// The server, and the handle by which a test changes what is on it.
#[derive(Clone)]
pub struct GitHub {
    world: Arc<Mutex<World>>,
    traffic: Arc<Mutex<Traffic>>,
    server: Arc<Server>,
}

impl GitHub {
    /// A server with no repositories. `ada` has write access to all that it will have.
    pub fn start() -> Self {
        let world = Arc::new(Mutex::new(World::new()));
        let traffic = Arc::<Mutex<Traffic>>::default();
        let shared = (world.clone(), traffic.clone());
        let server = Arc::new(Server::start(move |request| serve(request, &shared.0, &shared.1)));
        Self { world, traffic, server }
    }

    /// What to give as `api_url`.
    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The repository with this name, which is made if need be.
    pub fn repo(&self, name: &str) -> Repo {
        Repo { world: self.world.clone(), id: self.world().find_or_create(name) }
    }

    /// The time by its clock.
    pub fn now(&self) -> Timestamp {
        self.world().now
    }

    /// Moves its clock, either way.
    pub fn pass_minutes(&self, minutes: i64) {
        self.world().now += SignedDuration::from_mins(minutes);
    }

    /// Sets its clock, which otherwise begins at the present.
    pub fn set_clock(&self, now: Timestamp) {
        self.world().now = now;
    }

    /// From now on, edits fall within the same second.
    pub fn stop_clock(&self) {
        self.world().tick = SignedDuration::ZERO;
    }

    /// Makes this owner a person, whom `/orgs` does not know.
    pub fn make_person(&self, login: &str) {
        self.world().people.push(login.to_owned());
    }

    /// Installs its one App for these owners. Each token that the App gets lasts so long.
    pub fn install_app(&self, owners: &[&str], token_life: Duration) {
        self.set_app_permissions(&PERMISSIONS);
        let app = &mut self.world().app;
        app.owners = owners.iter().map(|owner| (*owner).to_owned()).collect();
        app.token_life = token_life;
    }

    /// Sets what its App may do, such as `issues=write`. At first it may do all that the manual asks for.
    pub fn set_app_permissions(&self, permissions: &[&str]) {
        self.world().app.permissions = permissions.iter().map(|permission| (*permission).to_owned()).collect();
    }

    /// Gives each request to `answer`, along with the means to get the proper reply.
    pub fn intercept(&self, answer: impl Fn(&Request, &dyn Fn() -> Reply) -> Reply + Send + Sync + 'static) {
        lock(&self.traffic).interceptor = Some(Arc::new(answer));
    }

    /// Ends [`intercept`](Self::intercept).
    pub fn behave(&self) {
        lock(&self.traffic).interceptor = None;
    }

    /// Delays every answer.
    pub fn set_latency(&self, latency: Duration) {
        lock(&self.traffic).latency = latency;
    }

    /// The requests since this was last called.
    pub fn take_served(&self) -> Vec<Served> {
        std::mem::take(&mut lock(&self.traffic).served)
    }

    /// The most requests that were ever being answered at once.
    pub fn most_in_flight(&self) -> usize {
        lock(&self.traffic).most_in_flight
    }

    fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.world)
    }
}

fn serve(request: &Request, world: &Mutex<World>, traffic: &Mutex<Traffic>) -> Reply {
    let (interceptor, latency) = {
        let mut traffic = lock(traffic);
        traffic.in_flight += 1;
        traffic.most_in_flight = traffic.most_in_flight.max(traffic.in_flight);
        (traffic.interceptor.clone(), traffic.latency)
    };
    std::thread::sleep(latency);
    let proper = || {
        let reply = routes::answer(&mut lock(world), request);
        traffic_log::record("github", request, &reply);
        reply
    };
    let reply = interceptor.map_or_else(proper, |answer| answer(request, &proper));
    let date = lock(world).now.strftime("%a, %d %b %Y %H:%M:%S GMT");

    let mut traffic = lock(traffic);
    traffic.in_flight -= 1;
    traffic.served.push(Served { request: request.clone(), status: reply.status, at: Instant::now() });
    reply.header("date", date)
}
