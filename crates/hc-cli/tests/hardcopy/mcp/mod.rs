//! `hardcopy mcp`, through a client that is a few lines of JSON-RPC.

mod acting;
mod inside_a_run;
mod official_client;
mod reading;

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};

use hc_testkit::{Project, wait_for};
use serde_json::{Value, json};

use crate::support::*;

/// A hook's command that serves [`Client::of_run`].
const SERVE: &str = r#"hardcopy mcp --allow comment,labels,run,cancel <"$PROJECT/calls" >"$PROJECT/answers""#;
const READING_TOOLS: [&str; 7] = ["query", "schema", "show", "why", "status", "runs", "logs"];

struct Client {
    calls: Box<dyn Write>,
    lines: Receiver<String>,
    last_id: u64,
    server: Option<Child>,
}

/// What a tool has answered.
#[derive(Debug)]
struct Answer {
    text: String,
    is_error: bool,
}

impl Client {
    fn start(project: &Project, flags: &str) -> Self {
        let mut command = project.hardcopy();
        command.arg("mcp").args(flags.split_whitespace()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut server = command.stderr(Stdio::null()).spawn().expect("the server starts");
        let calls = server.stdin.take().expect("a pipe");
        let answers = server.stdout.take().expect("a pipe");
        Self::connect(calls, answers, Some(server))
    }

    /// Syncs, and connects to the run that this starts, whose command is [`SERVE`]. Dropping it ends that command.
    fn of_run(project: &Project) -> Self {
        project.shell("mkfifo calls answers").exits(0);
        // A pipe that is opened both ways does not wait for its other end.
        let open = |name| File::options().read(true).write(true).open(project.path(name)).expect("a pipe");
        project.run("sync").exits(0);
        Self::connect(open("calls"), open("answers"), None)
    }

    fn connect(calls: impl Write + 'static, answers: impl Read + Send + 'static, server: Option<Child>) -> Self {
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            BufReader::new(answers).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        let mut client = Self { calls: Box::new(calls), lines, last_id: 0, server };
        let about = json!({ "name": "test", "version": "1" });
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": about });
        assert_eq!(client.request("initialize", hello)["result"]["serverInfo"]["name"], "hardcopy");
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.calls, "{message}").expect("the server reads");
    }

    fn begin(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        self.send(json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }));
    }

    /// The very next line must be the response, so every test also checks that nothing else is on stdout.
    #[track_caller]
    fn response(&mut self) -> Value {
        let line = wait_for("the server answers", || self.lines.try_recv().ok());
        let response: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("{line} is no JSON"));
        assert_eq!(response["id"], self.last_id, "{line}");
        response
    }

    #[track_caller]
    fn request(&mut self, method: &str, params: Value) -> Value {
        self.begin(method, params);
        self.response()
    }

    fn tools(&mut self) -> Vec<Value> {
        self.request("tools/list", json!({}))["result"]["tools"].as_array().expect("a list").clone()
    }

    fn tool_names(&mut self) -> Vec<String> {
        self.tools().iter().map(|tool| text(&tool["name"]).to_owned()).collect()
    }

    fn begin_call(&mut self, tool: &str, arguments: Value) {
        self.begin("tools/call", json!({ "name": tool, "arguments": arguments }));
    }

    #[track_caller]
    fn answer(&mut self) -> Answer {
        let response = self.response();
        let result = &response["result"];
        assert!(result.is_object(), "{response}");
        Answer { text: text(&result["content"][0]["text"]).to_owned(), is_error: result["isError"] == true }
    }

    #[track_caller]
    fn call(&mut self, tool: &str, arguments: Value) -> Answer {
        self.begin_call(tool, arguments);
        self.answer()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(server) = &mut self.server {
            let _ = server.kill().and_then(|()| server.wait());
        }
    }
}

impl Answer {
    /// What is marked as untrusted in an answer that is no error.
    #[track_caller]
    fn data(&self) -> Value {
        let lines: Vec<&str> = self.text.lines().collect();
        let (false, [_, "<untrusted>", json, "</untrusted>", ..]) = (self.is_error, &lines[..]) else {
            panic!("{self:?}")
        };
        serde_json::from_str(json).expect("a line of JSON")
    }

    fn notes(&self) -> &str {
        self.text.split_once("</untrusted>").map_or("", |(_, notes)| notes.trim())
    }

    /// The number with which the notes say to go on.
    fn next(&self, argument: &str) -> Option<u64> {
        let (_, rest) = self.notes().split_once(&format!("{argument} "))?;
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    }

    #[track_caller]
    fn fails_with(&self, words: &str) {
        assert!(self.is_error && self.text.contains(words), "no error with {words:?}: {self:?}");
    }
}
