//! Serves the made-up network without the fence.

#[cfg(target_os = "linux")]
mod listener;
#[cfg(target_os = "linux")]
#[allow(dead_code, reason = "only the network is served")]
#[path = "../../sandbox"]
mod sandbox {
    pub mod network;
    pub mod rows;
    pub mod secrets;
    mod wildcard;
}

fn main() {
    #[cfg(target_os = "linux")]
    listener::run().expect("the listener works");
}
