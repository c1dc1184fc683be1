//! Stage inputs and outputs. Each is a per-invocation variable, initialized in block 0 or written out at the end.
//!
//! What differs between stages is behind [`StageLowering`], with one file per stage.

mod compute;
mod fragment;
mod interface_scalars;
mod record_outputs;
mod records;
mod vertex;

use spirula_grammar::{BuiltIn, StorageClass};
use spirula_ir::scalar::{Machine, Number, Numbers, Primitive};
use spirula_ir::views::Variable;
use spirula_ir::{EntryPoint, Id};

use super::pointer::Pointer;
use super::{FLOAT, INT, Lowering, flatten_numbers};
use crate::abi::{Stage, lane, region};
use crate::code::{Access, Opcode, Word, ZERO};
use crate::error::{Error, Result};
use crate::interface::Varying;
use crate::types::count_words;
use interface_scalars::{Decorations, InterfaceScalar};

/// Framebuffer coordinates.
type Point<'m> = [Number<'m>; 2];

/// The destination of an output: `word` words past the byte offset `base` in `region`.
pub(super) struct OutputAddress {
    base: Word,
    region: u32,
    word: u32,
}

/// The stage-specific part of lowering. It must agree with the stage's driver on the words in [`lane`].
pub(super) trait StageLowering {
    /// The number of private words that the driver reserves for inputs and outputs.
    fn reserved_word_count(&self) -> u32;

    /// Records the workgroup size, given the size that the execution modes declare. A stage without workgroups has none.
    fn set_workgroup_size(&self, _lowering: &mut Lowering<'_>, _size: [u32; 3]) -> Result<()> {
        Ok(())
    }

    /// Whether the invocation starts as a helper invocation.
    fn lower_helper_flag<'a>(&self, lowering: &Lowering<'a>) -> Number<'a> {
        lowering.int(0)
    }

    /// Reads element `position` of `built_in`. Returns `None` unless the built-in is specific to this stage.
    fn lower_built_in<'a>(
        &self,
        lowering: &mut Lowering<'a>,
        built_in: BuiltIn,
        position: u32,
        decorations: Decorations,
    ) -> Result<Option<Number<'a>>>;

    /// Reads an input `scalar` that has a location.
    fn lower_location_input<'a>(
        &self,
        lowering: &mut Lowering<'a>,
        scalar: &InterfaceScalar,
        point: Option<Point<'a>>,
    ) -> Result<Number<'a>>;

    /// Adds an output `scalar` to the interface, and returns its destination.
    fn declare_output(&self, lowering: &mut Lowering<'_>, scalar: InterfaceScalar) -> Result<OutputAddress>;
}

pub(super) fn get_stage_lowering(stage: Stage) -> &'static dyn StageLowering {
    match stage {
        Stage::Compute => &compute::Compute,
        Stage::Vertex => &vertex::Vertex,
        Stage::Fragment => &fragment::Fragment,
        _ => &records::RecordStage,
    }
}

impl<'a> Lowering<'a> {
    pub(in crate::lower) fn begin_stage(&mut self, entry: &EntryPoint<'_>) -> Result<()> {
        self.helper = self.new_cells(1)?;
        let is_helper = self.stage.lower_helper_flag(self);
        self.code.emit(Opcode::Set(self.helper), &[is_helper.words[0]], 0);
        if self.interface.stage.uses_records() {
            return self.begin_record_stage(entry);
        }
        // An initializer is an output even if no code mentions its variable.
        for &id in entry.interface {
            if StorageClass(self.module.word(id, Variable::STORAGE_CLASS)) == StorageClass::Output
                && self.module.arg(id, Variable::INITIALIZER).is_some()
            {
                self.get_value(id)?;
            }
        }
        Ok(())
    }

    /// Initializes the global variable `id` if it is an input, or registers it if it is an output.
    pub(in crate::lower) fn connect_stage_variable(&mut self, id: Id, pointer: Pointer) -> Result<()> {
        if pointer.class == StorageClass::Output {
            self.outputs.push(id);
        }
        if pointer.class != StorageClass::Input {
            return Ok(());
        }
        let scalars = self.list_interface_scalars(id)?;
        if let [InterfaceScalar { built_in: Some((BuiltIn::HelperInvocation, _)), .. }] = scalars[..]
            && let Some(local) = pointer.local
        {
            self.locals[local as usize].cells = self.helper..self.helper + 1;
            return Ok(());
        }
        let numbers = scalars.iter().map(|scalar| self.lower_input(scalar, None)).collect::<Result<Numbers>>()?;
        self.interface
            .inputs
            .extend(scalars.into_iter().filter(|scalar| scalar.built_in.is_none()).map(|scalar| scalar.varying));
        self.store(pointer, &flatten_numbers(numbers))
    }

