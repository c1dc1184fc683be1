//! The fixed-function settings of a script: samplers, and the `DEPTH`, `STENCIL` and `BLEND` blocks.

use spirula_exec::{
    AddressMode, Blend, BlendFactor, BlendOp, CompareOp, Depth, Filter, Sampler, Stage, Stencil, StencilOp,
};

use super::lines::{Lines, make_unexpected_error};
use super::{Error, Result};

/// The script's name of each comparison.
pub const COMPARE_OPS: &[(&str, CompareOp)] = &[
    ("never", CompareOp::Never),
    ("less", CompareOp::Less),
    ("equal", CompareOp::Equal),
    ("less_or_equal", CompareOp::LessOrEqual),
    ("greater", CompareOp::Greater),
    ("not_equal", CompareOp::NotEqual),
    ("greater_or_equal", CompareOp::GreaterOrEqual),
    ("always", CompareOp::Always),
];

/// The script's name of each address mode.
pub const ADDRESS_MODES: &[(&str, AddressMode)] = &[
    ("repeat", AddressMode::Repeat),
    ("mirrored_repeat", AddressMode::MirroredRepeat),
    ("clamp_to_edge", AddressMode::ClampToEdge),
    ("clamp_to_border", AddressMode::ClampToBorder),
    ("mirror_clamp_to_edge", AddressMode::MirrorClampToEdge),
];

const FILTERS: &[(&str, Filter)] = &[("nearest", Filter::Nearest), ("linear", Filter::Linear)];

const BORDERS: &[(&str, [f32; 4])] = &[
    ("float_transparent_black", [0.0; 4]),
    ("int_transparent_black", [0.0; 4]),
    ("float_opaque_black", [0.0, 0.0, 0.0, 1.0]),
    ("int_opaque_black", [0.0, 0.0, 0.0, 1.0]),
    ("float_opaque_white", [1.0; 4]),
    ("int_opaque_white", [1.0; 4]),
];

const STENCIL_OPS: &[(&str, StencilOp)] = &[
    ("keep", StencilOp::Keep),
    ("zero", StencilOp::Zero),
    ("replace", StencilOp::Replace),
    ("increment_and_clamp", StencilOp::IncrementAndClamp),
    ("decrement_and_clamp", StencilOp::DecrementAndClamp),
    ("invert", StencilOp::Invert),
    ("increment_and_wrap", StencilOp::IncrementAndWrap),
    ("decrement_and_wrap", StencilOp::DecrementAndWrap),
];

const BLEND_FACTORS: &[(&str, BlendFactor)] = &[
    ("zero", BlendFactor::Zero),
    ("one", BlendFactor::One),
    ("src_color", BlendFactor::SrcColor),
    ("one_minus_src_color", BlendFactor::OneMinusSrcColor),
    ("dst_color", BlendFactor::DstColor),
    ("one_minus_dst_color", BlendFactor::OneMinusDstColor),
    ("src_alpha", BlendFactor::SrcAlpha),
    ("one_minus_src_alpha", BlendFactor::OneMinusSrcAlpha),
    ("dst_alpha", BlendFactor::DstAlpha),
    ("one_minus_dst_alpha", BlendFactor::OneMinusDstAlpha),
    ("constant_color", BlendFactor::ConstantColor),
    ("one_minus_constant_color", BlendFactor::OneMinusConstantColor),
    ("constant_alpha", BlendFactor::ConstantAlpha),
    ("one_minus_constant_alpha", BlendFactor::OneMinusConstantAlpha),
    ("src_alpha_saturate", BlendFactor::SrcAlphaSaturate),
];

const BLEND_OPS: &[(&str, BlendOp)] = &[
    ("add", BlendOp::Add),
    ("subtract", BlendOp::Subtract),
    ("reverse_subtract", BlendOp::ReverseSubtract),
    ("min", BlendOp::Min),
    ("max", BlendOp::Max),
];

/// A shader's type; `None` for `multi`.
pub fn parse_stage(lines: &mut Lines<'_>) -> Result<Option<Stage>> {
    Ok(match lines.word("a shader type")? {
        name if let Some(stage) = Stage::from_name(name) => Some(stage),
        "multi" => None,
        other => return Err(Error::unsupported(format!("the shader type {other:?}"))),
    })
}

