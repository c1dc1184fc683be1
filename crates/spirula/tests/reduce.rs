//! `spirula reduce`, and the library call behind it.

#![cfg(feature = "cli")]

mod support;

use spirula::Error;
use support::*;

#[test]
fn only_valid_and_ever_smaller_modules_are_tried() {
    let (shader, rules) = (spirula::load(SHADER.as_bytes(), Default::default()).unwrap(), Default::default());
    let listing = |words: &[u32]| spirula::disassemble(words, &Default::default()).unwrap();
    let reduced = spirula::reduce(&shader, &rules, |words| {
        spirula::validate(words, &rules)?;
        Ok::<_, Error>(listing(words).contains("OpIMul"))
    });
    let reduced = reduced.unwrap().unwrap();
    let text = listing(&reduced.words);
    assert!(reduced.is_stripped && 2 * reduced.words.len() < shader.len(), "{text}");
    assert!(text.contains("OpIMul") && !text.contains("OpName") && !text.contains("OpStore"), "{text}");
}

#[test]
fn names_stay_if_the_test_needs_them() {
    let shader = spirula::load(SHADER.as_bytes(), Default::default()).unwrap();
    let has_name = |words: &[u32]| Ok::<_, Error>(spirula::disassemble(words, &Default::default())?.contains("OpName"));
    assert!(!spirula::reduce(&shader, &Default::default(), has_name).unwrap().unwrap().is_stripped);
}

#[test]
fn the_command_gets_each_candidate() {
    let directory = TestDirectory::new();
    directory.write("in.spvasm", SHADER);
    for arguments in ["val", "dis {} --no-header"] {
        let mut command = directory.build_command("reduce in.spvasm -o out.spv --");
        let output = command.arg(PROGRAM).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        assert!(directory.read("out.spv").len() < 200 && directory.run("val out.spv", "").status.success());
    }
}

#[test]
fn a_command_that_never_succeeds_is_an_error() {
    let directory = TestDirectory::new();
    directory.write("in.spvasm", SHADER);
    for (program, complaint) in [(PROGRAM, "does not succeed"), ("./absent", "cannot run")] {
        let output = directory.build_command("reduce in.spvasm -o out.spv --").arg(program).output().unwrap();
        assert!(!output.status.success() && text(&output.stderr).contains(complaint), "{}", text(&output.stderr));
        assert_eq!(directory.list_files(), ["in.spvasm"]);
    }
}

#[cfg(unix)]
#[test]
fn a_command_that_hangs_has_failed() {
    let directory = TestDirectory::new();
    directory.write("in.spvasm", SHADER);
    // What the command starts keeps descriptor 3, so the output ends only when that has ended too.
    let script = r#""$0" reduce in.spvasm -o out.spv --timeout 0.05 -- sh -c '(sleep 20; echo alive >&3); true' 3>&1"#;
    let output =
        std::process::Command::new("sh").args(["-c", script, PROGRAM]).current_dir(&directory.0).output().unwrap();
    assert!(text(&output.stderr).contains("does not succeed") && output.stdout.is_empty());
}
