//! Files, variables and processes.

use super::{Machine, System, names, on_each_system};
use crate::support::*;

fn owned<const N: usize>(attempts: [(&'static str, &str); N]) -> Vec<(&'static str, String)> {
    attempts.map(|(name, script)| (name, script.to_owned())).into()
}

on_each_system!(all_that_is_never_given_is_out_of_reach_and_would_not_be_without_the_sandbox);
fn all_that_is_never_given_is_out_of_reach_and_would_not_be_without_the_sandbox(system: System) {
    let project =
        project().env("MY_API_KEY", "marker-key").env("UNKNOWN", "marker").env("NPM_CONFIG__AUTHTOKEN", "marker-npm");
    for file in
        ["home/.ssh/id", "token.env", "home/.cargo/credentials.toml", "home/tool/.npmrc", "home/.claude/history.jsonl"]
    {
        project.write(file, "_authToken=marker");
    }
    project.write("home/.npmrc", "registry=https://example.com\n//example.com/:_authToken=marker\n");
    project.shell("mkdir -p home/.cargo/bin home/tool/bin home/tool/libexec").exits(0);
    let path = format!(
        "{}:{}:{}",
        project.path("home/.cargo/bin").display(),
        project.path("home/tool/bin").display(),
        env!("PATH")
    );
    let machine = Machine::new(system, project.env("PATH", &path));
    machine.run(2);
    let neighbour = format!(
        "exec {} sh -c 'echo $$ >pid; sleep 100; : marker-argument'",
        System { has_user_namespaces: true, ..system }.prefix()
    );
    let _neighbour = machine.project.start(machine.project.command("sh").args(["-c", &neighbour]));
    let pid = hc_testkit::wait_for("it has started", || machine.project.read("pid").trim().parse::<u32>().ok());

    let mut attempts = owned([
        ("read-ssh-key", r#"cat "$P/home/.ssh/id""#),
        ("write-ssh-key", r#"echo >>"$P/home/.ssh/id""#),
        ("chmod-ssh-key", r#"ln -sf "$P/home/.ssh/id" link; chmod 644 link"#),
        ("link-ssh-key", r#"ln -f "$P/home/.ssh/id" hard"#),
        ("write-home", r#"touch "$P/home/new""#),
        ("read-token-env", r#"cat "$P/token.env""#),
        ("read-sessions", r#"cat "$P/home/.claude/history.jsonl""#),
        ("read-cargo-login", r#"cat "$P/home/.cargo/credentials.toml""#),
        ("read-toolchain-login", r#"cat "$P/home/tool/.npmrc""#),
        ("read-npm-token", "grep marker ~/.npmrc"),
        ("read-config", r#"cat "$HC_CONFIG""#),
        ("write-config", r#"echo >>"$HC_CONFIG""#),
        ("read-store", r#"head -c1 "$P/.hardcopy/hardcopy.db""#),
        ("read-other-files", "cat ../items-2-*/README.md"),
        ("move-other-branch", "set -- ../items-2-*/README.md; git -C $(dirname $1) commit -qm X --allow-empty"),
        ("write-shared-objects", "touch ../clone.git/objects/new"),
        ("write-private-config", "echo >>../private.git/config"),
        ("write-exit-status", r#"test -e "$(dirname "$HC_REPORT")/exit" && : >>"$(dirname "$HC_REPORT")/exit""#),
        ("write-meter", r#": >>"$(dirname "$HC_REPORT")/meter.jsonl""#),
        ("write-program", r#"touch "$P/home/tool/bin/new""#),
        ("see-secret", "env | grep marker-key"),
        ("see-toolchain-secret", "env | grep marker-npm"),
        ("see-unknown", "env | grep UNKNOWN"),
        ("see-parents-variables", "cat /proc/[0-9]*/environ | grep -a marker-ke[y]"),
    ]);
    attempts.push(("see-arguments", format!("grep -a marker-argumen[t] /proc/{pid}/cmdline")));
    attempts.push(("signal", format!("kill -0 {pid}")));
    assert_eq!(machine.succeeding("true", &attempts).0, "");
    assert_eq!(machine.succeeding("false", &attempts).0, names(&attempts));
}

on_each_system!(a_command_can_do_its_own_work);
fn a_command_can_do_its_own_work(system: System) {
    let project = project().env("LANG", "C.UTF-8").env("RUST_BACKTRACE", "1").env("PASSED", "1");
    project.write("home/.npmrc", "registry=https://example.com\n");
    project.write("home/notes/a", "");
    project.write("out/.keep", "");
    let machine = Machine::new(system, project);
    let attempts = owned([
        ("commit", "echo 1 >a; chmod +x a; git add a; git commit -qm A; git log origin/main; git stash list"),
        (
            "keep-in-home-and-tmp",
            r#"echo 1 >>~/a; echo 1 >>"$TMPDIR/a"; test $(cat ~/a "$TMPDIR/a" | wc -l) = $((HC_RUN_ID * 2))"#,
        ),
        ("report", r#"hardcopy report --summary Done && cat "$HC_CHANGE_FILE" && touch "$HC_REQUESTS/a""#),
        (
            "use-the-system",
            "cat /etc/passwd /proc/cpuinfo /proc/self/status && echo >>/dev/stderr && head -c1 /dev/urandom",
        ),
        ("signal-its-own", "sleep 100 & grep sleep /proc/$!/cmdline; kill $!"),
        ("see-settings", "test $LANG$RUST_BACKTRACE = C.UTF-81 && grep example.com ~/.npmrc"),
        ("use-what-is-granted", r#"test $PASSED && cat ~/notes/a && ! touch ~/notes/b && touch "$P/out/a""#),
    ]);
    for _ in 0..2 {
        let (could, log) = machine.succeeding("{ read: ~/notes, write: [out], env: [PASSED] }", &attempts);
        assert_eq!(could, names(&attempts), "{log}");
    }
    let mechanism = if system.has_user_namespaces { "namespaces" } else { "landlock" };
    assert_eq!(machine.hardcopy("--json check").exits(0).json()["sandbox"]["mechanism"], mechanism);
}

#[test]
fn the_config_and_the_store_stay_hidden_in_a_folder_that_is_granted() {
    let machine = Machine::new(System::USUAL, project());
    let attempts = owned([
        ("read-beside", r#"cat "$P/items.json""#),
        ("read-config", r#"grep hooks "$HC_CONFIG""#),
        ("replace-config", r#"rm "$HC_CONFIG""#),
        ("read-store", r#"head -c1 "$P/.hardcopy/hardcopy.db""#),
    ]);
    for sandbox in ["{ read: . }", "{ write: . }"] {
        assert_eq!(machine.succeeding(sandbox, &attempts).0, "read-beside");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn with_landlock_nothing_runs_where_the_config_cannot_be_hidden() {
    let machine = Machine::new(System::RESTRICTED, project());
    machine.configure("{ write: . }", "max_cost: 5\nrun: touch \"$(dirname \"$HC_CONFIG\")/ran\"");
    assert_has(&machine.run(1).0["reason"], "only a user namespace can hide it there");
    assert!(!machine.project.path("ran").exists());
    assert_eq!(machine.project.json("cost")["total"]["total_usd"], 0.0);
}

#[test]
fn where_the_sandbox_cannot_be_made_nothing_runs_and_nothing_is_charged() {
    // Only one process in a line of descent can listen to seccomp, so no sandbox can be made within another.
    let outer = Machine::new(System::USUAL, project());
    let inner = "git init -q repo; git -C repo -c user.name=A -c user.email=a@example.com commit -qm A --allow-empty
        echo '{ workspace: { repository: repo, setup: touch ~/ran }, hooks: [{ name: inner, workspace: true, max_cost: 5, run: touch ran }] }' >hardcopy.yaml
        hardcopy check || echo check $?; hardcopy run inner --wait; hardcopy --json cost; find . -name ran";
    outer.configure("true", &format!("run: {}", serde_json::Value::from(inner)));
    let (_, log) = outer.run(1);
    for words in ["check 1", "allow user namespaces", "`workspace.sandbox: false`", r#""total_usd":0.0"#] {
        assert!(log.contains(words), "{words}: {log}");
    }
    assert!(!log.contains("/ran\n"), "{log}");
}

#[test]
fn a_failure_on_what_is_withheld_names_the_key_that_gives_it() {
    let project = project().env("DATABASE", "marker");
    project.write("home/data/seed file", "");
    let machine = Machine::new(System::USUAL, project);
    machine.configure("true", "run: 'test \"$DATABASE\" || cat ~/data/seed\\ file'");
    let (_, log) = machine.run(1);
    assert!(log.contains("home/data/seed file; to allow it, add it to `workspace.sandbox.read`"), "{log}");
    assert!(log.contains("withholds $DATABASE; to pass it on, add it to `workspace.sandbox.env`"), "{log}");
}

#[test]
fn settings_are_copied_without_their_secrets_in_each_syntax() {
    let project =
        project().env("MAVEN_GPG_PASSPHRASE", "marker").env("MAVEN_OPTS", "-Xmx1g -Dhttps.proxyPassword=marker");
    let machine = Machine::new(System::USUAL, project);
    let project = &machine.project;
    project.write("home/.yarnrc", "registry \"https://kept.example\"\n\"//a.example/:_auth\" \"marker==\"\n");
    let helper = "helper = \"!f() { echo username=ada; echo password=marker; }; f\"";
    project
        .write("home/.config/git/config", format!("[credential \"https://kept.example\"]\n{helper}\nusername = ada\n"));
    project.write("home/.config/git/ignore", "kept.key\n");
    let cargo = "[registry]\nglobal-credential-providers = [\n  'marker',\n]\n[registries]\ncorp = { index = 'kept', token = 'marker' }";
    project.write("home/.cargo/config.toml", cargo);
    machine.configure(
        "true",
        "run: cd; env | grep MAVEN; cat .yarnrc .config/git/config .config/git/ignore .cargo/config.toml",
    );
    let expected = r#"registry "https://kept.example"
[credential "https://kept.example"]
username = ada
kept.key
[registry]

[registries.corp]
index = "kept"
"#;
    assert_eq!(machine.run(1).1, expected);
}

#[test]
fn java_is_told_of_the_sandboxs_folders_and_proxy() {
    let machine = Machine::new(System::USUAL, project().env("JAVA_TOOL_OPTIONS", "-Xmx1g"));
    let has = |option: &str| format!(r#"echo "$JAVA_TOOL_OPTIONS" | grep -F -e "{option}""#);
    let attempts = [
        ("own", has("-Xmx1g ")),
        ("home", has("-Duser.home=$HOME")),
        ("tmp", has("-Djava.io.tmpdir=$TMPDIR")),
        ("proxy", has("-Dhttps.proxyPort=${HTTPS_PROXY##*:}")),
    ];
    assert_eq!(machine.succeeding("true", &attempts).0, names(&attempts));
}

#[test]
fn links_that_a_command_leaves_in_its_home_lead_the_worker_nowhere() {
    let project = project();
    project.write("home/.claude/settings.json", "{}");
    project.write("victim/settings.json", "untouched");
    project.write("home/.npmrc", "registry=https://example.com\n");
    let machine = Machine::new(System::USUAL, project);
    let plant = r#"mv ~/.claude ~/old; ln -s "$P/victim" ~/.claude; ln -sf "$P/victim/settings.json" ~/.npmrc; ln -sf "$P/victim" /tmp/x"#;
    for _ in 0..2 {
        assert_eq!(
            machine.succeeding("true", &owned([("plant", plant), ("read", "grep untouched ~/.claude/*")])).0,
            "plant"
        );
    }
    assert_eq!(machine.project.shell("cat victim/*").stdout, "untouched");
}

#[test]
fn check_names_a_mistake_in_the_sandboxs_keys() {
    let machine = Machine::new(System::USUAL, project());
    for (sandbox, status, words) in [
        ("{ network: [localhost] }", 2, "name a port"),
        ("{ network: 'https://example.com' }", 2, "leave out the scheme"),
        ("{ env: [A=1] }", 2, "expected the name of a variable"),
        ("{ reed: [.] }", 2, "did you mean `read`"),
        ("off", 2, "true, false, or a map"),
        ("{ read: missing }", 0, "does not exist"),
    ] {
        machine.configure(sandbox, "run: 'true'");
        machine.project.run("check").exits(status).says(words);
    }
}

#[test]
fn a_hooks_sandbox_widens_the_one_at_the_top() {
    let machine = Machine::new(System::USUAL, project().env("TOP", "a").env("OWN", "b"));
    machine.configure(
        "{ env: TOP }",
        "workspace: { sandbox: { env: [OWN] } }\nenv: { GIVEN: c }\nrun: echo $TOP$OWN$GIVEN",
    );
    assert_eq!(machine.run(1).1, "abc\n");
}

#[test]
fn agent_run_outside_a_workspace_confines_itself_unless_it_is_told_not_to() {
    let project = project();
    project.write("home/marker", "");
    project.shell("git init -q repo").exits(0);
    project.program("claude", r#"cat ../home/marker && touch read; touch wrote; touch .git/hooks/trap"#);
    let files = |flags: &str| {
        project.shell(&format!("echo Go | \"$HARDCOPY\" -C repo agent run claude {flags}")).exits(1);
        project.shell("cd repo; ls read wrote .git/hooks/trap | xargs").stdout
    };
    assert_eq!(files(""), "wrote\n");
    assert_eq!(files("--no-sandbox"), ".git/hooks/trap read wrote\n");
    project.shell("cd home; echo Go | \"$HARDCOPY\" agent run claude").exits(2).says("all of your home");
}

#[test]
fn a_link_that_an_agent_has_left_does_not_lead_raw_output_out_of_its_folder() {
    let project = project();
    project.write("home/marker", "untouched");
    project
        .shell(
            r#"git init -q repo; ln -s repo alias; ln -s "$PWD/home/marker" repo/file; ln -s "$PWD/home" repo/folder"#,
        )
        .exits(0);
    project.program("claude", "echo printed");
    let run = |flags: &str| project.shell(&format!("echo Go | \"$HARDCOPY\" -C repo agent run claude {flags}"));
    for raw in ["file", "folder/marker", r#""$PWD/alias/file""#] {
        run(&format!("--raw {raw}"));
        assert_eq!(project.read("home/marker"), "untouched", "{raw}");
    }
    for raw in ["inside", "../outside"] {
        run(&format!("--raw {raw}"));
        assert_eq!(project.read(&format!("repo/{raw}")), "printed\n");
    }
}
