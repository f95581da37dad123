//! Real projects, with the toolchains that this machine has on its `PATH`, and a registry on loopback.

use hc_testkit::{Reply, Server};
use serde_json::Value;

use super::{Machine, System};
use crate::support::*;

/// Makes a package for each toolchain in `registry/`.
const PUBLISH: &str = r#"set -e; mkdir -p registry/3/d work/dep-1.0.dist-info work/package work/dep-1.0.0/src; cd work
    echo 'VALUE = 7' >dep.py; printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n' >dep-1.0.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >dep-1.0.dist-info/WHEEL; : >dep-1.0.dist-info/RECORD
    python3 -m zipfile -c ../registry/dep-1.0-py3-none-any.whl dep.py dep-1.0.dist-info
    echo 'module.exports = 7' >package/index.js; echo '{ "name": "dep", "version": "1.0.0" }' >package/package.json
    tar czf ../registry/dep.tgz package
    printf '[package]\nname = "dep"\nversion = "1.0.0"\n' >dep-1.0.0/Cargo.toml; echo 'pub const VALUE: u8 = 7;' >dep-1.0.0/src/lib.rs
    tar czf ../registry/dep.crate dep-1.0.0; sum=$(sha256sum <../registry/dep.crate | cut -d' ' -f1)
    echo "{\"name\":\"dep\",\"vers\":\"1.0.0\",\"deps\":[],\"features\":{},\"cksum\":\"$sum\"}" >../registry/3/d/dep
    echo "{ \"dl\": \"$REGISTRY/{crate}.crate\" }" >../registry/config.json; mkdir ../home/.cargo
    printf '[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+%s/"\n' $REGISTRY >../home/.cargo/config.toml"#;

const PYTHON_TEST: &str = r#"import dep, http.server, threading, urllib.request
server = http.server.ThreadingHTTPServer(("", 0), http.server.SimpleHTTPRequestHandler)
threading.Thread(target=server.serve_forever, daemon=True).start()
assert b"acme" in urllib.request.urlopen(f"http://localhost:{server.server_port}/README.md").read() and dep.VALUE == 7"#;
const NODE_TEST: &str = r#"const server = require("http").createServer((_, answer) => answer.end(String(require("dep"))));
server.listen(0, async () => process.exit(await (await fetch(`http://localhost:${server.address().port}`)).text() - 7));"#;

fn installs_and_passes_its_tests(system: System) {
    let project = project();
    let folder = project.path("registry");
    let registry = Server::start(move |request| {
        std::fs::read(folder.join(&request.url.path()[1..])).map_or(Reply::new(404, ""), Reply::binary)
    });
    let url = registry.url();
    // The toolchains are in the home of whoever runs the tests, and the project's home is another.
    let rustup = std::env::var("RUSTUP_HOME").unwrap_or_else(|_| format!("{}/.rustup", env!("HOME")));
    let machine = Machine::new(system, project.env("REGISTRY", &url).env("RUSTUP_HOME", &rustup));
    machine.project.shell(PUBLISH).exits(0);

    let python = (
        format!("python3 -m venv .venv && .venv/bin/pip install -q {url}/dep-1.0-py3-none-any.whl"),
        format!(".venv/bin/python -c '{PYTHON_TEST}'"),
    );
    let node = (format!("npm init -y && npm install --no-audit {url}/dep.tgz"), format!("node -e '{NODE_TEST}'"));
    let rust = (
        "cargo init -q --lib --name web && printf 'dep = \"1\"\\n[workspace]\\n' >>Cargo.toml && cargo fetch"
            .to_owned(),
        "echo '#[test] fn seven() { assert_eq!(dep::VALUE, 7) }' >src/lib.rs && cargo test --offline".to_owned(),
    );
    for (setup, test) in [python, node, rust] {
        machine.project.shell("rm -rf .hardcopy/workspaces").exits(0);
        let is_cached_whole = setup.contains("venv");
        let keys = format!("workspace: {{ setup: {}, cache: '**' }}\nrun: {}", Value::from(setup), Value::from(test));
        machine.configure(&format!("{{ network: '{}' }}", url.replace("http://", "")), &keys);
        let (run, log) = machine.run(1);
        assert_eq!(run["state"], "succeeded", "{log}");
        let (run, log) = machine.run(2);
        assert!(run["state"] == "succeeded" && log.contains("from the cache"), "{log}");
        assert_eq!(log.contains("hardcopy: setup: copied"), is_cached_whole, "{log}");
    }
}

#[test]
#[ignore = "needs Python, Node and Rust"]
fn a_python_a_node_and_a_rust_project_with_namespaces() {
    installs_and_passes_its_tests(System::USUAL);
}

#[test]
#[ignore = "needs Python, Node, Rust and bubblewrap"]
fn a_python_a_node_and_a_rust_project_with_landlock() {
    installs_and_passes_its_tests(System::RESTRICTED);
}
