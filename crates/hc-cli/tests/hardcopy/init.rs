//! `init`, and `check --online`.

use hc_testkit::{Project, Reply, Server};
use serde_json::json;

use crate::support::*;

fn clone_of(url: &str) -> Project {
    let project = local_project();
    project.shell(&format!("git init -q && git remote add origin '{url}'")).exits(0);
    project
}

/// How many sources and hooks `check` finds, and its warnings.
fn checked(project: &Project) -> serde_json::Value {
    let check = project.json("check");
    json!([check["sources"], check["hooks"], check["warnings"]])
}

#[test]
fn init_writes_a_config_for_the_clone_and_never_overwrites() {
    let project = local_project();
    project.shell("git init -q && git remote add origin git@github.com:acme/web.git").exits(0);
    project.run("init").exits(0).says("for acme/web");
    assert_eq!(checked(&project), json!([1, 1, []]));
    project.config("hooks: []");
    project.run("init").exits(0).says("already exists");
    assert_eq!(project.read("hardcopy.yaml"), "hooks: []");
}

#[test]
fn init_outside_a_clone_writes_a_config_that_loads() {
    let project = local_project();
    project.run("init").exits(0).says("no clone");
    assert_eq!(project.json("check")["sources"], 0);
}

#[test]
fn it_knows_each_kind_of_remote_and_leaves_out_a_login() {
    let enterprise =
        Server::start(|_| Reply::error(401, "Must authenticate").header("x-github-enterprise-version", "3.17"));
    let gitea = Server::start(|request| match request.url.path() {
        "/git/api/v1/version" => Reply::new(200, json!({ "version": "1.25.5" })),
        _ => Reply::error(404, "Not Found"),
    });
    for (url, words) in [
        ("ssh://git@ssh.github.com:443/acme/web.git".to_owned(), "login`\n    repos: [acme/web]".to_owned()),
        ("https://acme.ghe.com/acme/web/".to_owned(), "api_url: https://api.acme.ghe.com\n".to_owned()),
        (format!("{}/acme/web.git", enterprise.url()), format!("api_url: {}/api/v3\n", enterprise.url())),
        (
            format!("{}/git/acme/web", gitea.url().replace("//", "//me:secret@")),
            format!("api_url: {}/git/api/v1\n", gitea.url()),
        ),
    ] {
        let project = clone_of(&url);
        project.run("init").exits(0).says("for acme/web");
        assert!(project.read("hardcopy.yaml").contains(&words), "{}", project.read("hardcopy.yaml"));
        assert_eq!(project.json("check")["warnings"], json!([]));
    }
    clone_of(&format!("{}/acme/web", gitea.url())).run("init").exits(0).says("no clone");
}

#[test]
fn with_an_agent_it_writes_the_whole_job_and_keeps_a_prompt_that_is_there() {
    for agent in ["claude", "codex", "gemini"] {
        let project = clone_of("git@github.com:acme/web.git");
        project.program(agent, "true");
        project.write("prompts/implement.md", "Mine");
        project.run(&format!("init --agent {agent}")).exits(0);
        assert_eq!(checked(&project), json!([1, 3, []]));
        assert!(project.read("hardcopy.yaml").contains(&format!("run {agent} --resume\n")));
        assert_eq!(project.read("prompts/implement.md"), "Mine");
    }
}

#[test]
fn check_online_tries_what_the_hooks_need_and_changes_nothing() {
    let steps =
        "workspace: true, steps: [{ run: hardcopy agent run codex <x }, { labels: { add: done } }, pull_request: {}]";
    let (github, repo, project) = on_github(&format!(
        "  - {{ name: gone, provider: file, path: none.json, type: T }}\nhooks:\n{}",
        label_hook("go", steps)
    ));
    let issue = repo.open_as("ada", "Old", &["Go"]).json();
    github.intercept(|request, proper| match request.method.as_str() {
        "PATCH" => Reply::error(403, "Resource not accessible").header("x-accepted-github-permissions", "issues=write"),
        _ => proper(),
    });
    let output = project.run("check --online").exits(1);
    let output = ["read", "answer `by`", "label `go`"]
        .iter()
        .fold(output, |output, it| output.says(&format!("ok      acme/web: {it}")));
    let output = output.says("failed  acme/web: write: ").says("needs issues=write").says("failed  acme/web: push");
    output.says("failed  acme/web: label `done`").says("failed  codex: installed").says("failed  gone: read");
    assert!(repo.issue(1).json() == issue && !project.path(".hardcopy").exists());
}

