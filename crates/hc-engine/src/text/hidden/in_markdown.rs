//! What a page hides of Markdown's own syntax.

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, LinkType, RefDefs, Tag, TagEnd};

use super::{Cut, Hidden};
use crate::text::invisible::is_invisible;

/// The label of a link or a footnote is not shown. One up to this length is too short to give an order.
const MAX_LABEL_CHARS: usize = 24;

type Events<'a> = [(Event<'a>, Range<usize>)];

pub(super) fn cuts(text: &str, events: &Events<'_>, definitions: &RefDefs<'_>) -> Vec<Cut> {
    let footnotes: HashSet<String> = (events.iter())
        .filter_map(
            |(event, _)| if let Event::FootnoteReference(label) = event { Some(label.to_lowercase()) } else { None },
        )
        .collect();
    let mut cuts = unused_definitions(text, events, definitions);
    // Each element that is open, and where its children are so far.
    let mut open: Vec<(&Tag<'_>, Option<Range<usize>>)> = Vec::new();
    let mut defined_footnotes = HashSet::new();
    // Where the last thing begins that a reader can see.
    let mut last_shown = None;
    for (event, range) in events {
        let source = &text[range.clone()];
        if matches!(event, Event::Code(_) | Event::Start(Tag::Image { .. }))
            || matches!(event, Event::Text(shown) if !shown.trim().is_empty())
            || matches!(event, Event::InlineHtml(tag) if tag.starts_with("<img"))
        {
            last_shown = Some(range.start);
        }
        match event {
            Event::Start(tag) => {
                open.push((tag, None));
                continue;
            }
            Event::End(_) => {
                let Some((tag, content)) = open.pop() else { continue };
                if let Tag::FootnoteDefinition(label) = tag {
                    let is_shown =
                        footnotes.contains(&label.to_lowercase()) && defined_footnotes.insert(label.to_lowercase());
                    cuts.extend((!is_shown).then(|| Cut::out(range.clone(), Hidden::Definition)));
                }
                let content = content.filter(|_| !matches!(tag, Tag::Link { .. }) || last_shown >= Some(range.start));
                cuts.extend(cut_of_element(text, tag, range.clone(), content));
            }
            Event::FootnoteReference(label) if label.chars().count() > MAX_LABEL_CHARS => {
                cuts.push(Cut::out(range.clone(), Hidden::LinkText));
            }
            Event::Text(shown) if source.starts_with('&') && !shown.is_empty() && shown.chars().all(is_invisible) => {
                cuts.push(Cut::out(range.clone(), Hidden::Character));
            }
            _ => {}
        }
        if let Some((_, content)) = open.last_mut() {
            *content = Some(content.as_ref().map_or(range.start, |content| content.start)..range.end);
        }
    }
    cuts
}

/// `content` is where the element's children are, if it has any.
fn cut_of_element(text: &str, tag: &Tag<'_>, range: Range<usize>, content: Option<Range<usize>>) -> Option<Cut> {
    match tag {
        Tag::Image { dest_url, title, .. } if content.is_some() || !title.is_empty() || is_prose(dest_url) => {
            Some(Cut { range, replacement: format!("![]({})", address(dest_url)), kind: Hidden::LinkText })
        }
        Tag::Link { link_type, dest_url, title, id } => {
            let Some(content) = content else {
                return Some(Cut::out(range, Hidden::LinkText));
            };
            let has_long_label = *link_type == LinkType::Reference && id.chars().count() > MAX_LABEL_CHARS;
            let replacement = format!("]({})", address(dest_url));
            let hides_text = has_long_label || !title.is_empty() || is_prose(dest_url);
            hides_text.then_some(Cut { range: content.end..range.end, replacement, kind: Hidden::LinkText })
        }
        Tag::TableRow => {
            let rest = content?.end..range.end;
            let extra = text.get(rest.clone())?.trim_end();
            let cut = Cut {
                range: rest.start..rest.start + extra.len(),
                replacement: "|".to_owned(),
                kind: Hidden::TableCell,
            };
            (!extra.trim_matches(['|', ' ', '\t']).is_empty()).then_some(cut)
        }
        Tag::CodeBlock(CodeBlockKind::Fenced(_)) => {
            let first_line = text[range.clone()].lines().next()?.trim_end();
            let info = first_line.trim_start().trim_start_matches(['`', '~']).trim_start();
            let language =
                info.split(char::is_whitespace).next().filter(|word| word.chars().count() <= MAX_LABEL_CHARS);
            let hidden_bytes = info.len() - language.map_or(0, str::len);
            let end = range.start + first_line.len();
            (hidden_bytes > 0).then(|| Cut::out(end - hidden_bytes..end, Hidden::FenceInfo))
        }
        _ => None,
    }
}

fn is_prose(destination: &str) -> bool {
    destination.contains(char::is_whitespace)
}

fn address(destination: &str) -> &str {
    if is_prose(destination) { "" } else { destination }
}

/// The parser reports no definition, and keeps only the first of each label. So they are found as the
/// lines that nothing else accounts for.
fn unused_definitions(text: &str, events: &Events<'_>, definitions: &RefDefs<'_>) -> Vec<Cut> {
    let mut accounted_for: Vec<Range<usize>> = Vec::new();
    for (event, range) in events {
        match event {
            Event::Start(Tag::BlockQuote(_) | Tag::List(_) | Tag::Item | Tag::FootnoteDefinition(_))
            | Event::End(_) => {}
            Event::Start(Tag::DefinitionList | Tag::DefinitionListDefinition) => {}
            _ => accounted_for.push(range.clone()),
        }
        match event {
            Event::Start(Tag::Link { id, .. } | Tag::Image { id, .. }) => {
                accounted_for.extend(definitions.get(id).map(|used| used.span.clone()));
            }
            Event::End(TagEnd::FootnoteDefinition) => {
                let label_length = text[range.clone()].find("]:").unwrap_or_default();
                accounted_for.push(range.start..range.start + label_length);
            }
            _ => {}
        }
    }
    accounted_for.sort_by_key(|range| range.start);
    accounted_for.push(text.len()..text.len());

    let mut cuts = Vec::new();
    let mut done = 0;
    for next in accounted_for {
        let gap = text.get(done..next.start).unwrap_or_default();
        // What stands before the next element on its own line is that one's list marker or indent.
        let lines = if next.is_empty() { gap } else { gap.rsplit_once('\n').map_or("", |(lines, _)| lines) };
        if let Some(start) = lines.find('[') {
            cuts.push(Cut::out(done + start..done + lines.trim_end().len(), Hidden::Definition));
        }
        done = done.max(next.end);
    }
    cuts
}
