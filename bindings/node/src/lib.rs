//! The exports through which `runtime.js` calls `spirula::bindings`. The module has no imports.
//!
//! The host adds the function's name, its options and its inputs with `add_input`, and then calls `call_function`.
//! Output 0 is the JSON of the reply or of the failure, and the reply's outputs follow. A panic traps, and leaves its
//! failure in output 0.

#![allow(unsafe_code, reason = "exported symbols need `no_mangle`")]

use spirula::bindings::{self, Failure, FailureKind};
use std::cell::RefCell;

thread_local! {
    static INPUTS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
    static OUTPUTS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Installs the panic hook. The host calls this once for each instance.
#[unsafe(no_mangle)]
pub extern "C" fn install_panic_hook() {
    std::panic::set_hook(Box::new(|panic| {
        let failure = Failure::new(FailureKind::Internal, spirula::Error::Panicked(panic.to_string()));
        OUTPUTS.set(vec![failure.to_json().into_bytes()]);
    }));
}

/// Appends an input of `size` bytes, and returns the address to which the host writes them.
#[unsafe(no_mangle)]
pub extern "C" fn add_input(size: usize) -> *mut u8 {
    OUTPUTS.take();
    INPUTS.with_borrow_mut(|inputs| inputs.push_mut(vec![0; size]).as_mut_ptr())
}

/// Consumes the inputs, and returns whether the function succeeded.
#[unsafe(no_mangle)]
pub extern "C" fn call_function() -> bool {
    let inputs = INPUTS.take();
    let inputs: Vec<&[u8]> = inputs.iter().map(Vec::as_slice).collect();
    let [name, options, inputs @ ..] = &inputs[..] else { panic!("the call has no function name and options") };
    let result = bindings::call_function(&String::from_utf8_lossy(name), &String::from_utf8_lossy(options), inputs);
    let succeeded = result.is_ok();
    OUTPUTS.set(match result {
        Ok(reply) => std::iter::once(reply.value.to_string().into_bytes()).chain(reply.outputs).collect(),
        Err(failure) => vec![failure.to_json().into_bytes()],
    });
    succeeded
}

/// The number of outputs of the last call.
#[unsafe(no_mangle)]
pub extern "C" fn get_output_count() -> usize {
    OUTPUTS.with_borrow(Vec::len)
}

/// The address of the output at `index`. It is valid until the next call of `add_input`.
#[unsafe(no_mangle)]
pub extern "C" fn get_output_address(index: usize) -> *const u8 {
    OUTPUTS.with_borrow(|outputs| outputs[index].as_ptr())
}

/// The size in bytes of the output at `index`.
#[unsafe(no_mangle)]
pub extern "C" fn get_output_size(index: usize) -> usize {
    OUTPUTS.with_borrow(|outputs| outputs[index].len())
}
