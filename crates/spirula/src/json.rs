//! The JSON forms of results, which the command prints and the language bindings return.

use crate::{Finding, Verdict, Verification};
use serde_json::{Value, json};

impl Finding {
    /// One element of `errors` in the output of `spirula val --format json`.
    #[doc(hidden)]
    pub fn to_json(&self) -> Value {
        let source = self.source.as_ref();
        json!({
            "rule": self.rule,
            "vuid": self.vuid,
            "message": self.message,
            "instruction": self.instruction.as_ref().map(|(word, text)| json!({ "word": word, "text": text })),
            "source": source.map(|s| json!({ "file": s.file, "line": s.line, "column": s.column, "text": s.text })),
        })
    }
}

/// The output of `spirula verify --json`, without the counterexample of a difference.
pub fn describe_verification(verification: &Verification) -> Value {
    let mut json = json!({
        "verdict": "same",
        "compared": verification.compared,
        "discarded": verification.discarded,
        "covered_blocks": verification.covered_blocks,
        "blocks": verification.blocks,
    });
    match &verification.verdict {
        Verdict::Same => {}
        Verdict::Inconclusive(reason) => {
            (json["verdict"], json["reason"]) = ("inconclusive".into(), reason.as_str().into())
        }
        Verdict::Different(found) => {
            json["verdict"] = "different".into();
            json["difference"] = json!({
                "entry_point": found.entry_point,
                "output": found.output,
                "before": found.before,
                "after": found.after,
            });
        }
    }
    json
}
