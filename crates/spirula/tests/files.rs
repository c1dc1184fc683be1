//! The command reads files as people save them, and never costs them one.

#![cfg(feature = "cli")]

mod support;

use support::*;

#[test]
fn every_way_to_save_a_module_gives_the_same_one() {
    let directory = TestDirectory::new();
    let source = SHADER.replace("OpName %main", "OpSourceExtension \"two\nlines\"\nOpName %main");
    let binary = directory.run_successfully("as - -o -", &source);
    assert_eq!(binary[4..8], [0, 3, 1, 0], "the version comes from the comment");
    let windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    let words = binary.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word));
    let forms: [Vec<u8>; 8] = [
        source.replace('\n', "\r").into(),
        windows.clone().into(),
        source.replace("   ", "\t").trim_end().into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        words.clone().flat_map(u32::to_be_bytes).collect(),
        words.map(|word| format!("{word:#010x},\n")).collect::<String>().into(),
        binary.iter().map(|byte| format!("{byte:02X} ")).collect::<String>().into(),
    ];
    for form in forms {
        assert_eq!(text(&directory.run_successfully("dis", form)), text(&directory.run_successfully("dis", &binary)));
    }
}

#[test]
fn scripts_and_configuration_files_may_be_saved_in_any_way_too() {
    let directory = TestDirectory::new();
    directory.write("in", SHADER);
    let script = "#!amber\n# Größe\nBUFFER größe DATA_TYPE int32 DATA 1 2 END\nEXPECT größe IDX 4 EQ 3\n";
    for (command, clean) in
        [("run saved", script), ("opt -Oconfig=saved in -o -", "# Größe\n-O --strip-debug\n--compact-ids\n")]
    {
        let outcome = |form: Vec<u8>| {
            directory.write("saved", form);
            let output = directory.run(command, "");
            (output.status.code(), output.stdout, text(&output.stderr))
        };
        let (expected, windows) = (outcome(clean.into()), format!("\u{feff}{}", clean.replace('\n', "\r\n")));
        assert!(expected.0 == Some(0) || (text(&expected.1) + &expected.2).contains("line 4"), "{expected:?}");
        assert_eq!(outcome(clean.replace(' ', "\t").trim_end().into()), expected);
        assert_eq!(outcome(windows.encode_utf16().flat_map(u16::to_le_bytes).collect()), expected);
        assert_eq!(outcome(windows.into()), expected);
    }
}

#[test]
fn a_wrong_file_is_named_for_what_it_is() {
    let directory = TestDirectory::new();
    let inputs: [(&[u8], &str); 7] = [
        (b"", "empty"),
        (b"// A shader\n#version 450\nvoid main() {}\n", "GLSL"),
        (b"DXBC\x01\0\0\0\0\0", "DXIL"),
        (b"\x03\x02\x23\x07\0\0\x01", "multiple of 4"),
        (b"\xff\xfe\x03\0\x02\0#\0\x07\0\0\0\0\0\x01\0", "PowerShell"),
        (b"O\0p\0N\0o\0p\0", "UTF-16"),
        (b"OpNop\nOpCapability Shade\n", "2 | OpCapability Shade\n  |              ^^^^^"),
    ];
    for (input, expected) in inputs {
        directory.assert_failure("as -", input, expected);
        directory.assert_failure("dis -", input, expected);
    }
    directory.assert_failure("dis missing.spv", "", "cannot read missing.spv");
    assert!(directory.list_files().is_empty());
}

#[test]
fn an_input_past_the_limit_is_refused() {
    let directory = TestDirectory::new();
    directory.write("large.spvasm", " ".repeat(2 << 20));
    let output = directory.build_command("as large.spvasm").env("SPIRULA_MAX_INPUT_MIB", "1").output().unwrap();
    assert!(text(&output.stderr).contains("limit of 1 MiB; set SPIRULA_MAX_INPUT_MIB"));
}

