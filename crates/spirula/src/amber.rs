//! Runs AmberScript, the test format of the Vulkan conformance suite, on the CPU executor.
//!
//! Commands take effect in order, as they are read. A shader is compiled when a pipeline first runs it.
//!
//! ```
//! let script = "#!amber\nBUFFER b DATA_TYPE int32 SIZE 3 SERIES_FROM 1 INC_BY 2\nEXPECT b IDX 4 EQ 3 5\n";
//! let outcome = spirula::amber::run(script, &Default::default(), &mut |_| Err("no compiler".into()))?;
//! assert_eq!((outcome.expectations, outcome.failures.len()), (1, 0));
//! # Ok::<(), spirula::amber::Error>(())
//! ```

use crate::{AssembleOptions, Optimizer, TargetEnv, exec};
use spirula_amber::FileKind;
use spirula_amber::Toolchain;
pub use spirula_amber::{Error, FileContents, Outcome, Source, is_vkscript};

/// Compiles a GLSL or HLSL shader, or returns the compiler's error message.
pub type Compiler<'a> = dyn FnMut(Source<'_>) -> Result<Vec<u32>, String> + 'a;

/// Reads the file at a path that a script names, and decodes it to RGBA bytes if the flag says that it is a PNG.
pub type FileReader<'a> = dyn FnMut(&str, bool) -> Result<FileContents, String> + 'a;

/// Spirula's assembler, validator and optimizer, with the caller's compiler.
struct SpirulaToolchain<'a, 'c, 'r>(&'a mut Compiler<'c>, &'a mut FileReader<'r>);

impl Toolchain for SpirulaToolchain<'_, '_, '_> {
    fn read_file(&mut self, path: &str, kind: FileKind) -> Result<FileContents, String> {
        let contents = (self.1)(path, kind == FileKind::Png)?;
        match kind {
            FileKind::Text => {
                Ok((crate::decode_text(&contents.0).map_err(|error| format!("{path}: {error}"))?.into_owned(), None))
            }
            _ => Ok(contents),
        }
    }

    fn compile(&mut self, source: Source<'_>) -> Result<Vec<u32>, String> {
        (self.0)(source)
    }

    fn assemble(&mut self, text: &str, env: Option<TargetEnv>, default_env: TargetEnv) -> Result<Vec<u32>, String> {
        let target_env = env.or_else(|| crate::text_version(text.as_bytes())).unwrap_or(default_env);
        crate::assemble(text, &AssembleOptions { target_env, ..Default::default() }).map_err(|error| error.to_string())
    }

    fn validate(&mut self, words: &[u32]) -> Result<(), String> {
        crate::validate(words, &exec::rules()).map(drop).map_err(|error| error.to_string())
    }

    fn optimize(&mut self, words: &[u32], flags: &[String]) -> Result<Vec<u32>, String> {
        Optimizer::from_flags(flags).and_then(|optimizer| optimizer.run(words)).map_err(|error| error.to_string())
    }
}

/// Runs the script `text`. `options` are the defaults of its shaders, and `compiler` compiles those in GLSL or HLSL.
pub fn run(text: &str, options: &exec::Options, compiler: &mut Compiler<'_>) -> Result<Outcome, Error> {
    run_with_files(text, options, compiler, &mut |path, _| Err(format!("reading {path:?} needs `run_with_files`")))
}

/// As [`run`], for a script with `FILE` data or shaders, which `reader` supplies.
pub fn run_with_files(
    text: &str,
    options: &exec::Options,
    compiler: &mut Compiler<'_>,
    reader: &mut FileReader<'_>,
) -> Result<Outcome, Error> {
    spirula_amber::run(text, options, &mut SpirulaToolchain(compiler, reader))
}
