//! Pull requests and blockers as GitHub's GraphQL gives them. One request tells which of fifty have changed.

use hc_provider::Error;
use serde::Deserialize;
use serde_json::{Value, json};

use super::checks::{CheckRun, Reported, WorkflowRun};
use super::without_checks_permission::{Listings, Tally};
use crate::following::pull::{Check, Mergeability, Pull};
use crate::following::review::{LineComment, Review, end_of_hunk};
use crate::following::{Answer, Asked};
use crate::forge::blockers::Blocker;
use crate::forge::repository::Repository;
use crate::github::graphql::{BatchQuery, Hole, Item, login, nodes, text, time, variables_for};

/// Of a hundred checks and a hundred reviews each.
const MAX_PAGES: usize = 100;

/// Whatever happens to a pull request changes some of this.
const GLANCE: BatchQuery = BatchQuery {
    name: "Glance",
    field: "pullRequest",
    fragment: "fragment Fields on PullRequest {
  state headRefName headRefOid baseRefName isCrossRepository mergeable updatedAt
  reviews(last: 1) { totalCount nodes { updatedAt } }
  dismissed: reviews(first: 1, states: DISMISSED) { totalCount }
  commits(last: 1) { nodes { commit {
    oid
    checkSuites(last: 100) { nodes {
      status conclusion updatedAt workflowRun { url event createdAt workflow { databaseId name } }
    } }
    statusCheckRollup { contexts(first: 1) { checkRunCountsByState { state count } statusContextCountsByState { state count } } }
  } } }
}",
};

const DETAILS: &str = "query Details(
  $owner: String!, $name: String!, $number: Int!, $commit: GitObjectID!, $afterReview: String, $afterCheck: String
) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) { reviews(first: 100, after: $afterReview) {
      pageInfo { hasNextPage endCursor }
      nodes {
        fullDatabaseId state body url submittedAt author { __typename login } commit { oid }
        comments(first: 100) { nodes { fullDatabaseId replyTo { fullDatabaseId } path line originalLine diffHunk body } }
      }
    } }
    object(oid: $commit) { ... on Commit { statusCheckRollup { contexts(first: 100, after: $afterCheck) {
      pageInfo { hasNextPage endCursor }
      nodes {
        __typename
        ... on CheckRun {
          databaseId name status conclusion detailsUrl title summary startedAt completedAt
          checkSuite { status conclusion updatedAt workflowRun { url event createdAt workflow { databaseId name } } }
        }
        ... on StatusContext { context state targetUrl description createdAt }
      }
    } } } }
  }
}";

/// GitHub allows fifty.
const BLOCKERS: BatchQuery = BatchQuery {
    name: "Blockers",
    field: "issue",
    fragment: "fragment Fields on Issue { blockedBy(first: 50) { nodes { number state repository { nameWithOwner } } } }",
};

struct Details {
    reviews: Vec<Review>,
    /// `None` if the token may not read all of them.
    checks: Option<Reported>,
}

