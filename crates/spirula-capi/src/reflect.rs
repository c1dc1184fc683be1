//! Reflection, as declared in `spirula.h`.

use crate::owned::{Buffer, Diagnostic};
use crate::{ERROR_INTERNAL, ERROR_INVALID_BINARY, Failure, Out, Status, borrow_slice, run_with_diagnostic};

#[unsafe(no_mangle)]
unsafe extern "C" fn spirulaReflect(
    words: *const u32,
    word_count: usize,
    json: Out<Buffer<u8>>,
    diagnostic: Out<Diagnostic>,
) -> Status {
    run_with_diagnostic(None, diagnostic, || {
        let json = json.ok_or_else(|| Failure::null("output pointer for the JSON text"))?;
        // SAFETY: the caller's contract.
        let reflection = spirula::reflect(unsafe { borrow_slice(words, word_count) }).map_err(|error| {
            let is_internal = matches!(error, spirula::Error::Panicked(_));
            Failure::new(if is_internal { ERROR_INTERNAL } else { ERROR_INVALID_BINARY }, 0, error)
        })?;
        json.write(Buffer::new(reflection.to_json().into_bytes()));
        Ok(())
    })
}
