//! What the optimizer must do for every generated module, under `-O`, `-Os`, `--legalize-hlsl` and random lists of
//! flags: give a valid module that computes the same, and give the same code whether or not there is debug information.

use std::fmt::{self, Display};

use spirula::{Error, Optimizer, Pass, TargetEnv, ValidateOptions, Validation, Verdict, VerifyOptions};
use spirula_grammar::FlagValue;
use spirula_ir::Module;
use spirula_opt::{Edit, FLAGS};

use crate::invariants::{check_ordered_accesses, check_uniform_descriptors};

/// How many inputs two modules are compared on. More modules find more than more inputs do.
const RUNS: u32 = 6;
/// Far more than a generated module takes, but a shrunk one may not end.
const MAX_STEPS: u64 = 1 << 18;
/// It may change results, so its output is only validated.
const FAST_MATH: &str = "--fast-math";

/// What must hold of an optimizer's result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Property {
    /// There is one, and it is valid.
    Valid,
    /// It computes what the input does.
    SameResults,
    /// It has the instructions that the input gives without its debug information.
    SameCode,
    /// No descriptor access has moved to where its index is divergent.
    UniformDescriptors,
    /// It keeps the volatile and non-private accesses that always run.
    OrderedAccesses,
}

/// A module on which a property does not hold.
pub struct Fault {
    /// The seed that gave the module.
    pub seed: u64,
    /// The property.
    pub property: Property,
    /// The flags of `spirula opt` that show it. With none, the generator's module is invalid.
    pub flags: Vec<String>,
    /// What went wrong.
    pub message: String,
    /// The module.
    pub words: Vec<u32>,
    /// The environment in which it is valid.
    pub env: TargetEnv,
}

impl Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "seed {}: {:?} fails for {}: {}", self.seed, self.property, self.flags.join(" "), self.message)
    }
}

impl Fault {
    /// Shrinks the list of flags and the module, while the same property fails.
    pub fn shrink(&mut self) {
        let (env, property) = (self.env, self.property);
        for at in (0..self.flags.len()).rev() {
            let fewer = [&self.flags[..at], &self.flags[at + 1..]].concat();
            if !fewer.is_empty() && failure(property, &self.words, env, &fewer).is_some() {
                self.flags = fewer;
            }
        }
        let _ = spirula::reduce(&self.words.clone(), &ValidateOptions::new(env), |words| {
            let failure = failure(property, words, env, &self.flags);
            Ok::<_, Error>(failure.map(|message| (self.message, self.words) = (message, words.to_vec())).is_some())
        });
    }
}

/// Checks the module of one seed. Tells whether every comparison of results reached a verdict.
pub fn check(seed: u64) -> Result<bool, Box<Fault>> {
    let program = crate::generate(seed);
    let env = program.env;
    let fault = |property, flags: &[String], words: &[u32], message| {
        Box::new(Fault { seed, property, flags: flags.to_vec(), message, words: words.to_vec(), env })
    };
    let [plain, debug] = [&program.text, &program.debug_text].map(|text| {
        let words = spirula::load(text.as_bytes(), env).map_err(|error| error.to_string())?.into_owned();
        spirula::validate(&words, &ValidateOptions::new(env)).map_err(|error| error.to_string()).map(|()| words)
    });
    let plain = plain.map_err(|message| fault(Property::Valid, &[], &[], message))?;
    let debug = debug.map_err(|message| fault(Property::Valid, &[], &[], message))?;

    let (mut has_verdict, mut compared) = (program.is_runnable, Vec::new());
    for (at, flags) in flag_lists(seed).iter().enumerate() {
        let blame = |property, words| move |message| fault(property, flags, words, message);
        let after = optimize(&plain, env, flags).map_err(blame(Property::Valid, &plain))?;
        check_uniform_descriptors(&plain, &after).map_err(blame(Property::UniformDescriptors, &plain))?;
        check_ordered_accesses(&plain, &after).map_err(blame(Property::OrderedAccesses, &plain))?;
        if program.is_runnable && !flags.iter().any(|flag| flag == FAST_MATH) && !compared.contains(&after) {
            has_verdict &= same_results(&plain, &after).map_err(blame(Property::SameResults, &plain))?;
            compared.push(after.clone());
        }
        if (seed as usize + at) % 5 < 2 {
            let described = optimize(&debug, env, flags).map_err(blame(Property::Valid, &debug))?;
            same_code(&described, &after).map_err(blame(Property::SameCode, &debug))?;
        }
    }
    Ok(has_verdict)
}

