//! `cargo xtask mutants PATH...`: our verdicts beside those of `spirv-val`, on modules that differ from the given ones
//! by one seeded edit. Every second mutant comes from a module that is valid under Vulkan, and is compared_count there.
//!
//! | Option | Meaning |
//! | --- | --- |
//! | `--count N`, `--seed N` | The mutants. A count of 0 compares the modules themselves, also under Vulkan |
//! | `--expected FILE`, `--bless` | The list of samples whose verdicts must differ; rewrite that list. All others must agree |
//! | `--flag=FLAG` | A flag for both validators |
//! | `--from-invalid` | Mutate invalid modules too |
//! | `--all`, `--keep DIR` | Show every disagreement; save the mutants that are shown |

mod mutate;

use crate::Result;
use mutate::{Random, mutate};
use spirula::{AssembleOptions, TargetEnv, ValidateOptions};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Larger modules would take the peer too long.
const MAX_WORDS: usize = 6000;
const FNV_PRIME: u64 = 0x100_0000_01b3;
const BATCH_SIZE: usize = 250;
const VULKAN: [TargetEnv; 6] = {
    use TargetEnv::*;
    [Vulkan1_0, Vulkan1_1, Vulkan1_1Spirv1_4, Vulkan1_2, Vulkan1_3, Vulkan1_4]
};

#[derive(Clone)]
struct Sample {
    origin: String,
    env: TargetEnv,
    words: Vec<u32>,
}

#[derive(Default)]
struct Settings {
    paths: Vec<String>,
    count: usize,
    seed: u64,
    expected_path: Option<PathBuf>,
    bless: bool,
    keep: Option<PathBuf>,
    /// Whether to show every disagreement, not just one of each kind.
    all: bool,
    /// Whether to mutate invalid modules too. An edit that fixes one error exposes later rules.
    from_invalid: bool,
    flags: Vec<String>,
    options: ValidateOptions,
}

impl Settings {
    fn parse(arguments: &[String]) -> Result<Self> {
        let mut settings = Self { count: 20_000, seed: 1, ..Self::default() };
        let mut words = arguments.iter();
        while let Some(word) = words.next() {
            let mut value = || words.next().ok_or(format!("{word} needs a value"));
            match word.as_str() {
                "--count" => settings.count = value()?.parse()?,
                "--seed" => settings.seed = value()?.parse()?,
                "--expected" => settings.expected_path = Some(value()?.into()),
                "--bless" => settings.bless = true,
                "--all" => settings.all = true,
                "--from-invalid" => settings.from_invalid = true,
                "--keep" => settings.keep = Some(value()?.into()),
                _ if let Some(flag) = word.strip_prefix("--flag=") => {
                    settings.options.apply_flag(flag, || None)?;
                    settings.flags.push(flag.to_owned());
                }
                _ => settings.paths.push(word.clone()),
            }
        }
        Ok(settings)
    }

    /// Our first error, if the sample has one.
    fn find_first_error(&self, sample: &Sample) -> Option<String> {
        let invalid =
            spirula::validate(&sample.words, &ValidateOptions { env: sample.env, ..self.options.clone() }).err()?;
        Some(invalid.findings[0].to_string())
    }
}

pub fn run(arguments: &[String]) -> Result {
    let settings = Settings::parse(arguments)?;
    let samples = collect_samples(&settings)?;
    let directory = std::env::temp_dir().join(format!("spirula-mutants-{}", std::process::id()));
    let mut disagreements = BTreeMap::<String, Vec<(usize, String)>>::new();
    let (mut compared_count, mut invalid, mut vulkan) = (0, 0, 0);
    for &env in TargetEnv::ALL {
        let numbered: Vec<_> = samples.iter().enumerate().filter(|sample| sample.1.env == env).collect();
        for (number, peer) in numbered
            .chunks(BATCH_SIZE)
            .map(|batch| run_peer(batch, &directory, &settings.flags))
            .collect::<Result<Vec<_>>>()?
            .concat()
        {
            let ours = settings.find_first_error(&samples[number]);
            (compared_count, invalid, vulkan) =
                (compared_count + 1, invalid + usize::from(peer.is_some()), vulkan + usize::from(env.is_vulkan()));
            let (side, message) = match (ours, peer) {
                (Some(ours), None) => ("only we refuse", ours),
                (None, Some(peer)) => ("only the peer refuses", peer),
                _ => continue,
            };
            disagreements
                .entry(format!("{side}: {}", normalize_message(&message)))
                .or_default()
                .push((number, message));
        }
    }
    for (kind, found) in &disagreements {
        for (number, message) in &found[..if settings.all { found.len() } else { 1 }] {
            let Sample { origin, env, words } = &samples[*number];
            let text: String = message.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(330).collect();
            println!(
                "{:4} {}: {text}\n       #{number} {env} {origin}",
                found.len(),
                kind.split(':').next().unwrap_or_default()
            );
            if let Some(keep) = &settings.keep {
                std::fs::create_dir_all(keep)?;
                std::fs::write(keep.join(format!("{number}.spv")), bytes(words))?;
            }
        }
    }
    let count =
        |prefix| disagreements.iter().filter(|kind| kind.0.starts_with(prefix)).map(|kind| kind.1.len()).sum::<usize>();
    let agreed = compared_count - count("");
    println!(
        "{agreed} of {compared_count} verdicts agree ({vulkan} under Vulkan, {invalid} invalid); \
         only we refuse {}; the peer crashed on {} more",
        count("only we"),
        samples.len() - compared_count
    );
    let describe = |(side, found): (&String, &Vec<(usize, String)>)| -> Vec<String> {
        let side = side.split(':').next().unwrap_or_default();
        let samples = found.iter().map(|&(index, _)| &samples[index]);
        samples.map(|Sample { origin, env, .. }| format!("{origin} {env}: {side}")).collect()
    };
    check_disagreements(&disagreements.iter().flat_map(describe).collect(), &settings)
}

