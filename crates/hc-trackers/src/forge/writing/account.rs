//! In whose name a token pushes.

use hc_provider::{Account, Context, Error, WriteError};
use serde::Deserialize;

use super::Session;
use crate::forge::Forge;
use crate::forge::api::Api;

#[derive(Deserialize)]
pub(crate) struct Profile {
    pub(crate) id: u64,
    pub(crate) login: String,
    #[serde(alias = "full_name")]
    name: Option<String>,
    pub(crate) email: Option<String>,
}

impl Forge {
    /// This is asked once for each token.
    pub(super) async fn account_for(&self, repository: &str, context: &Context) -> Result<Option<Account>, WriteError> {
        let session = Session::for_repository(self, context, repository, "", false).await?;
        let memo = format!("account {}", session.api.client.identity());
        if let Some(known) = context.recall(&memo).await? {
            return Ok(Some(known));
        }
        let login = match Api::login_of(self, self.token_for_writes(), context).await {
            Ok(Some(login)) => login,
            Err(error @ (Error::Store(_) | Error::RateLimited { .. })) => return Err(error.into()),
            Ok(None) | Err(_) => return Ok(None),
        };
        let profile: Profile = session.get(&session.api.url(["users", &login])).await?;
        let account = Account {
            email: self.site.flavor.commit_email(&profile, &self.site),
            name: profile.name.filter(|name| !name.is_empty()).unwrap_or_else(|| profile.login.clone()),
            login: profile.login,
        };
        context.remember(&memo, &account).await?;
        Ok(Some(account))
    }
}
