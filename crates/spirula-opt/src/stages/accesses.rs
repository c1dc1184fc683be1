//! Maps each use of an `Input` or `Output` variable to the locations, components and built-ins that it covers.
//!
//! A part whose position is unknown covers everything that it might. The cost is linear in the module.

use std::ops::Range;

use spirula_grammar::{BuiltIn, Decoration, ExecutionModel, Op, StorageClass};
use spirula_ir::views::{AccessChain, Extract, Shuffle, Store};
use spirula_ir::{Id, IdMap, Module, Users};

use crate::analysis::variables::has_implicit_effect;
use crate::utils::declarations::iter_global_variables;

/// The number of locations that are tracked, far above any device's limit. Later ones count as live.
pub const LOCATION_LIMIT: u32 = 1024;
/// The mask of the four components of a location.
pub const ALL_COMPONENTS: u8 = 0xF;

/// A part of an interface.
#[derive(Clone, Debug)]
pub enum Region {
    BuiltIn(BuiltIn),
    /// The components in a mask, at each of the locations.
    Locations(Range<u32>, u8),
}

/// What a pointer into an interface variable addresses.
#[derive(Clone, Copy)]
pub struct Cursor {
    /// The type of the part, without the array of vertices.
    pub ty: Id,
    pub location: Option<u32>,
    pub component: u32,
    pub built_in: Option<BuiltIn>,
    /// The next index selects a vertex or primitive, and not a location.
    pub is_arrayed: bool,
    /// False after a variable index. The other fields then describe the composite that it indexed.
    pub is_exact: bool,
}

/// A use of a pointer by anything but an access chain, an entry point or a debug instruction.
pub struct Access {
    pub inst: Id,
    pub cursor: Cursor,
}

pub struct InterfaceVariable {
    pub id: Id,
    pub cursor: Cursor,
    /// The access chains into the variable, each after its base.
    pub chains: Vec<Id>,
    pub accesses: Vec<Access>,
    /// Transform feedback captures it, or a decoration gives it a meaning that is unknown.
    pub is_pinned: bool,
}

/// A snapshot of the inputs or the outputs of a module.
pub struct Interface {
    pub variables: Vec<InterfaceVariable>,
    pub users: Users,
    location_counts: IdMap<u32>,
}

/// The stage of all entry points, if they have the same one.
pub fn get_stage(module: &Module) -> Option<ExecutionModel> {
    let stage = module.entries().next()?.model;
    module.entries().all(|entry| entry.model == stage).then_some(stage)
}

pub fn is_mesh_stage(stage: ExecutionModel) -> bool {
    matches!(stage, ExecutionModel::MeshEXT | ExecutionModel::MeshNV)
}

impl Interface {
    pub fn new(module: &Module, stage: ExecutionModel, class: StorageClass) -> Self {
        let mut interface =
            Self { variables: Vec::new(), users: Users::new(module), location_counts: count_locations(module) };
        interface.variables =
            iter_global_variables(module, class).map(|id| interface.trace_variable(module, stage, id)).collect();
        interface
    }

