//! The functions that correspond to a subcommand.

use super::failure::Failure;
use super::options::{self, join_flag_values, parse_target_env};
use super::reply::Reply;
use crate::{
    AssembleOptions, DisassembleOptions, LinkOptions, Optimizer, TargetEnv, ValidateOptions, Verdict, VerifyOptions,
    load,
};
use serde_json::json;
use std::cell::Cell;
use std::rc::Rc;

/// The parsed options of `optimize`.
struct OptimizerSettings {
    options: String,
    optimizer: Optimizer,
    has_report: bool,
}

/// Parses `options` unless this thread's previous call had the same; on a small module, parsing is a noticeable cost.
fn get_optimizer_settings(options: &str) -> Result<Rc<OptimizerSettings>, Failure> {
    thread_local!(static PREVIOUS: Cell<Option<Rc<OptimizerSettings>>> = const { Cell::new(None) });
    let settings = match PREVIOUS.take().filter(|previous| previous.options == options) {
        Some(previous) => previous,
        None => {
            let options::Optimize { flags, report } = options::parse_options(options)?;
            let optimizer = Optimizer::from_flags(join_flag_values(flags))?;
            Rc::new(OptimizerSettings { options: options.to_owned(), optimizer, has_report: report })
        }
    };
    PREVIOUS.set(Some(settings.clone()));
    Ok(settings)
}

/// Returns the module, and the host report if `options` asks for it or it has warnings.
pub fn optimize_module(bytes: &[u8], options: &str) -> Result<Reply, Failure> {
    let settings = get_optimizer_settings(options)?;
    let optimizer = &settings.optimizer;
    let optimized = optimizer.run_observed(&load(bytes, optimizer.validator.env)?, &mut |_| {})?;
    let (mut reply, host) = (Reply::from_module(&optimized.words), &optimized.outcome.host);
    if settings.has_report || !host.conflicts.is_empty() {
        reply.value = json!({
            "changes": host.changes,
            "requirements": host.requirements,
            "warnings": host.conflicts.iter().map(ToString::to_string).collect::<Vec<_>>(),
            "live_inputs": optimized.outcome.live_inputs.map(|inputs| inputs.to_string()),
        });
    }
    Ok(reply)
}

pub fn validate_module(bytes: &[u8], options: options::Validate) -> Result<Reply, Failure> {
    let mut rules = ValidateOptions::default();
    for flag in join_flag_values(options.flags) {
        if !rules.apply_flag(&flag, || None)? {
            return Err(Failure::usage(format_args!("unknown validator flag {flag:?}")));
        }
    }
    crate::validate(&load(bytes, rules.env)?, &rules)?;
    Ok(Reply::default())
}

pub fn assemble_module(bytes: &[u8], options: options::Assemble) -> Result<Reply, Failure> {
    let text = crate::decode_text(bytes)?;
    let target_env = parse_target_env(options.target_env.as_deref())?.or_else(|| crate::text_version(&text));
    let options = AssembleOptions {
        target_env: target_env.unwrap_or_default(),
        preserve_numeric_ids: options.preserve_numeric_ids,
    };
    Ok(Reply::from_module(&crate::assemble_text(&text, &options)?))
}

pub fn disassemble_module(bytes: &[u8], options: options::Disassemble) -> Result<Reply, Failure> {
    let options = DisassembleOptions {
        header: options.header.unwrap_or(true),
        indent: options.indent.unwrap_or(true),
        friendly_names: !options.raw_id,
        nested_indent: options.nested_indent,
        reorder_blocks: options.reorder_blocks,
        offsets: options.offsets,
        comment: options.comment,
        color: options.color,
        unknown_opcodes: options.handle_unknown_opcodes,
        escape_controls: false,
    };
    let text = spirula_text::disassemble_bytes(&load(bytes, TargetEnv::default())?, &options)?;
    Ok(Reply { outputs: vec![text], ..Reply::default() })
}

pub fn link_modules(inputs: &[&[u8]], options: options::Link) -> Result<Reply, Failure> {
    let options::Link { create_library, allow_partial_linkage, allow_pointer_mismatch, use_highest_version } = options;
    let options = LinkOptions { create_library, allow_partial_linkage, allow_pointer_mismatch, use_highest_version };
    let modules = (1..).zip(inputs).map(|(number, bytes)| {
        load(bytes, TargetEnv::default()).map_err(|error| Failure::from(error).name_input(&format!("module {number}")))
    });
    let modules = modules.collect::<Result<Vec<_>, _>>()?;
    Ok(Reply::from_module(&crate::link(&modules.iter().map(AsRef::as_ref).collect::<Vec<_>>(), &options)?))
}

pub fn reflect_module(bytes: &[u8]) -> Result<Reply, Failure> {
    Ok(Reply::from_value(json!(crate::reflect(&load(bytes, TargetEnv::default())?)?)))
}

pub fn verify_modules([before, after]: [&[u8]; 2], options: options::Verify) -> Result<Reply, Failure> {
    if let Some(tolerance) = options.tolerance.filter(|&tolerance| tolerance < 0.0) {
        return Err(Failure::usage(format_args!("the tolerance {tolerance} is negative")));
    }
    if !(0.0..=1.0).contains(&options.min_coverage) {
        return Err(Failure::usage(format_args!("the minimum coverage {} is not from 0 to 1", options.min_coverage)));
    }
    let env = parse_target_env(options.target_env.as_deref())?.unwrap_or_default();
    let mut settings = VerifyOptions::default();
    settings.executor.entry_point = options.entry_point;
    settings.runs = options.runs.map_or(settings.runs, u32::from);
    (settings.seed, settings.tolerance) = (options.seed, options.tolerance);
    (settings.min_coverage, settings.allow_new_capabilities) = (options.min_coverage, options.allow_new_capabilities);
    if let Some(report) = options.host_report {
        (settings.host.changes, settings.host.requirements) = (report.changes, report.requirements);
    }
    let load_input =
        |bytes, name| crate::load_for_verification(bytes, env).map_err(|error| Failure::from(error).name_input(name));
    let verification = crate::verify(&load_input(before, "before")?, &load_input(after, "after")?, &settings)?;
    let mut value = crate::describe_verification(&verification);
    value["summary"] = verification.to_string().into();
    if let Verdict::Different(difference) = verification.verdict {
        value["difference"]["script"] = difference.script.into();
    }
    Ok(Reply::from_value(value))
}
