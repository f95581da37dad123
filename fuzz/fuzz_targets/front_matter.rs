//! A view's Markdown file, as anyone may have saved it.
#![no_main]

use std::sync::LazyLock;

use hc_diff::Node;
use hc_fuzz::{ISSUE, Mirror, assert_is_in};
use hc_provider::{AttrForm, NodeType};
use hc_view::{Edit, EditedFile, Ledger, Params, Query, RefreshMode, Render, View};
use serde_json::json;

const FILE: &str = "it.md";

static DESK: LazyLock<Desk> = LazyLock::new(Desk::new);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for file in DESK.save(bytes) {
        match &file.edit {
            Edit::Invalid(mistake) | Edit::Conflicting(mistake) => assert_is_in(&file.text, &mistake.span),
            Edit::Changed { changes, .. } => {
                for change in changes {
                    assert!(editable_attrs().iter().any(|(attr, _)| *attr == change.field), "{change:?}");
                    assert_ne!(change.old_value, change.new_value);
                }
            }
            _ => {}
        }
    }
});

/// One attr of each form.
fn editable_attrs() -> Vec<(String, AttrForm)> {
    vec![
        ("title".into(), AttrForm::Line),
        ("state".into(), AttrForm::OneOf(vec!["open".into(), "closed".into()])),
        ("labels".into(), AttrForm::Names),
        ("milestone".into(), AttrForm::OptionalLine),
        ("body".into(), AttrForm::Text),
    ]
}

/// A view with one file.
struct Desk {
    mirror: Mirror,
    view: View,
    ledger: Ledger,
}

impl Desk {
    fn new() -> Self {
        let mirror = Mirror::with_one_issue();
        let mut node_type = NodeType::new(Node::from_json("", ISSUE, json!({})));
        node_type.editable_attrs = editable_attrs();
        let query = Query::parse("MATCH (n) RETURN n").expect("a query");
        let render = Render::markdown(FILE, ISSUE).expect("a path");
        let view = View::new(mirror.folder.path().join("view"), query, vec![render]).expect("a view");
        let view = view.with_node_types([node_type]);

        let ledger = mirror.runtime.block_on(Ledger::open(mirror.folder.path().join("views.db"))).expect("a ledger");
        let params = Params::new();
        mirror.runtime.block_on(view.refresh(&mirror.store, &ledger, &params, RefreshMode::Force)).expect("a refresh");
        Self { mirror, view, ledger }
    }

    fn save(&self, bytes: &[u8]) -> Vec<EditedFile> {
        std::fs::write(self.view.folder().join(FILE), bytes).expect("a writable file");
        self.mirror.runtime.block_on(self.view.edits(&self.mirror.store, &self.ledger)).expect("no text fails a scan")
    }
}