    fn trace_variable(&self, module: &Module, stage: ExecutionModel, id: Id) -> InterfaceVariable {
        let ty = module.pointee(module.ty(id));
        let has_decoration = |kind| {
            [id, module.strip_arrays(ty)].iter().any(|&id| module.decorations(id).any(|found| found.kind == kind))
        };
        let is_input = module.get_variable_storage_class(id) == StorageClass::Input;
        let is_arrayed = module.op(ty) == Op::TypeArray
            && match stage {
                ExecutionModel::TessellationControl => !has_decoration(Decoration::Patch),
                ExecutionModel::TessellationEvaluation => is_input && !has_decoration(Decoration::Patch),
                ExecutionModel::Geometry => is_input,
                ExecutionModel::Fragment => has_decoration(Decoration::PerVertexKHR),
                _ => is_mesh_stage(stage) && !is_input,
            };
        let cursor = Cursor {
            ty: if is_arrayed { module.element_type(ty, 0) } else { ty },
            location: module.decoration_value(id, Decoration::Location),
            component: module.decoration_value(id, Decoration::Component).unwrap_or(0),
            built_in: module.decoration_value(id, Decoration::BuiltIn).map(BuiltIn),
            is_arrayed,
            is_exact: true,
        };
        let is_pinned = has_decoration(Decoration::Offset)
            || has_decoration(Decoration::Volatile)
            || has_implicit_effect(module, id)
            || module.is_exported(id);
        let mut variable = InterfaceVariable { id, cursor, chains: Vec::new(), accesses: Vec::new(), is_pinned };
        let mut pending = vec![(id, cursor)];
        while let Some((pointer, cursor)) = pending.pop() {
            for &inst in self.users.of(pointer) {
                if let Some(chain) = AccessChain::try_new(module, inst) {
                    let indices = chain.indices().iter().map(|&index| module.const_u32(index));
                    pending.push((inst, indices.fold(cursor, |cursor, index| self.step_into(module, cursor, index))));
                    variable.chains.push(inst);
                } else if module.op(inst) != Op::EntryPoint && module.debug_inst(inst).is_none() {
                    variable.accesses.push(Access { inst, cursor });
                }
            }
        }
        variable
    }

    pub fn get_location_count(&self, ty: Id) -> u32 {
        self.location_counts[ty]
    }

    /// The cursor of the element at `index`, which is `None` if it is not constant.
    pub fn step_into(&self, module: &Module, cursor: Cursor, index: Option<u32>) -> Cursor {
        if cursor.is_arrayed || !cursor.is_exact {
            return Cursor { is_arrayed: false, ..cursor };
        }
        let is_in_range = |&index: &u32| module.element_count(cursor.ty).is_some_and(|count| index < count);
        let Some(index) = index.filter(is_in_range) else { return Cursor { is_exact: false, ..cursor } };
        let ty = module.element_type(cursor.ty, index);
        let advance = |count: u32| cursor.location.map(|location| location.saturating_add(count));
        match module.op(cursor.ty) {
            Op::TypeStruct => self.iter_members(module, cursor).nth(index as usize).unwrap_or(cursor),
            Op::TypeVector if module.get_component_width(ty) > 32 => Cursor { is_exact: false, ..cursor },
            Op::TypeVector => Cursor { ty, component: cursor.component.saturating_add(index), ..cursor },
            _ => Cursor { ty, location: advance(index.saturating_mul(self.location_counts[ty])), ..cursor },
        }
    }

    fn iter_members(&self, module: &Module, cursor: Cursor) -> impl Iterator<Item = Cursor> {
        let mut members: Vec<Cursor> =
            module.args(cursor.ty).iter().map(|&ty| Cursor { ty, location: None, component: 0, ..cursor }).collect();
        for found in module.decorations(cursor.ty) {
            let Some(member) = found.member.and_then(|member| members.get_mut(member as usize)) else { continue };
            match (found.kind, found.params) {
                (Decoration::Location, &[location]) => member.location = Some(location),
                (Decoration::Component, &[component]) => member.component = component,
                (Decoration::BuiltIn, &[built_in]) => member.built_in = Some(BuiltIn(built_in)),
                _ => {}
            }
        }
        members.into_iter().scan(cursor.location, |next, member| {
            let location = member.location.or(*next);
            *next = location.map(|location| location.saturating_add(self.location_counts[member.ty]));
            Some(Cursor { location, ..member })
        })
    }