/// The lists of flags that the module of a seed is optimized with.
pub fn flag_lists(seed: u64) -> Vec<Vec<String>> {
    let mut rng = fastrand::Rng::with_seed(!seed);
    let mut lists = ["-O", "-Os", "--legalize-hlsl"].map(|flag| vec![flag.to_owned()]).to_vec();
    let spelled = FLAGS.iter().map(|flag| match flag.spec.value {
        FlagValue::Required("FACTOR") => format!("{}={}", flag.spec.name, 2 + seed % 3),
        _ => flag.spec.name.to_owned(),
    });
    let keeps_meaning = |flag: &String| {
        let passes = Optimizer::from_flags([flag]).map(|optimizer| optimizer.passes);
        match passes.as_deref() {
            Ok([Pass::Edit(edit)]) => matches!(
                edit,
                Edit::CanonicalizeIds
                    | Edit::DeadMembers
                    | Edit::RobustAccess
                    | Edit::RemoveDontInline
                    | Edit::RemoveDuplicates
                    | Edit::UnusedInterfaceVariables
                    | Edit::TrimCapabilities
            ),
            passes => matches!(passes, Ok([Pass::Optimize(_) | Pass::OptimizeWith(..) | Pass::FoldSpecConstants])),
        }
    };
    let flags: Vec<String> = spelled.filter(keeps_meaning).collect();
    for most in [3, 10] {
        // Flags in a row run as one pass, unless one of another kind parts them.
        let pick = |rng: &mut fastrand::Rng| match rng.u32(..6) {
            0 => "--compact-ids".to_owned(),
            _ => flags[rng.usize(..flags.len())].clone(),
        };
        lists.push((0..rng.u32(1..=most)).map(|_| pick(&mut rng)).collect());
    }
    if seed.is_multiple_of(8) {
        lists[4].extend([FAST_MATH, "--simplify-instructions"].map(str::to_owned));
    }
    lists
}

/// Why a property fails for a valid module, if it does.
fn failure(property: Property, words: &[u32], env: TargetEnv, flags: &[String]) -> Option<String> {
    let after = optimize(words, env, flags);
    match property {
        Property::Valid => after.err(),
        Property::SameResults => same_results(words, &after.ok()?).err(),
        Property::UniformDescriptors => check_uniform_descriptors(words, &after.ok()?).err(),
        Property::OrderedAccesses => check_ordered_accesses(words, &after.ok()?).err(),
        Property::SameCode => {
            let plain = optimize(words, env, &["--strip-debug".to_owned()]).ok()?;
            same_code(&after.ok()?, &optimize(&plain, env, flags).ok()?).err()
        }
    }
}

/// The valid result of optimizing a module that is known to be valid.
fn optimize(words: &[u32], env: TargetEnv, flags: &[String]) -> Result<Vec<u32>, String> {
    let run = || {
        let mut optimizer = Optimizer::from_flags(flags)?;
        optimizer.validation = Validation::Skip;
        let after = match optimizer.run(words) {
            Err(Error::Pass(spirula_opt::Error::Refused { pass: "graphics-robust-access", .. })) => words.to_vec(),
            result => result?,
        };
        spirula::validate(&after, &ValidateOptions::new(env))?;
        Ok(after)
    };
    run().map_err(|error: Error| error.to_string())
}

/// `Ok(false)` is no verdict.
fn same_results(before: &[u32], after: &[u32]) -> Result<bool, String> {
    let mut options = VerifyOptions::default();
    (options.runs, options.executor.limits.steps) = (RUNS, MAX_STEPS);
    match spirula::verify(before, after, &options).map_err(|error| error.to_string())?.verdict {
        Verdict::Same => Ok(true),
        Verdict::Inconclusive(_) => Ok(false),
        Verdict::Different(difference) => Err(difference.to_string()),
    }
}

fn same_code(described: &[u32], plain: &[u32]) -> Result<(), String> {
    let [with, without] = [described, plain].map(|words| {
        let module = Module::read(words).expect("a valid module");
        let code = module.functions.iter().flat_map(|function| function.insts());
        code.filter(|&id| module.debug_inst(id).is_none()).map(|id| module.op(id)).collect::<Vec<_>>()
    });
    let message = format!("{} instructions with debug information, {} without", with.len(), without.len());
    (with == without).then_some(()).ok_or(message)
}
