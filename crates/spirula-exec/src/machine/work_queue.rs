//! Distributes batches over threads.

use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::executable::Executable;
use super::results::BatchResults;
use super::scratch::Scratch;
use super::{Batch, CallHandler};
use crate::resources::Slot;

/// Numbered tasks that threads take in order.
pub struct WorkQueue {
    task_count: u64,
    next_task: AtomicU64,
    stopped: AtomicBool,
    step_count: AtomicU64,
}

impl WorkQueue {
    /// The index of the next task, or `None` if there is none or the run has stopped.
    pub fn take_task(&self) -> Option<u64> {
        Some(self.next_task.fetch_add(1, Relaxed)).filter(|&task| task < self.task_count && !self.stopped.load(Relaxed))
    }

    /// Adds `steps` to the run's counter and returns the total.
    pub(super) fn add_steps(&self, steps: u64) -> u64 {
        self.step_count.fetch_add(steps, Relaxed).saturating_add(steps)
    }

    /// Calls `worker` once per thread, to take tasks until none is left or a batch stops the run.
    ///
    /// `extra_steps` is the cost of the workers outside batches. If that and the startup cost of the tasks exceed the
    /// work limit, no task runs.
    pub fn run_parallel(
        executable: &Executable,
        tables: &[Vec<Slot<'_>>],
        task_count: u64,
        extra_steps: u64,
        call_handler: Option<&CallHandler<'_>>,
        worker: &(dyn Fn(&mut Batch<'_>, &WorkQueue) + Sync),
    ) -> BatchResults {
        static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
        let (layout, properties, options) = (executable.layout(), executable.properties(), executable.options());
        let startup_steps = (layout.lanes / 2) as u64 + properties.workgroup_bytes * layout.groups as u64 / 64;
        let allocation_steps = layout.file_chunks as u64 + properties.private_bytes * layout.lanes as u64 / 64;
        let min_steps =
            task_count.saturating_mul(startup_steps).saturating_add(allocation_steps).saturating_add(extra_steps);
        if min_steps > options.limits.work {
            return BatchResults { work: min_steps, ..BatchResults::default() };
        }
        let queue = WorkQueue { task_count, next_task: 0.into(), stopped: false.into(), step_count: min_steps.into() };
        let run_worker = || {
            let scratch = Scratch::new(executable);
            let mut batch = Batch::new(executable, tables, &scratch, &queue, call_handler.unwrap_or(&|_| true));
            worker(&mut batch, &queue);
            queue.stopped.fetch_or(batch.results.stopped, Relaxed);
            BatchResults { work: queue.add_steps(batch.unreported_steps), ..batch.results }
        };
        let thread_count = match options.threads {
            _ if task_count < 2 || options.check => return run_worker(),
            0 => *CORES,
            threads => threads,
        };
        std::thread::scope(|scope| {
            // If no thread can be spawned, this one runs every task.
            let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, run_worker).ok();
            let threads: Vec<_> = (1..task_count.min(thread_count as u64)).map_while(spawn).collect();
            let joined = threads.into_iter().map(|thread| thread.join());
            run_worker()
                .merge_threads(joined.map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))))
        })
    }
}
