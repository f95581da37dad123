//! Looking into all that a push would bring, in each of its commits.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use memchr::memmem::Finder;

use super::rules::Secret;
use crate::commit::stray_repository;
use crate::error::{AtPath, name_some};
use crate::files::blocking;
use crate::lfs::{self, MAX_POINTER_BYTES};
use crate::repository::{Change, Entry};
use crate::submodules::Submodule;
use crate::{Error, Spec, Workspace};

/// Files are read about so much at a time.
const BATCH_BYTES: u64 = 8 << 20;

/// A version of a file that the remote lacks.
struct Blob<'a> {
    path: &'a OsStr,
    id: &'a str,
    size: u64,
    /// Whether its path belongs in Git LFS.
    has_lfs_filter: bool,
    /// The object in Git LFS that it stands for.
    lfs_id: Option<String>,
}

impl Workspace {
    /// Fails if one of these `changes` may not be pushed. Returns the objects of Git LFS that they need.
    /// `head` is the last commit with them, and the `old` entries are those that the remote has.
    pub(super) async fn check_contents(
        &self,
        changes: &[Change],
        old: &HashSet<&Entry>,
        head: &str,
        spec: &Spec,
    ) -> Result<Vec<String>, Error> {
        let mut seen = HashSet::new();
        let written = changes.iter().filter_map(|change| Some((change, change.after.as_ref()?)));
        let written = written.filter(|(change, _)| seen.insert(change.result()));
        let (gitlinks, mut files): (Vec<_>, Vec<_>) = written.partition(|(_, entry)| entry.is_gitlink());
        for (change, entry) in gitlinks {
            self.check_gitlink(&change.path, &entry.id, head, spec).await?;
        }
        // A file that was only moved brings nothing.
        files.retain(|(_, entry)| !old.contains(entry));

        let mut blobs = self.describe(&files).await?;
        spec.rules.limits.check(blobs.iter().map(|blob| (blob.path, blob.size)).collect())?;
        self.follow_lfs_pointers(&mut blobs).await?;
        spec.rules.limits.check(blobs.iter().map(|blob| (blob.path, blob.size)).collect())?;
        self.refuse_secrets(&blobs, spec).await?;
        Ok(blobs.into_iter().filter_map(|blob| blob.lfs_id).collect())
    }

    /// A pointer to a commit that exists nowhere else breaks every clone.
    async fn check_gitlink(&self, path: &OsStr, commit: &str, head: &str, spec: &Spec) -> Result<(), Error> {
        let repository = &self.repository;
        let declared_in =
            async |commit| Submodule::declared_in(repository, commit).await.into_iter().find(|it| *it.path == *path);
        let name = name_some([path]);
        if declared_in(head).await.is_none() {
            return Err(Error::refused(stray_repository(&name)));
        }
        // A submodule with commits that its remote lacks has been refused already.
        if let Some(nested) = repository.open_nested(path).await?
            && nested.is_ancestor(commit, "HEAD").await.unwrap_or(false)
        {
            return Ok(());
        }
        match declared_in(&self.base_commit()).await {
            Some(trusted) if repository.clone.fetch_commit(&trusted.remote(&spec.remote)?, commit).await? => Ok(()),
            _ => Err(Error::refused(format!(
                "the submodule {name} is at {commit}, which its remote is not known to have; push that there, or move it back"
            ))),
        }
    }

    async fn describe<'a>(&self, files: &[(&'a Change, &'a Entry)]) -> Result<Vec<Blob<'a>>, Error> {
        let ids = files.iter().map(|(_, entry)| &entry.id);
        let sizes = self.git().reading(ids, b'\n').run(&["cat-file", "--batch-check=%(objectsize)"]).await?;
        let filters =
            self.repository.filters_of(&files.iter().map(|(change, _)| &change.path).collect::<Vec<_>>()).await?;
        let blobs = files.iter().zip(sizes.lines()).zip(filters).map(|(((change, entry), size), filter)| {
            Ok(Blob {
                path: &change.path,
                id: &entry.id,
                size: size.parse().map_err(|_| format!("git cannot read the object {size}")).at(self.path())?,
                has_lfs_filter: entry.is_regular_file() && filter == lfs::FILTER,
                lfs_id: None,
            })
        });
        blobs.collect()
    }

