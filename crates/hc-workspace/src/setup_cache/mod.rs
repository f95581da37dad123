//! The dependencies that `setup` has installed in one workspace, kept for the next one with the same lock files.
//!
//! An entry is made only from a workspace that holds the base and that no agent has been in. It lies where no sandbox
//! reaches, and each workspace gets a copy and not links. So nothing that an agent does can reach another ticket.

mod copy;

use std::collections::{BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use self::copy::{copy_and_find, copy_and_relocate};
use crate::clone::SharedClone;
use crate::error::AtPath;
use crate::files::{blocking, load, remove_folder, save};
use crate::flush::flush_changed;
use crate::repository::split_at_tab;
use crate::{Error, Globs, Workspace};

/// This bounds how long a new toolchain, or a new release of an unlocked dependency, goes unnoticed.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);
/// The ends of the names of what an installer makes from the lock files alone.
const INSTALLED: [&str; 5] = ["node_modules", "venv", ".egg-info", "install-state.gz", ".yarn/cache"];
const MANIFEST: &str = "manifest.json";
const HOME: &str = "home";

/// How much of what `setup` makes a workspace has got from the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cached {
    /// `setup` has to run.
    Nothing,
    /// `setup` has to run, since it also makes files that may depend on the sources.
    Dependencies,
    /// `setup` need not run.
    All,
}

/// Each of an entry's `parts` is in a folder that is named for its index.
#[derive(Default, Serialize, Deserialize)]
struct Manifest {
    /// The workspace that it was made in.
    origin: PathBuf,
    parts: Vec<Part>,
    is_complete: bool,
}

#[derive(Serialize, Deserialize)]
struct Part {
    /// Its path in the workspace, or `None` for the home.
    path: Option<PathBuf>,
    /// Its files that have the origin's path in them, as a virtual environment's scripts do.
    naming_origin: Vec<PathBuf>,
}

impl Workspace {
    /// The home for its commands, in its [`scratch_folder`](Self::scratch_folder).
    pub fn home(&self) -> PathBuf {
        self.scratch_folder().join(HOME)
    }

    /// Copies in what a setup with this `recipe` has installed for the same `inputs`. If there is none yet,
    /// [`end_setup`](Self::end_setup) adds it. Call it after [`begin_setup`](Self::begin_setup), and only for a
    /// setup whose every effect is on the workspace and its [`home`](Self::home).
    pub async fn set_up_from_cache(&mut self, recipe: &str, inputs: &Globs) -> Result<Cached, Error> {
        let is_untouched = self.is_new && !self.home().exists();
        if !is_untouched || self.repository.head().await? != self.base_commit() {
            return Ok(Cached::Nothing);
        }
        let key = self.cache_key(recipe, inputs).await?;
        let entry = self.repository.clone.setup_cache().join(&key);
        let manifest = load::<Option<Manifest>>(&entry.join(MANIFEST)).filter(|_| is_younger(&entry, LIFETIME));
        let Some(manifest) = manifest.filter(|it| it.parts.iter().all(|part| self.has_room_for(part))) else {
            self.state.cache_key = Some(key);
            return self.save().map(|()| Cached::Nothing);
        };
        let cached = if manifest.is_complete { Cached::All } else { Cached::Dependencies };
        if let Err(error) = self.copy_from(entry, manifest).await {
            self.notes.push(format!("cannot use the cache of `setup`: {error}"));
            return Ok(Cached::Nothing);
        }
        self.flush().await.map(|()| cached)
    }

    async fn cache_key(&self, recipe: &str, inputs: &Globs) -> Result<String, Error> {
        // Whoever can push to one base must not choose what is installed on another.
        let mut digest = Sha256::new_with_prefix(format!("{}\0{recipe}", self.state.base));
        for entry in self.git().fields(&["ls-tree", "-r", "-z", "HEAD"]).await? {
            if split_at_tab(entry.as_bytes()).is_some_and(|(_, path)| inputs.cover(OsStr::from_bytes(path))) {
                digest.update([b"\0", entry.as_bytes()].concat());
            }
        }
        Ok(hex::encode(digest.finalize()))
    }

    fn place_of(&self, part: &Part) -> PathBuf {
        part.path.as_ref().map_or_else(|| self.home(), |path| self.path().join(path))
    }

    /// A later commit may have a file in its place, or a link on the way there.
    fn has_room_for(&self, part: &Part) -> bool {
        let place = self.place_of(part);
        let has_no_link_above = place.ancestors().take_while(|it| *it != self.path()).all(|it| !it.is_symlink());
        part.path.is_none() || (has_no_link_above && !place.exists())
    }

