//! `--descriptor-scalar-replacement`: splits arrays and structs of resources into one variable per element.
//!
//! The element at position `n`, counted through all arrays and structs, gets the binding `b + n`. Only elements that
//! are used get a variable, so the cost does not depend on an array's length. No other resource moves, so the
//! numbers are the same in every stage. An element that gets the binding of another resource is reported.

use rustc_hash::FxHashMap;
use spirula_grammar::{Decoration, Op};
use spirula_ir::origin::{AccessPath, Index, Origins, Path};
use spirula_ir::{Builder, Id, IdMap, Module};

use spirula_reflect::{BindingChange, BindingConflict, Descriptor, HostReport, get_binding};

use super::variable_index;
use crate::Options;
use crate::error::{PassError, PassResult, format_resource};
use crate::resources::bindings;
use crate::resources::bindings::is_descriptor_variable;
use crate::resources::relocate::ElementMapping;
use crate::resources::{inlining, relocate};
use crate::utils::values::MAX_NESTING;
use crate::utils::{declarations, removal, types};

/// The kinds of aggregate to split.
#[derive(Clone, Copy)]
pub struct AggregateKinds {
    pub arrays: bool,
    pub composites: bool,
}

#[derive(Clone, Copy, Default)]
struct Shape {
    /// How many bindings the type takes, if it is an array or a struct of resources. Zero for any other.
    bindings: u32,
    /// It is a struct that holds handles, or an array of such.
    is_composite: bool,
    /// Its size is not known, or it nests too deep.
    is_unsized: bool,
    depth: usize,
}

struct Scalarizer {
    kinds: AggregateKinds,
    shapes: IdMap<Shape>,
    /// For a struct of resources, how many bindings precede each member.
    offsets: FxHashMap<Id, Vec<u32>>,
    /// For each variable, those of its elements, by position.
    elements: FxHashMap<Id, std::collections::BTreeMap<u32, Id>>,
    /// For each element variable, its original descriptor and its array element in that.
    sources: FxHashMap<Id, (Option<Descriptor>, u32)>,
}

impl Scalarizer {
    fn new(module: &Module, kinds: AggregateKinds) -> Scalarizer {
        let (mut shapes, mut offsets) = (IdMap::<Shape>::default(), FxHashMap::default());
        for &ty in &module.globals {
            let holds_handles = |&part: &Id| module.is_handle(module.strip_arrays(part)) || shapes[part].is_composite;
            let (members, repeats) = match module.op(ty) {
                Op::TypeArray | Op::TypeRuntimeArray => (&module.args(ty)[..1], module.element_count(ty)),
                Op::TypeStruct if module.is_decorated(ty, Decoration::Block) => continue,
                Op::TypeStruct if module.args(ty).iter().any(holds_handles) => (module.args(ty), Some(1)),
                _ => continue,
            };
            let mut shape = Shape { is_composite: module.op(ty) == Op::TypeStruct, ..Shape::default() };
            for member in members.iter().map(|&member| shapes[member]) {
                offsets.entry(ty).or_insert_with(Vec::new).push(shape.bindings);
                shape = Shape {
                    bindings: shape.bindings.saturating_add(if member.is_unsized { 1 } else { member.bindings.max(1) }),
                    is_composite: shape.is_composite || member.is_composite,
                    depth: shape.depth.max(member.depth + 1),
                    ..shape
                };
            }
            shape.bindings = shape.bindings.saturating_mul(repeats.unwrap_or(1));
            shape.is_unsized = repeats.is_none() || shape.depth > MAX_NESTING;
            shapes[ty] = shape;
        }
        Scalarizer { kinds, shapes, offsets, elements: FxHashMap::default(), sources: FxHashMap::default() }
    }

    fn count_bindings(&self, ty: Id) -> u32 {
        if self.shapes[ty].is_unsized { 1 } else { self.shapes[ty].bindings.max(1) }
    }

    /// The variable of an element, which is declared on first use. `None` if an index is unknown or out of range.
    fn get_or_declare_element(
        &mut self,
        module: &mut Module,
        &AccessPath { root, ref path }: &AccessPath,
    ) -> Option<Id> {
        let whole = module.pointee(module.ty(root));
        let (mut ty, mut position, mut name) = (whole, 0u32, module.name(root).unwrap_or_default().into_owned());
        let is_named = !name.is_empty();
        for index in path {
            let index = index.literal().filter(|&index| Some(index) < module.element_count(ty))?;
            let part = module.element_type(ty, index);
            if module.op(ty) == Op::TypeStruct {
                position = position.checked_add(self.offsets[&ty][index as usize])?;
                name += &format!(".{}", module.member_name(ty, index).unwrap_or(index.to_string().into()));
            } else {
                position = position.checked_add(index.checked_mul(self.count_bindings(part))?)?;
                name += &format!("[{index}]");
            }
            ty = part;
        }
        let variable = *self.elements.entry(root).or_default().entry(position).or_insert_with(|| {
            let pointer = module.type_pointer(module.get_variable_storage_class(root), ty);
            let variable = module.duplicate(root);
            module.set_ty(variable, pointer);
            module.globals.push(variable);
            if is_named {
                module.set_name(variable, &name);
            }
            // A struct of resources is no descriptor, so each member counts as if it were alone at that binding.
            let before = Descriptor::of(module, root);
            let first_element = if before.is_some() { position } else { 0 };
            self.sources
                .insert(variable, (before.or_else(|| Descriptor::with_pointee(module, root, ty)), first_element));
            variable
        });
        Some(variable)
    }

