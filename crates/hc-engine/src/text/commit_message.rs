//! The message of a commit that hardcopy makes of what an agent has left.

/// What git's own tools show of a subject.
const MAX_SUBJECT_CHARS: usize = 72;

/// It says what the run did: in the words of its `summary`, or else by the names of some changed `files`.
pub(crate) fn commit_message(summary: &str, files: &str, hook: &str, run: impl std::fmt::Display) -> String {
    let is_prose = |line: &&str| !line.is_empty() && !line.starts_with(['#', '`']);
    let summary = summary.trim();
    let first_line = summary.lines().map(str::trim).find(is_prose).or(summary.lines().next());
    let first_sentence =
        first_line.and_then(|line| line.split(". ").next()).map(|sentence| sentence.trim_end_matches(['.', ':']));
    let subject = match first_sentence {
        Some(sentence) => sentence.to_owned(),
        None if files.is_empty() => "Conclude a merge".to_owned(),
        None => format!("Change {files}"),
    };
    let subject = super::one_line(&subject, MAX_SUBJECT_CHARS);
    let body = summary.strip_prefix(&subject).map_or(summary, |rest| rest.trim_start_matches(['.', ':']).trim_start());
    let trailer = format!("Hardcopy-Run: {hook} {run}");
    [&subject, body, &trailer].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
