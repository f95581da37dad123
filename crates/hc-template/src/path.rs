use std::path::{Component, Path, PathBuf};

use crate::{Context, Error, TextTemplate};

/// In bytes. Few file systems take a name of more than 255.
const MAX_VALUE_LENGTH: usize = 120;
const MAX_NAME_LENGTH: usize = 255;

/// A template for a path, which no value can lead out of the folder that its fixed part names.
///
/// The check is on the path's text. A caller that minds symbolic links compares the real path
/// with that of [`folder`](Self::folder).
#[derive(Clone, Debug)]
pub struct PathTemplate {
    text: TextTemplate,
    /// The length of the fixed folder, with its last `/`.
    fixed: usize,
}

impl PathTemplate {
    /// Compiles `source`, whose placeholders begin with one of `roots`.
    pub fn parse(source: &str, roots: &[&str]) -> Result<Self, Error> {
        let text = TextTemplate::parse(source, roots)?;
        let fixed = match text.0.placeholders.first() {
            Some(first) => source[..first.span.start].rfind('/').map_or(0, |slash| slash + 1),
            None => source.len(),
        };
        Ok(Self { text, fixed })
    }

    /// The folder that every rendered path lies in: all before the first name with a placeholder.
    pub fn folder(&self) -> &Path {
        Path::new(&self.text.0.source[..self.fixed])
    }

    /// The path with each placeholder replaced by its value, which may span several folders.
    pub fn render(&self, context: &Context) -> Result<PathBuf, Error> {
        let path = self.text.render(context)?;
        let varying = &path[self.fixed..];
        let stays_inside =
            Path::new(varying).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        if !stays_inside || varying.contains('\0') {
            let folder = if self.fixed == 0 { "." } else { &path[..self.fixed] };
            return Err(Error::new(
                self.fixed..self.text.0.source.len(),
                format!("the path {path:?} would leave the folder {folder:?}"),
            ));
        }
        Ok(path.into())
    }

    /// The path with each value made part of one name, whatever it holds: never empty, hidden or
    /// too long, and with no separator or control character.
    pub fn render_names(&self, context: &Context) -> Result<PathBuf, Error> {
        let path = self.text.render_with(context, |value| {
            let is_unfit = |(at, c): (usize, char)| c.is_control() || "/\\".contains(c) || (at == 0 && c == '.');
            let fit: String = value.char_indices().map(|(at, c)| if is_unfit((at, c)) { '_' } else { c }).collect();
            if fit.is_empty() { "_".to_owned() } else { shortened(&fit, MAX_VALUE_LENGTH) }
        })?;
        let root = if path.starts_with('/') { "/" } else { "" };
        let names =
            path.split('/').filter(|name| !["", "."].contains(name)).map(|name| shortened(name, MAX_NAME_LENGTH));
        Ok([root.to_owned()].into_iter().chain(names).collect())
    }

    /// The same template as plain text, for its warnings and expressions.
    pub fn as_text(&self) -> &TextTemplate {
        &self.text
    }
}

/// A text that is too long is cut, and ends in a hash of the whole (FNV-1a, which will not change).
fn shortened(text: &str, longest: usize) -> String {
    if text.len() <= longest {
        return text.to_owned();
    }
    let hash = text.bytes().fold(0x811c_9dc5_u32, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193));
    format!("{}~{hash:08x}", &text[..text.floor_char_boundary(longest - 9)])
}
