//! Files are written from any attrs, saved in any way, and merged with any change at their source.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use hc_diff::{Change, Node};
use hc_provider::{AttrForm, Context, Hint, NewNode, NodeEditor, NodeType, WriteError, async_trait};
use hc_sync::Outbox;
use hc_view::{Edit, EditedFile, Ledger, Params, Pushed, Query, RefreshMode, Remote, Render, Side, View};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::model::NODE_TYPES;
use crate::{Mirror, runner};

/// A source with one node.
struct Tracker(Mutex<Node>);

#[async_trait]
impl NodeEditor for Tracker {
    async fn read(&self, _: &Context, _: &Node) -> Result<Node, WriteError> {
        Ok(self.0.lock().expect("no panic").clone())
    }

    async fn update(&self, _: &Context, _: &Node, changes: &[Change]) -> Result<(), WriteError> {
        let new_values = changes.iter().map(|change| (change.field.clone(), change.new_value.clone()));
        self.0.lock().expect("no panic").attrs.extend(new_values);
        Ok(())
    }

    async fn create(&self, _: &Context, _: &NewNode) -> Result<Node, WriteError> {
        Err(WriteError::Refused("it has one node".to_owned()))
    }

    async fn find_created(&self, _: &Context, _: &NewNode) -> Result<Option<Node>, WriteError> {
        Ok(None)
    }

    fn settle_time(&self) -> Duration {
        Duration::ZERO
    }

    fn covers(&self, _: &str) -> bool {
        false
    }

    fn only_container(&self) -> Option<&str> {
        None
    }

    fn hint(&self, node: &Node) -> Hint {
        Hint::new(node.id.clone(), None)
    }
}

/// A view with one file.
struct Desk {
    mirror: Mirror,
    view: View,
    ledger: Ledger,
    file: PathBuf,
    /// Tells the texts of one case from those of the others, as `updated_at` does.
    version: std::cell::Cell<u32>,
}

impl Desk {
    fn new() -> Self {
        let mirror = Mirror::new();
        let mut node_type = NodeType::new(Node::from_json("", NODE_TYPES[0], json!({})));
        node_type.editable_attrs =
            vec![("title".into(), AttrForm::Line), ("labels".into(), AttrForm::Names), ("body".into(), AttrForm::Text)];
        let render = Render::markdown("it.md", NODE_TYPES[0]).expect("a path");
        let view = View::new(
            mirror.folder.path().join("view"),
            Query::parse("MATCH (n) RETURN n").expect("a query"),
            vec![render],
        );
        let view = view.expect("a view").with_node_types([node_type]);
        let ledger = mirror.runtime.block_on(Ledger::open(mirror.folder.path().join("views.db"))).expect("a ledger");
        Self { file: view.folder().join("it.md"), mirror, view, ledger, version: 0.into() }
    }

    /// Returns the file's text.
    fn show(&self, mut attrs: Value) -> String {
        attrs["id"] = "a".into();
        attrs["kind"] = NODE_TYPES[0].into();
        attrs["version"] = self.version.replace(self.version.get() + 1).into();
        self.mirror.load(&[attrs]);
        let params = Params::new();
        let refresh = self.view.refresh(&self.mirror.store, &self.ledger, &params, RefreshMode::Force);
        assert_eq!(self.mirror.runtime.block_on(refresh).expect("a refresh").written, 1);
        self.text()
    }

    fn text(&self) -> String {
        std::fs::read_to_string(&self.file).expect("a file")
    }

    fn save(&self, text: &str) -> Option<EditedFile> {
        std::fs::write(&self.file, text).expect("a writable file");
        self.mirror.runtime.block_on(self.view.edits(&self.mirror.store, &self.ledger)).expect("a scan").pop()
    }

    fn push(&self, file: &EditedFile, tracker: &Tracker) -> Pushed {
        let context = Outbox::new(self.mirror.store.clone()).context();
        self.mirror.runtime.block_on(file.push(Remote::new(tracker, &context), &self.mirror.store, &self.ledger))
    }
}

fn awkward_text() -> impl Strategy<Value = String> {
    let pieces = [
        "---",
        "\n",
        "\r\n",
        "\r",
        " ",
        "#",
        ": ",
        "'",
        "\"",
        "[",
        "<<<<<<< ours",
        "=======",
        "1.10",
        "no",
        "é",
        "\u{85}",
        "\u{feff}",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..8).prop_map(|pieces| pieces.concat())
}

