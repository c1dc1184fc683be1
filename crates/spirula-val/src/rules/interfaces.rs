//! The variables that an entry point lists, and those that it uses.

use super::calls::Visit;
use crate::context::state::Entry;
use crate::prelude::*;
use spirula_ir::Reachability;
use {Capability as C, Decoration as D, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::Interfaces;

/// For one global variable, the entry points of the current batch that use it, and those that list it.
#[derive(Clone, Copy, Default)]
struct Usage {
    used: u64,
    listed: u64,
}

impl Validator<'_> {
    pub fn check_interfaces(&self) {
        let mut usage = vec![Usage::default(); self.globals.len()];
        let (function_count, mut touched) = (self.functions.len(), Vec::new());
        let get_index = |entry: &Entry| entry.index.filter(|&index| index < function_count);
        let is_checked = |&global: &u32| {
            let storage = self.type_of(self.globals[global as usize].0).storage;
            self.since(4) || matches!(storage, S::Input | S::Output | S::PushConstant)
        };
        let mut graph = Reachability::new(function_count, self.globals.len(), self.entries.len(), |index| {
            let variables = self.functions[index].uses.iter().copied().filter(is_checked);
            self.functions[index].calls.iter().copied().chain(variables.map(|global| function_count as u32 + global))
        });
        let mut visits = vec![Visit::NotStarted; function_count];
        for batch in self.entries.chunks(Reachability::BATCH_SIZE) {
            for (entry, bit) in batch.iter().zip(0..) {
                self.report(entry.id, self.listed_variables(entry, 1 << bit, &mut usage, &mut touched));
                if let Some(recursive) = get_index(entry).and_then(|index| self.find_cycle(index, &mut visits)) {
                    self.report(entry.id, self.recursion(self.functions[recursive].id));
                }
            }
            for (global, entry_mask) in graph.find_leaves(batch.iter().map(get_index)) {
                usage[global].used = entry_mask;
                touched.push(global as u32);
            }
            let mut push_constants = 0;
            for global in touched.drain(..).map(|global| global as usize) {
                let (Usage { used, listed }, variable) = (std::mem::take(&mut usage[global]), self.globals[global].0);
                let blame = |bits: u64| batch.get(bits.trailing_zeros() as usize).map_or(0, |entry| entry.id);
                let storage = self.type_of(variable).storage;
                self.report(blame(used & !listed), self.listed_if_used(variable, storage, used & !listed));
                if storage == S::PushConstant && self.vulkan && !self.has(C::PushConstantBanksNV) {
                    self.report(blame(push_constants & used), one_push_constant(push_constants & used));
                    push_constants |= used;
                }
            }
        }
        self.check_resource_bindings();
    }

    fn recursion(&self, function: u32) -> Check {
        ensure!(
            !self.vulkan,
            vuid = "StandaloneSpirv-None-04634",
            category = Binary,
            "the entry point reaches {}, which is recursive",
            IdOperand(function)
        );
        Ok(())
    }

    fn listed_if_used(&self, variable: u32, storage: S, missing: u64) -> Check {
        let belongs = self.since(4) || matches!(storage, S::Input | S::Output);
        ensure!(missing == 0 || !belongs, "the entry point uses {}, so it must list it", IdOperand(variable));
        Ok(())
    }

    fn check_resource_bindings(&self) {
        for &(variable, stages) in self.globals.iter().filter(|_| self.vulkan || self.options.env.is_opengl()) {
            self.report(variable, self.resource_binding(variable, stages != 0));
        }
    }

    fn resource_binding(&self, variable: u32, used: bool) -> Check {
        let storage = self.type_of(variable).storage;
        let has = |kind| self.decorated(variable, kind);
        match storage {
            S::TileImageEXT if self.vulkan => {
                ensure!(has(D::Location), vuid = "StandaloneSpirv-TileImageEXT-08723", "a tile image needs a Location")
            }

            S::Uniform | S::UniformConstant | S::StorageBuffer if self.vulkan => ensure!(
                (has(D::DescriptorSet) && has(D::Binding)) || self.is_heap(variable) || self.unlegalized(),
                vuid = "StandaloneSpirv-UniformConstant-06677",
                "a resource needs DescriptorSet and Binding"
            ),
            S::Uniform | S::StorageBuffer if used => {
                let block = self.ty(self.data_type(&self.def(variable)).leaf).is_any_block();
                ensure!(!block || has(D::Binding), "in OpenGL, a buffer needs a Binding");
            }
            _ => {}
        }
        Ok(())
    }

    fn listed_variables(&self, entry: &Entry, bit: u64, usage: &mut [Usage], touched: &mut Vec<u32>) -> Check {
        let (mut variables, mut outcome) = (Vec::with_capacity(entry.interface.len()), Ok(()));
        // Every variable is recorded even after an error, or its use would be reported too.
        for &id in entry.interface {
            let slot = self.slot(id);
            let global = slot.class == Class::Global;
            let fresh = global && usage[slot.payload as usize].listed & bit == 0;
            if fresh {
                usage[slot.payload as usize].listed |= bit;
                touched.push(slot.payload);
                variables.push(self.def(id));
            }
            outcome = outcome.and_then(|()| {
                ensure!(global, "the interface {} must be a global variable", IdOperand(id));
                ensure!(fresh || !self.since(4), "from SPIR-V 1.4, {} can be listed only once", IdOperand(id));
                self.listed_variable(entry, &self.def(id))
            });
        }
        outcome?;
        self.singular_variables(entry, &variables)?;
        if self.vulkan {
            self.interface_builtins(entry)?;
            self.locations(entry, &variables)?;
        }
        Ok(())
    }

    fn listed_variable(&self, entry: &Entry, variable: &Inst) -> Check {
        let (id, storage, data) = (variable.id, S(variable.arg(0)), self.data_type(variable));
        let (input, output) = (storage == S::Input, storage == S::Output);
        ensure!(
            input || output || self.since(4),
            "before SPIR-V 1.4, only Input and Output variables are listed, not {}",
            IdOperand(id)
        );
        ensure!(
            !data.has_builtin_members || data.is_block,
            vuid = "StandaloneSpirv-Location-04919",
            "the structure of built-ins {} must be a Block",
            IdOperand(data.id)
        );
        let has = |kind| self.decorated(id, kind);
        if variable.op == Op::UntypedVariableKHR && storage == S::Workgroup && self.shader {
            ensure!(data.is_block, "in a shader, the untyped Workgroup variable {} must hold a Block", IdOperand(id));
        }
        if has(D::PerPrimitiveEXT) && self.has(C::MeshShadingEXT) {
            ensure!(
                entry.stage != stage::FRAGMENT || input,
                category = Data,
                "the per-primitive {} must be an input of a fragment shader",
                IdOperand(id)
            );
            ensure!(
                entry.stage != stage::MESH_EXT || output,
                category = Data,
                "the per-primitive {} must be an output of a mesh shader",
                IdOperand(id)
            );
        }
        ensure!(
            entry.stage != stage::MESH_EXT || !output || data.op == Op::TypeArray || self.builtin(id).is_some(),
            category = Data,
            "the mesh output {} must be an array",
            IdOperand(id)
        );
        let task_memory = entry.stage & (stage::TASK_NV | stage::MESH_NV) != 0;
        ensure!(
            task_memory
                || !(data.is_struct() && data.holds(holds::OFFSET))
                || !(input || (output && !self.has(C::TransformFeedback))),
            "the members of {} can have offsets only for transform feedback",
            IdOperand(id)
        );
        if !self.vulkan || !(input || output) {
            return Ok(());
        }
        ensure!(
            !data.holds(holds::PHYSICAL_POINTER),
            vuid = "StandaloneSpirv-Input-09557",
            "{} cannot pass a pointer between stages",
            IdOperand(id)
        );

        let fragment = entry.stage == stage::FRAGMENT;
        ensure!(
            !has(D::Index) || entry.stage >= stage::FRAGMENT,
            category = Data,
            "Index is for the outputs of fragment shaders"
        );
        if has(D::PerVertexKHR) {
            ensure!(
                fragment,
                vuid = "StandaloneSpirv-PerVertexKHR-06777",
                category = Data,
                "PerVertexKHR is for fragment shaders"
            );
            ensure!(
                data.is_array(),
                vuid = "StandaloneSpirv-Input-06778",
                "the per-vertex {} must be an array",
                IdOperand(id)
            );
        }
        if [D::Flat, D::NoPerspective, D::Sample, D::Centroid].into_iter().any(has) {
            ensure!(
                !(fragment && output),
                vuid = "StandaloneSpirv-Flat-06201",
                "the fragment output {} cannot be interpolated",
                IdOperand(id)
            );
            ensure!(
                !(entry.stage == stage::VERTEX && input),
                vuid = "StandaloneSpirv-Flat-06202",
                "the vertex input {} cannot be interpolated",
                IdOperand(id)
            );
        }
        ensure!(
            !(fragment && input && (data.is(INTS) || data.is(FLOAT.bits(64)))) || has(D::Flat),
            vuid = "StandaloneSpirv-Flat-04744",
            "the fragment input {} holds integers or doubles, so it must be Flat",
            IdOperand(id)
        );
        Ok(())
    }

    /// Checks the kinds of variable that an entry point may list only so many of.
    fn singular_variables(&self, entry: &Entry, variables: &[Inst]) -> Check {
        let stored = |storage: S| variables.iter().filter(move |variable| variable.arg(0) == storage.0);
        for storage in [S::Input, S::Output] {
            let blocks = stored(storage).filter(|variable| self.data_type(variable).has_builtin_members).count();
            ensure!(blocks <= 1, "an entry point can have only one structure of built-ins in {storage} storage");
        }
        ensure!(
            entry.stage != stage::TASK_EXT && entry.stage != stage::MESH_EXT
                || stored(S::TaskPayloadWorkgroupEXT).count() <= 1,
            "an entry point can have only one task payload"
        );
        if self.vulkan {
            let banks = self.has(C::PushConstantBanksNV);
            ensure!(
                banks || stored(S::PushConstant).count() <= 1,
                vuid = "StandaloneSpirv-OpVariable-06673",
                category = Data,
                "an entry point can list only one push-constant variable"
            );
            self.check_tile_image_locations(stored(S::TileImageEXT))?;
            for (storage, vuid) in [
                (S::IncomingRayPayloadKHR, "StandaloneSpirv-IncomingRayPayloadKHR-04700"),
                (S::HitAttributeKHR, "StandaloneSpirv-HitAttributeKHR-04702"),
                (S::IncomingCallableDataKHR, "StandaloneSpirv-IncomingCallableDataKHR-04706"),
            ] {
                ensure!(
                    stored(storage).count() <= 1,
                    vuid = "{vuid}",
                    category = Data,
                    "an entry point can list only one {storage} variable"
                );
            }
        }
        let blocks = || stored(S::Workgroup).filter(|variable| self.data_type(variable).is_block);
        let count = blocks().count();
        if count > 0 {
            self.require_capability(
                C::WorkgroupMemoryExplicitLayoutKHR,
                "a Block in Workgroup storage",
                ErrorCategory::Binary,
            )?;
            if !self.has(C::UntypedPointersKHR) {
                ensure!(
                    count == stored(S::Workgroup).count(),
                    category = Binary,
                    "if one Workgroup variable is a Block, all must be"
                );
                ensure!(
                    count == 1 || blocks().all(|variable| self.decorated(variable.id, D::Aliased)),
                    category = Binary,
                    "several Workgroup blocks must all be Aliased"
                );
            }
        }
        Ok(())
    }
}

fn one_push_constant(repeated: u64) -> Check {
    ensure!(
        repeated == 0,
        vuid = "StandaloneSpirv-OpEntryPoint-06674",
        "an entry point can use only one push-constant variable"
    );
    Ok(())
}
