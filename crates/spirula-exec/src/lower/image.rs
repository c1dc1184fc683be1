//! Image instructions. Projection, derivatives and narrow types become ordinary code around one machine operation.
//!
//! An image or a sampler is the word of its descriptor's region, and a sampled image is the two side by side, so they
//! pass through copies, calls, selects and phis like any value.

use spirula_grammar::{Dim, ImageOperands, Op, StorageClass};
use spirula_ir::Id;
use spirula_ir::image::{ImageInst, ImageKind};
use spirula_ir::scalar::{Kind, Number, Numbers};

use super::pointer::Pointer;
use super::{FLOAT, INT, Lowering, flatten_numbers};
use crate::abi::{Stage, lane, region};
use crate::code::{Opcode, Word, ZERO};
use crate::error::{Error, Result};
use crate::image::{Action, ImageOp, ImageShape, operand};
use crate::types::{Shape, ValueLayout};

impl<'a> Lowering<'a> {
    pub(super) fn lower_image_instruction(&mut self, id: Id) -> Result<()> {
        let (module, op) = (self.module, self.module.op(id));
        let inst = module.image_inst(id).ok_or_else(|| self.make_invalid_error())?;
        let (handles, ty) = if inst.kind() == ImageKind::TexelPointer {
            let pointer = self.get_pointer(inst.image())?;
            (self.load(pointer)?, pointer.layout.ty)
        } else {
            (self.get_words(inst.image())?, module.ty(inst.image()))
        };
        let (&Shape::Handle { image: Some(shape), .. }, &[image, ..]) = (&self.types().get(ty).shape, &handles[..])
        else {
            return Err(self.make_invalid_error());
        };
        let table =
            self.code.get_constant(image).and_then(|word| (word / region::ELEMENTS).checked_sub(region::FIRST_BINDING));
        let mut args = [ZERO; operand::COUNT];
        (args[operand::IMAGE], args[operand::SAMPLER]) = (image, handles[handles.len() - 1]);
        self.collect_image_operands(&inst, shape, op == Op::ImageQueryLod, &mut args)?;

        let run = |this: &Self, action, args: &[Word]| {
            let has_offset = args.iter().skip(operand::OFFSET).take(3).any(|&word| word != ZERO);
            let op = ImageOp { has_offset, ..ImageOp::new(action, shape, inst.dref().is_some()) };
            let first = this.code.emit(Opcode::Image(op), args, 4);
            [first, first + 1, first + 2, first + 3]
        };
        let words = match (inst.kind(), op) {
            (ImageKind::Query, Op::ImageQueryLod) => run(self, Action::Lod, &args),
            (ImageKind::Query, Op::ImageQueryLevels) => run(self, Action::Levels, &args),
            (ImageKind::Query, Op::ImageQuerySamples) => run(self, Action::Samples, &args),
            (ImageKind::Query, Op::ImageQuerySize | Op::ImageQuerySizeLod) => run(self, Action::Size, &args),
            (ImageKind::Query, _) => return Err(Error::Unsupported(op.to_string())),
            (ImageKind::Sample, _) => run(self, Action::Sample { gradients: inst.lod().is_none() }, &args),
            (ImageKind::Gather, _) => {
                let component = inst.component().map_or(Ok(0), |component| self.get_constant(component))? as u8 % 4;
                let offsets = inst.operand(ImageOperands::ConstOffsets).or(inst.operand(ImageOperands::Offsets));
                match offsets.map(|offsets| self.get_words(offsets)).transpose()?.as_deref() {
                    None => run(self, Action::Gather(component), &args),
                    // Each texel is the (i0, j0) one of a gather with its own offset.
                    Some(offsets) if offsets.len() == 8 => [0, 2, 4, 6].map(|position| {
                        args[operand::OFFSET..][..2].copy_from_slice(&offsets[position..position + 2]);
                        run(self, Action::Gather(component), &args)[3]
                    }),
                    Some(_) => return Err(self.make_invalid_error()),
                }
            }
            (ImageKind::Fetch | ImageKind::Read, _) => {
                run(self, Action::Read, &[run(self, Action::Locate, &args)[0], image])
            }
            (ImageKind::Write, _) => {
                self.record_write(table);
                let texel = self.get_numbers(inst.texel().unwrap_or_default())?;
                let mut texel = flatten_numbers(texel.into_iter().map(|number| number.widen(shape.signed)));
                texel.resize(4, ZERO);
                run(self, Action::Write, &[&[run(self, Action::Locate, &args)[0], image], &texel[..]].concat());
                return Ok(());
            }
            (ImageKind::TexelPointer, _) => {
                let (base, layout) =
                    (run(self, Action::Locate, &args)[0], ValueLayout::new(module.pointee(module.ty(id)), true));
                self.define_pointer(
                    id,
                    Pointer { base, region: image, layout, class: StorageClass::Image, local: None, table },
                );
                return Ok(());
            }
        };
        // Every texel is resident.
        let ty = if inst.is_sparse() { module.element_type(module.ty(id), 1) } else { module.ty(id) };
        let (kind, residency) = (self.get_scalar_type(ty)?.0, inst.is_sparse().then(|| self.int(0)));
        let lanes = module.lanes(ty) as usize;
        let numbers: Numbers = match kind {
            Kind::Int(64) if inst.kind() != ImageKind::Query => {
                let red = self.group_words(&words, kind)[0];
                [red, red.int(0), red.int(0), red.int(1)].into()
            }
            Kind::Float(_) => self.group_words(&words, FLOAT).iter().map(|number| number.convert(kind)).collect(),
            _ => self.group_words(&words, INT).iter().map(|number| number.resize(kind, false)).collect(),
        };
        self.define_numbers(id, residency.into_iter().chain(numbers.into_iter().take(lanes)))
    }

