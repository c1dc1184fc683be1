//! The variables and inputs of the stages that use records: geometry, tessellation, task, mesh and ray tracing.
//!
//! Inputs are copied from the input record in block 0. [`RecordLayout`](crate::RecordLayout) describes the records.

use spirula_grammar::{BuiltIn, Decoration, ExecutionMode, Op, StorageClass};
use spirula_ir::scalar::{Kind, Number, Numbers};
use spirula_ir::{EntryPoint, Id};

use super::compute::Compute;
use super::interface_scalars::{Decorations, InterfaceScalar, get_record_word};
use super::{OutputAddress, Point, StageLowering};
use crate::abi::{MAX_PATCH_VERTICES, Stage, header, hit, lane, ray, ray_record, region, vertex_record};
use crate::code::Opcode;
use crate::error::{Error, Result};
use crate::interface::Varying;
use crate::lower::{FLOAT, INT, Lowering, flatten_numbers};
use crate::types::{Shape, ValueLayout};

/// The most vertices, or primitives, that one invocation or workgroup emits.
const MAX_OUTPUT_COUNT: u32 = 1024;
/// The most words of a task or ray payload.
const MAX_PAYLOAD_WORDS: usize = 1 << 14;

pub struct RecordStage;

impl StageLowering for RecordStage {
    fn reserved_word_count(&self) -> u32 {
        lane::RECORD_STAGE_WORDS
    }

    fn set_workgroup_size(&self, lowering: &mut Lowering<'_>, size: [u32; 3]) -> Result<()> {
        let interface = &mut lowering.interface;
        let [vertices, primitives, invocations] =
            [ExecutionMode::OutputVertices, ExecutionMode::OutputPrimitivesEXT, ExecutionMode::Invocations]
                .map(|mode| interface.get_mode(mode).unwrap_or(0));
        let is_control = interface.stage == Stage::TessellationControl;
        if vertices.max(primitives).max(invocations) > MAX_OUTPUT_COUNT
            || is_control && !(1..=MAX_PATCH_VERTICES).contains(&vertices)
        {
            return Err(Error::Unsupported(format!(
                "an output of {vertices} vertices and {primitives} primitives from {invocations} invocations"
            )));
        }
        // A geometry shader has a spare vertex column for what it emits past its maximum, and a strip column for each vertex.
        (interface.records.columns, interface.records.first_primitive_column) = match interface.stage {
            Stage::Geometry => ([7, 3 + 2 * vertices], 2 + vertices),
            Stage::TessellationControl => ([1 + MAX_PATCH_VERTICES, 1 + vertices], 0),
            Stage::TessellationEvaluation => ([1 + MAX_PATCH_VERTICES, 1], 0),
            Stage::Mesh => ([1, 1 + vertices + primitives], 1 + vertices),
            _ => ([1, 1], 0),
        };
        match interface.stage {
            Stage::TessellationControl => interface.workgroup_size = [vertices, 1, 1],
            Stage::Task | Stage::Mesh => return Compute.set_workgroup_size(lowering, size),
            _ => {}
        }
        Ok(())
    }

