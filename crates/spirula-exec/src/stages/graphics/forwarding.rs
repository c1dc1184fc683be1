//! Generates the vertex shader that feeds a fragment shader when that is run alone.

use crate::interface::Interface;

/// The location from which a [`forwarding_shader`] reads the position: the first after the inputs of `fragment`.
pub fn position_location(fragment: &Interface) -> u32 {
    fragment.inputs.iter().filter_map(|input| Some(input.location()?.0 + 1)).max().unwrap_or(0)
}

/// The assembly of a vertex shader that copies its attributes, bit for bit, to the inputs of `fragment`.
pub fn forwarding_shader(fragment: &Interface) -> String {
    let last = position_location(fragment);
    let join_lines = |line: &dyn Fn(u32) -> String| (0..=last).map(line).collect::<String>();
    let target = |location| if location == last { "BuiltIn Position".into() } else { format!("Location {location}") };
    format!(
        "OpCapability Shader\nOpMemoryModel Logical GLSL450\nOpEntryPoint Vertex %main \"main\"{}\n{}\
         %void = OpTypeVoid\n%signature = OpTypeFunction %void\n%float = OpTypeFloat 32\n%vec4 = OpTypeVector %float 4\n\
         %input = OpTypePointer Input %vec4\n%output = OpTypePointer Output %vec4\n{}\
         %main = OpFunction %void None %signature\n%entry = OpLabel\n{}OpReturn\nOpFunctionEnd\n",
        join_lines(&|location| format!(" %in{location} %out{location}")),
        join_lines(&|location| format!(
            "OpDecorate %in{location} Location {location}\nOpDecorate %out{location} {}\n",
            target(location)
        )),
        join_lines(&|location| format!(
            "%in{location} = OpVariable %input Input\n%out{location} = OpVariable %output Output\n"
        )),
        join_lines(&|location| format!("OpCopyMemory %out{location} %in{location}\n")),
    )
}