    /// An operand's numbers in 32 bits; none if there is no such operand.
    fn get_32_bit_numbers(&mut self, id: Option<Id>) -> Result<Numbers<'a>> {
        let numbers = id.map_or(Ok(Numbers::new()), |id| self.get_numbers(id))?;
        Ok(numbers.iter().map(|n| if n.kind.is_float() { n.convert(FLOAT) } else { n.resize(INT, true) }).collect())
    }

    fn collect_image_operands(
        &mut self,
        inst: &ImageInst<'_>,
        shape: ImageShape,
        asks_lod: bool,
        args: &mut [Word],
    ) -> Result<()> {
        let mut put = |position: usize, most: usize, numbers: &[Number<'a>]| {
            args[position..position + most].iter_mut().zip(numbers).for_each(|(arg, number)| *arg = number.words[0]);
        };
        let filters = matches!(inst.kind(), ImageKind::Sample | ImageKind::Gather) || asks_lod;
        // Texels of a cube are addressed as those of an array of faces.
        let faces = shape.dim == Dim::Cube && !filters;
        let axes = if faces { 2 } else { ImageOp::axes(shape.dim) + usize::from(shape.dim == Dim::Cube) };
        let (mut coordinate, mut reference) =
            (self.get_32_bit_numbers(inst.coordinate().some())?, self.get_32_bit_numbers(inst.dref())?);
        if let Some(&divisor) = coordinate.get(axes).filter(|_| inst.is_projective()) {
            coordinate.iter_mut().chain(&mut reference).for_each(|number| *number = *number / divisor);
        }
        if shape.dim == Dim::SubpassData && self.interface.stage == Stage::Fragment {
            let pixel = self.load_point(lane::POSITION);
            coordinate.iter_mut().zip(pixel).for_each(|(number, pixel)| *number = *number + pixel.to_int(INT, true));
        }
        let (spatial, layer) = coordinate.split_at(axes.min(coordinate.len()));
        put(operand::COORDINATE, 3, spatial);
        put(operand::LAYER, usize::from(shape.arrayed || faces), layer);
        put(operand::REFERENCE, 1, &reference);
        put(operand::SAMPLE, 1, &self.get_32_bit_numbers(inst.sample())?);
        put(operand::LOD, 1, &self.get_32_bit_numbers(inst.lod().or(inst.operand(ImageOperands::Bias)))?);
        put(operand::MIN_LOD, 1, &[self.float(f32::MIN)]);
        put(operand::MIN_LOD, 1, &self.get_32_bit_numbers(inst.operand(ImageOperands::MinLod))?);
        put(
            operand::OFFSET,
            3,
            &self
                .get_32_bit_numbers(inst.operand(ImageOperands::ConstOffset).or(inst.operand(ImageOperands::Offset)))?,
        );
        let implicit = inst.has_implicit_lod() && inst.kind() != ImageKind::Gather;
        if implicit && self.interface.stage.has_workgroups() {
            self.enable_compute_derivatives()?;
        }
        for axis in 0..2 {
            let gradient = match implicit {
                true => spatial.iter().map(|&number| self.compute_quad_difference(number, axis, false)).collect(),
                false => self.get_32_bit_numbers(inst.grad().map(|(x, y)| if axis == 0 { x } else { y }))?,
            };
            put(operand::GRADIENTS + 3 * usize::from(axis), 3, &gradient);
        }
        Ok(())
    }
}
