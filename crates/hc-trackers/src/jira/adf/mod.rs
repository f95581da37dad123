//! Jira's documents, in the Atlassian Document Format, to Markdown and back.

mod reading;
mod writing;

pub(super) use self::reading::to_markdown;
pub(super) use self::writing::from_markdown;

/// What the link to an image begins with. The rest is its file's name.
pub(super) const ATTACHMENT: &str = "attachment:";
const MENTION_START: &str = "[~accountid:";

/// The Markdown that becomes a mention of this account.
pub(super) fn mention(account: &str) -> String {
    format!("{MENTION_START}{account}]")
}

/// Converts any bytes both ways, and panics if a document comes out that Jira would refuse for an empty text.
#[cfg(fuzzing)]
pub fn check_documents(bytes: &[u8]) {
    let markdown = match serde_json::from_slice(bytes) {
        Ok(document) => to_markdown(&document),
        Err(_) => String::from_utf8_lossy(bytes).into_owned(),
    };
    let document = from_markdown(&markdown);
    assert!(!document.to_string().contains(r#""type":"text","text":"""#), "{document}");
    to_markdown(&document);
}
