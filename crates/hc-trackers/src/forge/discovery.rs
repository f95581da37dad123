//! From the names in a config to repositories, which are known by their ids.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hc_provider::http::{Body, StatusCode, VisitedPages};
use hc_provider::{Context, Error, lock};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use url::Url;

use super::Part;
use super::Site;
use super::api::Api;
use super::repository::Repository;

/// How long an owner's listing is used again while requests are scarce.
const LISTING_REUSE: Duration = Duration::from_secs(60);

/// An owner's repositories as this process last listed them, and when.
type LastListing = Mutex<Option<(Instant, Vec<Identity>)>>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Identity {
    pub(crate) id: u64,
    pub(crate) full_name: String,
    created_at: Option<Timestamp>,
    #[serde(skip_serializing)]
    pub(crate) has_issues: Option<bool>,
    /// Set if Gitea keeps its issues elsewhere. `has_issues` is true all the same.
    #[serde(skip_serializing)]
    pub(crate) external_tracker: Option<serde_json::Value>,
    /// Set for a repository that was made while its owner was being watched: all in it is news.
    #[serde(default)]
    pub(crate) news_from: Option<Timestamp>,
}

/// A repository that the config names. Its id is looked up once, and checked when there is news.
pub(crate) async fn named(api: &Arc<Api>, name: &str) -> Result<Repository, Error> {
    let remembered = api.client.context().recall(&identity_memo(api, name)).await?;
    let is_verified = remembered.is_none();
    let identity = match remembered {
        Some(identity) => identity,
        None => look_up(api, name).await.map_err(|error| error.within(name))?,
    };
    Ok(Repository::named(api, identity, name, is_verified))
}

pub(crate) async fn is_remembered(api: &Api, name: &str) -> Result<bool, Error> {
    Ok(api.client.context().recall::<Identity>(&identity_memo(api, name)).await?.is_some())
}

/// Asks what a name means now.
pub(crate) async fn look_up(api: &Api, name: &str) -> Result<Identity, Error> {
    let url = api.url(["repos"].into_iter().chain(name.split('/')));
    let identity = api.value(api.get(&url, None).await?)?;
    api.client.context().remember(&identity_memo(api, name), &identity).await?;
    Ok(identity)
}

/// The repositories that an owner had when it was last listed, if it ever was.
pub(super) async fn remembered_names(
    site: &Site,
    login: &str,
    context: &Context,
) -> Result<Option<Vec<String>>, Error> {
    let owner: Option<Owner> = context.recall(&owner_memo(site, login)).await?;
    Ok(owner.map(|owner| owner.repositories().map(|identity| identity.full_name.clone()).collect()))
}

fn owner_memo(site: &Site, login: &str) -> String {
    format!("owner {}", site.address(Part::Issues, login))
}

fn identity_memo(api: &Api, name: &str) -> String {
    format!("repository {}", api.site.address(Part::Issues, name))
}

/// An owner's repositories as last listed.
#[derive(Serialize, Deserialize)]
struct Owner {
    watched_since: Timestamp,
    is_person: bool,
    pages: Vec<OwnerPage>,
}

#[derive(Clone, Serialize, Deserialize)]
struct OwnerPage {
    url: String,
    etag: Option<String>,
    next: Option<String>,
    repositories: Vec<Identity>,
}

impl Owner {
    fn repositories(&self) -> impl Iterator<Item = &Identity> {
        self.pages.iter().flat_map(|page| &page.repositories)
    }
}

/// Every repository of an organisation or a person.
pub(crate) async fn owned_by(api: &Arc<Api>, login: &str) -> Result<Vec<Repository>, Error> {
    let memo = owner_memo(&api.site, login);
    let last_listing = api.client.context().shared(memo.clone(), LastListing::default);
    if let Some((at, identities)) = &*lock(&last_listing)
        && at.elapsed() < LISTING_REUSE
        && api.client.is_throttled()
    {
        return Ok(identities.iter().map(|identity| Repository::listed(api, identity.clone(), login, false)).collect());
    }
    let before: Option<Owner> = api.client.context().recall(&memo).await?;
    let mut owner = list(api, login, before.as_ref()).await.map_err(|error| error.within(login))?;

    if let Some(before) = &before {
        let old: HashSet<u64> =
            before.repositories().filter(|known| known.news_from.is_none()).map(|known| known.id).collect();
        for repository in owner.pages.iter_mut().flat_map(|page| &mut page.repositories) {
            let is_new = !old.contains(&repository.id) && repository.created_at >= Some(before.watched_since);
            repository.news_from = is_new.then(|| before.watched_since - SignedDuration::from_secs(1));
        }
        let listed: HashSet<u64> = owner.repositories().map(|repository| repository.id).collect();
        for gone in before.repositories().filter(|known| !listed.contains(&known.id)) {
            api.client.context().warn(format!(
                "{} is no longer listed for {login}, or the token cannot read it; its nodes are kept",
                gone.full_name
            ));
        }
    }
    api.client.context().remember(&memo, &owner).await?;
    *lock(&last_listing) = Some((Instant::now(), owner.repositories().cloned().collect()));
    Ok(owner.repositories().map(|identity| Repository::listed(api, identity.clone(), login, true)).collect())
}

async fn first_page(api: &Api, login: &str, is_person: bool) -> Url {
    if is_person {
        api.site.flavor.repositories_of_person(api, login).await
    } else {
        api.listing(["orgs", login, "repos"])
    }
}

async fn list(api: &Api, login: &str, before: Option<&Owner>) -> Result<Owner, Error> {
    let mut is_person = before.is_some_and(|owner| owner.is_person);
    let mut watched_since = before.map(|owner| owner.watched_since);
    let mut next = Some(first_page(api, login, is_person).await);
    let mut visited = VisitedPages::default();
    let mut pages = Vec::new();
    while let Some(url) = next {
        visited.visit(&url)?;
        let known = before.and_then(|owner| owner.pages.iter().find(|page| page.url == url.as_str()));
        let known = known.filter(|page| api.can_trust_etag(page.repositories.len(), page.next.is_some()));
        let response = api.get(&url, known.and_then(|page| page.etag.as_deref())).await?;
        if response.status == StatusCode::NOT_FOUND && !is_person && pages.is_empty() {
            is_person = true;
            next = Some(first_page(api, login, true).await);
            continue;
        }
        watched_since.get_or_insert(response.date());
        let page = match (known, &response.body) {
            (Some(known), Body::Unchanged) => known.clone(),
            _ => OwnerPage {
                url: url.into(),
                etag: response.etag(),
                next: api.next_page(&response)?.map(String::from),
                repositories: api.value(response)?,
            },
        };
        next = page.next.as_deref().and_then(|next| Url::parse(next).ok());
        pages.push(page);
    }
    Ok(Owner { watched_since: watched_since.unwrap_or_else(Timestamp::now), is_person, pages })
}
