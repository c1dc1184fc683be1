//! `docs/flags.md` matches the pass registry. `BLESS=1 cargo test -p spirula --test docs` regenerates its table.

use spirula::PASS_FLAGS;
use spirula_grammar::FlagValue;

const PAGE_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/flags.md");
const TABLE_HEADER: &str = "| Flag | Effect | Difference from `spirv-opt` |\n| --- | --- | --- |\n";

fn format_flag_table() -> String {
    let mut flags = PASS_FLAGS.clone();
    flags.sort_by_key(|flag| (flag.spec.name.starts_with("--"), flag.spec.name));
    let rows = flags.iter().map(|flag| {
        let value = match flag.spec.value {
            FlagValue::None => String::new(),
            FlagValue::Optional(placeholder) => format!("[={placeholder}]"),
            FlagValue::Required(placeholder) => format!("={placeholder}"),
        };
        let cells = [&format!("`{}{value}`", flag.spec.name), flag.spec.help, flag.difference];
        format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "))
    });
    rows.collect()
}

#[test]
fn the_flag_table_matches_the_registry() {
    let page = std::fs::read_to_string(PAGE_PATH).unwrap().replace("\r\n", "\n");
    let (introduction, _) = page.split_once(TABLE_HEADER).unwrap();
    let expected = format!("{introduction}{TABLE_HEADER}{}", format_flag_table());
    if std::env::var_os("BLESS").is_some_and(|value| value == "1") {
        return std::fs::write(PAGE_PATH, expected).unwrap();
    }
    assert!(page == expected, "docs/flags.md is outdated; run `BLESS=1 cargo test -p spirula --test docs`");
}

#[test]
fn flag_names_are_unique() {
    let mut names = std::collections::HashSet::new();
    for flag in PASS_FLAGS.iter() {
        assert!(names.insert(flag.spec.name), "{} is registered twice", flag.spec.name);
    }
}
