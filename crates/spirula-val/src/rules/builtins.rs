//! Vulkan's built-in variables: the type of each, and the stages that read or write it.

use crate::context::state::Entry;
use crate::prelude::*;
use {BuiltIn as B, Capability as C, Decoration as D, ExecutionMode as M, StorageClass as S};

const FAMILY: RuleFamily = RuleFamily::Builtins;

#[derive(Clone, Copy)]
enum Form {
    Plain,
    /// Possibly in an array with an element for each vertex or primitive.
    Arrayed,
    /// An array of this length, or of any if 0.
    Array(u32),
    /// An array, possibly in an array with an element for each vertex.
    ArrayedArray,
}

impl Form {
    fn is_per_stage(self) -> bool {
        matches!(self, Form::Arrayed | Form::ArrayedArray)
    }
}

#[derive(Clone, Copy)]
struct Rules {
    pattern: TypePattern,
    form: Form,
    inputs: u32,
    outputs: u32,
    /// The numbers of the VUIDs about the execution model, the storage class and the type.
    vuids: [u16; 3],
}

#[rustfmt::skip]
fn rules(builtin: B) -> Option<Rules> {
    use {Form::*, stage::*};
    let rules = |pattern, form, inputs, outputs, vuids| Rules { pattern, form, inputs, outputs, vuids };
    let input = |pattern, stages, first: u16| rules(pattern, Plain, stages, 0, [first, first + 1, first + 2]);
    let anywhere = |pattern, first: u16| rules(pattern, Plain, ALL, 0, [first, first, first + 1]);
    let (receives, emits) = (TESSELLATION | GEOMETRY, VERTEX | TESSELLATION | GEOMETRY | MESH);
    let (vec3, ivec3, traced) = (F32.vector(3), I32.vector(3), HIT | MISS);
    Some(match builtin {
        B::Position => rules(F32.vector(4), Arrayed, receives, emits, [4318, 4320, 4321]),
        B::PointSize => rules(F32, Arrayed, receives, emits, [4314, 4316, 4317]),
        B::ClipDistance => rules(F32, ArrayedArray, receives | FRAGMENT, emits, [4187, 4190, 4191]),
        B::CullDistance => rules(F32, ArrayedArray, receives | FRAGMENT, emits, [4196, 4199, 4200]),
        B::PrimitiveId => rules(I32, Arrayed, receives | FRAGMENT | HIT | MESH, GEOMETRY | MESH, [4330, 4334, 4337]),
        B::Layer => rules(I32, Arrayed, FRAGMENT, emits & !TESS_CONTROL, [4272, 4274, 4276]),
        B::ViewportIndex => rules(I32, Arrayed, FRAGMENT, emits & !TESS_CONTROL, [4404, 4406, 4408]),
        B::PrimitiveShadingRateKHR => rules(I32, Arrayed, 0, VERTEX | GEOMETRY | MESH, [4484, 4485, 4486]),
        B::TessLevelOuter => rules(F32, Array(4), TESS_EVAL, TESS_CONTROL, [4390, 4391, 4393]),
        B::TessLevelInner => rules(F32, Array(2), TESS_EVAL, TESS_CONTROL, [4394, 4395, 4397]),
        B::SampleMask => rules(I32, Array(0), FRAGMENT, FRAGMENT, [4357, 4358, 4359]),
        B::FragDepth => rules(F32, Plain, 0, FRAGMENT, [4213, 4214, 4215]),
        B::FragStencilRefEXT => rules(INT, Plain, 0, FRAGMENT, [4223, 4224, 4225]),
        B::CullPrimitiveEXT => rules(BOOL, Arrayed, 0, MESH_EXT, [7034, 7035, 7036]),
        B::PrimitivePointIndicesEXT => rules(I32, Array(0), 0, MESH_EXT, [7041, 7043, 7044]),
        B::PrimitiveLineIndicesEXT => rules(I32.vector(2), Array(0), 0, MESH_EXT, [7047, 7049, 7050]),
        B::PrimitiveTriangleIndicesEXT => rules(ivec3, Array(0), 0, MESH_EXT, [7053, 7055, 7056]),
        B::HitTriangleVertexPositionsKHR => rules(vec3, Array(3), ANY_HIT | CLOSEST_HIT, 0, [8747, 8748, 8749]),
        B::InvocationId => input(I32, TESS_CONTROL | GEOMETRY, 4257),
        B::TessCoord => input(vec3, TESS_EVAL, 4387),
        B::PatchVertices => input(I32, TESSELLATION, 4308),
        B::VertexIndex => input(I32, VERTEX, 4398),
        B::InstanceIndex => input(I32, VERTEX, 4263),
        B::BaseVertex => input(I32, VERTEX, 4184),
        B::BaseInstance => input(I32, VERTEX, 4181),
        B::DrawIndex => input(I32, VERTEX | MESH | TASK, 4207),
        B::ViewIndex => input(I32, ALL & !COMPUTE, 4401),
        B::FragCoord => input(F32.vector(4), FRAGMENT, 4210),
        B::PointCoord => input(F32.vector(2), FRAGMENT, 4311),
        B::FrontFacing => input(BOOL, FRAGMENT, 4229),
        B::SampleId => input(I32, FRAGMENT, 4354),
        B::SamplePosition => input(F32.vector(2), FRAGMENT, 4360),
        B::HelperInvocation => input(BOOL, FRAGMENT, 4239),
        B::ShadingRateKHR => input(I32, FRAGMENT, 4490),
        B::FullyCoveredEXT => input(BOOL, FRAGMENT, 4232),
        B::BaryCoordKHR => input(vec3, FRAGMENT, 4154),
        B::BaryCoordNoPerspKHR => input(vec3, FRAGMENT, 4160),
        B::FragSizeEXT => input(I32.vector(2), FRAGMENT, 4220),
        B::FragInvocationCountEXT => input(I32, FRAGMENT, 4217),
        B::NumWorkgroups => input(ivec3, WORKGROUPS, 4296),
        B::WorkgroupSize => input(ivec3, WORKGROUPS, 4425),
        B::WorkgroupId => input(ivec3, WORKGROUPS, 4422),
        B::LocalInvocationId => input(ivec3, WORKGROUPS, 4281),
        B::GlobalInvocationId => input(ivec3, WORKGROUPS, 4236),
        B::LocalInvocationIndex => input(I32, WORKGROUPS, 4284),
        B::NumSubgroups => input(I32, WORKGROUPS, 4293),
        B::SubgroupId => input(I32, WORKGROUPS, 4367),
        B::TileOffsetQCOM => input(U32.vector(2), FRAGMENT | COMPUTE, 10626),
        B::TileDimensionQCOM => input(U32.vector(3), FRAGMENT | COMPUTE, 10629),
        B::TileApronSizeQCOM => input(U32.vector(2), FRAGMENT | COMPUTE, 10632),
        B::LaunchIdKHR => input(ivec3, RAY, 4266),
        B::LaunchSizeKHR => input(ivec3, RAY, 4269),
        B::WorldRayOriginKHR => input(vec3, traced, 4431),
        B::WorldRayDirectionKHR => input(vec3, traced, 4428),
        B::ObjectRayOriginKHR => input(vec3, HIT, 4302),
        B::ObjectRayDirectionKHR => input(vec3, HIT, 4299),
        B::RayTminKHR => input(F32, traced, 4351),
        B::RayTmaxKHR => input(F32, traced, 4348),
        B::InstanceId => input(I32, HIT, 4254),
        B::InstanceCustomIndexKHR => input(I32, HIT, 4251),
        B::RayGeometryIndexKHR => input(I32, HIT, 4345),
        B::ObjectToWorldKHR => input(F32.matrix(4), HIT, 4305),
        B::WorldToObjectKHR => input(F32.matrix(4), HIT, 4434),
        B::HitTNV => input(F32, ANY_HIT | CLOSEST_HIT, 4245),
        B::HitKindKHR => input(I32, ANY_HIT | CLOSEST_HIT, 4242),
        B::IncomingRayFlagsKHR => input(I32, traced, 4248),
        B::CullMaskKHR => input(I32, traced, 6735),
        B::DeviceIndex => anywhere(I32, 4205),
        B::SubgroupSize => anywhere(I32, 4382),
        B::SubgroupLocalInvocationId => anywhere(I32, 4380),
        B::SubgroupEqMask | B::SubgroupGeMask | B::SubgroupGtMask | B::SubgroupLeMask | B::SubgroupLtMask => {
            anywhere(I32.vector(4), 4370 + 2 * (builtin.0 - B::SubgroupEqMask.0) as u16)
        }
        B::CoreCountARM => anywhere(I32, 7595),
        B::CoreMaxIDARM => anywhere(I32, 7597),
        B::CoreIDARM => anywhere(I32, 7599),
        B::WarpMaxIDARM => anywhere(I32, 7601),
        B::WarpIDARM => anywhere(I32, 7603),
        B::WarpsPerSMNV => anywhere(I32, 4418),
        B::SMCountNV => anywhere(I32, 4363),
        B::WarpIDNV => anywhere(I32, 4420),
        B::SMIDNV => anywhere(I32, 4365),
        _ => return None,
    })
}

