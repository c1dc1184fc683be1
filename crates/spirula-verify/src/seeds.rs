//! Inputs that the user supplies, from which the search starts.

use std::collections::BTreeMap;

use super::inputs::TestInput;
use super::plan::{Plan, Role};
use super::registers::SETS;

/// One input of the first module. What it leaves out is generated.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SeedInput {
    /// The bytes of buffers, by set and binding.
    pub buffers: BTreeMap<(u32, u32), Vec<u8>>,
    /// The bytes of the push constants.
    pub push_constants: Option<Vec<u8>>,
    /// The workgroups of a compute shader.
    pub groups: Option<[u32; 3]>,
}

impl SeedInput {
    /// Replaces the parts of `case` that this input has. `plan` must have been made for this input.
    pub(crate) fn apply(&self, plan: &Plan, case: &mut TestInput) {
        let buffers = plan.bindings[0].iter().flat_map(|(&(set, binding), bound)| {
            bound.stores.iter().filter_map(move |&store| Some((store, self.buffers.get(&(set % SETS, binding))?)))
        });
        let push_constants = plan.stores.iter().position(|store| matches!(store.role, Role::PushConstants(..)));
        for (store, bytes) in buffers.chain(push_constants.zip(self.push_constants.as_ref())) {
            std::rc::Rc::make_mut(&mut case.data[store]).iter_mut().zip(bytes).for_each(|(to, from)| *to = *from);
        }
        case.groups = self.groups.unwrap_or(case.groups);
    }
}