    /// Declares every element of a variable.
    fn declare_all(&mut self, module: &mut Module, root: Id) {
        let mut worklist = vec![(Path::new(), module.pointee(module.ty(root)))];
        while let Some((path, ty)) = worklist.pop() {
            if !self.is_split(module, ty) {
                self.get_or_declare_element(module, &AccessPath { root, path });
                continue;
            }
            let part = |position| {
                (path.iter().copied().chain([Index::Literal(position)]).collect(), module.element_type(ty, position))
            };
            worklist.extend((0..module.element_count(ty).unwrap_or(0)).rev().map(part));
        }
    }

    /// Gives the elements of `variables` their bindings, and reports the changes and the conflicts to `host`.
    fn assign_bindings(&self, module: &mut Module, variables: &[Id], host: &mut HostReport) -> PassResult {
        // Each variable with its new binding and its original one. Variables that aliased in the input do not conflict.
        let mut occupants: Vec<(u32, u32, u32, Id)> = bindings::list_assignments(module)
            .into_iter()
            .filter(|assignment| {
                !self.elements.contains_key(&assignment.variable) && !self.sources.contains_key(&assignment.variable)
            })
            .map(|assignment| (assignment.set, assignment.binding, assignment.binding, assignment.variable))
            .collect();
        let mut changes = Vec::new();
        for &root in variables {
            let Some((set, base)) = get_binding(module, root) else { continue };
            for (&position, &variable) in &self.elements[&root] {
                let binding = base.checked_add(position).ok_or_else(|| {
                    PassError::new(format!(
                        "the binding {base} + {position} of {} exceeds 32 bits",
                        format_resource(module, root)
                    ))
                })?;
                bindings::set_binding(module, variable, binding);
                occupants.push((set, binding, base, variable));
                let (before, first_element) = self.sources[&variable];
                let change = BindingChange::from_variable(module, before, variable);
                changes.extend(change.map(|change| change.with_first_element(first_element)));
            }
        }
        host.record(changes);
        occupants.sort_unstable();
        for group in occupants.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (set, binding, base, _) = group[0];
            if group.iter().any(|occupant| occupant.2 != base) {
                let resources = group.iter().map(|occupant| module.describe(occupant.3).to_string()).collect();
                host.conflicts.push(BindingConflict::new(set, binding, resources));
            }
        }
        Ok(())
    }
}

impl ElementMapping for Scalarizer {
    fn is_split(&self, module: &Module, ty: Id) -> bool {
        let shape = self.shapes[ty];
        let is_selected = match module.op(ty) {
            Op::TypeStruct => self.kinds.composites,
            // No descriptor is an array of structs, so such an array must be split to reach its members.
            _ => self.kinds.arrays || shape.is_composite,
        };
        shape.bindings > 0 && !shape.is_unsized && is_selected
    }

    fn locate_element(&mut self, builder: &mut Builder, element: &AccessPath, user: Id) -> PassResult<AccessPath> {
        let module = &mut *builder.module;
        let root = self.get_or_declare_element(module, element).ok_or_else(|| {
            PassError::at(
                module,
                user,
                format!(
                    "indexes {} out of range, or by a value that no switch can take",
                    format_resource(module, element.root)
                ),
            )
        })?;
        Ok(AccessPath { root, path: Path::new() })
    }
}

/// Gives each element a variable and a binding. Returns whether any aggregate was split.
pub fn scalarize_descriptors(
    module: &mut Module,
    options: &Options,
    host: &mut HostReport,
    kinds: AggregateKinds,
) -> PassResult<bool> {
    let mut scalarizer = Scalarizer::new(module, kinds);
    let is_selected = |&id: &Id| {
        is_descriptor_variable(module, id)
            && get_binding(module, id).is_some()
            && scalarizer.is_split(module, module.pointee(module.ty(id)))
    };
    let variables: Vec<Id> = module.globals.iter().copied().filter(is_selected).collect();
    if variables.is_empty() {
        return Ok(false);
    }
    module.resolve_all_aliases();
    relocate::inline_aggregate_functions(module, options, &variables, &scalarizer)?;
    // A descriptor that a function returns cannot be lowered to a switch.
    let reached = Origins::new(module).compute_forward_slice(variables.iter().copied());
    inlining::inline_functions(module, options, |_, function| reached[function.id])?;
    variable_index::replace_variable_indices(module, options, &|module, array| scalarizer.is_split(module, array))?;
    let typed: Vec<(Id, Id)> = variables.iter().map(|&id| (id, module.pointee(module.ty(id)))).collect();
    let mut budget = options.max_growth;
    for &(variable, ty) in &typed {
        scalarizer.elements.entry(variable).or_default();
        if options.preserve_bindings {
            let make_growth_error = || {
                PassError::new(format!(
                    "{} has more elements than --max-growth allows",
                    format_resource(module, variable)
                ))
            };
            budget = budget.checked_sub(scalarizer.count_bindings(ty) as usize).ok_or_else(make_growth_error)?;
            scalarizer.declare_all(module, variable);
        }
    }
    relocate::rewrite_accesses(module, &typed, &mut scalarizer)?;

    scalarizer.assign_bindings(module, &variables, host)?;
    let successors =
        |id| scalarizer.elements.get(&id).map_or(vec![id], |elements| elements.values().copied().collect());
    declarations::replace_in_interfaces(module, successors);
    variables.into_iter().for_each(|variable| module.remove(variable));
    removal::drop_removed_references(module);
    declarations::finalize_globals(module);
    types::remove_unused_types(module, |_, ty| scalarizer.shapes[ty].bindings > 0);
    Ok(true)
}
