//! Shapes with many entry points, on which a walk of the module or the call graph per entry point is quadratic.

use super::{Parts, call_chain};

/// All entry points share one call chain, whose last function uses a variable.
pub fn entry_points(size: usize) -> Parts {
    let mut parts = call_chain(size);
    parts.entries = "%used ".to_owned() + &each!(n in 0..size, "OpEntryPoint GLCompute %e{n} \"e{n}\" %used %unused");
    parts.globals += "%in = OpTypePointer Input %int %used = OpVariable %in Input %unused = OpVariable %in Input";
    parts.functions = parts.functions.replace("%end =", "%last = OpLoad %int %used %end =");
    parts.notes = each!(n in 0..size, "OpExecutionMode %e{n} LocalSize 1 1 1");
    parts.functions += &each!(n in 0..size, "%e{n} = OpFunction %void None %action %l{n} = OpLabel
        %r{n} = OpFunctionCall %void %main2 OpReturn OpFunctionEnd");
    parts.functions += "%main2 = OpFunction %void None %action %l = OpLabel %w = OpAccessChain %stored %buffer %zero
        %i = OpLoad %int %w %o = OpFunctionCall %int %work %i OpStore %w %o OpReturn OpFunctionEnd";
    parts
}

/// Each entry point also has a variable of its own.
pub fn entry_point_variables(size: usize) -> Parts {
    let mut parts = entry_points(size);
    parts.entries += &each!(n in 0..size, "OpEntryPoint GLCompute %g{n} \"g{n}\" %used %input{n}");
    parts.notes += &each!(n in 0..size, "OpExecutionMode %g{n} LocalSize 1 1 1");
    parts.globals += &each!(n in 0..size, " %input{n} = OpVariable %in Input");
    parts.functions += &each!(n in 0..size, " %g{n} = OpFunction %void None %action %gl{n} = OpLabel
        %gv{n} = OpLoad %int %input{n} %gr{n} = OpFunctionCall %void %main2 OpReturn OpFunctionEnd");
    parts
}

/// Each entry point has several execution modes, and an instruction whose operands they limit.
pub fn mesh_entry_points(size: usize) -> Parts {
    let mut parts = call_chain(1);
    parts.needs_spirv_1_4 = true;
    parts.capabilities = "OpCapability MeshShadingEXT".into();
    parts.extensions = "OpExtension \"SPV_EXT_mesh_shader\"".into();
    parts.entries = "%buffer ".to_owned() + &each!(n in 0..size, "OpEntryPoint MeshEXT %e{n} \"e{n}\"");
    parts.notes = each!(n in 0..size, "OpExecutionMode %e{n} LocalSize 1 1 1 OpExecutionMode %e{n} OutputPoints
        OpExecutionMode %e{n} OutputVertices 2 OpExecutionMode %e{n} OutputPrimitivesEXT 2");
    parts.functions += &each!(n in 0..size, " %e{n} = OpFunction %void None %action %l{n} = OpLabel
        OpSetMeshOutputsEXT %two %one OpReturn OpFunctionEnd");
    parts
}
