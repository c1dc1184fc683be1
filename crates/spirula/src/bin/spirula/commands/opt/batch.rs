//! Batch mode: finds the modules in files and directories, assigns each an output path, and converts them in parallel.
//!
//! A module that fails is reported and the others are still converted. No output is written from two inputs, and none replaces another
//! module's input. The outputs do not depend on the number of threads.

use crate::commands::Reported;
use crate::io::console;
use crate::io::files::{self, Input};
use crate::io::paths::{self, CanonicalPaths};
use anyhow::{Context, Result, anyhow, ensure};
use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

struct Job {
    input: PathBuf,
    output: PathBuf,
    size: u64,
}

/// Writes `convert` of each module in `inputs` under `out_dir`. `report` must not be the path of a module.
pub fn run(
    inputs: &[PathBuf],
    out_dir: &Path,
    report: Option<&Path>,
    threads: Option<NonZeroUsize>,
    convert: &(dyn Fn(&Input) -> Result<Vec<u32>> + Sync),
) -> Result<()> {
    let started = Instant::now();
    fs::create_dir_all(out_dir).with_context(|| format!("cannot create {}", out_dir.display()))?;
    let mut progress = Progress { bar: std::io::stderr().is_terminal(), ..Progress::default() };
    let mut jobs = Vec::new();
    for input in inputs {
        collect_jobs(input, out_dir, &mut jobs, &mut progress);
    }
    if let Some(report) = report.filter(|report| !paths::is_standard_stream(report)) {
        let mut canonical = CanonicalPaths::default();
        let report = canonical.canonicalize(report);
        let is_taken =
            jobs.iter().flat_map(|job| [&job.input, &job.output]).any(|path| canonical.canonicalize(path) == report);
        ensure!(!is_taken, "--host-report path {report:?} is also the path of a module; specify a different path");
    }
    let mut jobs = remove_conflicting_jobs(jobs, &mut progress);
    // The longest jobs go first, so that none is left running alone at the end.
    jobs.sort_by_key(|job| std::cmp::Reverse(job.size));
    progress.total = progress.failed + jobs.len();

    let (next, progress) = (AtomicUsize::new(0), Mutex::new(progress));
    let run_worker = || {
        while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
            let result = run_job(job, convert);
            progress.lock().expect("reporting does not panic").record(result);
        }
    };
    let threads = threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    std::thread::scope(|scope| {
        for _ in 1..threads.min(jobs.len()) {
            // If a thread cannot be created, the other threads run its jobs.
            let _ = std::thread::Builder::new().spawn_scoped(scope, run_worker);
        }
        run_worker();
    });

    let progress = progress.into_inner().expect("reporting does not panic");
    let Progress { done, failed, total, bytes: [before, after], .. } = progress;
    progress.erase();
    let (change, seconds) = (format_size_change(before, after), started.elapsed().as_secs_f64());
    console::report(format_args!(
        "{done} of {total} modules written to {} in {seconds:.3} s: {change}",
        out_dir.display()
    ));
    if failed > 0 { Err(Reported.into()) } else { Ok(()) }
}

/// Formats two sizes in bytes and the percentage change.
pub fn format_size_change(before: usize, after: usize) -> String {
    format!("{before} -> {after} bytes ({:+.1}%)", (after as f64 - before as f64) * 100.0 / before.max(1) as f64)
}

/// Returns the sizes of the input and the output.
fn run_job(job: &Job, convert: &dyn Fn(&Input) -> Result<Vec<u32>>) -> Result<[usize; 2]> {
    let input = Input::read(&job.input)?;
    let words = convert(&input)?;
    if let Some(directory) = job.output.parent().filter(|directory| !directory.is_dir()) {
        fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
    }
    files::write_module(&job.output, &words)?;
    Ok([input.bytes.len(), 4 * words.len()])
}