#[test]
fn the_output_may_be_the_input_and_survives_a_failure() {
    let directory = TestDirectory::new();
    directory.write("a", SHADER);
    directory.run_successfully("as a -o a", "");
    directory.assert_failure("as - -o a", "OpNope", "unknown opcode");
    assert_eq!(directory.read("a"), directory.run_successfully("as - -o -", SHADER));
    assert_eq!(directory.list_files(), ["a"]);
}

#[test]
fn an_output_that_is_already_right_still_gets_a_new_time() {
    let directory = TestDirectory::new();
    directory.write("in", SHADER);
    directory.run_successfully("opt -O in -o out", "");
    let (path, long_ago) = (directory.0.join("out"), std::time::UNIX_EPOCH);
    let right = std::fs::read(&path).unwrap();
    for old in [right.clone(), vec![0; right.len()]] {
        std::fs::write(&path, old).unwrap();
        std::fs::File::options().write(true).open(&path).unwrap().set_modified(long_ago).unwrap();
        directory.run_successfully("opt -O in -o out", "");
        assert_eq!(std::fs::read(&path).unwrap(), right);
        assert!(path.metadata().unwrap().modified().unwrap() > long_ago);
    }
}

#[test]
fn mistakes_in_the_command_line_get_a_hint() {
    let directory = TestDirectory::new();
    directory.assert_failure("dis --raw-ids", "", "did you mean --raw-id?");
    directory.assert_failure("diss", "", "did you mean dis?");
    directory.assert_failure("as - -o", "", "-o needs a value");
    directory.assert_failure("as --target-env vulkan9", "", "vulkan1.3");
    directory.assert_failure("dis a b", "", "one input");
    directory.assert_failure("dis --\u{1b}[2J", "", "--\\u{1b}[2J");
    assert!(text(&directory.run_successfully("help dis", "")).contains("--nested-indent"));
}

