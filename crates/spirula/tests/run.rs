//! `spirula run`: scripts, exit statuses, and shaders with resources from flags.

mod support;

use support::{SHADER, TestDirectory, text};

const SAMPLERS: &str = include_str!("scripts/samplers.amber");
const ARRAY: &str = include_str!("files/run_resources.spvasm");
const DRAWING: &str = include_str!("scripts/drawing.amber");

#[test]
fn a_sampled_image_keeps_its_sampler() {
    for flags in ["--simd portable", "", "--check"] {
        assert_eq!(
            text(&TestDirectory::new().run_successfully(&format!("run {flags}"), SAMPLERS)),
            "passed: 2 expectations met\n"
        );
    }
}

#[test]
fn draws_and_layouts_give_what_their_scripts_expect() {
    assert_eq!(text(&TestDirectory::new().run_successfully("run --check", DRAWING)), "passed: 2 expectations met\n");
    assert_eq!(
        text(&TestDirectory::new().run_successfully("run", include_str!("scripts/data.amber"))),
        "passed: 8 expectations met\n"
    );
}

#[test]
fn depth_and_stencil_are_read_in_red() {
    for command in ["run", "run --check"] {
        assert_eq!(
            text(&TestDirectory::new().run_successfully(command, include_str!("scripts/aspects.amber"))),
            "passed: 2 expectations met\n"
        );
    }
}

#[test]
fn a_checked_run_reports_a_texel_outside_its_image() {
    let (directory, inside) = (TestDirectory::new(), include_str!("scripts/texels.amber"));
    directory.run_successfully("run --check", inside);
    for (constant, op) in ["OpImageRead", "OpImageWrite", "OpAtomicIAdd", "OpImageFetch"].iter().enumerate() {
        let outside = inside.replace("SPECIALIZE 9", &format!("SPECIALIZE {constant}")).replace("EXPECT", "#");
        directory.assert_failure("run --check", &outside, "out-of-bounds access at");
        directory.assert_failure("run --check", &outside, op);
        assert!(directory.run("run", &outside).stderr.is_empty());
        directory.run_successfully(
            "run --check",
            outside.replace("IMAGE plane", "DEVICE_FEATURE robustImageAccess\nIMAGE plane"),
        );
    }
}

#[test]
fn a_short_script_cannot_ask_for_endless_work_or_memory() {
    let directory = TestDirectory::new();
    directory.assert_failure("run", SAMPLERS.replace("RUN main 1 1 1", "RUN main 65535 65535 65535"), "--max-work");
    directory.assert_failure("run --max-work 1000000", DRAWING.replace("REPEAT 2", "REPEAT 1000000"), "--max-work");
    let copies: String = (0..100).map(|name| format!("STRUCT s{name}\nuint8[10000] bytes\nEND\n")).collect();
    directory.assert_failure("run --max-memory 10000000", format!("#!amber\n{copies}"), "--max-memory");
}

#[test]
fn a_script_may_be_saved_in_any_way() {
    let windows = format!("\u{feff}{}# é", SAMPLERS.replace('\n', "\r\n").replace("  BIND", "\tBIND"));
    TestDirectory::new().run_successfully("run", &windows);
    TestDirectory::new()
        .run_successfully("run", windows.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<u8>>());
}

#[test]
fn a_failure_shows_the_index_and_both_values() {
    let script = SAMPLERS.replace("EQ 1 1 0 1", "EQ 1 1 7 1");
    TestDirectory::new().assert_failure("run", script, "out at byte 24 (index 2) is 0.0, expected EQ 7");
    TestDirectory::new().assert_failure("run", "#!amber\n\nBUFER b\n", "line 3: unknown command \"BUFER\"");
    TestDirectory::new().assert_failure(
        "run",
        "#!amber\nBUFFER b DATA_TYPE vec4<float> SIZE 4000000000 FILL 0\n",
        "--max-memory",
    );
}

#[test]
fn a_missing_feature_is_named() {
    let output = TestDirectory::new().run("run", "#!amber\nSHADER compute g OPENCL-C\nEND\n");
    assert_eq!(output.status.code(), Some(3));
    assert!(text(&output.stderr).contains("OPENCL-C"));
    assert_eq!(TestDirectory::new().run("run", "# A comment\n[compute shader]\n").status.code(), Some(3));
}

#[test]
fn buffers_come_from_files() {
    let directory = TestDirectory::new();
    directory.write("data.txt", "\u{feff}1 2\r\n3");
    directory.write("data.bin", [7, 0, 0, 0]);
    let script = "#!amber\nBUFFER a DATA_TYPE int32 SIZE 3 FILE TEXT data.txt\nEXPECT a IDX 0 EQ 1 2 3
        BUFFER b DATA_TYPE int32 SIZE 1 FILE BINARY data.bin\nEXPECT b IDX 0 EQ 7\n";
    assert_eq!(text(&directory.run_successfully("run", script)), "passed: 2 expectations met\n");
}

const FILES: &str = include_str!("scripts/files.amber");

/// A directory in which `scripts/` has the files that `FILES` names. The picture has a red, a green and a blue texel.
fn create_script_files(shader: &[u8]) -> TestDirectory {
    let (directory, mut picture) = (TestDirectory::new(), Vec::new());
    let mut encoder = png::Encoder::new(&mut picture, 3, 1);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().unwrap().write_image_data(&[255, 0, 0, 0, 255, 0, 0, 0, 255]).unwrap();
    directory.write("scripts/colors.png", picture);
    directory.write("scripts/coordinates.spvasm", shader);
    directory.write("scripts/files.amber", FILES);
    directory
}

