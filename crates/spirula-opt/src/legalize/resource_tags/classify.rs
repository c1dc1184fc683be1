//! Finds the results that hold tags, and the candidates that flow into them.

use spirula_grammar::Op;
use spirula_ir::{Function, Id, Module, is_simple_access_chain};

use super::{Candidate, MAX_INDICES, Representation, TagLowering};
use crate::legalize::heaps;

impl TagLowering<'_> {
    /// Finds the results that will hold tags, and chooses the tag type.
    pub(super) fn classify_results(&mut self, module: &mut Module, function: &Function) {
        for id in function.insts().filter(|&id| self.resources.is_resource(module.ty(id))) {
            let is_local_pointer = self.resources.points_to_local_resource(module, id);
            let representation = match (module.op(id), self.get_representation(module.get_source_operand(id))) {
                (Op::Variable, _) if is_local_pointer => Representation::LocalPointer(id),
                (op, Some(representation @ Representation::LocalPointer(_)))
                    if is_local_pointer && (is_simple_access_chain(op) || op == Op::CopyObject) =>
                {
                    representation
                }
                (Op::Phi | Op::Select | Op::CompositeConstruct | Op::CompositeInsert, _)
                | (Op::Load, Some(Representation::LocalPointer(_)))
                | (Op::CompositeExtract | Op::CopyObject | Op::CopyLogical, Some(Representation::Tags)) => {
                    Representation::Tags
                }
                _ => continue,
            };
            self.representations.insert(id, (representation, module.ty(id)));
        }
        let consumers = function.insts().filter(|&id| self.takes_tags(module, id));
        let encoded = consumers.flat_map(|id| module.ids(id)).filter(|&id| self.needs_encoding(module, id));
        let indices =
            encoded.map(|id| self.describe_candidate(module, id).iter_variable_indices().count()).max().unwrap_or(0);
        let uint = module.type_int(32, false);
        self.tag_type = module.type_vector(uint, 1 + indices.min(MAX_INDICES) as u32);
    }

    /// Whether an instruction takes tags for its resource operands.
    pub(super) fn takes_tags(&self, module: &Module, id: Id) -> bool {
        let from = self.get_representation(module.get_source_operand(id));
        match module.op(id) {
            op if op == Op::Store || is_simple_access_chain(op) => {
                matches!(from, Some(Representation::LocalPointer(_)))
            }
            Op::CompositeExtract => from.is_some(),
            _ => self.representations.contains_key(&id),
        }
    }

    pub(super) fn needs_encoding(&self, module: &Module, operand: Id) -> bool {
        !self.representations.contains_key(&operand) && self.resources.is_resource(module.ty(operand))
    }

    pub(super) fn describe_candidate(&self, module: &Module, value: Id) -> Candidate {
        let mut pair = value;
        while module.op(pair) == Op::CopyObject {
            pair = module.unary_operand(pair);
        }
        let parts = if module.op(pair) == Op::SampledImage { module.args(pair) } else { &[value] };
        let access_paths = parts
            .iter()
            .map(|&part| heaps::include_heap_indices(module, self.origins.get_access_path(module, part)))
            .collect();
        Candidate { ty: module.ty(value), access_paths, is_non_uniform: self.non_uniform[value] }
    }
}
