//! What people are told when something is wrong.

use hc_testkit::{eventually, fetch};
use serde_json::json;

use crate::serve::{BEARER, serve};
use crate::support::*;

#[test]
fn the_commands_for_an_incident_work_with_any_broken_config_and_show_its_error() {
    let mistakes = [
        ("    tmieout: 5", "did you mean `timeout`?"),
        ("  - [", "invalid YAML"),
        ("    on_success: if", "shell syntax"),
    ];
    for ((mistake, error), has_good_copy) in mistakes.into_iter().zip([true, false, true]) {
        let project = with_job("run: echo working; hold");
        project.run("sync").exits(0);
        eventually("it is working", || project.run("logs 1").stdout == "working\n");
        project.write("hardcopy.yaml", project.read("hardcopy.yaml") + mistake);
        if !has_good_copy {
            std::fs::remove_file(project.path(".hardcopy/last-good.hardcopy.yaml")).unwrap();
        }

        let status = project.json("status");
        assert_has(&status["config_error"], error);
        assert_eq!(status["sources"].as_array().map(Vec::len), Some(has_good_copy.into()));
        project.run("status --check").exits(2);
        for (command, answer) in [
            ("status", "running"),
            ("why items:1", "job fired"),
            ("runs", "running"),
            ("logs 1", "working"),
            ("cancel 1", "cancelled"),
        ] {
            project.run(command).exits(0).says(answer).says(error);
        }
    }
}

#[test]
fn the_page_shows_a_broken_config_and_since_when_a_source_fails() {
    let project = with_job("run: 'true'");
    let (_server, url) = serve(&project);
    let page = || fetch("GET", &url, &[BEARER], "").body;
    assert!(page().contains("1 node,") && !page().contains("has a mistake"));
    project.write("items.json", "");
    project.write("hardcopy.yaml", project.read("hardcopy.yaml") + "    tmieout: 5");
    eventually("it shows both", || {
        ["tmieout", "Failing since", "<code>[]</code>"].iter().all(|words| page().contains(words))
    });
}

#[test]
fn check_warns_of_what_is_not_expanded_and_of_a_config_with_no_source() {
    let warnings = |config: &str| {
        let project = local_project();
        project.config(config);
        let warnings = project.json("check")["warnings"].take();
        warnings.as_array().unwrap().iter().map(|warning| text(&warning["message"]).to_owned()).collect::<Vec<_>>()
    };
    let with = |keys| {
        warnings(&format!("{FILE_SOURCE}hooks:\n{}", hook("job", &format!("run: echo ${{HOME}} x{{{{id}}}}\n{keys}"))))
    };
    assert_eq!(with("env: { A: '{{attrs.id}} $5 ${} {{.State}}' }\ngroup: '{{other}}'"), NOTHING);
    for (keys, words) in [
        ("env: { KEY: 'a ${SECRET}' }", "`${SECRET}` is not expanded in `env`"),
        ("env: { KEY: '${SECRET:-none}' }", "`${SECRET:-none}` is not expanded"),
        ("env: { PATH: '$HOME/bin:$PATH' }", "`$HOME` is not expanded"),
        ("group: 'issue-{{ attrs.id }}'", "`{{ attrs.id }}` is not expanded in `group`"),
        ("while: { owner: '${USER}' }", "`${USER}` is not expanded in `while`"),
    ] {
        assert_has(&with(keys).concat().into(), words);
    }
    let header =
        "sources: [{ name: a, provider: http, type: T, url: 'http://127.0.0.1/', headers: { A: '{{since}}' } }]";
    assert_has(&warnings(header).concat().into(), "`{{since}}` is not expanded in `headers`");
    assert_has(&warnings("hooks: [{ name: job, run: 'true' }]").concat().into(), "has no source");
}

#[test]
fn status_shortens_a_long_line_and_a_run_names_its_rerun() {
    let project = with_job("run: printf %04000d 0; exit 1");
    project.settle("");
    assert_eq!(project.run("--json rerun 1 --wait").exits(1).json()[0]["rerun_of"], 1);
    assert_eq!(project.runs()[0]["rerun_as"], json!(2));
    let status = project.run("status").exits(0).says("run again as run 2").says("000…").stdout;
    assert!(status.lines().all(|line| line.len() < 200), "{status}");
    project.run("runs --limit 1").exits(0).says("These are the newest 1");
}

#[test]
#[cfg(target_os = "linux")]
fn on_a_terminal_the_first_sync_shows_its_total() {
    let (github, repo, project) = on_github("");
    repo.seed(250, &[]);
    let go = project.path("go");
    github.intercept(move |request, proper| {
        eventually("the bar has been seen", || request.listing_page() != Some(3) || go.exists());
        proper()
    });
    let mut terminal = project.start(project.command("script").env("TERM", "xterm").args([
        "-qec",
        r#""$HARDCOPY" sync"#,
        "/dev/null",
    ]));
    eventually("the bar has a total", || terminal.output().stdout.contains("200/250"));
    project.write("go", "");
    terminal.wait().exits(0);
}
