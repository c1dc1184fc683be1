//! The inputs and outputs of fragment shaders.
//!
//! Interpolation is lowered to scalar code, so it is vectorized with the rest, and unused inputs cost nothing.

use spirula_grammar::{BuiltIn, ExecutionMode, Glsl, StorageClass};
use spirula_ir::Id;
use spirula_ir::scalar::{Kind, Number, Numbers, Primitive};

use super::interface_scalars::{Decorations, InterfaceScalar, get_record_word};
use super::{OutputAddress, Point, StageLowering};
use crate::abi::{MAX_ATTACHMENTS, Stage, lane, primitive, region, vertex_record};
use crate::code::ZERO;
use crate::error::{Error, Result};
use crate::lower::composite::select_element;
use crate::lower::{FLOAT, INT, Lowering, flatten_numbers};

pub struct Fragment;

impl StageLowering for Fragment {
    fn reserved_word_count(&self) -> u32 {
        lane::FRAGMENT_WORDS
    }

    fn lower_helper_flag<'a>(&self, lowering: &Lowering<'a>) -> Number<'a> {
        lowering.load_lane_word(lane::COVERAGE).equals(lowering.int(0))
    }

    fn lower_built_in<'a>(
        &self,
        lowering: &mut Lowering<'a>,
        built_in: BuiltIn,
        position: u32,
        decorations: Decorations,
    ) -> Result<Option<Number<'a>>> {
        Ok(Some(match built_in {
            BuiltIn::Layer | BuiltIn::ViewportIndex | BuiltIn::ShadingRateKHR => lowering.int(0),
            BuiltIn::FragCoord if position < 2 => {
                let mut coordinate = lowering.load_point(lane::POSITION)[position as usize];
                if position == 1 && lowering.interface.get_mode(ExecutionMode::OriginLowerLeft).is_some() {
                    coordinate =
                        lowering.load_word(ZERO, region::PRIMITIVES, primitive::FRAMEBUFFER_HEIGHT).cast(FLOAT)
                            - coordinate;
                }
                let is_integer = lowering.interface.get_mode(ExecutionMode::PixelCenterInteger).is_some();
                if is_integer { coordinate - lowering.float(0.5) } else { coordinate }
            }
            BuiltIn::FragCoord if position < 3 => {
                lowering.properties.reads_depth |= position == 2;
                lowering.load_lane_word(lane::POSITION + position)
            }
            BuiltIn::FragCoord => lowering.evaluate_plane(0, lowering.load_point(lane::POSITION)),
            BuiltIn::FrontFacing => lowering.load_primitive_word(primitive::FRONT_FACING),
            BuiltIn::PrimitiveId => lowering.load_primitive_word(primitive::ID),
            BuiltIn::SampleMask => lowering.load_lane_word(lane::COVERAGE),
            BuiltIn::SampleId | BuiltIn::SamplePosition => {
                lowering.properties.per_sample = true;
                let coordinate = lowering.load_point(lane::POSITION)[position as usize % 2];
                if built_in == BuiltIn::SampleId {
                    lowering.load_lane_word(lane::SAMPLE)
                } else {
                    coordinate - coordinate.unary(Primitive::Floor)
                }
            }
            // A point is drawn with these as the weights of its one vertex.
            BuiltIn::PointCoord => {
                lowering.compute_weights(lowering.load_point(lane::POSITION), false)[position as usize % 2]
            }
            BuiltIn::BaryCoordKHR | BuiltIn::BaryCoordNoPerspKHR => {
                let point = lowering.load_default_point(decorations);
                let [first, second] = lowering.compute_weights(point, built_in != BuiltIn::BaryCoordKHR);
                [lowering.float(1.0) - first - second, first, second][position.min(2) as usize]
            }
            BuiltIn::ClipDistance | BuiltIn::CullDistance => lowering.interpolate(
                get_record_word(built_in, position)?,
                lowering.compute_weights(lowering.load_point(lane::POSITION), false),
            ),
            _ => return Ok(None),
        }))
    }

    fn lower_location_input<'a>(
        &self,
        lowering: &mut Lowering<'a>,
        scalar: &InterfaceScalar,
        point: Option<Point<'a>>,
    ) -> Result<Number<'a>> {
        let InterfaceScalar { ref varying, decorations, vertex, .. } = *scalar;
        if !matches!(varying.kind, Kind::Float(..=32)) || decorations.flat || decorations.per_vertex {
            return Ok(lowering.read_flat_input(varying, |word| lowering.load_vertex_word(vertex, word)));
        }
        let point = point.unwrap_or_else(|| lowering.load_default_point(decorations));
        Ok(lowering.interpolate(varying.word, lowering.compute_weights(point, decorations.linear)).narrow(varying.kind))
    }

    fn declare_output(&self, lowering: &mut Lowering<'_>, scalar: InterfaceScalar) -> Result<OutputAddress> {
        let word = match scalar.built_in {
            Some((BuiltIn::FragDepth, _)) => {
                lowering.interface.writes_depth = true;
                lane::DEPTH
            }
            Some((BuiltIn::SampleMask, 0)) => {
                lowering.properties.writes_sample_mask = true;
                lane::SAMPLE_MASK
            }
            Some((BuiltIn::FragStencilRefEXT, _)) => {
                lowering.properties.writes_stencil = true;
                lane::STENCIL_REFERENCE
            }
            None if scalar.decorations.second_source => return Err(Error::Unsupported("dual-source blending".into())),
            None if scalar.varying.word < vertex_record::LOCATIONS + 4 * MAX_ATTACHMENTS => {
                let color_word = scalar.varying.word - vertex_record::LOCATIONS;
                lowering.properties.attachments |= 1 << (color_word / 4);
                lowering.interface.outputs.push(scalar.varying);
                lane::COLORS + color_word
            }
            _ => return Err(Error::Unsupported(format!("the output {}", scalar.varying.name))),
        };
        Ok(OutputAddress { base: ZERO, region: region::PRIVATE, word })
    }
}

