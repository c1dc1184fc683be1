//! What a module reads and writes: the entry point, global variables, resources, and how a value becomes observable.
//!
//! A workgroup has one invocation, which owns a row of the output buffer. A fragment writes only its colour.

use std::collections::BTreeSet;

use crate::types::Type;
use crate::{DEBUG_ONLY, Generator, Id, Stage, Value, list};

/// How many words an invocation writes, and how many invocations the buffer has room for.
pub const OUTPUT_WORDS: u32 = 4;
pub const OUTPUT_ROWS: u32 = 8;
/// How many vectors the uniform block holds.
pub const INPUT_VECTORS: u32 = 8;

#[derive(Default)]
pub struct Interface {
    pub entry_points: Vec<Id>,
    /// The private and workgroup variables.
    pub variables: Vec<Value>,
    /// Those that the entry point must write first.
    unwritten: Vec<Value>,
    listed: Vec<Id>,
    pub input: Value,
    pub output: Value,
    /// The workgroup's id, or the fragment's varying.
    pub position: Value,
    /// An array of images, and a sampler.
    pub textures: Option<[Value; 2]>,
    /// The capabilities and extensions of rarer features, as instructions.
    required: BTreeSet<String>,
    reconverges: bool,
    pub has_vulkan_memory_model: bool,
    /// How many in a hundred results are decorated, and how many indices are not constants.
    pub decorated_share: u32,
    pub dynamic_share: u32,
}

impl Generator {
    pub fn declare_interface(&mut self) {
        self.interface.entry_points = (0..=u32::from(self.rng.percent(5))).map(|_| self.id()).collect();
        self.interface.dynamic_share = self.rng.pick(&[0, 10, 50]);
        let (uint, float) = (self.types.uint, self.types.float);
        let (uvec4, vec4) = (self.vector(uint, 4), self.vector(float, 4));
        if self.stage == Stage::Kernel {
            self.interface.output = self.global_variable("CrossWorkgroup", uvec4, None);
            return;
        }
        self.interface.decorated_share = self.rng.pick(&[0, 0, 0, 5, 30]);
        let vectors = self.laid_out(uvec4, INPUT_VECTORS, 16);
        self.interface.input = self.buffer("Uniform", "Block", vectors, 1);
        if self.stage == Stage::Fragment {
            self.interface.output = self.global_variable("Output", uvec4, None);
            self.interface.position = self.global_variable("Input", vec4, None);
            self.decorate(self.interface.output.id, "Location 0");
            self.decorate(self.interface.position.id, "Location 0");
            self.interface.unwritten.push(self.interface.output);
        } else {
            let row = self.laid_out(uint, OUTPUT_WORDS, 4);
            let (rows, uvec3) = (self.laid_out(row, OUTPUT_ROWS, 4 * OUTPUT_WORDS), self.vector(uint, 3));
            let (class, block) = if self.minor < 3 { ("Uniform", "BufferBlock") } else { ("StorageBuffer", "Block") };
            self.interface.output = self.buffer(class, block, rows, 0);
            self.interface.position = self.global_variable("Input", uvec3, None);
            self.decorate(self.interface.position.id, "BuiltIn WorkgroupId");
        }
        self.interface.has_vulkan_memory_model =
            self.stage == Stage::Compute && self.minor >= 5 && self.rng.percent(40);
        if self.interface.has_vulkan_memory_model {
            self.require("OpCapability VulkanMemoryModel");
            self.require("OpCapability VulkanMemoryModelDeviceScope");
        } else if self.stage == Stage::Compute && self.rng.percent(6) {
            let decoration = self.rng.word("Volatile Coherent");
            self.decorate(self.interface.output.id, decoration);
        }
        self.interface.reconverges = self.rng.percent(8);
        if self.interface.reconverges {
            self.require("OpExtension \"SPV_KHR_maximal_reconvergence\"");
        }
        self.choose_features();
        if self.rng.percent(if self.interface.has_vulkan_memory_model { 60 } else { 20 }) {
            let image = self.ty(Type::Other(format!("OpTypeImage {float} 2D 0 0 0 1 Unknown")));
            let types = [self.ty(Type::Array(image, 2)), self.ty(Type::Other("OpTypeSampler".into()))];
            self.interface.textures = Some([0, 1].map(|at| self.resource("UniformConstant", types[at], 2 + at as u32)));
            self.types.pool.extend([vec4; 2]);
        }
        for _ in 0..self.rng.below(4) {
            let (ty, is_shared) = (self.any_type(), self.stage == Stage::Compute && self.rng.percent(30));
            let initializer = (!is_shared && self.rng.percent(50)).then(|| self.constant(ty));
            let variable = self.global_variable(if is_shared { "Workgroup" } else { "Private" }, ty, initializer);
            self.interface.variables.push(variable);
            self.interface.unwritten.extend(initializer.is_none().then_some(variable));
        }
    }

    pub fn require(&mut self, instruction: &str) {
        self.interface.required.insert(instruction.to_owned());
    }

    /// Whether both sides of a branch may be one block.
    pub fn allows_equal_targets(&self) -> bool {
        self.minor < 6 && !self.interface.reconverges
    }

