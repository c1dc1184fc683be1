//! `--split-varyings`, `--drop-point-size` and `--flat-integer-varyings`: the inputs and outputs that WGSL allows.
//!
//! A variable that is split becomes private, so any access to it stays valid, also with a variable index. Each entry
//! point copies the new inputs into it at its start, and copies it to the new outputs before it returns. Linear in the
//! input and the output.

use rustc_hash::{FxHashMap, FxHashSet};
use spirula_grammar::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};
use spirula_ir::origin::Origins;
use spirula_ir::views::AccessChain;
use spirula_ir::{Builder, Id, Module, is_simple_access_chain};
use spirula_reflect::{HostReport, HostRequirement};

use super::features::make_refusal;
use super::variables::{self, get_built_in, get_pointee_type, list_variables};
use crate::Options;
use crate::error::{PassError, PassResult};
use crate::utils::traversal;
use crate::utils::values::MAX_NESTING;

/// The most variables that one is split into, which is far more than any device has locations.
const MAX_LEAVES: usize = 1024;

/// A new input or output, and its index path in the original variable.
struct Leaf {
    variable: Id,
    path: Vec<u32>,
}

type Decorations = Vec<(Decoration, Vec<u32>)>;

fn is_interface_variable(module: &Module, id: Id) -> bool {
    matches!(module.get_variable_storage_class(id), StorageClass::Input | StorageClass::Output)
}

fn is_built_in_block(module: &Module, ty: Id) -> bool {
    module.decorations(ty).any(|found| found.kind == Decoration::BuiltIn)
}

fn is_aggregate(module: &Module, ty: Id) -> bool {
    matches!(module.op(ty), Op::TypeStruct | Op::TypeArray | Op::TypeMatrix)
}

pub fn split_varyings(module: &mut Module, options: &Options) -> PassResult {
    let aggregates = list_variables(module, |id| {
        let ty = get_pointee_type(module, id);
        is_interface_variable(module, id)
            && is_aggregate(module, ty)
            && get_built_in(module, id).is_none()
            && !is_built_in_block(module, ty)
    });
    split_variables(module, options, &aggregates, |_, _| true)
}

pub fn drop_point_size(module: &mut Module, options: &Options, host: &mut HostReport) -> PassResult {
    // The members of each variable that the code accesses. `None` stands for the whole variable.
    let mut accesses = FxHashSet::default();
    for id in traversal::iter_instructions(module) {
        let chain = is_simple_access_chain(module.op(id)).then(|| AccessChain::new(module, id));
        let member = chain.and_then(|chain| module.const_u32(*chain.indices().first()?));
        accesses.extend(module.ids(id).filter(|&id| module.op(id) == Op::Variable).map(|id| (id, member)));
    }
    let is_accessed = |id, member| accesses.contains(&(id, None)) || accesses.contains(&(id, member));
    let outputs = list_variables(module, |id| {
        let mut decorations = module.decorations(id).chain(module.decorations(get_pointee_type(module, id)));
        module.get_variable_storage_class(id) == StorageClass::Output
            && decorations.any(|found| {
                (found.kind, found.params) == (Decoration::BuiltIn, &[BuiltIn::PointSize.0])
                    && (found.member.is_none() || is_accessed(id, found.member))
            })
    });
    if !outputs.is_empty() {
        host.require(HostRequirement::PointSizeDropped);
    }
    split_variables(module, options, &outputs, |(variable, member), built_in| {
        built_in == BuiltIn::Position || built_in != BuiltIn::PointSize && is_accessed(variable, member)
    })
}

/// Decorates the integer outputs of vertex shaders `Flat`. Vulkan requires that only of fragment inputs.
pub fn decorate_flat_integers(module: &mut Module) -> PassResult {
    let entries = module.entries().filter(|entry| entry.model == ExecutionModel::Vertex);
    for id in entries.flat_map(|entry| entry.interface).copied().collect::<Vec<Id>>() {
        let scalar = module.scalar_type(module.strip_arrays(get_pointee_type(module, id)));
        if module.get_variable_storage_class(id) == StorageClass::Output
            && module.is_decorated(id, Decoration::Location)
            && module.op(scalar) == Op::TypeInt
        {
            module.decorate(id, Decoration::Flat, &[]);
        }
    }
    Ok(())
}

