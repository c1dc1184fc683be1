//! Seeded SPIR-V modules for property tests, and the [`soak`] checks that the optimizer must pass on each.
//!
//! A module is written as assembly, with no help from the IR under test. It is valid, and a shader is also well defined
//! on every input: loops count, memory is written before it is read, and indices, divisors and shifts are in range.
//! Each seed draws its own types and its own mix of statements, so rare combinations are common in some modules.

mod blocks;
mod composites;
pub mod damage;
mod data;
mod debug;
mod features;
mod flow;
mod functions;
mod idioms;
mod images;
mod interface;
mod invariants;
mod loops;
mod memory;
mod memory_model;
pub mod properties;
mod scalars;
pub mod shapes;
pub mod soak;
mod subgroups;
mod types;

use std::collections::HashMap;
use std::fmt::{self, Display};

use spirula::TargetEnv;

/// A generated module.
pub struct Program {
    /// The environment in which it is valid.
    pub env: TargetEnv,
    /// The module as assembly.
    pub text: String,
    /// The same, with names, lines and debug information.
    pub debug_text: String,
    /// Whether it can be run. A kernel's loops need not end.
    pub is_runnable: bool,
}

/// The module of this seed.
pub fn generate(seed: u64) -> Program {
    let mut rng = fastrand::Rng::with_seed(seed);
    let stage = match rng.u32(..20) {
        0 => Stage::Kernel,
        1..=4 => Stage::Fragment,
        _ => Stage::Compute,
    };
    let mut generator = Generator { minor: rng.u32(..=6), stage, rng: Rng(rng), ..Generator::default() };
    generator.choose_types();
    generator.choose_statements();
    generator.declare_interface();
    generator.write_functions();
    generator.finish()
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Compute,
    Fragment,
    Kernel,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Id(u32);

impl Display for Id {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "%{}", self.0)
    }
}

/// A result and its type.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Value {
    id: Id,
    ty: Id,
}

impl Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.id.fmt(out)
    }
}

/// Operands, each after a space.
fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| format!(" {item}")).collect()
}

struct Rng(fastrand::Rng);

impl Default for Rng {
    fn default() -> Self {
        Rng(fastrand::Rng::with_seed(0))
    }
}

impl Rng {
    fn below(&mut self, limit: u32) -> u32 {
        self.0.u32(..limit)
    }

    fn percent(&mut self, chance: u32) -> bool {
        self.below(100) < chance
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len() as u32) as usize]
    }

    /// One of the words of a text.
    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    /// One of the items, if there are any; often one of the last.
    fn recent<T: Copy>(&mut self, items: &[T]) -> Option<T> {
        let skipped = if self.percent(60) { items.len().saturating_sub(2) } else { 0 };
        (!items.is_empty()).then(|| self.pick(&items[skipped..]))
    }
}

/// Starts a line that is only in [`Program::debug_text`].
const DEBUG_ONLY: char = '?';

#[derive(Default)]
struct Generator {
    rng: Rng,
    stage: Stage,
    /// The module's version is `1.minor`.
    minor: u32,
    last_id: u32,
    names: Vec<String>,
    annotations: Vec<String>,
    globals: Vec<String>,
    code: Vec<String>,
    /// The globals that are shared, by their text.
    interned: HashMap<String, Id>,
    types: types::Types,
    interface: interface::Interface,
    features: features::Features,
    debug: debug::Info,
    callees: Vec<functions::Callee>,
    statements: Vec<flow::Statement>,
    body: blocks::Body,
}

impl Generator {
    fn id(&mut self) -> Id {
        self.last_id += 1;
        Id(self.last_id)
    }

    fn global(&mut self, text: &str) -> Id {
        let id = self.id();
        self.globals.push(format!("{id} = {text}"));
        id
    }

    fn intern(&mut self, text: String) -> Id {
        self.interned.get(&text).copied().unwrap_or_else(|| {
            let id = self.global(&text);
            self.interned.insert(text, id);
            id
        })
    }

    fn decorate(&mut self, id: Id, decoration: impl Display) {
        self.annotations.push(format!("OpDecorate {id} {decoration}"));
    }

    fn finish(self) -> Program {
        let head = self.preamble();
        let lines = || [&head, &self.names, &self.annotations, &self.globals, &self.code].into_iter().flatten();
        let text = lines().filter(|line| !line.starts_with(DEBUG_ONLY)).flat_map(|line| [line, "\n"]).collect();
        let debug_text = lines().flat_map(|line| [line.trim_start_matches(DEBUG_ONLY), "\n"]).collect();
        let is_runnable = self.stage != Stage::Kernel;
        let env = match self.minor {
            _ if !is_runnable => TargetEnv::default(),
            0 => TargetEnv::Vulkan1_0,
            1..=3 => TargetEnv::Vulkan1_1,
            4 | 5 => TargetEnv::Vulkan1_2,
            _ => TargetEnv::Vulkan1_3,
        };
        Program { env, text, debug_text, is_runnable }
    }
}