    /// The regions that `cursor` covers.
    pub fn list_regions(&self, module: &Module, cursor: Cursor) -> Vec<Region> {
        let get_region = |cursor: Cursor| match (cursor.built_in, cursor.location) {
            (Some(built_in), _) => Region::BuiltIn(built_in),
            (None, Some(first)) => {
                let element = module.strip_arrays(cursor.ty);
                let mask = get_component_mask(module, Cursor { ty: element, ..cursor }).unwrap_or(ALL_COMPONENTS);
                Region::Locations(first..first.saturating_add(self.location_counts[cursor.ty]), mask)
            }
            (None, None) => Region::Locations(0..u32::MAX, ALL_COMPONENTS),
        };
        match module.op(cursor.ty) {
            Op::TypeStruct => self.iter_members(module, cursor).map(get_region).collect(),
            _ => vec![get_region(cursor)],
        }
    }

    /// The mask of the lanes of the vector `value` that any instruction uses.
    pub fn find_used_lanes(&self, module: &Module, value: Id) -> u8 {
        let to_mask = |lane: u32| if lane < 4 { 1 << lane } else { 0 };
        let get_lanes = |&user: &Id| {
            if let Some(extract) = Extract::try_new(module, user) {
                return extract.path().first().map_or(ALL_COMPONENTS, |&lane| to_mask(lane));
            }
            let Some(shuffle) = Shuffle::try_new(module, user) else {
                return if module.debug_inst(user).is_some() { 0 } else { ALL_COMPONENTS };
            };
            let first_count = module.lanes(module.ty(shuffle.first()));
            shuffle.components().iter().fold(0, |mask, &lane| match lane.checked_sub(first_count) {
                None if shuffle.first() == value => mask | to_mask(lane),
                Some(lane) if shuffle.second() == value => mask | to_mask(lane),
                _ => mask,
            })
        };
        self.users.of(value).iter().map(get_lanes).fold(0, |mask, lanes| mask | lanes)
    }
}

impl Cursor {
    /// The location and the components of a scalar or vector whose position is known and whose lanes take one each.
    pub fn get_exact_components(self, module: &Module) -> Option<(u32, Range<u32>)> {
        get_component_mask(module, self).filter(|_| self.is_exact && !self.is_arrayed && self.built_in.is_none())?;
        let location = self.location.filter(|&location| location < LOCATION_LIMIT)?;
        Some((location, self.component..self.component + module.lanes(self.ty)))
    }
}

impl Access {
    /// The stored value, if this is a store without memory semantics.
    pub fn get_stored_value(&self, module: &Module) -> Option<Id> {
        let value = Store::try_new(module, self.inst)?.value();
        (module.is_plain_access(self.inst) && !module.is_pointer(module.ty(value))).then_some(value)
    }

    pub fn is_plain_load(&self, module: &Module) -> bool {
        module.op(self.inst) == Op::Load && module.is_plain_access(self.inst)
    }
}

fn get_component_mask(module: &Module, cursor: Cursor) -> Option<u8> {
    let lanes = module.lanes(cursor.ty);
    let fits = matches!(module.op(cursor.ty), Op::TypeInt | Op::TypeFloat | Op::TypeVector)
        && module.get_component_width(cursor.ty) <= 32
        && cursor.component.saturating_add(lanes) <= 4;
    fits.then(|| ((1 << lanes) - 1) << cursor.component)
}

/// The number of locations that each type takes. It is `u32::MAX` if a specialization constant determines it.
fn count_locations(module: &Module) -> IdMap<u32> {
    let mut counts = IdMap::<u32>::with_len(module.id_count());
    for &ty in &module.globals {
        counts[ty] = match module.op(ty) {
            Op::TypeStruct => module.ids(ty).fold(0, |sum: u32, member| sum.saturating_add(counts[member])),
            Op::TypeArray | Op::TypeMatrix => {
                module.element_count(ty).unwrap_or(u32::MAX).saturating_mul(counts[module.element_type(ty, 0)])
            }
            Op::TypeVector if module.get_component_width(ty) > 32 => module.lanes(ty).div_ceil(2),
            _ => 1,
        };
    }
    counts
}