/// Splits `selected`. `keeps_built_in` receives a variable with a member index, and the built-in there.
fn split_variables(
    module: &mut Module,
    options: &Options,
    selected: &[Id],
    keeps_built_in: impl Fn((Id, Option<u32>), BuiltIn) -> bool,
) -> PassResult {
    if selected.is_empty() {
        return Ok(());
    }
    super::features::check_stages(module)?;
    variables::inline_users(module, options, selected)?;
    let is_derived = Origins::new(module).compute_forward_slice(selected.iter().copied());
    let interpolates = |&id: &Id| {
        module.glsl(id).is_some_and(|inst| inst.to_string().starts_with("InterpolateAt"))
            && module.ids(id).any(|operand| is_derived[operand] && module.is_pointer(module.ty(operand)))
    };
    if let Some(id) = traversal::iter_instructions(module).find(interpolates) {
        return Err(make_refusal(module, id, "explicit interpolation"));
    }
    let (mut leaves, mut structs) = (FxHashMap::default(), FxHashSet::default());
    for &variable in selected {
        leaves.insert(variable, create_leaves(module, variable, &keeps_built_in, &mut structs)?);
    }
    for (function_index, listed) in variables::list_entry_variables(module, selected) {
        let build_copies = |builder: &mut Builder, class| {
            for &variable in &listed {
                for leaf in &leaves[&variable] {
                    if builder.module.get_variable_storage_class(variable) == class {
                        let indices: Vec<Id> =
                            leaf.path.iter().map(|&index| builder.module.constant_u32(index)).collect();
                        let mut pointers = [builder.access_chain(variable, &indices), leaf.variable];
                        pointers.rotate_left(usize::from(class == StorageClass::Input));
                        let value = builder.load(pointers[0]);
                        builder.store(pointers[1], value);
                    }
                }
            }
        };
        variables::prepend_code(module, function_index, |builder| build_copies(builder, StorageClass::Input));
        module.edit_function(function_index, |module, function| {
            for block in &mut function.blocks {
                if module.op(block.terminator) == Op::Return {
                    build_copies(&mut Builder::at(module, &mut block.body, block.terminator), StorageClass::Output);
                }
            }
        });
    }
    for ty in structs {
        let has_offsets = module.decorations(ty).any(|found| found.kind == Decoration::Offset);
        module.remove_annotations(ty, |module, annotation| {
            module.as_decorate(annotation).is_some_and(|found| !has_offsets || found.kind == Decoration::Location)
        });
    }
    variables::make_private(module, selected, |id| leaves[&id].iter().map(|leaf| leaf.variable).collect());
    Ok(())
}

/// Lists the decorations of `id` or of its `member` that apply to each scalar or vector in it.
fn list_decorations(module: &Module, id: Id, member: Option<u32>) -> Decorations {
    use Decoration as D;
    const INHERITED: [Decoration; 10] = [
        D::BuiltIn,
        D::Location,
        D::Component,
        D::Index,
        D::Flat,
        D::NoPerspective,
        D::Centroid,
        D::Sample,
        D::Invariant,
        D::RelaxedPrecision,
    ];
    let decorations = module.decorations(id).filter(|found| found.member == member && INHERITED.contains(&found.kind));
    decorations.map(|found| (found.kind, found.params.to_vec())).collect()
}

/// Declares a variable for each built-in, scalar and vector in `variable`, and adds its struct types to `structs`.
fn create_leaves(
    module: &mut Module,
    variable: Id,
    keeps_built_in: impl Fn((Id, Option<u32>), BuiltIn) -> bool,
    structs: &mut FxHashSet<Id>,
) -> PassResult<Vec<Leaf>> {
    if module.decorations(variable).any(|found| matches!(found.kind, Decoration::PerVertexKHR | Decoration::XfbBuffer))
    {
        return Err(make_refusal(module, variable, "per-vertex inputs or transform feedback"));
    }
    let (class, name) =
        (module.get_variable_storage_class(variable), module.name(variable).unwrap_or_default().into_owned());
    let mut worklist = vec![(Vec::new(), get_pointee_type(module, variable), list_decorations(module, variable, None))];
    let (mut leaves, mut location, mut node_count) = (Vec::new(), 0, 0);
    while let Some((path, ty, mut decorations)) = worklist.pop() {
        if let Some((_, value)) = decorations.extract_if(.., |found| found.0 == Decoration::Location).last() {
            location = value[0];
        }
        let built_in = decorations.iter().find(|found| found.0 == Decoration::BuiltIn).map(|found| BuiltIn(found.1[0]));
        if built_in.is_none() && is_aggregate(module, ty) {
            let count = module.element_count(ty).unwrap_or(u32::MAX);
            node_count += count as usize;
            if node_count > MAX_LEAVES || path.len() >= MAX_NESTING {
                let message = format!("has an unknown number of elements, or more than {MAX_LEAVES}");
                return Err(PassError::at(module, variable, message));
            }
            structs.extend((module.op(ty) == Op::TypeStruct).then_some(ty));
            worklist.extend((0..count).rev().map(|index| {
                let inherited = [decorations.clone(), list_decorations(module, ty, Some(index))].concat();
                ([path.as_slice(), &[index]].concat(), module.element_type(ty, index), inherited)
            }));
        } else if built_in.is_none_or(|built_in| keeps_built_in((variable, path.first().copied()), built_in)) {
            let leaf = variables::add_variable(module, class, ty);
            decorations.iter().for_each(|(kind, params)| module.decorate(leaf, *kind, params));
            if built_in.is_none() {
                module.decorate(leaf, Decoration::Location, &[location]);
                location = location
                    .saturating_add(module.lanes(ty).saturating_mul(module.get_component_width(ty)).div_ceil(128));
            }
            if !name.is_empty() {
                module.set_name(leaf, &path.iter().fold(name.clone(), |name, index| format!("{name}_{index}")));
            }
            leaves.push(Leaf { variable: leaf, path });
        }
    }
    Ok(leaves)
}
