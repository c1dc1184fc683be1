//! Process set-up that affects only speed. `build.rs` adds static linking.

#[cfg(all(target_os = "linux", target_env = "gnu", not(test)))]
mod entry;
pub mod heap;
