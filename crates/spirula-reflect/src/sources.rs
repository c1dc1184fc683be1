//! The source text and the compiler's command line that a module embeds as debug information.

use rustc_hash::FxHashMap;
use spirula_grammar::{Op, ShaderDebug};
use spirula_ir::views::ExtInst;
use spirula_ir::{Id, Module};

/// A source file that a module names.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SourceFile {
    /// The `OpString` that names it, or [`Id::NONE`].
    pub name_id: Id,
    /// The name, as the compiler recorded it. It may be empty, absolute or contain `..`.
    pub name: String,
    /// The text; empty if the module does not embed it.
    pub text: String,
}

/// The files that `OpSource` and `DebugSource` name, in order. Where a file has two texts, the later one counts.
pub fn collect_source_files(module: &Module) -> Vec<SourceFile> {
    const SOURCE_FILE: usize = 2;
    const SOURCE_TEXT: usize = 3;
    let (mut files, mut indices, mut current) = (Vec::<SourceFile>::new(), FxHashMap::default(), None);
    for &id in module.sources.iter().chain(&module.globals) {
        let get_argument = |index| ExtInst::new(module, id).argument(index);
        let (name_id, text) = match (module.op(id), module.debug_inst(id)) {
            (Op::Source, _) => (Some(module.arg(id, SOURCE_FILE)), module.string(id, SOURCE_TEXT).0),
            (Op::SourceContinued, _) => (None, module.string(id, 0).0),
            (_, Some(ShaderDebug::DebugSource)) => (Some(get_argument(0)), module.string(get_argument(1), 0).0),
            (_, Some(ShaderDebug::DebugSourceContinued)) => (None, module.string(get_argument(0), 0).0),
            _ => continue,
        };
        if let Some(name_id) = name_id {
            let index = *indices.entry(name_id).or_insert_with(|| {
                files.push(SourceFile { name_id, name: module.string(name_id, 0).0.into(), text: String::new() });
                files.len() - 1
            });
            if !text.is_empty() {
                files[index].text.clear();
            }
            current = Some(index);
        }
        if let Some(index) = current {
            files[index].text.push_str(&text);
        }
    }
    files.retain(|file| !file.name.is_empty() || !file.text.is_empty());
    files
}

/// The compiler and arguments of each `DebugEntryPoint` or, if there is none, the text of each `OpModuleProcessed`.
pub fn collect_compiler_commands(module: &Module) -> Vec<String> {
    let entry_points = module.globals.iter().filter(|&&id| module.debug_inst(id) == Some(ShaderDebug::DebugEntryPoint));
    let format_command = |&id: &Id| {
        let [compiler, arguments] = [2, 3].map(|index| module.string(ExtInst::new(module, id).argument(index), 0).0);
        format!("{compiler} {}", arguments.trim())
    };
    let commands: Vec<String> = entry_points.map(format_command).collect();
    if commands.is_empty() {
        module.processes.iter().map(|&id| module.string(id, 0).0.into()).collect()
    } else {
        commands
    }
}
