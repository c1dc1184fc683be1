//! Ray queries, and the instructions by which ray-tracing shaders call one another.
//!
//! Both pass their operands to the machine in private memory, laid out as `abi::query` and `abi::call`.

use spirula_grammar::{Decoration, Op, StorageClass};
use spirula_ir::Id;
use spirula_ir::scalar::{Kind, Machine};

use super::{INT, Lowering, flatten_numbers};
use crate::abi::{call, hit, query, ray, region};
use crate::code::{Access, Opcode, QueryAction, Word, Words, ZERO};
use crate::error::{Error, Result};

impl Lowering<'_> {
    fn store_private_words(&self, base: Word, first: usize, words: &[Word]) {
        for (index, &word) in (first as u32..).zip(words) {
            self.code.emit(
                Opcode::Store(Access { offset: 4 * index, bytes: 4 }),
                &[base, self.code.constant(region::PRIVATE), word],
                0,
            );
        }
    }

    fn load_private_words(&self, base: Word, first: usize, count: usize) -> Words {
        flatten_numbers((first..first + count).map(|index| self.load_word(base, region::PRIVATE, index as u32)))
    }

    /// The words of the operands of `id` at `positions`, of which there must be `count`.
    fn collect_operands(&mut self, id: Id, positions: &[usize], count: usize) -> Result<Words> {
        let mut words = Words::new();
        for &position in positions {
            words.extend(self.get_words(self.module.arg(id, position))?);
        }
        if words.len() == count { Ok(words) } else { Err(self.make_invalid_error()) }
    }

    pub(super) fn lower_ray_query(&mut self, id: Id) -> Result<()> {
        let (module, op) = (self.module, self.module.op(id));
        let pointer = self.get_pointer(module.arg(id, 0))?;
        let base = self.materialize(pointer)?[0];
        let is_getter = module.ty(id).is_some() && module.arg(id, 1).is_some();
        let first =
            if is_getter && self.get_constant(module.arg(id, 1))? != 0 { query::COMMITTED } else { query::CANDIDATE };
        let word = match op {
            Op::RayQueryInitializeKHR => {
                let mut words = self.collect_operands(id, &[1, 2, 3, 4, 5, 6, 7], ray::WORDS)?;
                words.resize(query::WORDS, ZERO);
                self.store_private_words(base, 0, &words);
                return Ok(());
            }
            Op::RayQueryTerminateKHR => {
                self.store_private_words(base, query::CURSOR, &[self.code.constant(u32::MAX)]);
                return Ok(());
            }
            Op::RayQueryConfirmIntersectionKHR | Op::RayQueryGenerateIntersectionKHR => {
                if op == Op::RayQueryGenerateIntersectionKHR {
                    let distance = self.collect_operands(id, &[1], 1)?;
                    self.store_private_words(base, first + hit::T, &distance);
                }
                self.code.emit(Opcode::RayQuery(QueryAction::Commit), &[base], 0);
                return Ok(());
            }
            Op::RayQueryProceedKHR => {
                self.code.emit(Opcode::RayQuery(QueryAction::Proceed), &[base], 0);
                let ty = self.load_word(base, region::PRIVATE, (first + hit::TYPE) as u32);
                return self.define_numbers(id, [self.int(0).below(ty)]);
            }
            // The types of a candidate are numbered from zero, since there always is one.
            Op::RayQueryGetIntersectionTypeKHR if first == query::CANDIDATE => {
                let ty = self.load_word(base, region::PRIVATE, (first + hit::TYPE) as u32);
                return self.define_numbers(id, [ty - self.int(1)]);
            }
            Op::RayQueryGetRayTMinKHR => ray::T_MIN,
            Op::RayQueryGetRayFlagsKHR => ray::FLAGS,
            Op::RayQueryGetWorldRayOriginKHR => ray::ORIGIN,
            Op::RayQueryGetWorldRayDirectionKHR => ray::DIRECTION,
            Op::RayQueryGetIntersectionTypeKHR => first + hit::TYPE,
            Op::RayQueryGetIntersectionTKHR => first + hit::T,
            Op::RayQueryGetIntersectionInstanceCustomIndexKHR => first + hit::CUSTOM_INDEX,
            Op::RayQueryGetIntersectionInstanceIdKHR => first + hit::INSTANCE,
            Op::RayQueryGetIntersectionInstanceShaderBindingTableRecordOffsetKHR => first + hit::TABLE_OFFSET,
            Op::RayQueryGetIntersectionGeometryIndexKHR => first + hit::GEOMETRY,
            Op::RayQueryGetIntersectionPrimitiveIndexKHR => first + hit::PRIMITIVE,
            Op::RayQueryGetIntersectionBarycentricsKHR => first + hit::ATTRIBUTES,
            Op::RayQueryGetIntersectionFrontFaceKHR => first + hit::FRONT_FACE,
            Op::RayQueryGetIntersectionCandidateAABBOpaqueKHR => first + hit::OPAQUE,
            Op::RayQueryGetIntersectionObjectRayOriginKHR => first + hit::OBJECT_ORIGIN,
            Op::RayQueryGetIntersectionObjectRayDirectionKHR => first + hit::OBJECT_DIRECTION,
            Op::RayQueryGetIntersectionObjectToWorldKHR => first + hit::OBJECT_TO_WORLD,
            Op::RayQueryGetIntersectionWorldToObjectKHR => first + hit::WORLD_TO_OBJECT,
            Op::RayQueryGetIntersectionTriangleVertexPositionsKHR => first + hit::POSITIONS,
            _ => return Err(Error::Unsupported(op.to_string())),
        };
        let words = self.load_private_words(base, word, self.get_word_count(module.ty(id)).min(12));
        self.define(id, &words)
    }

    /// The payload or callable data of the call `id`. The NV instructions name it by its location.
    fn find_call_data(&mut self, id: Id) -> Result<Option<Id>> {
        let (module, last) = (self.module, self.module.args(id).last().copied().unwrap_or_default());
        let classes = match module.op(id) {
            Op::ReportIntersectionKHR => return Ok(self.hit_attributes),
            Op::TraceNV => [StorageClass::RayPayloadKHR, StorageClass::IncomingRayPayloadKHR],
            Op::ExecuteCallableNV => [StorageClass::CallableDataKHR, StorageClass::IncomingCallableDataKHR],
            _ => return Ok(Some(last)),
        };
        let location = Some(self.get_constant(last)?);
        self.consume_budget(module.globals.len() as u64 / 4)?;
        let is_data = |&id: &Id| {
            module.op(id) == Op::Variable
                && classes.contains(&StorageClass(module.word(id, 0)))
                && module.decoration_value(id, Decoration::Location) == location
        };
        Ok(module.globals.iter().copied().find(is_data))
    }

    /// Lowers an instruction that traces a ray, executes a callable shader or reports an intersection.
    pub(super) fn lower_shader_call(&mut self, id: Id) -> Result<()> {
        if !self.interface.stage.is_ray_tracing() {
            return Err(self.make_invalid_error());
        }
        let (kind, first, positions, count): (_, _, &[usize], _) = match self.module.op(id) {
            Op::TraceRayKHR | Op::TraceNV => (call::TRACE, 0, &[0, 1, 2, 6, 7, 8, 9, 3, 4, 5], call::KIND),
            Op::ReportIntersectionKHR => (call::REPORT, call::INDEX, &[1], 1),
            _ => (call::EXECUTE, call::INDEX, &[0], 1),
        };
        let mut words: Words = smallvec::from_elem(ZERO, call::DATA);
        words[first..first + count].copy_from_slice(&self.collect_operands(id, positions, count)?);
        words[call::KIND] = self.code.constant(kind);
        let data = self.find_call_data(id)?.map(|variable| self.get_pointer(variable)).transpose()?;
        if let Some(pointer) = data {
            words.extend(self.load(pointer)?);
        }
        if kind == call::REPORT {
            words[ray::T_MAX] = self.collect_operands(id, &[0], 1)?[0];
        }
        self.declare_call_log(data.map_or(Id::NONE, |pointer| pointer.layout.ty), kind);
        let base = self.code.constant(self.properties.private_bytes as u32);
        self.properties.private_bytes += 4 * words.len() as u64;
        self.options.limits.allow_memory("the size of an invocation's variables", self.properties.private_bytes)?;
        self.store_private_words(base, 0, &words);
        self.code.emit(Opcode::Call, &[base, self.code.constant(words.len() as u32)], 0);
        if kind != call::REPORT {
            let results = self.load_private_words(base, call::DATA, words.len() - call::DATA);
            return data.map_or(Ok(()), |pointer| self.store(pointer, &results));
        }
        let is_accepted = (self.load_word(base, region::PRIVATE, call::KIND as u32) & self.int(1)).cast(Kind::Bool);
        if let Some(variable) = self.t_max_variable {
            let pointer = self.get_pointer(variable)?;
            let old = self.load(pointer)?.first().copied().unwrap_or(ZERO);
            let t_max = is_accepted.select(self.wrap_word(INT, words[ray::T_MAX]), self.wrap_word(INT, old));
            self.store(pointer, &t_max.words[..1])?;
        }
        self.define_numbers(id, [is_accepted])
    }
}
