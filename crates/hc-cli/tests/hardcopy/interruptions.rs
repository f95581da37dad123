//! Ctrl-C, a timeout or a `select!` may drop a call to the store at any of its awaits.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use hc_sync::{Cause, Lane, Queue, Request, Store};
use hc_testkit::Database;

/// Drops `call` when it has to wait for the `waits`th time, unless it has ended by then.
async fn give_up_after<T>(mut waits: u32, call: impl Future<Output = T>) -> Option<T> {
    let mut call = pin!(call);
    poll_fn(|context| match call.as_mut().poll(context) {
        Poll::Ready(done) => Poll::Ready(Some(done)),
        Poll::Pending => {
            waits -= 1;
            if waits == 0 { Poll::Ready(None) } else { Poll::Pending }
        }
    })
    .await
}

#[tokio::test]
async fn a_claim_that_is_dropped_anywhere_is_whole_or_absent_and_warns_of_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let database = Database::for_suite();
    let log = folder.path().join("log");
    let warnings = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
    let _logging =
        tracing::subscriber::set_default(warnings.with_writer(std::fs::File::create(&log).unwrap()).finish());
    let store = match &database {
        Some(database) => Store::connect(&database.url, folder.path(), Duration::from_secs(30)).await,
        None => Store::open(folder.path().join("store.db")).await,
    };
    let store = store.unwrap();
    let queue = Queue::from(store.clone());
    let worker = queue.worker().await.unwrap();

    let hooks = ["a", "b", "c", "d", "e"];
    for hook in hooks {
        queue.enqueue(&[(Request::new(hook), None, Cause::Manual(None))]).await.unwrap();
        // The first ends in a commit, and the second, which finds nothing, in a rollback.
        for _ in 0..2 {
            let mut waits = 1;
            while give_up_after(waits, worker.claim(&Lane::new(hook))).await.transpose().unwrap().is_none() {
                waits += 1;
            }
        }
    }

    let held = worker.held().await.unwrap();
    assert_eq!(held.iter().map(|run| run.attempt).collect::<Vec<_>>(), hooks.map(|_| 1));
    assert_eq!(store.events_after(hc_sync::HOOKS_STREAM, 0).await.unwrap().len(), hooks.len());
    assert_eq!(std::fs::read_to_string(log).unwrap(), "");
}
