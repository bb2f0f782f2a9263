//! Hearing from the kernel that nothing in a folder was written, which saves a look at each file.
//!
//! It cannot be trusted to say what was: a write through a new hard link is told only under the
//! link's name. So any news at all calls for the whole look.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, Reader, WatchFlags};
use rustix::io::{Errno, ioctl_fionread};

use crate::scan::Scan;

/// The user's editor draws on the same stock, which may be as small as 8192.
const MAX_FOLDERS: usize = 4000;

#[derive(Default)]
pub struct Watch {
    news: Option<OwnedFd>,
    /// By the kernel's numbers for them.
    folders: HashMap<i32, PathBuf>,
    state: State,
}

#[derive(Default, PartialEq, Eq)]
enum State {
    #[default]
    Off,
    On,
    /// Something may have changed that only a look can find.
    Doubtful,
}

impl Watch {
    /// `known` is what should be under `top`.
    pub fn start(&mut self, top: &Path, known: &Scan) {
        if self.state != State::Off || known.folders().count() > MAX_FOLDERS {
            self.state = State::Doubtful;
            return;
        }
        self.state = match self.catch_up(top, known) {
            Ok(true) => State::On,
            Ok(false) => State::Doubtful,
            Err(error) => {
                tracing::debug!(%error, "each file will be looked at");
                State::Doubtful
            }
        };
    }

    /// Says whether all that has happened since the last look is in `known`, as our own writes are.
    fn catch_up(&mut self, top: &Path, known: &Scan) -> Result<bool, Errno> {
        let news = match &self.news {
            Some(news) => news,
            None => {
                let flags = CreateFlags::CLOEXEC | CreateFlags::NONBLOCK;
                self.news.insert(inotify::init(flags)?)
            }
        };
        // A write through a mapping shows only as the closing of a file that was open for writing.
        let reading = WatchFlags::ACCESS | WatchFlags::OPEN | WatchFlags::CLOSE_NOWRITE;
        let mut is_all_known = true;
        for folder in known.folders().map(PathBuf::from).chain([PathBuf::new()]) {
            let number =
                inotify::add_watch(news, top.join(&folder), WatchFlags::ALL_EVENTS - reading)?;
            is_all_known &= self.folders.insert(number, folder).is_some();
        }
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = Reader::new(news, &mut buffer);
        loop {
            let event = match events.next() {
                Err(Errno::AGAIN) => return Ok(is_all_known),
                event => event?,
            };
            // An event that names nothing may say that others were lost.
            is_all_known &= match (self.folders.get(&event.wd()), event.file_name()) {
                (Some(folder), Some(name)) => {
                    let path = folder.join(OsStr::from_bytes(name.to_bytes()));
                    known.is_right_about(top, path.as_os_str())
                }
                _ => false,
            };
        }
    }

    /// Whether it is certain that nothing has changed since the last look. If not, look.
    pub fn was_quiet(&mut self) -> bool {
        let was_on = std::mem::take(&mut self.state) == State::On;
        was_on && self.news.as_ref().map(ioctl_fionread) == Some(Ok(0))
    }
}

impl Drop for Watch {
    /// The kernel takes a while over this.
    fn drop(&mut self) {
        if let Some(news) = self.news.take() {
            std::thread::spawn(move || drop(news));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn reading_is_quiet_and_no_kind_of_change_is() {
        let top = tempfile::tempdir().unwrap();
        let top = top.path();
        let file = top.join("d/file");
        fs::create_dir(top.join("d")).unwrap();
        fs::write(&file, "a").unwrap();
        let mut watch = Watch::default();
        let mut is_quiet = |deed: &dyn Fn()| {
            watch.start(top, &Scan::of(top));
            deed();
            watch.was_quiet()
        };
        assert!(!is_quiet(&|| {}), "it knows nothing of the time before");
        let open_for_writing = || drop(fs::File::options().write(true).open(&file).unwrap());
        let chmod = || fs::set_permissions(&file, file.metadata().unwrap().permissions()).unwrap();
        let link = || fs::hard_link(&file, top.join("link")).unwrap();
        let rename = || fs::rename(top.join("link"), top.join("d/moved")).unwrap();
        let remove = || fs::remove_file(top.join("d/moved")).unwrap();
        for deed in [
            &open_for_writing as &dyn Fn(),
            &chmod,
            &link,
            &rename,
            &remove,
        ] {
            assert!(!is_quiet(deed));
            assert!(is_quiet(&|| drop(fs::read(&file).unwrap())));
        }

        let known = Scan::of(top);
        fs::write(&file, "a person wrote this between two runs").unwrap();
        watch.start(top, &known);
        assert!(!watch.was_quiet());
    }
}
