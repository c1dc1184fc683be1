//! The functions that the C++ classes need besides the C interface. `cpp/bridge.h` declares them.

use crate::context::{Consumer, Context};
use crate::optimize::{Options, run_optimizer};
use crate::owned::{Buffer, Diagnostic, Position};
use crate::{ERROR_INTERNAL, ERROR_INVALID_BINARY, Failure, Out, Status};
use crate::{borrow_c_str, borrow_slice, catch_panic, context, run_with_diagnostic};
use spirula::{DisassembleOptions, LinkError, LinkOptions, Optimizer, Stage};
use std::ffi::{c_char, c_void};
use std::fmt::Write;
use std::mem::MaybeUninit;
use std::time::Instant;

const ERROR_FUNCTION_VARIANTS: Status = -17;

#[repr(u32)]
#[derive(Clone, Copy)]
enum OutputKind {
    Words,
    LiveLocations,
    LiveBuiltIns,
    Error,
    Warning,
    Listing,
    Times,
}

#[repr(C)]
struct Output {
    kind: OutputKind,
    data: *const c_void,
    length: usize,
}

/// The results of a run. Each text ends in a zero.
#[derive(Default)]
struct Outputs {
    texts: Vec<(OutputKind, String)>,
    numbers: Vec<(OutputKind, Vec<u32>)>,
}

impl Outputs {
    fn add_text(&mut self, kind: OutputKind, text: impl std::fmt::Display) {
        self.texts.push((kind, format!("{text}\0")));
    }
}

#[repr(C)]
struct RunRequest<'a> {
    env: u32,
    flags: *const *const c_char,
    flag_count: usize,
    options: Option<&'a Options>,
    print_all: bool,
    time_report: bool,
}

#[repr(C)]
struct LinkRequest {
    create_library: bool,
    allow_partial_linkage: bool,
    allow_pointer_mismatch: bool,
    use_highest_version: bool,
    has_function_variants: bool,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spirulaContextSetConsumer(
    context: Option<&mut Context>,
    data: *mut c_void,
    consume: unsafe extern "C" fn(*mut c_void, &Position, *const c_char),
    destroy: unsafe extern "C" fn(*mut c_void),
) {
    let consumer = Consumer { data, consume, destroy };
    if let Some(context) = context {
        context.consumer = Some(consumer);
    }
}

unsafe fn apply_flag(optimizer: &mut Optimizer, flag: *const c_char) -> Result<(), Failure> {
    // SAFETY: the caller's contract.
    let flag = unsafe { borrow_c_str(flag) }.ok_or_else(|| Failure::null("flag"))?;
    optimizer.apply_flag(&flag.to_string_lossy()).map_err(|error| Failure::new(ERROR_INTERNAL, 0, error))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spirulaCheckFlag(flag: *const c_char, diagnostic: Out<Diagnostic>) -> Status {
    // SAFETY: the caller's contract.
    run_with_diagnostic(None, diagnostic, || unsafe { apply_flag(&mut Optimizer::default(), flag) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn spirulaOptimize(request: &RunRequest, words: *const u32, word_count: usize) -> Box<Outputs> {
    let mut outputs = Box::<Outputs>::default();
    let mut times = String::new();
    let result = catch_panic(|| {
        let unknown_env = || Failure::new(ERROR_INTERNAL, 0, format_args!("unknown spv_target_env {}", request.env));
        let mut optimizer = Optimizer::new(context::environment(request.env).ok_or_else(unknown_env)?);
        // SAFETY: the caller's contract, for both arrays and for each string.
        let words = unsafe {
            borrow_slice(request.flags, request.flag_count)
                .iter()
                .try_for_each(|&flag| apply_flag(&mut optimizer, flag))?;
            borrow_slice(words, word_count)
        };
        let mut stage_start = request.time_report.then(Instant::now);
        let optimized = run_optimizer(optimizer, request.options, words, &mut |stage: Stage| {
            if let Some(start) = stage_start {
                let _ = writeln!(times, "{:32}{:10.3} ms", stage.name, start.elapsed().as_secs_f64() * 1e3);
            }
            if let Some(words) = request.print_all.then(|| stage.words()).flatten() {
                let text = spirula::disassemble(&words, &DisassembleOptions::default());
                let text = text.unwrap_or_else(|error| format!("; {error}\n"));
                outputs.add_text(OutputKind::Listing, format_args!("; after {}\n{text}", stage.name));
            }
            stage_start = stage_start.map(|_| Instant::now());
        })?;
        optimized.outcome.host.conflicts.iter().for_each(|conflict| outputs.add_text(OutputKind::Warning, conflict));
        if let Some(live) = optimized.outcome.live_inputs {
            outputs.numbers.push((OutputKind::LiveLocations, live.locations.into_iter().collect()));
            outputs.numbers.push((OutputKind::LiveBuiltIns, live.built_ins.into_iter().collect()));
        }
        outputs.numbers.push((OutputKind::Words, optimized.words));
        Ok(())
    });
    if request.time_report {
        outputs.add_text(OutputKind::Times, times);
    }
    if let Err(Failure { diagnostic: Some(diagnostic), .. }) = result {
        outputs.add_text(OutputKind::Error, diagnostic.get_message());
    }
    outputs
}

#[unsafe(no_mangle)]
extern "C" fn spirulaOutputsGet(outputs: &Outputs, index: usize, output: &mut MaybeUninit<Output>) -> bool {
    let texts = outputs.texts.iter().map(|(kind, text)| (*kind, text.as_ptr().cast(), text.len() - 1));
    let numbers = outputs.numbers.iter().map(|(kind, numbers)| (*kind, numbers.as_ptr().cast(), numbers.len()));
    texts.chain(numbers).nth(index).map(|(kind, data, length)| output.write(Output { kind, data, length })).is_some()
}

#[unsafe(no_mangle)]
extern "C" fn spirulaOutputsDestroy(_: Option<Box<Outputs>>) {}

#[unsafe(no_mangle)]
unsafe extern "C" fn spirulaLink(
    context: Option<&Context>,
    starts: *const *const u32,
    word_counts: *const usize,
    module_count: usize,
    request: &LinkRequest,
    output: &mut Option<Box<Buffer<u32>>>,
) -> Status {
    run_with_diagnostic(context, None, || {
        context.ok_or_else(|| Failure::null("context"))?;
        let &LinkRequest { create_library, allow_partial_linkage, allow_pointer_mismatch, use_highest_version, .. } =
            request;
        if request.has_function_variants {
            return Err(Failure::new(ERROR_FUNCTION_VARIANTS, 0, "Spirula does not link function variants"));
        }
        // SAFETY: the caller's contract, for both arrays and for each module.
        let modules: Vec<&[u32]> = unsafe {
            let modules = borrow_slice(starts, module_count).iter().zip(borrow_slice(word_counts, module_count));
            modules.map(|(&start, &word_count)| borrow_slice(start, word_count)).collect()
        };
        let options =
            LinkOptions { create_library, allow_partial_linkage, allow_pointer_mismatch, use_highest_version };
        *output = Buffer::new(spirula::link(&modules, &options).map_err(|error| {
            let is_internal =
                matches!(error, LinkError::Version(_) | LinkError::MemoryModel(_) | LinkError::DuplicateEntryPoint(_));
            Failure::new(if is_internal { ERROR_INTERNAL } else { ERROR_INVALID_BINARY }, 0, error)
        })?);
        Ok(())
    })
}
