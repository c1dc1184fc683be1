//! Reflection as one call.

use crate::error::Error;
use crate::optimizer::catch_panic;
use spirula_grammar::Op;
use spirula_ir::Module;
use spirula_opt::Pass;
pub use spirula_reflect::{
    Access, BindingInfo, EntryPointInfo, ImageInfo, InterfaceVariable, MemberInfo, PushConstantInfo, Reflection,
    SourceFile, SpecConstantInfo, StructInfo, TypeInfo, VulkanRequirement, WorkgroupDimension,
};
use std::ops::ControlFlow;

/// Describes the entry points, bindings, layouts and requirements of a module. The module is not validated.
///
/// ```
/// let shader = spirula::load(include_bytes!("../tests/files/answer.spvasm"), Default::default())?;
/// let reflection = spirula::reflect(&shader)?;
/// assert_eq!(reflection.entry_points[0].name, "main");
/// # Ok::<(), spirula::Error>(())
/// ```
pub fn reflect(words: &[u32]) -> Result<Reflection, Error> {
    catch_panic(|| {
        let mut module = Module::read(words)?;
        module.flatten_decoration_groups();
        Ok(Reflection::new(&module, fold_default_values(&module).as_ref().unwrap_or(&module)))
    })
}

/// A copy of the module's globals in which the specialization operations have their default values, if there are any.
fn fold_default_values(module: &Module) -> Option<Module> {
    module.globals.iter().find(|&&id| module.op(id) == Op::SpecConstantOp)?;
    let mut folded = module.clone();
    folded.retain_functions(|_, _| false);
    let passes = [Pass::FreezeSpecConstants, Pass::FoldSpecConstants];
    spirula_opt::run(&mut folded, &passes, &Default::default(), &mut |_, _| ControlFlow::Continue(()), None).ok()?;
    Some(folded)
}

/// The source files that a module names in its debug information, with the text that it embeds.
pub fn extract_source_files(words: &[u32]) -> Result<Vec<SourceFile>, Error> {
    Ok(spirula_reflect::collect_source_files(&Module::read(words)?))
}

/// The command lines or processing steps that compilers recorded in a module.
pub fn extract_compiler_commands(words: &[u32]) -> Result<Vec<String>, Error> {
    Ok(spirula_reflect::collect_compiler_commands(&Module::read(words)?))
}
