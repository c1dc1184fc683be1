//! Keeps each entry point's workgroup size. A `WorkgroupSize` constant overrides that of every entry point in its
//! module, so it must not come to stand beside those of another.

use spirula_grammar::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op};
use spirula_ir::{Id, Module};

use super::LinkError;

/// For each axis, the value or default, and the specialization id. `None` if an operation computes it.
type Size = Vec<Option<(u32, Option<u32>)>>;

/// Unless the modules agree, turns their fixed sizes into execution modes.
pub(super) fn separate(modules: &mut [Module]) -> Result<(), LinkError> {
    let sizes: Vec<Option<(Id, Size)>> = modules.iter().map(size).collect();
    let has_entry_points: Vec<bool> = modules.iter().map(|module| !entry_points(module).is_empty()).collect();
    let is_concerned = |&index: &usize| sizes[index].is_some() || has_entry_points[index];
    let concerned: Vec<usize> = (0..modules.len()).filter(is_concerned).collect();
    let size_of = |index: usize| sizes[index].as_ref().map(|found| &found.1);
    let agree = |a, b| a == b || size_of(a) == size_of(b) && size_of(a).is_none_or(|size| !size.contains(&None));
    if concerned.iter().all(|&index| agree(index, concerned[0])) {
        return Ok(());
    }
    for &index in &concerned {
        let Some((constant, size)) = &sizes[index] else { continue };
        let fixed = size.iter().map(|axis| axis.filter(|axis| axis.1.is_none()).map(|axis| axis.0));
        match fixed.collect::<Option<Vec<u32>>>() {
            Some(fixed) => modules[index] = with_modes(modules[index].clone(), *constant, &fixed)?,
            None if concerned.iter().all(|&other| agree(index, other) || !has_entry_points[other]) => {}
            None => return Err(LinkError::WorkgroupSize(index + 1)),
        }
    }
    Ok(())
}

fn size(module: &Module) -> Option<(Id, Size)> {
    let is_size = |&&id: &&Id| {
        (module.is_const(id) || module.is_spec_const(id))
            && module.decoration_value(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize.0)
    };
    let &constant = module.globals.iter().find(is_size)?;
    let axis = |index| {
        let part = module.arg(constant, index);
        let is_plain = matches!(module.op(part), Op::Constant | Op::SpecConstant);
        is_plain.then(|| (module.word(part, 0), module.decoration_value(part, Decoration::SpecId)))
    };
    Some((constant, (0..3).map(axis).collect()))
}

/// The functions of the entry points that run in workgroups, once each.
fn entry_points(module: &Module) -> Vec<Id> {
    use ExecutionModel as M;
    let has_groups =
        |model| matches!(model, M::GLCompute | M::Kernel | M::TaskNV | M::MeshNV | M::TaskEXT | M::MeshEXT);
    let mut functions: Vec<Id> =
        module.entries().filter(|entry| has_groups(entry.model)).map(|entry| entry.function).collect();
    functions.sort_unstable();
    functions.dedup();
    functions
}

fn with_modes(mut module: Module, constant: Id, size: &[u32]) -> Result<Module, LinkError> {
    module.undecorate(constant, Decoration::BuiltIn);
    let mut modes = std::mem::take(&mut module.execution_modes);
    modes.retain(|&id| !matches!(module.get_declared_mode(id), ExecutionMode::LocalSize | ExecutionMode::LocalSizeId));
    for function in entry_points(&module) {
        modes.push(module.create(
            Op::ExecutionMode,
            Id::NONE,
            &[&[function.0, ExecutionMode::LocalSize.0], size].concat(),
        ));
    }
    module.execution_modes = modes;
    // Joining copies a module as it was read.
    Module::read(&module.write()?).map_err(LinkError::Join)
}
