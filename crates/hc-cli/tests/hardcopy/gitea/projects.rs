//! From `init` to a checked pull request with no edit to the config, with real test runners and the real Claude Code.
//!
//! Each project in `fixtures/projects` has a `total` that forgets its tax.

use hc_testkit::Step;
use serde_json::json;

use super::whole_job::Team;
use crate::support::*;

/// The agent adds a test, and at first gets its fix wrong. The wrong and the right fix have the same length.
fn is_repaired_and_proved(mut team: Team, source: &str, new_test: &str, failure: &str) {
    team.gitea.open("The total lacks its tax");
    let Team { gitea, model, project, .. } = &team;
    team.show("init --agent claude");
    assert_eq!(team.show("check --online").says("verify `").stderr, "");
    project.settle("");
    model.will([
        Step::shell(&format!("{new_test}; sed -i 's/price + 0 \\* tax/price - 1 * tax/' {source}")),
        Step::say("It has the tax now."),
        Step::shell(&format!("sed -i 's/price - 1/price + 1/' {source}")),
        Step::say("The total now has its tax."),
    ]);
    gitea.call("POST", "/issues/1/labels", json!({ "labels": ["implement"] }));
    team.sync_until(1);
    let log = team.show("logs 1").stdout;
    let verified = project.runs()[0]["verified"][0].take();
    let found = ["passed", "repairs", "fails_without_change", "commit"].map(|key| &verified[key]);
    assert_eq!(json!(found), json!([true, 1, true, team.pull(2)["head"]["sha"]]), "{log}");
    assert!(model.has_heard(failure) && model.has_heard("It has the tax now."), "{log}");
    assert_has(&team.pull(2)["body"], "The new tests fail without the change, and pass with it.");
    assert_eq!(gitea.list("/pulls/2/files").len(), 2);
}

#[test]
#[ignore = "needs Gitea, the agent hosts, Python and its package index"]
fn python_while_the_users_own_environment_is_active() {
    let mut team = Team::new();
    team.clone_with("python");
    let own = r#"python3 -m venv --without-pip .venv && echo "$PWD/src" >"$(echo .venv/lib/*/site-packages)/own.pth""#;
    team.project.shell(own).exits(0);
    let [programs, environment] = [".bin", ".venv"].map(|name| team.project.path(name).display().to_string());
    let path = format!("{environment}/bin:{programs}:{}", std::env::var("PATH").unwrap());
    team.project = with_certificates(team.project).env("VIRTUAL_ENV", &environment).env("PATH", &path);
    let test = r"printf 'from cart import total\ndef test_tax():\n    assert total(10, 2) == 12\n' >tests/test_tax.py";
    is_repaired_and_proved(team, "src/cart.py", test, "assert 8 == 12");
}

#[test]
#[ignore = "needs Gitea, the agent hosts and Node"]
fn node() {
    let team = Team::new();
    team.clone_with("node");
    let test = r#"echo 'require("assert").equal(require("../cart")(10, 2), 12)' >test/tax.js"#;
    is_repaired_and_proved(team, "cart.js", test, "8 == 12");
}

#[test]
#[ignore = "needs Gitea, the agent hosts and Rust"]
fn rust() {
    let mut team = Team::new();
    team.clone_with("rust");
    let rustup = std::env::var("RUSTUP_HOME").unwrap_or_else(|_| format!("{}/.rustup", env!("HOME")));
    team.project = team.project.env("RUSTUP_HOME", &rustup);
    let test = "mkdir tests; echo '#[test] fn tax() { assert_eq!(cart::total(10, 2), 12) }' >tests/tax.rs";
    is_repaired_and_proved(team, "src/lib.rs", test, "left: 8");
}

/// What pip needs in order to reach its index from this machine.
fn with_certificates(project: hc_testkit::Project) -> hc_testkit::Project {
    let needed =
        std::env::vars().filter(|(name, _)| name.starts_with("PIP_") || name.eq_ignore_ascii_case("HTTPS_PROXY"));
    needed.fold(project, |project, (name, value)| project.env(&name, &value))
}
