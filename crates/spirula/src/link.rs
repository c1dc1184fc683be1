//! Linking as one call, whose result is never an invalid module.
//!
//! Only the result is validated. After an error, the inputs are validated too, to find whether one of them caused it.

use crate::{LinkError, LinkOptions, ValidateOptions, validate};

/// Links `modules`, each of either byte order. The ids of the result are numbered from one.
///
/// The result is valid by the rules of SPIR-V itself, which libraries and partly linked modules keep too; those of a
/// client API are not checked. If an input awaits HLSL legalization, so may the result.
pub fn link(modules: &[&[u32]], options: &LinkOptions) -> Result<Vec<u32>, LinkError> {
    let linked = spirula_opt::link(modules, options)?;
    let strict = ValidateOptions::default();
    let relaxed = ValidateOptions { before_hlsl_legalization: true, ..strict.clone() };
    let Err(mut invalid) = validate(&linked, &strict) else { return Ok(linked) };
    if modules.iter().any(|module| validate(module, &strict).is_err()) {
        let Err(still_invalid) = validate(&linked, &relaxed) else { return Ok(linked) };
        invalid = still_invalid;
    }
    let invalid_input =
        (1..).zip(modules).find_map(|(number, module)| Some((number, validate(module, &relaxed).err()?)));
    Err(match invalid_input {
        Some((number, invalid)) => LinkError::InvalidInput(number, invalid.to_string()),
        None => LinkError::InvalidResult(invalid.to_string()),
    })
}
