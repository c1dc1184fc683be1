//! `spirula val --profile`.

mod support;

use serde_json::{Value, json};
use support::TestDirectory;

const SHADER: &str = include_str!("files/large-workgroup.spvasm");

/// A directory with `device.json`, in which the profile `large` extends `small` to what `SHADER` requires.
fn create_profiles() -> TestDirectory {
    let limits = json!({
        "maxComputeWorkGroupSize": [512, 512, 64],
        "maxComputeWorkGroupInvocations": 512.0,
        "maxComputeSharedMemorySize": 20000,
    });
    let file = json!({
        "capabilities": {
            "base": { "features": { "VkPhysicalDeviceFeatures": { "shaderInt64": false } } },
            "integers": { "features": { "VkPhysicalDeviceFeatures": { "shaderInt64": true } } },
            "workgroups": { "properties": {
                "VkPhysicalDeviceProperties": { "limits": limits },
                "VkPhysicalDeviceSubgroupProperties": { "supportedOperations": ["VK_SUBGROUP_FEATURE_VOTE_BIT"] },
            } },
        },
        "profiles": {
            "small": { "api-version": "1.2.0", "capabilities": ["base", ["integers", "workgroups"]] },
            "middle": { "api-version": "1.2.0", "capabilities": ["integers"], "profiles": ["small"] },
            "large": { "api-version": "1.3.204", "capabilities": ["workgroups"], "profiles": ["middle", "large"] },
        },
    });
    let directory = TestDirectory::new();
    directory.write("device.json", format!("\u{feff}{file}"));
    directory
}

fn list_vuids(arguments: &str, shader: &str) -> Vec<String> {
    let output = create_profiles().run(&format!("val --format json --profile device.json {arguments}"), shader);
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let get_number = |error: &Value| error["vuid"].as_str().unwrap().rsplit('-').next().unwrap().to_owned();
    report["errors"].as_array().unwrap().iter().map(get_number).collect()
}

#[test]
fn each_missing_feature_and_limit_is_reported() {
    assert_eq!(list_vuids("--profile-name small", SHADER), ["08740", "08740", "06429", "06432", "06530"]);
    assert_eq!(list_vuids("--profile-name large", SHADER), [""; 0]);
    assert_eq!(list_vuids("--profile-name large", &SHADER.replace("2500", "2501")), ["06530"]);
    assert_eq!(list_vuids("--profile-name large", &SHADER.replace("512 1 1", "1 1 65")), ["06431"]);
    assert_eq!(list_vuids("--profile-name middle --target-env vulkan1.3", SHADER)[0], "08737");
    create_profiles().assert_failure("val --profile device.json --profile-name small", SHADER, "Features::shaderInt64");
}

#[test]
fn extensions_need_their_vulkan_version_or_extension() {
    let add_extension = |name| SHADER.replace("OpMemoryModel", &format!("OpExtension \"{name}\" OpMemoryModel"));
    assert_eq!(list_vuids("--profile-name large", &add_extension("SPV_KHR_non_semantic_info")), [""; 0]);
    assert_eq!(list_vuids("--profile-name large", &add_extension("SPV_KHR_ray_query")), ["08742"]);
    assert_eq!(list_vuids("--profile-name large", &add_extension("SPV_unknown")), ["08741"]);
}

#[test]
fn an_unusable_profile_is_an_error() {
    let directory = create_profiles();
    directory.write("other.json", "{}");
    directory.write("quoted.json", support::text(&directory.read("device.json")).replace("20000", "\"20000\""));
    directory.assert_failure(
        "val --profile quoted.json --profile-name large",
        SHADER,
        "SharedMemorySize must be a number",
    );
    directory.assert_failure("val --profile device.json", SHADER, "use --profile-name");
    directory.assert_failure(
        "val --profile device.json --profile-name huge",
        SHADER,
        "does not define the profile \"huge\"",
    );
    directory.assert_failure("val --profile other.json", SHADER, "other.json: it is not a Vulkan profile");
    directory.assert_failure("val --profile-name small", SHADER, "--profile-name needs --profile");
}
