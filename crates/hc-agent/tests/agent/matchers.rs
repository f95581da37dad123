use hc_agent::Dialect::{Claude, CodePuppy};
use hc_agent::{Aliases, Dialect, Event, HookEngine};
use proptest::prelude::*;
use serde_json::{Value, json};

fn with_matcher(dialect: Dialect, matcher: &str, rule: Option<&str>) -> Result<HookEngine, hc_agent::Error> {
    HookEngine::new(
        dialect,
        &json!({ "PreToolUse": [{ "matcher": matcher, "hooks": [{ "command": "true", "if": rule }] }] }),
    )
}

/// `Edit:a.py` is a tool with a file, and `Bash:ls` one with a command.
fn call(written: &str) -> Event {
    let (tool, argument) =
        written.split_once(':').map_or((written, Value::Null), |(tool, argument)| (tool, argument.into()));
    Event::new("PreToolUse").tool(
        tool,
        json!({ if ["Bash", "Shell", "apply_patch"].contains(&tool) { "command" } else { "file_path" }: argument }),
    )
}

#[track_caller]
fn check(engine: &HookEngine, fires: &[&str], passes_over: &[&str]) {
    for (calls, expected) in [(fires, 1), (passes_over, 0)] {
        for written in calls {
            assert_eq!(
                engine.hooks_for(&call(written)).len(),
                expected,
                "{:?} on {written}",
                engine.hooks()[0].matcher
            );
        }
    }
}

#[test]
fn code_puppy_matchers() {
    let table: &[(&str, &[&str], &[&str])] = &[
        ("", &["Bash", "anything"], &[]),
        ("*", &["Bash"], &[]),
        (".*", &["Bash"], &[]),
        ("bash", &["Bash", "agent_run_shell_command", "run_shell_command", "Shell"], &["BashOutput", "Read:bash"]),
        ("Edit|Write", &["Edit", "edit_file", "write_file"], &["TodoWrite", "Read:credits.md", "MultiEdit"]),
        ("Edit", &["edit_file", "replace_in_file", "apply_patch"], &["Write", "create_file"]),
        ("Write", &["edit_file", "create_file"], &["Edit", "replace"]),
        ("edit_file", &["Edit", "Write"], &["Read"]),
        ("Task", &["Agent", "invoke_agent", "spawn_agent"], &[]),
        ("mcp__*", &["mcp__github__search"], &["Read:mcp__notes", "my_mcp__x"]),
        ("mcp__.*__write", &["mcp__disk__write"], &["mcp__disk__read"]),
        (".py", &["Edit:a.py", "Read:/x/A.PY"], &["Bash:python a.py", "Edit:a.pyc", "Edit:happy", "Edit:é"]),
        (".py|.js", &["Edit:a.py", "Edit:a.js"], &["Edit:a.json"]),
        ("*.py", &["Edit:src/a.py", "Edit:a\nb.py"], &["Edit:a.pyc", "Bash:cat a.py"]),
        ("test_*.py", &["Edit:/x/test_a.py"], &["Edit:/x/contest_a.py"]),
        (r"src/.*\.(rs|toml)$", &["Edit:/x/src/a.rs", "Edit:src/b.toml"], &["Edit:tests/a.rs"]),
        ("^(Read|Grep)$", &["Read", "read_file"], &["Bash"]),
        ("Edit && .py", &["edit_file:a.py"], &["Edit:a.js", "Read:a.py"]),
        ("Bash || Edit && .py", &["Bash", "Edit:a.py"], &["Edit:a.js"]),
        ("(Read || Edit) && (.py|.js)", &["Read:a.js", "Edit:a.py"], &["Write:a.py", "Read:a.rs"]),
        ("Edit|Write && .env", &["apply_patch:*** Update File: a.rs\n*** Add File: .env"], &["Edit:a.rs"]),
    ];
    table.iter().for_each(|(matcher, fires, passes_over)| {
        check(&with_matcher(CodePuppy, matcher, None).unwrap(), fires, passes_over)
    });
}

#[test]
fn the_required_aliases_hold_in_both_directions() {
    let pairs = "Bash=agent_run_shell_command Glob=list_files Read=read_file Grep=grep Edit=edit_file Write=edit_file \
                 Delete=delete_file AskUserQuestion=ask_user_question Task=invoke_agent Skill=activate_skill ToolSearch=list_or_search_skills";
    for (a, b) in pairs.split(' ').filter_map(|pair| pair.split_once('=')).flat_map(|(a, b)| [(a, b), (b, a)]) {
        crate::BOTH.iter().for_each(|dialect| check(&with_matcher(*dialect, a, None).unwrap(), &[b], &["Other"]));
    }
}

