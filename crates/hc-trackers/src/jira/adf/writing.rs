//! From Markdown to a document. Jira refuses all of one that has a node in the wrong place, or an empty text.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, TextMergeStream};
use serde_json::{Value, json};

use super::MENTION_START;
use crate::tickets::without_small_print_tags;

/// Deeper lists and quotations are flattened.
const MAX_DEPTH: usize = 12;

pub(in crate::jira) fn from_markdown(markdown: &str) -> Value {
    let markdown = without_small_print_tags(markdown);
    let mut builder =
        Builder { open: vec![Some(json!({ "type": "doc", "version": 1, "content": [] }))], ..Builder::default() };
    TextMergeStream::new(Parser::new_ext(&markdown, Options::ENABLE_STRIKETHROUGH))
        .for_each(|event| builder.take(event));
    builder.end_paragraph();
    builder.open.swap_remove(0).unwrap_or_default()
}

#[derive(Default)]
struct Builder {
    /// The blocks that have begun, from the document down. `None` is one that has no place there, and gives its content to its parent.
    open: Vec<Option<Value>>,
    /// The text that no block has taken yet.
    line: Vec<Value>,
    marks: Vec<Option<Value>>,
    is_in_code: bool,
}

impl Builder {
    fn take(&mut self, event: Event<'_>) {
        let mark = |name: &str| Some(json!({ "type": name }));
        match event {
            Event::Start(Tag::Emphasis) => self.marks.push(mark("em")),
            Event::Start(Tag::Strong) => self.marks.push(mark("strong")),
            Event::Start(Tag::Strikethrough) => self.marks.push(mark("strike")),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => self.marks.push(link(&dest_url)),
            Event::End(TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::Link | TagEnd::Image) => {
                drop(self.marks.pop())
            }
            Event::Start(tag) => self.begin(&tag),
            Event::End(_) => self.end(),
            Event::Text(code) if self.is_in_code => self.add_text(code.trim_end_matches('\n'), None),
            Event::Text(text) => self.add_prose(&text),
            Event::Code(code) => self.add_text(&code, mark("code")),
            Event::Html(html) | Event::InlineHtml(html) => self.add_text(&html.replace('\n', " "), None),
            Event::SoftBreak | Event::HardBreak => self.line.push(json!({ "type": "hardBreak" })),
            Event::Rule if self.parent_type() == "doc" => self.add_block(json!({ "type": "rule" })),
            _ => {}
        }
    }

    fn begin(&mut self, tag: &Tag<'_>) {
        self.end_paragraph();
        let (is_at_top, may_nest) = (self.parent_type() == "doc", self.open.len() < MAX_DEPTH);
        self.is_in_code = matches!(tag, Tag::CodeBlock(_));
        let block = match tag {
            Tag::Heading { level, .. } if is_at_top => json!({ "type": "heading", "attrs": { "level": *level as u8 } }),
            Tag::BlockQuote(_) if is_at_top => json!({ "type": "blockquote" }),
            Tag::CodeBlock(CodeBlockKind::Fenced(language)) if !language.is_empty() => {
                json!({ "type": "codeBlock", "attrs": { "language": &**language } })
            }
            Tag::CodeBlock(_) => json!({ "type": "codeBlock" }),
            Tag::List(None) if may_nest => json!({ "type": "bulletList" }),
            Tag::List(Some(first)) if may_nest => json!({ "type": "orderedList", "attrs": { "order": first } }),
            Tag::Item if self.parent_type().ends_with("List") => json!({ "type": "listItem" }),
            _ => return self.open.push(None),
        };
        self.open.push(Some(block));
    }

    fn end(&mut self) {
        let takes_text =
            matches!(self.open.last(), Some(Some(block)) if block["type"] == "heading" || block["type"] == "codeBlock");
        if !takes_text {
            self.end_paragraph();
        }
        self.is_in_code = false;
        let Some(Some(mut block)) = self.open.pop() else { return };
        if takes_text {
            block["content"] = std::mem::take(&mut self.line).into();
        }
        // An item begins with a paragraph, and a quotation has at least one.
        let starts_with_list = block["content"][0]["type"].as_str().is_none_or(|first| first.ends_with("List"));
        if (block["type"] == "listItem" || block["type"] == "blockquote") && starts_with_list {
            content_of(&mut block).insert(0, json!({ "type": "paragraph" }));
        }
        self.add_block(block);
    }

    fn end_paragraph(&mut self) {
        if !self.line.is_empty() {
            let paragraph = json!({ "type": "paragraph", "content": std::mem::take(&mut self.line) });
            self.add_block(paragraph);
        }
    }

    fn add_block(&mut self, block: Value) {
        if let Some(parent) = self.open.iter_mut().flatten().next_back() {
            content_of(parent).push(block);
        }
    }

    fn parent_type(&self) -> &str {
        self.open.iter().flatten().next_back().and_then(|parent| parent["type"].as_str()).unwrap_or_default()
    }

    /// Jira makes no link of a bare URL by itself.
    fn add_prose(&mut self, text: &str) {
        let mut plain = String::new();
        for piece in text.split_inclusive(char::is_whitespace) {
            let word = piece.trim_end().trim_end_matches(['.', ',', ':', ';', ')']);
            let account = word.strip_prefix(MENTION_START).and_then(|rest| rest.strip_suffix(']'));
            match (account, link(word)) {
                (None, None) => {
                    plain += piece;
                    continue;
                }
                (Some(account), _) => {
                    self.add_text(&plain, None);
                    self.line.push(json!({ "type": "mention", "attrs": { "id": account } }));
                }
                (None, link) => {
                    self.add_text(&plain, None);
                    self.add_text(word, link);
                }
            }
            piece[word.len()..].clone_into(&mut plain);
        }
        self.add_text(&plain, None);
    }

    fn add_text(&mut self, text: &str, own_mark: Option<Value>) {
        if text.is_empty() {
            return;
        }
        let is_code = own_mark.as_ref().is_some_and(|mark| mark["type"] == "code");
        let mut marks: Vec<&Value> = Vec::new();
        for mark in self.marks.iter().chain([&own_mark]).flatten() {
            // Code can be a link, and nothing else.
            let fits = !is_code || mark["type"] == "code" || mark["type"] == "link";
            if fits && marks.iter().all(|known| known["type"] != mark["type"]) {
                marks.push(mark);
            }
        }
        let mut node = json!({ "type": "text", "text": text });
        if !marks.is_empty() {
            node["marks"] = json!(marks);
        }
        self.line.push(node);
    }
}

fn link(target: &str) -> Option<Value> {
    let is_web_page = target.starts_with("https://") || target.starts_with("http://");
    is_web_page.then(|| json!({ "type": "link", "attrs": { "href": target } }))
}

fn content_of(block: &mut Value) -> &mut Vec<Value> {
    if !block["content"].is_array() {
        block["content"] = json!([]);
    }
    block["content"].as_array_mut().expect("it has just been made a list")
}
