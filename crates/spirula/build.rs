//! Links the release command statically on Linux with glibc, where that works.
//!
//! Loading two shared libraries takes a fifth of the command's time on a small shader. `crt-static` would save it too,
//! but cannot be set for one binary: it also applies to procedural macros and the shared C library, which forbid it.
//! So the binary alone is given linker scripts that replace the shared libraries. The library is not affected.
//! It is linked for a fixed address, since relocating its tables would take another tenth, and with the functions of
//! `hot-code.ld` adjacent, so that fewer pages are mapped.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-env-changed=SPIRULA_LINK_DYNAMICALLY");
    println!("cargo::rerun-if-changed=hot-code.ld");
    let get_variable = |name| env::var(name).unwrap_or_default();
    let is_static = env::var_os("CARGO_FEATURE_CLI").is_some()
        && env::var_os("SPIRULA_LINK_DYNAMICALLY").is_none()
        && get_variable("PROFILE") == "release"
        && get_variable("TARGET").ends_with("-linux-gnu")
        && get_variable("TARGET") == get_variable("HOST");
    for argument in is_static.then(find_static_link_arguments).flatten().into_iter().flatten() {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}

/// `None` unless the static C library is installed.
fn find_static_link_arguments() -> Option<Vec<String>> {
    let directory = PathBuf::from(env::var_os("OUT_DIR")?);
    for library in ["libc.so", "libm.so", "libgcc_s.so"] {
        fs::write(directory.join(library), "GROUP(-l:libc.a -l:libm.a -l:libgcc.a -l:libgcc_eh.a)").ok()?;
    }
    let (libraries, order) =
        (format!("-L{}", directory.to_str()?), format!("-T{}/hot-code.ld", env::var("CARGO_MANIFEST_DIR").ok()?));
    // Not every linker takes the last two. With the last, despite its name, LLD 22 writes the file in one call. Linux
    // can then cache it in large pages, as it does a copy, and while it does the command starts a tenth sooner.
    let all = [&libraries, "-static", "-no-pie", &order, "-Wl,--mmap-output-file"].map(str::to_owned);
    (0..=2)
        .map(|omitted_count| all[..all.len() - omitted_count].to_vec())
        .find(|arguments| try_link(&directory, arguments) == Some(true))
}

/// Whether a trial program links and unwinds with these arguments.
fn try_link(directory: &Path, arguments: &[String]) -> Option<bool> {
    fs::write(directory.join("trial.rs"), "fn main() { std::thread::spawn(|| panic!()).join().unwrap_err(); }").ok()?;
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc
        .current_dir(directory)
        .arg("trial.rs")
        .args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    rustc.args(env::var("CARGO_ENCODED_RUSTFLAGS").ok()?.split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    Some(succeeds(&mut rustc) && succeeds(&mut Command::new(directory.join("trial"))))
}
