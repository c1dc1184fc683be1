//! What an optimized module must keep although running it with one invocation per workgroup cannot show it.

use spirula_grammar::{ImageOperands, MemoryAccess, Op, Scope};
use spirula_ir::{Id, Module, Uniformity};

/// Checks that `after` has no descriptor access outside its waterfall loop, unless `before` has one too.
pub fn check_uniform_descriptors(before: &[u32], after: &[u32]) -> Result<(), String> {
    match find_divergent_access(after) {
        Some(access) if find_divergent_access(before).is_none() => {
            Err(format!("{access} has a divergent descriptor index, and is not NonUniform"))
        }
        _ => Ok(()),
    }
}

/// Describes a load whose descriptor index is divergent where no subgroup operation can have made it uniform: outside
/// divergent control flow, or after the loop that computes it. The generator marks all other such indices `NonUniform`.
fn find_divergent_access(words: &[u32]) -> Option<String> {
    let mut module = Module::read(words).expect("a valid module");
    (0..module.functions.len()).find_map(|function_index| {
        module.edit_function(function_index, |module, function| {
            let cfg = module.normalize(function);
            module.resolve_aliases(function);
            let uniformity = Uniformity::new(module, function, &cfg, Scope::Subgroup);
            let is_divergent = |&load: &Id| {
                let Some(block) = uniformity.get_block(load) else { return false };
                let is_violated = |&index: &Id| {
                    !module.is_pointer(module.ty(index))
                        && uniformity.is_divergent_at(index, block)
                        && (!uniformity.is_control_flow_divergent(block)
                            || uniformity
                                .get_block(index)
                                .is_some_and(|from| uniformity.leaves_divergent_loop(from, block)))
                };
                module.find_uniformity_requirements(module.arg(load, 0)).iter().any(is_violated)
            };
            function.insts().filter(|&id| module.op(id) == Op::Load).find(is_divergent).map(|id| module.describe(id))
        })
    })
}

/// Checks that `after` has at least the volatile and non-private accesses that the entry points of `before` always run.
pub fn check_ordered_accesses(before: &[u32], after: &[u32]) -> Result<(), String> {
    let [before, after] = [before, after].map(|words| Module::read(words).expect("a valid module"));
    let entry_blocks = before.entries().filter_map(|entry| before.function(entry.function)?.blocks.first());
    let unconditional: Vec<Id> =
        entry_blocks.flat_map(|block| block.insts().take_while(|&id| before.op(id) != Op::FunctionCall)).collect();
    [Op::Load, Op::Store, Op::ImageFetch].into_iter().try_for_each(|op| {
        let is_counted = |module: &Module, id| module.op(id) == op && is_ordered_access(module, id);
        let expected_count = unconditional.iter().filter(|&&id| is_counted(&before, id)).count();
        let actual_count = after.insts().filter(|&id| is_counted(&after, id)).count();
        (actual_count >= expected_count).then_some(()).ok_or_else(|| {
            format!("expected at least {expected_count} volatile or non-private {op}, found {actual_count}")
        })
    })
}

fn is_ordered_access(module: &Module, id: Id) -> bool {
    match module.image_inst(id) {
        Some(image) => image.mask().intersects(ImageOperands::NonPrivateTexel | ImageOperands::VolatileTexel),
        None => MemoryAccess(module.word(id, if module.op(id) == Op::Load { 1 } else { 2 }))
            .intersects(MemoryAccess::Volatile | MemoryAccess::NonPrivatePointer),
    }
}
