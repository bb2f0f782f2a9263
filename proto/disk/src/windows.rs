//! What differs on Windows: access lists, junctions and read-only files.

use std::fs::{File, Metadata};
use std::io::Write;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;
use std::{fs, io};

use windows_sys::Win32::{
    Foundation::{ERROR_ACCESS_DENIED, ERROR_DIR_NOT_EMPTY, ERROR_SHARING_VIOLATION, LocalFree},
    Security::{
        Authorization::{
            ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW,
            SDDL_REVISION_1,
        },
        DACL_SECURITY_INFORMATION, GetTokenInformation, PROTECTED_DACL_SECURITY_INFORMATION,
        SetFileSecurityW, TOKEN_QUERY, TOKEN_USER, TokenUser,
    },
    Storage::FileSystem::{
        FILE_BASIC_INFO, FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_OPEN_REPARSE_POINT,
        FILE_READ_ATTRIBUTES, FileBasicInfo, GetFileInformationByHandleEx,
    },
    System::Threading::{GetCurrentProcess, OpenProcessToken},
};

/// Changes when a file does, unless a program sets its time back.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    pub changed_nanos: i64,
    pub size: u64,
    created: u64,
}

impl Stamp {
    pub fn of(found: &Metadata) -> Self {
        Self {
            changed_nanos: nanos_of(found.last_write_time() as i64),
            size: found.len(),
            created: found.creation_time(),
        }
    }
}

fn nanos_of(ticks: i64) -> i64 {
    const TICKS_BEFORE_1970: i64 = 116_444_736_000_000_000;
    (ticks - TICKS_BEFORE_1970).saturating_mul(100)
}

/// When anything about a file last changed. Unlike a [`Stamp`] from a listing, it never lags, and
/// setting the file's time back moves it on. It also moves for harmless things, such as indexing.
#[allow(unsafe_code)]
pub fn changed_nanos(path: &Path) -> io::Result<i64> {
    let file = File::options()
        .access_mode(FILE_READ_ATTRIBUTES)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT)
        .open(path)?;
    let mut times = FILE_BASIC_INFO::default();
    let size = size_of_val(&times) as u32;
    // SAFETY: the handle is open, and the buffer has the type and size of this class.
    succeeded(unsafe {
        let into = (&raw mut times).cast();
        GetFileInformationByHandleEx(file.as_raw_handle(), FileBasicInfo, into, size)
    })?;
    Ok(nanos_of(times.ChangeTime.max(times.LastWriteTime)))
}

/// Whether the cause may be that another program has a file open.
pub fn may_be_held(error: &io::Error) -> bool {
    matches!(
        error.raw_os_error().map(|code| code as u32),
        Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION | ERROR_DIR_NOT_EMPTY)
    )
}

/// Fails if anything is already there.
pub fn create_file(path: &Path, _executable: bool) -> io::Result<File> {
    File::create_new(path)
}

/// Links need a privilege here, so, as git does, this writes a file that holds the target.
pub fn create_link(path: &Path, target: &[u8]) -> io::Result<()> {
    File::create_new(path)?.write_all(target)
}

/// A link that programs follow. As pnpm does, it falls back on a junction, which needs no privilege.
pub fn create_real_link(path: &Path, target: &str) -> io::Result<()> {
    let whole_target = path.with_file_name("").join(target);
    if whole_target.is_file() {
        return std::os::windows::fs::symlink_file(target, path);
    }
    std::os::windows::fs::symlink_dir(target, path)
        .or_else(|_| junction::create(dunce::simplified(&whole_target), path))
}

pub fn is_executable(_: &Metadata) -> Option<bool> {
    None
}

/// NTFS journals names by itself.
pub fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Access lists are not read back.
pub fn is_open_to_others(_: &Path) -> bool {
    false
}

/// Replaces the inherited access list with one that names only this user.
#[allow(unsafe_code)]
pub fn restrict_to_owner(path: &Path) -> io::Result<()> {
    let inheritance = if path.is_dir() { "OICI" } else { "" };
    let rule: Vec<u16> = format!("D:P(A;{inheritance};FA;;;{})\0", current_user()?)
        .encode_utf16()
        .collect();
    let name: Vec<u16> = fs::canonicalize(path)?
        .as_os_str()
        .encode_wide()
        .chain([0])
        .collect();
    let mut descriptor = null_mut();
    // SAFETY: both strings end in NUL and outlive the calls, and the descriptor is freed once,
    // after its last use.
    unsafe {
        let parse = ConvertStringSecurityDescriptorToSecurityDescriptorW;
        succeeded(parse(
            rule.as_ptr(),
            SDDL_REVISION_1,
            &mut descriptor,
            null_mut(),
        ))?;
        let parts = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
        let set = succeeded(SetFileSecurityW(name.as_ptr(), parts, descriptor));
        LocalFree(descriptor);
        set
    }
}

/// The user's SID, as text.
#[allow(unsafe_code)]
fn current_user() -> io::Result<String> {
    let mut token = null_mut();
    let mut text = null_mut();
    let mut written = 0;
    let mut user = [0u64; 32];
    // SAFETY: `user` is aligned for TOKEN_USER and larger than it and any SID. The text ends in NUL
    // and is freed once.
    unsafe {
        succeeded(OpenProcessToken(
            GetCurrentProcess(),
            TOKEN_QUERY,
            &mut token,
        ))?;
        let _closes = OwnedHandle::from_raw_handle(token);
        let size = size_of_val(&user) as u32;
        succeeded(GetTokenInformation(
            token,
            TokenUser,
            user.as_mut_ptr().cast(),
            size,
            &mut written,
        ))?;
        succeeded(ConvertSidToStringSidW(
            (*user.as_ptr().cast::<TOKEN_USER>()).User.Sid,
            &mut text,
        ))?;
        let units: Vec<u16> = (0..)
            .map(|at| *text.add(at))
            .take_while(|unit| *unit != 0)
            .collect();
        LocalFree(text.cast());
        Ok(String::from_utf16_lossy(&units))
    }
}

fn succeeded(result: i32) -> io::Result<()> {
    if result == 0 {
        Err(io::Error::last_os_error())
    } else {
        Ok(())
    }
}

/// A junction, or a link to a folder, is removed as a folder, which leaves its target alone.
pub fn remove_leaf(path: &Path, found: &Metadata) -> io::Result<()> {
    if found.file_type().is_symlink_dir() {
        fs::remove_dir(path)
    } else {
        fs::remove_file(path)
    }
}

#[allow(clippy::permissions_set_readonly_false)]
pub fn unlock(path: &Path, found: &Metadata) -> io::Result<()> {
    let mut permissions = found.permissions();
    permissions.set_readonly(false);
    fs::set_permissions(path, permissions)
}
