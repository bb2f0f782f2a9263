//! A command's processes on Linux, as `/proc` shows them.

use std::path::Path;
use std::{fs, io};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::statvfs::statvfs;

use crate::limits::amounts::{Limits, Usage};
use crate::limits::gauge::Space;
use crate::os;

/// The kernel counts threads as processes.
const THREADS_FOR_A_PROCESS: u64 = 8;

/// All that this process has started.
pub struct Family;

impl Family {
    /// Sets the kernel's own limits, which what is started from now on inherits.
    pub fn found(limits: &Limits, largest_file: Option<u64>) -> io::Result<Self> {
        // Outside a namespace, all of this user's threads count, and those are among the system's.
        if let Some(others) = threads_on_system() {
            let own = u64::from(limits.processes).max(256) * THREADS_FOR_A_PROCESS;
            lower(Resource::RLIMIT_NPROC, others + own)?;
        }
        if let Some(bytes) = largest_file {
            lower(Resource::RLIMIT_FSIZE, bytes)?;
        }
        Ok(Self)
    }

    /// The memory may be too high a figure, as long as it is under `exact_above`.
    pub fn usage(&mut self, exact_above: u64) -> Usage {
        let members = members();
        // This is quick, but counts a page once for each process that has it.
        let rough = |id: &u32| kilobytes(*id, "status", &["RssAnon", "RssShmem", "VmSwap"]);
        let exact = |id: &u32| {
            let shares = kilobytes(*id, "smaps_rollup", &["Pss_Anon", "Pss_Shmem", "SwapPss"]);
            shares.or_else(|| rough(id))
        };
        let mut memory_bytes = members.iter().filter_map(rough).sum();
        if memory_bytes > exact_above {
            memory_bytes = members.iter().filter_map(exact).sum();
        }
        Usage {
            memory_bytes,
            processes: members.len() as u32,
        }
    }

    /// A process's count includes that of the children that it has waited for.
    pub fn bytes_written(&mut self) -> u64 {
        let written = |id: &u32| sum_of_fields(&format!("/proc/{id}/io"), &["wchar"]);
        members().iter().filter_map(written).sum()
    }
}

/// If the machine runs out of memory all the same, the kernel ends a command and not the worker.
pub fn go_first_when_memory_runs_out() {
    // Some sandboxes have no such file to write, and the limit holds without it.
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
}

/// In a container or a unit with a limit of its own, that limit.
pub fn machine_memory() -> u64 {
    let mut least = sum_of_fields("/proc/meminfo", &["MemTotal"]).map_or(u64::MAX, |kb| kb << 10);
    // Each line is "NUMBER:CONTROLLERS:PATH". Version 2 of control groups names no controllers.
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    for line in groups.lines() {
        let (top, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
            [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        for above in Path::new(group).ancestors() {
            // A group without a limit has no such file, or "max" in it.
            if let Ok(limit) = fs::read_to_string(format!("{top}{}/{file}", above.display()))
                && let Ok(limit) = limit.trim().parse()
            {
                least = least.min(limit);
            }
        }
    }
    least
}

pub fn room_for_files(folder: &Path) -> Option<Space> {
    let found = statvfs(folder).ok()?;
    Some(Space {
        total: found.files(),
        free: found.files_available(),
    })
}

fn members() -> Vec<u32> {
    let mut children = os::children_by_parent();
    let mut members = Vec::new();
    let mut parents = os::ids_of("self");
    parents.truncate(1);
    while let Some(parent) = parents.pop() {
        let found = children.remove(&parent).unwrap_or_default();
        members.extend(&found);
        parents.extend(found);
    }
    members
}

fn threads_on_system() -> Option<u64> {
    // Such as "0.20 0.18 0.12 1/80 11206".
    let load = fs::read_to_string("/proc/loadavg").ok()?;
    load.split_once('/')?.1.split(' ').next()?.parse().ok()
}

fn lower(resource: Resource, most: u64) -> io::Result<()> {
    let (soft, hard) = getrlimit(resource)?;
    Ok(setrlimit(resource, soft.min(most), hard.min(most))?)
}

/// As bytes.
fn kilobytes(id: u32, file: &str, names: &[&str]) -> Option<u64> {
    Some(sum_of_fields(&format!("/proc/{id}/{file}"), names)? << 10)
}

/// For a file of lines such as "Name:   12 kB". `None` if it cannot be read or has none of them.
fn sum_of_fields(file: &str, names: &[&str]) -> Option<u64> {
    // A process's name is in there too, and may be any bytes.
    let bytes = fs::read(file).ok()?;
    let mut sum = None;
    for line in String::from_utf8_lossy(&bytes).lines() {
        if let Some((name, rest)) = line.split_once(':')
            && names.contains(&name)
        {
            let amount: u64 = rest.split_whitespace().next()?.parse().ok()?;
            sum = Some(sum.unwrap_or(0) + amount);
        }
    }
    sum
}
