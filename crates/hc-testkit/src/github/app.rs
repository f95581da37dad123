//! The App `helper`, as far as signing in goes. It is the test's job to check a JWT.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::render::{fill, user_json};
use super::routes::not_found;
use super::world::World;
use crate::Reply;

#[derive(Default)]
pub(super) struct App {
    /// An installation's id is its owner's index.
    pub(super) owners: Vec<String>,
    pub(super) token_life: Duration,
    pub(super) permissions: Vec<String>,
    /// Each token, its owner, and when it was made.
    tokens: Vec<(String, String, Instant)>,
}

impl App {
    /// Whether this token is alive, and is for an owner that the request names.
    pub(super) fn accepts(&self, token: &str, request: &str) -> bool {
        let is_good = |(own, owner, made_at): &(String, String, Instant)| {
            own == token && request.contains(owner) && made_at.elapsed() < self.token_life
        };
        self.tokens.iter().any(is_good)
    }
}

/// The answer to a request with a JWT.
pub(super) fn answer(world: &mut World, path: &[&str]) -> Reply {
    let url = Value::from("https://github.com/apps/helper");
    let mut json = json!({ "id": 0, "permissions": {}, "events": [], "html_url": url });
    fill(&mut json, "created updated", "_at", &json!(world.now));
    let app = &mut world.app;
    match path {
        ["app"] => {
            json["owner"] = user_json("acme");
            fill(&mut json, "slug name node_id description", "", &"helper".into());
            json["external_url"] = url;
        }
        [_, owner, .., "installation"] => {
            let Some(id) = app.owners.iter().position(|known| known == owner) else { return not_found() };
            fill(&mut json, "id app_id target_id", "", &id.into());
            fill(&mut json, "access_tokens repositories", "_url", &url);
            fill(&mut json, "app_slug target_type", "", &"helper".into());
            fill(&mut json, "account single_file_name suspended_by suspended_at", "", &Value::Null);
            json["repository_selection"] = "all".into();
        }
        ["app", "installations", id, "access_tokens"] => {
            let token = format!("ghs_secret{}", app.tokens.len());
            app.tokens.push((token.clone(), app.owners[id.parse::<usize>().expect("an id")].clone(), Instant::now()));
            let permissions: Value = app.permissions.iter().filter_map(|it| it.split_once('=')).collect();
            let expires_at = world.now + app.token_life;
            return Reply::new(201, json!({ "token": token, "expires_at": expires_at, "permissions": permissions }));
        }
        _ => return not_found(),
    }
    Reply::new(200, json)
}