#[test]
fn whatever_a_view_writes_is_no_edit_when_an_editor_saves_it_for_windows() {
    let desk = Desk::new();
    let check = |[title, body, other]: [String; 3]| {
        let text = desk.show(json!({ "title": title, "body": body, "list": [other], "other": other }));
        let edit =
            desk.save(&format!("\u{feff}{}\r\n", text.replace("\r\n", "\n").replace('\n', "\r\n"))).map(|it| it.edit);
        prop_assert!(edit.is_none(), "{edit:?}");
        Ok(())
    };
    runner(150).run(&[awkward_text(), awkward_text(), awkward_text()], check).unwrap();
}

#[test]
fn a_list_of_names_is_limited() {
    let desk = Desk::new();
    let text = desk.show(json!({ "title": "One", "labels": [] }));
    let with_names = |count| desk.save(&text.replace("[]", &format!("[{}]", "a,".repeat(count)))).map(|file| file.edit);
    assert!(matches!(with_names(200), Some(Edit::Changed { .. })));
    let Some(Edit::Invalid(mistake)) = with_names(201) else { panic!("201 names are taken") };
    assert_eq!(mistake.message, "`labels` may have at most 200 names");
}

#[test]
fn any_damage_to_a_file_is_an_edit_or_a_mistake_with_a_place_in_it() {
    let desk = Desk::new();
    let text = desk.show(json!({ "title": "One", "body": "a\nb" }));
    let check = |(start, length, inserted): (usize, usize, String)| {
        let damaged = [&text[..start], &inserted, &text[text.len().min(start + length)..]].concat();
        if let Some(EditedFile { edit: Edit::Invalid(mistake) | Edit::Conflicting(mistake), text, .. }) =
            desk.save(&damaged)
        {
            prop_assert!(text.get(mistake.span).is_some());
        }
        Ok(())
    };
    runner(500).run(&(0..text.len(), 0..6_usize, awkward_text()), check).unwrap();
}

/// Each line of the base is kept, dropped, replaced or followed by a new one. New lines begin with `side`.
fn edited(base: &[&str], choices: &[u8], side: &str) -> Vec<String> {
    let lines = base.iter().zip(choices).zip(0..).flat_map(|((line, choice), index)| match choice {
        0 => vec![],
        1 => vec![format!("{side}{index}")],
        2 => vec![(*line).to_owned(), format!("{side}{index}")],
        _ => vec![(*line).to_owned()],
    });
    lines.collect()
}

#[test]
fn a_merge_keeps_each_new_line_of_both_sides_once_or_sends_nothing() {
    let desk = Desk::new();
    let base = prop::collection::vec(prop::sample::select(vec!["a", "b", "c", "", "=======", ">>>>>>> quoted"]), 8);
    let choices = || prop::collection::vec(0..12_u8, 8);
    let check = |(base, ours, theirs, keeps_ours): (Vec<&str>, Vec<u8>, Vec<u8>, bool)| {
        let (ours, theirs) = (edited(&base, &ours, "ours"), edited(&base, &theirs, "theirs"));
        let text = desk.show(json!({ "title": "One", "body": base.join("\n") }));
        let front_matter = &text[..text.rfind("---").expect("front matter") + 4];
        let Some(file) = desk.save(&format!("{front_matter}{}", ours.join("\n"))) else { return Ok(()) };
        let Edit::Changed { node, .. } = &file.edit else { panic!("{:?}", file.edit) };
        let mut node = node.node.clone();
        node.attrs.insert("body".into(), theirs.join("\n").into());
        let tracker = Tracker(Mutex::new(node));
        let body = || tracker.0.lock().expect("no panic").attr("body").as_str().unwrap_or_default().to_owned();

        let mut must_have = [&ours[..], &theirs[..]].concat();
        let pushed = desk.push(&file, &tracker);
        prop_assert_eq!(pushed.error, None);
        if !pushed.conflicts.is_empty() {
            prop_assert_eq!(body(), theirs.join("\n"));
            let side = if keeps_ours { Side::Ours } else { Side::Theirs };
            let marked = desk.save(&desk.text()).expect("markers");
            desk.mirror.runtime.block_on(marked.resolve(side, &desk.mirror.store, &desk.ledger))?;
            if let Some(file) = desk.save(&desk.text()) {
                prop_assert!(desk.push(&file, &tracker).conflicts.is_empty());
            }
            must_have = if keeps_ours { ours } else { theirs };
        }
        for line in must_have.iter().filter(|line| !base.contains(&line.as_str())) {
            prop_assert_eq!(body().lines().filter(|own| own == line).count(), 1, "{} in {:?}", line, body());
        }
        prop_assert!(desk.save(&desk.text()).is_none());
        Ok(())
    };
    runner(150).run(&(base, choices(), choices(), any::<bool>()), check).unwrap();
}