#[test]
fn pictures_and_shaders_come_from_files_beside_the_script() {
    let shader = include_str!("files/lower-left-origin.spvasm");
    let utf16 = Vec::from_iter(format!("\u{feff}{shader}").encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [shader.as_bytes(), format!("\u{feff}{}", shader.replace('\n', "\r\n")).as_bytes(), &utf16] {
        let output = create_script_files(bytes).run_successfully("run scripts/files.amber", "");
        assert_eq!(text(&output), "passed: 5 expectations met\n");
    }
    let directory = create_script_files(shader.as_bytes());
    for (old, new, message) in [
        ("B8G8R8A8_UNORM", "R32_SFLOAT", "four 8-bit components"),
        ("PNG colors.png", "PNG coordinates.spvasm", "coordinates.spvasm"),
        ("FILE coordinates.spvasm", "FILE missing.spvasm", "missing.spvasm is not a file"),
    ] {
        directory.write("scripts/edited.amber", FILES.replace(old, new));
        directory.assert_failure("run scripts/edited.amber", "", message);
    }
}

#[test]
fn the_origin_decides_which_way_y_runs() {
    let upper_left = include_str!("files/lower-left-origin.spvasm").replace("LowerLeft", "UpperLeft");
    create_script_files(upper_left.as_bytes()).assert_failure("run scripts/files.amber", "", "is 0.5");
}

#[test]
fn a_shader_runs_without_a_script() {
    let directory = TestDirectory::new();
    assert!(text(&directory.run_successfully("run", SHADER)).ends_with(" = 42\n"));
    assert!(text(&directory.run_successfully("run --spec 0=false --buffer 0=5", SHADER)).ends_with(" = 0\n"));
    directory.run_successfully("run --save 0:0=bytes", SHADER);
    assert_eq!(directory.read("bytes")[..4], [42, 0, 0, 0]);
    directory.assert_failure("run --buffer 3=1", SHADER, "nothing at set 0, binding 3");
}

#[test]
fn a_fragment_shader_makes_a_picture() {
    let shader = include_str!("../../spirula-amber/src/passthrough.spvasm")
        .replace(
            "Vertex %main \"main\" %in %out",
            "Fragment %main \"main\" %in %out OpExecutionMode %main OriginUpperLeft",
        )
        .replace("BuiltIn Position", "Location 0");
    let directory = TestDirectory::new();
    directory.run_successfully("run --size 2x1 --png out.png", shader);
    let mut reader = png::Decoder::new(std::io::Cursor::new(directory.read("out.png"))).read_info().unwrap();
    let mut pixels = [0; 8];
    reader.next_frame(&mut pixels).unwrap();
    assert_eq!(pixels, [64, 128, 0, 255, 191, 128, 0, 255]);
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    let (directory, vertex) = (TestDirectory::new(), include_str!("../../spirula-amber/src/passthrough.spvasm"));
    for (flags, shader, expected) in [
        ("--texture 0=a.png", SHADER, "needs an image"),
        ("--length 0=2", SHADER, "needs a runtime array"),
        ("--input 0=1", SHADER, "no input at location"),
        ("--size 3x3", SHADER, "--size needs"),
        ("--push 1", SHADER, "no push constants"),
        ("--spec 1=4294967297", SHADER, "does not fit in 32 bits"),
        ("--buffer 0=-2147483649", SHADER, "does not fit in 32 bits"),
        ("--groups 1,5", vertex, "at most 1"),
        ("--input 0=1,2,3,4,5", vertex, "at most 4"),
        ("--length 0=2 --buffer 0=1,2,3", ARRAY, "no room for 3 values"),
        ("--length 0=2 --buffer 0=@file", ARRAY, "takes no --length"),
    ] {
        directory.assert_failure(&format!("run {flags}"), shader, expected);
    }
    directory.write("in", SHADER);
    directory.assert_failure("run in --save 0=./in", "", "is the input");
    assert_eq!(directory.read("in"), SHADER.as_bytes());
}

#[test]
fn resources_and_settings_come_from_flags() {
    let directory = TestDirectory::new();
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, 1, 1);
    encoder.set_color(png::ColorType::Rgba);
    encoder.write_header().unwrap().write_image_data(&[100, 0, 0, 0]).unwrap();
    directory.write("in.png", png);
    let flags = "run --groups 2 --length 0=3 --push 1000 --texture 1=in.png --subgroup-size 8 --threads 2";
    let printed = text(&directory.run_successfully(flags, ARRAY));
    assert_eq!(Vec::from_iter(printed.lines().map(|line| line.rsplit(' ').next().unwrap())), ["1108", "1108", "0"]);
}

#[test]
fn an_instruction_set_runs_or_is_reported_missing() {
    use spirula::exec::Isa;
    for (name, isa) in [("avx2", Isa::Avx2), ("avx512", Isa::Avx512)] {
        let output = TestDirectory::new().run(&format!("run --simd {name}"), SAMPLERS);
        assert_eq!(output.status.code(), Some(if isa.is_available() { 0 } else { 3 }));
        assert_eq!(text(&output.stderr).contains("this processor lacks"), !isa.is_available());
    }
}
