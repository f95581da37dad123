//! Linear's GraphQL. A query may cost 10,000 points, and nested lists multiply, so each list says how long it may be.

use std::collections::HashMap;
use std::sync::Mutex;

use hc_provider::http::{HttpResponse, Method, StatusCode, error_message_in};
use hc_provider::{Context, Error, WriteError};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::nodes::{COMMENT, Comment, ISSUE, Issue, User};
use super::{Linear, NAME, TOKEN_VARIABLE};
use crate::service::Service;

pub(super) const NEEDS: &str = "the permission Write, for this team";
pub(super) const PAGE_INFO: &str = "pageInfo { hasNextPage endCursor }";
/// For the comments and the history of one issue, and for the labels of one team.
const MAX_PAGES: usize = 200;

pub(super) struct Api {
    pub(super) service: Service,
    url: Url,
    /// Who is a full member, for the length of one sync.
    pub(super) members: Mutex<HashMap<String, bool>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Connection<T> {
    pub(super) nodes: Vec<T>,
    #[serde(default)]
    page_info: PageInfo,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Team {
    pub(super) id: String,
    pub(super) key: String,
}

impl<T> Connection<T> {
    pub(super) fn of(nodes: Vec<T>) -> Self {
        Self { nodes, page_info: PageInfo::default() }
    }

    pub(super) fn has_more(&self) -> bool {
        self.page_info.has_next_page
    }

    pub(super) fn next(&self) -> Option<String> {
        self.page_info.end_cursor.clone().filter(|_| self.has_more())
    }
}

impl Api {
    pub(super) async fn connect(linear: &Linear, context: &Context) -> Result<Self, Error> {
        let (token, authorization) = linear.authorization()?;
        let http = linear.options.http(&linear.api_url).header("authorization", authorization).secret(token);
        let service = Service::new(("Linear", TOKEN_VARIABLE), &linear.api_url, http, context).await?;
        Ok(Self { service, url: linear.api_url.clone(), members: Mutex::default() })
    }

    /// The answer's `data`, and the time by the server's clock.
    pub(super) async fn query<T: DeserializeOwned>(
        &self,
        query: &str,
        variables: Value,
    ) -> Result<(T, Timestamp), Error> {
        let request = json!({ "query": query, "variables": variables });
        let response = self.service.client.post_query::<Value>(self.url.as_str(), &request).await?;
        let now = response.date();
        let data = self.data_of(self.service.value(response)?).map_err(Error::Source)?;
        let unexpected = |error| Error::Source(format!("Linear's answer is not the one expected ({error})"));
        Ok((serde_json::from_value(data).map_err(unexpected)?, now))
    }

    /// Every item of the list at `pointer`, for a query that takes `$after`.
    pub(super) async fn all<T: DeserializeOwned>(
        &self,
        query: &str,
        mut variables: Value,
        pointer: &str,
    ) -> Result<Vec<T>, Error> {
        let mut all = Vec::new();
        for _ in 0..MAX_PAGES {
            let (mut data, _) = self.query::<Value>(query, variables.clone()).await?;
            let Some(list) = data.pointer_mut(pointer) else { return Ok(all) };
            let page: Connection<T> = serde_json::from_value(list.take())
                .map_err(|error| Error::Source(format!("Linear's answer is not the one expected ({error})")))?;
            let next = page.next();
            all.extend(page.nodes);
            let Some(next) = next else { return Ok(all) };
            variables["after"] = next.into();
        }
        Err(Error::Source(format!("Linear has more than {MAX_PAGES} pages of {pointer}")))
    }

    /// Sends a mutation once, and returns its payload, which the query calls `made`.
    pub(super) async fn mutate(&self, query: &str, variables: Value) -> Result<Value, WriteError> {
        let response =
            self.service.send(Method::POST, &self.url, &json!({ "query": query, "variables": variables })).await?;
        let mut data = self.refusal_in(response)?;
        if data["made"]["success"] != true {
            return Err(self.service.dropped("make the change", NEEDS));
        }
        Ok(data["made"].take())
    }

    fn refusal_in(&self, response: HttpResponse<Value>) -> Result<Value, WriteError> {
        let is_bad_request = response.status == StatusCode::BAD_REQUEST;
        let refused = |reason: String| {
            if is_about_a_missing_entity(&reason) { WriteError::Gone(reason) } else { WriteError::Refused(reason) }
        };
        match self.service.value_for_write(response, NEEDS) {
            Ok(answer) if answer["errors"][0]["extensions"]["type"] == "internal error" => {
                Err(WriteError::InDoubt(self.data_of(answer).err().unwrap_or_default()))
            }
            Ok(answer) => self.data_of(answer).map_err(refused),
            Err(WriteError::Refused(reason)) if is_bad_request => Err(refused(reason)),
            Err(error) => Err(error),
        }
    }

    /// An answer with any error is none, since a part that is missing would pass for an empty one.
    fn data_of(&self, mut answer: Value) -> Result<Value, String> {
        if answer["errors"].get(0).is_none() && answer["data"].is_object() {
            return Ok(answer["data"].take());
        }
        Err(format!(
            "Linear answered: {}",
            self.service.client.sanitize(&error_message_in(&answer).unwrap_or_default())
        ))
    }

    /// The token's user, who is asked for once.
    pub(super) async fn login(&self) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Data {
            viewer: User,
        }
        let (context, memo) = (self.service.context(), format!("login {}", self.service.client.identity()));
        if let Some(known) = context.recall(&memo).await? {
            return Ok(known);
        }
        let (Data { viewer }, _) = self.query("query { viewer { displayName } }", json!({})).await?;
        context.remember(&memo, &viewer.display_name).await.map(|()| viewer.display_name)
    }

    /// What a key means is asked once for each token.
    pub(super) async fn team(&self, key: &str) -> Result<Team, Error> {
        let (context, memo) = (self.service.context(), format!("{NAME} team {} {key}", self.service.client.identity()));
        if let Some(known) = context.recall(&memo).await? {
            return Ok(known);
        }
        let team = self.find_team(json!({ "key": { "eq": key } })).await?;
        let team =
            team.ok_or_else(|| Error::Source("Linear has no such team, or does not show it to the token".to_owned()))?;
        context.remember(&memo, &team).await.map(|()| team)
    }

    pub(super) async fn find_team(&self, filter: Value) -> Result<Option<Team>, Error> {
        let query = "query($filter: TeamFilter) { teams(first: 1, filter: $filter) { nodes { id key } } }";
        Ok(self.all(query, json!({ "filter": filter }), "/teams").await?.pop())
    }

    /// One page of the issues that pass a filter, archived and trashed ones too.
    pub(super) async fn issues(
        &self,
        filter: Value,
        after: Option<&str>,
    ) -> Result<(Connection<Issue>, Timestamp), Error> {
        #[derive(Deserialize)]
        struct Data {
            issues: Connection<Issue>,
        }
        let query = format!(
            "query($filter: IssueFilter, $after: String) {{
               issues(first: 100, after: $after, filter: $filter, includeArchived: true, orderBy: createdAt) {{ {PAGE_INFO} nodes {{ {ISSUE} }} }} }}"
        );
        let (Data { mut issues }, now) = self.query(&query, json!({ "filter": filter, "after": after })).await?;
        for issue in issues.nodes.iter_mut().filter(|issue| issue.labels.has_more()) {
            let query = format!(
                "query($id: String!, $after: String) {{ issue(id: $id) {{ labels(first: 250, after: $after) {{ {PAGE_INFO} nodes {{ id name }} }} }} }}"
            );
            issue.labels = Connection::of(self.all(&query, json!({ "id": issue.id }), "/issue/labels").await?);
        }
        Ok((issues, now))
    }

    /// A filter finds nothing where `issue(id:)` would be an error.
    pub(super) async fn issue(&self, id: &str) -> Result<Option<Issue>, Error> {
        Ok(self.issues(json!({ "id": { "eq": id } }), None).await?.0.nodes.pop())
    }

    pub(super) async fn comments(
        &self,
        filter: Value,
        after: Option<&str>,
    ) -> Result<(Connection<Comment>, Timestamp), Error> {
        #[derive(Deserialize)]
        struct Data {
            comments: Connection<Comment>,
        }
        let (Data { comments }, now) =
            self.query(&comments_query(), json!({ "filter": filter, "after": after })).await?;
        Ok((comments, now))
    }

    pub(super) async fn all_comments(&self, filter: Value) -> Result<Vec<Comment>, Error> {
        self.all(&comments_query(), json!({ "filter": filter }), "/comments").await
    }
}

/// Only Linear's words tell what is missing from what is invalid.
pub(super) fn is_about_a_missing_entity(reason: &str) -> bool {
    reason.contains("Entity not found")
}

fn comments_query() -> String {
    format!(
        "query($filter: CommentFilter, $after: String) {{
           comments(first: 100, after: $after, filter: $filter, includeArchived: true, orderBy: createdAt) {{ {PAGE_INFO} nodes {{ {COMMENT} }} }} }}"
    )
}

impl Linear {
    /// The token, and its header. A personal key goes as it is, and any other token as a bearer's.
    pub(super) fn authorization(&self) -> Result<(String, String), Error> {
        let token = self.options.token_from(TOKEN_VARIABLE).ok_or_else(|| Error::Unset(TOKEN_VARIABLE.to_owned()))?;
        let header = if token.starts_with("lin_api_") { token.clone() } else { format!("Bearer {token}") };
        Ok((token, header))
    }
}