    fn lower_built_in<'a>(
        &self,
        lowering: &mut Lowering<'a>,
        built_in: BuiltIn,
        position: u32,
        decorations: Decorations,
    ) -> Result<Option<Number<'a>>> {
        use BuiltIn as B;
        let (stage, axis, name) = (lowering.interface.stage, position.min(2), format!("{built_in}[{position}]"));
        let hit = |word: usize| (ray_record::HIT + word) as u32;
        let (first, kind) = match built_in {
            _ if matches!(stage, Stage::Task | Stage::Mesh) => {
                return Compute.lower_built_in(lowering, built_in, position, decorations);
            }
            B::InvocationId if stage == Stage::TessellationControl => {
                return Ok(Some(lowering.load_lane_word(lane::LOCAL_ID)));
            }
            B::InvocationId => return Ok(Some(lowering.load_lane_word(lane::GROUP_ID))),
            B::LaunchIdKHR | B::LaunchSizeKHR => {
                let index = if built_in == B::LaunchIdKHR { axis } else { 3 + axis };
                let offset = lowering.load_record_input([ray_record::LAUNCH_OFFSETS as u32 + index, 0], INT, name);
                return Ok(Some(lowering.load_lane_word(lane::GROUP_ID + index) + offset));
            }
            B::TessCoord => {
                lowering.load_record_input([header::TESS_COORD + axis, 0], FLOAT, name);
                return Ok(Some(lowering.load_lane_word(lane::GROUP_ID + axis)));
            }
            B::PrimitiveId if stage.is_ray_tracing() => (hit(hit::PRIMITIVE), INT),
            B::PrimitiveId => (header::PRIMITIVE_ID, INT),
            B::PatchVertices => (header::PATCH_VERTICES, INT),
            B::TessLevelOuter => (header::OUTER_LEVELS, FLOAT),
            B::TessLevelInner => (header::INNER_LEVELS, FLOAT),
            B::IncomingRayFlagsKHR => (ray::FLAGS as u32, INT),
            B::CullMaskKHR => (ray::CULL_MASK as u32, INT),
            B::WorldRayOriginKHR => (ray::ORIGIN as u32, FLOAT),
            B::WorldRayDirectionKHR => (ray::DIRECTION as u32, FLOAT),
            B::RayTminKHR => (ray::T_MIN as u32, FLOAT),
            B::RayTmaxKHR | B::HitTNV => (ray::T_MAX as u32, FLOAT),
            B::InstanceCustomIndexKHR => (hit(hit::CUSTOM_INDEX), INT),
            B::InstanceId => (hit(hit::INSTANCE), INT),
            B::RayGeometryIndexKHR => (hit(hit::GEOMETRY), INT),
            B::HitKindKHR => (hit(hit::KIND), INT),
            B::ObjectRayOriginKHR => (hit(hit::OBJECT_ORIGIN), FLOAT),
            B::ObjectRayDirectionKHR => (hit(hit::OBJECT_DIRECTION), FLOAT),
            B::ObjectToWorldKHR => (hit(hit::OBJECT_TO_WORLD), FLOAT),
            B::WorldToObjectKHR => (hit(hit::WORLD_TO_OBJECT), FLOAT),
            B::HitTriangleVertexPositionsKHR => (hit(hit::POSITIONS), FLOAT),
            _ => return Ok(None),
        };
        Ok(Some(lowering.load_record_input([first + position, 0], kind, name)))
    }

    fn lower_location_input<'a>(
        &self,
        lowering: &mut Lowering<'a>,
        scalar: &InterfaceScalar,
        _: Option<Point<'a>>,
    ) -> Result<Number<'a>> {
        Ok(lowering.load_record_scalar(&scalar.varying, 0))
    }

    fn declare_output(&self, lowering: &mut Lowering<'_>, _: InterfaceScalar) -> Result<OutputAddress> {
        Err(lowering.make_invalid_error())
    }
}

/// The description of `word` of a record. A value of `kind` that is not a whole word of floats counts as an integer.
pub(super) fn describe_word(word: u32, kind: Kind, name: String) -> Varying {
    Varying {
        word,
        kind: if matches!(kind, FLOAT | Kind::Bool) { kind } else { INT },
        signed: false,
        name,
        qualifiers: Vec::new(),
    }
}

