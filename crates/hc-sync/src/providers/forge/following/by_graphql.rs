//! Pull requests and blockers as GitHub's GraphQL gives them. One request tells which of fifty have changed.

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};
use url::Url;

use super::blockers::Blocker;
use super::pull::{Check, CheckState, Mergeability, Pull};
use super::review::{LineComment, Review};
use super::{Answers, Asked};
use crate::Error;
use crate::http::Request;
use crate::providers::forge::repository::Repository;

const ITEMS_PER_REQUEST: usize = 50;
/// Of a hundred each.
const MAX_PAGES_OF_CHECKS: usize = 100;

/// Whatever happens to a pull request changes some of this.
const GLANCE: &str = "fragment Fields on PullRequest {
  state headRefName headRefOid baseRefName isCrossRepository mergeable updatedAt
  reviews(last: 1) { totalCount nodes { updatedAt } }
  dismissed: reviews(first: 1, states: DISMISSED) { totalCount }
  commits(last: 1) { nodes { commit {
    oid
    checkSuites(last: 50) { nodes { status updatedAt workflowRun { url } } }
    statusCheckRollup { contexts(first: 1) { checkRunCountsByState { state count } statusContextCountsByState { state count } } }
  } } }
}";

const DETAILS: &str =
    "query Details($owner: String!, $name: String!, $number: Int!, $commit: GitObjectID!, $after: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) { reviews(last: 100) { nodes {
      fullDatabaseId state body url submittedAt author { __typename login } commit { oid }
      comments(first: 100) { nodes { path line originalLine body } }
    } } }
    object(oid: $commit) { ... on Commit { statusCheckRollup { contexts(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes {
        __typename
        ... on CheckRun {
          databaseId name status conclusion detailsUrl title summary startedAt completedAt
          checkSuite { workflowRun { workflow { name } } }
        }
        ... on StatusContext { context state targetUrl description createdAt }
      }
    } } } }
  }
}";

/// GitHub allows fifty.
const BLOCKERS: &str =
    "fragment Fields on Issue { blockedBy(first: 50) { nodes { number state repository { nameWithOwner } } } }";

/// Where GraphQL is, given where the REST API is.
pub(in crate::providers) fn url_beside(rest: &Url) -> Url {
    let mut url = rest.clone();
    url.set_path(&format!("{}/graphql", rest.path().trim_end_matches('/').trim_end_matches("/v3")));
    url
}

