//! The outputs of the stages that use records.
//!
//! A geometry shader copies its outputs to the record at each vertex, and other stages copy them at the end. The outputs
//! of a tessellation control or mesh shader are in workgroup memory, and its invocations divide the copying.

use spirula_grammar::{Decoration, Op};
use spirula_ir::Id;
use spirula_ir::scalar::{Number, Primitive};

use super::compute::compute_local_index;
use super::interface_scalars::{InterfaceScalar, get_record_word};
use super::records::describe_word;
use crate::abi::{Stage, call, header, lane, primitive_column, ray, ray_record, region};
use crate::code::{Access, Opcode, Word, ZERO};
use crate::error::Result;
use crate::interface::Varying;
use crate::lower::pointer::Pointer;
use crate::lower::{FLOAT, INT, Lowering, flatten_numbers};
use crate::types::count_words;

impl<'a> Lowering<'a> {
    fn store_record_word(&self, row: u32, column: Number<'a>, value: Word) {
        let base = self.load_lane_word(lane::OUTPUT_RECORD) + column * self.int(4);
        let access = Access { offset: 4 * row * self.interface.records.columns[1], bytes: 4 };
        self.code.emit(Opcode::Store(access), &[base.words[0], self.int(region::STAGE_OUTPUT).words[0], value], 0);
    }

    /// Declares `row` of `count` output columns from `first` on. A name ends with `unit` and the index, unless that is empty.
    fn declare_record_row(&mut self, scalar: &Varying, [first, count]: [u32; 2], unit: &str) -> Result<()> {
        self.consume_budget(8 * u64::from(count))?;
        let records = &mut self.interface.records;
        for (row, index) in (scalar.word..scalar.word + count_words(scalar.kind))
            .flat_map(|row| (0..count).map(move |index| (row, index)))
        {
            let name = if unit.is_empty() { scalar.name.clone() } else { format!("{} of {unit} {index}", scalar.name) };
            let word = describe_word(row * records.columns[1] + first + index, scalar.widened(), name);
            records.outputs.push(Varying { signed: scalar.signed, ..word });
        }
        Ok(())
    }

    /// The scalars of `ty`, the type of the output `id` or of its elements, with their rows.
    fn list_output_rows(&mut self, id: Id, ty: Id) -> Result<Vec<Varying>> {
        let get_row = |InterfaceScalar { varying, built_in, .. }| {
            Ok(Varying {
                word: built_in.map_or(Ok(varying.word), |(built_in, position)| get_record_word(built_in, position))?,
                ..varying
            })
        };
        self.list_scalars_of_type(id, ty)?.into_iter().map(get_row).collect()
    }

    /// Copies the value at `pointer`, whose scalars are `rows`, to `column` of the output record.
    fn copy_to_column(&mut self, pointer: Pointer, rows: &[Varying], column: Number<'a>) -> Result<()> {
        let mut words = &self.load(pointer)?[..];
        for scalar in rows {
            let own = words.split_off(..count_words(scalar.kind) as usize).ok_or_else(|| self.make_invalid_error())?;
            let number = self.group_words(own, scalar.kind)[0].widen(scalar.signed);
            (scalar.word..)
                .zip(flatten_numbers([number]))
                .for_each(|(row, word)| self.store_record_word(row, column, word));
        }
        Ok(())
    }

    pub(super) fn end_record_stage(&mut self) -> Result<()> {
        let (stage, first_primitive) = (self.interface.stage, self.interface.records.first_primitive_column);
        if stage.has_workgroups() {
            self.code.emit(Opcode::Barrier { whole_workgroup: true }, &[], 0);
        }
        for id in std::mem::take(&mut self.outputs) {
            self.begin_instruction(id)?;
            let (pointer, array) = (self.get_pointer(id)?, self.get_per_vertex_array(id));
            if stage.is_ray_tracing() {
                let (words, values) = (
                    self.describe_payload("payload", pointer.layout.ty, ray_record::PAYLOAD as u32),
                    self.load(pointer)?,
                );
                words
                    .iter()
                    .zip(values)
                    .for_each(|(word, value)| self.store_record_word(word.word, self.int(0), value));
                self.interface.records.outputs.extend(words);
                continue;
            }
            let rows = self.list_output_rows(id, array.map_or(pointer.layout.ty, |array| array.0))?;
            // The index arrays of a mesh shader are per primitive without saying so.
            let is_indices = matches!(self.module.decoration_value(id, Decoration::BuiltIn), Some(5294..=5296));
            let is_per_primitive =
                is_indices || rows.iter().any(|row| row.qualifiers.contains(&Decoration::PerPrimitiveEXT));
            let (first, unit) = if is_per_primitive { (first_primitive, "primitive") } else { (1, "vertex") };
            let (columns, unit) = match array {
                Some((_, length)) => {
                    ([first, length.min(self.interface.records.columns[1].saturating_sub(first))], unit)
                }
                None if stage == Stage::Geometry => ([1, first_primitive - 2], unit),
                None => ([0, 1], ""),
            };
            rows.iter().try_for_each(|row| self.declare_record_row(row, columns, unit))?;
            if let Some((element, _)) = array {
                let invocation_count = self.interface.workgroup_size.iter().product::<u32>();
                for start in (0..columns[1]).step_by(invocation_count as usize) {
                    let index =
                        (compute_local_index(self) + self.int(start)).binary(Primitive::UMin, self.int(columns[1] - 1));
                    let mut part =
                        Pointer { base: (index * self.int(4 * self.types().get(element).words)).words[0], ..pointer };
                    part.layout.ty = element;
                    self.copy_to_column(part, &rows, index + self.int(first))?;
                }
            } else if stage != Stage::Geometry {
                self.copy_to_column(pointer, &rows, self.int(0))?;
            }
            let qualify = |mut row: Varying| {
                row.qualifiers.extend(is_indices.then_some(Decoration::PerPrimitiveEXT));
                row.qualifiers.dedup();
                row
            };
            self.interface.outputs.extend(rows.into_iter().map(qualify));
        }
        if stage == Stage::Geometry {
            let count = self.code.emit(Opcode::Get(self.emission_cells), &[], 1);
            self.store_record_word(header::COUNTS, self.int(0), count);
            self.declare_record_row(&describe_word(header::COUNTS, INT, "the vertex count".into()), [0, 1], "")?;
            for (row, name) in [(primitive_column::STRIP, "the strip"), (primitive_column::STREAM, "the stream")] {
                self.declare_record_row(
                    &describe_word(row, INT, name.into()),
                    [first_primitive, first_primitive - 2],
                    "vertex",
                )?;
            }
        }
        Ok(())
    }

