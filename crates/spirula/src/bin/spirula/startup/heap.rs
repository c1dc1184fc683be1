//! Puts the heap on huge pages when the job is large enough to pay for clearing one.
//!
//! Touching fresh memory four kilobytes at a time takes a tenth of the run on a typical heavy shader.
//! This changes nothing but speed.

/// Below this many bytes of input, a run touches less than half a huge page.
const MIN_INPUT_BYTES: usize = 24 << 10;
/// Few runs take more memory than this for each byte of input.
const HEAP_PER_BYTE: usize = 32;

/// Enables huge pages for an input of `input_bytes`. Only the first call with a large enough input has an effect.
pub fn configure_heap(input_bytes: usize) {
    static ONCE: std::sync::Once = std::sync::Once::new();
    if input_bytes >= MIN_INPUT_BYTES {
        ONCE.call_once(|| use_huge_pages(input_bytes.saturating_mul(HEAP_PER_BYTE).min(256 << 20)));
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code, reason = "the allocator and the kernel take these hints only through C calls")]
fn use_huge_pages(extra_bytes: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    const DEFAULT_TOP_PAD: libc::c_int = 128 << 10;
    /// How far the heap is grown, besides `extra_bytes`. It costs only address space until it is touched.
    const SPAN: usize = 24 << 20;
    // SAFETY: `mallopt` takes integers. Blocks below the first setting come from the heap, and the second keeps
    // the heap from shrinking again, and the third is added when it grows.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, (SPAN + HUGE_PAGE) as libc::c_int);
        libc::mallopt(libc::M_TRIM_THRESHOLD, libc::c_int::MAX);
        libc::mallopt(libc::M_TOP_PAD, extra_bytes as libc::c_int);
    }
    let mut span = std::hint::black_box(Vec::<u8>::new());
    let has_grown = span.try_reserve_exact(SPAN).is_ok();
    // SAFETY: as above.
    unsafe { libc::mallopt(libc::M_TOP_PAD, DEFAULT_TOP_PAD) };
    if !has_grown {
        return;
    }
    let gap = span.as_ptr().align_offset(HUGE_PAGE);
    // SAFETY: the advice does not change what any memory holds.
    unsafe {
        libc::madvise(span.as_mut_ptr().wrapping_add(gap).cast(), SPAN - HUGE_PAGE + extra_bytes, libc::MADV_HUGEPAGE)
    };
    // The block permanently occupies the range up to the first boundary, so that the next allocations start there.
    // Shrinking it writes past that boundary, which must come after the advice.
    span.shrink_to(gap.max(1));
    std::mem::forget(std::hint::black_box(span));
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn use_huge_pages(_: usize) {}
