//! `check --online`: what the token may do in each team.

use hc_provider::{Context, Finding, Needs, WriteError, new_marker};
use serde_json::json;

use super::Linear;
use super::api::{Api, NEEDS, Team};
use super::writing::UPDATE;

const CREATE_LABEL: &str =
    "mutation($input: IssueLabelCreateInput!) { made: issueLabelCreate(input: $input) { success } }";

impl Linear {
    pub(super) async fn probe_all(&self, context: &Context, needs: &Needs) -> Vec<Finding> {
        let api = match Api::connect(self, context).await {
            Ok(api) => api,
            Err(error) => return vec![Finding::new(&self.source, "read", Err(error))],
        };
        let mut findings = Vec::new();
        for key in &self.teams {
            let team = api.team(key).await;
            findings.push(Finding::new(key, "read", team.as_ref().map(drop)));
            let Ok(team) = team else { continue };
            if needs.write {
                findings.push(Finding::new(key, "write", api.try_writing().await));
            }
            for label in &needs.labels {
                findings.push(api.try_label(&team, label, needs.creates_labels).await);
            }
        }
        findings
    }
}

impl Api {
    /// This edits an issue that does not exist. A token that may only read is refused before that is found out.
    async fn try_writing(&self) -> Result<(), String> {
        match self.mutate(UPDATE, json!({ "id": new_marker(), "input": {} })).await {
            Ok(_) | Err(WriteError::Gone(_)) => Ok(()),
            Err(error) => Err(format!("{error}; the key needs {NEEDS}")),
        }
    }

    async fn try_label(&self, team: &Team, name: &str, creates: bool) -> Finding {
        let ability = format!("label `{name}`");
        match self.label(team, name).await {
            Ok(None) if creates => {
                let created = self.mutate(CREATE_LABEL, json!({ "input": { "name": name, "teamId": team.id } })).await;
                Finding::new(&team.key, ability, created.map(drop))
            }
            Ok(None) => {
                Finding { is_missing_label: true, ..Finding::new(&team.key, ability, Err("there is no such label")) }
            }
            found => Finding::new(&team.key, ability, found.map(drop)),
        }
    }
}
