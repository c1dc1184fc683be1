//! `--interface-variable-scalar-replacement`: splits interface arrays and matrices into scalars and vectors.
//!
//! Each part keeps its location, so the stage still matches one that is not split. A variable stays whole if an index
//! into it is not constant, or if transform feedback captures it. The cost is linear in the input and the output.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::views::{AccessChain, Store, Variable};
use spirula_ir::{Builder, Id, Module};

use super::accesses::{Interface, InterfaceVariable, LOCATION_LIMIT, get_stage};
use crate::error::PassResult;
use crate::utils::values::build_composite;
use crate::utils::{declarations, removal, traversal};

/// The most dimensions of a variable that is split, which bounds the recursion.
const MAX_DIMENSIONS: usize = 8;

/// What a pointer into a split variable addresses.
#[derive(Clone)]
struct Part {
    variable: Id,
    /// The index of the vertex, if the variable is arrayed and a chain has selected one.
    vertex: Option<Id>,
    needs_vertex: bool,
    /// The type of the part, and its first location relative to the variable.
    ty: Id,
    offset: u32,
    /// The indices within a vector.
    lanes: Vec<Id>,
}

struct Splitter<'a> {
    interface: &'a Interface,
    /// The new variables, by the old one and the relative location.
    leaves: FxHashMap<(Id, u32), Id>,
}

pub fn scalarize_interface(module: &mut Module) -> PassResult {
    let Some(stage) = get_stage(module) else { return Ok(()) };
    for class in [StorageClass::Input, StorageClass::Output] {
        let interface = Interface::new(module, stage, class);
        let mut splitter = Splitter { interface: &interface, leaves: FxHashMap::default() };
        let (mut parts, mut successors) = (FxHashMap::default(), FxHashMap::default());
        for variable in &interface.variables {
            if let Some(pointers) = splitter.trace_parts(module, variable) {
                parts.extend(pointers);
                successors.insert(variable.id, splitter.create_leaves(module, variable));
            }
        }
        traversal::try_edit_functions(module, |module, function| {
            traversal::visit_instructions(module, function, |builder, id| splitter.rewrite_use(builder, id, &parts))?;
            function.insts().filter(|id| parts.contains_key(id)).for_each(|chain| module.remove(chain));
            Ok(())
        })?;
        declarations::replace_in_interfaces(module, |id| successors.get(&id).cloned().unwrap_or_else(|| vec![id]));
        successors.keys().for_each(|&id| module.remove(id));
        traversal::try_edit_functions(module, |module, function| {
            removal::purge_removed_instructions(module, function);
            Ok(())
        })?;
        removal::drop_removed_references(module);
        declarations::finalize_globals(module);
    }
    Ok(())
}

fn is_split_type(module: &Module, ty: Id) -> bool {
    matches!(module.op(ty), Op::TypeArray | Op::TypeMatrix)
}

/// Iterates over `ty` and its element types, down to the first that is not split.
fn iter_levels(module: &Module, ty: Id) -> impl Iterator<Item = Id> {
    std::iter::successors(Some(ty), |&ty| is_split_type(module, ty).then(|| module.element_type(ty, 0)))
}

