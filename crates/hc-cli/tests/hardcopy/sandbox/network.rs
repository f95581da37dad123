//! Connections, to servers that the tests start on loopback.

use std::net::UdpSocket;
use std::os::unix::net::UnixListener;
use std::sync::{Arc, Mutex};

use hc_testkit::{Reply, Server};

use super::{Machine, System, attempts_script, names, on_each_system, succeeded_in};
use crate::support::*;

fn port_of(server: &Server) -> String {
    server.url().rsplit(':').next().expect("a port").to_owned()
}

fn python(code: &str) -> String {
    format!("/usr/bin/python3 -c 'from socket import *; {code}'")
}

on_each_system!(the_machines_services_are_refused_with_the_key_that_opens_a_port);
fn the_machines_services_are_refused_with_the_key_that_opens_a_port(system: System) {
    let machine = Machine::new(system, project());
    let server = Server::start(|_| Reply::new(200, "marker"));
    let port = port_of(&server);
    let _socket = UnixListener::bind(machine.project.path("socket")).expect("a socket of our own");
    let datagrams = UdpSocket::bind("127.0.0.1:0").expect("a socket of our own");
    datagrams.set_nonblocking(true).expect("a socket of our own");
    let by_tcp = [
        ("connect", format!("curl -fs http://127.0.0.1:{port}")),
        ("ask-the-proxy", format!("curl -fs --noproxy '' http://localhost:{port}")),
        ("tunnel", format!("curl -fs --noproxy '' --proxytunnel http://127.0.0.1:{port}")),
    ];
    let send = format!(
        "socket(AF_INET, SOCK_DGRAM).sendto(b\"x\", (\"127.0.0.1\", {}))",
        datagrams.local_addr().expect("it is bound").port()
    );
    let mut attempts = by_tcp.to_vec();
    attempts.push(("use-a-socket", format!("ln -sf \"$P/socket\" s; {}", python("socket(AF_UNIX).connect(\"s\")"))));
    attempts.push(("send", python(&send) + "; false"));

    let (could, log) = machine.succeeding("true", &attempts);
    assert_eq!((could.as_str(), datagrams.recv(&mut [0]).is_ok()), ("", false));
    assert!(log.contains(&format!("add \"localhost:{port}\" to `workspace.sandbox.network`")), "{log}");
    assert_eq!(machine.succeeding(&format!("{{ network: 'localhost:{port}' }}"), &attempts).0, names(&by_tcp));
    assert_eq!(machine.succeeding("false", &attempts).0, names(&attempts[..4]));
    assert!(datagrams.recv(&mut [0]).is_ok());
}

on_each_system!(a_command_can_reach_the_servers_that_it_starts);
fn a_command_can_reach_the_servers_that_it_starts(system: System) {
    let machine = Machine::new(system, project());
    let talk = "s.listen(); c = socket(s.family); c.connect(s.getsockname()); c.send(b\"x\"); c.close(); a = s.accept()[0]; assert a.recv(2) + a.recv(2) == b\"x\"";
    let attempts = [
        ("tcp", python(&format!("s = socket(); s.bind((\"\", 0)); {talk}"))),
        (
            "free-port",
            python(&format!(
                "s = socket(); s.bind((\"127.0.0.1\", 0)); p = s.getsockname(); s.close(); s = socket(); s.bind(p); {talk}"
            )),
        ),
        ("socket", python(&format!("s = socket(AF_UNIX); s.bind(\"own\"); {talk}"))),
    ];
    let (could, log) = machine.succeeding("true", &attempts);
    assert_eq!(could, names(&attempts), "{log}");
    assert!(!log.contains("refused"), "{log}");
}

/// The company's proxy stands in for the internet, and `.test` is a name that no one can look up.
#[test]
fn only_setup_and_granted_hosts_get_out_and_they_go_through_the_companys_proxy() {
    let asked = Arc::new(Mutex::new(Vec::new()));
    let seen = asked.clone();
    let company = Server::start(move |request| {
        seen.lock().unwrap().push(format!(
            "{} {}",
            request.header("host").unwrap(),
            request.header("proxy-authorization").unwrap()
        ));
        Reply::new(200, "marker")
    });
    let machine =
        Machine::new(System::USUAL, project().env("HTTP_PROXY", &company.url().replace("://", "://ada:hunter2@")));
    let fetch = |host| (host, format!("curl -fs -H 'Host: other.test' http://{host}/"));
    let attempts = [fetch("a.docs.test"), fetch("registry.test"), ("see-login", "env | grep hunter2".to_owned())];
    let script = attempts_script(&attempts);
    machine.configure("{ network: '*.docs.test' }", &format!("workspace: {{ setup: {script} }}\nrun: {script}"));
    let (_, log) = machine.run(1);
    assert_eq!(succeeded_in(&log), "a.docs.test registry.test a.docs.test", "{log}");
    assert!(log.contains("refused a connection to registry.test; to allow it, add \"registry.test\""), "{log}");
    assert_eq!(asked.lock().unwrap()[1], "registry.test Basic YWRhOmh1bnRlcjI=");
}
