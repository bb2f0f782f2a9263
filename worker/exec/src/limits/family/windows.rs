//! A command's processes on Windows: a Job Object.

#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;

use win32job::Job;
use win32job::utils::get_process_memory_info;
use windows_sys::Win32::System::JobObjects::{
    JOB_OBJECT_LIMIT_ACTIVE_PROCESS, JOB_OBJECT_LIMIT_JOB_MEMORY,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject,
};
use windows_sys::Win32::System::SystemInformation::{GlobalMemoryStatusEx, MEMORYSTATUSEX};
use windows_sys::Win32::System::Threading::{
    OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION, PROCESS_VM_READ,
};

use crate::limits::amounts::{Limits, MB, Usage};
use crate::limits::gauge::Space;

/// This process and all that it has started.
pub struct Family(Job);

impl Family {
    /// At the Job Object's own limits, Windows refuses more memory or another process, and ends
    /// nothing. They are a little higher than ours, so that a command can be seen to pass those.
    pub fn found(limits: &Limits, _largest_file: Option<u64>) -> io::Result<Self> {
        let job = Job::create()?;
        let mut information = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        let basic = &mut information.BasicLimitInformation;
        basic.LimitFlags = JOB_OBJECT_LIMIT_JOB_MEMORY | JOB_OBJECT_LIMIT_ACTIVE_PROCESS;
        basic.ActiveProcessLimit = limits.processes.saturating_add(64);
        let margin = (limits.memory_bytes / 8).max(512 * MB);
        information.JobMemoryLimit = (limits.memory_bytes + margin) as usize;
        // SAFETY: the handle is open, and the size is that of the struct passed.
        let is_set = unsafe {
            SetInformationJobObject(
                job.handle() as _,
                JobObjectExtendedLimitInformation,
                (&raw const information).cast(),
                size_of_val(&information) as u32,
            )
        };
        if is_set == 0 {
            return Err(io::Error::last_os_error());
        }
        job.assign_current_process()?;
        Ok(Self(job))
    }

    pub fn usage(&mut self, _exact_above: u64) -> Usage {
        // The list has room for 1024. With more, only the accounts tell how many there are, and the
        // Job Object's own limit guards the memory.
        let mut members = self.0.query_process_id_list().unwrap_or_default();
        members.retain(|id| *id as u32 != std::process::id());
        let accounts = self.0.query_basic_and_io_accounting_info();
        let with_us = accounts.map_or(0, |accounts| accounts.active_processes);
        Usage {
            memory_bytes: members.iter().filter_map(|id| committed(*id as u32)).sum(),
            processes: with_us.saturating_sub(1).max(members.len() as u32),
        }
    }

    pub fn bytes_written(&mut self) -> u64 {
        let accounts = self.0.query_basic_and_io_accounting_info();
        accounts.map_or(0, |accounts| accounts.write_transfer_count)
    }
}

/// Windows refuses memory when it runs out, and ends no process.
pub fn go_first_when_memory_runs_out() {}

pub fn machine_memory() -> u64 {
    let mut status = MEMORYSTATUSEX {
        dwLength: size_of::<MEMORYSTATUSEX>() as u32,
        ..MEMORYSTATUSEX::default()
    };
    // SAFETY: the struct says its own size, which is the only thing that can make this fail.
    unsafe { GlobalMemoryStatusEx(&mut status) };
    status.ullTotalPhys
}

/// NTFS has room for as many files as it has space for.
pub fn room_for_files(_: &Path) -> Option<Space> {
    None
}

/// `None` for a process that has just ended.
fn committed(id: u32) -> Option<u64> {
    // SAFETY: it takes no pointer.
    let opened = unsafe { OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | PROCESS_VM_READ, 0, id) };
    if opened.is_null() {
        return None;
    }
    // SAFETY: the handle is open, and nothing else closes it.
    let process = unsafe { OwnedHandle::from_raw_handle(opened) };
    let counters = get_process_memory_info(process.as_raw_handle() as isize).ok()?;
    Some(counters.pagefile_usage as u64)
}
