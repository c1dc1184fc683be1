//! `cargo xtask install --prefix DIRECTORY [--profile NAME]`: an installation that replaces one of SPIRV-Tools.
//!
//! It needs a C++17 compiler (`$CXX`, with `$CXXFLAGS`), an archiver (`$AR`) and a linker for ELF. Every file is built
//! in a staging directory first, so a failed build leaves the prefix unchanged.

use crate::Result;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const USAGE: &str = "usage: cargo xtask install --prefix DIRECTORY [--profile NAME]";
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
/// Each library with its source file. The first also contains the Rust library, and the others depend on it.
const LIBRARIES: [(&str, &str); 3] =
    [("SPIRV-Tools", "libspirv"), ("SPIRV-Tools-opt", "optimizer"), ("SPIRV-Tools-link", "linker")];

pub fn run(arguments: &[String]) -> Result {
    let (mut prefix, mut profile) = (None, "release");
    let mut arguments = arguments.iter().map(String::as_str);
    while let Some(argument) = arguments.next() {
        match argument.split_once('=').or_else(|| Some((argument, arguments.next()?))) {
            Some(("--prefix", value)) if !value.is_empty() => prefix = Some(Path::new(value)),
            Some(("--profile", value)) => profile = if value == "debug" { "dev" } else { value },
            _ => return Err(USAGE.into()),
        }
    }
    let prefix = prefix.ok_or(USAGE)?;
    if cfg!(any(not(unix), target_vendor = "apple")) {
        return Err("install supports only ELF systems; use add_subdirectory in CMake, as docs/hosts.md shows".into());
    }
    let outputs = build_rust(profile)?;
    let staging = outputs.join("install");
    if staging.exists() {
        fs::remove_dir_all(&staging)?;
    }
    stage_files(&outputs, &staging)?;
    for (library, source) in LIBRARIES {
        build_library(&outputs, &staging.join("lib"), library, source)?;
    }
    // The Rust library is already in libSPIRV-Tools.so, so this name only has to load that.
    #[cfg(unix)]
    std::os::unix::fs::symlink("libSPIRV-Tools.so", staging.join("lib/libSPIRV-Tools-shared.so"))?;
    copy_tree(&staging, prefix).map_err(|error| format!("cannot install into {}: {error}", prefix.display()))?;
    fs::remove_dir_all(&staging)?;
    run_command(Command::new(prefix.join("bin/spirula")).args(["links", "--force"]).arg(prefix.join("bin")))?;
    println!("installed Spirula in {}", prefix.display());
    Ok(())
}

/// Builds the command and the Rust library, and returns the directory that contains them.
fn build_rust(profile: &str) -> Result<PathBuf> {
    let target = env::var_os("CARGO_TARGET_DIR").map_or(Ok(Path::new(ROOT).join("target")), std::path::absolute)?;
    let mut cargo = create_tool_command("CARGO", "cargo");
    cargo.current_dir(ROOT).args(["build", "--package", "spirula", "--package", "spirula-capi", "--profile", profile]);
    run_command(cargo.arg("--target-dir").arg(&target))?;
    Ok(target.join(if profile == "dev" { "debug" } else { profile }))
}

