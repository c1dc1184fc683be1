//! `cargo xtask bench DIR [FLAG...]`: the time of each stage of `spirula opt`, through the library.
//!
//! Every `.spv` file under the directory is run a few times, and the fastest run counts. The flags default to `-O`.
//! With `--variant` before them, it times one variant from a `Specializer`, with every constant frozen.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use spirula::{Optimizer, Others, Specializer, TargetEnv};

/// A module is run again until this much time has gone, at most [`MAX_RUNS`] times.
const TIME_BUDGET: Duration = Duration::from_millis(300);
const MAX_RUNS: usize = 20;

type Stages = Vec<(&'static str, Duration)>;

pub fn run(arguments: &[String]) -> crate::Result {
    let [directory, flags @ ..] = arguments else { return Err("usage: cargo xtask bench DIR [FLAG...]".into()) };
    if cfg!(debug_assertions) {
        let cargo = std::env::var_os("CARGO").ok_or("run this through cargo")?;
        let status = std::process::Command::new(cargo)
            .args(["run", "--release", "--quiet", "--package", "xtask", "--", "bench"])
            .args(arguments)
            .status()?;
        return if status.success() { Ok(()) } else { Err("the release build failed".into()) };
    }
    let (wants_variants, flags) = match flags {
        [first, rest @ ..] if first == "--variant" => (true, rest),
        _ => (false, flags),
    };
    let optimizer = if flags.is_empty() { Optimizer::from_flags(["-O"]) } else { Optimizer::from_flags(flags) }?;
    let mut totals = Stages::new();
    for path in list_modules(directory)? {
        let bytes = std::fs::read(&path)?;
        let words = spirula::load(&bytes, TargetEnv::default())?;
        let stages =
            time(&optimizer, &words, wants_variants).map_err(|error| format!("{}: {error}", path.display()))?;
        report(&path.strip_prefix(directory)?.display().to_string(), &stages);
        stages.into_iter().for_each(|(name, time)| add(&mut totals, name, time));
    }
    report("total", &totals);
    Ok(())
}

/// The `.spv` files under a directory.
fn list_modules(directory: &str) -> crate::Result<Vec<PathBuf>> {
    let paths =
        glob::glob(&format!("{}/**/*.spv", glob::Pattern::escape(directory)))?.collect::<Result<Vec<_>, _>>()?;
    if paths.is_empty() { Err(format!("there is no .spv file under {directory}").into()) } else { Ok(paths) }
}

fn time(optimizer: &Optimizer, words: &[u32], wants_variants: bool) -> Result<Stages, spirula::Error> {
    let specializer = wants_variants.then(|| Specializer::new(words, optimizer)).transpose()?;
    let (started, mut runs) = (Instant::now(), Vec::new());
    while runs.is_empty() || runs.len() < MAX_RUNS && started.elapsed() < TIME_BUDGET {
        let (mut stages, mut last) = (Stages::new(), Instant::now());
        let mut ended = |name| add(&mut stages, name, std::mem::replace(&mut last, Instant::now()).elapsed());
        match &specializer {
            Some(specializer) => specializer.variant(&[], Others::Freeze).map(|_| ended("variant"))?,
            None => _ = optimizer.run_observed(words, &mut |stage| ended(stage.name))?,
        }
        runs.push(stages);
    }
    Ok(runs.into_iter().min_by_key(sum).unwrap_or_default())
}

fn add(stages: &mut Stages, name: &'static str, time: Duration) {
    match stages.iter_mut().find(|stage| stage.0 == name) {
        Some(stage) => stage.1 += time,
        None => stages.push((name, time)),
    }
}

fn sum(stages: &Stages) -> Duration {
    stages.iter().map(|stage| stage.1).sum()
}

fn report(name: &str, stages: &Stages) {
    let milliseconds = |time: Duration| time.as_secs_f64() * 1e3;
    let parts: Vec<String> = stages.iter().map(|&(stage, time)| format!("{stage} {:.2}", milliseconds(time))).collect();
    println!("{name:50} {:8.2} ms: {}", milliseconds(sum(stages)), parts.join(", "));
}
