//! What each crate may know. Above all, no plugin knows the runtime and the runtime knows no plugin.

use std::process::Command;

use serde_json::Value;

const FOUNDATION: &[&str] = &["cortado-api", "cortado-classfile", "cortado-gpu", "cortado-heap", "cortado-math"];

fn may_depend(package: &str, dependency: &str) -> bool {
    match package {
        "cortado" => true,
        "cortado-classfile" | "cortado-gpu" | "cortado-heap" | "cortado-home" => false,
        "xtask" => dependency == "cortado-home",
        "cortado-jdk" if matches!(dependency, "cortado-runtime" | "cortado-home" | "cortado-ciphers") => true,
        "cortado-runtime" if dependency == "cortado-cache" => true,
        "cortado-offload" => !matches!(dependency, "cortado" | "cortado-runtime" | "cortado-jdk"),
        "cortado-conformance" if dependency == "cortado-home" => true,
        _ if dependency == "cortado-conformance" => true,
        "cortado-gc-gpu" if dependency == "cortado-gc" => true,
        "cortado-x64" | "cortado-ptx" if dependency == "cortado-graph" => true,
        _ => FOUNDATION.contains(&dependency),
    }
}

#[test]
fn only_the_root_package_knows_both_the_runtime_and_the_plugins() {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--format-version=1", "--no-deps", "--offline"]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let metadata: Value = serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();
    let mut edges = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let own =
            package["dependencies"].as_array().unwrap().iter().filter(|dependency| dependency["path"].is_string());
        edges.extend(own.map(|dependency| (package["name"].as_str().unwrap(), dependency["name"].as_str().unwrap())));
    }
    assert!(edges.contains(&("cortado", "cortado-runtime")));
    edges.retain(|(package, dependency)| !may_depend(package, dependency));
    assert_eq!(edges, []);
}
