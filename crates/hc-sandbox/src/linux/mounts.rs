//! A root that has only what the command gets.
//!
//! Each granted path is first taken as a detached mount. The old root is dropped before any is attached, so a link
//! that an earlier command has left on the way to one leads nowhere outside.

use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::CWD;
use rustix::mount::{MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags};

use crate::error::cannot;
use crate::grants::Access;
use crate::launch::Plan;

/// Where the command's temporary folder is. Many programs ignore `TMPDIR`, and a socket's path has to be short.
pub(super) const TMP: &str = "/tmp";
const DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const LINKS_IN_DEV: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];

enum Source {
    Mount { tree: OwnedFd, is_folder: bool },
    EmptyFolder,
}

pub(super) fn replace_root(plan: &Plan) -> io::Result<()> {
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    rustix::mount::mount_change("/", private).map_err(cannot("make its mounts private"))?;
    let sources = take_sources(plan)?;
    enter_empty_root()?;

    let mut empty_folders = vec![Path::new("/")];
    for (path, source) in &sources {
        attach(path, source).map_err(cannot(format!("mount {}", path.display())))?;
        empty_folders.extend(matches!(source, Source::EmptyFolder).then_some(path.as_path()));
    }
    let links = plan.grants.links.iter().map(|(path, target)| (path.as_path(), target.as_path()));
    for (path, target) in links.chain(LINKS_IN_DEV.map(|(path, target)| (Path::new(path), Path::new(target)))) {
        // It may be there already, in a folder that is given whole.
        let _ = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| symlink(target, path));
    }
    mount_new("devpts", Path::new("/dev/pts"), c"newinstance,ptmxmode=0666")?;
    for folder in ["/dev/shm", "/var/tmp"].map(Path::new).into_iter().filter(|folder| !folder.exists()) {
        mount_new("tmpfs", folder, c"mode=1777")?;
    }
    // A write to a path that is hidden must fail, and not vanish.
    empty_folders.into_iter().try_for_each(|folder| make_read_only(&fs::File::open(folder)?, 0))
}

fn take_sources(plan: &Plan) -> io::Result<Vec<(PathBuf, Source)>> {
    let mut sources = vec![(PathBuf::from(TMP), detach(&plan.tmp, false)?)];
    for device in DEVICES.map(Path::new).into_iter().filter(|device| device.exists()) {
        // A device can be written to on a read-only mount, and its owner and mode cannot be changed there.
        sources.push((device.to_owned(), detach(device, true)?));
    }
    for (path, access) in &plan.grants.paths {
        let source = match access {
            Access::Hidden if path.is_dir() => Ok(Source::EmptyFolder),
            Access::Hidden => detach(Path::new("/dev/null"), true),
            _ => detach(path, *access != Access::Write),
        };
        match source {
            Ok(source) => sources.push((path.clone(), source)),
            // It has been removed since it was listed, or is not this user's to look at.
            Err(_) if *access == Access::Read => {}
            Err(cause) => return Err(cannot(format!("take {}", path.display()))(cause)),
        }
    }
    // The way to a path below the machine's `/tmp` is not made in the command's own.
    let in_tmp = plan
        .grants
        .paths
        .keys()
        .filter_map(|path| path.ancestors().skip(1).find(|it| it.parent() == Some(TMP.as_ref())));
    let in_tmp: BTreeSet<&Path> = in_tmp.filter(|folder| plan.grants.access_to(folder).is_none()).collect();
    sources.extend(in_tmp.into_iter().map(|folder| (folder.to_owned(), Source::EmptyFolder)));
    sources.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(sources)
}

fn detach(path: &Path, is_read_only: bool) -> io::Result<Source> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let tree = rustix::mount::open_tree(CWD, path, flags)?;
    if is_read_only {
        make_read_only(&tree, libc::AT_RECURSIVE)?;
    }
    Ok(Source::Mount { tree, is_folder: path.is_dir() })
}

/// Its `/proc` is read-only, since root could set the kernel's parameters there without any capability.
fn enter_empty_root() -> io::Result<()> {
    // Any folder will do, and every system has this one.
    let root = Path::new("/dev");
    mount_new("tmpfs", root, c"mode=755")?;
    mount_new("proc", &root.join("proc"), c"")?;
    make_read_only(&fs::File::open(root.join("proc"))?, 0)?;
    std::env::set_current_dir(root)?;
    rustix::process::pivot_root(".", ".").map_err(cannot("change its root"))?;
    rustix::mount::unmount(".", UnmountFlags::DETACH).map_err(cannot("drop the old root"))?;
    std::env::set_current_dir("/")
}

fn attach(path: &Path, source: &Source) -> io::Result<()> {
    // An earlier command may have left a link in its temporary folder.
    if path.parent() == Some(TMP.as_ref()) && !path.symlink_metadata().is_ok_and(|entry| entry.is_dir()) {
        let _ = fs::remove_file(path);
    }
    let Source::Mount { tree, is_folder } = source else { return mount_new("tmpfs", path, c"mode=755") };
    if !path.exists() {
        fs::create_dir_all(if *is_folder { path } else { path.parent().unwrap_or(path) })?;
        if !is_folder {
            fs::File::create_new(path)?;
        }
    }
    Ok(rustix::mount::move_mount(tree, "", CWD, path, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

fn mount_new(kind: &str, path: &Path, options: &std::ffi::CStr) -> io::Result<()> {
    fs::create_dir_all(path)?;
    rustix::mount::mount(kind, path, kind, MountFlags::NOSUID, options).map_err(cannot(format!("mount a {kind}")))
}

fn make_read_only(mount: &impl AsFd, flags: libc::c_int) -> io::Result<()> {
    let attributes = libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let (mount, flags) = (mount.as_fd().as_raw_fd(), libc::AT_EMPTY_PATH | flags);
    // SAFETY: the path is a C string, and the size is that of the attributes.
    let result = unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            mount,
            c"".as_ptr(),
            flags,
            &raw const attributes,
            size_of_val(&attributes),
        )
    };
    if result == 0 { Ok(()) } else { Err(cannot("make a mount read-only")(io::Error::last_os_error())) }
}
