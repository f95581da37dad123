//! The checks, in one place for `.ci/run`, the workflow and a developer's machine.

use anyhow::{Result, ensure};

use crate::cargo::{bench, cargo, command, succeed};

const LINTERS: &[&str] = &[
    "actionlint",
    "cargo deny --workspace --locked check licenses bans",
    "shellcheck --external-sources .ci/run .ci/check-macos fixtures/demo/run.sh fixtures/demo/stand-in.sh \
     fixtures/guards/refuse-destruction.sh fixtures/projects/node.sh fixtures/projects/python.sh fixtures/projects/rust.sh",
    "ruff check --no-cache crates",
    "ruff format --no-cache --check --line-length=120 crates/hc-cli/tests",
    "mypy --strict --cache-dir=target/mypy crates/hc-cli/tests",
    "eslint --config .ci/eslint.config.cjs crates",
    "tsc --noEmit --strict --allowJs --target es2022 --module es2022 --moduleDetection force \
     crates/hc-cli/src/web/assets/live.js",
];

/// Ignored tests, by a part of their names, and the variable that says where to find what they need.
const NEEDS: &[(&str, &str)] = &[
    ("public_files::", "HC_TEST_DATA"),
    ("full_disk::", "HC_TEST_MOUNTS"),
    ("gitea::", "HC_TEST_GITEA"),
    ("lfs::", "HC_TEST_GIT_LFS"),
    ("github_checks::", "HC_TEST_GH"),
    ("services::", "HC_TEST_GLAB"),
    ("real_hosts::", "HC_TEST_HOSTS"),
    ("sandbox::", "HC_TEST_BWRAP"),
    ("team::", "HC_TEST_POSTGRES"),
    ("ready_sources::", "HC_TEST_A2A_PYTHON"),
    ("official_client::", "HC_TEST_MCP_PYTHON"),
    ("page::", "HC_TEST_CHROMEDRIVER"),
    ("metrics::", "HC_TEST_PROMTOOL"),
    ("manual::", "HC_TEST_CHECK_JSONSCHEMA"),
];

/// Slow tests of what the database has no part in, which are not repeated on PostgreSQL.
const SAME_ON_ANY_STORE: &[&str] = &[
    "agent::",
    "agent_bridges::",
    "agent_protocol::",
    "agent_run::",
    "checkouts::",
    "config::",
    "discuss::",
    "github_checks::",
    "github_faults::",
    "github_tokens::",
    "hidden_text::",
    "http_source::",
    "inheritance::",
    "init::",
    "manual::",
    "readmes::",
    "released_docs::",
    "sandbox::",
    "services::",
    "store_faults::",
    "tracker_text::",
    "workspaces::commits::",
    "workspaces::verify::proof::",
];

/// What `.ci/run` cannot provide: the recordings that others have published, and the right to mount.
const OPTIONAL: [&str; 2] = ["HC_TEST_DATA", "HC_TEST_MOUNTS"];

/// For each imitation: the program that checks its traffic, and where to find what its service's makers have published.
const DESCRIPTIONS: [(&str, &str, &str, &str); 4] = [
    ("github", "check_openapi.py", "HC_TEST_OCTOKIT", "openapi/generated/api.github.com.json"),
    ("github", "check_graphql.py", "HC_TEST_OCTOKIT", "graphql-schema/schema.graphql"),
    ("jira", "check_openapi.py", "HC_TEST_DATA", "recorded/specs/jira.openapi.json"),
    ("linear", "check_graphql.py", "HC_TEST_DATA", "recorded/specs/linear.graphql"),
];

pub(crate) fn run() -> Result<()> {
    require_servers()?;
    succeed(&mut cargo("fmt --all --check"))?;
    LINTERS.iter().try_for_each(|linter| succeed(&mut command(linter)))?;
    crate::layers::check()?;
    succeed(&mut cargo("clippy --locked --workspace --all-targets -- -D warnings"))?;
    succeed(&mut cargo("fmt --manifest-path fuzz/Cargo.toml --check"))?;
    succeed(&mut cargo(
        "clippy --manifest-path fuzz/Cargo.toml --no-default-features --target-dir target -- -D warnings",
    ))?;
    succeed(cargo("doc --locked --workspace --no-deps").env("RUSTDOCFLAGS", "-D warnings"))?;
    succeed(&mut command(".ci/check-macos"))?;
    let traffic = std::path::absolute("target/traffic")?;
    std::fs::create_dir_all(&traffic)?;
    DESCRIPTIONS.iter().try_for_each(|(service, ..)| std::fs::write(traffic.join(format!("{service}.jsonl")), ""))?;
    succeed(cargo("test --workspace").env("HC_TEST_TRAFFIC", &traffic))?;
    for (tests, _) in NEEDS.iter().filter(|(tests, variable)| is_set(variable, tests)) {
        succeed(cargo("test --workspace --tests -- --ignored").arg(tests).env("HC_TEST_TRAFFIC", &traffic))?;
    }
    for (service, check, variable, description) in
        DESCRIPTIONS.iter().filter(|(service, _, variable, _)| is_set(variable, service))
    {
        let mut check = command(&format!("target/ci-tools/python/bin/python crates/hc-cli/tests/{check}"));
        check.arg(format!("{}/{description}", std::env::var(variable)?));
        succeed(check.arg(traffic.join(format!("{service}.jsonl"))))?;
    }
    bench("chaos", "dev", &["--kills=100"])?;
    bench("chaos", "dev", &["--kills=100", "--jira"])?;
    if is_set("HC_TEST_MOUNTS", "the test of power cuts") {
        bench("power_cuts", "dev", &["--cuts=20"])?;
    }
    let skipped = SAME_ON_ANY_STORE.iter().flat_map(|tests| ["--skip", tests]);
    succeed(cargo("test --workspace --test hardcopy --test view --").args(skipped).env("HC_TEST_STORE", "postgres"))?;
    bench("chaos", "dev", &["--kills=100", "--postgres"])
}

/// Fails if something is missing that `.ci/run` installs or starts, or its tests would be left out unnoticed.
fn require_servers() -> Result<()> {
    let needed = NEEDS.iter().map(|(_, variable)| *variable).chain(["HC_TEST_OCTOKIT"]);
    let is_missing =
        |name: &&str| !OPTIONAL.contains(name) && std::env::var_os(name).is_none_or(|value| value.is_empty());
    let missing: Vec<&str> = needed.filter(is_missing).collect();
    ensure!(missing.is_empty(), "not set: {}; `.ci/run` starts the servers and sets these", missing.join(", "));
    Ok(())
}

fn is_set(variable: &str, needed_for: &str) -> bool {
    let is_set = std::env::var_os(variable).is_some();
    if !is_set {
        eprintln!("left out, since {variable} is not set: {needed_for}");
    }
    is_set
}
