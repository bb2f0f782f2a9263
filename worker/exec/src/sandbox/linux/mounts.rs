//! A new root that holds only what the plan names. What is not mounted does not exist, sockets
//! included.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::mount::{MntFlags, MsFlags, mount, umount2};
use nix::unistd::{chdir, geteuid, pivot_root};
use nix::{NixPath, libc};

use crate::sandbox::plan::{Access, Plan};

/// The new root is put together over this folder, in our own namespace.
const STAGE: &str = "/tmp";
const NONE: Option<&str> = None;

fn staged(path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    Path::new(STAGE).join(path.strip_prefix("/").unwrap_or(path))
}

pub fn build(plan: &Plan) -> io::Result<()> {
    mount(NONE, "/", NONE, MsFlags::MS_REC | MsFlags::MS_PRIVATE, NONE)?;
    // The sources are opened first, because the stage covers some of them.
    let sources: Vec<Option<File>> = plan
        .paths
        .keys()
        .map(|path| open_if_present(path))
        .collect();
    mount_fresh("tmpfs", Path::new(STAGE), "mode=755")?;

    let mut writable = mount_devices()?;
    for ((path, access), source) in plan.paths.iter().zip(sources) {
        let target = staged(path);
        match (access, source) {
            (Access::Private, _) => mount_fresh("tmpfs", &target, "mode=1777"),
            (_, Some(source)) => mount_rule(access, &source, &target),
            (_, None) => continue,
        }
        .map_err(|error| cannot_mount(path, error))?;
        if matches!(access, Access::Private | Access::Write) {
            writable.push(target);
        }
    }
    mount_fresh("proc", &staged("proc"), "")
        .map_err(|error| cannot_mount(Path::new("/proc"), error))?;
    // Root would own the kernel's settings there.
    if !geteuid().is_root() {
        writable.push(staged("proc"));
    }

    close_all_under(Path::new(STAGE))?;
    for target in &writable {
        open_for_writing(target)?;
    }
    chdir(STAGE)?;
    pivot_root(".", ".")?;
    Ok(umount2(".", MntFlags::MNT_DETACH)?)
}

/// A path that has gone since the plan was made is left out of the sandbox.
fn open_if_present(path: &Path) -> Option<File> {
    File::options()
        .read(true)
        .custom_flags(libc::O_PATH)
        .open(path)
        .ok()
}

fn cannot_mount(path: &Path, error: io::Error) -> io::Error {
    io::Error::other(format!("cannot mount {}: {error}", path.display()))
}

fn mount_rule(access: &Access, source: &File, target: &Path) -> io::Result<()> {
    let is_folder = source.metadata()?.is_dir();
    match access {
        Access::Read | Access::Write => {
            let opened = format!("/proc/self/fd/{}", source.as_raw_fd());
            bind(Path::new(&opened), target, is_folder)
        }
        Access::Hidden | Access::Private if is_folder => mount_fresh("tmpfs", target, "mode=755"),
        Access::Hidden | Access::Private => bind(Path::new("/dev/null"), target, false),
        Access::LinkTo(_) if target.symlink_metadata().is_ok() => Ok(()),
        Access::LinkTo(real) => {
            fs::create_dir_all(target.parent().unwrap_or(target))?;
            symlink(real, target)
        }
    }
}

/// Returns the mounts that must stay writable. A device can be written through a read-only mount.
fn mount_devices() -> io::Result<Vec<PathBuf>> {
    for name in ["null", "zero", "full", "random", "urandom", "tty"] {
        let device = Path::new("/dev").join(name);
        bind(&device, &staged(&device), false)?;
    }
    symlink("/proc/self/fd", staged("dev/fd"))?;
    symlink("fd/0", staged("dev/stdin"))?;
    symlink("fd/1", staged("dev/stdout"))?;
    symlink("fd/2", staged("dev/stderr"))?;
    symlink("pts/ptmx", staged("dev/ptmx"))?;
    mount_fresh("devpts", &staged("dev/pts"), "newinstance,ptmxmode=666")?;
    mount_fresh("tmpfs", &staged("dev/shm"), "mode=1777")?;
    Ok(vec![staged("dev/pts"), staged("dev/shm")])
}

fn mount_fresh(kind: &str, target: &Path, options: &str) -> io::Result<()> {
    fs::create_dir_all(target)?;
    let mut flags = MsFlags::MS_NOSUID;
    if kind == "proc" {
        flags |= MsFlags::MS_NODEV | MsFlags::MS_NOEXEC;
    }
    Ok(mount(Some(kind), target, Some(kind), flags, Some(options))?)
}

fn bind(source: &Path, target: &Path, is_folder: bool) -> io::Result<()> {
    if is_folder {
        fs::create_dir_all(target)?;
    } else if !target.exists() {
        fs::create_dir_all(target.parent().unwrap_or(target))?;
        File::create_new(target)?;
    }
    let flags = MsFlags::MS_BIND | MsFlags::MS_REC;
    Ok(mount(Some(source), target, NONE, flags, NONE)?)
}

/// Makes a mount, and all mounts under it, read-only.
fn close_all_under(target: &Path) -> io::Result<()> {
    change_mount(target, libc::MOUNT_ATTR_RDONLY, 0, libc::AT_RECURSIVE)
}

fn open_for_writing(target: &Path) -> io::Result<()> {
    change_mount(target, 0, libc::MOUNT_ATTR_RDONLY, 0)
}

/// This needs Linux 5.12.
#[allow(unsafe_code)]
fn change_mount(target: &Path, set: u64, clear: u64, flags: i32) -> io::Result<()> {
    let change = libc::mount_attr {
        attr_set: set,
        attr_clr: clear,
        propagation: 0,
        userns_fd: 0,
    };
    // SAFETY: the path ends in NUL, and the size is that of the struct passed.
    let result = target.with_nix_path(|path| unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            libc::AT_FDCWD,
            path.as_ptr(),
            flags,
            &change,
            size_of_val(&change),
        )
    })?;
    Errno::result(result)?;
    Ok(())
}
