//! Replaces the selected resources by tags, and records the data flow between them.

use rustc_hash::FxHashMap;
use spirula_grammar::{Op, StorageClass};
use spirula_ir::origin::Index;
use spirula_ir::views::Select;
use spirula_ir::{Builder, Effect, Function, Id, Module};

use super::{Candidate, MAX_INDICES, Representation, TagLowering};
use crate::error::PassResult;
use crate::legalize::heaps;
use crate::utils::{traversal, values};

impl TagLowering<'_> {
    /// The type that holds tags where `ty` holds resources. Inner types are done first, on a stack.
    fn lower_type(&mut self, module: &mut Module, ty: Id) -> Id {
        let mut stack = vec![ty];
        while let Some(&top) = stack.last() {
            let op = module.op(top);
            let is_aggregate = matches!(op, Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray);
            let is_waiting =
                |&part: &Id| is_aggregate && self.resources.is_resource(part) && !self.types.contains_key(&part);
            let height = stack.len();
            stack.extend(module.ids(top).filter(is_waiting));
            if stack.len() == height {
                stack.pop();
                let parts: Vec<u32> = module.ids(top).map(|part| self.types.get(&part).unwrap_or(&part).0).collect();
                self.types.entry(top).or_insert_with(|| match op {
                    Op::TypeStruct => module.add_global(op, Id::NONE, &parts),
                    _ if is_aggregate => module.intern(op, Id::NONE, &parts),
                    _ => self.tag_type,
                });
            }
        }
        self.types[&ty]
    }

    pub(super) fn lower_instructions(&mut self, module: &mut Module, function: &mut Function) -> PassResult {
        // Candidates are read off the module before any of it changes.
        let consumers = function.insts().filter(|&id| self.takes_tags(module, id));
        let encoded = consumers.flat_map(|id| module.ids(id)).filter(|&id| self.needs_encoding(module, id));
        let fixed: FxHashMap<Id, Candidate> = encoded.map(|id| (id, self.describe_candidate(module, id))).collect();
        for id in function.insts() {
            let ty = match self.representations.get(&id) {
                Some(&(Representation::Tags, old)) => self.lower_type(module, old),
                Some(&(Representation::LocalPointer(_), old)) => {
                    let pointee = self.lower_type(module, module.pointee(old));
                    module.type_pointer(StorageClass::Function, pointee)
                }
                None => continue,
            };
            module.set_ty(id, ty);
            if module.op(id) == Op::Variable {
                module.set_words(id, &[StorageClass::Function.0]);
            }
        }
        traversal::visit_instructions(module, function, |builder, id| {
            let is_consumer = self.takes_tags(builder.module, id);
            for position in 0..builder.module.words(id).len() {
                let operand = builder.module.arg(id, position);
                let value = match self.get_representation(operand) {
                    _ if !builder.module.is_id(id, position) => continue,
                    _ if is_consumer => self.encode_operand(builder, id, operand, &fixed)?,
                    None => continue,
                    Some(_) if builder.module.effect(id) == Effect::Debug => {
                        builder.module.remove(id);
                        return Ok(());
                    }
                    Some(_) => self.decode(builder, operand, id)?,
                };
                builder.module.set_arg(id, position, value);
            }
            if is_consumer && builder.module.op(id) == Op::Select {
                let condition = values::build_select_condition(
                    builder,
                    Select::new(builder.module, id).condition(),
                    builder.module.ty(id),
                );
                builder.module.set_arg(id, Select::CONDITION, condition);
            }
            Ok(())
        })?;
        let phis =
            function.blocks.iter().flat_map(|block| &block.phis).filter(|phi| self.representations.contains_key(phi));
        for phi in phis.copied().collect::<Vec<Id>>() {
            for position in 0..module.phi_inputs(phi).len() {
                let [value, from] = module.phi_inputs(phi)[position];
                let out = &mut function[module.block_of(from)].body;
                let tag = self.encode_operand(&mut Builder::at(module, out, Id::NONE), phi, value, &fixed)?;
                module.set_phi_value(phi, position, tag);
            }
        }
        Ok(())
    }

    /// Returns the replacement of `operand` for `user`, which takes tags, and records the data flow.
    fn encode_operand(
        &mut self,
        builder: &mut Builder,
        user: Id,
        operand: Id,
        fixed: &FxHashMap<Id, Candidate>,
    ) -> PassResult<Id> {
        let module = &*builder.module;
        let receiver = match self.get_representation(module.get_source_operand(user)) {
            Some(Representation::LocalPointer(variable)) if module.op(user) == Op::Store => variable,
            _ => user,
        };
        let source = match (self.get_representation(operand), fixed.get(&operand)) {
            (Some(Representation::LocalPointer(_)), _)
                if operand != module.get_source_operand(user) || module.op(user) == Op::Phi =>
            {
                return Err(self.make_error(module, operand, user, "is itself chosen at run time"));
            }
            (Some(Representation::LocalPointer(variable)), _) => variable,
            (Some(Representation::Tags), _) => operand,
            (None, Some(candidate)) => return self.encode(builder, candidate.clone(), operand, (user, receiver), 0),
            (None, None) => return Ok(operand),
        };
        self.sources.entry(receiver).or_default().0.push(source);
        Ok(operand)
    }

    /// Builds the tag of `candidate`, or the tags of an aggregate of candidates. `value` is the original resource, and
    /// `to` is the user and the receiver of the data flow.
    fn encode(
        &mut self,
        builder: &mut Builder,
        candidate: Candidate,
        value: Id,
        to: (Id, Id),
        depth: usize,
    ) -> PassResult<Id> {
        let ((user, receiver), ty) = (to, self.lower_type(builder.module, candidate.ty));
        let module = &*builder.module;
        for root in candidate.access_paths.iter().map(|access_path| access_path.root) {
            let is_fixed = matches!(module.op(root), Op::Variable | Op::FunctionParameter)
                && !self.representations.contains_key(&root);
            let is_mutable = self.resources.points_to_local_resource(module, root);
            match module.op(root) {
                Op::Undef | Op::ConstantNull => return Ok(builder.module.undef(ty)),
                _ if is_fixed && !is_mutable || heaps::get_heap_chain(module, root).is_some() => {}
                _ => {
                    return Err(self.make_error(
                        module,
                        root,
                        user,
                        "is chosen at run time, and comes from no fixed binding",
                    ));
                }
            }
        }
        if matches!(module.op(candidate.ty), Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray) {
            return values::build_composite(builder, ty, depth, |builder, position, _| {
                let (mut part, value) = (candidate.clone(), builder.extract(value, &[position]));
                part.ty = builder.module.ty(value);
                part.access_paths[0].path.push(Index::Literal(position));
                if self.resources.is_resource(part.ty) {
                    self.encode(builder, part, value, to, depth + 1)
                } else {
                    Ok(value)
                }
            });
        }
        if candidate.iter_variable_indices().count() > MAX_INDICES {
            let reason = format!("is chosen at run time, after more than {MAX_INDICES} variable indices");
            return Err(self.make_error(module, candidate.access_paths[0].root, user, &reason));
        }
        let number = *self.numbers.entry(candidate.clone()).or_insert_with(|| {
            self.candidates.push(candidate.clone());
            self.candidates.len() as u32 - 1
        });
        self.sources.entry(receiver).or_default().1.push(number);
        let mut lanes = vec![builder.module.constant_u32(number)];
        lanes.extend(candidate.iter_variable_indices().map(|index| values::convert_index_to_u32(builder, index)));
        lanes.resize(builder.module.lanes(ty) as usize, lanes[0]);
        Ok(if let [only] = lanes[..] { only } else { builder.op(Op::CompositeConstruct, ty, &lanes) })
    }
}
