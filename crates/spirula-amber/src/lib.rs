//! Runs AmberScript, the test format of the Vulkan conformance suite, on the CPU executor.
//!
//! Commands take effect in order, as they are read. A shader is compiled when a pipeline first runs it.
//!
//! Users call it through `spirula::amber::run`, which supplies the [`Toolchain`].

mod buffers;
mod data;
mod expect;
mod lines;
mod pipeline;
mod ray_tracing;
mod run_command;
mod state;
mod subgroup;

use std::collections::{BTreeMap, HashMap};

use spirula_exec::{Buffer, Format, Geometry, Image, Options, Resources, Sampler, Stage, TraceEntry};
use spirula_grammar::TargetEnv;

use buffers::BufferInfo;
pub use data::DataType;
use lines::Lines;
use pipeline::Pipeline;
pub use state::{ADDRESS_MODES, COMPARE_OPS};

/// Why a script could not be run to its end.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    /// The line, from 1.
    pub line: usize,
    /// What is wrong.
    pub message: String,
    /// Whether the script may be sound, but needs a feature that is not supported.
    pub unsupported: bool,
}

impl Error {
    fn new(message: impl ToString) -> Error {
        Error { line: 0, message: message.to_string(), unsupported: false }
    }

    fn unsupported(feature: impl ToString) -> Error {
        spirula_exec::Error::Unsupported(feature.to_string()).into()
    }
}

impl From<spirula_exec::Error> for Error {
    fn from(error: spirula_exec::Error) -> Error {
        Error { unsupported: matches!(error, spirula_exec::Error::Unsupported(_)), ..Error::new(error) }
    }
}

type Result<T, E = Error> = std::result::Result<T, E>;

/// A shader in a language that the caller must compile.
pub struct Source<'a> {
    /// `GLSL` or `HLSL`.
    pub language: &'a str,
    /// Its stage.
    pub stage: Stage,
    /// Its `TARGET_ENV`.
    pub env: TargetEnv,
    /// Its text.
    pub text: &'a str,
}

/// The bytes of a file, and its size if it is a picture.
pub type FileContents = (Vec<u8>, Option<[u32; 2]>);

/// How a file that a script names is decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    /// To UTF-8 without a byte order mark.
    Text,
    /// Not at all.
    Binary,
    /// To rows of RGBA bytes, with a width and a height.
    Png,
}

/// The tools that turn a script's shaders into valid modules. Each returns its error as a message.
pub trait Toolchain {
    /// Compiles GLSL or HLSL.
    fn compile(&mut self, source: Source<'_>) -> Result<Vec<u32>, String>;
    /// Assembles `text` for `env`, or else for the version in its header comment, or else for `default_env`.
    fn assemble(&mut self, text: &str, env: Option<TargetEnv>, default_env: TargetEnv) -> Result<Vec<u32>, String>;
    /// Validates a module before it runs.
    fn validate(&mut self, words: &[u32]) -> Result<(), String>;
    /// Reads a file that the script names.
    fn read_file(&mut self, path: &str, kind: FileKind) -> Result<FileContents, String>;
    /// Runs the optimizer passes that `flags` name.
    fn optimize(&mut self, words: &[u32], flags: &[String]) -> Result<Vec<u32>, String>;
}

/// What a script that ran to its end found.
#[derive(Default)]
#[non_exhaustive]
pub struct Outcome {
    /// How many expectations were checked.
    pub expectations: usize,
    /// The first hundred that failed, each with its line, the index and both values.
    pub failures: Vec<String>,
    /// The first hundred shader faults. A faulting load gave zero, and a faulting store was dropped.
    pub faults: Vec<String>,
    /// The first hundred divergent barriers, derivatives and descriptor indices of a checked run.
    pub hazards: Vec<String>,
    /// The values of the traced invocation, from every `RUN`.
    pub trace: Vec<TraceEntry>,
    /// How many invocations executed each source line. GLSL and HLSL within the script have an empty file name.
    pub line_counts: BTreeMap<(String, u32), u64>,
    /// What `debugPrintf` printed.
    pub messages: Vec<String>,
    /// All buffers, as the script left them.
    pub resources: Resources,
    /// The colour attachment or storage image that was last written.
    pub picture: Option<Image>,
}

struct ShaderText<'s> {
    /// `None` for a module with several stages.
    stage: Option<Stage>,
    language: &'s str,
    env: Option<TargetEnv>,
    text: std::borrow::Cow<'s, str>,
    /// The script's line before the first of `text`, if that is inline GLSL or HLSL.
    line_offset: Option<u32>,
    words: Option<Vec<u32>>,
}

