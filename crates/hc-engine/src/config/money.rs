//! `max_cost` and `budget`.

use hc_report::Usd;
use hc_sync::Budget;
use serde::Deserialize;
use serde_json::Value;

use super::scalars::Period;
use super::{Config, Hook, Place, Problem};

/// A number of dollars, which may be written `$5`.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Dollars(pub(super) Usd);

impl TryFrom<Value> for Dollars {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let amount = written.as_f64().map(Usd::from_dollars).or_else(|| written.as_str()?.parse().ok());
        let wrong = || format!("{written} is no amount; write dollars above 0 and up to a million, such as 5 or 0.50");
        amount.filter(|amount| *amount > Usd::ZERO && *amount <= Usd::MAX).map(Self).ok_or_else(wrong)
    }
}

/// The most that runs may cost within any stretch of time of some length.
#[derive(Clone, Copy, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields, expecting = "a map such as `{ usd: 50, per: 24h }`")]
pub(super) struct RawBudget {
    usd: Dollars,
    per: Period,
}

impl RawBudget {
    pub(super) fn compile(self, hook: Option<&str>, place: &Place) -> Result<Budget, Problem> {
        if self.per.0.is_zero() {
            return Err(place.at("per").problem("this must be more than zero"));
        }
        Ok(Budget::new(self.usd.0, self.per.0, hook.map(str::to_owned)))
    }
}

impl Config {
    /// The top-level budget, and then each hook's.
    pub(crate) fn budgets(&self) -> impl Iterator<Item = &Budget> {
        self.budget.iter().chain(self.hooks.iter().filter_map(|hook| hook.policy.budget.as_ref()))
    }

    pub(super) fn budgets_of<'a>(&'a self, hook: &'a Hook) -> impl Iterator<Item = &'a Budget> {
        self.budget.iter().chain(&hook.policy.budget)
    }

    pub(super) fn lint_budgets(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        if self.budget.is_some() && self.hooks.iter().all(|hook| hook.policy.max_cost.is_none()) {
            let problem = Place::default()
                .at("budget")
                .key_problem("no hook has a `max_cost`, so runs can spend far more than this");
            problems.push(problem.help("give each hook that spends money a `max_cost`"));
        }
        for hook in &self.hooks {
            let Some(max_cost) = hook.policy.max_cost else {
                let message = format!("`{}` has no `max_cost`, so its runs can spend far more than this", hook.name);
                problems.extend(hook.policy.budget.as_ref().map(|_| hook.place.at("budget").key_problem(message)));
                continue;
            };
            if let Some(budget) = self.budgets_of(hook).find(|budget| budget.usd < max_cost) {
                let message =
                    format!("this can never fit the budget of {}, so `{}` will never start", budget.usd, hook.name);
                problems.push(hook.place.at("max_cost").problem(message));
            }
        }
        problems
    }
}
