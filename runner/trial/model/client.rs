//! HTTP clients, built when first needed: reading the system's root certificates takes longer than an offline run.

use std::error::Error as _;
use std::sync::OnceLock;

use reqwest::{Client, redirect};
use url::{Host, Url};

use crate::problem::Problem;

#[derive(Default)]
pub struct Clients {
    /// For plain HTTP on loopback, which no proxy could reach.
    local: OnceLock<Result<Client, Problem>>,
    remote: OnceLock<Result<Client, Problem>>,
    https: OnceLock<Result<(), Problem>>,
}

impl Clients {
    pub fn for_url(&self, url: &Url) -> Result<&Client, Problem> {
        let is_loopback = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            host => host == Some(Host::Domain("localhost")),
        };
        if url.scheme() == "https" {
            self.https.get_or_init(check_https).clone()?;
        }
        let is_local = is_loopback && url.scheme() == "http";
        let client = if is_local { &self.local } else { &self.remote };
        client.get_or_init(|| build(is_local)).as_ref().map_err(Clone::clone)
    }
}

fn check_https() -> Result<(), Problem> {
    #[cfg(feature = "https")]
    return tls::works_here().then_some(()).ok_or_else(|| {
        Problem::because("this processor is too old for tripline's TLS")
            .fix("build tripline with the Cargo feature `ring`")
    });
    #[cfg(not(feature = "https"))]
    Err(Problem::because("this build of tripline cannot reach an https address")
        .fix("turn on its Cargo feature `https`"))
}

fn build(is_local: bool) -> Result<Client, Problem> {
    let builder = Client::builder()
        .redirect(redirect::Policy::none())
        .user_agent(concat!("tripline/", env!("CARGO_PKG_VERSION")));
    let builder = if is_local { builder.no_proxy() } else { builder };
    #[cfg(feature = "https")]
    let builder = builder.tls_backend_preconfigured(
        tls::config(is_local).map_err(|error| Problem::because(format!("TLS could not be set up: {error}")))?,
    );
    builder.build().map_err(|error| Problem::because(format!("no HTTP client could be set up: {}", root_cause(&error))))
}

/// tripline shares a build and a process with the user's code. So it turns on neither of rustls's own providers, since
/// rustls panics when it finds both, and it installs no default for the process.
#[cfg(feature = "https")]
pub mod tls {
    use std::sync::Arc;

    use rustls::crypto::CryptoProvider;
    #[cfg(any(feature = "ring", not(any(target_arch = "x86_64", target_arch = "aarch64"))))]
    #[allow(deprecated, reason = "the other provider adds minutes of C to every user's build")]
    use rustls::crypto::ring::default_provider;
    use rustls::{ClientConfig, Error, RootCertStore};
    #[cfg(all(not(feature = "ring"), any(target_arch = "x86_64", target_arch = "aarch64")))]
    use rustls_graviola::default_provider;
    use rustls_platform_verifier::BuilderVerifierExt;

    pub fn crypto_provider() -> Arc<CryptoProvider> {
        #[allow(deprecated, reason = "as above")]
        CryptoProvider::get_default().cloned().unwrap_or_else(|| Arc::new(default_provider()))
    }

    pub fn config(is_local: bool) -> Result<ClientConfig, Error> {
        let builder = ClientConfig::builder_with_provider(crypto_provider()).with_safe_default_protocol_versions()?;
        // A small container has no roots, and plain HTTP needs none.
        let with_roots = if is_local { None } else { builder.clone().with_platform_verifier().ok() };
        Ok(with_roots.unwrap_or_else(|| builder.with_root_certificates(RootCertStore::empty())).with_no_client_auth())
    }

    /// graviola panics on a processor that lacks its instructions, which must not happen in the middle of a trial.
    pub fn works_here() -> bool {
        #[allow(deprecated, reason = "as above")]
        let start = || default_provider().kx_groups.iter().all(|group| group.start().is_ok());
        CryptoProvider::get_default().is_some() || std::panic::catch_unwind(start).unwrap_or(false)
    }
}

/// rustls's error is wrapped in ones that hide its type.
pub fn is_about_a_certificate(error: &reqwest::Error) -> bool {
    root_cause(error).starts_with("invalid peer certificate")
}

/// The outer errors say only that a request failed, and hold its URL.
pub fn root_cause(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    causes.last().map_or_else(|| "the request failed".into(), ToString::to_string)
}