#[test]
fn an_ssh_alias_stands_for_its_host() {
    for (alias, resolved) in [("work", "github.com"), ("github.com-work", "github.com-work"), ("gh", "ssh.github.com")]
    {
        let project = clone_of(&format!("git@{alias}:acme/web.git"));
        project.program("ssh", &format!(r#"[ "$*" = "-G -- {alias}" ] && printf 'user git\nhostname {resolved}\n'"#));
        project.run("init").exits(0).says("for acme/web");
        assert!(!project.read("hardcopy.yaml").contains("api_url"), "{}", project.read("hardcopy.yaml"));
    }
}

#[test]
fn it_waits_for_blockers_only_on_a_server_that_has_them() {
    for (version, has_them) in [("3.9.2", false), ("3.18.4", false), ("enterprise-server@3.19.0", true), ("4.0", true)]
    {
        let server = Server::start(move |_| Reply::error(401, "No").header("x-github-enterprise-version", version));
        let project = clone_of(&format!("{}/acme/web.git", server.url()));
        project.program("claude", "true");
        project.run("init --agent claude").exits(0);
        let config = project.read("hardcopy.yaml");
        assert_eq!([config.contains("dependencies"), config.contains("wait_for")], [has_them; 2], "{version}");
        assert_eq!(project.json("check")["warnings"], json!([]));
    }
}

/// The config of `init`, for a clone that tracks these files.
fn config_for(files: &[(&str, &str)]) -> (Project, serde_json::Value) {
    let project = clone_of("git@github.com:acme/web.git");
    files.iter().for_each(|(path, text)| project.write(path, text));
    project.shell("git add -A -- . ':!.bin'; touch package-lock.json; mkdir sub").exits(0);
    ["npm", "pnpm", "yarn", "uv", "poetry", "go"].iter().for_each(|name| project.program(name, "exit 1"));
    project.run("-C sub --config ../hardcopy.yaml init --agent claude").exits(0);
    assert_eq!(checked(&project), json!([1, 3, []]), "{}", project.read("hardcopy.yaml"));
    let config = hc_yaml::parse(&project.read("hardcopy.yaml")).expect("YAML");
    (project, config)
}

#[test]
fn it_writes_the_setup_and_the_checks_that_the_tracked_files_call_for() {
    let package = ("package.json", "\u{feff}{ \"scripts\": { \"test\": \"jest\" } }\r\n");
    let tests = ("tests/test_a.py", "");
    let extras = ("pyproject.toml", "\u{feff}[project.optional-dependencies]\r\ndocs = []\r\ntest = []\r\n");
    let pip = |rest| format!("python3 -m venv .venv && .venv/bin/pip install {rest} pytest");
    let pytest = "python -m pytest";
    let cases: &[(&[_], &str, &[&str])] = &[
        (&[package], "npm install --no-package-lock", &["npm test"]),
        (&[package, ("package-lock.json", "")], "npm ci", &["npm test"]),
        (&[package, ("pnpm-lock.yaml", "")], "pnpm install", &["pnpm test"]),
        (&[package, ("yarn.lock", "")], "yarn install", &["yarn test"]),
        (&[extras, tests], &pip("-e '.[test]'"), &[pytest]),
        (&[("setup.py", "extras_require={'dev': []}"), tests], &pip("-e '.[dev]'"), &[pytest]),
        (
            &[("requirements.txt", ""), ("requirements-dev.txt", ""), tests],
            &pip("-r requirements.txt -r requirements-dev.txt"),
            &[pytest],
        ),
        (&[("requirements.txt", ""), ("manage.py", "")], &pip("-r requirements.txt"), &["python manage.py test"]),
        (&[extras, tests, ("uv.lock", "name = \"pytest\"\r\n")], "uv sync --frozen --extra test", &[pytest]),
        (&[("pyproject.toml", "[tool.poetry]"), tests], "poetry install && poetry run pip install pytest", &[pytest]),
        (&[("Cargo.toml", "[workspace]"), ("package.json", "{}")], "cargo fetch", &["cargo test --workspace"]),
        (
            &[("go.mod", ""), package, ("yarn.lock", "")],
            "yarn install && go mod download",
            &["yarn test", "go test ./..."],
        ),
        (&[("Makefile", "test := 1\r\n.PHONY: test\r\nall check: a\r\n\ttest: no\r\n")], "", &["make check"]),
    ];
    for (files, setup, checks) in cases {
        let (project, config) = config_for(files);
        let steps = config["hooks"][0]["steps"].as_array().unwrap();
        let written: Vec<&str> = steps.iter().filter_map(|step| step["verify"].as_str()).collect();
        assert_eq!((config["workspace"]["setup"].as_str().unwrap_or_default(), &*written), (*setup, *checks));
        assert!(checks.iter().all(|check| project.read("prompts/implement.md").contains(check)));
    }
}

#[test]
fn the_cache_goes_by_the_lock_files_unless_setup_builds_the_project() {
    let package = |scripts: &str| format!(r#"{{ "scripts": {{ "test": "jest"{scripts} }} }}"#);
    let python = [("requirements.txt", ""), ("test_a.py", "")];
    let cases: [(&[_], _); 8] = [
        (&[("package.json", &*package(""))], "**/package.json"),
        (&[("package.json", &*package("")), ("ui/package.json", &*package(r#", "install": "make""#))], "**"),
        (&[("package.json", r#"{ "dependencies": { "ui": "file:ui" } }"#)], "**"),
        (&[("requirements.txt", "flask\r\n./libs/ui\r\n"), python[1]], "**"),
        (&[("pyproject.toml", "[tool.uv.sources]\nui = { path = \"libs/ui\" }"), python[1]], "**"),
        (&[("package.json", &*package(r#", "prepare": "tsc""#))], "**"),
        (&python, "**/pyproject.toml"),
        (&[python[0], python[1], ("fast.pyx", "")], "**"),
    ];
    for (files, first_glob) in cases {
        assert_eq!(config_for(files).1["workspace"]["cache"][0], first_glob);
    }
}

#[test]
fn it_polls_often_only_where_an_idle_poll_is_free() {
    for (host, interval) in [("github.com", "10s"), ("gitlab.com", "60s")] {
        let project = clone_of(&format!("git@{host}:acme/web.git"));
        project.run("init").exits(0);
        assert!(project.read("hardcopy.yaml").contains(&format!("interval: {interval}")), "{host}");
    }
}

#[test]
fn where_it_cannot_tell_it_says_so_and_marks_one_line() {
    let (project, _) =
        config_for(&[("package.json", r#"{ "scripts": { "test": "echo \"Error: no test specified\"" } }"#)]);
    let config = project.read("hardcopy.yaml");
    assert_eq!(config.matches("TODO").count(), 1);
    project.write("hardcopy.yaml", config.replace("# - verify: COMMAND", "- verify: npm run check"));
    assert_eq!(checked(&project), json!([1, 3, []]));
    project.run("--config other.yaml init").exits(0).says("fill in the line marked TODO");
}

#[test]
fn check_online_runs_setup_and_each_check_on_the_base_with_no_agent() {
    let steps = "{ run: 'record agent' }, { verify: '. ./activate && own-test' }, { verify: 'echo No luck; false' },
        { verify: hardcopy agent review claude }";
    let setup = "echo 'own-test() { record $HC_SANDBOX $(cat README.md); }' | tr - _ >activate";
    let hook =
        label_hook("go", &format!("workspace: {{ setup: \"{setup}\" }}, steps: [{}]", steps.replace("own-", "own_")));
    let (github, _, project) = on_github(&format!("hooks:\n{hook}  - {{ name: again, extends: go }}"));
    project.host_repositories(&github, &["acme/web"]);
    let output = project.run("check --online").exits(1).says("ok      acme/web: setup `echo").says("own_test`: took ");
    let output = output.says("failed  acme/web: verify `echo No luck; false`: it fails on the base").says("| No luck");
    assert_eq!((project.ran(), output.stderr), (vec!["on acme/web".to_owned()], String::new()));
    assert!(!project.path(".hardcopy").exists());
}