/// The number of the VUID about a stage that has `builtin` only in the other direction, if that rule has its own.
fn get_direction_vuid(builtin: B, storage: S) -> Option<u16> {
    Some(match (builtin, storage) {
        (B::Position, S::Input) => 4319,
        (B::PointSize, S::Input) => 4315,
        (B::ClipDistance, S::Input) => 4188,
        (B::ClipDistance, S::Output) => 4189,
        (B::CullDistance, S::Input) => 4197,
        (B::CullDistance, S::Output) => 4198,
        (B::Layer, S::Output) => 4275,
        (B::ViewportIndex, S::Output) => 4407,
        (B::TessLevelOuter, S::Output) => 4392,
        (B::TessLevelInner, S::Output) => 4396,
        _ => return None,
    })
}

/// The numbers of the VUIDs about an output of a `MeshEXT` shader.
struct MeshVuids {
    /// The execution mode that an array of indices needs. Other outputs need `PerPrimitiveEXT`.
    topology: Option<M>,
    type_rule: u16,
    mode_rule: u16,
    /// For a variable, and for a member.
    size_rules: [u16; 2],
}

fn get_mesh_vuids(builtin: B) -> Option<MeshVuids> {
    let (topology, type_rule, mode_rule, size_rules) = match builtin {
        B::PrimitivePointIndicesEXT => (Some(M::OutputPoints), 7044, 7042, [7046; 2]),
        B::PrimitiveLineIndicesEXT => (Some(M::OutputLinesEXT), 7050, 7048, [7052; 2]),
        B::PrimitiveTriangleIndicesEXT => (Some(M::OutputTrianglesEXT), 7056, 7054, [7058; 2]),
        B::CullPrimitiveEXT => (None, 7036, 7038, [10589, 10590]),
        B::Layer => (None, 10592, 7039, [10593, 10594]),
        B::PrimitiveId => (None, 10595, 7040, [10596, 10597]),
        B::PrimitiveShadingRateKHR => (None, 10598, 7059, [10599, 10600]),
        B::ViewportIndex => (None, 10601, 7060, [10602, 10603]),
        _ => return None,
    };
    Some(MeshVuids { topology, type_rule, mode_rule, size_rules })
}

