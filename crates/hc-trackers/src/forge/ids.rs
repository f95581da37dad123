//! How a repository is named in the ids of its nodes. That is by its name alone, unless an earlier source
//! mirrors a repository of that name on another server.

use std::borrow::Cow;
use std::collections::HashSet;

use hc_provider::{Context, Error, lock};

use super::{Forge, Site, discovery};

/// What one source mirrors, and on which server.
#[derive(Clone, Debug)]
pub struct Mirrored {
    site: Site,
    repos: Vec<String>,
    orgs: Vec<String>,
}

impl Forge {
    /// What it mirrors, for [`after`](Self::after).
    pub fn mirrored(&self) -> Mirrored {
        Mirrored { site: self.site.clone(), repos: self.repos.clone(), orgs: self.orgs.clone() }
    }

    /// Tells it of the sources before it in the same store. Where one of those has the name of a repository on another
    /// server, its own ids get its host, as in `gitea:git.example.com/acme/web#12`.
    #[must_use]
    pub fn after(self, mut earlier: Vec<Mirrored>) -> Self {
        earlier.retain(|other| other.site.flavor.terms().name == self.site.flavor.terms().name);
        let has_other_server = earlier.iter().any(|other| other.site.base != self.site.base);
        Self { earlier: if has_other_server { earlier } else { Vec::new() }, ..self }
    }

    /// Each name belongs to the server of the first source that mirrors it.
    pub(super) async fn find_taken_names(&self, context: &Context) -> Result<(), Error> {
        let mut seen = HashSet::new();
        let mut taken = HashSet::new();
        for Mirrored { site, repos, orgs } in &self.earlier {
            let mut names = repos.clone();
            for org in orgs {
                // Until an owner has been listed, it may have a repository of any name.
                names.extend(
                    discovery::remembered_names(site, org, context).await?.unwrap_or_else(|| vec![org.clone()]),
                );
            }
            let new = names.into_iter().map(|name| name.to_lowercase()).filter(|name| seen.insert(name.clone()));
            taken.extend(new.filter(|_| site.base != self.site.base));
        }
        *lock(&self.site.taken_names) = taken;
        Ok(())
    }
}

impl Site {
    pub(crate) fn name_in_ids<'a>(&self, repository: &'a str) -> Cow<'a, str> {
        let taken = lock(&self.taken_names);
        let is_taken = |name: &str| !taken.is_empty() && taken.contains(&name.to_lowercase());
        if is_taken(repository) || repository.split('/').next().is_some_and(is_taken) {
            format!("{}/{repository}", self.base.authority()).into()
        } else {
            repository.into()
        }
    }

    /// Such as `github:acme/web#12`.
    pub(crate) fn issue_id(&self, repository: &str, number: impl std::fmt::Display) -> String {
        format!("{}:{}#{number}", self.flavor.terms().name, self.name_in_ids(repository))
    }
}
