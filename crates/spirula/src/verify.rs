//! Verifies an optimizer's own output, and finds the first stage that changed the behaviour.
//!
//! The passes are deterministic, so they can be run again to look at each stage; that happens only after a difference.
//! A pass that changes results on purpose is stepped over: the passes before it and those after it are checked apart.

use crate::{Error, HostReport, Optimized, Optimizer, Pass, TargetEnv, ValidateOptions, Validation};
pub use spirula_verify::{Difference, SeedInput, Verdict, Verification, VerifyOptions};

/// Runs two modules on the same generated inputs, and compares all that they write.
///
/// Both should be valid: an invalid one gives an error or a meaningless verdict.
///
/// ```
/// use spirula::{Optimizer, TargetEnv, Verdict};
///
/// # let before = spirula::load(include_bytes!("../tests/files/answer.spvasm"), TargetEnv::Vulkan1_2)?;
/// let after = Optimizer::performance(TargetEnv::Vulkan1_2).run(&before)?;
/// assert_eq!(spirula::verify(&before, &after, &Default::default())?.verdict, Verdict::Same);
/// # Ok::<(), spirula::Error>(())
/// ```
pub fn verify(before: &[u32], after: &[u32], options: &VerifyOptions) -> Result<Verification, Error> {
    crate::optimizer::catch_panic(|| Ok(spirula_verify::verify(before, after, options)?))
}

/// Reads an input of [`verify`], which must be valid or become so by legalization.
pub fn load_for_verification(bytes: &[u8], env: TargetEnv) -> Result<Vec<u32>, Error> {
    let words = crate::load(bytes, env)?.into_owned();
    let rules =
        ValidateOptions { before_hlsl_legalization: true, skip_block_layout: true, ..ValidateOptions::new(env) };
    crate::validate(&words, &rules)?;
    Ok(words)
}

/// The tolerance for `--fast-math` where none is given.
const FAST_MATH_TOLERANCE: f64 = 1e-3;

impl Optimizer {
    /// [Verifies](verify) what this optimizer made of `words`, following its host report.
    ///
    /// A [difference](crate::Difference) names the first stage that causes one. With fast math, the tolerance is 0.001
    /// unless `options` has one. Passes that set specialization constants, repack a struct or lower precision are
    /// taken on trust.
    pub fn verify(&self, words: &[u32], optimized: &Optimized, options: &VerifyOptions) -> Result<Verification, Error> {
        let options = &mut options.clone();
        options.tolerance = options.tolerance.or(self.options.fast_math.then_some(FAST_MATH_TOLERANCE));
        // Legalization and the rewrites document the capabilities that they add. The optimizer itself must add none.
        options.allow_new_capabilities |=
            !self.passes.iter().all(|pass| matches!(pass, Pass::Optimize(_) | Pass::OptimizeWith(..)));
        if !self.passes.iter().any(Pass::changes_results) {
            return self.verify_whole(words, optimized, options);
        }
        let mut worst = Verification::default();
        worst.verdict = Verdict::Inconclusive("every pass changes results on purpose".into());
        let (mut start, mut is_first) = (0, true);
        for passes in self.passes.split(Pass::changes_results) {
            if !passes.is_empty() {
                let (input, part) = (self.with_passes(&self.passes[..start]).run(words)?, self.with_passes(passes));
                let found = part.verify_whole(&input, &part.run_observed(&input, &mut |_| {})?, options)?;
                if matches!(found.verdict, Verdict::Different(_)) {
                    return Ok(found);
                } else if std::mem::take(&mut is_first) || worst.verdict == Verdict::Same {
                    worst = found;
                }
            }
            start += passes.len() + 1;
        }
        Ok(worst)
    }

    fn with_passes(&self, passes: &[Pass]) -> Optimizer {
        Optimizer { passes: passes.to_vec(), validation: Validation::Skip, ..self.clone() }
    }

    fn verify_whole(
        &self,
        words: &[u32],
        optimized: &Optimized,
        options: &VerifyOptions,
    ) -> Result<Verification, Error> {
        let check = |after: &[u32], host: &HostReport| {
            let mut options = options.clone();
            options.host = host.clone();
            verify(words, after, &options)
        };
        let mut found = check(&optimized.words, &optimized.outcome.host)?;
        let Verdict::Different(difference) = &mut found.verdict else { return Ok(found) };
        // A stage's report is that of some first few passes, so the stage is sound if it agrees under any of theirs.
        let reports = (0..=self.passes.len())
            .map(|count| self.with_passes(&self.passes[..count]).run_observed(words, &mut |_| {}));
        let mut reports: Vec<_> = reports.flatten().map(|optimized| optimized.outcome.host).collect();
        reports.dedup();
        let mut previous = None;
        self.with_passes(&self.passes).run_observed(words, &mut |stage| {
            let Some(after) = stage.words().filter(|_| difference.stage.is_none()) else { return };
            if previous.as_ref().is_some_and(|previous| *previous != after) {
                let verdicts: Vec<_> =
                    reports.iter().filter_map(|host| Some(check(&after, host).ok()?.verdict)).collect();
                if !verdicts.contains(&Verdict::Same)
                    && verdicts.iter().any(|verdict| matches!(verdict, Verdict::Different(_)))
                {
                    difference.stage = Some(stage.name);
                }
            }
            previous = Some(after);
        })?;
        Ok(found)
    }
}
