//! `tripline init` embeds these folders, and cargo would not notice a new file in them.

fn main() {
    println!("cargo::rerun-if-changed=cases");
    println!("cargo::rerun-if-changed=runner/cli/templates/agents");
}
