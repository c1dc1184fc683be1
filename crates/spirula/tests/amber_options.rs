//! AmberScript options take effect or are refused.

const SCRIPT: &str = r#"#!amber
SHADER compute s SPIRV-ASM
OpCapability Shader OpCapability GroupNonUniform OpMemoryModel Logical GLSL450
OpEntryPoint GLCompute %main "main" %size OpExecutionMode %main LocalSize 24 1 1
OpDecorate %size BuiltIn SubgroupSize OpDecorate %block Block OpMemberDecorate %block 0 Offset 0 OpMemberDecorate %block 1 Offset 4
OpDecorate %out DescriptorSet 0 OpDecorate %out Binding 0 OpDecorate %texture DescriptorSet 0 OpDecorate %texture Binding 1
%void = OpTypeVoid %signature = OpTypeFunction %void %uint = OpTypeInt 32 0 %float = OpTypeFloat 32 %vec2 = OpTypeVector %float 2
%block = OpTypeStruct %uint %float %image = OpTypeImage %float 2D 1 0 0 1 Unknown %sampled = OpTypeSampledImage %image
%zero = OpConstant %float 0 %origin = OpConstantNull %vec2
%p0 = OpTypePointer Input %uint %p1 = OpTypePointer StorageBuffer %block %p2 = OpTypePointer UniformConstant %sampled
%size = OpVariable %p0 Input %out = OpVariable %p1 StorageBuffer %texture = OpVariable %p2 UniformConstant
%main = OpFunction %void None %signature %entry = OpLabel %a = OpLoad %uint %size %t = OpLoad %sampled %texture
%b = OpImageSampleDrefExplicitLod %float %t %origin %zero Lod %zero %c = OpCompositeConstruct %block %a %b
OpStore %out %c OpReturn OpFunctionEnd
END
BUFFER out DATA_TYPE uint32 SIZE 2 FILL 0
IMAGE depth FORMAT D32_SFLOAT DIM_2D WIDTH 2 HEIGHT 2 FILL 0.5
SAMPLER shadow COMPARE on COMPARE_OP less
PIPELINE compute main
ATTACH s
SUBGROUP s
FULLY_POPULATED off
END
BIND BUFFER out AS storage DESCRIPTOR_SET 0 BINDING 0
BIND BUFFER depth AS combined_image_sampler SAMPLER shadow DESCRIPTOR_SET 0 BINDING 1
END
RUN main 1 1 1
EXPECT out IDX 0 EQ 32 0x3f800000
"#;

/// The error, or else the faults and failures, of the script with `old` replaced by `new`.
fn run_edited(old: &str, new: &str) -> String {
    match spirula::amber::run(&SCRIPT.replace(old, new), &Default::default(), &mut |_| unreachable!()) {
        Ok(outcome) => [outcome.faults, outcome.failures].concat().join("\n"),
        Err(error) => error.message,
    }
}

#[test]
fn options_take_effect_or_are_refused() {
    assert_eq!(run_edited("COMPARE on", "COMPARE on"), "");
    assert_eq!(run_edited("POPULATED off", "POPULATED on"), "");
    for (old, new, expected) in [
        ("COMPARE on", "COMPARE off", "comparison disabled"),
        ("POPULATED off", "POPULATED on REQUIRED_SIZE 16", "a multiple of 16, not 24"),
        ("POPULATED off", "POPULATED on REQUIRED_SIZE MIN", "is 4, expected EQ 32"),
        ("POPULATED off", "POPULATED on VARYING_SIZE on", "is 8, expected EQ 32"),
        ("POPULATED off", "POPULATED off VARYING_SIZE on REQUIRED_SIZE 8", "cannot be combined"),
        ("DIM_2D", "DIM_1D", "cannot have HEIGHT 2"),
        ("DIM_2D", "SIZE 4", "not by SIZE"),
        ("BINDING 0", "BINDING 0 BASE_MIP_LEVEL 1", "only to images"),
        ("BINDING 1", "BINDING 1 DESCRIPTOR_OFFSET 4", "only to uniform and storage"),
        ("AS storage", "AS storage SAMPLER shadow", "expected DESCRIPTOR_SET"),
        ("BUFFER out AS storage", "BUFFER_ARRAY out out AS push_constant", "only one buffer"),
        ("RUN main", "SET other 1\nRUN main", "expected ENGINE_DATA"),
    ] {
        let actual = run_edited(old, new);
        assert!(actual.contains(expected), "{new}: {actual}");
    }
}
