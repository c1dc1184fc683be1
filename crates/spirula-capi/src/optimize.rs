//! The optimizer and its options.

use crate::owned::{Buffer, Position};
use crate::validate::ValidatorOptions;
use crate::{ERROR_INTERNAL, Failure, Out, SUCCESS, Status, borrow_c_str, borrow_slice, catch_panic, context};
use spirula::{PassOptions, ValidateOptions, Validation};
use std::ffi::c_char;

/// `spv_message_consumer`.
type Consumer = unsafe extern "C" fn(u32, *const c_char, &Position, *const c_char);
/// `SPV_MSG_ERROR`.
const LEVEL_ERROR: u32 = 2;
/// `SPV_MSG_WARNING`.
const LEVEL_WARNING: u32 = 3;

/// `spv_optimizer_t`.
struct Optimizer {
    inner: spirula::Optimizer,
    consumer: Option<Consumer>,
}

impl Optimizer {
    /// Sends the failure in `result`, if any, to the consumer.
    fn report(&self, result: Result<(), Failure>) -> Status {
        let Err(failure) = result else { return SUCCESS };
        self.send_message(LEVEL_ERROR, failure)
    }

    /// Passes the diagnostic of `failure` to the consumer at this `level`, and returns its status.
    fn send_message(&self, level: u32, Failure { status, diagnostic }: Failure) -> Status {
        if let Some((consumer, diagnostic)) = self.consumer.zip(diagnostic) {
            // SAFETY: the consumer has the header's signature, and both strings outlive the call.
            unsafe { consumer(level, c"".as_ptr(), &diagnostic.position, diagnostic.error) };
        }
        status
    }

    fn register(&mut self, flag: &str) -> bool {
        let result =
            catch_panic(|| self.inner.apply_flag(flag).map_err(|error| Failure::new(ERROR_INTERNAL, 0, error)));
        self.report(result) == SUCCESS
    }
}

/// `spv_optimizer_options_t`.
#[derive(Default)]
pub struct Options {
    skip_validation: bool,
    validator: Option<ValidateOptions>,
    passes: PassOptions,
}

#[unsafe(no_mangle)]
extern "C" fn spvOptimizerOptionsCreate() -> Box<Options> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn spvOptimizerOptionsDestroy(_: Option<Box<Options>>) {}

crate::validate::setters! { options: Options;
    spvOptimizerOptionsSetRunValidator(enabled: bool) => options.skip_validation = !enabled;
    spvOptimizerOptionsSetValidatorOptions(rules: Option<&ValidatorOptions>) => options.validator = rules.map(|rules| rules.rules.clone());
    spvOptimizerOptionsSetMaxIdBound(bound: u32) => options.passes.max_id_bound = bound;
    spvOptimizerOptionsSetPreserveBindings(enabled: bool) => options.passes.preserve_bindings = enabled;
    spvOptimizerOptionsSetPreserveSpecConstants(enabled: bool) => options.passes.preserve_spec_constants = enabled;
}

#[unsafe(no_mangle)]
extern "C" fn spvOptimizerCreate(env: u32) -> Option<Box<Optimizer>> {
    Some(Box::new(Optimizer { inner: spirula::Optimizer::new(context::environment(env)?), consumer: None }))
}

#[unsafe(no_mangle)]
extern "C" fn spvOptimizerDestroy(_: Option<Box<Optimizer>>) {}

crate::validate::setters! { optimizer: Optimizer;
    spvOptimizerSetMessageConsumer(consumer: Option<Consumer>) => optimizer.consumer = consumer;
    spvOptimizerRegisterLegalizationPasses() => optimizer.register("--legalize-hlsl");
    spvOptimizerRegisterPerformancePasses() => optimizer.register("-O");
    spvOptimizerRegisterSizePasses() => optimizer.register("-Os");
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spvOptimizerRegisterPassFromFlag(optimizer: Option<&mut Optimizer>, flag: *const c_char) -> bool {
    // SAFETY: the caller's contract.
    optimizer
        .zip(unsafe { borrow_c_str(flag) })
        .is_some_and(|(optimizer, flag)| optimizer.register(&flag.to_string_lossy()))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spvOptimizerRegisterPassesFromFlags(
    mut optimizer: Option<&mut Optimizer>,
    flags: *const *const c_char,
    count: usize,
) -> bool {
    // SAFETY: the caller's contract, for the array and for each string.
    unsafe {
        borrow_slice(flags, count).iter().all(|&flag| spvOptimizerRegisterPassFromFlag(optimizer.as_deref_mut(), flag))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spvOptimizerRegisterPassesFromFlagsWhilePreservingTheInterface(
    optimizer: Option<&mut Optimizer>,
    flags: *const *const c_char,
    count: usize,
) -> bool {
    let Some(optimizer) = optimizer else { return false };
    optimizer.inner.options.preserve_interface = true;
    // SAFETY: the same contract.
    unsafe { spvOptimizerRegisterPassesFromFlags(Some(optimizer), flags, count) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spvOptimizerRun(
    optimizer: Option<&Optimizer>,
    words: *const u32,
    len: usize,
    out: Out<Buffer<u32>>,
    options: Option<&Options>,
) -> Status {
    let (Some(optimizer), Some(out)) = (optimizer, out) else { return crate::ERROR_INVALID_POINTER };
    let out = out.write(None);
    optimizer.report(catch_panic(|| {
        // SAFETY: the caller's contract.
        let words = unsafe { borrow_slice(words, len) };
        let optimized = run_optimizer(optimizer.inner.clone(), options, words, &mut |_| {})?;
        for conflict in &optimized.outcome.host.conflicts {
            optimizer.send_message(LEVEL_WARNING, Failure::new(SUCCESS, 0, conflict));
        }
        *out = Buffer::new(optimized.words);
        Ok(())
    }))
}

/// Runs `optimizer` with the settings of `options`.
pub fn run_optimizer(
    mut optimizer: spirula::Optimizer,
    options: Option<&Options>,
    words: &[u32],
    observe: &mut dyn FnMut(spirula::Stage),
) -> Result<spirula::Optimized, Failure> {
    if let Some(Options { skip_validation, validator, passes }) = options {
        optimizer.options.preserve_bindings |= passes.preserve_bindings;
        optimizer.options.preserve_spec_constants |= passes.preserve_spec_constants;
        optimizer.options.max_id_bound = passes.max_id_bound;
        if let Some(rules) = validator {
            optimizer.validator = ValidateOptions { env: optimizer.validator.env, ..rules.clone() };
        }
        optimizer.validator.limits.id_bound = optimizer.validator.limits.id_bound.max(passes.max_id_bound);
        if *skip_validation {
            optimizer.validation = match optimizer.validation {
                Validation::EveryStage | Validation::StagesOnly => Validation::StagesOnly,
                _ => Validation::Skip,
            };
        }
    }
    optimizer.run_observed(words, observe).map_err(|error| Failure::new(ERROR_INTERNAL, 0, error))
}
