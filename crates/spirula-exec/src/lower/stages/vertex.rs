//! The inputs and outputs of vertex shaders.

use spirula_grammar::BuiltIn;
use spirula_ir::scalar::Number;

use super::interface_scalars::{Decorations, InterfaceScalar, get_record_word};
use super::{OutputAddress, Point, StageLowering};
use crate::abi::{lane, region, vertex_record};
use crate::error::Result;
use crate::lower::Lowering;

pub struct Vertex;

impl StageLowering for Vertex {
    fn reserved_word_count(&self) -> u32 {
        lane::VERTEX_WORDS
    }

    fn lower_built_in<'a>(
        &self,
        lowering: &mut Lowering<'a>,
        built_in: BuiltIn,
        _: u32,
        _: Decorations,
    ) -> Result<Option<Number<'a>>> {
        Ok(Some(match built_in {
            BuiltIn::VertexIndex => lowering.load_lane_word(lane::VERTEX),
            BuiltIn::InstanceIndex => lowering.load_lane_word(lane::INSTANCE),
            BuiltIn::BaseVertex => lowering.load_lane_word(lane::BASE_VERTEX),
            BuiltIn::BaseInstance => lowering.load_lane_word(lane::BASE_INSTANCE),
            _ => return Ok(None),
        }))
    }

    fn lower_location_input<'a>(
        &self,
        lowering: &mut Lowering<'a>,
        scalar: &InterfaceScalar,
        _: Option<Point<'a>>,
    ) -> Result<Number<'a>> {
        Ok(lowering.read_flat_input(&scalar.varying, |word| {
            lowering.load_lane_word(lane::ATTRIBUTES + word - vertex_record::LOCATIONS)
        }))
    }

    fn declare_output(&self, lowering: &mut Lowering<'_>, mut scalar: InterfaceScalar) -> Result<OutputAddress> {
        if let Some((built_in, position)) = scalar.built_in {
            scalar.varying.word = get_record_word(built_in, position)?;
        }
        let word = scalar.varying.word;
        lowering.interface.outputs.push(scalar.varying);
        Ok(OutputAddress { base: lowering.load_lane_word(lane::RECORD).words[0], region: region::VERTICES, word })
    }
}
