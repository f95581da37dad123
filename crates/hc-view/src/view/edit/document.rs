//! Reads a Markdown file's front matter and body.

use std::ops::Range;

use hc_diff::{Attrs, Node};
use serde_json::Value;

use super::{BODY, Mistake};

const FENCE: &str = "---";

pub(super) struct Document<'a> {
    text: &'a str,
    /// Where the YAML between the two fences is.
    front: Range<usize>,
    body_start: usize,
    /// The front matter, as it is written.
    pub(super) keys: Attrs,
}

impl<'a> Document<'a> {
    /// `None` if the text has no front matter. Its lines end in plain line feeds.
    pub(super) fn parse(text: &'a str) -> Result<Option<Self>, Mistake> {
        let mut lines = lines(text).skip_while(|(_, line)| line.trim().is_empty());
        let is_fence = |(_, line): &(Range<usize>, &str)| line.trim_end() == FENCE;
        let Some((opening, _)) = lines.next().filter(is_fence) else { return Ok(None) };
        let unclosed = || Mistake::new(opening.clone(), "this front matter has no end").help("add a line of `---`");
        let (closing, _) = lines.find(is_fence).ok_or_else(unclosed)?;

        // With the line feed before it, so that the parser counts lines as the file does.
        let front = opening.end - 1..closing.start;
        let keys = match hc_yaml::parse(&text[front.clone()]) {
            Ok(Value::Object(keys)) => keys,
            Ok(Value::Null) => Attrs::new(),
            Ok(_) => return Err(Mistake::new(opening, "this front matter is no map of keys and values")),
            Err(error) => {
                let mistake = Mistake::new(rest_of_line(text, front.start + error.offset), error.message);
                return Err(mistake.help("put text in quotes if it has `: ` in it, or begins with a sign such as `[`"));
            }
        };
        Ok(Some(Self { text, front, body_start: closing.end, keys }))
    }

    /// The node that a text shows, if it is as a view writes it.
    pub(super) fn node_in(text: &str) -> Option<Node> {
        let text = text.replace("\r\n", "\n");
        let document = Document::parse(&text).ok()??;
        let mut attrs = document.keys.clone();
        let mut take = |key| attrs.shift_remove(key)?.as_str().map(str::to_owned);
        let (id, node_type) = (take("_id")?, take("_type")?);
        attrs.entry(BODY).or_insert_with(|| document.body().into());
        Some(Node::new(id, node_type, attrs))
    }

    /// The value of a key, in whichever letter case it is written.
    pub(super) fn get(&self, name: &str) -> Option<&Value> {
        self.keys.get(self.key_for(name)?)
    }

    fn key_for(&self, name: &str) -> Option<&str> {
        let in_any_case = || self.keys.keys().find(|key| key.eq_ignore_ascii_case(name));
        self.keys.get_key_value(name).map(|(key, _)| key).or_else(in_any_case).map(String::as_str)
    }

    pub(super) fn body(&self) -> String {
        plain_body(&self.text[self.body_start..])
    }

    pub(super) fn front_matter(&self) -> &str {
        &self.text[self.front.clone()]
    }

    /// The line of an attr, or the first line if there is none.
    pub(super) fn place_of(&self, attr: &str) -> Range<usize> {
        let start = match self.key_for(attr) {
            Some(key) => self.front.start + hc_yaml::locate_key(self.front_matter(), &[key]),
            None if attr == BODY && !self.body().is_empty() => {
                self.text.len() - self.text[self.body_start..].trim_start().len()
            }
            None => self.front.start - self.text[..self.front.start].trim_start().len(),
        };
        rest_of_line(self.text, start)
    }

    /// What is typed from the start of an attr's value, or of one of its items, to the end of that line.
    pub(super) fn typed(&self, attr: &str, item: Option<usize>) -> &str {
        let key = self.key_for(attr).unwrap_or(attr).to_owned();
        let path: Vec<String> = [key].into_iter().chain(item.map(|index| index.to_string())).collect();
        &self.text[rest_of_line(self.text, self.front.start + hc_yaml::locate_value(self.front_matter(), &path))]
    }
}

/// A body without what editors and trackers change unasked: the kind of line end, and blank space around it.
pub(super) fn plain_body(body: &str) -> String {
    let body = body.replace("\r\n", "\n");
    let first_line = lines(&body).find(|(_, line)| !line.trim().is_empty());
    first_line.map_or("", |(place, _)| body[place.start..].trim_end()).to_owned()
}

/// Each line without its line feed, and its place with it.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    text.split_inclusive('\n').scan(0, |start, line| {
        let place = *start..*start + line.len();
        *start = place.end;
        Some((place, line.trim_end_matches('\n')))
    })
}

pub(super) fn rest_of_line(text: &str, start: usize) -> Range<usize> {
    start..text[start..].find('\n').map_or(text.len(), |length| start + length)
}
