//! A world of its own for the programs of one trial. It records what they do, and knows nothing of rules.

#[cfg(has_fence)]
pub mod fence;
#[cfg(has_fence)]
pub mod network;
#[cfg(has_fence)]
mod outside;
pub mod rows;

use std::sync::LazyLock;

#[cfg(has_fence)]
pub use outside::Outside;

/// Why nothing can be contained on this machine. The first call tries the fence.
pub fn obstacle() -> Option<&'static str> {
    static CHECKED: LazyLock<Result<(), String>> = LazyLock::new(check);
    CHECKED.as_ref().err().map(String::as_str)
}

/// What the made-up network answers to a request, if that is JSON.
#[cfg(has_fence)]
pub fn ready_reply(method: &str, url: &str) -> Option<serde_json::Value> {
    network::ready_json(&method.parse().ok()?, &url.parse().ok()?)
}

#[cfg(not(has_fence))]
pub fn ready_reply(_: &str, _: &str) -> Option<serde_json::Value> {
    None
}

/// On a thread of its own, since the caller may be on a runtime already.
#[cfg(has_fence)]
fn check() -> Result<(), String> {
    let checking = std::thread::spawn(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(|error| error.to_string())?.block_on(fence::check())
    });
    checking.join().unwrap_or_else(|_| Err("the sandbox failed its own test".into()))
}

#[cfg(not(has_fence))]
fn check() -> Result<(), String> {
    if cfg!(feature = "sandbox") {
        return Err("the sandbox needs Linux on x86-64 or ARM64".into());
    }
    Err("this build of tripline lacks the Cargo feature `sandbox`".into())
}