impl Splitter<'_> {
    /// The part that each pointer into `variable` addresses, if the variable can be split.
    fn trace_parts(&self, module: &Module, variable: &InterfaceVariable) -> Option<FxHashMap<Id, Part>> {
        let (id, ty) = (variable.id, variable.cursor.ty);
        let levels: Vec<Id> = iter_levels(module, ty).take(MAX_DIMENSIONS + 1).collect();
        let is_candidate = levels.len() > 1
            && matches!(module.op(levels[levels.len() - 1]), Op::TypeInt | Op::TypeFloat | Op::TypeVector)
            && variable.cursor.location?.saturating_add(self.interface.get_location_count(ty)) <= LOCATION_LIMIT
            && module.element_count(module.pointee(module.ty(id))).is_some_and(|count| count <= LOCATION_LIMIT)
            && !variable.is_pinned
            && Variable::new(module, id).initializer().is_none();
        let needs_vertex = variable.cursor.is_arrayed;
        let root = Part { variable: id, vertex: None, needs_vertex, ty, offset: 0, lanes: Vec::new() };
        let mut parts = FxHashMap::from_iter([(id, is_candidate.then_some(root)?)]);
        for &chain in &variable.chains {
            let view = AccessChain::new(module, chain);
            let step = |part: Part, &index: &Id| self.step_into(module, part, index);
            parts.insert(chain, view.indices().iter().try_fold(parts.get(&view.base())?.clone(), step)?);
        }
        let is_supported = |access: &super::accesses::Access| {
            access.is_plain_load(module)
                || access.get_stored_value(module).is_some()
                || module.glsl(access.inst).is_some()
                    && !access.cursor.is_arrayed
                    && !is_split_type(module, access.cursor.ty)
        };
        variable.accesses.iter().all(is_supported).then_some(parts)
    }

    fn step_into(&self, module: &Module, mut part: Part, index: Id) -> Option<Part> {
        if std::mem::take(&mut part.needs_vertex) {
            part.vertex = Some(index);
        } else if is_split_type(module, part.ty) {
            let index = module.const_u32(index).filter(|&index| Some(index) < module.element_count(part.ty))?;
            part.ty = module.element_type(part.ty, 0);
            part.offset += index * self.interface.get_location_count(part.ty);
        } else {
            part.lanes.push(index);
        }
        Some(part)
    }

    fn create_leaves(&mut self, module: &mut Module, variable: &InterfaceVariable) -> Vec<Id> {
        let mut ty = iter_levels(module, variable.cursor.ty).last().unwrap_or(variable.cursor.ty);
        let stride = self.interface.get_location_count(ty) as usize;
        if variable.cursor.is_arrayed {
            let length = module.get_array_length(module.pointee(module.ty(variable.id)));
            ty = module.intern(Op::TypeArray, Id::NONE, &[ty.0, length.0]);
        }
        let class = module.get_variable_storage_class(variable.id);
        let pointer_type = module.type_pointer(class, ty);
        let name = module.name(variable.id).map(|name| name.into_owned());
        let offsets = (0..self.interface.get_location_count(variable.cursor.ty)).step_by(stride);
        let create_leaf = |(index, offset): (usize, u32)| {
            let leaf = module.add_global(Op::Variable, pointer_type, &[class.0]);
            module.copy_decorations(variable.id, leaf);
            module.decorate(leaf, Decoration::Location, &[variable.cursor.location.unwrap_or(0) + offset]);
            name.iter().for_each(|name| module.set_name(leaf, &format!("{name}{index}")));
            self.leaves.insert((variable.id, offset), leaf);
            leaf
        };
        offsets.enumerate().map(create_leaf).collect()
    }

    fn rewrite_use(&self, builder: &mut Builder, id: Id, parts: &FxHashMap<Id, Part>) -> PassResult {
        let pointer = builder.module.ids(id).find_map(|operand| Some((operand, parts.get(&operand)?)));
        let Some((pointer, part)) = pointer else { return Ok(()) };
        let ty = builder.module.pointee(builder.module.ty(pointer));
        match builder.module.op(id) {
            Op::Load => {
                let value = self.build_load(builder, part, ty, id)?;
                builder.module.replace_with_alias(id, value);
            }
            Op::Store => {
                self.build_store(builder, part, Store::new(builder.module, id).value());
                builder.module.remove(id);
            }
            _ if builder.module.glsl(id).is_some() => {
                let leaf = self.build_pointer(builder, part);
                builder.module.map_ids(id, |_, operand| if operand == pointer { leaf } else { operand });
            }
            _ => {}
        }
        Ok(())
    }

    fn build_pointer(&self, builder: &mut Builder, part: &Part) -> Id {
        let indices: Vec<Id> =
            part.vertex.iter().chain(&part.lanes).map(|&index| builder.module.resolve(index)).collect();
        builder.access_chain(self.leaves[&(part.variable, part.offset)], &indices)
    }

    fn get_element(&self, module: &mut Module, part: &Part, index: u32) -> Part {
        let index = module.constant_u32(index);
        self.step_into(module, part.clone(), index).expect("the index is below the element count")
    }

    fn build_load(&self, builder: &mut Builder, part: &Part, ty: Id, original: Id) -> PassResult<Id> {
        if !is_split_type(builder.module, ty) {
            let pointer = self.build_pointer(builder, part);
            let value = builder.load(pointer);
            builder.module.copy_decorations(original, value);
            return Ok(value);
        }
        build_composite(builder, ty, 0, |builder, index, element_type| {
            let element = self.get_element(builder.module, part, index);
            self.build_load(builder, &element, element_type, original)
        })
    }

    fn build_store(&self, builder: &mut Builder, part: &Part, value: Id) {
        let ty = builder.module.ty(value);
        if !is_split_type(builder.module, ty) {
            let pointer = self.build_pointer(builder, part);
            builder.store(pointer, value);
            return;
        }
        for index in 0..builder.module.element_count(ty).unwrap_or(0) {
            let (element, element_value) =
                (self.get_element(builder.module, part, index), builder.extract(value, &[index]));
            self.build_store(builder, &element, element_value);
        }
    }
}