#[test]
fn the_graph_has_every_edge_and_no_raw_name() {
    let graph = text(
        &TestDirectory::new()
            .run_successfully("cfg", SHADER.replace("OpName %main \"main\"", r#"OpName %main "a\"]; x""#)),
    );
    assert!(graph.contains("Fn a____x entry"));
    assert_eq!(graph.lines().filter(|line| line.contains("->") && !line.starts_with("legend")).count(), 4);
}

#[test]
fn a_modules_strings_reach_no_terminal_raw() {
    let hostile = "\u{1b}[2J\u{9b}\u{7}\nerror: forged";
    let module = |last: &str| {
        format!(
            "OpCapability Shader OpMemoryModel Logical GLSL450
             OpEntryPoint GLCompute %main \"{hostile}\" %data OpExecutionMode %main LocalSize 1 1 1
             %file = OpString \"{hostile}\" OpSource GLSL 450 %file \"{hostile}\"
             OpName %main \"{hostile}\"
             OpName %data \"{hostile}\" OpName %word \"{hostile}\" OpMemberName %block 0 \"{hostile}\"
             OpDecorate %block Block OpMemberDecorate %block 0 Offset 0 OpDecorate %words ArrayStride 4
             OpDecorate %data DescriptorSet 0 OpDecorate %data Binding 0
             %void = OpTypeVoid %action = OpTypeFunction %void %int = OpTypeInt 32 0
             %zero = OpConstant %int 0 %one = OpConstant %int 1 %words = OpTypeRuntimeArray %int %block = OpTypeStruct %words
             %whole = OpTypePointer StorageBuffer %block %part = OpTypePointer StorageBuffer %int
             %data = OpVariable %whole StorageBuffer
             %main = OpFunction %void None %action %start = OpLabel OpLine %file 1 1
             %word = OpAccessChain %part %data %zero {last} OpReturn OpFunctionEnd"
        )
    };
    let [sound, outside, invalid] =
        ["%zero OpStore %word %one", "%one OpStore %word %one", "%zero OpStore %word %data"].map(module);
    let runs = [
        ("val", &invalid),
        ("val --format json", &invalid),
        ("opt -O -o out", &invalid),
        ("cfg", &sound),
        ("run", &sound),
        ("run", &outside),
        ("run --entry-point other", &sound),
    ];
    for (command, module) in runs {
        let output = TestDirectory::new().run(command, module);
        let shown = text(&output.stdout) + &text(&output.stderr);
        assert!(shown.contains("2J") || command.contains("other"), "{command}: {shown}");
        assert!(!shown.contains(['\u{1b}', '\u{7}']) && !shown.contains("\nerror: forged"), "{command}: {shown:?}");
        assert!(!shown.contains('\u{9b}') || command.contains("json"), "{command}: {shown:?}");
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use super::*;
    use std::ffi::OsStr;
    use std::fs::{self, File, Permissions};
    use std::os::unix::ffi::OsStrExt;
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
    use std::process::Command;

    #[test]
    fn directory_inputs_follow_links_and_ignore_letter_case() {
        let directory = TestDirectory::new();
        let binary = directory.run_successfully("as - -o -", SHADER);
        directory.write("in/UPPER.SPV", &binary);
        directory.write("in/sub/text.SpvAsm", SHADER);
        directory.write("external/linked.spv", &binary);
        directory.write("out/old/previous.spv", &binary);
        for (target, link) in [
            ("../external", "in/link"),
            ("..", "in/sub/cycle"),
            ("../in", "external/back"),
            ("missing", "in/broken"),
            ("../out/old", "in/outputs"),
        ] {
            symlink(target, directory.0.join(link)).unwrap();
        }
        directory.run_successfully("opt in --out-dir out", "");
        let entries =
            walkdir::WalkDir::new(directory.0.join("out")).sort_by_file_name().into_iter().map(Result::unwrap);
        let files = entries.filter(|entry| entry.file_type().is_file());
        let outputs: Vec<_> = files.map(|entry| entry.relative_path().display().to_string()).collect();
        assert_eq!(outputs, ["UPPER.SPV", "link/linked.spv", "old/previous.spv", "sub/text.spv"]);

        directory.run_successfully("val in", "");
        for (name, reported_name) in [("in/UPPER.SPV", "in/UPPER.SPV"), ("external/linked.spv", "in/link/linked.spv")] {
            directory.write(name, &binary[..20]);
            directory.assert_failure("val in", "", reported_name);
        }
        symlink("missing", directory.0.join("in/broken.spv")).unwrap();
        directory.assert_failure("val in", "", "in/broken.spv");
    }

    #[test]
    fn exponentially_many_paths_through_links_are_an_error() {
        let directory = TestDirectory::new();
        for level in 0..30 {
            fs::create_dir(directory.0.join(level.to_string())).unwrap();
            for name in ["a", "b"] {
                symlink(format!("../{}", level + 1), directory.0.join(format!("{level}/{name}"))).unwrap();
            }
        }
        directory.assert_failure("val 0", "", "more than 64 paths lead through the symbolic link");
    }

    #[test]
    fn links_are_followed_and_permissions_kept() {
        let directory = TestDirectory::new();
        directory.write("deep/real", "old");
        fs::set_permissions(directory.0.join("deep/real"), Permissions::from_mode(0o640)).unwrap();
        symlink("real", directory.0.join("deep/link")).unwrap();
        symlink("deep/new", directory.0.join("dangling")).unwrap();
        directory.run_successfully("as - -o deep/link", SHADER);
        directory.run_successfully("as - -o dangling", SHADER);
        assert_eq!(directory.read("deep/real"), directory.read("deep/new"));
        assert!(directory.0.join("deep/link").is_symlink() && directory.0.join("dangling").is_symlink());
        assert_eq!(fs::metadata(directory.0.join("deep/real")).unwrap().permissions().mode() & 0o777, 0o640);
    }

    #[test]
    fn a_failed_or_killed_write_leaves_the_old_file() {
        let directory = TestDirectory::new();
        directory.write("in", SHADER);
        directory.write("out", "old");
        // The limit on file size acts as a full disk while its signal is ignored, and otherwise kills in mid-write.
        for trap in ["trap '' XFSZ;", ""] {
            let script = format!("{trap} ulimit -c 0; ulimit -f 1; exec \"$0\" dis in -o out");
            let output = Command::new("sh").args(["-c", &script, PROGRAM]).current_dir(&directory.0).output().unwrap();
            assert!(!output.status.success());
            assert_eq!(directory.read("out"), b"old");
            if !trap.is_empty() {
                assert!(text(&output.stderr).contains("cannot write out"));
                assert_eq!(directory.list_files(), ["in", "out"]);
            }
        }
    }

    #[test]
    fn closed_standard_streams_do_no_harm() {
        let directory = TestDirectory::new();
        directory.write("in", SHADER);
        let script = "exec \"$0\" opt -O --summary in -o out <&- >&- 2>&-";
        assert!(Command::new("sh").args(["-c", script, PROGRAM]).current_dir(&directory.0).status().unwrap().success());
        assert_eq!(directory.read("out"), directory.run_successfully("opt -O in -o -", ""));
    }

    #[test]
    fn a_read_only_directory_or_file_is_left_as_it_is() {
        let directory = TestDirectory::new();
        directory.write("in", SHADER);
        let set_mode = |name, mode| fs::set_permissions(directory.0.join(name), Permissions::from_mode(mode)).unwrap();
        for (locked, mode) in [("locked", 0o555), ("locked/out", 0o444)] {
            directory.write("locked/out", "old");
            set_mode(locked, mode);
            // Root ignores permissions unless it gives up the right to.
            let is_root = fs::metadata(&directory.0).unwrap().uid() == 0;
            let mut command = Command::new(if is_root { "setpriv" } else { "env" });
            command.args(is_root.then_some(["--bounding-set=-dac_override", "--inh-caps=-all"]).into_iter().flatten());
            let output = command.args([PROGRAM, "as", "in", "-o", "locked/out"]).current_dir(&directory.0).output();
            set_mode(locked, 0o755);
            let message = text(&output.unwrap().stderr);
            assert!(message.contains("cannot write locked/out") && message.contains("denied"), "{message}");
            assert_eq!(directory.read("locked/out"), b"old");
            assert_eq!(fs::read_dir(directory.0.join("locked")).unwrap().count(), 1);
        }
    }

    #[test]
    fn devices_and_descriptors_are_written_in_place() {
        let directory = TestDirectory::new();
        directory.write("in", SHADER);
        directory.run_successfully("as in -o /dev/null", "");
        directory.assert_failure("as in -o /dev/full", "", "cannot write /dev/full");
        let mut redirected = File::create_new(directory.0.join("out")).unwrap();
        assert!(
            directory
                .build_command("as in -o /dev/stdout")
                .stdout(redirected.try_clone().unwrap())
                .status()
                .unwrap()
                .success()
        );
        let mut seen = Vec::new();
        std::io::Read::read_to_end(&mut redirected, &mut seen).unwrap();
        assert_eq!(seen, directory.run_successfully("as in -o /dev/stdout", ""));
    }

    #[test]
    fn a_closed_pipe_is_silent() {
        let directory = TestDirectory::new();
        directory.write("in", SHADER);
        let output = directory.build_command("dis in").stdout(std::io::pipe().unwrap().1).output().unwrap();
        assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), String::new()));
    }

    #[test]
    fn a_closed_pipe_changes_no_verdict_and_no_other_output() {
        let directory = TestDirectory::new();
        directory.write("good", SHADER);
        directory.write("bad", SHADER.replace("OpIMul", "OpFMul"));
        let status = |line| directory.build_command(line).stdout(std::io::pipe().unwrap().1).status().unwrap().code();
        assert_eq!(status("val --format json good bad"), Some(1));
        assert_eq!(status("opt good -o out --host-report -"), Some(0));
        assert_eq!(directory.read("out"), directory.run_successfully("as good -o -", ""));
    }

    #[test]
    fn a_directory_gives_only_its_regular_files() {
        let directory = TestDirectory::new();
        directory.write("in/a.spv", SHADER);
        assert!(Command::new("mkfifo").arg(directory.0.join("in/pipe.spv")).status().unwrap().success());
        directory.run_successfully("val in", "");
        directory.run_successfully("opt -O in --out-dir out", "");
    }

    #[test]
    fn assembling_a_binary_checks_it_and_sets_its_version() {
        let (directory, binary) = (TestDirectory::new(), TestDirectory::new().run_successfully("as - -o -", SHADER));
        assert_eq!(directory.run_successfully("as - -o - --target-env spv1.5", &binary)[4..8], [0, 5, 1, 0]);
        directory.assert_failure("as - -o -", &binary[..32], "<stdin>");
        assert_eq!(
            directory.run_successfully("dis --raw-id=true --offsets=false", &binary),
            directory.run_successfully("dis --raw-id", &binary)
        );
    }

    #[test]
    fn a_path_need_not_be_text() {
        let directory = TestDirectory::new();
        let name = OsStr::from_bytes(b"-two words \xff");
        directory.write(name, SHADER);
        assert!(directory.build_command("as -o").arg(name).arg("--").arg(name).status().unwrap().success());
        assert_eq!(directory.read(name), directory.run_successfully("as - -o -", SHADER));
        directory.write("in", SHADER);
        assert!(directory.build_command("run in --save").arg(OsStr::from_bytes(b"0=\xff")).status().unwrap().success());
        assert_eq!(directory.read(OsStr::from_bytes(b"\xff")), [42, 0, 0, 0]);
        directory.write("a\nerror: b", "");
        assert_eq!(
            text(&directory.build_command("val").arg("a\nerror: b").output().unwrap().stderr).lines().count(),
            1
        );
    }

    #[test]
    fn under_a_tools_name_it_is_that_tool() {
        let directory = TestDirectory::new();
        directory.write("bin/spirv-dis", "another program");
        directory.assert_failure("links bin", "", "exists already");
        directory.run_successfully("links bin --force", "");
        directory.run_successfully("links bin", "");
        directory.write("good", SHADER);
        directory.write("bad", "OpNope");
        let status = |tool: &str, input| {
            Command::new(directory.0.join(tool)).arg(input).current_dir(&directory.0).output().unwrap().status.code()
        };
        assert_eq!(status("bin/spirv-as", "good"), Some(0));
        assert_eq!(status("bin/spirv-dis", "out.spv"), Some(0));
        assert_eq!(status("bin/spirv-as", "bad"), Some(251));
        assert_eq!(status("bin/spirv-dis", "bad"), Some(252));
        assert_eq!(status("bin/spirv-dis", "missing"), Some(1));

        directory.write(
            "undefined",
            "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450 OpName %x \"\"",
        );
        for (tool, arguments, start) in [
            ("bin/spirv-as", "bad", "error: line 1: bad: 1:1: "),
            ("bin/spirv-val", "undefined", "error: line 4: undefined: id %"),
            ("bin/spirv-opt", "undefined -o out.spv", "error: line 4: undefined: OpName"),
            ("bin/spirv-link", "--fnvar-targets=a.csv good", "error: line 0: --fnvar-targets: Spirula cannot"),
        ] {
            let output =
                Command::new(directory.0.join(tool)).args(arguments.split(' ')).current_dir(&directory.0).output();
            let errors = output.unwrap().stderr;
            assert!(text(&errors).starts_with(start), "{}", text(&errors));
        }
    }
}
