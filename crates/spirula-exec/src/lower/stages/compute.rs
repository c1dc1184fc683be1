//! The inputs of compute shaders.

use spirula_grammar::{BuiltIn, Decoration, Op};
use spirula_ir::Id;
use spirula_ir::scalar::Number;

use super::interface_scalars::{Decorations, InterfaceScalar};
use super::{OutputAddress, Point, StageLowering};
use crate::abi::lane;
use crate::error::{Error, Result};
use crate::lower::Lowering;

const MAX_WORKGROUP_SIZE: u64 = 1024;

pub struct Compute;

impl StageLowering for Compute {
    fn reserved_word_count(&self) -> u32 {
        lane::COMPUTE_WORDS
    }

    fn set_workgroup_size(&self, lowering: &mut Lowering<'_>, mut size: [u32; 3]) -> Result<()> {
        let module = lowering.module;
        let is_size = |id: Id| module.decoration_value(id, Decoration::BuiltIn) == Some(BuiltIn::WorkgroupSize.0);
        if let Some(&id) = module.globals.iter().find(|&&id| module.op(id) != Op::Variable && is_size(id)) {
            for (side, word) in size.iter_mut().zip(lowering.get_words(id)?) {
                *side = lowering.code.get_constant(word).unwrap_or(0);
            }
        }
        if !(1..=MAX_WORKGROUP_SIZE)
            .contains(&size.iter().fold(1u64, |product, &side| product.saturating_mul(side.into())))
        {
            let [x, y, z] = size;
            return Err(Error::Unsupported(format!(
                "a workgroup of {x}x{y}x{z} invocations (the maximum is {MAX_WORKGROUP_SIZE})"
            )));
        }
        lowering.interface.workgroup_size = size;
        Ok(())
    }

    fn lower_built_in<'a>(
        &self,
        lowering: &mut Lowering<'a>,
        built_in: BuiltIn,
        position: u32,
        _: Decorations,
    ) -> Result<Option<Number<'a>>> {
        let (size, subgroup, axis) =
            (lowering.interface.workgroup_size, lowering.options.subgroup_size, position.min(2));
        Ok(Some(match built_in {
            BuiltIn::LocalInvocationId => lowering.load_lane_word(lane::LOCAL_ID + axis),
            BuiltIn::WorkgroupId => lowering.load_lane_word(lane::GROUP_ID + axis),
            BuiltIn::NumWorkgroups => lowering.load_lane_word(lane::GROUP_COUNT + axis),
            BuiltIn::WorkgroupSize => lowering.int(size[axis as usize]),
            BuiltIn::GlobalInvocationId => {
                lowering.load_lane_word(lane::GROUP_ID + axis) * lowering.int(size[axis as usize])
                    + lowering.load_lane_word(lane::LOCAL_ID + axis)
            }
            BuiltIn::LocalInvocationIndex => compute_local_index(lowering),
            BuiltIn::NumSubgroups => lowering.int(size.iter().product::<u32>().div_ceil(subgroup)),
            BuiltIn::SubgroupId => compute_local_index(lowering) / lowering.int(subgroup),
            _ => return Ok(None),
        }))
    }

    fn lower_location_input<'a>(
        &self,
        lowering: &mut Lowering<'a>,
        _: &InterfaceScalar,
        _: Option<Point<'a>>,
    ) -> Result<Number<'a>> {
        Err(lowering.make_invalid_error())
    }

    fn declare_output(&self, _: &mut Lowering<'_>, scalar: InterfaceScalar) -> Result<OutputAddress> {
        Err(Error::Unsupported(format!("the output {}", scalar.varying.name)))
    }
}

pub(super) fn compute_local_index<'a>(lowering: &Lowering<'a>) -> Number<'a> {
    let [x, y, z] = [0, 1, 2].map(|axis| lowering.load_lane_word(lane::LOCAL_ID + axis));
    let [width, height, _] = lowering.interface.workgroup_size;
    (z * lowering.int(height) + y) * lowering.int(width) + x
}
