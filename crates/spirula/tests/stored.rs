//! The files under `files/release-0.1.0`, which that release wrote. Every later release must read them. Never edit them.

#![cfg(feature = "cli")]

mod support;

use support::{TestDirectory, text};

#[test]
fn a_counterexample_fails_only_its_last_expectation() {
    for (script, expected) in [
        (include_str!("files/release-0.1.0/compute.amber"), "line 249: after0 at byte 0 (index 0) is 3,"),
        (include_str!("files/release-0.1.0/fragment.amber"), "line 862: after4 at byte 0 (index 0) is 0.0599377,"),
    ] {
        let output = TestDirectory::new().run("run --check", script);
        let errors = text(&output.stderr);
        assert!(
            output.status.code() == Some(1) && errors.lines().count() == 1 && errors.contains(expected),
            "{errors}"
        );
    }
}

#[test]
fn a_host_report_binds_the_rewritten_module() {
    let directory = TestDirectory::new();
    directory.write("input.spvasm", include_str!("files/release-0.1.0/input.spvasm"));
    directory.write("output.spvasm", include_str!("files/release-0.1.0/output.spvasm"));
    directory.write("host.json", include_str!("files/release-0.1.0/host.json"));
    let command = "verify --runs 8 --counterexample found.amber input.spvasm output.spvasm";
    directory.run_successfully(&format!("{command} --host-report host.json"), "");
    assert_eq!(directory.run(command, "").status.code(), Some(1));
}