impl Repository {
    pub(super) async fn ask_graphql(&self, asked: &[Asked<'_>]) -> Vec<Result<Answer, Error>> {
        let numbers: Vec<&str> = asked.iter().map(|asked| asked.number()).collect();
        let glances = match self.query_each(GLANCE, &numbers).await {
            Ok(glances) => glances,
            Err(error) => return asked.iter().map(|_| Err(error.clone())).collect(),
        };
        let mut answers = Vec::new();
        for (asked, glance) in asked.iter().zip(glances) {
            let pull = if glance.is_gone() { Ok(None) } else { self.complete_glance(asked, &glance).await.map(Some) };
            answers.push(pull.map(|pull| Answer { pull, now: glance.now }));
        }
        answers
    }

    async fn complete_glance(&self, asked: &Asked<'_>, glance: &Item) -> Result<Pull, Error> {
        let are_checks_hidden = self.are_checks_hidden(&glance.holes, &["commits"])?;
        if let Some(hole) = glance.holes.first().filter(|_| glance.data.is_null()) {
            return Err(self.api.hole_error(hole));
        }
        let commit = &glance.data["commits"]["nodes"][0]["commit"];
        let mut pull = read_glance(&glance.data);
        let known = asked.known();
        let mut listings = known.and_then(|known| Listings::deserialize(&known.cache).ok());

        if let Some(known) = known.filter(|known| known.fingerprint == pull.fingerprint) {
            pull.reviews.clone_from(&known.reviews);
            pull.checks.clone_from(&known.checks);
        } else {
            let Details { reviews, checks } = self.details(asked.number(), &pull.head_sha).await?;
            pull.reviews = reviews;
            listings = match checks.filter(|_| !are_checks_hidden) {
                Some(mut reported) => {
                    reported.runs.extend(nodes(&commit["checkSuites"]).filter_map(read_workflow_run));
                    pull.checks = reported.into_checks();
                    None
                }
                None => Some(Listings { changed_at: glance.now, ..listings.unwrap_or_default() }),
            };
        }
        // The glance of such a token does not show a workflow that has no job, so REST is asked on each poll.
        if let Some(listings) = &mut listings {
            let tally = Tally::of_counts(&commit["statusCheckRollup"]["contexts"]["checkRunCountsByState"]);
            pull.checks = self.checks_by_rest(asked.number(), &pull.head_sha, tally, listings).await?;
        }
        Ok(Pull { cache: json!(listings), ..pull })
    }

    /// Pages through the reviews and the checks together. Once one of them is at its end, its pages are empty.
    async fn details(&self, number: &str, commit: &str) -> Result<Details, Error> {
        let mut variables = variables_for(&self.identity.full_name, Some(number));
        variables["commit"] = commit.into();
        let mut details = Details { reviews: Vec::new(), checks: Some(Reported::default()) };
        for _ in 0..MAX_PAGES {
            let answer = self.api.query(DETAILS, variables.clone()).await?;
            let repository = &answer.data["repository"];
            let reviews = &repository["pullRequest"]["reviews"];
            details.reviews.extend(nodes(reviews).filter_map(read_review));

            let checks = &repository["object"]["statusCheckRollup"]["contexts"];
            let are_hidden =
                self.are_checks_hidden(&answer.holes, &["repository", "object"])? || repository["object"].is_null();
            details.checks = details.checks.filter(|_| !are_hidden).and_then(|earlier| add_checks(earlier, checks));

            let has_more_reviews = turn_page(reviews, &mut variables["afterReview"]);
            let has_more_checks = details.checks.is_some() && turn_page(checks, &mut variables["afterCheck"]);
            if !has_more_reviews && !has_more_checks {
                return Ok(details);
            }
        }
        Err(Error::Source(format!("#{number} has more than {MAX_PAGES}00 checks or reviews")))
    }

    /// Whether the token was refused some of the checks, which are inside these `fields`. Any other hole is
    /// an error, since the answer would pass for one with no checks or no reviews.
    fn are_checks_hidden(&self, holes: &[Hole], fields: &[&str]) -> Result<bool, Error> {
        match holes.iter().find(|hole| !(hole.is_forbidden() && hole.is_inside(fields))) {
            Some(hole) => Err(self.api.hole_error(hole)),
            None => Ok(!holes.is_empty()),
        }
    }

    /// The blockers of each issue, or `None` for an issue that is gone.
    pub(super) async fn blockers_by_graphql(&self, numbers: &[&str]) -> Result<Vec<Option<Vec<Blocker>>>, Error> {
        // A blocker that the token may not see is null, and so is not known to be closed.
        let blocker = |issue: &Value| Blocker {
            name: issue["repository"]["nameWithOwner"]
                .as_str()
                .map(|repository| format!("{repository}#{}", issue["number"])),
            is_open: issue["state"] != "CLOSED",
        };
        let blockers = |issue: &Item| match issue.holes.iter().find(|hole| !hole.is_inside(&["blockedBy"])) {
            _ if issue.is_gone() => Ok(None),
            Some(hole) => Err(self.api.hole_error(hole)),
            None => Ok(Some(nodes(&issue.data["blockedBy"]).map(blocker).collect())),
        };
        self.query_each(BLOCKERS, numbers).await?.iter().map(blockers).collect()
    }
}

/// Moves `cursor` past this page, and returns whether another follows. An empty page has no cursor.
fn turn_page(page: &Value, cursor: &mut Value) -> bool {
    if let Some(end) = page["pageInfo"]["endCursor"].as_str() {
        *cursor = end.into();
    }
    page["pageInfo"]["hasNextPage"] == true
}

/// `None` if the page has a check that the token may not see.
fn add_checks(mut reported: Reported, page: &Value) -> Option<Reported> {
    for context in nodes(page) {
        match context["__typename"].as_str()? {
            "StatusContext" => reported.statuses.push(read_status(context)),
            _ => reported.check_runs.push(read_check_run(context)),
        }
    }
    Some(reported)
}

fn read_glance(glance: &Value) -> Pull {
    Pull {
        fingerprint: hc_provider::digest(&glance.to_string()),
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
        ..Pull::default()
    }
}

/// The conclusion of a suite or a check run, which is empty while that is under way.
fn conclusion(of: &Value) -> String {
    if of["status"] == "COMPLETED" { text(&of["conclusion"]) } else { String::new() }
}

/// `None` for another app's suite, which may stay queued for ever.
fn read_workflow_run(suite: &Value) -> Option<WorkflowRun> {
    let run = &suite["workflowRun"];
    Some(WorkflowRun {
        url: run["url"].as_str()?.to_owned(),
        workflow_id: run["workflow"]["databaseId"].as_u64().unwrap_or_default(),
        name: text(&run["workflow"]["name"]),
        event: text(&run["event"]),
        conclusion: conclusion(suite).to_lowercase(),
        created_at: time(&run["createdAt"]).unwrap_or_default(),
        updated_at: time(&suite["updatedAt"]).unwrap_or_default(),
    })
}

fn read_status(status: &Value) -> Check {
    Check {
        url: status["targetUrl"].as_str().map(Into::into),
        at: time(&status["createdAt"]),
        ..Check::new(text(&status["context"]), &text(&status["state"]), &text(&status["description"]))
    }
}

fn read_check_run(check_run: &Value) -> CheckRun {
    let run = read_workflow_run(&check_run["checkSuite"]);
    let summary = format!("{}\n\n{}", text(&check_run["title"]), text(&check_run["summary"]));
    let check = Check {
        url: check_run["detailsUrl"].as_str().map(Into::into),
        at: time(&check_run["completedAt"]),
        job: check_run["databaseId"].as_u64().filter(|_| run.is_some()),
        ..Check::new(text(&check_run["name"]), &conclusion(check_run), &summary)
    };
    CheckRun { check, run, started_at: time(&check_run["startedAt"]) }
}

fn read_review(review: &Value) -> Option<Review> {
    let comment = |comment: &Value| LineComment {
        path: text(&comment["path"]),
        line: comment["originalLine"].as_u64().or(comment["line"].as_u64()),
        body: text(&comment["body"]),
        author: login(&review["author"]),
        code: end_of_hunk(&text(&comment["diffHunk"])),
        // A reply has to name the thread's first comment.
        thread: id_of(&comment["replyTo"]).or(id_of(comment)).unwrap_or_default().to_string(),
    };
    Some(Review {
        id: id_of(review)?,
        state: Some(text(&review["state"]).to_lowercase()).filter(|state| state != "pending")?,
        body: text(&review["body"]),
        author: login(&review["author"]),
        commit: text(&review["commit"]["oid"]),
        url: text(&review["url"]),
        created_at: time(&review["submittedAt"]).unwrap_or_default(),
        comments: nodes(&review["comments"]).map(comment).collect(),
    })
}

fn id_of(object: &Value) -> Option<u64> {
    object["fullDatabaseId"].to_string().trim_matches('"').parse().ok()
}
