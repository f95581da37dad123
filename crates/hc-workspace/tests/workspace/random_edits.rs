//! Random trees and random edits. Git itself is the judge: in a plain clone, it commits the agent's edits alone.

use fastrand::Rng;

use crate::support::Origin;

const CASES: u64 = 40;
/// Each is a word of the shell.
const NAMES: &[&str] = &[
    "a",
    "b",
    "c.txt",
    "d.bat",
    "e.log",
    "'-f'",
    "'g h'",
    "'*'",
    "é",
    "':(top)i'",
    "'j\nk'",
    r#""$(printf 'l\377')""#,
];
/// Each leaves an entry at `$p`.
const ENTRIES: &[&str] = &[
    r#"echo $n >"$p""#,
    r#"printf '%s\r\n' $n x >"$p""#,
    r#"printf '\0%s' $n >"$p""#,
    r#"echo "\$Id\$ $n" >"$p""#,
    r#": >"$p""#,
    r#"echo $n >"$p"; chmod +x "$p""#,
    r#"ln -s b "$p""#,
    r#"ln -s /nowhere/$n "$p""#,
    r#"mkdir "$p""#,
];
const ATTRIBUTES: &[&str] =
    &["", "* text=auto", "*.txt text", "*.bat text eol=crlf", "a ident", "b -text export-ignore"];
const HABITS: &[&str] = &[
    "git add -A",
    "git add -A; git commit -qm Work --allow-empty",
    "git commit -qam Work --allow-empty",
    "git add -N . || true",
    "[ ! -f e.log ] || git add -f e.log",
    "find . -name .git -prune -o -type f -exec touch {} +",
];

/// Makes room for an entry at `$p`, whatever stands there or in the place of its folder.
const MAKE_ROOM: &str = r#"d=${p%/*}; if [ -L "$d" ] || [ ! -d "$d" ]; then rm -f "$d"; mkdir "$d"; fi; rm -rf "$p""#;

fn pick(rng: &mut Rng, items: &[&'static str]) -> &'static str {
    items[rng.usize(..items.len())]
}

fn edit(rng: &mut Rng) -> String {
    let folder = if rng.bool() { String::new() } else { format!("{}/", pick(rng, &NAMES[..3])) };
    let path = format!("p=./{folder}{}; n={}", pick(rng, NAMES), rng.u32(..));
    match rng.u8(..8) {
        0 => format!("{path}; {MAKE_ROOM}"),
        1 => format!(r#"{path}; if [ -f "$p" ] && [ ! -L "$p" ]; then chmod +x "$p"; fi"#),
        _ => format!("{path}; {MAKE_ROOM}; {}", pick(rng, ENTRIES)),
    }
}

#[tokio::test]
async fn the_pull_request_holds_what_git_would_commit_of_the_agents_edits() {
    for seed in 0..CASES {
        let rng = &mut Rng::with_seed(seed);
        let tree: Vec<String> = (0..12).map(|_| edit(rng)).collect();
        let fixed = format!("echo '{}' >.gitattributes; echo '*.log' >.gitignore; echo 1 >lock", pick(rng, ATTRIBUTES));
        let origin = Origin::with(&format!("{fixed}\n{}", tree.join("\n")));

        let setup = pick(rng, &["", "echo 2 >lock; ln -s /nowhere modules; mkdir built; echo 1 >built/out", "rm lock"]);
        origin.shell("git clone -q origin judge");
        for round in 0..2 {
            let step = |rng: &mut Rng| if rng.u8(..4) == 0 { pick(rng, HABITS).to_owned() } else { edit(rng) };
            let agent: Vec<String> = (0..rng.usize(1..10)).map(|_| step(rng)).collect();
            let agent = format!("echo {round} >work\n{}", agent.join("\n"));
            let expected = origin.shell(&format!(
                "cd judge\n{agent}\ngit add -A; git commit -qm All --allow-empty; git ls-tree -r HEAD"
            ));
            origin
                .run(&origin.spec("work"), setup, &agent)
                .await
                .unwrap_or_else(|error| panic!("seed {seed}: {error}\n{agent}"));
            assert_eq!(origin.git("ls-tree -r work"), expected, "seed {seed}:\n{agent}");
            assert_eq!(origin.git("log --format=%h main..work -- lock modules built"), "", "seed {seed}");
        }
    }
}