    /// Gives each pointer its object in Git LFS, and that object's size. Attributes may have changed from
    /// commit to commit, so a pointer is known by its content.
    async fn follow_lfs_pointers(&self, blobs: &mut [Blob<'_>]) -> Result<(), Error> {
        let repository = &self.repository;
        let mut small: Vec<&mut Blob<'_>> = blobs.iter_mut().filter(|blob| blob.size <= MAX_POINTER_BYTES).collect();
        let contents = self.read_blobs(&small.iter().map(|blob| &**blob).collect::<Vec<_>>()).await?;
        for (blob, content) in small.iter_mut().zip(contents) {
            let Some(id) = lfs::pointed_to_by(&content) else { continue };
            for store in [repository.clone.private(), repository.clone.shared()] {
                lfs::copy_objects(&store, &repository.git_folder, [id]).await?;
            }
            if let Ok(object) = repository.lfs_object(id).metadata() {
                (blob.size, blob.lfs_id) = (object.len(), Some(id.to_owned()));
            }
        }
        let Some(blob) = blobs.iter().find(|blob| blob.has_lfs_filter && blob.size > 0 && blob.lfs_id.is_none()) else {
            return Ok(());
        };
        let fault = match lfs::is_installed() {
            true => {
                "belongs in Git LFS, and its content is not there; write the file anew, `git add --renormalize` it, and commit"
            }
            false => "is in Git LFS, and git-lfs is not installed; install it, and rerun",
        };
        Err(Error::refused(format!("{} {fault}", name_some([blob.path]))))
    }

    async fn refuse_secrets(&self, blobs: &[Blob<'_>], spec: &Spec) -> Result<(), Error> {
        let token = spec
            .remote
            .token
            .iter()
            .map(|(_, token)| Secret { name: "the forge's token".to_owned(), value: token.clone() });
        let mut secrets: Vec<Secret> =
            spec.rules.secrets.iter().cloned().chain(token).flat_map(Secret::with_its_parts).collect();
        secrets.retain(|secret| !secret.telltale().is_empty());
        if secrets.is_empty() {
            return Ok(());
        }
        let (in_lfs, in_git): (Vec<&Blob<'_>>, Vec<&Blob<'_>>) = blobs.iter().partition(|blob| blob.lfs_id.is_some());
        let mut bytes = 0;
        let batches = in_git.split_inclusive(move |blob| {
            bytes = if bytes >= BATCH_BYTES { blob.size } else { bytes + blob.size };
            bytes >= BATCH_BYTES
        });
        for batch in batches.collect::<Vec<_>>() {
            for (blob, content) in batch.iter().zip(self.read_blobs(batch).await?) {
                self.refuse_secrets_in(blob.path, &content, &mut secrets).await?;
            }
        }
        for blob in in_lfs {
            let object = self.repository.lfs_object(blob.lfs_id.as_deref().unwrap_or_default());
            let content = blocking(move || std::fs::read(object)).await.at(blob.path.as_ref())?;
            self.refuse_secrets_in(blob.path, &content, &mut secrets).await?;
        }
        Ok(())
    }

    /// A value that the base has anyway, such as the password `postgres`, is no secret. It is taken off the list.
    async fn refuse_secrets_in(&self, path: &OsStr, content: &[u8], secrets: &mut Vec<Secret>) -> Result<(), Error> {
        let is_there = |secret: &Secret| {
            let finder = Finder::new(secret.telltale());
            finder.find(content).or(finder.find(path.as_bytes())).is_some()
        };
        while let Some(index) = secrets.iter().position(is_there) {
            let secret = secrets.remove(index);
            let git = self.repository.clone.git(&self.repository.lock).reading([secret.telltale()], b'\n');
            if !git.test(&["grep", "--quiet", "--fixed-strings", "-f", "-", &self.base_commit()]).await? {
                let file = name_some([path]).replace(secret.telltale(), "***");
                return Err(Error::refused(format!(
                    "{file} holds the value of {}; take that out, or have git ignore the file and `git rm --cached` it",
                    secret.name
                )));
            }
        }
        Ok(())
    }

    async fn read_blobs(&self, blobs: &[&Blob<'_>]) -> Result<Vec<Vec<u8>>, Error> {
        let (ids, sizes): (Vec<&str>, Vec<u64>) = blobs.iter().map(|blob| (blob.id, blob.size)).unzip();
        // Each comes between two line ends.
        let output = self.git().reading(ids, b'\n').output(&["cat-file", "--batch="]).await?;
        let mut rest = &output[..];
        let mut take = |size: u64| {
            let (framed, after) = rest.split_at_checked(usize::try_from(size).ok()? + 2)?;
            rest = after;
            Some(framed[1..framed.len() - 1].to_vec())
        };
        sizes.into_iter().map(|size| take(size).ok_or("git has given less than a whole file").at(self.path())).collect()
    }
}
