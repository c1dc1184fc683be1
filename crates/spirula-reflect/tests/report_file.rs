//! The JSON format of host reports.

use spirula_reflect::{DescriptorType, HostReportFile};

/// Format 1 as release 0.1.0 writes it, with sorted keys.
const FORMAT_1: &str = r#"{ "modules": [
  { "changes": [], "input": "a.spv" },
  { "changes": [ {
      "after": { "binding": 3, "count": null, "descriptor_type": "VK_DESCRIPTOR_TYPE_STORAGE_IMAGE", "set": 1,
                 "view_format": "VK_FORMAT_R32_UINT" },
      "before": { "binding": 2, "count": 4, "descriptor_type": "VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR", "set": 0,
                  "view_format": null },
      "first_element": 1,
      "name": "say \"hi\"" } ],
    "input": "b.spv" } ] }"#;

#[test]
fn format_1_is_read_and_written_without_loss() {
    let file = HostReportFile::from_json(FORMAT_1.as_bytes()).unwrap();
    let change = &file.find_report(|input| input == "b.spv").unwrap().changes[0];
    let (before, after) = (change.before, change.after);
    assert_eq!((before.set, before.binding, before.count, before.view_format), (0, 2, Some(4), None));
    assert_eq!((after.set, after.binding, after.count, after.view_format), (1, 3, None, Some("R32_UINT")));
    assert_eq!((before.kind, after.kind), (DescriptorType::AccelerationStructure, DescriptorType::StorageImage));
    assert_eq!((change.first_element, change.name.as_deref()), (1, Some("say \"hi\"")));
    assert!(file.find_report(|input| input == "c.spv").is_none());

    let parse = |json: &str| serde_json::from_str::<serde_json::Value>(json).unwrap();
    assert_eq!(parse(&file.to_json()), parse(FORMAT_1));
}

#[test]
fn an_unknown_vulkan_name_is_reported() {
    for name in ["STORAGE_IMAGE", "R32_UINT"] {
        let error = HostReportFile::from_json(FORMAT_1.replace(name, "OTHER").as_bytes()).unwrap_err();
        assert!(error.to_string().contains("_OTHER"), "{error}");
    }
}

#[test]
fn requirements_are_optional_and_are_read_back() {
    let mut report =
        HostReportFile::from_json(FORMAT_1.as_bytes()).unwrap().find_report(|input| input == "b.spv").unwrap();
    assert!(report.requirements.is_empty());
    report.require(spirula_reflect::HostRequirement::PushConstantBuffer { set: 0, binding: 998, size: 16 });
    let json = HostReportFile::new([("b.spv".to_owned(), report.clone())]).to_json();
    assert!(json.contains(r#""kind": "push_constant_buffer""#), "{json}");
    assert_eq!(HostReportFile::from_json(json.as_bytes()).unwrap().find_report(|_| true), Some(report));
}
