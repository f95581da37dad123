//! Write access through a team. Since 1.24, Gitea reports `read` for such a person.

use std::collections::HashMap;

use hc_provider::Error;
use hc_provider::http::StatusCode;
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::forge::User;
use crate::forge::people::grants_write;
use crate::forge::repository::Repository;

#[derive(Deserialize)]
struct Team {
    id: u64,
    /// What its members may do with each part of a repository.
    units_map: Option<HashMap<String, String>>,
}

impl Team {
    fn may_write_code(&self) -> bool {
        self.units_map.as_ref().and_then(|units| units.get("repo.code")).is_some_and(|access| grants_write(access))
    }
}

impl Repository {
    pub(super) async fn writes_through_a_team(&self, login: &str) -> Result<bool, Error> {
        // Any token may make this check, so a stranger is rejected without a token that can read teams.
        if !self.can_be_assigned(login).await? {
            return Ok(false);
        }
        let response = self.api.get::<Vec<Team>>(&self.url(&["teams"]), None).await?;
        if response.status == StatusCode::METHOD_NOT_ALLOWED {
            // The repository is a person's, and has no teams.
            return Ok(false);
        }
        // One team that says yes is enough, even if the token may not look into another.
        let mut answer = Ok(false);
        for team in self.api.value(response)?.iter().filter(|team| team.may_write_code()) {
            match self.is_member(login, team).await {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(error) => answer = Err(error),
            }
        }
        answer
    }

    /// Fails if the token could not tell who is in a team.
    pub(super) async fn can_read_teams(&self) -> Result<(), Error> {
        let response = self.api.get::<Vec<Team>>(&self.url(&["teams"]), None).await?;
        if response.status == StatusCode::METHOD_NOT_ALLOWED {
            return Ok(());
        }
        for team in self.api.value(response)?.iter().filter(|team| team.may_write_code()) {
            self.is_member("anyone", team).await?;
        }
        Ok(())
    }

    /// True of everyone with write access to any part of the repository.
    async fn can_be_assigned(&self, login: &str) -> Result<bool, Error> {
        let people: Vec<User> = self.api.value(self.api.get(&self.url(&["assignees"]), None).await?)?;
        Ok(people.iter().any(|person| person.login.eq_ignore_ascii_case(login)))
    }

    async fn is_member(&self, login: &str, team: &Team) -> Result<bool, Error> {
        let id = team.id.to_string();
        let member = self.api.get::<IgnoredAny>(&self.api.url(["teams", &id, "members", login]), None).await?;
        if member.status.is_success() {
            return Ok(true);
        }
        // A token from outside the organisation gets a 404 for members too, so a 404 alone proves nothing.
        let team = self.api.get::<IgnoredAny>(&self.api.url(["teams", &id]), None).await?;
        match (member.status, team.status.is_success()) {
            (StatusCode::NOT_FOUND, true) => Ok(false),
            _ => Err(self.permission_query_error(login, member)),
        }
    }
}
