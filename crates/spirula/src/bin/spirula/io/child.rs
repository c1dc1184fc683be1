//! Runs a child process with a timeout.
//!
//! On Unix the child leads its own process group, so that its descendants are killed with it. Terminal signals do not
//! reach that group, so a signal that terminates this process kills the group first. On Windows a job object does both.

use std::process::Command;
use std::time::Duration;
use wait_timeout::ChildExt;

/// Returns whether `command` exits with status 0 within `timeout`.
pub fn run_with_timeout(command: &mut Command, timeout: Duration) -> std::io::Result<bool> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(not(windows))]
    let mut child = command.spawn()?;
    #[cfg(windows)]
    let (mut child, job) = super::windows::Job::spawn(command)?;
    #[cfg(unix)]
    let _guard = process_group::Guard::new(child.id());
    if let Some(status) = child.wait_timeout(timeout)? {
        #[cfg(windows)]
        job.release()?;
        return Ok(status.success());
    }
    #[cfg(unix)]
    process_group::kill();
    child.kill()?;
    child.wait().map(|_| false)
}

#[cfg(unix)]
#[allow(unsafe_code, reason = "sending a signal and registering a handler are unsafe")]
mod process_group {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    use signal_hook::low_level::{emulate_default_handler, register};
    use std::sync::Once;
    use std::sync::atomic::{AtomicI32, Ordering};

    /// The process group id of the running child, or 0.
    static GROUP_ID: AtomicI32 = AtomicI32::new(0);

    /// While this guard exists, a terminating signal also kills the child's process group.
    pub struct Guard;

    impl Guard {
        pub fn new(group_id: u32) -> Guard {
            static REGISTRATION: Once = Once::new();
            GROUP_ID.store(group_id.cast_signed(), Ordering::Relaxed);
            // A signal that the parent process set to be ignored, as `nohup` does, stays ignored.
            let signals = [SIGINT, SIGTERM, SIGHUP, SIGQUIT].into_iter().filter(|&signal| !is_ignored(signal));
            REGISTRATION.call_once(|| signals.for_each(register_handler));
            Guard
        }
    }

    impl Drop for Guard {
        fn drop(&mut self) {
            GROUP_ID.store(0, Ordering::Relaxed);
        }
    }

    /// Kills the process group of the running child, if there is one.
    pub fn kill() {
        if let group_id @ 1.. = GROUP_ID.load(Ordering::Relaxed) {
            // SAFETY: `killpg` takes only integers.
            unsafe { libc::killpg(group_id, libc::SIGKILL) };
        }
    }

    fn register_handler(signal: libc::c_int) {
        let handler = move || {
            kill();
            let _ = emulate_default_handler(signal);
        };
        // SAFETY: `handler` calls only async-signal-safe functions.
        unsafe { register(signal, handler) }.expect("the signal can be caught");
    }

    fn is_ignored(signal: libc::c_int) -> bool {
        // SAFETY: all-zero bytes are a valid `sigaction`, and a null new action only queries the current one.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
        }
    }
}
