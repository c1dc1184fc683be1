//! `cargo xtask mutate [--count N] [--seed FIRST] [--keep DIR] PATH...`: damages the modules under the paths, and
//! checks that each result has the [`properties`] of any input, within a second of CPU time. `-O` is tried on every
//! one, and so is one of the other passes in turn. `--count 0` checks the files as they are, with every pass.
//!
//! A worker process does the checking, so that a hang, an overflowed stack or exhausted memory is a finding like any
//! other. The smallest module of each kind of finding is saved under `--keep`.

use crate::Result;
use cpu_time::ProcessTime;
use spirula::TargetEnv;
use spirula_generate::{damage::damage, properties};
use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::Duration;

const TIME_LIMIT: Duration = Duration::from_secs(1);
const STACK_BYTES: usize = 1 << 20;

struct Original {
    path: PathBuf,
    env: TargetEnv,
    words: Vec<u32>,
}

struct Cases {
    originals: Vec<Original>,
    /// A running sum of the originals' weights. Large ones are drawn less often.
    weights: Vec<u64>,
    passes: Vec<&'static str>,
    is_damaged: bool,
}

impl Cases {
    fn get(&self, seed: u64) -> (&Original, Vec<u32>, &'static str) {
        let (round, pass) = (seed as usize / self.passes.len(), self.passes[seed as usize % self.passes.len()]);
        if !self.is_damaged {
            return (&self.originals[round], self.originals[round].words.clone(), pass);
        }
        let draw = (seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 16) % self.weights[self.weights.len() - 1];
        let original = &self.originals[self.weights.partition_point(|&sum| sum <= draw)];
        (original, damage(&original.words, seed), pass)
    }
}

pub fn run(arguments: &[String]) -> Result {
    let (mut count, mut first, mut keep, mut resume) = (1_000_000, 0, PathBuf::from("target/mutate"), None);
    let (mut words, mut originals) = (arguments.iter(), Vec::new());
    while let Some(word) = words.next() {
        let mut value = || words.next().ok_or(format!("{word} needs a value"));
        match word.as_str() {
            "--count" => count = value()?.parse()?,
            "--seed" => first = value()?.parse()?,
            "--keep" => keep = value()?.into(),
            "--worker" => resume = Some(value()?.parse()?),
            path => originals.extend(read_originals(path)?),
        }
    }
    if originals.is_empty() {
        return Err("name files or directories with modules".into());
    }
    let weight = |sum: &mut u64, original: &Original| {
        *sum += (1_000_000 / original.words.len().max(2000) as u64).max(1);
        Some(*sum)
    };
    let (weights, passes) = (originals.iter().scan(0, weight).collect(), properties::every_pass().split_off(1));
    let seeds = if count == 0 { 0..(originals.len() * passes.len()) as u64 } else { first..first + count };
    let cases = Cases { originals, weights, passes, is_damaged: count > 0 };
    match resume {
        Some(seed) => work(cases, seed..seeds.end),
        None => supervise(&cases, seeds, arguments, &keep),
    }
}

fn read_originals(path: &str) -> Result<Vec<Original>> {
    let pattern =
        if Path::new(path).is_dir() { format!("{}/**/*.spv*", glob::Pattern::escape(path)) } else { path.into() };
    let mut originals = Vec::new();
    for path in glob::glob(&pattern)? {
        let path = path?;
        let bytes = std::fs::read(&path)?;
        let head = String::from_utf8_lossy(&bytes[..bytes.len().min(600)]);
        let env = head.lines().find_map(|line| line.strip_prefix("; env: ")?.parse().ok()).unwrap_or_default();
        originals.extend(spirula::load(&bytes, env).map(|words| Original { path, env, words: words.into() }));
    }
    Ok(originals)
}

/// Prints each seed before its check, and after it a line for its first panic.
fn work(cases: Cases, seeds: std::ops::Range<u64>) -> Result {
    static STARTED: Mutex<Option<ProcessTime>> = Mutex::new(None);
    std::panic::set_hook(Box::new(|panic| println!("{}", panic.to_string().replace('\n', " "))));
    let worker = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        for seed in seeds {
            let (original, words, pass) = cases.get(seed);
            println!("{seed}");
            *STARTED.lock().unwrap() = Some(ProcessTime::now());
            _ = std::panic::catch_unwind(|| properties::check(&words, original.env, pass));
        }
    })?;
    while !worker.is_finished() {
        std::thread::sleep(TIME_LIMIT / 50);
        if STARTED.lock().unwrap().is_some_and(|started| started.elapsed() > TIME_LIMIT) {
            std::process::exit(2);
        }
    }
    Ok(())
}

fn supervise(cases: &Cases, seeds: std::ops::Range<u64>, arguments: &[String], keep: &Path) -> Result {
    // For each kind of finding: how many there were, and the size and seed of the smallest.
    let mut kinds = BTreeMap::<String, (u64, usize, String)>::new();
    let mut record = |seed: u64, message: &str| -> Result {
        let (original, words, pass) = cases.get(seed);
        let kind = kinds.entry(gist(message)).or_insert((0, usize::MAX, String::new()));
        kind.0 += 1;
        if words.len() < kind.1 {
            let origin = original.path.file_name().unwrap_or_default().display();
            (kind.1, kind.2) =
                (words.len(), format!("{seed}.spv ({origin}, {}, {pass}): {message:.400}", original.env));
            std::fs::create_dir_all(keep)?;
            let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
            std::fs::write(keep.join(format!("{seed}.spv")), bytes)?;
        }
        Ok(())
    };
    let mut next = seeds.start;
    while next < seeds.end {
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("mutate").args(arguments).args(["--worker", &next.to_string()]);
        let mut worker = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (mut seed, mut is_recorded) = (next, false);
        for line in BufReader::new(worker.stdout.take().ok_or("the worker has no output")?).lines() {
            match line?.as_str() {
                line if let Ok(number) = line.parse() => (seed, is_recorded) = (number, false),
                _ if std::mem::replace(&mut is_recorded, true) => {}
                line => record(seed, line)?,
            }
        }
        match worker.wait()?.code() {
            Some(0) => {}
            Some(2) => record(seed, "over a second")?,
            _ => record(seed, "out of stack or memory")?,
        }
        next = seed + 1;
    }
    kinds.values().for_each(|(count, _, example)| println!("{count:6} {example}"));
    let findings: u64 = kinds.values().map(|kind| kind.0).sum();
    println!("{} cases from {} modules: {findings} findings", seeds.end - seeds.start, cases.originals.len());
    if findings == 0 { Ok(()) } else { Err(format!("examples are in {}", keep.display()).into()) }
}

/// The place of a panic and the plain words of its message, so that like findings fall together.
fn gist(message: &str) -> String {
    let is_plain =
        |word: &&str| word.contains(".rs:") || word.bytes().all(|byte| !byte.is_ascii_digit() && byte != b'%');
    message.split(" [").next().unwrap_or_default().split_whitespace().filter(is_plain).take(24).collect()
}
