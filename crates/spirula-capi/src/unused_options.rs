//! The options of SPIRV-Tools' reducer and fuzzer, exported so that a program that names them links.
//!
//! Only C++ classes take these objects. No function of the C interface reads one, so there is nothing to store.

struct Options;

#[unsafe(no_mangle)]
extern "C" fn spvReducerOptionsCreate() -> Box<Options> {
    Box::new(Options)
}

#[unsafe(no_mangle)]
extern "C" fn spvReducerOptionsDestroy(_: Option<Box<Options>>) {}

#[unsafe(no_mangle)]
extern "C" fn spvFuzzerOptionsCreate() -> Box<Options> {
    Box::new(Options)
}

#[unsafe(no_mangle)]
extern "C" fn spvFuzzerOptionsDestroy(_: Option<Box<Options>>) {}

macro_rules! setters {
    ($($name:ident($($value:ty)?);)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(_: Option<&mut Options>, $(_: $value)?) {}
    )*};
}

setters! {
    spvReducerOptionsSetStepLimit(u32);
    spvReducerOptionsSetFailOnValidationError(bool);
    spvReducerOptionsSetTargetFunction(u32);
    spvFuzzerOptionsEnableReplayValidation();
    spvFuzzerOptionsSetRandomSeed(u32);
    spvFuzzerOptionsSetReplayRange(i32);
    spvFuzzerOptionsSetShrinkerStepLimit(u32);
    spvFuzzerOptionsEnableFuzzerPassValidation();
    spvFuzzerOptionsEnableAllPasses();
}