/// Every VUID that is composed from the tables of this file.
#[cfg(test)]
pub(crate) fn list_builtin_vuids() -> Vec<String> {
    let mut vuids = Vec::new();
    for builtin in B::KIND.enumerants().iter().map(|enumerant| B(enumerant.value())) {
        let general = rules(builtin).into_iter().flat_map(|rules| rules.vuids);
        let directions = [S::Input, S::Output].into_iter().filter_map(|storage| get_direction_vuid(builtin, storage));
        let mesh = get_mesh_vuids(builtin)
            .into_iter()
            .flat_map(|mesh| [mesh.type_rule, mesh.mode_rule].into_iter().chain(mesh.size_rules));
        vuids.extend(general.chain(directions).chain(mesh).map(|number| format!("{builtin}-{builtin}-{number:05}")));
    }
    vuids
}

impl<'m> Validator<'m> {
    /// The built-in decorations of a variable, or of the members of what it holds.
    fn builtins_of(&self, variable: &Inst) -> impl Iterator<Item = &Applied<'m>> {
        let block = self.ty(self.data_type(variable).leaf);
        let members = if block.has_builtin_members { self.decorations(block.id) } else { &[] };
        // A longer list repeats a built-in, which is reported.
        self.decorations(variable.id).iter().chain(members).take(1024).filter(|applied| applied.kind == D::BuiltIn)
    }

    pub fn check_builtins(&self) {
        for applied in self.applied.iter().filter(|applied| applied.kind == D::BuiltIn) {
            // Whether these are arrayed depends on the stage, so they have a right type only where they are used.
            if !rules(B(applied.value())).is_some_and(|rules| rules.form.is_per_stage()) {
                self.report(applied.source, self.builtin_type(applied, 0));
            }
        }
        for &(id, stages) in &self.globals {
            let variable = self.def(id);
            for applied in self.builtins_of(&variable) {
                self.report(id, self.builtin_use(&variable, applied, stages & stage::ALL));
            }
        }
    }

    /// `stages` are the execution models that use the built-in, if its type depends on them.
    fn builtin_type(&self, applied: &Applied, stages: u32) -> Check {
        let (builtin, target, member) = (B(applied.value()), self.def(applied.target), applied.member != WHOLE);
        ensure!(!(member && matches!(builtin, B::SamplerHeapEXT | B::ResourceHeapEXT)), "{builtin} cannot be a member");
        ensure!(builtin != B::VertexId, "Vulkan has VertexIndex in place of VertexId");
        let Some(Rules { pattern, form, vuids: [.., vuid], .. }) =
            rules(builtin).filter(|_| target.op != Op::DecorationGroup)
        else {
            return Ok(());
        };
        let subgroup =
            matches!(builtin, B::SubgroupId | B::NumSubgroups | B::SubgroupSize | B::SubgroupLocalInvocationId)
                || (B::SubgroupEqMask..=B::SubgroupLtMask).contains(&builtin);
        ensure!(!(member && subgroup), "{builtin} cannot be a member");
        let ty = match () {
            () if member => self.ty(target.arg(applied.member as usize)),
            () if self.is_constant(target.id) => self.ty(target.ty),
            () => self.data_type(&target),
        };
        let element = |ty: &Ty| if ty.op == Op::TypeArray { self.ty(ty.inner) } else { &self.types[0] };
        let has_single_vertex =
            stages & (stage::VERTEX | stage::FRAGMENT) != 0 && !self.decorated(target.id, D::PerVertexKHR);
        let may_be_arrayed = !member && !has_single_vertex;
        let vuid =
            get_mesh_vuids(builtin).filter(|_| stages & stage::MESH_EXT != 0).map_or(vuid, |vuids| vuids.type_rule);
        let (fits, outside) = match form {
            Form::Plain => (ty.is(pattern) && (ty.op != Op::TypeMatrix || self.ty(ty.inner).count == 3), ""),
            Form::Arrayed => (ty.is(pattern) || (may_be_arrayed && element(ty).is(pattern)), ""),
            Form::Array(length) => {
                (element(ty).is(pattern) && (length == 0 || ty.count == length), "an array, each element ")
            }
            Form::ArrayedArray => (
                element(ty).is(pattern) || (may_be_arrayed && element(element(ty)).is(pattern)),
                "an array, each element ",
            ),
        };
        let length = if let Form::Array(length @ 1..) = form { length } else { 0 };
        let length = std::fmt::from_fn(|f| if length > 0 { write!(f, ", of length {length}") } else { Ok(()) });
        ensure!(fits, vuid = "{builtin}-{builtin}-{vuid:05}", "{builtin} must be {outside}{pattern}{length}");
        Ok(())
    }

    fn builtin_use(&self, variable: &Inst, applied: &Applied, stages: u32) -> Check {
        let (builtin, storage) = (B(applied.value()), S(variable.arg(0)));
        if let B::TessLevelInner | B::TessLevelOuter = builtin {
            let patch = self.decorated(variable.id, D::Patch)
                || self.member_decoration(applied.target, applied.member, D::Patch).is_some();
            ensure!(patch, vuid = "StandaloneSpirv-TessLevelInner-10880", "{builtin} must be decorated Patch");
        }
        if let B::SamplerHeapEXT | B::ResourceHeapEXT = builtin {
            let vuid = if builtin == B::SamplerHeapEXT {
                "SamplerHeapEXT-SamplerHeapEXT-11239"
            } else {
                "ResourceHeapEXT-ResourceHeapEXT-11241"
            };

            ensure!(
                storage == S::UniformConstant || variable.op == Op::Variable,
                vuid = "{vuid}",
                "a heap is in UniformConstant storage"
            );
        }
        let Some(Rules { inputs, outputs, form, vuids: [model, class, _], .. }) = rules(builtin) else { return Ok(()) };
        if form.is_per_stage() && stages != 0 {
            self.builtin_type(applied, stages)?;
        }
        let allowed = match storage {
            S::Input => inputs,
            S::Output => outputs,
            _ => 0,
        };
        ensure!(allowed != 0, vuid = "{builtin}-{builtin}-{class:05}", "{builtin} cannot be in {storage} storage");
        let direction = get_direction_vuid(builtin, storage).unwrap_or(class);
        let (absent, wrong) = (stages & !(inputs | outputs), stages & !allowed);
        ensure!(
            absent == 0,
            vuid = "{builtin}-{builtin}-{model:05}",
            "there is no {builtin} in {}",
            stage::names(absent)
        );
        ensure!(
            wrong == 0,
            vuid = "{builtin}-{builtin}-{direction:05}",
            "{builtin} is not an {storage} of {}",
            stage::names(wrong)
        );
        ensure!(
            builtin != B::PrimitiveId
                || stages & stage::FRAGMENT == 0
                || self.has_any(&[C::Geometry, C::Tessellation, C::MeshShadingEXT, C::MeshShadingNV]),
            vuid = "PrimitiveId-Fragment-04333",
            "in a fragment shader, PrimitiveId needs the Geometry, Tessellation or a mesh shading capability"
        );
        if matches!(builtin, B::Layer | B::ViewportIndex) && stages & (stage::VERTEX | stage::TESS_EVAL) != 0 {
            let (own, vuid) = if builtin == B::Layer {
                (C::ShaderLayer, "Layer-Layer-04273")
            } else {
                (C::ShaderViewportIndex, "ViewportIndex-ViewportIndex-04405")
            };
            ensure!(
                self.has_any(&[own, C::ShaderViewportIndexLayerEXT]),
                vuid = "{vuid}",
                "before the geometry stage, {builtin} needs the {own} capability"
            );
        }
        Ok(())
    }

    /// Checks the built-ins that an entry point lists against each other and against its modes.
    pub fn interface_builtins(&self, entry: &Entry) -> Check {
        let mut listed = Vec::new();
        let variables = entry.interface.iter().map(|&id| self.def(id));
        for variable in variables.filter(|variable| matches!(S(variable.arg(0)), S::Input | S::Output)) {
            let used = self.globals[self.slot(variable.id).payload as usize].1 & entry.stage != 0;
            for applied in self.builtins_of(&variable) {
                let builtin = B(applied.value());
                listed.push((variable.arg(0) == S::Output.0, builtin));
                ensure!(
                    builtin != B::FragDepth
                        || !used
                        || entry.stage != stage::FRAGMENT
                        || self.mode(entry.function, M::DepthReplacing).is_some(),
                    vuid = "FragDepth-FragDepth-04216",
                    "FragDepth needs the mode DepthReplacing"
                );
                if entry.stage == stage::MESH_EXT && variable.arg(0) == S::Output.0 && used {
                    self.mesh_output(entry, &variable, applied)?;
                }
            }
        }
        listed.sort_unstable();
        if let Some([(output, builtin), _]) = listed.array_windows().find(|[a, b]| a == b) {
            let vuid =
                if *output { "StandaloneSpirv-OpEntryPoint-09659" } else { "StandaloneSpirv-OpEntryPoint-09658" };
            fail!(vuid = "{vuid}", category = Id, "the entry point lists {builtin} twice");
        }
        Ok(())
    }

    fn mesh_output(&self, entry: &Entry, variable: &Inst, applied: &Applied) -> Check {
        let builtin = B(applied.value());
        let member = u16::from(applied.member != WHOLE);
        let Some(MeshVuids { topology, type_rule, mode_rule: vuid, size_rules }) = get_mesh_vuids(builtin) else {
            return Ok(());
        };
        let size_vuid = size_rules[usize::from(member)];
        if let Some(mode) = topology {
            ensure!(
                self.mode(entry.function, mode).is_some(),
                vuid = "{builtin}-{builtin}-0{vuid}",
                "{builtin} needs the mode {mode}"
            );
        } else {
            let marked = |id, member| self.member_decoration(id, member, D::PerPrimitiveEXT).is_some();
            let per_primitive = marked(applied.target, applied.member) || marked(variable.id, WHOLE);
            ensure!(per_primitive, vuid = "{builtin}-{builtin}-0{vuid}", "{builtin} must be PerPrimitiveEXT");
            ensure!(
                member == 0 || self.ty(applied.target).is_block,
                vuid = "{builtin}-{builtin}-{type_rule:05}",
                "the structure that holds {builtin} must be a Block"
            );
        }
        let primitives = self.mode(entry.function, M::OutputPrimitivesEXT).map_or(0, |mode| mode.arg(2));
        ensure!(
            self.data_type(variable).may_count(primitives),
            vuid = "{builtin}-{builtin}-{size_vuid:05}",
            "{builtin} needs an element for each of the {primitives} primitives"
        );
        Ok(())
    }
}
