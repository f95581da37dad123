//! What must hold of any text that a stranger or an agent has written.

use super::markdown::Dialect;
use super::{Destination, TrackerText, Visible};
use crate::config::Secrets;

const SECRET: &str = "s3cret-value";

/// Panics if the text still hides something once it is cleaned, or carries a secret or a hidden comment to a tracker.
#[cfg_attr(not(fuzzing), expect(unreachable_pub))]
pub fn check_text(text: &str) {
    for dialect in [Dialect::GitHub, Dialect::Other] {
        let once = Visible::of_markdown(text, dialect);
        let twice = Visible::of_markdown(&once.text, dialect);
        assert_eq!(twice.text, once.text);
    }
    let secrets = Secrets::only(SECRET);
    let outgoing = || {
        let mut outgoing = TrackerText::new(&secrets);
        outgoing.push_value(text);
        outgoing
    };
    let title = outgoing().into_title();
    assert!(!title.contains("<!--") && !title.contains('\n'));
    let bodies = [usize::MAX, 40].map(|chars| outgoing().into_markdown(Destination::of(None).cut_to(chars)));
    for sent in bodies.into_iter().chain([title, outgoing().into_commit_message(Some(1))]) {
        assert!(!sent.contains(SECRET));
    }
}

#[cfg(test)]
#[test]
fn the_checks_hold_for_a_text_with_each_kind_of_thing() {
    check_text("Fixes #2 <!-- s3cret-value --> @ada\n\n```sh x\n/close\n```\n![a](b 'c')\u{200b}");
}