#[test]
fn an_embedder_adds_its_own_names() {
    let aliases = Aliases::default().with("swarm_exec", "Bash").with("hand_off", "transfer");
    check(
        &with_matcher(CodePuppy, "Shell|transfer", None).unwrap().aliases(aliases),
        &["swarm_exec", "hand_off"],
        &["Read"],
    );
}

#[test]
fn claude_matchers() {
    let table: &[(&str, &[&str], &[&str])] = &[
        ("", &["Bash"], &[]),
        ("Edit|Write", &["Edit", "write_file"], &["TodoWrite", "write"]),
        ("Edit, Write", &["Write"], &["NotebookEdit"]),
        ("bash", &[], &["Bash"]),
        ("Edit.*", &["NotebookEdit"], &["Read:Edit.md"]),
        ("mcp__memory__.*", &["mcp__memory__add"], &["mcp__disk__add"]),
    ];
    table.iter().for_each(|(matcher, fires, passes_over)| {
        check(&with_matcher(Claude, matcher, None).unwrap(), fires, passes_over)
    });
}

#[test]
fn claude_rules() {
    let git = [
        "Bash:git push",
        "Bash:git",
        "Shell:ls && git push",
        "Bash:A=1 git push",
        "Bash:echo \"$(git log)\"",
        "Bash:a\n git b",
    ];
    let table: &[(&str, &[&str], &[&str])] = &[
        ("Bash(git *)", &git, &["Bash:gitk", "Bash:echo git push", "Bash:echo 'a; git push'", "Read:git x"]),
        ("Bash(npm test:*)", &["Bash:npm test -- a"], &["Bash:npm install"]),
        ("Bash(git commit*)", &["Bash:git commit -m x"], &["Bash:git status"]),
        ("Bash", &["Bash:ls"], &["Read"]),
        ("Edit(*.ts)", &["Edit:/x/src/a.ts", "Write:a.ts"], &["Edit:a.tsx", "Read:a.ts"]),
        ("Read(./secrets/**)", &["Read:secrets/a/b"], &["Read:public/a"]),
        ("mcp__github", &["mcp__github__merge"], &["mcp__githubby__merge"]),
    ];
    table.iter().for_each(|(rule, fires, passes_over)| {
        check(&with_matcher(Claude, "", Some(rule)).unwrap(), fires, passes_over)
    });
}

#[test]
fn a_matcher_that_cannot_be_parsed_is_an_error() {
    let deep = format!("{}a{}", "(".repeat(100), ")".repeat(100));
    let long = "a|".repeat(5000);
    for matcher in ["(Edit", "Edit)", "Edit &&", "|| Edit", "Edit|", "()", "[a", "Bash(*)", "(a || b) c", &deep, &long]
    {
        assert_eq!(with_matcher(CodePuppy, matcher, None).unwrap_err().place, "PreToolUse[0].matcher", "{matcher}");
    }
    assert!(with_matcher(Claude, "*.py", None).is_err());
}

/// An expression over the files `.a`, `.b.a` and so on, and whether it holds for `x.c.b.a`.
fn expression() -> impl Strategy<Value = (String, bool)> {
    let leaf = prop::sample::select(vec![
        (".a", true),
        (".b.a", true),
        ("Edit", true),
        (".b", false),
        ("Write", false),
        (r"(c|d)\.b", true),
    ]);
    leaf.prop_map(|(text, holds)| (text.to_owned(), holds)).prop_recursive(4, 24, 3, |inner| {
        (inner.clone(), inner.clone(), inner).prop_flat_map(|((a, x), (b, y), (c, z))| {
            prop::sample::select(vec![
                (format!("({a} || {b} && {c})"), x || (y && z)),
                (format!("({a}&&{b}||{c})"), (x && y) || z),
                (format!("({a}|{b} && {c})"), (x || y) && z),
            ])
        })
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn operators_bind_as_stated((matcher, holds) in expression()) {
        prop_assert_eq!(with_matcher(CodePuppy, &matcher, None)?.hooks_for(&call("Edit:x.c.b.a")).len(), usize::from(holds));
    }

    #[test]
    fn any_text_is_a_matcher_or_an_error_with_its_place(text in r"[()\[\]|&*.\\? a-cé]{0,16}") {
        for dialect in crate::BOTH {
            match with_matcher(dialect, &text, None) {
                Ok(engine) => prop_assert!(engine.hooks_for(&call("Edit:aé.c")).len() <= 1),
                Err(error) => prop_assert_eq!(error.place, "PreToolUse[0].matcher"),
            }
        }
    }
}

#[test]
fn a_regex_reads_a_name_that_is_not_ascii_by_its_letters() {
    for (matcher, call) in
        [(r"^src/.\.rs$", "Read:src/é.rs"), (r"^\w+\.rs$", "Read:größe.rs"), (r"^\pL+\.rs$", "Read:Main.rs")]
    {
        check(&with_matcher(CodePuppy, matcher, None).unwrap(), &[call], &["Read:src/ab.rs"]);
    }
}
