//! Keeping the clones small.

use std::fs;
use std::path::Path;

use crate::Error;
use crate::clone::SharedClone;
use crate::error::AtPath;
use crate::lock::Lock;

/// Each fetch that brings something adds a pack.
const NEW_PACKS_BEFORE_PACKING: usize = 4;

/// Packs the objects of each clone below `root` that has grown, and removes old entries of the cache of setups and
/// the locks of workspaces that are gone. No run has to wait for this.
pub async fn tidy(root: &Path) -> Result<(), Error> {
    let folders = fs::read_dir(root).into_iter().flatten().flatten();
    for clone in folders.map(|folder| SharedClone { folder: folder.path() }).filter(SharedClone::exists) {
        clone.remove_orphaned_locks()?;
        clone.remove_old_setups().await?;
        if clone.has_grown() {
            clone.pack().await?;
        }
    }
    Ok(())
}

impl SharedClone {
    /// A geometric repack merges packs whatever refers to their objects. So it drops none that only a workspace needs.
    async fn pack(&self) -> Result<(), Error> {
        let Some(lock) = Lock::try_take(&self.private().join("packing"))? else { return Ok(()) };
        let git = self.git(&lock).setting("repack.writeBitmaps", "false");
        git.run(&["repack", "--quiet", "-d", "-n", "--geometric=2"]).await?;
        let marker = self.private().join("packed");
        fs::File::create(&marker).and_then(|marker| marker.set_modified(std::time::SystemTime::now())).at(&marker)
    }

    fn has_grown(&self) -> bool {
        let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
        let packed_at = modified(&self.private().join("packed"));
        let list = |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_new = |path: &Path| modified(path) > packed_at;
        let is_pack = |path: &Path| path.extension().is_some_and(|extension| extension == "pack");
        let holds_loose_objects = |path: &Path| path.file_name().is_some_and(|name| name.len() == 2);

        let new_packs = list(self.objects().join("pack")).filter(|file| is_pack(file) && is_new(file)).count();
        new_packs >= NEW_PACKS_BEFORE_PACKING || list(self.objects()).any(|it| holds_loose_objects(&it) && is_new(&it))
    }

    /// A process that is killed leaves the lock of a workspace that it had yet to make.
    fn remove_orphaned_locks(&self) -> Result<(), Error> {
        for file in fs::read_dir(&self.folder).at(&self.folder)?.flatten() {
            let name = file.file_name();
            let is_of_a_workspace =
                name.to_str().and_then(|name| name.strip_suffix(".lock")).is_some_and(|name| !name.contains('.'));
            let is_orphaned = || !file.path().with_extension("json").exists();
            if is_of_a_workspace
                && is_orphaned()
                && let Some(lock) = Lock::try_take(&file.path())?
                && is_orphaned()
            {
                lock.remove_file();
            }
        }
        Ok(())
    }
}