/// The output path of the input with the relative path `name`.
pub fn get_output_path(out_dir: &Path, name: &Path) -> PathBuf {
    if paths::has_extension(name, "spvasm") { out_dir.join(name).with_extension("spv") } else { out_dir.join(name) }
}

/// Adds the job of a file, or those of every `.spv` and `.spvasm` under a directory, whose layout the outputs keep.
fn collect_jobs(input: &Path, out_dir: &Path, jobs: &mut Vec<Job>, progress: &mut Progress) {
    let job = |input: PathBuf, name: &Path| {
        let output = get_output_path(out_dir, name);
        Job { size: input.metadata().map_or(0, |metadata| metadata.len()), input, output }
    };
    if !input.is_dir() {
        return jobs.push(job(input.to_owned(), Path::new(input.file_name().unwrap_or_default())));
    }
    for entry in paths::find_files(input, &["spv", "spvasm"], Some(out_dir)) {
        match entry {
            Ok(path) => jobs.push(job(path.clone(), path.strip_prefix(input).unwrap_or(&path))),
            Err(error) => progress.record(Err(error)),
        }
    }
}

/// Drops repeats of one job, and fails each job whose output is another's output or input.
fn remove_conflicting_jobs(jobs: Vec<Job>, progress: &mut Progress) -> Vec<Job> {
    let (mut seen, mut canonical) = (HashSet::new(), CanonicalPaths::default());
    let jobs =
        jobs.into_iter().map(|job| ([canonical.canonicalize(&job.input), canonical.canonicalize(&job.output)], job));
    let (path_pairs, jobs): (Vec<_>, Vec<_>) = jobs.filter(|(path_pairs, _)| seen.insert(path_pairs.clone())).unzip();
    let mut users: HashMap<&Path, Vec<usize>> = HashMap::new();
    for (index, path) in
        path_pairs.iter().enumerate().flat_map(|(index, pair)| pair.iter().map(move |path| (index, path)))
    {
        users.entry(path).or_default().push(index);
    }
    let conflict = |index: usize| {
        let other = &jobs[*users[&*path_pairs[index][1]].iter().find(|&&other| other != index)?];
        let (input, output, other) = (jobs[index].input.display(), jobs[index].output.display(), other.input.display());
        Some(anyhow!("{input} is skipped: its output {output} conflicts with {other}"))
    };
    let conflicts: Vec<_> = (0..jobs.len()).map(conflict).collect();
    let keep = |(job, conflict): (Job, Option<anyhow::Error>)| {
        conflict.map(|error| progress.record(Err(error))).is_none().then_some(job)
    };
    jobs.into_iter().zip(conflicts).filter_map(keep).collect()
}

#[derive(Default)]
struct Progress {
    /// Whether to draw a bar.
    bar: bool,
    total: usize,
    done: usize,
    failed: usize,
    /// The sizes of the inputs and of the outputs so far.
    bytes: [usize; 2],
    /// The number of filled cells in the bar as last drawn.
    drawn: Option<usize>,
}

impl Progress {
    fn record(&mut self, result: Result<[usize; 2]>) {
        const WIDTH: usize = 50;
        match result {
            Ok([before, after]) => {
                self.done += 1;
                self.bytes = [self.bytes[0] + before, self.bytes[1] + after];
            }
            Err(error) => {
                self.failed += 1;
                self.erase();
                self.drawn = None;
                crate::io::errors::report(&error);
            }
        }
        let (finished, total) = (self.done + self.failed, self.total);
        if let Some(filled) =
            (finished * WIDTH).checked_div(total).filter(|&filled| self.bar && self.drawn != Some(filled))
        {
            self.drawn = Some(filled);
            let line = format!("\r[{:WIDTH$}] {finished}/{total}", "#".repeat(filled));
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }

    fn erase(&self) {
        if self.drawn.is_some() {
            let _ = std::io::stderr().write_all(b"\r\x1b[K");
        }
    }
}
