//! Maintenance tasks, run as `cargo xtask <task>`. Each task is one module and one row of `TASKS`.

mod bench;
mod chart;
mod grammar;
mod install;
mod limits;
mod mutants;
mod mutate;
mod seeds;
mod soak;
mod vulkan;

use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;
type Task = fn(&[String]) -> Result;

const TASKS: &[(&str, &str, Task)] = &[
    ("bench", "time each stage of the optimizer on the modules under a directory", bench::run),
    ("chart", "draw the speed-ups in a report of compare.py", chart::run),
    ("grammar", "write the grammar tables from $SPIRV_GRAMMARS; --check only compares", grammar::run),
    ("install", "install the command, headers and libraries under --prefix, as SPIRV-Tools would", install::run),
    ("limits", "time every tool and pass on extreme modules", limits::run),
    ("mutants", "compare verdicts with spirv-val on seeded mutants of valid modules", mutants::run),
    ("mutate", "check that damaged modules cause no panic and no hang", mutate::run),
    ("seeds", "write the inputs that the fuzz targets start from", seeds::run),
    ("soak", "check the optimizer on generated modules", soak::run),
    ("vulkan", "write the table of Vulkan features from $VULKAN_REGISTRY; --check only compares", vulkan::run),
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Some((_, _, task)) = TASKS.iter().find(|(name, ..)| arguments.first().is_some_and(|first| first == name))
    else {
        eprintln!("usage: cargo xtask <task>");
        for (name, help, _) in TASKS {
            eprintln!("  {name:12} {help}");
        }
        return ExitCode::FAILURE;
    };
    match task(&arguments[1..]) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
