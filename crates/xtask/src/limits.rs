//! `cargo xtask limits [SHAPE...] [FLAG...]`: the CPU time of the assembler, the disassembler, the validator, the
//! linker and every pass on each extreme module, on a stack of 1 MiB. It names what takes over a second,
//! and fails over ten.
//!
//! Run it under `ulimit -v` to cap memory too. `--keep=DIR` saves the modules.

use crate::Result;
use cpu_time::ProcessTime;
use spirula::{DisassembleOptions, Error, Optimizer, TargetEnv, ValidateOptions};
use spirula_generate::{properties::every_pass, shapes::SHAPES};

const ENV: TargetEnv = TargetEnv::Universal1_4;

pub fn run(arguments: &[String]) -> Result {
    let (keep, arguments): (Vec<_>, Vec<_>) =
        arguments.iter().map(String::as_str).partition(|word| word.starts_with("--keep="));
    let (flags, names): (Vec<_>, Vec<_>) = arguments.into_iter().partition(|word| word.starts_with('-'));
    let mut flags = if flags.is_empty() { every_pass() } else { flags };
    // Many flags are other names for the same work.
    let mut seen = std::collections::HashSet::new();
    flags.retain(|&flag| seen.insert(format!("{:?}", Optimizer::from_flags([flag]))));
    let mut failures = 0;
    for shape in SHAPES.iter().filter(|shape| names.is_empty() || names.contains(&shape.name)) {
        let text = shape.text(shape.size);
        if let [keep] = keep[..] {
            std::fs::write(format!("{}/{}.spvasm", &keep["--keep=".len()..], shape.name), &text)?;
        }
        let mut slowest = (0.0, String::new());
        let mut time = |job: &str, work: &mut (dyn FnMut() -> std::result::Result<(), Error> + Send)| -> Result {
            let (started, small) = (ProcessTime::now(), std::thread::Builder::new().stack_size(1 << 20));
            let verdict = std::thread::scope(|scope| small.spawn_scoped(scope, work).map(|thread| thread.join()))?;
            let (verdict, seconds) = (verdict.map_err(|_| "a panic")?, started.elapsed().as_secs_f64());
            let is_fault = !matches!(verdict, Ok(()) | Err(Error::Pass(_))) || seconds > 10.0;
            if is_fault || seconds > 1.0 {
                let error = verdict.err().map(|error| error.to_string().replace('\n', " ")).unwrap_or_default();
                println!("  {} {job}: {seconds:.1} s {error:.300}", shape.name);
            }
            failures += usize::from(is_fault);
            if seconds > slowest.0 {
                slowest = (seconds, job.to_owned());
            }
            Ok(())
        };
        let mut words = Vec::new();
        time("as", &mut || spirula::load(text.as_bytes(), ENV).map(|module| words = module.into()))?;
        time("val", &mut || Ok(spirula::validate(&words, &ValidateOptions::new(ENV))?))?;
        time("link", &mut || Ok(spirula::link(&[&words], &Default::default()).map(drop)?))?;
        let options =
            DisassembleOptions { nested_indent: true, reorder_blocks: true, comment: true, ..Default::default() };
        time("dis", &mut || Ok(spirula::disassemble(&words, &options).map(drop)?))?;
        for &flag in &flags {
            time(flag, &mut || Optimizer::from_flags(["--target-env=spv1.4", flag])?.run(&words).map(drop))?;
        }
        println!("{} of {}: at most {:.2} s, for {}", shape.name, shape.size, slowest.0, slowest.1);
    }
    println!("{} passes on each shape: {failures} failures", flags.len());
    if failures == 0 { Ok(()) } else { Err("a tool took over ten seconds, or failed".into()) }
}
