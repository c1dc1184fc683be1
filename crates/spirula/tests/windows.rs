//! The command on Windows: paths, devices, files that other programs have open, links and child processes.

#![cfg(all(windows, feature = "cli"))]

mod support;

use std::fs::{self, File};
use std::os::windows::fs::OpenOptionsExt;
use std::process::Command;
use std::time::Duration;
use support::*;

#[test]
fn standard_streams_are_binary() {
    let directory = TestDirectory::new();
    // The constant has the bytes of CR, LF, Ctrl-Z and LF.
    directory.write("in", SHADER.replace("%int 6", "%int 0x0a1a0a0d"));
    directory.run_successfully("as in -o out", "");
    assert_eq!(directory.run_successfully("opt - -o -", directory.read("out")), directory.read("out"));
}

#[test]
fn the_null_device_is_an_output_and_an_empty_input() {
    let directory = TestDirectory::new();
    directory.run_successfully("opt -O - -o NUL", SHADER);
    directory.assert_failure("val NUL", "", "the input is empty");
    assert!(directory.list_files().is_empty());
}

#[test]
fn paths_may_be_long_and_have_either_separator() {
    let (directory, nested) = (TestDirectory::new(), "größe-des-verzeichnisses\\".repeat(12));
    directory.write(format!("in\\{nested}a.spvasm"), SHADER);
    for _ in 0..2 {
        directory.run_successfully("opt -O in --out-dir out/optimized", "");
        directory.run_successfully(&format!("as in/{nested}a.spvasm -o out\\optimized/{nested}a.spv"), "");
    }
    assert_eq!(directory.read(format!("out/optimized/{nested}a.spv")), directory.run_successfully("as -o -", SHADER));
}

#[test]
fn other_spellings_of_a_path_are_the_same_file() {
    let directory = TestDirectory::new();
    directory.write("sub/ä.spv", SHADER);
    for spelling in ["SUB\\Ä.SPV", "sub/ä.spv.", "missing\\..\\sub\\ä.spv"] {
        directory.assert_failure(&format!("opt sub/ä.spv -o out --host-report {spelling}"), "", "is also an input");
    }
}

#[test]
fn an_output_that_is_briefly_open_is_replaced_and_a_locked_one_is_kept() {
    let directory = TestDirectory::new();
    directory.write("in", SHADER);
    directory.write("out", "old");
    let reader = File::options().read(true).share_mode(0).open(directory.0.join("out")).unwrap();
    directory.assert_failure("as in -o out", "", "cannot write out");
    let mut child = directory.build_command("as in -o out").spawn().unwrap();
    std::thread::sleep(Duration::from_millis(300));
    assert_eq!(std::io::read_to_string(reader).unwrap(), "old");
    assert!(child.wait().unwrap().success());
    assert_eq!(directory.read("out"), directory.run_successfully("as in -o -", ""));
    assert_eq!(directory.list_files(), ["in", "out"]);
}

#[test]
fn links_need_no_privilege_and_match_in_any_letter_case() {
    let directory = TestDirectory::new();
    directory.write("bin/spirv-dis.exe", "another program");
    directory.assert_failure("links bin", "", "exists already");
    directory.run_successfully("links bin --force", "");
    directory.run_successfully("links bin", "");
    directory.write("bad", "OpNope");
    for tool in ["bin/spirv-as.exe", "bin/SPIRV-AS.EXE"] {
        let output = Command::new(directory.0.join(tool)).arg("bad").current_dir(&directory.0).output().unwrap();
        assert_eq!(output.status.code(), Some(251), "{}", text(&output.stderr));
    }
    fs::remove_dir_all(directory.0.join("bin")).unwrap();
}

#[test]
fn exported_sources_are_neither_devices_nor_each_other() {
    let directory = TestDirectory::new();
    let build_module = |first: &str, second: &str| {
        format!(
            r#"OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450
               %a = OpString "{first}" %b = OpString "{second}" OpSource GLSL 450 %a "1" OpSource GLSL 450 %b "2""#
        )
    };
    directory.assert_failure("objdump --source --outdir .", build_module("a.h", "A.H"), "would both be written");
    directory.run_successfully("objdump --source --outdir .", build_module("NUL", "a?b.h"));
    assert_eq!(directory.list_files(), ["_NUL_", "a_b.h"]);
}

#[test]
fn a_timeout_of_reduce_kills_the_descendants_of_the_command() {
    let directory = TestDirectory::new();
    directory.write("in.spvasm", SHADER);
    directory.write("outer.cmd", "cmd /c inner.cmd\r\n");
    directory.write("inner.cmd", "for /l %%i in (1,1,10000000) do echo %%i >>log\r\n");
    directory.assert_failure("reduce in.spvasm -o out --timeout 3 -- cmd /c outer.cmd", "", "does not succeed");
    let get_log_size = || {
        std::thread::sleep(Duration::from_millis(500));
        fs::metadata(directory.0.join("log")).unwrap().len()
    };
    assert_eq!(get_log_size(), get_log_size());
}
