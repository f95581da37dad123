//! The message of a commit that hardcopy makes of what an agent has left.

/// What git's own tools show of a subject.
const MAX_SUBJECT_CHARS: usize = 72;
/// A shorter clause, such as "In short", says nothing by itself.
const MIN_SUBJECT_CHARS: usize = 24;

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
    let is_whole = subject.chars().count() <= MAX_SUBJECT_CHARS;
    let subject = super::one_line(if is_whole { &subject } else { leading_clauses(&subject) }, MAX_SUBJECT_CHARS);
    let rest = summary.strip_prefix(&subject).filter(|_| is_whole);
    let body = rest.map_or(summary, |rest| rest.trim_start_matches(['.', ':']).trim_start());
    let trailer = format!("Hardcopy-Run: {hook} {run}");
    [&subject, body, &trailer].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// As many of a long sentence's clauses as fit in a subject, or else the sentence.
fn leading_clauses(sentence: &str) -> &str {
    let possible_ends = sentence.char_indices().take(MAX_SUBJECT_CHARS + 1).skip(MIN_SUBJECT_CHARS);
    let ends_a_clause = |end: &usize| [", ", ": ", "; "].iter().any(|mark| sentence[*end..].starts_with(mark));
    possible_ends.map(|(end, _)| end).filter(ends_a_clause).last().map_or(sentence, |end| &sentence[..end])
}
