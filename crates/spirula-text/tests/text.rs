//! Text and words lead back to each other, and bad input of either kind gets a located error.

use spirula_text::*;

const CANONICAL: &str = include_str!("files/canonical.spvasm");

fn words(text: &str) -> Vec<u32> {
    assemble(text, &AssembleOptions::default()).unwrap()
}

fn bare() -> DisassembleOptions {
    DisassembleOptions { header: false, indent: false, ..Default::default() }
}

fn random(state: &mut u64) -> u64 {
    *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
    *state ^ *state >> 29
}

#[test]
fn canonical_text_comes_back_from_either_byte_order() {
    let options = DisassembleOptions { header: false, ..Default::default() };
    let swapped: Vec<u32> = words(CANONICAL).iter().map(|word| word.swap_bytes()).collect();
    assert_eq!(disassemble(&words(CANONICAL), &options).unwrap(), CANONICAL);
    assert_eq!(disassemble(&swapped, &options).unwrap(), CANONICAL);
}

#[test]
fn floats_of_every_format_keep_their_bits() {
    let mut state = 1;
    let microscaling =
        ["4 Float4E2M1EXT", "6 Float6E2M3EXT", "6 Float6E3M2EXT", "8 Float8UnsignedE8M0EXT", "8 MXInt8EXT"];
    let formats = ["8 Float8E4M3EXT", "8 Float8E5M2EXT", "16", "16 BFloat16KHR", "32", "64"];
    for format in formats.into_iter().chain(microscaling) {
        let width: u32 = format.split(' ').next().unwrap().parse().unwrap();
        let mut text = format!("%t = OpTypeFloat {format}\n");
        for index in 0..2000 {
            // Shifting makes denormals as likely as other numbers.
            let bits = random(&mut state) >> (64 - width) >> (index % 2 * (index % width));
            let high = if width == 64 { format!(" !{}", bits >> 32) } else { String::new() };
            text += &format!("%c{index} = OpConstant %t !{}{high}\n", bits as u32);
        }
        let module = words(&text);
        assert_eq!(words(&disassemble(&module, &bare()).unwrap()), module, "{format}");
    }
}

#[test]
fn literals_are_read_by_their_type() {
    let literal = |ty: &str, text: &str| {
        let module = assemble(&format!("%t = OpType{ty}\n%c = OpConstant %t {text}"), &AssembleOptions::default());
        module.ok().map(|words| words[words.len() - 1])
    };
    assert_eq!(literal("Int 16 1", "0xFFFF"), Some(u32::MAX));
    assert_eq!(literal("Int 16 1", "32768"), None);
    assert_eq!(literal("Int 32 0", "010"), Some(8));
    assert_eq!(literal("Int 32 0", "-1"), None);
    assert_eq!(literal("Float 16", "0.3"), Some(0x34cc));
    assert_eq!(literal("Float 16", "65536"), None);
    assert_eq!(literal("Float 32", "0x1p200"), Some(0x7f80_0000));
    assert_eq!(literal("Float 32", "nan"), None);
    assert_eq!(literal("Float 4 Float4E2M1EXT", "-6"), Some(0xf));
    assert_eq!(literal("Float 4 Float4E2M1EXT", "0x1p+3"), None);
    assert_eq!(literal("Float 6 Float6E2M3EXT", "0x1.2p+0"), Some(9));
    assert_eq!(literal("Float 6 Float6E3M2EXT", "28"), Some(0x1f));
    assert_eq!(literal("Float 8 Float8UnsignedE8M0EXT", "2"), Some(0x80));
    assert_eq!(literal("Float 8 Float8UnsignedE8M0EXT", "0"), None);
    assert_eq!(literal("Float 8 MXInt8EXT", "-1.5"), Some(0xa0));
    assert_eq!(literal("Float 8 MXInt8EXT", "0.3"), None);
}

#[test]
fn numeric_ids_can_be_preserved() {
    let options = AssembleOptions { preserve_numeric_ids: true, ..Default::default() };
    assert_eq!(assemble("%9 = OpTypeStruct %a %1 %b", &options).unwrap()[3..], [10, 0, 5 << 16 | 30, 9, 2, 1, 3]);
}