    /// The parts are moved into place only when all are on the disk, since an installer takes half a copy for a whole one.
    async fn copy_from(&self, entry: PathBuf, manifest: Manifest) -> Result<(), Error> {
        let draft = self.repository.private.join("cached");
        remove_folder(&draft).await?;
        let places: Vec<PathBuf> = manifest.parts.iter().map(|part| self.place_of(part)).collect();
        let (copies, workspace) = (draft.clone(), self.path().to_owned());
        let copy = move || {
            fs::create_dir_all(&copies)?;
            for (index, part) in manifest.parts.iter().enumerate() {
                let [from, to] = [&entry, &copies].map(|folder| folder.join(index.to_string()));
                copy_and_relocate(&from, &to, &part.naming_origin, &manifest.origin, &workspace)?;
            }
            Ok(())
        };
        blocking(copy).await.at(self.path())?;
        self.flush().await?;
        for (index, place) in places.iter().enumerate() {
            fs::create_dir_all(place.parent().unwrap_or(place)).at(place)?;
            fs::rename(draft.join(index.to_string()), place).at(place)?;
        }
        Ok(())
    }

    /// Makes the entry with this `key` of what `setup` has just left.
    pub(crate) async fn add_to_cache(&self, key: &str) -> Result<(), Error> {
        let record = self.repository.setup_record();
        let made = self.with_installed_folders_whole(&record.ignored).await?;
        let (installed, others): (Vec<_>, Vec<_>) = made.into_iter().partition(|path| is_installed(path));
        let has_others = others.iter().any(|path| !path.ends_with("__pycache__"));
        let has_submodules = self.repository.with_all_nested().await?.len() > 1;
        let is_complete = !has_others && !has_submodules && record.changes.is_empty() && record.filters.is_empty();

        let cache = self.repository.clone.setup_cache();
        fs::create_dir_all(&cache).at(&cache)?;
        let draft = tempfile::tempdir_in(&cache).at(&cache)?.keep();
        let paths = installed.into_iter().map(Some).chain([None]);
        let mut parts: Vec<Part> = paths.map(|path| Part { path, naming_origin: Vec::new() }).collect();
        let origin = self.path().to_owned();
        for (index, part) in parts.iter_mut().enumerate() {
            let (from, to, origin) = (self.place_of(part), draft.join(index.to_string()), origin.clone());
            // A package manager's own cache merely misses if it names another folder.
            let refuses_programs = part.path.is_some();
            let copy = move || {
                let naming_origin = copy_and_find(&from, &to, &origin, refuses_programs)?;
                flush_changed(&[to], None).map(|()| naming_origin)
            };
            match blocking(copy).await.at(&self.place_of(part)) {
                Ok(naming_origin) => part.naming_origin = naming_origin,
                Err(error) => return remove_folder(&draft).await.and(Err(error)),
            }
        }
        save(&draft.join(MANIFEST), &Manifest { origin, parts, is_complete })?;

        let entry = cache.join(key);
        if !is_younger(&entry, LIFETIME) {
            remove_entry(&entry).await?;
        }
        // Another ticket may have been set up at the same time, and have come first.
        match fs::rename(&draft, entry) {
            Ok(()) => Ok(()),
            Err(_) => remove_folder(&draft).await,
        }
    }

    /// Git lists a folder that has a `.gitignore` of its own, as uv's `.venv` does, entry by entry.
    async fn with_installed_folders_whole(&self, paths: &[OsString]) -> Result<BTreeSet<PathBuf>, Error> {
        let files = self.git().fields(&["ls-files", "-z"]).await?;
        let tracked: HashSet<&Path> = files.iter().flat_map(|file| Path::new(file).ancestors()).collect();
        let whole = |path: &Path| {
            let outermost = path.ancestors().filter(|it| is_installed(it) && !tracked.contains(it)).last();
            outermost.unwrap_or(path).to_owned()
        };
        Ok(paths.iter().map(|path| whole(Path::new(path).components().as_path())).collect())
    }
}

impl SharedClone {
    fn setup_cache(&self) -> PathBuf {
        self.private().join("setups")
    }

    /// This waits an hour more than an entry lasts, so that no copy of it is still under way.
    pub(crate) async fn remove_old_setups(&self) -> Result<(), Error> {
        for entry in fs::read_dir(self.setup_cache()).into_iter().flatten().flatten() {
            if !is_younger(&entry.path(), LIFETIME + Duration::from_hours(1)) {
                remove_entry(&entry.path()).await?;
            }
        }
        Ok(())
    }
}

/// It is renamed first, so that a copy under way fails and does not go on with some files missing.
async fn remove_entry(entry: &Path) -> Result<(), Error> {
    let doomed = entry.with_extension("old");
    let _ = fs::rename(entry, &doomed);
    remove_folder(&doomed).await
}

fn is_installed(path: &Path) -> bool {
    INSTALLED.iter().any(|end| path.as_os_str().as_bytes().ends_with(end.as_bytes()))
}

fn is_younger(entry: &Path, age: Duration) -> bool {
    let made_at = entry.metadata().and_then(|folder| folder.modified());
    made_at.is_ok_and(|time| time.elapsed().unwrap_or_default() < age)
}
