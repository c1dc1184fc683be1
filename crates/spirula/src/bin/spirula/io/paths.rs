//! Path queries: directory traversal, symbolic link resolution, and whether two paths name the same file.

use anyhow::{Result, anyhow};
use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use walkdir::WalkDir;

/// How many paths may lead through one symbolic link. Their number can be exponential in the number of links.
const MAX_PATHS_PER_LINK: u32 = 64;

/// Whether `path` is `-`, which names standard input or output.
pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// Whether `path` has this extension, in any letter case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|actual| actual.eq_ignore_ascii_case(extension))
}

/// Returns `name`, but on Windows with `_` for each forbidden character and around the name of a device.
pub fn make_valid_file_name(name: &str) -> String {
    if !cfg!(windows) {
        return name.to_owned();
    }
    let name = name.replace(|character: char| character.is_control() || "<>\"|?*".contains(character), "_");
    // A device resolves to `\\.\NAME`. A name of only dots and spaces would resolve to a directory.
    let is_device = std::path::absolute(&name).is_ok_and(|path| path.to_string_lossy().starts_with(r"\\.\"));
    if is_device || name.trim_matches(['.', ' ']).is_empty() { format!("_{name}_") } else { name }
}

/// An error for each directory under `root` that cannot be read, then the files with one of `extensions`, sorted.
/// Finding neither is an error too. Symbolic links are followed, except back into a directory that is being read. The
/// directory `excluded` is not entered.
pub fn find_files(root: &Path, extensions: &[&str], excluded: Option<&Path>) -> Vec<Result<PathBuf>> {
    let (canonical_root, excluded) = (resolve_existing_prefix(root), excluded.map(resolve_existing_prefix));
    let is_skipped = |directory: PathBuf| {
        let is_excluded = |excluded: &PathBuf| {
            directory == *excluded || directory.starts_with(excluded) && !canonical_root.starts_with(excluded)
        };
        directory == canonical_root || excluded.as_ref().is_some_and(is_excluded)
    };
    let is_module = |path: &Path| extensions.iter().any(|extension| has_extension(path, extension));
    let is_broken_link = |path: &Path| {
        path.is_symlink() && path.metadata().is_err_and(|error| error.kind() != ErrorKind::PermissionDenied)
    };
    let entries = WalkDir::new(root).follow_links(true).into_iter();
    let entries = entries.filter_entry(|entry| {
        entry.depth() == 0 || !entry.file_type().is_dir() || !is_skipped(resolve_existing_prefix(entry.path()))
    });
    let (mut files, mut results, mut path_counts) = (Vec::new(), Vec::new(), HashMap::new());
    for entry in entries {
        match entry {
            // Reading a pipe would block.
            Ok(entry) if entry.file_type().is_file() && is_module(entry.path()) => files.push(entry.into_path()),
            Ok(entry) if entry.file_type().is_dir() && entry.path_is_symlink() => {
                let link = (entry.path().parent().map(resolve_existing_prefix), entry.file_name().to_owned());
                if *path_counts.entry(link).and_modify(|count| *count += 1).or_insert(1) > MAX_PATHS_PER_LINK {
                    let path = entry.path().display();
                    return vec![Err(anyhow!(
                        "more than {MAX_PATHS_PER_LINK} paths lead through the symbolic link {path}"
                    ))];
                }
            }
            Ok(_) => {}
            Err(error) => match (error.path().unwrap_or(root), error.io_error()) {
                _ if error.loop_ancestor().is_some() => {}
                // A broken link with the name of a module is reported when it is read.
                (path, _) if is_broken_link(path) => files.extend(is_module(path).then(|| path.to_owned())),
                (path, Some(cause)) => results.push(Err(anyhow!("cannot read {}: {cause}", path.display()))),
                (_, None) => results.push(Err(anyhow!("{error}"))),
            },
        }
    }
    files.sort();
    results.extend(files.into_iter().map(Ok));
    if results.is_empty() {
        results.push(Err(anyhow!("{} contains no .{} file", root.display(), extensions.join(" or ."))));
    }
    results
}

/// Resolves `path`, whether or not its target exists. `None` if it names an open descriptor, as `/dev/stdout` does.
pub fn follow_links(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    // The system has a similar limit on the length of a link chain.
    for _ in 0..64 {
        if path.starts_with("/dev/fd") || path.starts_with("/proc/self/fd") {
            return None;
        }
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    Some(path)
}

/// Maps all paths of the same file to one canonical path, whether or not the file exists yet.
#[derive(Default)]
pub struct CanonicalPaths {
    /// The canonical path of each directory seen so far. Finding one takes a system call for each of its components.
    directories: HashMap<PathBuf, PathBuf>,
}

impl CanonicalPaths {
    pub fn canonicalize(&mut self, path: &Path) -> PathBuf {
        let path = follow_links(path).unwrap_or_else(|| path.to_owned());
        // Windows resolves `..` and drops trailing dots and spaces before it looks at the file system.
        #[cfg(windows)]
        let path = std::path::absolute(&path).unwrap_or(path);
        let canonical = match path.parent().zip(path.file_name()) {
            Some((directory, name)) => self
                .directories
                .entry(directory.to_owned())
                .or_insert_with(|| resolve_existing_prefix(directory))
                .join(name),
            None => resolve_existing_prefix(&path),
        };
        // Those systems' usual file systems ignore case.
        if cfg!(any(windows, target_os = "macos")) {
            canonical.to_string_lossy().to_lowercase().into()
        } else {
            canonical
        }
    }
}

pub fn is_same_file(a: &Path, b: &Path) -> bool {
    CanonicalPaths::default().canonicalize(a) == CanonicalPaths::default().canonicalize(b)
}

/// Returns `path` as an absolute path, with the symbolic links in its existing prefix resolved.
fn resolve_existing_prefix(path: &Path) -> PathBuf {
    let path = Path::new(".").join(path);
    let resolved = |prefix: &Path| Some(prefix.canonicalize().ok()?.join(path.strip_prefix(prefix).ok()?));
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.clone())
}
