//! `spirula link`, which replaces `spirv-link`.

use super::{Command, Tool};
use crate::arguments::{Argument, TARGET_ENV};
use crate::io::files::{self, Input};
use anyhow::{Result, bail};
use spirula::{FlagSpec, LinkError, LinkOptions, TargetEnv};
use std::path::PathBuf;

pub const COMMAND: Command = Command {
    name: "link",
    tool: Some(Tool { name: "spirv-link", malformed_status: 1 }),
    summary: "Link modules into one",
    usage: "[OPTIONS] INPUT...\n\nEach imported function or variable is replaced by the export of the same name.\n\
            Nothing is written unless the result is valid.",
    flags: || {
        vec![
            FlagSpec::with_value("-o", "FILE", "Where to write the module; - is standard output [default: out.spv]"),
            FlagSpec::switch("--create-library", "Keep the exports, so that the result can be linked again"),
            FlagSpec::switch("--allow-partial-linkage", "Keep imports that nothing exports"),
            FlagSpec::switch("--allow-pointer-mismatch", "Cast pointer arguments whose pointee is not the export's"),
            FlagSpec::switch("--use-highest-version", "Accept inputs of different SPIR-V versions"),
            FlagSpec::switch("--skip-validation", "Write the result even if it is invalid"),
            FlagSpec::switch(
                "--verify-ids",
                "Check that each id of the result is defined once, even with --skip-validation",
            ),
            FlagSpec::with_optional_value("--fnvar-targets", "FILE", "Not supported"),
            FlagSpec::with_optional_value("--fnvar-architectures", "FILE", "Not supported"),
            FlagSpec::switch("--fnvar-capabilities", "Not supported"),
            TARGET_ENV,
        ]
    },
    run,
};

type Link = fn(&[&[u32]], &LinkOptions) -> Result<Vec<u32>, LinkError>;

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut inputs, mut output, mut env) = (Vec::new(), PathBuf::from("out.spv"), TargetEnv::default());
    let (mut options, mut verify, mut link) = (LinkOptions::default(), false, spirula::link as Link);
    for argument in arguments {
        match argument.name {
            "-o" => output = argument.path(),
            "--create-library" => options.create_library = true,
            "--allow-partial-linkage" => options.allow_partial_linkage = true,
            "--allow-pointer-mismatch" => options.allow_pointer_mismatch = true,
            "--use-highest-version" => options.use_highest_version = true,
            "--skip-validation" => link = spirula::link_unvalidated,
            name if name.starts_with("--fnvar-") => bail!(
                "{name}: Spirula cannot link modules as variants for several targets (SPV_INTEL_function_variants); \
                 link each target's modules on their own"
            ),
            "--verify-ids" => verify = true,
            "--target-env" => env = argument.parse()?,
            _ => inputs.push(Input::read(&argument.path())?),
        }
    }
    let modules = inputs.iter().map(|input| input.load_module(env)).collect::<Result<Vec<_>>>()?;
    let too_new = |module: &[u32]| module.get(1).is_some_and(|&version| version > env.spirv_version());
    if let Some(index) = modules.iter().position(|module| too_new(module)) {
        bail!("{}: its SPIR-V version is newer than {env} accepts", inputs[index].name);
    }
    let linked = match link(&modules.iter().map(|module| &**module).collect::<Vec<_>>(), &options) {
        Err(
            error @ (LinkError::Read(number, _)
            | LinkError::Version(number)
            | LinkError::MemoryModel(number)
            | LinkError::InvalidInput(number, _)),
        ) => {
            return inputs[number - 1].locate_error(Err(error));
        }
        linked => linked?,
    };
    if verify {
        spirula::ir::Module::read(&linked)?;
    }
    files::write_module(&output, &linked)
}