struct Script<'s, 'c> {
    options: &'s Options,
    toolchain: &'s mut (dyn Toolchain + 'c),
    shaders: HashMap<&'s str, ShaderText<'s>>,
    files: HashMap<&'s str, &'s str>,
    structs: HashMap<&'s str, data::Struct>,
    buffers: HashMap<&'s str, BufferInfo>,
    samplers: HashMap<&'s str, Sampler>,
    pipelines: HashMap<&'s str, Pipeline<'s>>,
    bottom_levels: HashMap<&'s str, Vec<Geometry>>,
    top_levels: HashMap<&'s str, Buffer>,
    unrestricted_depth: bool,
    robust_images: bool,
    length: u64,
    /// The steps that the commands have taken.
    work: u64,
    /// The bytes of types, pipelines and prepared shaders, each of which can be far larger than its text.
    memory_used: u64,
    /// The environment of assembly that names none.
    default_env: TargetEnv,
    outcome: Outcome,
}

/// Whether `text` is in VkScript, the older format of Amber and VkRunner, which starts with a section such as `[require]`.
pub fn is_vkscript(text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    first.is_some_and(|line| line.starts_with('[') && line.ends_with(']'))
}

/// Runs the script `text`. `options` are the defaults of its shaders.
pub fn run(text: &str, options: &Options, toolchain: &mut dyn Toolchain) -> Result<Outcome> {
    if is_vkscript(text) {
        return Err(Error { line: 1, ..Error::unsupported("VkScript") });
    }
    if !text.starts_with("#!amber") {
        return Err(Error { line: 1, ..Error::new("a script must start with #!amber") });
    }
    let mut script = Script {
        options,
        toolchain,
        shaders: HashMap::new(),
        files: HashMap::new(),
        structs: HashMap::new(),
        buffers: HashMap::new(),
        samplers: HashMap::new(),
        pipelines: HashMap::new(),
        bottom_levels: HashMap::new(),
        top_levels: HashMap::new(),
        unrestricted_depth: false,
        robust_images: options.robust_images,
        length: text.len() as u64,
        work: 0,
        memory_used: 0,
        default_env: TargetEnv::Vulkan1_1,
        outcome: Outcome { resources: Resources::with_limits(options.limits), ..Outcome::default() },
    };
    let mut lines = Lines::new(text);
    match script.run_commands(&mut lines) {
        Ok(()) => Ok(script.outcome),
        Err(error) => Err(Error { line: lines.number(), ..error }),
    }
}

const PASSTHROUGH: &str = include_str!("passthrough.spvasm");

/// Parts of the names of features and extensions that the executor lacks.
const UNSUPPORTED_FEATURES: &[&str] = &[
    "cooperativevector",
    "cooperativematrix2",
    "multiview",
    "dualsrcblend",
    "logicop",
    "sparse",
    "texturecompression",
    "anisotropy",
    "interlock",
    "shadingrate",
];