    pub(in crate::lower) fn load_word(&self, base: Word, region: u32, word: u32) -> Number<'a> {
        let access = Access { offset: 4 * word, bytes: 4 };
        self.wrap_word(INT, self.code.emit(Opcode::Load(access), &[base, self.code.constant(region)], 1))
    }

    pub(in crate::lower) fn load_lane_word(&self, word: u32) -> Number<'a> {
        self.load_word(ZERO, region::PRIVATE, word)
    }

    /// Reads an input `scalar`. A fragment input is interpolated at `point`, or by default as its decorations specify.
    fn lower_input(&mut self, scalar: &InterfaceScalar, point: Option<Point<'a>>) -> Result<Number<'a>> {
        let Some((built_in, position)) = scalar.built_in else {
            return self.stage.lower_location_input(self, scalar, point);
        };
        let number = match self.stage.lower_built_in(self, built_in, position, scalar.decorations)? {
            Some(number) => number,
            None => self.lower_common_built_in(built_in, position)?,
        };
        let kind = scalar.varying.kind;
        Ok(if kind.is_int() { number.cast(INT).resize(kind, false) } else { number.cast(kind) })
    }

    /// Reads a `varying` that is not interpolated. `read_word` reads one word of its vertex record.
    fn read_flat_input(&self, varying: &Varying, read_word: impl Fn(u32) -> Number<'a>) -> Number<'a> {
        let Varying { word, kind, .. } = *varying;
        match kind.bits() {
            64 => self.group_words(&flatten_numbers([read_word(word), read_word(word + 1)]), kind)[0],
            _ => read_word(word).cast(if kind.is_float() { FLOAT } else { INT }).narrow(kind),
        }
    }

    pub(in crate::lower) fn load_subgroup_lane(&mut self) -> Number<'a> {
        self.properties.uses_subgroups = true;
        self.load_lane_word(lane::NUMBER) & self.int(self.options.subgroup_size - 1)
    }

    /// One word of the ballot of the lanes below `end`.
    pub(in crate::lower) fn build_lower_lane_mask(&self, end: Number<'a>, word: u32) -> Number<'a> {
        let count = end.binary(Primitive::UMax, self.int(32 * word)) - self.int(32 * word);
        count.below(self.int(32)).select(!(count.int(-1) << count), count.int(-1))
    }

    /// Reads element `position` of a built-in input that every stage has.
    fn lower_common_built_in(&mut self, built_in: BuiltIn, position: u32) -> Result<Number<'a>> {
        use BuiltIn as B;
        let subgroup = self.options.subgroup_size;
        Ok(match built_in {
            B::SubgroupSize => self.int(subgroup),
            B::SubgroupLocalInvocationId => self.load_subgroup_lane(),
            B::SubgroupEqMask | B::SubgroupGeMask | B::SubgroupGtMask | B::SubgroupLeMask | B::SubgroupLtMask => {
                let own = self.load_subgroup_lane();
                let (first, end) = match built_in {
                    B::SubgroupEqMask => (own, own + own.int(1)),
                    B::SubgroupGeMask => (own, self.int(subgroup)),
                    B::SubgroupGtMask => (own + own.int(1), self.int(subgroup)),
                    B::SubgroupLeMask => (own.int(0), own + own.int(1)),
                    _ => (own.int(0), own),
                };
                self.build_lower_lane_mask(end, position % 4) & !self.build_lower_lane_mask(first, position % 4)
            }
            B::DrawIndex | B::ViewIndex | B::DeviceIndex => self.int(0),
            _ => return Err(Error::Unsupported(format!("the input {built_in}"))),
        })
    }

    pub(in crate::lower) fn end_stage(&mut self) -> Result<()> {
        if self.interface.stage.uses_records() {
            return self.end_record_stage();
        }
        for id in std::mem::take(&mut self.outputs) {
            self.begin_instruction(id)?;
            let (scalars, pointer) = (self.list_interface_scalars(id)?, self.get_pointer(id)?);
            let mut words = &self.load(pointer)?[..];
            for scalar in scalars {
                let own = words
                    .split_off(..count_words(scalar.varying.kind) as usize)
                    .ok_or_else(|| self.make_invalid_error())?;
                self.lower_output(self.group_words(own, scalar.varying.kind)[0].widen(scalar.varying.signed), scalar)?;
            }
        }
        Ok(())
    }

    fn lower_output(&mut self, number: Number<'a>, scalar: InterfaceScalar) -> Result<()> {
        let OutputAddress { base, region, word } = self.stage.declare_output(self, scalar)?;
        for (word, value) in (word..).zip(flatten_numbers([number])) {
            self.code.emit(
                Opcode::Store(Access { offset: 4 * word, bytes: 4 }),
                &[base, self.code.constant(region), value],
                0,
            );
        }
        Ok(())
    }
}
