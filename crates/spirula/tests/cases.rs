//! The harness for passes: one test for each `.spvasm` file under `tests/cases`, whose format `support/case.rs` gives.
//!
//! A test runs `spirula opt` with validation after every stage, and checks the output's text and its results on the
//! executor. `cargo test --test cases TEXT` runs the cases whose path contains `TEXT`. To give a case a snapshot, create
//! an empty `NAME.snap` beside it. `BLESS=1` rewrites the snapshots of the cases that run.

mod support;

use std::fs;
use std::path::Path;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};
use spirula::exec::{Resources, Shader};
use support::case::{Case, Result, list_cases};
use support::{SHADER, TestDirectory, text};

fn main() -> ExitCode {
    let paths = list_cases();
    assert!(!paths.is_empty(), "tests/cases has no case");
    let should_bless = std::env::var_os("BLESS").is_some_and(|value| value == "1");
    let cases = paths
        .into_iter()
        .map(|path| Trial::test(path.display().to_string(), move || Ok(run_case(&Case::read(path)?, should_bless)?)));
    let self_test = Trial::test("harness_rejects_incorrect_cases", || Ok(check_incorrect_cases()?));
    libtest_mimic::run(&Arguments::from_args(), cases.chain([self_test]).collect()).exit_code()
}

fn run_case(case: &Case, should_bless: bool) -> Result<()> {
    let temporary_directory = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let directory = TestDirectory(temporary_directory.path().to_owned());
    let env = &case.env;
    directory.write("in.spvasm", &case.source);
    read_stdout(
        directory.build_command(&format!("as --target-env {env} in.spvasm -o in.spv")).args(&case.assembler_flags),
    )?;

    let mut command = directory.build_command(&format!("opt --target-env={env} --validate-after-all"));
    let output = command.args(&case.flags).args(["in.spv", "-o", "out.spv"]).output()?;
    let stderr = text(&output.stderr);
    let expected_status = i32::from(case.expects_error);
    if output.status.code() != Some(expected_status) || stderr.contains("a bug in Spirula") {
        return Err(format!("expected status {expected_status}, got {}\n{stderr}", output.status).into());
    }
    if let Some(message) = case.messages.iter().find(|message| !stderr.contains(*message)) {
        return Err(format!("standard error does not contain `{message}`\n{stderr}").into());
    }
    match (case.expects_error, directory.0.join("out.spv").exists()) {
        (true, true) => Err("the command failed, but wrote an output file".into()),
        (true, false) => Ok(()),
        (false, _) => check_output(case, &directory, should_bless),
    }
}

fn check_output(case: &Case, directory: &TestDirectory, should_bless: bool) -> Result<()> {
    let disassembly = read_stdout(&mut directory.build_command("dis --raw-id --no-header out.spv"))?;
    for (key, patterns, expected) in
        [("has", &case.required_patterns, true), ("lacks", &case.forbidden_patterns, false)]
    {
        for pattern in patterns {
            if pattern.is_match(&disassembly)? != expected {
                return Err(format!("the output fails `{key}: {pattern}`\n{disassembly}").into());
            }
        }
    }
    let binary = directory.read("out.spv");
    if case.max_bytes.is_some_and(|max_bytes| binary.len() > max_bytes) {
        return Err(format!("the output has {} bytes, which exceeds `max-bytes`", binary.len()).into());
    }
    if let Some((before, expected)) = &case.execution {
        let mut resources = Resources::new();
        let buffer = resources.bind_slice(0, 0, before)?;
        Shader::new(&bytemuck::pod_collect_to_vec(&binary))?.dispatch(&mut resources, [1, 1, 1])?;
        let actual = resources.read::<u32>(buffer);
        if actual != *expected {
            return Err(format!("the output computes {actual:?}, expected {expected:?}\n{disassembly}").into());
        }
    }
    case.snapshot_path.as_ref().map_or(Ok(()), |path| check_snapshot(path, directory, should_bless))
}

/// Ids are renumbered first, so that a snapshot does not depend on how many ids a pass allocates.
fn check_snapshot(path: &Path, directory: &TestDirectory, should_bless: bool) -> Result<()> {
    read_stdout(&mut directory.build_command("opt --skip-validation --compact-ids out.spv -o compact.spv"))?;
    let actual = read_stdout(&mut directory.build_command("dis --no-header --no-indent compact.spv"))?;
    if should_bless {
        return Ok(fs::write(path, actual)?);
    }
    let expected = fs::read_to_string(path)?;
    if !expected.lines().eq(actual.lines()) {
        let diff = similar::TextDiff::from_lines(&expected, &actual).unified_diff().to_string();
        return Err(format!("the output differs from {}; BLESS=1 updates it\n{diff}", path.display()).into());
    }
    Ok(())
}

/// The standard output of a command that must succeed.
fn read_stdout(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr).into()) }
}

/// Checks that each kind of expectation can fail, and that a malformed header is an error.
fn check_incorrect_cases() -> Result<()> {
    let run = |lines: &str, snapshot_path: Option<&Path>, should_bless| {
        let source = format!("; about: A test.\n; env: vulkan1.1\n{lines}\n\n{SHADER}");
        run_case(&Case::parse(&source, snapshot_path.map(Path::to_owned))?, should_bless)
    };
    let (success, failure) = ("; flags: -O\n; expect: ok", "; flags: --no-such-flag\n; expect: error");
    for (header, lines, expected) in [
        (success, "", "checks nothing"),
        (success, "; hass: OpStore", "`hass` is not a header key"),
        (success, "; env: vulkan1.3", "`env` is repeated"),
        (success, "; has: OpKill", "fails `has: OpKill`"),
        (success, "; lacks: OpStore", "fails `lacks: OpStore`"),
        (success, "; max-bytes: 20", "exceeds `max-bytes`"),
        (success, "; before: 0", "no `after` line"),
        (success, "; before: 0\n; after: 41", "computes [42], expected [41]"),
        (failure, "", "requires a `message`"),
        (failure, "\n; message: another error", "does not contain `another error`"),
        ("; flags: -O\n; expect: error", "\n; message: error", "expected status 1"),
    ] {
        let error = run(&format!("{header}\n{lines}"), None, false).expect_err(expected).to_string();
        assert!(error.contains(expected), "expected `{expected}`, got `{error}`");
    }
    let snapshot = tempfile::NamedTempFile::new()?;
    let error = run(success, Some(snapshot.path()), false).expect_err("the snapshot is empty");
    assert!(error.to_string().contains("+OpStore"), "{error}");
    run(success, Some(snapshot.path()), true)?;
    run(success, Some(snapshot.path()), false)
}
