//! Runs the command in a directory of the test's own.

#![allow(dead_code, reason = "each test file uses a part")]

pub mod case;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_spirula");

/// A compute shader that stores `6 * 7` or `0`, as specialization constant 0 says, through a call and a local.
pub const SHADER: &str = include_str!("../files/answer.spvasm");

pub struct TestDirectory(pub PathBuf);

impl TestDirectory {
    /// An empty directory that is named after the running test.
    pub fn new() -> Self {
        let test = std::thread::current().name().unwrap().replace(':', "_");
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(module_path!().replace(':', "_")).join(test);
        let _ = fs::remove_dir_all(&path);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    pub fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub fn read(&self, name: impl AsRef<Path>) -> Vec<u8> {
        fs::read(self.0.join(name)).unwrap()
    }

    /// The names in it, sorted.
    pub fn list_files(&self) -> Vec<String> {
        let mut names: Vec<_> = fs::read_dir(&self.0)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().to_string_lossy().into_owned())
            .collect();
        names.sort();
        names
    }

    /// The command with `arguments`, which are split at spaces.
    pub fn build_command(&self, arguments: &str) -> Command {
        let mut command = Command::new(PROGRAM);
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str, input: impl AsRef<[u8]>) -> Output {
        let mut command = self.build_command(arguments);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // The command may fail before it reads.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        child.wait_with_output().unwrap()
    }

    /// The standard output of a run that must succeed.
    #[track_caller]
    pub fn run_successfully(&self, arguments: &str, input: impl AsRef<[u8]>) -> Vec<u8> {
        let output = self.run(arguments, input);
        assert!(output.status.success(), "{arguments}: {}", text(&output.stderr));
        output.stdout
    }

    /// Checks that a run fails with status 1, prints nothing to standard output, and says `expected`.
    #[track_caller]
    pub fn assert_failure(&self, arguments: &str, input: impl AsRef<[u8]>, expected: &str) {
        let output = self.run(arguments, input);
        assert!(text(&output.stderr).contains(expected), "{arguments}: {}", text(&output.stderr));
        assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0), "{arguments}");
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}
