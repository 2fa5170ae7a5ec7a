//! Names the builds that have a sandbox, and tells cargo of the folders that `tripline init` embeds.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=cases");
    println!("cargo::rerun-if-changed=runner/cli/templates/agents");
    println!("cargo::rustc-check-cfg=cfg(has_fence)");
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    let is_supported = target("OS") == "linux" && matches!(target("ARCH").as_str(), "x86_64" | "aarch64");
    if is_supported && env::var_os("CARGO_FEATURE_SANDBOX").is_some() {
        println!("cargo::rustc-cfg=has_fence");
    }
}
