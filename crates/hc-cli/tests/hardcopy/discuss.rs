//! Whole conversations, through the commands that `discuss install` wrote.

use std::cell::Cell;
use std::os::unix::fs::PermissionsExt;

use hc_testkit::{Output, Project};
use serde_json::{Value, json};

use crate::agent::{installed, send, settings};
use crate::support::*;

const CLAUDE: &str = "home/.claude/settings.json";
const CURSOR: &str = "home/.cursor/hooks.json";
const TOPIC: &str = ".discuss/2026-01-20/caching";

struct Conversation<'a> {
    project: &'a Project,
    is_cursor: bool,
    id: &'a str,
    turn: Cell<u32>,
}

impl<'a> Conversation<'a> {
    fn new(project: &'a Project, is_cursor: bool, id: &'a str) -> Self {
        Self { project, is_cursor, id, turn: 0.into() }
    }

    fn call(&self, events: [&str; 2], mut payload: Value) -> Output {
        let (file, event) = if self.is_cursor { (CURSOR, events[1]) } else { (CLAUDE, events[0]) };
        payload["hook_event_name"] = event.into();
        payload[if self.is_cursor { "conversation_id" } else { "session_id" }] = self.id.into();
        if self.is_cursor {
            payload["generation_id"] = self.turn.get().to_string().into();
        }
        send(self.project, &installed(self.project, file, event), payload).exits(0)
    }

    fn edit(&self, file: &str) {
        self.project.write(file, "text");
        let input = json!({ "file_path": self.project.path(file) });
        let payload = if self.is_cursor { input } else { json!({ "tool_name": "Edit", "tool_input": input }) };
        assert_eq!(self.call(["PostToolUse", "afterFileEdit"], payload).stdout, "{}\n");
    }

    /// Returns the reminder, if there is one.
    fn stop(&self, payload: Value) -> Option<String> {
        self.turn.set(self.turn.get() + 1);
        let answer = self.call(["Stop", "stop"], payload).json();
        let reminder = answer[if self.is_cursor { "followup_message" } else { "reason" }].as_str().map(str::to_owned);
        let expected = match &reminder {
            None => json!({}),
            Some(words) if self.is_cursor => json!({ "followup_message": words }),
            Some(words) => json!({ "decision": "block", "reason": words }),
        };
        assert_eq!(answer, expected);
        reminder
    }

    fn round(&self) -> Option<String> {
        self.edit(&format!("{TOPIC}/outline.md"));
        self.stop(json!({}))
    }
}

fn set_up() -> Project {
    let project = local_project();
    project.run("discuss install").exits(0);
    project
}

fn meta(project: &Project) -> Value {
    hc_yaml::parse(&project.read(&format!("{TOPIC}/meta.yaml"))).expect("valid YAML")
}

#[test]
fn a_discussion_goes_stale_is_reminded_and_recovers() {
    for is_cursor in [false, true] {
        let project = set_up();
        let talk = Conversation::new(&project, is_cursor, "one");
        talk.edit(&format!("{TOPIC}/outline.md"));
        assert_eq!([talk.round(), talk.round(), talk.stop(json!({}))], [None, None, None]);
        assert_eq!(meta(&project)["current_round"], 2);

        let reminder = talk.round().unwrap();
        [TOPIC, "3 rounds", "decisions/", "notes/"]
            .iter()
            .for_each(|words| assert!(reminder.contains(words), "{reminder}"));
        project.run("discuss status").exits(0).says(TOPIC).says("stale");
        talk.edit(&format!("{TOPIC}/decisions/D01.md"));
        project.write(&format!("{TOPIC}/notes/by-shell.md"), "text");
        assert_eq!(talk.stop(json!({})), None);
        let now = meta(&project);
        assert_eq!(
            json!([
                now["current_round"],
                now["decisions"][0]["last_updated_round"],
                now["notes"][0]["last_updated_round"]
            ]),
            json!([3, 3, 3])
        );

        // The finished decision does not make it stale while the notes move.
        for round in 4..=8 {
            project
                .shell(&format!(
                    "echo more >>{TOPIC}/notes/by-shell.md && touch -t 202001010{round}00 {TOPIC}/notes/by-shell.md"
                ))
                .exits(0);
            assert_eq!(talk.round(), None);
        }
        assert_eq!(meta(&project)["decisions"][0]["last_updated_round"], 3);
        assert_eq!(
            project.json("discuss status"),
            json!([{ "path": TOPIC, "round": 8, "rounds_since_update": 0, "stale_threshold": 3, "stale": false }])
        );
    }
}