#[test]
fn an_error_shows_its_line_and_a_caret() {
    let error = assemble("OpNop\n\tOpName %é \"é\" Oops\u{1b}\r\n", &AssembleOptions::default()).unwrap_err();
    assert_eq!(
        error.to_string(),
        "2:16: expected an opcode or a result id\n2 | \tOpName %é \"é\" Oops\u{fffd}\n  | \t              ^^^^^"
    );
}

#[test]
fn unknown_instructions_fail_or_pass_through() {
    let module = words("OpUnknown(9999, 3) 1 2");
    assert_eq!(disassemble(&module, &bare()).unwrap_err().to_string(), "instruction at word 5: opcode 9999 is unknown");
    assert_eq!(words(&disassemble(&module, &DisassembleOptions { unknown_opcodes: true, ..bare() }).unwrap()), module);
}

#[test]
fn blocks_are_nested_and_reordered() {
    let text =
        disassemble(&words(CANONICAL), &DisassembleOptions { nested_indent: true, reorder_blocks: true, ..bare() });
    assert!(
        text.unwrap().ends_with("%25 =     OpLabel\n      OpBranch %24\n\n%24 = OpLabel\n  OpReturn\nOpFunctionEnd\n")
    );
}

#[test]
fn a_name_never_takes_another_ids_number() {
    let names = FriendlyNames::new(&words(
        "OpName %a \"3\"\n%b = OpUndef %a\n%c = OpUndef %a\n%d = OpUndef %a\nOpName %e \"4\"",
    ));
    assert_eq!([1, 2, 3, 4, 5].map(|id| names.name(id)), ["3", "2", "3_0", "4", "4_0"]);
}

#[test]
fn deep_types_keep_short_names() {
    let chain: String = (1..3000).map(|n| format!("%t{n} = OpTypeArray %t{0} %t{0}\n", n - 1)).collect();
    assert!(disassemble(&words(&chain), &bare()).unwrap().lines().all(|line| line.len() < 20_000));
}

#[test]
fn the_printer_escapes_control_characters() {
    let module = words("OpName %a \"\u{1b}[2J\"");
    assert_eq!(Printer::new(&module).instruction(&module[HEADER_WORDS..]), "OpName %__2J \"\\u{1b}[2J\"");
}

#[test]
fn damaged_input_never_panics_and_what_prints_assembles_to_the_same_text() {
    let (mut state, module) = (2, words(CANONICAL));
    let raw = DisassembleOptions { friendly_names: false, ..bare() };
    let everything = DisassembleOptions {
        comment: true,
        nested_indent: true,
        reorder_blocks: true,
        unknown_opcodes: true,
        ..bare()
    };
    let preserve = AssembleOptions { preserve_numeric_ids: true, ..Default::default() };
    for _ in 0..3000 {
        let mut damaged = module.clone();
        damaged[random(&mut state) as usize % module.len()] ^= 1 << (random(&mut state) % 32);
        let _ = disassemble(&damaged, &everything);
        if let Ok(text) = disassemble_bytes(&damaged, &raw)
            && let Ok(again) = assemble_bytes(&text, &preserve)
        {
            assert_eq!(disassemble_bytes(&again, &raw).unwrap(), text);
        }
        let mut text = CANONICAL.as_bytes().to_vec();
        text[random(&mut state) as usize % CANONICAL.len()] = b"!\"%\\(; =-.0\xff\0"[random(&mut state) as usize % 13];
        text.truncate(CANONICAL.len() - random(&mut state) as usize % 200);
        if let Err(error) = assemble_bytes(&text, &preserve) {
            assert!(error.offset <= text.len());
        }
    }
}

#[test]
fn a_name_after_the_first_function_still_applies() {
    let text = "%1 = OpTypeVoid\n%2 = OpFunction %1 None %1\nOpFunctionEnd\nOpName %3 \"late\"\n%3 = OpUndef %1\n";
    assert!(disassemble(&words(text), &bare()).unwrap().ends_with("%late = OpUndef %void\n"));
}

#[test]
fn a_coloured_integer_has_the_escapes_of_spirv_dis() {
    let text = disassemble(&words("%1 = OpTypeFloat 32"), &DisassembleOptions { color: true, ..bare() }).unwrap();
    assert!(text.ends_with(" \x1b[31m32\x1b[0m\x1b[0m\n"), "{text:?}");
}
