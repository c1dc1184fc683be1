//! The `spirula` command. It uses only the `spirula` library's interface.
//!
//! `commands` has one module per subcommand, `arguments` parses a command line by a flag table, `io` does all input and
//! output, and `startup` reduces the cost of starting the process.

#![cfg_attr(all(target_os = "linux", target_env = "gnu", not(test)), no_main)]

mod arguments;
mod commands;
mod io;
mod startup;

#[cfg(not(all(target_os = "linux", target_env = "gnu", not(test))))]
fn main() -> std::process::ExitCode {
    run_main().into()
}

/// The body of `main` on every platform. Returns the exit status.
fn run_main() -> u8 {
    commands::run_command_line(std::env::args_os())
}
