//! Repositories of one name on two servers.

use hc_testkit::GitHub;
use serde_json::json;

use crate::support::*;

#[test]
fn only_the_later_of_two_repositories_with_one_name_has_its_host_in_its_ids() {
    for names in ["repos: [acme/web, acme/NAME]", "orgs: [acme]"] {
        let servers = [GitHub::start(), GitHub::start()];
        let issues = [("api", &servers[0]), ("docs", &servers[1])].map(|(own, server)| {
            server.repo(&format!("acme/{own}")).open(own);
            server.repo("acme/web").open(&format!("beside {own}"))
        });
        let source = |name: &str, server: &GitHub| {
            let keys = format!("api_url: '{}', token: {}, comments: true", server.url(), hc_testkit::TOKEN);
            format!("  - {{ name: {name}, provider: github, {keys}, {} }}\n", names.replace("NAME", name))
        };
        let hooks =
            "hooks:\n  - { name: reply, on: { type: github.Comment, by: anyone }, run: 'record {{ticket.title}}' }";
        let project = project();
        project.config(&format!("sources:\n{}{}{hooks}", source("api", &servers[0]), source("docs", &servers[1])));
        project.settle("");
        project.settle("");

        let host = servers[1].url().replace("http://", "");
        assert_eq!(
            query(&project, "MATCH (i:github.Issue) RETURN i.title AS title ORDER BY i.title").as_array().map(Vec::len),
            Some(4)
        );
        for (id, title) in [
            ("github:acme/web#1", "beside api"),
            (&format!("github:{host}/acme/web#1"), "beside docs"),
            ("github:acme/docs#1", "docs"),
        ] {
            assert_eq!(project.json(&format!("show {id}"))["attrs"]["title"], json!(title), "{names}");
        }
        for (issue, title) in issues.iter().zip(["beside api", "beside docs"]) {
            issue.say("ada", "Hello");
            assert_eq!(project.settle(""), [title], "{names}");
        }
        project.run("show web#1").exits(2).says("could be several nodes");
    }
}
