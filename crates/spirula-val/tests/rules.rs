//! Runs the files in `rules/`. Each is a valid module under the environment on its first line, with edits that break
//! it.
//!
//! - `;! TEXT => MESSAGE` replaces the instruction above with TEXT, which may be empty.
//! - `;+ TEXT => MESSAGE` adds TEXT there.
//!
//! In TEXT, ` // ` separates instructions. Some error must contain MESSAGE. If ` unless FLAG` follows, the edited
//! module must be valid under that flag.

use spirula_ir::Module;
use spirula_text::{AssembleOptions, assemble};
use spirula_val::{Options, validate};

fn errors(text: &str, options: &Options) -> Vec<String> {
    let words = assemble(text, &AssembleOptions { target_env: options.env, ..Default::default() });
    match words.map(|words| Module::read(&words)) {
        Ok(Ok(module)) => validate(&module, options).err().iter().flatten().map(ToString::to_string).collect(),
        Ok(Err(error)) => vec![error.to_string()],
        Err(error) => panic!("{error}"),
    }
}

/// Each file's name, text and options.
fn files() -> Vec<(String, String, Options)> {
    let directory = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/rules")).unwrap();
    let file = |entry: std::fs::DirEntry| {
        let text = std::fs::read_to_string(entry.path()).unwrap();
        let env = text.lines().next().and_then(|line| line.strip_prefix("; env: ")).unwrap().parse().unwrap();
        (entry.file_name().display().to_string(), text, Options::new(env))
    };
    let mut files: Vec<_> = directory.map(Result::unwrap).map(file).collect();
    files.sort_by(|a, b| a.0.cmp(&b.0));
    files
}

#[test]
fn each_edit_breaks_its_rule() {
    let (mut failures, mut edits) = (Vec::new(), 0);
    for (name, text, options) in files() {
        assert_eq!(errors(&text, &options), [""; 0], "{name}");
        let lines: Vec<_> = text.lines().collect();
        for (at, line) in lines.iter().enumerate().filter(|line| line.1.starts_with(";!") || line.1.starts_with(";+")) {
            let (new, expectation) = line[2..].split_once("=> ").unwrap();
            let (message, flag) = expectation.split_once(" unless ").map_or((expectation, None), |(a, b)| (a, Some(b)));
            let above = lines[..at].iter().rposition(|line| !line.starts_with(';')).unwrap();
            let kept = &lines[..if line.starts_with(";!") { above } else { at }];
            let edited = [kept, &[&new.replace(" // ", "\n")], &lines[at + 1..]].concat().join("\n");
            let found = errors(&edited, &options);
            if !found.iter().any(|error| error.contains(message)) {
                failures.push(format!("{name}:{}: expected {message:?} in {found:?}", at + 1));
            }
            if let Some(flag) = flag {
                let mut relaxed = options.clone();
                assert_eq!(relaxed.apply_flag(flag, || None), Ok(true));
                failures.extend(
                    errors(&edited, &relaxed).iter().map(|error| format!("{name}:{}: {flag}: {error}", at + 1)),
                );
            }
            edits += 1;
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(edits > 100);
}

#[test]
fn no_edit_of_a_word_panics() {
    let mut state = 1u64;
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let mut judged = 0;
    for (_, text, options) in files() {
        let words = assemble(&text, &AssembleOptions { target_env: options.env, ..Default::default() }).unwrap();
        for _ in 0..1500 {
            let mut mutant = words.clone();
            for _ in 0..=below(3) {
                let choices = [below(words[3] as usize) as u32, words[below(words.len())], u32::MAX, 1 << below(32)];
                mutant[5 + below(words.len() - 5)] = choices[below(6).saturating_sub(2)];
            }
            judged += Module::read(&mutant).map_or(0, |module| usize::from(validate(&module, &options).is_err()));
        }
    }
    assert!(judged > 1000, "only {judged} mutants reached the rules");
}
