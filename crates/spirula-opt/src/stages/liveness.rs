//! `--analyze-live-input`: the locations, components and built-ins that a stage reads. Linear in the module.

use std::collections::BTreeMap;

use spirula_grammar::{BuiltIn, ExecutionModel, Op, StorageClass};
use spirula_ir::Module;

use super::accesses::{ALL_COMPONENTS, Interface, LOCATION_LIMIT, Region, get_stage};
use crate::context::LiveInputs;
use crate::error::{PassError, PassResult};

/// The built-in outputs that have no effect unless a later stage or the rasterizer reads them.
const OPTIONAL_BUILT_INS: [BuiltIn; 3] = [BuiltIn::PointSize, BuiltIn::ClipDistance, BuiltIn::CullDistance];

/// A set of components of locations, and of built-ins.
#[derive(Clone, Default)]
pub struct RegionSet {
    masks: BTreeMap<u32, u8>,
    built_ins: Vec<BuiltIn>,
}

impl RegionSet {
    pub fn insert(&mut self, region: Region) {
        match region {
            Region::BuiltIn(built_in) if self.built_ins.contains(&built_in) => {}
            Region::BuiltIn(built_in) => self.built_ins.push(built_in),
            Region::Locations(locations, mask) => {
                for location in (locations.start..locations.end.min(LOCATION_LIMIT)).filter(|_| mask != 0) {
                    *self.masks.entry(location).or_default() |= mask;
                }
            }
        }
    }

    /// Whether any of `region` is in the set, or is always live.
    pub fn overlaps(&self, region: &Region) -> bool {
        match region {
            Region::BuiltIn(built_in) => !OPTIONAL_BUILT_INS.contains(built_in) || self.built_ins.contains(built_in),
            Region::Locations(locations, mask) => {
                locations.end > LOCATION_LIMIT || self.masks.range(locations.clone()).any(|(_, live)| live & mask != 0)
            }
        }
    }

    pub fn get_mask(&self, location: u32) -> u8 {
        self.masks.get(&location).copied().unwrap_or(0)
    }

    /// Adds what every access of `interface` other than a plain store may read.
    pub fn insert_reads(&mut self, module: &Module, interface: &Interface) {
        for variable in &interface.variables {
            if variable.is_pinned {
                interface.list_regions(module, variable.cursor).into_iter().for_each(|region| self.insert(region));
            }
            for access in variable.accesses.iter().filter(|access| access.get_stored_value(module).is_none()) {
                let is_vector_load = access.is_plain_load(module) && module.op(access.cursor.ty) == Op::TypeVector;
                if let Some((location, components)) = access.cursor.get_exact_components(module)
                    && is_vector_load
                {
                    let lanes = interface.find_used_lanes(module, access.inst) & ((1 << components.len()) - 1);
                    self.insert(Region::Locations(location..location + 1, lanes << components.start));
                } else {
                    interface.list_regions(module, access.cursor).into_iter().for_each(|region| self.insert(region));
                }
            }
        }
    }
}

impl From<&LiveInputs> for RegionSet {
    fn from(live: &LiveInputs) -> Self {
        Self {
            masks: live.locations.iter().map(|&location| (location, ALL_COMPONENTS)).collect(),
            built_ins: live.built_ins.iter().copied().map(BuiltIn).collect(),
        }
    }
}

/// What `stage` reads through `inputs`. For a fragment shader, that includes what the rasterizer reads.
pub fn find_live_inputs(module: &Module, stage: ExecutionModel, inputs: &Interface) -> RegionSet {
    let mut live = RegionSet::default();
    live.insert_reads(module, inputs);
    let has_untyped_input = module.globals.iter().any(|&id| {
        module.op(id) == Op::UntypedVariableKHR && module.get_variable_storage_class(id) == StorageClass::Input
    });
    if has_untyped_input {
        live.insert(Region::Locations(0..LOCATION_LIMIT, ALL_COMPONENTS));
    }
    // A passthrough geometry shader forwards its inputs without an instruction.
    if stage == ExecutionModel::Fragment || has_untyped_input || inputs.variables.iter().any(|input| input.is_pinned) {
        OPTIONAL_BUILT_INS.into_iter().for_each(|built_in| live.insert(Region::BuiltIn(built_in)));
    }
    live
}

pub fn analyze_live_inputs(module: &Module) -> PassResult<LiveInputs> {
    use ExecutionModel as Model;
    let Some(stage @ (Model::TessellationControl | Model::TessellationEvaluation | Model::Geometry | Model::Fragment)) =
        get_stage(module)
    else {
        return Err(PassError::new("the entry points must all be of one tessellation, geometry or fragment stage"));
    };
    let live = find_live_inputs(module, stage, &Interface::new(module, stage, StorageClass::Input));
    let built_ins = OPTIONAL_BUILT_INS.iter().filter(|built_in| live.built_ins.contains(built_in));
    Ok(LiveInputs {
        locations: live.masks.keys().copied().collect(),
        built_ins: built_ins.map(|built_in| built_in.0).collect(),
    })
}
