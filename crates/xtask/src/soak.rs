//! `cargo xtask soak [--count N] [--seed FIRST] [--jobs N] [--shrink N] [--keep DIR] [--emit DIR]`: the optimizer's
//! property tests on generated modules.
//!
//! The first `--shrink` faults are reduced and saved as assembly under `--keep`, in the form of a test case. `--emit`
//! checks nothing, and writes each module and its optimized forms into a directory for its environment, for other tools.

use crate::Result;
use spirula::{DisassembleOptions, Optimizer};
use spirula_generate::{generate, soak};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub fn run(arguments: &[String]) -> Result {
    let (mut count, mut first, mut shrink, mut jobs) = (100_000, 0, 10, std::thread::available_parallelism()?.get());
    let (mut keep, mut emit) = (PathBuf::from("target/soak"), None);
    let mut words = arguments.iter();
    while let Some(word) = words.next() {
        let value = words.next().ok_or(format!("{word} needs a value"))?;
        match word.as_str() {
            "--count" => count = value.parse()?,
            "--seed" => first = value.parse()?,
            "--jobs" => jobs = value.parse()?,
            "--shrink" => shrink = value.parse()?,
            "--keep" => keep = value.into(),
            "--emit" => emit = Some(PathBuf::from(value)),
            _ => return Err(format!("unknown flag {word}").into()),
        }
    }
    if let Some(directory) = emit {
        return (first..first + count).try_for_each(|seed| write_forms(seed, &directory));
    }

    // A panic is reported as a fault, with its seed.
    std::panic::set_hook(Box::new(|_| {}));
    let [next, verdicts, faults] = [first, 0, 0].map(AtomicU64::new);
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|&seed| seed < first + count) {
            if seed > first && (seed - first).is_multiple_of(5000) {
                eprintln!("{} modules so far: {verdicts:?} reached a verdict, {faults:?} faults", seed - first);
            }
            match std::panic::catch_unwind(|| soak::check(seed)) {
                Ok(Ok(has_verdict)) => _ = verdicts.fetch_add(has_verdict.into(), Relaxed),
                Ok(Err(mut fault)) => {
                    if faults.fetch_add(1, Relaxed) < shrink {
                        fault.shrink();
                        save(&fault, &keep).unwrap_or_else(|error| println!("cannot save seed {seed}: {error}"));
                    }
                    println!("{fault}");
                }
                Err(_) => println!("seed {seed}: fault {} is a panic", faults.fetch_add(1, Relaxed)),
            }
        }
    };
    std::thread::scope(|scope| (0..jobs).for_each(|_| _ = scope.spawn(work)));
    let (verdicts, faults) = (verdicts.into_inner(), faults.into_inner());
    println!("{count} modules from seed {first}: {verdicts} reached a verdict, {faults} faults");
    if faults == 0 { Ok(()) } else { Err(format!("the shrunk faults are in {}", keep.display()).into()) }
}

fn save(fault: &soak::Fault, directory: &Path) -> Result {
    let minor = fault.words.get(1).map_or(0, |version| version >> 8 & 0xff);
    let text = match &fault.words[..] {
        [] => generate(fault.seed).debug_text,
        words => {
            spirula::disassemble(words, &DisassembleOptions { header: false, indent: false, ..Default::default() })?
        }
    };
    let header = format!(
        "; about: Soak seed {}.\n; env: spv1.{minor}\n; flags: {}\n; expect: ok\n\n; Version: 1.{minor}\n",
        fault.seed,
        fault.flags.join(" ")
    );
    std::fs::create_dir_all(directory)?;
    Ok(std::fs::write(directory.join(format!("{}.spvasm", fault.seed)), header + &text)?)
}

fn write_forms(seed: u64, directory: &Path) -> Result {
    let program = generate(seed);
    let directory = directory.join(program.env.to_string());
    std::fs::create_dir_all(&directory)?;
    let text = if seed.is_multiple_of(4) { &program.debug_text } else { &program.text };
    let input = spirula::load(text.as_bytes(), program.env)?;
    for (at, flags) in [Vec::new()].into_iter().chain(soak::flag_lists(seed)).enumerate() {
        let optimizer = Optimizer::from_flags(flags.iter().map(String::as_str).chain(["--skip-validation"]))?;
        // A pass may refuse a module. Any other error is for the soak to find.
        let Ok(words) = optimizer.run(&input) else { continue };
        let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        std::fs::write(directory.join(format!("{seed}-{at}.spv")), bytes)?;
    }
    Ok(())
}
