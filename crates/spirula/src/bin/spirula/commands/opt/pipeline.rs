//! `--pipeline`: the inputs are the stages of one graphics pipeline. Nothing is written unless every stage succeeds.

use super::batch;
use crate::io::console;
use crate::io::files::Input;
use crate::io::paths::CanonicalPaths;
use anyhow::{Result, anyhow, ensure};
use spirula::{Optimized, Optimizer};
use std::path::{Path, PathBuf};

/// The output path of each input. None is the path of `report`, of another output or of another input.
pub fn list_output_paths(inputs: &[PathBuf], out_dir: &Path, report: Option<&Path>) -> Result<Vec<PathBuf>> {
    ensure!(inputs.len() > 1, "--pipeline needs the files of at least two stages");
    let get_path = |input: &PathBuf| batch::get_output_path(out_dir, input.file_name().unwrap_or_default().as_ref());
    let outputs: Vec<PathBuf> = inputs.iter().map(get_path).collect();
    let mut canonical = CanonicalPaths::default();
    for (index, output) in outputs.iter().enumerate() {
        let target = canonical.canonicalize(output);
        let others = inputs.iter().zip(&outputs).enumerate().filter(|(other, _)| *other != index);
        let mut others = others.flat_map(|(_, (input, output))| [input.as_path(), output]).chain(report);
        ensure!(
            others.all(|other| canonical.canonicalize(other) != target),
            "the output {output:?} of {:?} is also the path of another stage or of --host-report",
            inputs[index]
        );
    }
    Ok(outputs)
}

/// Applies `optimize` to each input, and then optimizes the interfaces between them.
pub fn optimize_stages(
    paths: &[PathBuf],
    optimizer: &Optimizer,
    optimize: &dyn Fn(&Input) -> Result<Optimized>,
) -> Result<Vec<Optimized>> {
    let inputs = paths.iter().map(|path| Input::read(path)).collect::<Result<Vec<_>>>()?;
    let mut stages = inputs.iter().map(optimize).collect::<Result<Vec<_>>>()?;
    let count_bytes = |stages: &[Optimized]| stages.iter().map(|stage| 4 * stage.words.len()).sum();
    let separate_size = count_bytes(&stages);
    optimizer
        .optimize_interfaces(&mut stages)
        .map_err(|error| anyhow!("{}: {}", inputs[error.module_index].name, error.cause))?;
    let change = batch::format_size_change(separate_size, count_bytes(&stages));
    console::report(format_args!("{} stages, optimized separately and then together: {change}", stages.len()));
    Ok(stages)
}