impl<'s> Script<'s, '_> {
    fn run_commands(&mut self, lines: &mut Lines<'s>) -> Result<()> {
        while let Some(command) = lines.start() {
            match command {
                "SHADER" => self.declare_shader(lines)?,
                "VIRTUAL_FILE" => drop(self.files.insert(lines.word("a path")?.trim_matches('"'), lines.text_block()?)),
                "STRUCT" => {
                    let (name, layouts) = (lines.word("a name")?, data::Struct::parse(lines, &self.structs)?);
                    self.reserve_memory(layouts.0.iter().map(|layout| size_of_val(&layout.scalars[..]) as u64).sum())?;
                    self.structs.insert(name, layouts);
                }
                "BUFFER" | "IMAGE" => self.declare_buffer(lines, command == "IMAGE")?,
                "SAMPLER" => drop(self.samplers.insert(lines.word("a name")?, state::parse_sampler(lines)?)),
                "PIPELINE" | "DERIVE_PIPELINE" => self.declare_pipeline(lines, command != "PIPELINE")?,
                "DEVICE_FEATURE" | "DEVICE_EXTENSION" | "INSTANCE_EXTENSION" => {
                    let name = lines.word("a name")?;
                    let plain = name.to_lowercase().replace('_', "");
                    if UNSUPPORTED_FEATURES.iter().any(|missing| plain.contains(missing)) {
                        return Err(Error::unsupported(name));
                    }
                    self.unrestricted_depth |= name == "VK_EXT_depth_range_unrestricted";
                    self.robust_images |= plain.contains("robustimageaccess") || plain.contains("imagerobustness");
                    if name == "VK_KHR_spirv_1_4" {
                        self.default_env = TargetEnv::Vulkan1_1Spirv1_4;
                    }
                }
                "DEVICE_PROPERTY" => {
                    let name = lines.word("a name")?;
                    if name.contains("FlushToZero") || name.contains("RoundingModeRTZ") {
                        return Err(Error::unsupported(name));
                    }
                }
                // The only engine data is a fence timeout. The executor has no fences, and uses the step limit instead.
                "SET" => {
                    _ = lines.keyword("ENGINE_DATA")?.keyword("fence_timeout_ms")?.parse_number::<u32>("a timeout")?
                }
                "REPEAT" => self.run_repeat(lines)?,
                "ACCELERATION_STRUCTURE" => self.declare_acceleration_structure(lines)?,
                "DEBUG" => return Err(Error::unsupported(command)),
                _ => self.run_action(command, lines)?,
            }
            lines.finish()?;
        }
        Ok(())
    }

    fn run_repeat(&mut self, lines: &mut Lines<'s>) -> Result<()> {
        let count: u32 = lines.parse_number("a count")?;
        lines.finish()?;
        if !(1..=1 << 20).contains(&count) {
            return Err(Error::new("the count of a REPEAT must be from 1 to 1048576"));
        }
        let body = lines.clone();
        for _ in 0..count {
            self.consume_steps(self.length / 16)?;
            *lines = body.clone();
            while let Some(command) = lines.next_in_block("REPEAT")? {
                self.run_action(command, lines)?;
                lines.finish()?;
            }
        }
        Ok(())
    }

    fn consume_steps(&mut self, steps: u64) -> Result<()> {
        self.work = self.work.saturating_add(steps);
        Ok(self.options.limits.allow_work("the number of steps of the script", self.work)?)
    }

    fn reserve_memory(&mut self, bytes: u64) -> Result<()> {
        self.memory_used += bytes;
        Ok(self.options.limits.allow_memory("the size of the script's types and pipelines", self.memory_used)?)
    }

    /// Runs a command that `REPEAT` may contain. Apart from its shaders, it costs at most one pass over all buffers and
    /// the script.
    fn run_action(&mut self, command: &str, lines: &mut Lines<'s>) -> Result<()> {
        self.consume_steps((self.outcome.resources.used() + self.length) / 16)?;
        match command {
            "RUN" => self.run_pipeline(lines),
            "CLEAR" | "CLEAR_COLOR" | "CLEAR_DEPTH" | "CLEAR_STENCIL" => self.clear(command, lines),
            "COPY" => self.copy_buffer(lines),
            "EXPECT" => self.check_expectation(lines),
            _ if command.starts_with('{') => Err(Error::unsupported(format!("the template placeholder {command:?}"))),
            _ => Err(Error::new(format!("unknown command {command:?}"))),
        }
    }

    fn declare_shader(&mut self, lines: &mut Lines<'s>) -> Result<()> {
        let stage = state::parse_stage(lines)?;
        let (name, language) = (lines.word("a name")?, lines.word("a language")?);
        let env = if lines.take("TARGET_ENV") {
            Some(lines.word("an environment")?.parse().map_err(Error::new)?)
        } else {
            None
        };
        let mut line_offset = None;
        let text = match language {
            "PASSTHROUGH" => PASSTHROUGH.into(),
            "GLSL" | "HLSL" | "SPIRV-ASM" | "SPIRV-HEX" => match lines.peek() {
                _ if lines.take("VIRTUAL_FILE") => {
                    (*find_named(&self.files, lines.word("a path")?.trim_matches('"'), "virtual file")?).into()
                }
                Some("FILE") => String::from_utf8_lossy(&self.read_file(lines.keyword("FILE")?, FileKind::Text)?.0)
                    .into_owned()
                    .into(),
                _ => {
                    line_offset = matches!(language, "GLSL" | "HLSL").then_some(lines.number() as u32);
                    lines.text_block()?.into()
                }
            },
            _ => return Err(Error::unsupported(format!("the shader language {language:?}"))),
        };
        self.shaders.insert(name, ShaderText { stage, language, env, text, line_offset, words: None });
        Ok(())
    }

    /// Reads the file whose path is the next word.
    fn read_file(&mut self, lines: &mut Lines<'s>, kind: FileKind) -> Result<FileContents> {
        let contents = self.toolchain.read_file(lines.word("a path")?.trim_matches('"'), kind).map_err(Error::new)?;
        self.reserve_memory(contents.0.len() as u64)?;
        Ok(contents)
    }

    /// The valid module of a shader.
    fn get_module(&mut self, name: &str) -> Result<Vec<u32>> {
        let shader = self.shaders.get_mut(name).ok_or_else(|| make_missing_error(name, "shader"))?;
        if let Some(words) = &shader.words {
            return Ok(words.clone());
        }
        let (language, text) = (shader.language, &*shader.text);
        let make_error = |why: String| Error::new(format!("shader {name:?}: {why}"));
        let words = match (language, shader.stage) {
            ("SPIRV-HEX", _) => {
                let bytes = text.split_whitespace().map(|byte| u8::from_str_radix(byte.trim_start_matches("0x"), 16));
                bytemuck::pod_collect_to_vec(
                    &bytes.collect::<Result<Vec<u8>, _>>().map_err(|error| make_error(error.to_string()))?,
                )
            }
            ("GLSL" | "HLSL", Some(stage)) => {
                let needs_spirv_1_4 = stage.is_ray_tracing() || matches!(stage, Stage::Task | Stage::Mesh);
                let env =
                    shader.env.unwrap_or(if needs_spirv_1_4 { TargetEnv::Vulkan1_2 } else { TargetEnv::Vulkan1_0 });
                self.toolchain.compile(Source { language, stage, env, text }).map_err(make_error)?
            }
            ("GLSL" | "HLSL", None) => return Err(make_error("a multi shader must be SPIR-V".into())),
            _ => self.toolchain.assemble(text, shader.env, self.default_env).map_err(make_error)?,
        };
        self.toolchain.validate(&words).map_err(make_error)?;
        Ok(shader.words.insert(words).clone())
    }
}

fn make_missing_error(name: &str, what: &str) -> Error {
    Error::new(format!("there is no {what} named {name:?}"))
}

fn find_named<'m, T>(map: &'m HashMap<&str, T>, name: &str, what: &str) -> Result<&'m T> {
    map.get(name).ok_or_else(|| make_missing_error(name, what))
}

fn parse_format(name: &str) -> Result<Format> {
    Format::from_name(name).ok_or_else(|| Error::unsupported(format!("the format {name:?}")))
}
