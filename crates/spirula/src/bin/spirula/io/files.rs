//! Reads input files and writes output files. The path `-` is standard input or output.
//!
//! A regular file is replaced by renaming a complete temporary file over it, so a failure leaves the old one intact and
//! the output may be the input. Symbolic links are followed and permissions kept. Devices and pipes are written in
//! place. A file that already contains the output only gets a new modification time.

use super::console::{ignore_broken_pipe, print};
use super::errors::{self, ErrorLocation};
use super::paths::is_standard_stream;
use crate::startup::heap::configure_heap;
use anyhow::{Context, Result, bail};
use spirula::TargetEnv;
use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::time::SystemTime;

const LIMIT_VARIABLE: &str = "SPIRULA_MAX_INPUT_MIB";
const DEFAULT_LIMIT_MIB: u64 = 256;

/// The contents of one input.
pub struct Input {
    /// The name shown in messages.
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Input {
    /// Reads `path`, or standard input if there is none.
    pub fn read_or_stdin(path: Option<&Path>) -> Result<Self> {
        if path.is_none() && io::stdin().is_terminal() {
            bail!("no input: name a file, or - for standard input; see --help");
        }
        Self::read(path.unwrap_or("-".as_ref()))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let limit_mib = match std::env::var(LIMIT_VARIABLE) {
            Ok(value) => value.parse::<u32>().with_context(|| format!("{LIMIT_VARIABLE}={value}"))?.into(),
            Err(_) => DEFAULT_LIMIT_MIB,
        };
        let name = if is_standard_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() };
        match read_at_most(path, limit_mib << 20).with_context(|| format!("cannot read {name}"))? {
            Some(bytes) => Ok(Self { name, bytes }),
            None => bail!("{name} is larger than the limit of {limit_mib} MiB; set {LIMIT_VARIABLE} to raise it"),
        }
    }

    /// The module in the input, in native byte order. Assembly that states no version gets the newest of `env`.
    pub fn load_module(&self, env: TargetEnv) -> Result<Cow<'_, [u32]>> {
        self.locate_error(spirula::load(&self.bytes, env))
    }

    /// The text of the input, as UTF-8 with LF line ends.
    pub fn decode_text(&self) -> Result<Cow<'_, [u8]>> {
        self.locate_error(spirula::decode_text(&self.bytes))
    }

    /// Adds the input's name and the error's line to an error in `result`.
    pub fn locate_error<T>(&self, result: Result<T, impl Into<spirula::Error>>) -> Result<T> {
        result.map_err(Into::into).map_err(|error| {
            let location = ErrorLocation { name: self.name.clone(), line: errors::find_line(&error, &self.bytes) };
            anyhow::Error::new(error).context(location)
        })
    }
}

fn read_at_most(path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    if is_standard_stream(path) {
        configure_heap(io::stdin().lock().take(limit + 1).read_to_end(&mut bytes)?);
    } else {
        let file = File::open(path)?;
        let size = get_regular_file_metadata(&file)?.map_or(0, |metadata| metadata.len());
        if size > limit {
            return Ok(None);
        }
        configure_heap(size as usize);
        bytes.reserve_exact(size as usize);
        file.take(limit + 1).read_to_end(&mut bytes)?;
    }
    Ok((bytes.len() as u64 <= limit).then_some(bytes))
}

pub fn write_module(path: &Path, words: &[u32]) -> Result<()> {
    write(path, bytemuck::cast_slice(words))
}

pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_standard_stream(path) {
        return print(bytes);
    }
    let result = retry_while_shared(|| replace_file(path, bytes));
    ignore_broken_pipe(result).with_context(|| format!("cannot write {}", path.display()))
}

/// On Windows, repeats `operation` for two seconds while another process, such as a virus scanner or an engine that
/// reloads shaders, may have the file open.
fn retry_while_shared(operation: impl Fn() -> io::Result<()>) -> io::Result<()> {
    #[cfg(windows)]
    for exponent in 0..11 {
        match operation() {
            Err(error) if super::windows::may_be_sharing_conflict(&error) => {
                std::thread::sleep(std::time::Duration::from_millis(1 << exponent));
            }
            result => return result,
        }
    }
    operation()
}

/// The metadata of `file`, or `None` if it is a device or a pipe.
fn get_regular_file_metadata(file: &File) -> io::Result<Option<fs::Metadata>> {
    #[cfg(windows)]
    if super::windows::is_device_or_pipe(file) {
        return Ok(None);
    }
    Ok(Some(file.metadata()?).filter(fs::Metadata::is_file))
}

fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Opening first applies the file's own permissions, which a rename would ignore. On Windows, the right to
    // append does not allow writing to a device or a pipe.
    let permissions = match File::options().write(true).append(!cfg!(windows)).open(path) {
        Ok(mut file) => match get_regular_file_metadata(&file)? {
            // Replacing a file makes some file systems flush it, which takes ten times as long as optimizing it.
            Some(metadata) if has_contents(path, &metadata, bytes) && file.set_modified(SystemTime::now()).is_ok() => {
                return Ok(());
            }
            Some(metadata) => Some(metadata.permissions()),
            None => return file.write_all(bytes),
        },
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Err(error) => return Err(error),
    };
    let Some(target) = super::paths::follow_links(path) else { return fs::write(path, bytes) };
    // `File::create_new` gives a new output the default permissions, where `tempfile_in` would give it 0600.
    let (mut file, mut temporary_path) = tempfile::Builder::new()
        .prefix(".spirula-")
        .suffix(".tmp")
        .make_in(target.parent().unwrap_or(&target), |path| File::create_new(path))?
        .into_parts();
    permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
    file.write_all(bytes)?;
    drop(file);
    // On Windows, `TempPath::persist` would fail for a long path, and for a target that is open with delete sharing.
    fs::rename(&temporary_path, &target)?;
    temporary_path.disable_cleanup(true);
    Ok(())
}

fn has_contents(path: &Path, metadata: &fs::Metadata, bytes: &[u8]) -> bool {
    metadata.len() == bytes.len() as u64 && fs::read(path).is_ok_and(|old| old == bytes)
}
