//! Queries against a real store, checked by an evaluator that tries every binding.

mod edits;
mod model;
mod parser;
mod strategies;

use hc_provider::Edge;
use hc_sync::{Files, Link, Mapping, Source, Store, Syncer};
use hc_testkit::Database;
use hc_view::{Params, Query};
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use serde_json::{Value, json};

use self::model::{EDGE_TYPES, NODE_TYPES};

/// Seeded. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a long search of it.
fn runner(cases: u32) -> TestRunner {
    let config = ProptestConfig { cases, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Default::default() };
    TestRunner::new(proptest::test_runner::contextualize_config(config))
}

/// A store that is given one graph after another.
struct Mirror {
    runtime: tokio::runtime::Runtime,
    store: Store,
    folder: tempfile::TempDir,
    _database: Option<Database>,
}

impl Mirror {
    fn new() -> Self {
        let folder = tempfile::tempdir().expect("a folder");
        let database = Database::for_suite();
        let runtime = tokio::runtime::Runtime::new().expect("a runtime");
        let store = runtime.block_on(async {
            match &database {
                Some(database) => {
                    Store::connect(&database.url, folder.path(), std::time::Duration::from_secs(30)).await
                }
                None => Store::open(folder.path().join("store.db")).await,
            }
        });
        Self { store: store.expect("a store"), runtime, folder, _database: database }
    }

    /// Each node has the attrs `id`, `kind`, and for each type of edge the id that it leads to.
    fn load(&self, nodes: &[Value]) {
        let sources = NODE_TYPES.map(|kind| {
            let own: Vec<&Value> = nodes.iter().filter(|node| node["kind"] == kind).collect();
            std::fs::write(self.folder.path().join(kind), json!(own).to_string()).expect("a writable folder");
            let mut source =
                Source::new(kind, Files::new(kind, self.folder.path(), kind, Mapping::new(kind)).expect("a glob"));
            source.links = EDGE_TYPES
                .map(|edge| Link::new(edge, move |node| Some(Edge::to(edge, node.attr(edge).as_str()?))))
                .into();
            source
        });
        let report =
            self.runtime.block_on(Syncer::new(self.store.clone(), sources.into()).sync(&Default::default(), &()));
        assert!(report.sources.iter().all(|source| source.errors.is_empty()), "{report:?}");
    }

    fn ask(&self, cypher: &str) -> Result<Vec<Vec<Value>>, hc_view::Error> {
        self.runtime
            .block_on(Query::parse(cypher)?.run(&self.store, &Params::from_iter([("p".to_owned(), json!("ab"))])))
    }
}

#[test]
fn results_are_those_of_a_naive_evaluator() {
    let mirror = Mirror::new();
    let check = |(graph, queries): (Vec<Value>, Vec<model::Query>)| {
        mirror.load(&graph);
        for query in queries {
            let found =
                mirror.ask(&query.to_string()).map_err(|error| TestCaseError::fail(format!("{query}: {error}")))?;
            prop_assert_eq!(query.normalised(found), query.evaluate(&graph), "{}", query);
        }
        Ok(())
    };
    runner(60).run(&(strategies::graph(), prop::collection::vec(strategies::query(), 1..20)), check).unwrap();
}

#[test]
fn a_result_is_refused_before_its_nodes_are_copied_too_often() {
    let mirror = Mirror::new();
    let node = |id: usize| json!({ "id": id, "kind": NODE_TYPES[0], "body": "x".repeat(30_000) });
    mirror.load(&(0..100).map(node).collect::<Vec<_>>());
    for query in ["MATCH (a), (b) RETURN a, b", "MATCH (a), (b) RETURN collect(a), collect(b)"] {
        let error = mirror.ask(query).map(|rows| rows.len()).unwrap_err();
        assert_eq!(error.to_string(), "the result is over the limit of 512 MiB; narrow it, or add `LIMIT`");
    }
    let rows = mirror.ask("MATCH (a {id: 7}), (b) RETURN a, b").unwrap();
    assert_eq!(rows.iter().filter(|row| row[0]["attrs"]["id"] == 7 && row[1].is_object()).count(), 100);
}

#[test]
fn a_view_that_follows_changes_is_what_a_fresh_one_would_be() {
    let mirror = Mirror::new();
    let ledger = mirror.runtime.block_on(hc_view::Ledger::open(mirror.folder.path().join("views.db"))).unwrap();
    let check = |(graphs, query): (Vec<Vec<Value>>, model::Query)| {
        let render = hc_view::Render::template("{{id}}", "{{attrs}}")?;
        let view =
            hc_view::View::new(mirror.folder.path().join("view"), Query::parse(&query.returning("a"))?, vec![render])?;
        let refresh = |care| mirror.runtime.block_on(view.refresh(&mirror.store, &ledger, &Params::new(), care));
        let mut graph = graphs[0].clone();
        for (step, other) in graphs.iter().enumerate() {
            // One type at a time, so that some refreshes can pass over the other.
            graph.retain(|node| node["kind"] != NODE_TYPES[step % 2]);
            graph.extend(other.iter().filter(|node| node["kind"] == NODE_TYPES[step % 2]).cloned());
            mirror.load(&graph);
            refresh(hc_view::RefreshMode::Changes)?;
            let left = refresh(hc_view::RefreshMode::Everything)?;
            prop_assert_eq!(
                (left.written, left.removed, left.kept.len(), left.errors.len()),
                (0, 0, 0, 0),
                "{}",
                query
            );
        }
        Ok(())
    };
    runner(40).run(&(prop::collection::vec(strategies::graph(), 4), strategies::query()), check).unwrap();
}

#[test]
fn each_way_to_name_an_attr_and_each_kind_of_column() {
    let mirror = Mirror::new();
    mirror.load(&[json!({ "id": 0, "kind": "A", "R": "A:0", "a\"b.c": { "d": "x\0y" }, "v": "ab" })]);
    let node = json!({ "id": "A:0", "type": "A", "attrs": { "id": 0, "kind": "A", "R": "A:0", "a\"b.c": { "d": "x\0y" }, "v": "ab" } });
    let cypher = "match (n:A {v: $p})-[r]->(n) // a loop\n return n.v, n.attrs.v, n.attrs->>'v', n.id, id(n), n.`a\"b.c`.d STARTS WITH 'x', r, collect(n);";
    assert_eq!(
        json!(mirror.ask(cypher).unwrap()),
        json!([["ab", "ab", "ab", 0, "A:0", true, { "type": "R", "from": "A:0", "to": "A:0" }, [node]]])
    );
    let nulls = "RETURN null = null, null OR true, null AND false, 1 IN [null], 1 IN [1, null], null IN [], 1 < 'a', 1 = 'a', 1 = 1.0";
    assert_eq!(json!(mirror.ask(nulls).unwrap()), json!([[null, true, false, null, true, false, null, false, true]]));
}
