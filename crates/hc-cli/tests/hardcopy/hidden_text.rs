//! What a tracker's page hides does not reach an agent.

use hc_testkit::Project;

use crate::support::*;

/// A hook with this `by` is run on an issue with each body. Returns what each run read.
fn read_by(by: &str, bodies: &[&str]) -> (Vec<String>, Project) {
    let keys =
        r#"stdin: '{{attrs.body}}', run: 'cat >stdin-{{attrs.number}}; cp "$HC_CHANGE_FILE" change-{{attrs.number}}'"#;
    let (github, _, project) = with_issue(&label_hook("go", keys).replace("by: write", by));
    bodies.iter().for_each(|body| github.repo("acme/web").open_as("ada", "New", &["go"]).rewrite(body));
    project.settle("");
    ((0..bodies.len()).map(|index| project.read(&format!("stdin-{}", index + 2))).collect(), project)
}

#[test]
fn each_hiding_place_is_emptied() {
    let cases = [
        ("Visible <!-- SECRET -->", "Visible "),
        ("a\r\n\r\n<!--\r\nSECRET\r\n\r\n```\r\nSECRET\r\n```\r\n-->\r\nb", "a\r\n\r\n\r\nb"),
        ("a\n\n<!-- SECRET\n\nSECRET", "a\n\n"),
        ("<div>\n<!--\n\nSECRET\n\n<p>-->b", "<div>\nb"),
        ("a <?SECRET?> <!SECRET> <![CDATA[SECRET]]> <SECRET too>b", "a    b"),
        ("<div title='SECRET\n\nSECRET", ""),
        ("> a <b title=\"x\"\n> SECRET>b</b>", "> a <b>b</b>"),
        ("<img width=\"40\" alt=\"SECRET\" src=\"https://a.b/c\" />", "<img width=\"40\" src=\"https://a.b/c\">"),
        ("a <template>SECRET</template> <svg><desc>SECRET</desc></svg>b", "a  b"),
        (
            "a<br src=\"SECRET\"><a href=\"SECRET\"> </a><img src=\"SECRET\" width=\"0\">[<b></b>](SECRET)",
            "a<br><a> </a><img width=\"0\">",
        ),
        ("<video src=\"https://a.b/c\">SECRET</video> <svg> SECRET\n\nb", "https://a.b/c \n\nb"),
        ("![SECRET](https://a.b/c) [d](https://e.f \"SECRET\")", "![](https://a.b/c) [d](https://e.f)"),
        ("[](https://a.b/SECRET) [c](<SECRET too>)", " [c]()"),
        ("a\n\n[//]: # (SECRET)\n\n- b\n\n  [c]: <> 'SECRET\n  SECRET'\n- d", "a\n\n\n\n- b\n\n  \n- d"),
        ("[a]\n\n[a]: /b\n[a]: /SECRET", "[a]\n\n[a]: /b\n"),
        ("[a]\n\n[a]: /b 'SECRET'", "[a](/b)\n\n"),
        ("a\n\n[^unused]: SECRET too", "a\n\n"),
        ("| a |\n|---|\n| b | SECRET |\n", "| a |\n|---|\n| b |\n"),
        ("```js SECRET\nb\n```", "```js\nb\n```"),
        ("a\u{e0053}\u{e0045}b\u{200b}c\u{ad}d\u{3164}e\u{202e}f\u{200d}g&#xE0053;h&ZeroWidthSpace;", "abcdefgh"),
        ("😀\u{fe0f}\u{e0100}\u{e0101}\u{e0102}\u{e0103} 🏴\u{e0073}\u{e0065}\u{e0063}\u{e007f}", "😀\u{fe0f} 🏴"),
        ("```\nb\u{e0053}\u{200b}\u{200c}\u{200b}\u{200c}\n```", "```\nb\n```"),
        ("<!\u{200b}-- a --> <!<!-- -->-- b -->", " "),
    ];
    let (read, project) = read_by("by: write", &cases.map(|case| case.0));
    for (read, (body, visible)) in read.iter().zip(cases) {
        assert_eq!(read, visible, "{body:?}");
    }
    let log = project.run("logs 1").stdout;
    assert_eq!(log, "hardcopy: left out of `body` what its page does not show: HTML comments\n");
    project.run("run go web#2 --dry-run").says("left out of `body`");
    assert!(project.read("change-2").contains("Visible <!-- SECRET -->"));
    assert_eq!(project.json("show web#2")["attrs"]["body"], "Visible <!-- SECRET -->");
}

#[test]
fn code_emoji_scripts_and_ordinary_markdown_stay_exact() {
    let bodies = [
        "```html\n<!-- kept --> <x y>\u{200b}\n```\n\n    <!-- kept -->\n\n`<!-- kept -->` \\<!-- kept --> 1 < 2 > 0",
        "👩\u{200d}👩\u{200d}👧 👍🏽 ❤\u{fe0f}\u{200d}🔥 🏳\u{fe0f}\u{200d}⚧\u{fe0f} 🧑🏽\u{200d}💻 1\u{fe0f}\u{20e3} ⚠\u{fe0f} 🇺🇦",
        "The <script> and <title> tags fail.\n\n## Steps {a=b}\n\nc",
        "🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
        "می\u{200c}خواهم क्\u{200d}ष ශ්\u{200d}රී അവന്\u{200d} 葛\u{e0100}城 ᠠ\u{180b} ខ្មែរ\u{200b}ភាសា שלום (1)\u{200f}",
        "# A\r\n\r\n1. [b](https://c.d) <https://e.f> [g][1] [h] i[^1]\r\n   - [x] ![](j)\r\n\r\n[1]: /k\r\n[h]: /l\r\n\r\n[^1]: m\r\n",
        "<details open>\n<summary>Log</summary>\n\n```\nn\n```\n</details>\n\n<kbd>o</kbd><br/>\n\n| p | q |\n|--|--|\n| r |\n| s | |\n",
    ];
    let (read, project) = read_by("by: write", &bodies);
    assert_eq!(read, bodies);
    assert_eq!(project.run("logs 1").stdout, "");
}

#[test]
fn a_hook_with_neither_by_nor_a_workspace_gets_the_text_as_it_is() {
    let body = "a <!-- b -->\u{e0041}";
    assert_eq!(read_by("by: anyone", &[body]).0, [body]);
}

#[test]
fn a_title_and_a_review_are_filtered_too_and_what_is_written_back_is_not() {
    let review =
        "  - { name: review, on: { type: github.Review, by: write }, run: 'record {{attrs.body}} {{ticket.title}}' }\n";
    let append = label_hook("go", "steps: [set: { title: '{{attrs.title}}!' }]");
    let (github, pull, project) = crate::following::with_pull_request(&(append + review));
    pull.retitle("ada", "Pat\u{e0041}ch <b>");
    project.settle("");
    pull.review("ada", "COMMENTED", "Good<!-- bad -->");
    let issue = github.repo("acme/web").open_as("ada", "Sil\u{ad}be", &["go"]);
    assert_eq!(project.settle(""), ["Good Patch <b>"]);
    assert_eq!(issue.json()["title"], "Sil\u{ad}be!");
}