#[test]
fn a_reminder_is_firmer_from_twice_the_threshold_and_never_loops() {
    let project = set_up();
    project.write(&format!("{TOPIC}/meta.yaml"), "current_round: 0\nconfig: { stale_threshold: 1 }\n");
    let talk = Conversation::new(&project, false, "one");
    assert!(!talk.round().unwrap().contains("overdue"));
    assert_eq!(talk.round(), None, "the stop after a reminder passes, though the host does not mark it");
    assert!(talk.round().unwrap().contains("overdue"));
    assert_eq!(talk.stop(json!({})), None);
    for marked in [json!({ "stop_hook_active": true }), json!({ "loop_count": 1 })] {
        talk.edit(&format!("{TOPIC}/outline.md"));
        assert_eq!(talk.stop(marked), None);
    }
    assert_eq!(meta(&project)["current_round"], 2);
}

#[test]
fn a_turn_that_was_cut_short_counts_and_gets_no_reminder() {
    let project = set_up();
    project.write(&format!("{TOPIC}/meta.yaml"), "current_round: 9\n");
    let talk = Conversation::new(&project, true, "one");
    for status in ["aborted", "error"] {
        talk.edit(&format!("{TOPIC}/outline.md"));
        assert_eq!(talk.stop(json!({ "status": status })), None);
    }
    assert_eq!(meta(&project)["current_round"], 11);
}

#[test]
fn cursor_calling_both_hooks_counts_once() {
    let project = set_up();
    project.write(&format!("{TOPIC}/meta.yaml"), "current_round: 4\n");
    Conversation::new(&project, true, "one").edit(&format!("{TOPIC}/outline.md"));
    let payload = json!({ "conversation_id": "one", "generation_id": "g", "status": "completed", "loop_count": 0 });
    let answers = [(CLAUDE, "Stop"), (CURSOR, "stop")]
        .map(|(file, event)| send(&project, &installed(&project, file, event), &payload).json());
    assert!(answers[0]["followup_message"].is_string());
    assert_eq!((&answers[1], &meta(&project)["current_round"]), (&json!({}), &json!(5)));
}

#[test]
fn only_a_discussion_that_this_conversation_touched_is_written_to() {
    let project = set_up();
    let talk = Conversation::new(&project, false, "one");
    let other = Conversation::new(&project, false, "two");
    other.edit(&format!("{TOPIC}/outline.md"));
    project.write("chart/meta.yaml", "name: a chart\n");
    project.write("design/meta.yaml", "current_round: 1\n");
    let elsewhere = [
        "book/outline.md",
        "book/notes/a.md",
        "chart/outline.md",
        ".discuss/bare/notes/a.md",
        ".discuss/../book/outline.md",
    ];
    elsewhere.into_iter().chain([&*format!("{TOPIC}/README.md"), "design/outline.md"]).for_each(|file| talk.edit(file));
    talk.stop(json!({}));
    assert_eq!(
        project.shell("find . -name meta.yaml | sort | xargs grep -v '\\[]'").stdout,
        "./chart/meta.yaml:name: a chart\n./design/meta.yaml:current_round: 2\n"
    );
}