impl<'a> Lowering<'a> {
    fn load_primitive_word(&self, word: u32) -> Number<'a> {
        self.load_word(self.load_lane_word(lane::PRIMITIVE).words[0], region::PRIMITIVES, word)
    }

    fn load_vertex_word(&self, vertex: u32, word: u32) -> Number<'a> {
        self.load_word(self.load_primitive_word(primitive::VERTICES + vertex).words[0], region::VERTICES, word)
    }

    pub(in crate::lower) fn load_point(&self, word: u32) -> Point<'a> {
        [0, 1].map(|axis| self.load_lane_word(word + axis).cast(FLOAT))
    }

    fn evaluate_plane(&self, plane: u32, point: Point<'a>) -> Number<'a> {
        let real = |word| self.load_primitive_word(word).cast(FLOAT);
        let [value, dx, dy] = [0, 1, 2].map(|word| real(primitive::PLANES + 3 * plane + word));
        value + dx * (point[0] - real(primitive::ORIGIN)) + dy * (point[1] - real(primitive::ORIGIN + 1))
    }

    /// The weights of vertices 1 and 2 at a point.
    fn compute_weights(&self, point: Point<'a>, linear: bool) -> Point<'a> {
        [0, 1].map(|i| match linear {
            true => self.evaluate_plane(1 + i, point) * self.load_primitive_word(primitive::W + i).cast(FLOAT),
            false => self.evaluate_plane(1 + i, point) / self.evaluate_plane(0, point),
        })
    }

    fn interpolate(&self, word: u32, [first, second]: Point<'a>) -> Number<'a> {
        let [a, b, c] = [0, 1, 2].map(|vertex| self.load_vertex_word(vertex, word).cast(FLOAT));
        a + first * (b - a) + second * (c - a)
    }

    /// The point at which an input with `decorations` is interpolated by default.
    fn load_default_point(&mut self, decorations: Decorations) -> Point<'a> {
        self.properties.per_sample |= decorations.sample;
        self.properties.uses_centroid |= decorations.centroid;
        self.load_point(if decorations.centroid { lane::CENTROID } else { lane::POSITION })
    }

    pub(in crate::lower) fn interpolate_at(&mut self, id: Id, op: Glsl, args: &[Id]) -> Result<()> {
        let pointer = self.get_pointer(args.first().copied().unwrap_or_default())?;
        let local =
            pointer.local.filter(|_| pointer.class == StorageClass::Input && self.interface.stage == Stage::Fragment);
        let variable = self.locals[local.ok_or_else(|| self.make_invalid_error())? as usize].variable;
        let corner = self.load_point(lane::POSITION).map(|coordinate| coordinate.unary(Primitive::Floor));
        let point = match (op, args) {
            (Glsl::InterpolateAtSample, &[_, sample]) => {
                let offset = (self.get_index(sample, false)? & self.int(15)) * self.int(8);
                [0, 1].map(|axis| {
                    corner[axis] + self.load_word(offset.words[0], region::PRIMITIVES, axis as u32).cast(FLOAT)
                })
            }
            (Glsl::InterpolateAtOffset, &[_, offset]) => {
                let offset = self.get_numbers(offset)?;
                [0, 1].map(|axis| corner[axis] + self.float(0.5) + offset[axis % offset.len()].convert(FLOAT))
            }
            _ => self.load_default_point(Decorations { centroid: true, ..Decorations::default() }),
        };
        // The whole variable is interpolated, and the pointer then picks from its words.
        let interpolated = self
            .list_interface_scalars(variable)?
            .iter()
            .map(|scalar| self.lower_input(scalar, Some(point)))
            .collect::<Result<Numbers>>()?;
        let interpolated = self.group_words(&flatten_numbers(interpolated), INT);
        if interpolated.is_empty() || self.get_word_count(self.module.ty(id)) > 16 {
            return Err(self.make_invalid_error());
        }
        let first = self.wrap_word(INT, pointer.base) / self.int(4) + self.int((pointer.layout.offset / 4) as u32);
        let words: Numbers = (0..self.get_word_count(self.module.ty(id)))
            .map(|word| select_element(&interpolated, first + self.int(word as u32)))
            .collect();
        self.define_numbers(id, words)
    }
}
