//! Compiles the GLSL and HLSL of a script with the `glslang` on `PATH`.

use anyhow::{Result, bail};
use spirula::amber::Source;
use std::io::ErrorKind;
use std::process::Command;

/// `glslang` is not on `PATH`.
#[derive(Debug, thiserror::Error)]
#[error("GLSL and HLSL need `glslang` on PATH")]
pub struct Missing;

pub fn compile(source: &Source<'_>) -> Result<Vec<u32>> {
    let directory = tempfile::tempdir()?;
    let name = &format!("shader.{}", source.stage.extension());
    std::fs::write(directory.path().join(name), source.text)?;
    let minor = source.env.spirv_version() >> 8 & 0xff;
    let vulkan = ["1.0", "1.1", "1.1", "1.1", "1.1", "1.2", "1.3"][minor.min(6) as usize];
    let mut command = Command::new("glslang");
    command.current_dir(directory.path()).args(["--quiet", "-V", "-g", name, "-o", "shader.spv"]);
    command.args(["--target-env", &format!("vulkan{vulkan}"), "--target-env", &format!("spirv1.{minor}")]);
    if source.language == "HLSL" {
        command.args(["-D", "-e", "main"]);
    }
    let output = match command.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Err(Missing.into()),
        output => output?,
    };
    if !output.status.success() {
        bail!("glslang failed:\n{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim());
    }
    Ok(bytemuck::pod_collect_to_vec(&std::fs::read(directory.path().join("shader.spv"))?))
}
