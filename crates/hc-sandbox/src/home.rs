//! A command's own home, as seen from outside. The command may have put a link anywhere in it, so none is followed.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, Mode, OFlags};

use crate::error::at;
use crate::{Error, settings};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// The home of a sandbox. Each path is relative to it.
#[derive(Clone, Debug)]
pub struct Home(pub(crate) PathBuf);

impl Home {
    /// Its own path.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Puts a file there, in place of whatever was.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> Result<(), Error> {
        self.replace(path.as_ref(), |folder, name| {
            let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
            File::from(rustix::fs::openat(folder, name, flags, Mode::RUSR | Mode::WUSR)?).write_all(content.as_ref())
        })
    }

    /// Puts a symbolic link there, in place of whatever was.
    pub fn link(&self, path: impl AsRef<Path>, target: &Path) -> Result<(), Error> {
        self.replace(path.as_ref(), |folder, name| Ok(rustix::fs::symlinkat(target, folder, name)?))
    }

    /// Removes whatever is there.
    pub fn remove(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.replace(path.as_ref(), |_, _| Ok(()))
    }

    /// The content of a small, ordinary file.
    pub fn read(&self, path: impl AsRef<Path>) -> Option<Vec<u8>> {
        let path = path.as_ref();
        let folder = self.open_folder(path.parent()?, false).ok()?;
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::openat(folder, path.file_name()?, flags, Mode::empty()).ok()?);
        let mut content = Vec::new();
        file.take(MAX_FILE_BYTES).read_to_end(&mut content).ok().map(|_| content)
    }

    fn replace(&self, path: &Path, make: impl FnOnce(&File, &Path) -> io::Result<()>) -> Result<(), Error> {
        let name = Path::new(path.file_name().unwrap_or_default());
        let replace = || {
            let folder = self.open_folder(path.parent().unwrap_or(Path::new("")), true)?;
            if rustix::fs::unlinkat(&folder, name, AtFlags::empty()).is_err() && self.0.join(path).is_dir() {
                // It is moved and not removed, since a rename cannot be led out of this folder.
                let aside = format!("{}.{}", name.display(), crate::launch::random_text()?);
                rustix::fs::renameat(&folder, name, &folder, aside)?;
            }
            make(&folder, name)
        };
        replace().map_err(at(&self.0.join(path)))
    }

    /// With `makes`, what stands in the place of a folder gives way to one.
    fn open_folder(&self, path: &Path, makes: bool) -> io::Result<File> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut folder = File::options().read(true).custom_flags(flags.bits().cast_signed()).open(&self.0)?;
        for name in path {
            let open = |folder: &File| rustix::fs::openat(folder, name, flags, Mode::empty());
            if makes && open(&folder).is_err() {
                let _ = rustix::fs::unlinkat(&folder, name, AtFlags::empty());
                rustix::fs::mkdirat(&folder, name, Mode::RWXU)?;
            }
            folder = open(&folder)?.into();
        }
        Ok(folder)
    }

    /// Gives it the user's settings for their tools, and a link to each of the `granted` paths that is in their home.
    /// So `~` means the same inside, for all that the command may read.
    pub(crate) fn furnish<'a>(
        &self,
        users_home: &Path,
        granted: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<(), Error> {
        for name in settings::FILES {
            let text = fs::read_to_string(users_home.join(name)).ok();
            if let Some(kept) = text.and_then(|text| settings::without_secrets(name, &text)) {
                self.write(name, kept)?;
            }
        }
        let granted: std::collections::BTreeSet<&PathBuf> = granted.filter(|path| path.exists()).collect();
        let mut linked: Option<&Path> = None;
        for path in granted.into_iter().filter(|path| !self.0.starts_with(path)) {
            if let Ok(relative) = path.strip_prefix(users_home)
                && !linked.is_some_and(|folder| path.starts_with(folder))
                && relative.components().all(|part| matches!(part, std::path::Component::Normal(_)))
            {
                self.link(relative, path)?;
                linked = Some(path);
            }
        }
        Ok(())
    }
}