/// Stages everything that needs no C++ compiler.
fn stage_files(outputs: &Path, staging: &Path) -> Result {
    let (root, package) = (Path::new(ROOT), Path::new(ROOT).join("cmake/package"));
    for (source, destination) in [
        (outputs.join("spirula"), "bin/spirula"),
        (outputs.join("libspirula_capi.so"), "lib/libspirula_capi.so"),
        (outputs.join("libspirula_capi.a"), "lib/libspirula_capi.a"),
        (outputs.join("libspirula_capi.a"), "lib/libSPIRV-Tools.a"),
        (root.join("crates/spirula-capi/include"), "include"),
        (root.join("cmake/Spirula.cmake"), "lib/cmake/Spirula/SpirulaConfig.cmake"),
        (package.join("SPIRV-ToolsConfig.cmake"), "lib/cmake/SPIRV-Tools/SPIRV-ToolsConfig.cmake"),
        (package.join("ComponentConfig.cmake"), "lib/cmake/SPIRV-Tools-opt/SPIRV-Tools-optConfig.cmake"),
        (package.join("ComponentConfig.cmake"), "lib/cmake/SPIRV-Tools-link/SPIRV-Tools-linkConfig.cmake"),
    ] {
        copy_tree(&source, &staging.join(destination))?;
    }
    let template = fs::read_to_string(package.join("SPIRV-Tools.pc.in"))?;
    fs::create_dir_all(staging.join("lib/pkgconfig"))?;
    for (name, libraries) in [
        ("SPIRV-Tools", "-lSPIRV-Tools-link -lSPIRV-Tools-opt -lSPIRV-Tools"),
        ("SPIRV-Tools-shared", "-lSPIRV-Tools-shared"),
    ] {
        fs::write(staging.join(format!("lib/pkgconfig/{name}.pc")), template.replace("@LIBRARIES@", libraries))?;
    }
    Ok(())
}

/// Builds the static and the shared form of `library` in `directory`.
fn build_library(outputs: &Path, directory: &Path, library: &str, source: &str) -> Result {
    let capi = Path::new(ROOT).join("crates/spirula-capi");
    let (object, archive) = (outputs.join(format!("{source}.o")), directory.join(format!("lib{library}.a")));
    let create_compiler_command = || {
        let mut command = create_tool_command("CXX", "c++");
        command.args(["-std=c++17", "-fPIC", if outputs.ends_with("debug") { "-O0" } else { "-O2" }]);
        command.args(env::var("CXXFLAGS").unwrap_or_default().split_whitespace());
        command
    };
    let mut compiler = create_compiler_command();
    compiler.arg("-I").arg(capi.join("include")).arg("-c").arg(capi.join(format!("cpp/{source}.cpp")));
    run_command(compiler.arg("-o").arg(&object))?;
    // An installed LLVM plugin may misread the bitcode in Rust's objects, and then omits their symbols from the index.
    run_command(create_tool_command("AR", "ar").args(["rcs", "--plugin=/dev/null"]).arg(&archive).arg(&object))?;

    let mut linker = create_compiler_command();
    linker.args(["-shared", "-Wl,--gc-sections,--no-undefined,--strip-debug,-rpath,$ORIGIN"]);
    linker.args(["-Xlinker", "--version-script", "-Xlinker"]).arg(capi.join("cpp/exports.map"));
    linker.arg("-Wl,--whole-archive").arg(&archive).arg("-Wl,--no-whole-archive");
    if library == LIBRARIES[0].0 {
        linker.args(["-lpthread", "-ldl"]);
    } else {
        linker.arg("-L").arg(directory).arg("-lSPIRV-Tools");
    }
    run_command(linker.arg(format!("-Wl,-soname,lib{library}.so")).arg("-o").arg(archive.with_extension("so")))
}

/// Copies a file, a symbolic link or a directory. A file is replaced by renaming, so a running program keeps its own.
fn copy_tree(source: &Path, destination: &Path) -> std::io::Result<()> {
    if source.is_dir() {
        return fs::read_dir(source)?.try_for_each(|entry| {
            let name = entry?.file_name();
            copy_tree(&source.join(&name), &destination.join(&name))
        });
    }
    destination.parent().map_or(Ok(()), fs::create_dir_all)?;
    let temporary = destination.with_added_extension(format!("{}.tmp", std::process::id()));
    match fs::read_link(source) {
        #[cfg(unix)]
        Ok(target) => std::os::unix::fs::symlink(target, &temporary)?,
        _ => _ = fs::copy(source, &temporary)?,
    }
    fs::rename(&temporary, destination)
}

fn create_tool_command(variable: &str, default_program: &str) -> Command {
    Command::new(env::var_os(variable).unwrap_or_else(|| default_program.into()))
}

fn run_command(command: &mut Command) -> Result {
    let status = command.status().map_err(|error| format!("cannot run {:?}: {error}", command.get_program()))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed with {status}").into()) }
}