    pub fn global_variable(&mut self, class: &'static str, pointee: Id, initializer: Option<Value>) -> Value {
        let ty = self.ty(Type::Pointer(class, pointee));
        let id = self.global(&format!("OpVariable {ty} {class}{}", list(initializer)));
        self.interface.listed.extend((self.minor >= 4 || matches!(class, "Input" | "Output")).then_some(id));
        Value { id, ty }
    }

    pub fn laid_out(&mut self, element: Id, count: u32, stride: u32) -> Id {
        let array = self.distinct_type(Type::Array(element, count));
        self.decorate(array, format!("ArrayStride {stride}"));
        array
    }

    pub fn buffer(&mut self, class: &'static str, decoration: &str, member: Id, binding: u32) -> Value {
        let block = self.declare_block(decoration, member);
        self.resource(class, block, binding)
    }

    pub fn declare_block(&mut self, decoration: &str, member: Id) -> Id {
        let block = self.distinct_type(Type::Struct(vec![member]));
        self.decorate(block, decoration);
        self.annotations.push(format!("OpMemberDecorate {block} 0 Offset 0"));
        block
    }

    pub fn resource(&mut self, class: &'static str, ty: Id, binding: u32) -> Value {
        let variable = self.global_variable(class, ty, None);
        self.decorate(variable.id, "DescriptorSet 0");
        self.decorate(variable.id, format!("Binding {binding}"));
        variable
    }

    /// Everything before the names.
    pub fn preamble(&self) -> Vec<String> {
        let Interface { entry_points, listed, required, reconverges, .. } = &self.interface;
        let (is_kernel, listed) = (self.stage == Stage::Kernel, list(listed));
        let mut capabilities = vec![if is_kernel { "Kernel" } else { "Shader" }.to_owned()];
        capabilities.push(if is_kernel { "Addresses" } else { "ShaderNonUniform" }.to_owned());
        for (kind, widths) in [("Int", &self.types.int_widths), ("Float", &self.types.float_widths)] {
            capabilities.extend(widths.iter().filter(|&&width| width != 32).map(|width| format!("{kind}{width}")));
        }
        let mut lines = vec![format!("; Version: 1.{}", self.minor)];
        lines.extend(capabilities.iter().map(|capability| format!("OpCapability {capability}")));
        lines.extend(required.iter().cloned());
        lines.extend((!is_kernel).then(|| "OpExtension \"SPV_EXT_descriptor_indexing\"".to_owned()));
        lines.push(format!("{DEBUG_ONLY}OpExtension \"SPV_KHR_non_semantic_info\""));
        lines.push(format!("{DEBUG_ONLY}%debug = OpExtInstImport \"NonSemantic.Shader.DebugInfo.100\""));
        lines.extend((!is_kernel).then(|| "%glsl = OpExtInstImport \"GLSL.std.450\"".to_owned()));
        let (memory, model, mode) = match self.stage {
            Stage::Compute if self.interface.has_vulkan_memory_model => {
                ("Logical Vulkan", "GLCompute", "LocalSize 1 1 1")
            }
            Stage::Compute => ("Logical GLSL450", "GLCompute", "LocalSize 1 1 1"),
            Stage::Fragment => ("Logical GLSL450", "Fragment", "OriginUpperLeft"),
            Stage::Kernel => ("Physical64 OpenCL", "Kernel", "LocalSize 1 1 1"),
        };
        lines.push(format!("OpMemoryModel {memory}"));
        for (function, name) in entry_points.iter().zip(["main", "other"]) {
            lines.push(format!("OpEntryPoint {model} {function} \"{name}\"{listed}"));
        }
        for mode in [mode].into_iter().chain(reconverges.then_some("MaximallyReconvergesKHR")) {
            lines.extend(entry_points.iter().map(|function| format!("OpExecutionMode {function} {mode}")));
        }
        lines.push(format!("{DEBUG_ONLY}%text = OpString \"one\ntwo\nthree\nfour\n\""));
        lines
    }

    /// Writes the variables that have no initializer, and takes derivatives and runs barriers while control flow is
    /// uniform.
    pub fn start_main(&mut self) {
        for variable in self.interface.unwritten.clone() {
            let value = self.pointee(variable.ty).map(|(_, ty)| self.constant(ty));
            self.line(format!("OpStore {variable}{}", list(value)));
        }
        if self.interface.has_vulkan_memory_model {
            self.emit_ordered_copy();
            self.emit_fetches_around_barrier();
        }
        if let (Stage::Fragment, Some((_, ty))) = (self.stage, self.position_type()) {
            let varying = self.emit("Load", ty, format!("{}", self.interface.position));
            let op = self.rng.word("DPdx DPdy Fwidth");
            let (slope, lane) = (self.emit(op, ty, format!("{varying}")), self.rng.below(4));
            self.emit("CompositeExtract", self.types.float, format!("{slope} {lane}"));
        }
    }

    fn position_type(&self) -> Option<(&'static str, Id)> {
        (self.stage != Stage::Kernel).then(|| self.pointee(self.interface.position.ty))?
    }

    pub fn chain(&mut self, base: Value, pointee: Id, indices: &[Value]) -> Value {
        let class = self.pointee(base.ty).expect("a pointer").0;
        let ty = self.ty(Type::Pointer(class, pointee));
        self.hidden("AccessChain", ty, format!("{base}{}", list(indices)))
    }
}
