//! All of the command's input and output: files, standard streams and child processes.

pub mod child;
pub mod console;
pub mod errors;
pub mod files;
pub mod glslang;
pub mod host_report;
pub mod paths;
pub mod picture;
#[cfg(windows)]
mod windows;
