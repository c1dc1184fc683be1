//! The implementation of the Python and JavaScript packages. It is not part of the stable interface.
//!
//! A call takes its options as a JSON object and its modules and arrays as byte buffers, and returns a [`Reply`] or a
//! [`Failure`]. A binding only converts its language's values to and from these.

mod arrays;
mod failure;
mod kernel;
mod options;
mod reply;
mod tools;

pub use failure::{Failure, FailureKind};
pub use kernel::Kernel;
pub use reply::Reply;

use options::parse_options;

/// Runs the function called `name`. The first of `inputs` is the module; `link` and `verify` take several modules, and
/// `run` takes the contents of its arrays after the module.
pub fn call_function(name: &str, options: &str, inputs: &[&[u8]]) -> Result<Reply, Failure> {
    failure::catch_panic(|| match (name, inputs) {
        ("optimize", [module]) => tools::optimize_module(module, options),
        ("validate", [module]) => tools::validate_module(module, parse_options(options)?),
        ("assemble", [text]) => tools::assemble_module(text, parse_options(options)?),
        ("disassemble", [module]) => tools::disassemble_module(module, parse_options(options)?),
        ("link", modules) => tools::link_modules(modules, parse_options(options)?),
        ("reflect", [module]) => tools::reflect_module(module),
        ("verify", [before, after]) => tools::verify_modules([before, after], parse_options(options)?),
        ("run", [module, arrays @ ..]) => kernel::run_module(module, parse_options(options)?, arrays),
        _ => Err(Failure::usage(format!("there is no function {name:?} with {} inputs", inputs.len()))),
    })
}
