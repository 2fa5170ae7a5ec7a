//! Where clients look for the authorities that they trust.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::wildcard;

/// Each names a file of certificates.
pub const TRUST_VARIABLES: [&str; 12] = [
    "AWS_CA_BUNDLE",
    "CARGO_HTTP_CAINFO",
    "CURL_CA_BUNDLE",
    "DENO_CERT",
    "GIT_SSL_CAINFO",
    "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
    "HTTPLIB2_CA_CERTS",
    "NODE_EXTRA_CA_CERTS",
    "NPM_CONFIG_CAFILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
];

const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

/// Python packages that bring their own bundle, and read no variable.
const PACKAGE_BUNDLES: [&str; 2] = ["certifi/cacert.pem", "stripe/data/ca-certificates.crt"];

/// The Pythons that a tool such as `poetry run` or a pyenv shim picks, in the home folder.
const MANAGED_PYTHONS: [&str; 6] = [
    ".local",
    ".cache/pypoetry/virtualenvs/*",
    ".local/share/pipx/venvs/*",
    ".local/share/uv/tools/*",
    ".local/share/virtualenvs/*",
    ".pyenv/versions/*",
];

/// The files to cover with the CA's certificate, for clients that ignore the variables.
///
/// `program_folders` are those of `PATH` and that of the app's command. `projects` may hold virtual environments.
pub fn certificate_bundles(program_folders: &[PathBuf], projects: &[PathBuf], home: Option<&Path>) -> Vec<PathBuf> {
    let mut pythons: BTreeSet<PathBuf> = program_folders.iter().filter_map(|it| it.parent()).map(Into::into).collect();
    for project in projects {
        pythons.extend(wildcard::paths(project, "*env*"));
    }
    if let Some(home) = home {
        pythons.extend(MANAGED_PYTHONS.iter().flat_map(|pattern| wildcard::paths(home, pattern)));
    }
    let mut bundles = SYSTEM_BUNDLES.map(PathBuf::from).to_vec();
    for packages in pythons.iter().flat_map(|python| wildcard::paths(python, "lib/python*/*-packages")) {
        bundles.extend(PACKAGE_BUNDLES.map(|bundle| packages.join(bundle)));
    }
    let existing: BTreeSet<PathBuf> = bundles.iter().flat_map(|bundle| bundle.canonicalize()).collect();
    existing.into_iter().collect()
}

/// The authorities that this machine trusts, in PEM.
pub fn system_roots() -> String {
    let own = std::env::var_os("SSL_CERT_FILE").map(PathBuf::from);
    let mut files = own.into_iter().chain(SYSTEM_BUNDLES.map(PathBuf::from));
    files.find_map(|file| std::fs::read_to_string(file).ok()).unwrap_or_default()
}
