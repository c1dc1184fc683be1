//! Prepares both shaders of an entry point for a set of specialization constants, and a plan for a length of runtime
//! arrays.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spirula_exec::{Error, Interface, Options, Shader};
use spirula_ir::Module;

use super::plan::Plan;
use super::{Difference, VerifyOptions, declarations};

/// The lengths of runtime arrays. The next is tried when a run goes past the end of one.
pub const ARRAY_LENGTHS: [u32; 3] = [300, 4099, 65_600];

/// Why the search of an entry point, or the use of a variant, ended early.
pub enum StopReason {
    Different(Box<Difference>),
    Impossible(String),
    /// The original runs, but the executor refuses the second module.
    SecondModule(Error),
}

impl From<Error> for StopReason {
    fn from(error: Error) -> Self {
        StopReason::Impossible(error.to_string())
    }
}

/// Both shaders of an entry point, with the same specialization constants.
pub struct ShaderPair {
    pub shaders: [Shader; 2],
    /// The options that both share, and once needed, the original with its atomics in reverse order.
    pub options: Options,
    pub reversed: Option<Shader>,
}

/// The shaders and the memory layout that an input is run with.
#[derive(Clone)]
pub struct Variant {
    pub pair: Rc<RefCell<ShaderPair>>,
    pub plan: Rc<Plan>,
    /// The shader that feeds a fragment shader.
    pub vertex_shader: Option<Rc<Shader>>,
    /// An index of [`ARRAY_LENGTHS`].
    pub length_index: usize,
}

/// A plan with its vertex shader.
type PreparedPlan = (Rc<Plan>, Option<Rc<Shader>>);

pub struct VariantFactory<'a> {
    modules: &'a [Arc<Module>; 2],
    options: &'a VerifyOptions,
    settings: Options,
    /// By length index and by the sizes in the interfaces.
    plans: FxHashMap<(usize, Vec<u64>), PreparedPlan>,
    /// The estimated cost of the work so far, in the executor's steps.
    pub cost: u64,
}

impl<'a> VariantFactory<'a> {
    pub fn new(modules: &'a [Arc<Module>; 2], options: &'a VerifyOptions, settings: Options) -> Self {
        VariantFactory { modules, options, settings, plans: FxHashMap::default(), cost: 0 }
    }

    pub fn create_variant(
        &mut self,
        specialization: Vec<(u32, u64)>,
        length_index: usize,
    ) -> Result<Variant, StopReason> {
        // Generated coordinates seldom lie within an image, and both modules read zero outside it.
        let options = Options { specialization, robust_images: true, ..self.settings.clone() };
        self.cost += 64 * self.modules.iter().map(|module| module.id_count() as u64).sum::<u64>();
        // The original runs on after a fault, which shows where the input would lead if it were repaired. The second
        // module may use the bits of a NaN, as long as its results are those that the original defines without them.
        let prepare = |side: usize, is_original: bool| {
            let options = Options {
                robust: is_original,
                record_operands: is_original,
                undefined_nan_bits: is_original,
                ..options.clone()
            };
            Shader::from_module(self.modules[side].clone(), options)
        };
        let shaders = [prepare(0, true)?, prepare(1, false).map_err(StopReason::SecondModule)?];
        self.cost += shaders.iter().map(Shader::code_bytes).sum::<u64>() / 2;
        if let Some(mismatch) = declarations::compare_interfaces(shaders.each_ref().map(Shader::interface)) {
            return Err(StopReason::Different(Difference::new(&shaders[0].interface().name, mismatch)));
        }
        self.add_plan(Rc::new(RefCell::new(ShaderPair { shaders, options, reversed: None })), length_index)
    }

    /// The variant of `pair` whose runtime arrays have the length at `length_index`.
    pub fn add_plan(&mut self, pair: Rc<RefCell<ShaderPair>>, length_index: usize) -> Result<Variant, StopReason> {
        let shaders = &pair.borrow().shaders;
        let sides = shaders.each_ref().map(Shader::interface);
        let key = (length_index, sides.into_iter().flat_map(list_sizes).collect());
        if !self.plans.contains_key(&key) {
            let (length, seed) = (ARRAY_LENGTHS[length_index], self.options.seed_input.as_ref());
            let plan = Plan::new(sides, &self.options.host, length, seed).map_err(StopReason::Impossible)?;
            if let Some(mismatch) = declarations::compare_coherence([&self.modules[0], &self.modules[1]], sides, &plan)
            {
                return Err(StopReason::Different(Difference::new(&sides[0].name, mismatch)));
            }
            self.cost += 4 * plan.count_bytes();
            let vertex_shader = plan.vertex_shader.as_deref().map(assemble_shader).transpose()?;
            self.plans.insert(key.clone(), (Rc::new(plan), vertex_shader.map(Rc::new)));
        }
        let (plan, vertex_shader) = self.plans[&key].clone();
        Ok(Variant { pair: pair.clone(), plan, vertex_shader, length_index })
    }
}

/// The properties of `interface` that specialization constants can change and that a plan depends on.
fn list_sizes(interface: &Interface) -> Vec<u64> {
    let blocks = interface.bindings.iter().filter_map(|binding| binding.block).chain(interface.push_constants);
    let bindings = interface
        .bindings
        .iter()
        .flat_map(|binding| [binding.variable.0, binding.count.unwrap_or(0), binding.written.into()].map(u64::from));
    let varyings = [&interface.inputs, &interface.outputs, &interface.records.inputs, &interface.records.outputs];
    let sizes = blocks.flat_map(|ty| [0, 1].map(|length| interface.types.size(ty, length)));
    let counts = varyings.map(|list| list.len() as u64).into_iter().chain(interface.records.get_sizes().map(u64::from));
    sizes.chain(bindings).chain(counts).collect()
}

pub fn assemble_shader(text: &str) -> Result<Shader, StopReason> {
    let words = spirula_text::assemble(text, &Default::default()).expect("the built-in shader is well formed");
    Ok(Shader::with_options(&words, Options { threads: 1, ..Options::default() })?)
}
