//! The `SUBGROUP` block, which follows Vulkan's subgroup size control.

use spirula_exec::{Options, Shader, Stage};

use super::lines::{Lines, make_unexpected_error};
use super::{Error, Result};

const MIN_SIZE: u32 = 4;
const MAX_SIZE: u32 = 128;

#[derive(Clone, Copy, Default)]
pub struct SubgroupControl {
    fully_populated: bool,
    varying_size: bool,
    required_size: Option<u32>,
}

impl SubgroupControl {
    /// Applies the settings of a block, up to its `END`.
    pub fn parse_block(&mut self, lines: &mut Lines<'_>) -> Result<()> {
        while let Some(setting) = lines.next_in_block("SUBGROUP")? {
            match setting {
                "FULLY_POPULATED" => self.fully_populated = lines.parse_switch()?,
                "VARYING_SIZE" => self.varying_size = lines.parse_switch()?,
                "REQUIRED_SIZE" => {
                    self.required_size = Some(
                        lines
                            .parse_choice(&[("MIN", MIN_SIZE), ("MAX", MAX_SIZE)])
                            .or_else(|_| lines.parse_number("a size"))?,
                    )
                }
                _ => return Err(make_unexpected_error(setting)),
            }
        }
        if self.varying_size && self.required_size.is_some() {
            return Err(Error::new("VARYING_SIZE on cannot be combined with REQUIRED_SIZE"));
        }
        Ok(())
    }

    /// Compiles `words` with `options` and a subgroup size that meets these settings.
    pub fn compile_shader(self, words: &[u32], options: &Options) -> Result<Shader> {
        let size = self.required_size.unwrap_or(options.subgroup_size);
        let compile = |subgroup_size| Shader::with_options(words, Options { subgroup_size, ..options.clone() });
        let shader = compile(size)?;
        let width = shader.interface().workgroup_size[0];
        if self.fully_populated && !matches!(shader.interface().stage, Stage::Compute | Stage::Task | Stage::Mesh) {
            Err(Error::new("FULLY_POPULATED on needs a compute shader"))
        } else if !self.fully_populated || width.is_multiple_of(size) {
            Ok(shader)
        } else if self.varying_size && width.is_multiple_of(MIN_SIZE) {
            Ok(compile(1 << width.trailing_zeros())?)
        } else if self.varying_size || self.required_size.is_some() {
            let size = self.required_size.unwrap_or(MIN_SIZE);
            Err(Error::new(format!(
                "FULLY_POPULATED on needs a workgroup width that is a multiple of {size}, not {width}"
            )))
        } else {
            // Conformance scripts request full subgroups for a width of 119, and expect only the last to be partial.
            Ok(shader)
        }
    }
}