impl<'a> Lowering<'a> {
    pub(super) fn begin_record_stage(&mut self, entry: &EntryPoint<'_>) -> Result<()> {
        self.emission_cells = self.new_cells(2)?;
        (0..2).for_each(|cell| _ = self.code.emit(Opcode::Set(self.emission_cells + cell), &[self.int(0).words[0]], 0));
        let module = self.module;
        // Before SPIR-V 1.4, an interface lists only inputs and outputs.
        let unlisted = module
            .globals
            .iter()
            .filter(|&&id| !module.is_at_least(4) && StorageClass(module.word(id, 0)) == StorageClass::HitAttributeKHR);
        for &id in entry.interface.iter().chain(unlisted).filter(|&&id| module.op(id) == Op::Variable) {
            match StorageClass(module.word(id, 0)) {
                // A vertex can be emitted before the first instruction that mentions one of its outputs is lowered.
                StorageClass::Output => _ = self.get_value(id)?,
                StorageClass::HitAttributeKHR => self.hit_attributes = Some(id),
                _ if module.decoration_value(id, Decoration::BuiltIn) == Some(BuiltIn::RayTmaxKHR.0) => {
                    self.t_max_variable = Some(id)
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Declares and reads the word at `[row, column]` of the input record.
    fn load_record_input(&mut self, [row, column]: [u32; 2], kind: Kind, name: String) -> Number<'a> {
        let word = row * self.interface.records.columns[0] + column;
        self.interface.records.inputs.push(describe_word(word, kind, name));
        self.load_word(self.load_lane_word(lane::INPUT_RECORD).words[0], region::STAGE_INPUT, word)
    }

    fn load_record_scalar(&mut self, varying: &Varying, column: u32) -> Number<'a> {
        let name =
            if column == 0 { varying.name.clone() } else { format!("{} of vertex {}", varying.name, column - 1) };
        let rows = varying.word..varying.word + varying.kind.bits().div_ceil(32);
        let words: Numbers =
            rows.map(|row| self.load_record_input([row, column], varying.widened(), name.clone())).collect();
        self.read_flat_input(varying, |row| words[(row - varying.word) as usize])
    }

    /// The element type and length of the variable `id`, if it is an array over vertices or primitives.
    pub(super) fn get_per_vertex_array(&self, id: Id) -> Option<(Id, u32)> {
        let module = self.module;
        let Shape::Array { element, length, .. } = self.types().get(self.get_variable_type(id)).shape else {
            return None;
        };
        let is_level = matches!(
            module.decoration_value(id, Decoration::BuiltIn).map(BuiltIn),
            Some(BuiltIn::TessLevelOuter | BuiltIn::TessLevelInner)
        );
        let is_patch = is_level
            || module.decorations(id).chain(module.decorations(element)).any(|found| found.kind == Decoration::Patch);
        let is_arrayed = match self.interface.stage {
            Stage::TessellationControl | Stage::Mesh => true,
            Stage::Geometry | Stage::TessellationEvaluation => StorageClass(module.word(id, 0)) == StorageClass::Input,
            _ => false,
        };
        (is_arrayed && !is_patch).then_some((element, length?))
    }

    /// The words of a value of type `ty` without an explicit layout, from word `first` of a record on.
    pub(super) fn describe_payload(&self, name: &str, ty: Id, first: u32) -> Vec<Varying> {
        let mut words = Vec::new();
        self.types().walk_fields(ValueLayout::new(ty, false), 4 * MAX_PAYLOAD_WORDS as u64, &mut |field, path| {
            for index in 0..field.lanes * field.kind.bits().div_ceil(32) {
                let component = if field.lanes > 1 { format!("[{index}]") } else { String::new() };
                let name = format!("{name}{}{component}", self.types().spell(path));
                let word = describe_word(first + (field.offset / 4) as u32 + index, field.kind, name);
                words.push(Varying {
                    kind: if field.kind.bits() < 32 { field.kind } else { word.kind },
                    signed: field.signed,
                    ..word
                });
            }
        });
        words
    }

    /// Lowers the global variable `id` of `class` if it is connected to a record. Returns whether it is.
    pub(in crate::lower) fn lower_record_variable(&mut self, id: Id, class: StorageClass) -> Result<bool> {
        use StorageClass as S;
        let (stage, ty) = (self.interface.stage, self.get_variable_type(id));
        let name = self
            .module
            .name(id)
            .filter(|name| !name.is_empty())
            .map_or("payload".into(), |name| name.escape_debug().to_string());
        let is_payload = matches!(
            class,
            S::TaskPayloadWorkgroupEXT
                | S::IncomingRayPayloadKHR
                | S::IncomingCallableDataKHR
                | S::RayPayloadKHR
                | S::CallableDataKHR
        );
        let max_words = if class == S::HitAttributeKHR {
            hit::WORDS - hit::ATTRIBUTES
        } else if is_payload {
            MAX_PAYLOAD_WORDS
        } else {
            usize::MAX
        };
        if self.get_word_count(ty) > max_words {
            return Err(Error::Unsupported(format!("a {class} variable of more than {max_words} words")));
        }
        match class {
            S::Input if let Some((element, length)) = self.get_per_vertex_array(id) => {
                self.in_prologue(|this| this.lower_per_vertex_input(id, element, length))?
            }
            S::Output if stage.has_workgroups() => {
                let pointer = self.allocate_workgroup_variable(id)?;
                self.define_pointer(id, pointer);
                self.outputs.push(id);
                if let Some(initializer) = self.get_initializer(id).filter(|&id| self.module.is_const(id)) {
                    let words = self.get_words(initializer)?;
                    self.store(pointer, &words)?;
                    self.code.emit(Opcode::Barrier { whole_workgroup: true }, &[], 0);
                }
            }
            S::TaskPayloadWorkgroupEXT => self.in_prologue(|this| {
                let (words, records) =
                    (this.describe_payload(&name, ty, vertex_record::LOCATIONS), &mut this.interface.records);
                let (list, region, base) = match stage {
                    Stage::Task => (&mut records.outputs, region::STAGE_OUTPUT, lane::OUTPUT_RECORD),
                    _ => (&mut records.inputs, region::STAGE_INPUT, lane::INPUT_RECORD),
                };
                list.extend(words);
                let mut pointer = this.make_root_pointer(class, ty, region);
                (pointer.base, pointer.layout.offset) =
                    (this.load_lane_word(base).words[0], 4 * u64::from(vertex_record::LOCATIONS));
                this.define_pointer(id, pointer);
                Ok(())
            })?,
            _ if is_payload || class == S::HitAttributeKHR => self.in_prologue(|this| {
                let pointer = this.lower_local_variable(id)?;
                let first = match class {
                    S::IncomingRayPayloadKHR | S::IncomingCallableDataKHR => {
                        this.outputs.push(id);
                        ray_record::PAYLOAD
                    }
                    S::HitAttributeKHR if stage != Stage::Intersection => ray_record::HIT + hit::ATTRIBUTES,
                    _ => return Ok(()),
                };
                let (words, base) =
                    (this.describe_payload(&name, ty, first as u32), this.load_lane_word(lane::INPUT_RECORD).words[0]);
                let values =
                    flatten_numbers(words.iter().map(|word| this.load_word(base, region::STAGE_INPUT, word.word)));
                this.interface.records.inputs.extend(words);
                this.store(pointer, &values)
            })?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn lower_per_vertex_input(&mut self, id: Id, element: Id, length: u32) -> Result<()> {
        if length > MAX_PATCH_VERTICES {
            return Err(Error::Unsupported(format!("an input array of {length} vertices")));
        }
        let (pointer, mut varyings, mut numbers) = (self.lower_local_variable(id)?, Vec::new(), Numbers::new());
        for InterfaceScalar { varying, built_in, .. } in self.list_scalars_of_type(id, element)? {
            let word = built_in.map_or(Ok(varying.word), |(built_in, position)| get_record_word(built_in, position))?;
            varyings.push(Varying { word, ..varying });
        }
        for column in 1..=length {
            let column = column.min(self.interface.records.columns[0] - 1);
            numbers.extend(varyings.iter().map(|varying| self.load_record_scalar(varying, column)));
        }
        self.interface.inputs.extend(varyings.into_iter().filter(|varying| varying.location().is_some()));
        self.store(pointer, &flatten_numbers(numbers))
    }
}
