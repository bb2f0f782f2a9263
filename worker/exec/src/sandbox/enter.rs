//! Carrying out a plan, in a supervisor that has no threads yet.

use std::io;

use super::plan::Plan;

/// At the full level this returns in a new process, the first of its namespace.
#[cfg(target_os = "linux")]
pub fn enter(plan: &Plan) -> io::Result<()> {
    use super::linux::{landlock, mounts, namespaces, seccomp};
    use super::plan::Level;

    nix::sys::prctl::set_no_new_privs()?;
    match plan.level {
        Level::Full => {
            namespaces::enter(plan.network)?;
            mounts::build(plan)?;
            namespaces::give_up_privileges()?;
            landlock::close_abstract_sockets();
        }
        Level::FilesOnly => landlock::restrict_files(plan)?,
    }
    seccomp::refuse_shared_kernel_services().map_err(io::Error::other)
}

#[cfg(not(target_os = "linux"))]
pub fn enter(_: &Plan) -> io::Result<()> {
    Err(io::Error::other("only Linux has one"))
}
