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
