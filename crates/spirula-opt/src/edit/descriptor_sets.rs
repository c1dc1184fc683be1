//! `--switch-descriptorset`: moves every binding of one descriptor set to another.

use spirula_grammar::Decoration;
use spirula_ir::Module;
use spirula_reflect::{BindingChange, Descriptor, HostReport};

use crate::error::PassResult;

pub fn switch_set(module: &mut Module, host: &mut HostReport, from: u32, to: u32) -> PassResult {
    let mut changes = Vec::new();
    for variable in module.globals.clone() {
        let found = module
            .decorations(variable)
            .find(|found| found.kind == Decoration::DescriptorSet && found.params == [from])
            .map(|found| found.inst);
        if let Some(decoration) = found {
            let before = Descriptor::of(module, variable);
            module.set_decoration_value(decoration, to);
            changes.extend(BindingChange::from_variable(module, before, variable));
        }
    }
    host.record(changes);
    Ok(())
}
