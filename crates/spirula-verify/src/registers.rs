//! Sets apart resources of different kinds that share a binding.
//!
//! HLSL numbers its `t`, `u` and `b` registers each from zero, and front ends may leave them so. No descriptor can
//! serve them all, so in such a module each kind moves to a set of its own: alike in both modules and in the host
//! report.

use spirula_grammar::{Decoration, Op};
use spirula_ir::{Id, Module};
use spirula_reflect::{Descriptor, DescriptorType, HostReport};
use std::collections::HashMap;

/// The distance between the sets of two kinds.
pub const SETS: u32 = 1000;

/// The set that a descriptor moves to. Images and samplers stay together, since they may form one descriptor.
fn get_separate_set(descriptor: &Descriptor) -> u32 {
    let family = match descriptor.kind {
        DescriptorType::UniformBuffer => 1,
        DescriptorType::StorageBuffer => 2,
        DescriptorType::StorageImage | DescriptorType::StorageTexelBuffer => 3,
        _ => 0,
    };
    descriptor.set.wrapping_add(family * SETS)
}

fn descriptors(module: &Module) -> Vec<(Id, Descriptor)> {
    let variables = module.globals.iter().filter(|&&id| module.op(id) == Op::Variable);
    variables.filter_map(|&id| Some((id, Descriptor::of(module, id)?))).collect()
}

pub fn separate_register_classes(modules: &mut [Module; 2], host: &mut HostReport) {
    let clashes = |module: &Module| {
        let mut sets = HashMap::new();
        descriptors(module).iter().any(|(_, found)| {
            *sets.entry((found.set, found.binding)).or_insert(get_separate_set(found)) != get_separate_set(found)
        })
    };
    if !modules.iter().any(clashes) {
        return;
    }
    for module in modules {
        for (id, descriptor) in descriptors(module) {
            module.undecorate(id, Decoration::DescriptorSet);
            module.decorate(id, Decoration::DescriptorSet, &[get_separate_set(&descriptor)]);
        }
    }
    for descriptor in host.changes.iter_mut().flat_map(|change| [&mut change.before, &mut change.after]) {
        descriptor.set = get_separate_set(descriptor);
    }
}
