//! The baseline of `bench/bindings.sh`: prints the fastest time in seconds of `-O` on each module, through the Rust
//! library. It is in this crate so that it links the same build of the library as the extension module.
//!
//! Usage: `time_library RUN_COUNT MODULE...`

use spirula::{Optimizer, TargetEnv};
use std::time::Instant;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let run_count: u32 = arguments.next().ok_or("expected RUN_COUNT")?.parse()?;
    let optimizer = Optimizer::performance(TargetEnv::default());
    for path in arguments {
        let words = spirula::load(&std::fs::read(path)?, TargetEnv::default())?.into_owned();
        let mut fastest = f64::INFINITY;
        for _ in 0..run_count {
            let started = Instant::now();
            std::hint::black_box(optimizer.run(&words)?);
            fastest = fastest.min(started.elapsed().as_secs_f64());
        }
        println!("{fastest}");
    }
    Ok(())
}