/// Fails unless `actual` equals the lines of the `--expected` file, which `--bless` first rewrites.
fn check_disagreements(actual: &BTreeSet<String>, settings: &Settings) -> Result {
    if settings.bless {
        let path = settings.expected_path.as_ref().ok_or("--bless needs --expected FILE")?;
        std::fs::write(path, actual.iter().map(|line| format!("{line}\n")).collect::<String>())?;
    }
    let text = settings.expected_path.as_ref().map(std::fs::read_to_string).transpose()?.unwrap_or_default();
    let expected: BTreeSet<String> = text.lines().map(str::to_owned).collect();
    actual.difference(&expected).for_each(|line| println!("unexpected: {line}"));
    expected.difference(actual).for_each(|line| println!("expected, but absent: {line}"));
    if *actual == expected { Ok(()) } else { Err("the disagreements differ from the --expected list".into()) }
}

/// A message without its ids, names and numbers, as a key that groups similar messages.
fn normalize_message(message: &str) -> String {
    let words = message.split_whitespace().filter(|word| word.bytes().all(|byte| byte.is_ascii_lowercase()));
    words.take(if message.starts_with("OpEntryPoint Entry Point") { 18 } else { 6 }).collect::<Vec<_>>().join(" ")
}

fn bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn collect_samples(settings: &Settings) -> Result<Vec<Sample>> {
    let mut originals = Vec::new();
    for path in &settings.paths {
        let pattern =
            if Path::new(path).is_dir() { format!("{}/**/*.spv*", glob::Pattern::escape(path)) } else { path.clone() };
        for file in glob::glob(&pattern)? {
            let file = file?;
            let contents = std::fs::read(&file)?;
            let named = String::from_utf8_lossy(&contents)
                .lines()
                .next()
                .and_then(|line| line.strip_prefix("; env: ")?.parse().ok());
            let env = named.unwrap_or_default();
            let origin = file.display().to_string();
            let words = match named {
                Some(target_env) => {
                    spirula::assemble_text(&contents, &AssembleOptions { target_env, ..Default::default() })
                }
                None => spirula::load(&contents, env).map(Vec::from),
            };
            let words = words.map_err(|error| format!("{origin}: {error}"))?;
            originals.extend((words.len() <= MAX_WORDS).then_some(Sample { origin, env, words }));
        }
    }
    let under_vulkan = |sample: &Sample| {
        let env = VULKAN.into_iter().find(|env| env.spirv_version() >= sample.words[1]).unwrap_or(TargetEnv::Vulkan1_4);
        Sample { env: if sample.env.is_vulkan() { sample.env } else { env }, ..sample.clone() }
    };
    let mut vulkan: Vec<_> = originals.iter().map(under_vulkan).collect();
    if settings.count == 0 {
        return Ok([originals, vulkan].concat());
    }
    let usable = |sample: &Sample| settings.from_invalid || settings.find_first_error(sample).is_none();
    vulkan.retain(usable);
    originals.retain(usable);
    if vulkan.is_empty() || originals.is_empty() {
        return Err(
            format!("name valid modules of at most {MAX_WORDS} words, of which some are valid under Vulkan").into()
        );
    }
    // A mutant's name seeds its edit, so adding a module does not change the mutants of the others.
    let make_mutant = |index: usize| {
        let pool = if index.is_multiple_of(2) { &vulkan } else { &originals };
        let original = &pool[index / 2 % pool.len()];
        let origin = format!("{}#{}", original.origin, index / 2 / pool.len() * 2 + index % 2);
        let seed = origin.bytes().fold(settings.seed, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(FNV_PRIME));
        Sample { words: mutate(&original.words, &mut Random(seed)), origin, env: original.env }
    };
    Ok((0..settings.count).map(make_mutant).collect())
}

/// The peer's error for each sample of a batch that shares an environment. Samples on which it crashes are left out.
fn run_peer(batch: &[(usize, &Sample)], directory: &Path, flags: &[String]) -> Result<Vec<(usize, Option<String>)>> {
    std::fs::create_dir_all(directory)?;
    for (number, sample) in batch {
        std::fs::write(directory.join(format!("{number}.spv")), bytes(&sample.words))?;
    }
    let output =
        Command::new("spirv-val").args(flags).args(["--target-env", batch[0].1.env.name()]).arg(directory).output();
    std::fs::remove_dir_all(directory)?;
    let output = output.map_err(|error| format!("cannot run spirv-val: {error}"))?;
    if !matches!(output.status.code(), Some(0 | 1)) {
        let halves = batch.chunks(batch.len().div_ceil(2)).filter(|_| batch.len() > 1);
        return Ok(halves.map(|half| run_peer(half, directory, flags)).collect::<Result<Vec<_>>>()?.concat());
    }
    let report = String::from_utf8_lossy(&output.stderr);
    let start = format!("error: {}{}", directory.display(), std::path::MAIN_SEPARATOR);
    let errors = report.split(&start).filter_map(|entry| {
        let (number, rest) = entry.split_once(".spv:")?;
        Some((number.parse().ok()?, rest.split_once(": ")?.1))
    });
    let errors: BTreeMap<usize, &str> = errors.collect();
    Ok(batch.iter().map(|&(number, _)| (number, errors.get(&number).map(|&message| message.to_owned()))).collect())
}
