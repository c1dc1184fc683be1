//! Matches the element type and the shape of a host array against the shader's declaration.

use super::failure::Failure;
use super::options::{Array, ElementClass};
use crate::exec::{Buffer, Format, Image, ImageShape, Types};
use spirula_grammar::Dim;
use spirula_ir::Id;

fn format_element_type(is_float: bool, size: u32) -> String {
    format!("{}-bit {}", 8 * size, if is_float { "floats" } else { "integers" })
}

/// Refuses an array whose element type occurs in none of `blocks`, such as NumPy's default `float64` for a buffer of
/// `float`. An array of bytes or of records matches any block.
pub fn check_element_type(types: &Types, blocks: &[Id], array: &Array) -> Result<(), Failure> {
    let Some((class, size @ 2..)) = array.element else { return Ok(()) };
    let (actual, mut declared) = ((class == ElementClass::Float, u32::from(size)), Vec::new());
    for &block in blocks {
        types.fields(block, types.size(block, 1), |field, _| {
            let element = (field.kind.is_float(), field.bytes());
            declared.extend((!declared.contains(&element)).then_some(element));
        });
    }
    if declared.is_empty() || declared.contains(&actual) {
        return Ok(());
    }
    let declared = Vec::from_iter(declared.into_iter().map(|(is_float, size)| format_element_type(is_float, size)));
    Err(Failure::usage(format_args!(
        "the array has {}, but the shader declares {}; convert it, or pass its bytes to reinterpret them",
        format_element_type(actual.0, actual.1),
        declared.join(" and "),
    )))
}

/// The image in `buffer` that has the dimensions of `array`: layers or depth, height, width, and optionally channels.
pub fn describe_image(declared: ImageShape, array: &Array, buffer: Buffer) -> Result<Image, Failure> {
    let axes: &[&str] = match declared.dim {
        Dim::_1D | Dim::Buffer => &["width"],
        Dim::_3D => &["depth", "height", "width"],
        _ => &["height", "width"],
    };
    let has_layers = declared.arrayed || declared.dim == Dim::Cube;
    let (extents, channel_count) = match array.shape.split_at_checked(axes.len() + usize::from(has_layers)) {
        _ if declared.multisampled => return Err(Failure::usage("an array cannot be bound as a multisampled image")),
        Some((extents, [])) => (extents, 1),
        Some((extents, &[count @ 1..=4])) => (extents, count),
        _ => {
            return Err(Failure::usage(format_args!(
                "the array has the shape {:?}; expected [{}{}], optionally followed by 1 to 4 channels",
                array.shape,
                if has_layers { "layers, " } else { "" },
                axes.join(", "),
            )));
        }
    };
    let size = std::array::from_fn(|axis| if axis < axes.len() { extents[extents.len() - 1 - axis] } else { 1 });
    let image = Image::new(buffer, select_format(declared, array, channel_count as usize)?, size);
    Ok(Image { layers: if has_layers { extents[0] } else { 1 }, ..image })
}

/// The format of texels that consist of `channel_count` elements of `array`.
fn select_format(declared: ImageShape, array: &Array, channel_count: usize) -> Result<Format, Failure> {
    let (class, size) = array.element.ok_or_else(|| Failure::usage("an image needs an array of numbers"))?;
    let numeric = match (class, declared.kind.is_float() && size <= 2) {
        (ElementClass::Float, _) => "SFLOAT",
        (ElementClass::Int, true) => "SNORM",
        (ElementClass::Uint, true) => "UNORM",
        (ElementClass::Int, false) => "SINT",
        (ElementClass::Uint, false) => "UINT",
    };
    let channels = "RGBA".chars().take(channel_count).map(|channel| format!("{channel}{}", 8 * u32::from(size)));
    let actual = format!("{}_{numeric}", String::from_iter(channels));
    let (expected, has_declared_format) = (declared.format_name(), Format::name_of(declared.format).is_some());
    let is_compatible = |format: &Format| match (has_declared_format, format.is_packed()) {
        (false, _) => format.is_integer() != declared.kind.is_float(),
        (true, true) => usize::from(format.bytes()) == channel_count * usize::from(size),
        (true, false) => actual == expected,
    };
    let format = Format::from_name(if has_declared_format { &expected } else { &actual }).filter(is_compatible);
    format.ok_or_else(|| Failure::usage(format_args!("the array has {actual} texels, but the shader reads {expected}")))
}
