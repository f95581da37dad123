//! Copying installed packages from one workspace to another, whose path they have to learn.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use memchr::memmem;

/// A larger file is no script or setting, and is not searched for the workspace's path.
const MAX_SEARCHED_BYTES: u64 = 64 << 20;

/// Copies a file or a folder, and returns the links and the text files in it that name `workspace`.
/// If it `refuses_programs`, a binary file that names it is an error, since that cannot be edited.
pub(super) fn copy_and_find(
    from: &Path,
    to: &Path,
    workspace: &Path,
    refuses_programs: bool,
) -> io::Result<Vec<PathBuf>> {
    let finder = memmem::Finder::new(workspace.as_os_str().as_bytes());
    let mut naming = Vec::new();
    copy_tree(from, to, |path, content| {
        if finder.find(&content.bytes()?).is_none() {
            return Ok(None);
        }
        // Python corrects the path in its compiled files as it loads them.
        let is_harmless = !refuses_programs || path.extension().is_some_and(|extension| extension == "pyc");
        match content.bytes()?.contains(&0) {
            false => naming.push(path.to_owned()),
            true if is_harmless => {}
            true => return Err(io::Error::other(format!("{} is built for this very folder", path.display()))),
        }
        Ok(None)
    })?;
    Ok(naming)
}

/// Copies a file or a folder, with `new` in the place of `old` in those of its files that are `naming` it.
pub(super) fn copy_and_relocate(from: &Path, to: &Path, naming: &[PathBuf], old: &Path, new: &Path) -> io::Result<()> {
    let naming: HashSet<&Path> = naming.iter().map(PathBuf::as_path).collect();
    let [old, new] = [old, new].map(|path| path.as_os_str().as_bytes());
    copy_tree(from, to, |path, content| {
        naming.contains(path).then(|| Ok(replaced(&content.bytes()?, old, new))).transpose()
    })
}

/// What a file holds, or where a link leads.
struct Content<'a>(&'a Path, &'a Metadata);

impl Content<'_> {
    fn bytes(&self) -> io::Result<Vec<u8>> {
        let Self(path, file) = self;
        if file.is_symlink() {
            return Ok(fs::read_link(path)?.into_os_string().into_vec());
        }
        let mut bytes = Vec::with_capacity(file.len().min(MAX_SEARCHED_BYTES) as usize);
        File::open(path)?.take(MAX_SEARCHED_BYTES).read_to_end(&mut bytes).map(|_| bytes)
    }
}

/// `edit` gets each file and link with its path below `from`, and may give another content for the copy.
fn copy_tree(
    from: &Path,
    to: &Path,
    mut edit: impl FnMut(&Path, &Content<'_>) -> io::Result<Option<Vec<u8>>>,
) -> io::Result<()> {
    for entry in walkdir::WalkDir::new(from).follow_root_links(false) {
        let entry = entry?;
        let original = entry.path().symlink_metadata()?;
        let path = entry.path().strip_prefix(from).map_err(io::Error::other)?;
        let copy: PathBuf = to.join(path).components().collect();
        let content = Content(entry.path(), &original);
        if original.is_dir() {
            fs::create_dir(copy)?;
        } else if original.is_symlink() {
            let target = edit(path, &content)?.map_or_else(|| content.bytes(), Ok)?;
            std::os::unix::fs::symlink(OsString::from_vec(target), copy)?;
        } else if original.is_file() {
            let mut file = File::create_new(copy)?;
            match edit(path, &content)?.filter(|_| original.len() <= MAX_SEARCHED_BYTES) {
                Some(edited) => file.write_all(&edited)?,
                None => {
                    io::copy(&mut File::open(entry.path())?, &mut file)?;
                    // Python and Cargo take a source with another time for a changed one.
                    file.set_modified(original.modified()?)?;
                }
            }
            file.set_permissions(original.permissions())?;
        }
    }
    Ok(())
}

fn replaced(text: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut result = Vec::with_capacity(text.len());
    let mut copied = 0;
    for start in memmem::find_iter(text, old) {
        result.extend([&text[copied..start], new].concat());
        copied = start + old.len();
    }
    result.extend(&text[copied..]);
    result
}