impl Repository {
    pub(super) async fn ask_graphql(&self, url: &Url, asked: &[Asked<'_>]) -> Result<Answers, Error> {
        let numbers: Vec<&str> = asked.iter().map(|asked| asked.node.key.as_str()).collect();
        let (glances, now) = self.ask_about_each(url, ("Glance", "pullRequest", GLANCE), &numbers).await?;
        let mut pulls = Vec::new();
        for (asked, glance) in asked.iter().zip(glances) {
            if glance.is_null() {
                pulls.push(None);
                continue;
            }
            let mut pull = read_glance(&glance);
            match asked.memo.as_ref().map(|memo| &memo.pull).filter(|known| known.fingerprint == pull.fingerprint) {
                Some(known) => {
                    pull.checks.clone_from(&known.checks);
                    pull.reviews.clone_from(&known.reviews);
                }
                None => self.add_details(url, &asked.node.key, &mut pull).await?,
            }
            pulls.push(Some(pull));
        }
        Ok(Answers { pulls, now })
    }

    /// The blockers of each issue, or `None` for an issue that is gone.
    pub(super) async fn blockers_by_graphql(
        &self,
        url: &Url,
        numbers: &[&str],
    ) -> Result<Vec<Option<Vec<Blocker>>>, Error> {
        let (issues, _) = self.ask_about_each(url, ("Blockers", "issue", BLOCKERS), numbers).await?;
        // A blocker that the token may not see is null, and so is not known to be closed.
        let blocker = |issue: &Value| Blocker {
            name: issue["repository"]["nameWithOwner"]
                .as_str()
                .map(|repository| format!("{repository}#{}", issue["number"])),
            is_open: issue["state"] != "CLOSED",
        };
        Ok(issues
            .iter()
            .map(|issue| (!issue.is_null()).then(|| nodes(&issue["blockedBy"]).map(blocker).collect()))
            .collect())
    }

    async fn add_details(&self, url: &Url, number: &str, pull: &mut Pull) -> Result<(), Error> {
        let mut variables = json!({ "number": number.parse::<u64>().unwrap_or_default(), "commit": pull.head_sha });
        let mut contexts = Vec::new();
        for _ in 0..MAX_PAGES_OF_CHECKS {
            let (repository, _) = self.query(url, DETAILS, variables.clone()).await?;
            pull.reviews = nodes(&repository["pullRequest"]["reviews"]).filter_map(read_review).collect();
            let page = &repository["object"]["statusCheckRollup"]["contexts"];
            contexts.extend(nodes(page).map(read_check));
            if page["pageInfo"]["hasNextPage"] != true {
                break;
            }
            variables["after"] = page["pageInfo"]["endCursor"].clone();
        }
        // A workflow that was started anew leaves its earlier checks behind. Of those with one name, the last counts.
        contexts.sort_by(|(a_began, a), (b_began, b)| (&a.name, b_began).cmp(&(&b.name, a_began)));
        contexts.dedup_by(|(_, later), (_, first)| later.name == first.name);
        pull.checks.extend(contexts.into_iter().map(|(_, check)| check));
        Ok(())
    }

    /// Asks for the `fragment` of the `field` with each number. One that is gone is null.
    async fn ask_about_each(
        &self,
        url: &Url,
        (name, field, fragment): (&str, &str, &str),
        numbers: &[&str],
    ) -> Result<(Vec<Value>, Timestamp), Error> {
        let mut answers = Vec::new();
        let mut now = Timestamp::now();
        for chunk in numbers.chunks(ITEMS_PER_REQUEST) {
            let chunk: Vec<u64> = chunk.iter().map(|number| number.parse().unwrap_or_default()).collect();
            let fields: String =
                chunk.iter().map(|number| format!("n{number}: {field}(number: {number}) {{ ...Fields }} ")).collect();
            let query = format!(
                "query {name}($owner: String!, $name: String!) {{ repository(owner: $owner, name: $name) {{ {fields}}} }}\n{fragment}"
            );
            let mut repository;
            (repository, now) = self.query(url, &query, json!({})).await?;
            answers.extend(
                chunk
                    .iter()
                    .map(|number| repository.get_mut(format!("n{number}")).map(Value::take).unwrap_or_default()),
            );
        }
        Ok((answers, now))
    }

    /// Returns `repository`, and the time by GitHub's clock.
    async fn query(&self, url: &Url, query: &str, mut variables: Value) -> Result<(Value, Timestamp), Error> {
        let (owner, name) = self.identity.full_name.split_once('/').unwrap_or_default();
        variables["owner"] = owner.into();
        variables["name"] = name.into();
        let body = json!({ "query": query, "variables": variables }).to_string();
        let response =
            self.api.send::<Value>(Request { method: &Method::POST, url, body: Some(&body), etag: None }).await?;
        let now = response.date();
        let mut answer = self.api.value(response)?;

        // An answer with a hole in it would pass for one with no checks. Only a whole item or a blocker may be missing.
        let is_harmless = |error: &&Value| {
            let path = error["path"].as_array().map_or(&[][..], Vec::as_slice);
            (error["type"] == "NOT_FOUND" && path.len() == 2) || (path.len() > 3 && path[2] == "blockedBy")
        };
        if let Some(error) = answer["errors"].as_array().into_iter().flatten().find(|error| !is_harmless(error)) {
            let message = self.api.client.sanitize(error["message"].as_str().unwrap_or("an error"));
            let advice = if error["type"] == "FORBIDDEN" {
                "; the token needs to read Checks, Commit statuses and Actions"
            } else {
                ""
            };
            return Err(Error::Source(format!("GitHub's GraphQL answered: {message}{advice}")));
        }
        let repository = answer.pointer_mut("/data/repository").filter(|repository| repository.is_object());
        repository
            .map(|it| (it.take(), now))
            .ok_or_else(|| Error::Source("GitHub's GraphQL gave no repository".to_owned()))
    }
}

fn nodes(connection: &Value) -> impl Iterator<Item = &Value> {
    connection["nodes"].as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

fn read_glance(glance: &Value) -> Pull {
    let commit = &glance["commits"]["nodes"][0]["commit"];
    // A workflow that has been started has more checks to come. Other suites may stay queued for ever.
    let workflows = nodes(&commit["checkSuites"]).filter(|suite| suite["workflowRun"].is_object());
    let unfinished = workflows.filter(|suite| suite["status"] != "COMPLETED");
    Pull {
        fingerprint: crate::digest(&glance.to_string()),
        is_open: glance["state"] == "OPEN",
        is_merged: glance["state"] == "MERGED",
        is_fork: glance["isCrossRepository"] == true,
        head: text(&glance["headRefName"]),
        head_sha: text(&glance["headRefOid"]),
        base: text(&glance["baseRefName"]),
        mergeability: match glance["mergeable"].as_str() {
            Some("MERGEABLE") => Mergeability::Clean,
            Some("CONFLICTING") => Mergeability::Conflicting,
            _ => Mergeability::Unknown,
        },
        checks: unfinished.map(|suite| Check::new(text(&suite["workflowRun"]["url"]), "pending", "")).collect(),
        reviews: Vec::new(),
    }
}

/// The check, and when it began. One that has yet to begin is the latest.
fn read_check(context: &Value) -> (Timestamp, Check) {
    if context["__typename"] == "StatusContext" {
        let check = Check::new(text(&context["context"]), &text(&context["state"]), &text(&context["description"]));
        let at = time(&context["createdAt"]);
        return (at.unwrap_or_default(), Check { url: context["targetUrl"].as_str().map(Into::into), at, ..check });
    }
    let workflow = context["checkSuite"]["workflowRun"]["workflow"]["name"].as_str();
    let name = workflow.into_iter().chain(context["name"].as_str()).collect::<Vec<_>>().join(" / ");
    let state = if context["status"] == "COMPLETED" { text(&context["conclusion"]) } else { String::new() };
    let check = Check::new(name, &state, &format!("{}\n\n{}", text(&context["title"]), text(&context["summary"])));
    let job = context["databaseId"].as_u64().filter(|_| workflow.is_some() && check.state == CheckState::Failed);
    let check =
        Check { url: context["detailsUrl"].as_str().map(Into::into), at: time(&context["completedAt"]), job, ..check };
    (time(&context["startedAt"]).unwrap_or(Timestamp::MAX), check)
}

fn read_review(review: &Value) -> Option<Review> {
    // GraphQL leaves out the suffix that tells an app from a person of the same name.
    let suffix = if review["author"]["__typename"] == "Bot" { "[bot]" } else { "" };
    let comment = |comment: &Value| LineComment {
        path: text(&comment["path"]),
        line: comment["originalLine"].as_u64().or(comment["line"].as_u64()),
        body: text(&comment["body"]),
    };
    Some(Review {
        id: review["fullDatabaseId"].to_string().trim_matches('"').parse().ok()?,
        state: Some(text(&review["state"]).to_lowercase()).filter(|state| state != "pending")?,
        body: text(&review["body"]),
        author: review["author"]["login"].as_str().map(|login| format!("{login}{suffix}")),
        commit: text(&review["commit"]["oid"]),
        url: text(&review["url"]),
        created_at: time(&review["submittedAt"]).unwrap_or_default(),
        comments: nodes(&review["comments"]).map(comment).collect(),
    })
}