#[test]
fn conversations_at_once_lose_no_round() {
    let project = set_up();
    let ids: Vec<String> = (0..12).map(|n| format!("../../id {n}")).collect();
    for (n, id) in ids.iter().enumerate() {
        Conversation::new(&project, false, id).edit(&format!("{TOPIC}/outline.md"));
        project.write(&format!("stops/{n}"), json!({ "session_id": id }).to_string());
    }
    project.shell(r#"for stop in stops/*; do "$HARDCOPY" discuss check <$stop & done; wait"#).exits(0);
    assert_eq!(meta(&project)["current_round"], 12);
}

#[test]
fn the_temporary_files_are_private_and_old_ones_are_cleared() {
    let project = set_up();
    Conversation::new(&project, false, "old").round();
    project.shell(r#"touch -t 202001010000 "$TMPDIR"/hardcopy-*/*"#).exits(0);
    Conversation::new(&project, false, "new").round();
    let paths = project.shell(r#"find "$TMPDIR"/hardcopy-*"#).stdout;
    let modes: Vec<u32> =
        paths.lines().map(|path| project.path(path).metadata().unwrap().permissions().mode() & 0o777).collect();
    assert_eq!(modes, [0o700, 0o600]);

    project.shell(r#"chmod 777 "$TMPDIR"/hardcopy-*"#).exits(0);
    Conversation::new(&project, false, "new").call(["Stop", ""], json!({})).says("not a private folder");
}

#[test]
fn the_older_form_is_converted_and_what_is_unknown_is_kept() {
    let project = set_up();
    project.write(&format!("{TOPIC}/decisions/D01.md"), "old");
    let older = "\u{feff}# Ours\r\ncreated_at: '2026-01-20'\r\nowner: [ada]  # for now\r\ncurrent_run: 6\r\n\
                 config: { suggest_update_runs: 4, force_update_runs: 10, colour: red }\r\n\
                 file_status:\r\n  decisions: { last_modified_run: 3, pending_update: false }\r\n";
    project.write(&format!("{TOPIC}/meta.yaml"), older);
    assert_eq!(project.json("discuss status"), json!([]));
    assert!(Conversation::new(&project, false, "one").round().unwrap().contains("4 rounds"));

    let mut now = meta(&project);
    assert_eq!(now["decisions"].take()[0]["last_updated_round"], 3);
    let config = json!({ "colour": "red", "stale_threshold": 4, "force_threshold": 10 });
    let expected = json!({ "owner": ["ada"], "config": config, "current_round": 7, "created": "2026-01-20", "topic": "caching", "decisions": null, "notes": [] });
    assert_eq!(now, expected);
    assert!(project.read(&format!("{TOPIC}/meta.yaml")).starts_with("# Ours\r\nowner: [ada]  # for now\r\n"));
}

#[test]
fn whatever_is_wrong_the_agent_goes_on_and_nothing_is_overwritten() {
    let project = set_up();
    for hook in ["track", "check"] {
        for payload in ["", "{", "[]"] {
            assert_eq!(
                send(&project, &format!("\"$HARDCOPY\" discuss {hook}"), payload)
                    .exits(0)
                    .says("cannot read the event")
                    .stdout,
                "{}\n"
            );
        }
    }
    let talk = Conversation::new(&project, false, "one");
    let path = format!("{TOPIC}/meta.yaml");
    let refuses = |content: &str| {
        talk.edit(&format!("{TOPIC}/outline.md"));
        assert_eq!(talk.call(["Stop", ""], json!({})).says("meta.yaml").stdout, "{}\n");
        assert_eq!(project.read(&path), content);
    };
    for content in [
        "a: [",
        "- a",
        "current_round: soon",
        "current_round: 9\nnotes: 3",
        "current_round: 9\nconfig: { stale_threshold: 0 }",
    ] {
        project.write(&path, content);
        refuses(content);
    }
    project.write(&path, "current_round: 9");
    project.shell(&format!("chmod 444 {path}")).exits(0);
    refuses("current_round: 9");
    project.shell(&format!("echo 'a: 1' >precious && ln -sf \"$PWD/precious\" {path}")).exits(0);
    refuses("a: 1\n");
}

#[test]
fn uninstall_takes_back_only_its_own() {
    let project = local_project();
    let theirs = json!({ "hooks": { "Stop": [{ "hooks": [{ "type": "command", "command": "say discuss check" }] }] } });
    project.write(CLAUDE, theirs.to_string());
    project.write(CURSOR, "{");
    project.run("discuss install").exits(1).says("left as it is");
    assert_eq!(project.read(CLAUDE), theirs.to_string());

    project.run("discuss install --host claude").exits(0);
    assert_eq!(settings(&project, CLAUDE)["hooks"]["PostToolUse"][0]["matcher"], "Edit|Write|MultiEdit");
    project.run("discuss install --host claude").exits(0).says("needs no change");
    project.run("discuss uninstall --host claude").exits(0);
    assert_eq!(settings(&project, CLAUDE), theirs);
}
