//! A new root that holds only what the plan names. What is not mounted does not exist, sockets included.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::{
    NixPath,
    errno::Errno,
    libc,
    mount::{MntFlags, MsFlags, mount, umount2},
    unistd::{chdir, geteuid, pivot_root},
};

use crate::sandbox::{Access, Plan};

/// The new root is put together over this folder, in our own namespace.
const STAGE: &str = "/tmp";
const NONE: Option<&str> = None;

fn staged(path: impl AsRef<Path>) -> PathBuf {
    Path::new(STAGE).join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
}

pub fn build(plan: &Plan) -> io::Result<()> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
    // Opened first, because the stage covers some of them. One that has gone since the plan was made is left out.
    let open = |path: &Path| {
        File::options()
            .read(true)
            .custom_flags(libc::O_PATH)
            .open(path)
            .ok()
    };
    let sources: Vec<_> = plan
        .paths
        .iter()
        .map(|(path, access)| (path, access, open(path)))
        .collect();
    fresh("tmpfs", Path::new(STAGE), "mode=755")?;
    let mut writable = devices()?;
    for (path, access, source) in sources {
        let target = staged(path);
        let is_folder = source
            .as_ref()
            .is_some_and(|source| source.metadata().is_ok_and(|about| about.is_dir()));
        match (access, &source) {
            (Access::Private, _) => fresh("tmpfs", &target, "mode=1777"),
            (_, None) => continue,
            (Access::Read | Access::Write, Some(source)) => bind(
                format!("/proc/self/fd/{}", source.as_raw_fd()).as_ref(),
                &target,
                is_folder,
            ),
            (Access::Hidden, _) if is_folder => fresh("tmpfs", &target, "mode=755"),
            (Access::Hidden, _) => bind("/dev/null".as_ref(), &target, false),
            (Access::LinkTo(_), _) if target.symlink_metadata().is_ok() => Ok(()),
            (Access::LinkTo(real), _) => fs::create_dir_all(target.parent().unwrap_or(&target))
                .and_then(|()| symlink(real, &target)),
        }
        .map_err(|error| io::Error::other(format!("cannot mount {}: {error}", path.display())))?;
        writable.extend(matches!(access, Access::Private | Access::Write).then_some(target));
    }
    fresh("proc", &staged("proc"), "")
        .map_err(|error| io::Error::other(format!("cannot mount /proc: {error}")))?;
    // Root would own the kernel's settings there.
    writable.extend((!geteuid().is_root()).then(|| staged("proc")));
    set_read_only(Path::new(STAGE), true)?;
    writable
        .iter()
        .try_for_each(|target| set_read_only(target, false))?;
    chdir(STAGE)?;
    pivot_root(".", ".")?;
    Ok(umount2(".", MntFlags::MNT_DETACH)?)
}

/// Returns the mounts that must stay writable. A device can be written through a read-only mount.
fn devices() -> io::Result<Vec<PathBuf>> {
    for name in ["null", "zero", "full", "random", "urandom", "tty"] {
        let device = Path::new("/dev").join(name);
        bind(&device, &staged(&device), false)?;
    }
    let links = [
        ("fd", "/proc/self/fd"),
        ("stdin", "fd/0"),
        ("stdout", "fd/1"),
        ("stderr", "fd/2"),
        ("ptmx", "pts/ptmx"),
    ];
    links
        .into_iter()
        .try_for_each(|(name, target)| symlink(target, staged("dev").join(name)))?;
    fresh("devpts", &staged("dev/pts"), "newinstance,ptmxmode=666")?;
    fresh("tmpfs", &staged("dev/shm"), "mode=1777")?;
    Ok(vec![staged("dev/pts"), staged("dev/shm")])
}

fn fresh(kind: &str, target: &Path, options: &str) -> io::Result<()> {
    fs::create_dir_all(target)?;
    let flags = if kind == "proc" {
        MsFlags::MS_NOSUID | MsFlags::MS_NODEV | MsFlags::MS_NOEXEC
    } else {
        MsFlags::MS_NOSUID
    };
    Ok(mount(Some(kind), target, Some(kind), flags, Some(options))?)
}

fn bind(source: &Path, target: &Path, is_folder: bool) -> io::Result<()> {
    fs::create_dir_all(if is_folder {
        target
    } else {
        target.parent().unwrap_or(target)
    })?;
    if !is_folder && !target.exists() {
        File::create_new(target)?;
    }
    Ok(mount(
        Some(source),
        target,
        NONE,
        MsFlags::MS_BIND | MsFlags::MS_REC,
        NONE,
    )?)
}

/// Closes a mount and all under it, or opens just the one. This needs Linux 5.12.
#[allow(unsafe_code)]
fn set_read_only(target: &Path, read_only: bool) -> io::Result<()> {
    let (attr_set, attr_clr, flags) = if read_only {
        (libc::MOUNT_ATTR_RDONLY, 0, libc::AT_RECURSIVE)
    } else {
        (0, libc::MOUNT_ATTR_RDONLY, 0)
    };
    let change = libc::mount_attr {
        attr_set,
        attr_clr,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the path ends in NUL, and the size is that of the struct passed.
    let set = |path: &std::ffi::CStr| unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &change,
            size_of_val(&change),
        )
    };
    Ok(Errno::result(target.with_nix_path(set)?).map(drop)?)
}
