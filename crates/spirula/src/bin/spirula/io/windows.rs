//! The Win32 calls that the standard library does not offer: file types, console modes and job objects.

#![allow(unsafe_code, reason = "Win32 functions are foreign")]

use std::fs::File;
use std::io;
use std::os::windows::io::{AsRawHandle, HandleOrInvalid, HandleOrNull, OwnedHandle};
use std::os::windows::process::CommandExt;
use std::process::{Child, Command};
use windows_sys::Win32::Foundation::{ERROR_ACCESS_DENIED, ERROR_SHARING_VIOLATION, HANDLE};
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType};
use windows_sys::Win32::System::Console::{ENABLE_VIRTUAL_TERMINAL_PROCESSING, GetConsoleMode, SetConsoleMode};
use windows_sys::Win32::System::Diagnostics::ToolHelp::{
    CreateToolhelp32Snapshot, TH32CS_SNAPTHREAD, THREADENTRY32, Thread32First, Thread32Next,
};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION,
    JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE, JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectExtendedLimitInformation,
    SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::{CREATE_SUSPENDED, OpenThread, ResumeThread, THREAD_SUSPEND_RESUME};

/// Whether `file` is a device such as `NUL`, or a pipe. Those have no meaningful metadata.
pub fn is_device_or_pipe(file: &File) -> bool {
    // SAFETY: the handle is open.
    unsafe { GetFileType(file.as_raw_handle()) != FILE_TYPE_DISK }
}

/// Whether `error` may be due to another process that has the file open.
pub fn may_be_sharing_conflict(error: &io::Error) -> bool {
    matches!(error.raw_os_error().map(i32::cast_unsigned), Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION))
}

/// Makes the console of standard output interpret ANSI escapes. Returns false for a console that cannot.
pub fn enable_ansi_escapes() -> bool {
    let (handle, mut mode) = (io::stdout().as_raw_handle(), 0);
    // SAFETY: `mode` is writable, and both calls fail on a handle that is not a console.
    unsafe {
        GetConsoleMode(handle, &mut mode) == 0 || SetConsoleMode(handle, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0
    }
}

fn check_status(succeeded: bool) -> io::Result<()> {
    if succeeded { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Takes ownership of the result of a call that returns a new handle, or null on failure.
unsafe fn own_handle(handle: HANDLE) -> io::Result<OwnedHandle> {
    // SAFETY: nothing else owns the handle, as the caller guarantees.
    unsafe { HandleOrNull::from_raw_handle(handle) }.try_into().map_err(|_| io::Error::last_os_error())
}

/// A job object. Its processes are killed when it is dropped or this process ends, unless it is released first.
pub struct Job(OwnedHandle);

impl Job {
    /// Starts `command` in a new job. The process is suspended until it has joined, so all of its descendants do too.
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Job)> {
        // SAFETY: the attributes and the name may be null, and the handle is new.
        let job = Job(unsafe { own_handle(CreateJobObjectW(std::ptr::null(), std::ptr::null())) }?);
        // The second flag suppresses the dialog that would block a command that crashes.
        job.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION)?;
        let mut child = command.creation_flags(CREATE_SUSPENDED).spawn()?;
        // SAFETY: both handles are open.
        let is_assigned = unsafe { AssignProcessToJobObject(job.0.as_raw_handle(), child.as_raw_handle()) } != 0;
        check_status(is_assigned).and_then(|()| resume_process(child.id())).inspect_err(|_| _ = child.kill())?;
        Ok((child, job))
    }

    /// Lets the processes that are still in the job continue.
    pub fn release(self) -> io::Result<()> {
        self.set_limits(0)
    }

    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let (address, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
        // SAFETY: `limits` is the structure of that information class.
        check_status(unsafe {
            SetInformationJobObject(self.0.as_raw_handle(), JobObjectExtendedLimitInformation, address, size) != 0
        })
    }
}

/// Resumes the threads of a process that was created suspended. `Child` does not expose its thread's handle.
fn resume_process(process_id: u32) -> io::Result<()> {
    let mut entry = THREADENTRY32 { dwSize: size_of::<THREADENTRY32>() as u32, ..Default::default() };
    // SAFETY: each handle is new and stays open while it is used, and `entry` states its size.
    unsafe {
        let snapshot = HandleOrInvalid::from_raw_handle(CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0));
        let snapshot = OwnedHandle::try_from(snapshot).map_err(|_| io::Error::last_os_error())?;
        check_status(Thread32First(snapshot.as_raw_handle(), &mut entry) != 0)?;
        loop {
            if entry.th32OwnerProcessID == process_id {
                let thread = own_handle(OpenThread(THREAD_SUSPEND_RESUME, 0, entry.th32ThreadID))?;
                check_status(ResumeThread(thread.as_raw_handle()) != u32::MAX)?;
            }
            if Thread32Next(snapshot.as_raw_handle(), &mut entry) == 0 {
                return Ok(());
            }
        }
    }
}
