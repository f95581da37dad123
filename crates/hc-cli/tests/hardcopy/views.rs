//! Views: the graph as files.

use std::os::unix::fs::MetadataExt;

use hc_testkit::Project;
use serde_json::json;

use crate::support::*;

const MY_ISSUES: &str = r#"
views:
  - path: my-issues
    query: MATCH (i:github.Issue) WHERE i.attrs->>'state' = 'open' RETURN i
    render:
      - { path: "{{attrs.number}}.github.issue.md", type: github.Issue }
      - { path: "titles/{{attrs.number}}.txt", template: "{{attrs.title}}" }
"#;

fn files(project: &Project, folder: &str) -> Vec<String> {
    project
        .shell(&format!("cd {folder} && find . ! -type d | cut -c3- | LC_ALL=C sort"))
        .stdout
        .lines()
        .map(str::to_owned)
        .collect()
}

fn by_name(query: &str) -> Project {
    let project = project();
    project.config(&format!("{FILE_SOURCE}views: [{{ path: out, query: '{query}', render: [{{ path: '{{{{attrs.name}}}}/it.md', type: Item }}] }}]"));
    project
}

#[test]
fn sync_keeps_a_view_current_and_writes_only_what_changed() {
    let (_github, repo, project) = on_github(MY_ISSUES);
    let first = repo.open_as("ada", "One", &["bug"]);
    let second = repo.open("Two");
    first.rewrite("The body.");
    project.settle("");
    assert_eq!(
        files(&project, "my-issues"),
        ["1.github.issue.md", "2.github.issue.md", "titles/1.txt", "titles/2.txt"]
    );
    let page = project.read("my-issues/1.github.issue.md");
    assert!(
        page.starts_with("---\n_type: github.Issue\n_id: github:acme/web#1\nnumber: 1\ntitle: One\nstate: open\n"),
        "{page}"
    );
    assert!(page.ends_with("---\n\nThe body.\n") && page.contains("labels: [\"bug\"]\n"), "{page}");

    let inodes = || {
        ["1.github.issue.md", "titles/1.txt"].map(|file| project.path("my-issues").join(file).metadata().unwrap().ino())
    };
    let before = inodes();
    first.comment();
    second.close("ada");
    project.settle("");
    assert_eq!([inodes()[0] == before[0], inodes()[1] == before[1]], [false, true]);
    assert_eq!(files(&project, "my-issues"), ["1.github.issue.md", "titles/1.txt"]);
    assert_eq!(
        project.json("refresh my-issues")["views"],
        json!([{ "view": "my-issues", "written": 0, "removed": 0, "kept": [] }])
    );
    project.run("refresh my-isues").exits(2).says("did you mean");
}

#[test]
fn a_view_follows_other_nodes_and_its_own_config() {
    let project = by_name("MATCH (n:Item) RETURN n ORDER BY n.rank LIMIT 1");
    for (rank, top) in [(2, "a/it.md"), (0, "b/it.md")] {
        project.items(json!([{ "id": 1, "name": "a", "rank": 1 }, { "id": 2, "name": "b", "rank": rank }]));
        project.settle("");
        assert_eq!(files(&project, "out"), [top]);
    }
    project.config(&project.read("hardcopy.yaml").replace("/it.md", ".md"));
    project.settle("");
    assert_eq!(project.shell("ls out").stdout, "b.md\n");
}

#[test]
fn a_run_finds_the_view_current() {
    let (_github, repo, project) =
        on_github(&format!("{MY_ISSUES}{}", IMPLEMENT.replace("{{attrs.repository}}#", "$(cat my-issues/titles/*) ")));
    project.settle("");
    repo.open_as("ada", "Fresh", &["implement"]);
    assert_eq!(project.settle(""), ["Fresh 1"]);
}

#[test]
fn what_someone_else_wrote_is_kept_and_reported_until_forced() {
    let (_github, repo, project) = on_github(MY_ISSUES);
    let first = repo.open("One");
    let second = repo.open("Two");
    project.settle("");
    let theirs = ["titles/1.txt", "titles/2.txt", "titles/3.txt", "notes.md"].map(|file| format!("my-issues/{file}"));
    theirs.iter().for_each(|file| project.write(file, "mine"));
    first.retitle("ada", "Uno");
    second.close("ada");
    repo.open("Three");
    for command in ["sync", "refresh"] {
        theirs[..3].iter().fold(project.run(command).exits(0), |output, file| output.says(file));
        assert_eq!(theirs.each_ref().map(|file| project.read(file)), ["mine"; 4]);
    }
    project.run("refresh --force").exits(0);
    assert_eq!(theirs.map(|file| project.read(&file)), ["Uno", "", "Three", "mine"]);
}

#[test]
fn a_hostile_value_is_one_name_and_breaks_no_front_matter() {
    let project = by_name("MATCH (n) RETURN n");
    let long = "é".repeat(5000);
    let names = [
        "../../hardcopy.yaml",
        "/etc",
        "..",
        ".git",
        "",
        "a\0b",
        "x\n---\nadmin: true",
        "yes",
        "a: #b\u{2028}\u{85}\u{7f}",
        &long,
        &format!("{long}!"),
    ];
    project.items(
        names
            .iter()
            .zip(0..)
            .map(|(name, id)| json!({ "id": id, "name": name, "body": "Text", "list": [name] }))
            .collect(),
    );
    project.settle("");
    let pages: Vec<_> = std::fs::read_dir(project.path("out")).unwrap().map(|folder| folder.unwrap().path()).collect();
    assert_eq!(pages.len(), names.len());
    for folder in pages {
        let page = std::fs::read_to_string(folder.join("it.md")).unwrap();
        let ["", front, "\n\nText\n"] = page.split("---").collect::<Vec<_>>()[..] else { panic!("{page}") };
        let front = hc_yaml::parse(front).unwrap();
        assert_eq!([&front["name"], &front["list"][0]], [names[front["id"].as_u64().unwrap() as usize]; 2]);
        assert!(!folder.file_name().unwrap().to_string_lossy().starts_with('.'));
    }
}

#[test]
fn two_nodes_on_one_path_are_an_error_that_names_both() {
    let project = by_name("MATCH (n:Item) RETURN n");
    project.items(json!([{ "id": 1, "name": "same" }]));
    project.settle("");
    project.items(json!([{ "id": 1, "name": "same" }, { "id": 2, "name": "same" }, { "id": 3, "name": "other" }]));
    for command in ["sync", "sync", "refresh"] {
        project.run(command).exits(1).says("items:1 and items:2 both land on this path");
    }
    assert!(project.read("out/same/it.md").contains("items:1") && project.path("out/other/it.md").exists());
    project.items(json!([{ "id": 2, "name": "same" }]));
    project.settle("");
    assert!(project.read("out/same/it.md").contains("items:2"));
}

#[test]
fn no_link_in_the_folder_is_followed() {
    let project = by_name("MATCH (n:Item) RETURN n");
    project.shell("mkdir out elsewhere && ln -s ../elsewhere out/a").exits(0);
    project.items(json!([{ "id": 1, "name": "a" }]));
    project.run("sync").exits(1).says("is a link");
    project.run("refresh --force").exits(1);
    assert_eq!(files(&project, "elsewhere"), NOTHING);
}
