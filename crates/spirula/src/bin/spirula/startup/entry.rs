//! The entry point on Linux with glibc, replacing Rust's.
//!
//! Rust's reads `/proc/self/maps` and sets up a second stack, only to explain a stack overflow, and that takes a
//! fifteenth of the run on a small shader. This entry point performs the rest of the runtime's initialization.

#![allow(unsafe_code, reason = "the C library calls `main`, and signals and descriptors are set through it")]

use libc::c_int;

/// The exit status after a panic, as in any Rust program.
const PANIC_EXIT_STATUS: u8 = 101;

#[unsafe(no_mangle)]
extern "C" fn main() -> c_int {
    // SAFETY: the calls take integers and a string with its terminator, and no other thread runs yet.
    unsafe {
        // A closed pipe is then an error like any other.
        libc::signal(libc::SIGPIPE, libc::SIG_IGN);
        // No file that is opened later may reuse the descriptor of a closed standard stream.
        for descriptor in 0..3 {
            if libc::fcntl(descriptor, libc::F_GETFD) < 0 {
                libc::open(c"/dev/null".as_ptr(), libc::O_RDWR);
            }
        }
    }
    std::panic::catch_unwind(crate::run_main).unwrap_or(PANIC_EXIT_STATUS).into()
}
