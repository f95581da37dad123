//! The HTTP client, as a provider in another crate uses it.

use std::sync::atomic::{AtomicUsize, Ordering};

use hc_provider::{Context, Error, HttpClient, HttpOptions};
use hc_testkit::{Reply, Server};
use serde_json::{Value, json};

async fn client(server: &Server) -> HttpClient {
    let options = HttpOptions::new(server.url()).header("x-token", "hunter22").secret("hunter22");
    Context::default().http_client(options).await.expect("a client")
}

#[tokio::test]
async fn a_query_is_sent_again_after_a_500() -> Result<(), Error> {
    let requests = AtomicUsize::new(0);
    let server = Server::start(move |request| match requests.fetch_add(1, Ordering::SeqCst) {
        0 => Reply::error(500, "oops"),
        _ => Reply::new(200, String::from_utf8_lossy(&request.body))
            .header("link", "</page2>; rel=\"next\"")
            .header("x-received", request.header("content-type").unwrap_or_default()),
    });
    let client = client(&server).await;
    let response = client.post_query::<Value>("search", &json!({ "q": 1 })).await?;
    assert_eq!(response.header("X-Received"), Some("application/json"));
    assert_eq!(response.next_page()?.map(String::from), Some(format!("{}/page2", server.url())));
    assert_eq!(response.into_value()?, json!({ "q": 1 }));
    Ok(())
}

#[tokio::test]
async fn another_origin_is_refused() {
    let other = Server::start(|_| Reply::new(200, "[]"));
    let target = other.url();
    let server = Server::start(move |_| Reply::new(302, "").header("location", &target));
    let client = client(&server).await;
    for url in ["redirect", &other.url()] {
        let error = client.get::<Value>(url).await.expect_err("a refusal");
        assert!(error.to_string().contains("another origin"), "{error}");
    }
}

#[tokio::test]
async fn a_secret_is_masked() -> Result<(), Error> {
    let server =
        Server::start(|request| Reply::error(401, &format!("bad {}", request.header("x-token").unwrap_or_default())));
    let client = client(&server).await;
    let response = client.get::<Value>("me").await?;
    assert_eq!(response.status, 401);
    let error = response.into_value().expect_err("a refusal");
    assert!(error.to_string().ends_with("(bad ***)"), "{error}");
    Ok(())
}
