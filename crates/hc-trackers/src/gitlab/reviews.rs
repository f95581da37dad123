//! GitLab has no reviews. Each note on a line, each approval and each request for changes becomes one.

use hc_provider::Error;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::nodes::{Item, Note, User};
use super::scope::ProjectPart;
use crate::following::pull::Pull;
use crate::following::review::{LineComment, Review, end_of_hunk};

/// As on GitHub, only the latest so many are read.
const MAX_REVIEWS: usize = 100;
const MAX_FILE_BYTES: usize = 1 << 20;

#[derive(Deserialize)]
pub(super) struct Discussion {
    pub(super) id: String,
    pub(super) notes: Vec<Note>,
}

#[derive(Deserialize)]
struct Approvals {
    #[serde(default)]
    approved_by: Vec<Verdict>,
}

/// An approval, or a reviewer.
#[derive(Deserialize)]
struct Verdict {
    user: User,
    state: Option<String>,
    approved_at: Option<Timestamp>,
}

/// What a push has made of a merge request.
#[derive(Deserialize)]
struct Version {
    head_commit_sha: String,
    created_at: Timestamp,
}

impl ProjectPart {
    /// Oldest first.
    pub(super) async fn reviews(&self, item: Item, known: Option<&Pull>) -> Result<Vec<Review>, Error> {
        let url = |listing| self.api.url_of(self.project.id, item, &[listing]);
        let discussions: Vec<Discussion> = self.api.all(url("discussions")).await?.unwrap_or_default();
        let mut on_lines = Vec::new();
        for Discussion { id, notes } in &discussions {
            on_lines.extend(
                notes.iter().filter(|it| it.is_said_in_public()).filter_map(|it| Some((it, it.position.as_ref()?, id))),
            );
        }
        on_lines.sort_by_key(|(note, ..)| note.id);
        let mut reviews = Vec::new();
        for (note, position, thread) in &on_lines[on_lines.len().saturating_sub(MAX_REVIEWS)..] {
            let earlier = known.into_iter().flat_map(|known| &known.reviews).find(|it| it.id == note.id);
            // GitLab moves a note along with its line. It stays as it was first seen, or each push would make it news.
            let mut review = match earlier {
                Some(earlier) => earlier.clone(),
                None => self.review_of_line(item, note, position, thread).await,
            };
            review.comments.iter_mut().for_each(|comment| comment.body.clone_from(&note.body));
            reviews.push(review);
        }

        let approvals =
            self.api.service.find::<Approvals>(&url("approvals")).await?.map(|it| it.approved_by).unwrap_or_default();
        let mut reviewers: Vec<Verdict> = self.api.all(url("reviewers")).await?.unwrap_or_default();
        reviewers.retain(|reviewer| reviewer.state.as_deref() == Some("requested_changes"));
        if approvals.is_empty() && reviewers.is_empty() {
            return Ok(reviews);
        }
        let versions: Vec<Version> = self.api.all(url("versions")).await?.unwrap_or_default();
        let told: Vec<&Note> = discussions.iter().flat_map(|it| &it.notes).filter(|note| note.system).collect();
        for (state, words, verdicts) in
            [("approved", "approved this", approvals), ("changes_requested", "requested changes", reviewers)]
        {
            for Verdict { user, approved_at, .. } in verdicts {
                // The note that tells of it gives it an id, and may come a moment later.
                let tells_of_it = |note: &&&Note| note.login() == Some(&user.username) && note.body.starts_with(words);
                let Some(note) = told.iter().filter(tells_of_it).max_by_key(|note| note.id) else { continue };
                // An approval names no commit, and outlasts a push. So it is of the version that there was at its time.
                let at = approved_at.unwrap_or(note.created_at);
                let version =
                    versions.iter().filter(|version| version.created_at <= at).max_by_key(|version| version.created_at);
                let commit = version.map(|version| version.head_commit_sha.clone()).unwrap_or_default();
                reviews.push(Review { state: state.to_owned(), commit, ..self.review(item, note) });
            }
        }
        reviews.sort_by_key(|review| review.id);
        Ok(reviews)
    }

    fn review(&self, item: Item, note: &Note) -> Review {
        let author = note.login().map(str::to_owned);
        Review {
            id: note.id,
            author,
            url: note.url(item, &self.project),
            created_at: note.created_at,
            ..Review::default()
        }
    }

    async fn review_of_line(&self, item: Item, note: &Note, position: &Value, thread: &str) -> Review {
        let text = |key: &str| position[key].as_str().map(str::to_owned);
        let is_removed_line = position["new_line"].is_null() && position["old_line"].is_u64();
        let [path, line, commit] =
            if is_removed_line { ["old_path", "old_line", "base_sha"] } else { ["new_path", "new_line", "head_sha"] };
        let (path, line) = (text(path).unwrap_or_default(), position[line].as_u64());
        let code = self.code_up_to(&path, line.unwrap_or_default(), &text(commit).unwrap_or_default()).await;
        let comment = LineComment {
            path,
            line,
            code,
            author: note.login().map(str::to_owned),
            thread: thread.to_owned(),
            body: String::new(),
        };
        Review {
            state: "commented".to_owned(),
            commit: text("head_sha").unwrap_or_default(),
            comments: vec![comment],
            ..self.review(item, note)
        }
    }

    /// The lines only help, so a comment goes without them if they cannot be had.
    async fn code_up_to(&self, path: &str, line: u64, commit: &str) -> String {
        let url = self.api.url(self.project.id, &["repository", "files", path, "raw"], &[("ref", commit)]);
        let file =
            self.api.service.client.clone().accepting("*/*").download(&url, MAX_FILE_BYTES).await.unwrap_or_default();
        let file = String::from_utf8_lossy(&file);
        end_of_hunk(&file.lines().take(line as usize).flat_map(|line| [" ", line, "\n"]).collect::<String>())
    }
}