    /// Lowers an instruction that emits a vertex or ends a primitive.
    pub(in crate::lower) fn lower_emission(&mut self, id: Id) -> Result<()> {
        if self.interface.stage != Stage::Geometry {
            return Err(self.make_invalid_error());
        }
        let [count, strip] =
            [0, 1].map(|cell| self.wrap_word(INT, self.code.emit(Opcode::Get(self.emission_cells + cell), &[], 1)));
        if matches!(self.module.op(id), Op::EndPrimitive | Op::EndStreamPrimitive) {
            self.code.emit(Opcode::Set(self.emission_cells + 1), &[(strip + self.int(1)).words[0]], 0);
            return Ok(());
        }
        for output in self.outputs.clone() {
            let pointer = self.get_pointer(output)?;
            let rows = self.list_output_rows(output, pointer.layout.ty)?;
            self.copy_to_column(pointer, &rows, count + self.int(1))?;
        }
        let first_primitive = self.interface.records.first_primitive_column;
        let stream = self
            .module
            .arg(id, 0)
            .some()
            .map_or(Ok(ZERO), |stream| self.get_number(stream).map(|number| number.words[0]))?;
        self.store_record_word(primitive_column::STRIP, count + self.int(first_primitive), strip.words[0]);
        self.store_record_word(primitive_column::STREAM, count + self.int(first_primitive), stream);
        let next = (count + self.int(1)).binary(Primitive::UMin, self.int(first_primitive - 2));
        self.code.emit(Opcode::Set(self.emission_cells), &[next.words[0]], 0);
        Ok(())
    }

    /// Lowers `OpSetMeshOutputsEXT` or `OpEmitMeshTasksEXT`.
    pub(in crate::lower) fn store_counts(&mut self, id: Id) -> Result<()> {
        let names: &[&str] = match self.interface.stage {
            Stage::Mesh => &["the vertex count", "the primitive count"],
            Stage::Task => &["the group count x", "the group count y", "the group count z"],
            _ => return Err(self.make_invalid_error()),
        };
        for ((&count, name), row) in self.module.args(id).iter().zip(names).zip(header::COUNTS..) {
            let word = self.get_number(count)?.words[0];
            self.store_record_word(row, self.int(0), word);
            self.declare_record_row(&describe_word(row, INT, name.to_string()), [0, 1], "")?;
        }
        Ok(())
    }

    /// Records that an any-hit shader ignores its intersection, or else terminates the ray.
    pub(in crate::lower) fn store_ray_status(&mut self, is_ignored: bool) -> Result<()> {
        let (row, status) =
            (ray_record::STATUS as u32, if is_ignored { ray_record::IGNORED } else { ray_record::TERMINATED });
        self.store_record_word(row, self.int(0), self.int(status).words[0]);
        self.declare_record_row(&describe_word(row, INT, "the status (1 ignores, 2 terminates)".into()), [0, 1], "")
    }

    /// Declares the logged arguments and the supplied results of a call of `kind` whose data has type `ty`.
    pub(in crate::lower) fn declare_call_log(&mut self, ty: Id, kind: u32) {
        const NAMES: [&str; call::DATA] = [
            "structure",
            "flags",
            "mask",
            "origin[0]",
            "origin[1]",
            "origin[2]",
            "t_min",
            "direction[0]",
            "direction[1]",
            "direction[2]",
            "t_max",
            "table offset",
            "table stride",
            "index",
            "kind",
        ];
        let describe = |(name, word): (&str, usize)| {
            describe_word(word as u32, if (ray::ORIGIN..ray::WORDS).contains(&word) { FLOAT } else { INT }, name.into())
        };
        let mut words: Vec<Varying> = NAMES.into_iter().zip(0..).map(describe).collect();
        words.extend(
            self.describe_payload("data", ty, call::DATA as u32).into_iter().take(call::ENTRY_WORDS - call::DATA),
        );
        let records = &mut self.interface.records;
        records.outputs.push(describe_word(ray_record::CALL_COUNT as u32, INT, "the call count".into()));
        for (entry, word) in (0..call::LOG_LENGTH).flat_map(|entry| words.iter().map(move |word| (entry, word))) {
            let first = (ray_record::CALLS + entry * call::ENTRY_WORDS) as u32;
            let scalar =
                Varying { word: first + word.word, name: format!("{} of call {entry}", word.name), ..word.clone() };
            if if kind == call::REPORT { word.word == call::KIND as u32 } else { word.word >= call::DATA as u32 } {
                records.inputs.push(scalar.clone());
            }
            records.outputs.push(scalar);
        }
    }
}
