//! A branch's rules on GitHub. The server lets an administrator's merge past them, so they are asked about first.

use hc_provider::http::Method;
use hc_provider::{Error, WriteError, WriteResult};
use serde::Deserialize;
use serde_json::{Value, json};

use super::graphql::{Answer, Hole, variables_for};
use crate::forge::writing::Session;
use crate::forge::writing::merge::Merge;

const STANDING: &str = "query Standing($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) { id headRefOid mergeStateStatus isMergeQueueEnabled isInMergeQueue }
  }
}";

const ENQUEUE: &str = "mutation Enqueue($id: ID!, $commit: GitObjectID!) {
  enqueuePullRequest(input: { pullRequestId: $id, expectedHeadOid: $commit }) { mergeQueueEntry { position } }
}";

/// How a pull request stands with the rules of its base.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Standing {
    pub(super) id: String,
    head_ref_oid: String,
    merge_state_status: String,
    is_merge_queue_enabled: bool,
    is_in_merge_queue: bool,
}

enum Ruling {
    Allowed,
    /// GitHub is still finding out.
    Undecided,
    Refused(&'static str),
}

impl Standing {
    pub(super) fn is_queued_at(&self, commit: &str) -> bool {
        self.is_in_merge_queue && self.head_ref_oid == commit
    }

    fn ruling(&self) -> Ruling {
        match self.merge_state_status.as_str() {
            // `UNSTABLE` means that a check has failed which no rule requires.
            "CLEAN" | "HAS_HOOKS" | "UNSTABLE" => Ruling::Allowed,
            "UNKNOWN" => Ruling::Undecided,
            "DIRTY" => Ruling::Refused("it conflicts with its base, and so is not mergeable"),
            "DRAFT" => Ruling::Refused("it is a draft"),
            "BEHIND" => Ruling::Refused("the rules of its base require it to be up to date"),
            _ => Ruling::Refused("the rules of its base are not met, such as a required review or check"),
        }
    }
}

impl Session {
    pub(super) async fn merge_by_the_rules(&self, merge: &Merge<'_>) -> Result<WriteResult, WriteError> {
        let standing = self.standing(merge.number).await?;
        match standing.ruling() {
            _ if standing.is_queued_at(merge.commit) => Ok(merge.queued()),
            Ruling::Undecided => {
                Err(merge.ask_again(self, "GitHub has not found out whether the rules of its base allow it"))
            }
            _ if standing.is_merge_queue_enabled => {
                self.enqueue(&standing, merge.commit).await.map(|()| merge.queued())
            }
            Ruling::Refused(why) => Err(merge.refusal(why)),
            Ruling::Allowed => {
                let request = json!({ "merge_method": merge.method, "sha": merge.commit });
                merge.send(self, Method::PUT, request, "Base branch was modified").await
            }
        }
    }

    pub(super) async fn standing(&self, number: &str) -> Result<Standing, WriteError> {
        let mut answer = self.api.query(STANDING, variables_for(&self.repository, Some(number))).await?;
        if let Some(hole) = answer.holes.first() {
            return Err(self.write_error(hole));
        }
        let standing = answer.data.pointer_mut("/repository/pullRequest").map(Value::take);
        let unreadable = |_| Error::Source(format!("GitHub does not say whether #{number} may be merged"));
        Ok(serde_json::from_value(standing.unwrap_or_default()).map_err(unreadable)?)
    }

    /// Adds it to the merge queue, unless its head has left `commit`. The queue itself holds everyone to the rules.
    async fn enqueue(&self, standing: &Standing, commit: &str) -> Result<(), WriteError> {
        let answer =
            self.mutate(ENQUEUE, json!({ "id": standing.id, "commit": commit }), self.terms.push_permission).await?;
        if !answer["enqueuePullRequest"]["mergeQueueEntry"].is_object() {
            return Err(WriteError::InDoubt("the pull request does not show in the merge queue yet".to_owned()));
        }
        Ok(())
    }

    /// Returns the data of the answer. A refusal names the `permission`.
    pub(super) async fn mutate(&self, mutation: &str, variables: Value, permission: &str) -> Result<Value, WriteError> {
        let request = json!({ "query": mutation, "variables": variables });
        let client = self.api.client.clone().for_graphql().await?;
        let response = self.send_by(&client, Method::POST, &self.api.graphql_url(), Some(request)).await?;
        let answer: Answer = self.parse(self.value(response, permission)?)?;
        match answer.holes.first() {
            Some(hole) if hole.is_timeout() => Err(WriteError::InDoubt(self.api.hole_error(hole).to_string())),
            Some(hole) => Err(self.write_error(hole)),
            None => Ok(answer.data),
        }
    }

    fn write_error(&self, hole: &Hole) -> WriteError {
        let error = self.api.hole_error(hole);
        if hole.is_rate_limit() { error.into() } else { WriteError::Refused(error.to_string()) }
    }
}
