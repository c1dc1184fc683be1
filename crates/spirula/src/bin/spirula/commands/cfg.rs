//! `spirula cfg`, which replaces `spirv-cfg`.

use super::{Command, Tool};
use crate::arguments::Argument;
use crate::io::files::{self, Input};
use anyhow::Result;
use spirula::{FlagSpec, TargetEnv};
use std::path::PathBuf;

pub const COMMAND: Command = Command {
    name: "cfg",
    tool: Some(Tool { name: "spirv-cfg", malformed_status: 252 }),
    summary: "Print a module's control-flow graph for Graphviz",
    usage: "[OPTIONS] [INPUT]\n\nFor example: spirula cfg shader.spv | dot -Tsvg -o shader.svg",
    flags: || vec![FlagSpec::with_value("-o", "FILE", "Where to write the graph [default: standard output]")],
    run,
};

fn run(arguments: Vec<Argument>) -> Result<()> {
    let (mut input, mut output) = (None, PathBuf::from("-"));
    for argument in arguments {
        match argument.name {
            "-o" => output = argument.path(),
            _ => argument.store_only_input(&mut input)?,
        }
    }
    let input = Input::read_or_stdin(input.as_deref())?;
    let graph = spirula::control_flow_graph(&input.load_module(TargetEnv::default())?);
    files::write(&output, input.locate_error(graph)?.as_bytes())
}