pub fn parse_sampler(lines: &mut Lines<'_>) -> Result<Sampler> {
    let (mut sampler, mut max_lod) = (Sampler { compare: CompareOp::Never, ..Sampler::default() }, None);
    while let Some(word) = lines.next_word() {
        match word {
            "MAG_FILTER" => sampler.mag_filter = lines.parse_choice(FILTERS)?,
            "MIN_FILTER" => sampler.min_filter = lines.parse_choice(FILTERS)?,
            "MIPMAP_MODE" => sampler.mipmap_mode = lines.parse_choice(FILTERS)?,
            "ADDRESS_MODE_U" => sampler.address_modes[0] = lines.parse_choice(ADDRESS_MODES)?,
            "ADDRESS_MODE_V" => sampler.address_modes[1] = lines.parse_choice(ADDRESS_MODES)?,
            "ADDRESS_MODE_W" => sampler.address_modes[2] = lines.parse_choice(ADDRESS_MODES)?,
            "BORDER_COLOR" => sampler.border = lines.parse_choice(BORDERS)?,
            "MIN_LOD" => sampler.min_lod = lines.parse_number("a level")?,
            "MAX_LOD" => max_lod = Some(lines.parse_number("a level")?),
            "NORMALIZED_COORDS" | "UNNORMALIZED_COORDS" => sampler.unnormalized = word != "NORMALIZED_COORDS",
            "COMPARE" => sampler.compare_enable = lines.parse_switch()?,
            "COMPARE_OP" => sampler.compare = lines.parse_choice(COMPARE_OPS)?,
            _ => return Err(make_unexpected_error(word)),
        }
    }
    Ok(Sampler { max_lod: max_lod.unwrap_or(if sampler.unnormalized { 0.0 } else { 1.0 }), ..sampler })
}

pub fn parse_depth(lines: &mut Lines<'_>, depth: &mut Depth) -> Result<()> {
    while let Some(word) = lines.next_in_block("DEPTH")? {
        match word {
            "TEST" => depth.test = lines.parse_switch()?,
            "WRITE" => depth.write = lines.parse_switch()?,
            "CLAMP" => depth.clamp = lines.parse_switch()?,
            "COMPARE_OP" => depth.compare = lines.parse_choice(COMPARE_OPS)?,
            "BOUNDS" => {
                let bounds =
                    [lines.keyword("min")?.parse_number("a depth")?, lines.keyword("max")?.parse_number("a depth")?];
                depth.bounds = Some(bounds).filter(|&bounds| bounds != [0.0, 1.0]);
            }
            "BIAS" => {
                depth.bias_constant = lines.keyword("constant")?.parse_number("a factor")?;
                depth.bias_clamp = lines.keyword("clamp")?.parse_number("a bias")?;
                depth.bias_slope = lines.keyword("slope")?.parse_number("a factor")?;
            }
            _ => return Err(make_unexpected_error(word)),
        }
    }
    Ok(())
}

/// Updates one face or both, and tells whether the block turns the test on or off.
pub fn parse_stencil(lines: &mut Lines<'_>, faces: &mut [Stencil; 2]) -> Result<Option<bool>> {
    let (first, last) = lines.parse_choice(&[("front", (0, 0)), ("back", (1, 1)), ("front_and_back", (0, 1))])?;
    let (mut face, mut test) = (faces[first], None);
    while let Some(word) = lines.next_in_block("STENCIL")? {
        match word {
            "TEST" => test = Some(lines.parse_switch()?),
            "FAIL_OP" => face.fail = lines.parse_choice(STENCIL_OPS)?,
            "PASS_OP" => face.pass = lines.parse_choice(STENCIL_OPS)?,
            "DEPTH_FAIL_OP" => face.depth_fail = lines.parse_choice(STENCIL_OPS)?,
            "COMPARE_OP" => face.compare = lines.parse_choice(COMPARE_OPS)?,
            "COMPARE_MASK" => face.compare_mask = lines.parse_number::<u32>("a mask")? as u8,
            "WRITE_MASK" => face.write_mask = lines.parse_number::<u32>("a mask")? as u8,
            "REFERENCE" => face.reference = lines.parse_number::<u32>("a value")? as u8,
            _ => return Err(make_unexpected_error(word)),
        }
    }
    faces[first..=last].fill(face);
    Ok(test)
}

pub fn parse_blend(lines: &mut Lines<'_>) -> Result<Blend> {
    let mut blend = Blend::default();
    while let Some(word) = lines.next_in_block("BLEND")? {
        let equation = if word.contains("ALPHA") { &mut blend.alpha } else { &mut blend.color };
        match word {
            "SRC_COLOR_FACTOR" | "SRC_ALPHA_FACTOR" | "COLOR_OP" | "ALPHA_OP" | "DST_COLOR_FACTOR"
            | "DST_ALPHA_FACTOR" => {}
            _ => return Err(make_unexpected_error(word)),
        }
        let advanced = |error: Error| Error { unsupported: true, ..error };
        match &word[..3] {
            "SRC" => equation.source = lines.parse_choice(BLEND_FACTORS).map_err(advanced)?,
            "DST" => equation.destination = lines.parse_choice(BLEND_FACTORS).map_err(advanced)?,
            _ => equation.op = lines.parse_choice(BLEND_OPS).map_err(advanced)?,
        }
    }
    Ok(blend)
}
