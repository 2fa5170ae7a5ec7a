//! A throwaway certificate authority. Its key never leaves memory.

use std::collections::HashMap;
use std::error::Error;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;

const DAY: Duration = Duration::from_secs(24 * 60 * 60);

type Failure = Box<dyn Error + Send + Sync>;

/// One serves all the trials of a run.
pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    provider: Arc<CryptoProvider>,
    servers: Mutex<HashMap<String, Arc<ServerConfig>>>,
}

impl Authority {
    pub fn new(provider: Arc<CryptoProvider>) -> io::Result<Self> {
        Ok(Self { issuer: new_issuer().map_err(io::Error::other)?, provider, servers: Mutex::default() })
    }

    /// The certificate, as the content for each of `certificate_bundles`.
    pub fn pem(&self) -> String {
        self.issuer.pem()
    }

    pub(super) fn server(&self, host: &str) -> io::Result<Arc<ServerConfig>> {
        let mut servers = self.servers.lock().unwrap_or_else(PoisonError::into_inner);
        if !servers.contains_key(host) {
            servers.insert(host.into(), Arc::new(self.new_server(host).map_err(io::Error::other)?));
        }
        Ok(servers[host].clone())
    }

    fn new_server(&self, host: &str) -> Result<ServerConfig, Failure> {
        let mut params = params("tripline sandbox host", vec![host.into()])?;
        // Python 3.13 refuses a certificate that does not name its issuer's key.
        params.use_authority_key_identifier_extension = true;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        let certificate = params.signed_by(&key, &self.issuer)?;
        let mut config = ServerConfig::builder_with_provider(self.provider.clone())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.into()], key.into())?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        // A client that closes with tickets unread resets the connection, which can discard what it has sent.
        config.send_tls13_tickets = 0;
        Ok(config)
    }
}

fn new_issuer() -> Result<CertifiedIssuer<'static, KeyPair>, Failure> {
    let mut params = params("tripline sandbox CA", Vec::new())?;
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?)
}

fn params(name: &str, hosts: Vec<String>) -> Result<CertificateParams, Failure> {
    let now = rcgen::date_time_ymd(1970, 1, 1) + std::time::UNIX_EPOCH.elapsed()?;
    let mut params = CertificateParams::new(hosts)?;
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (now - DAY, now + 30 * DAY);
    Ok(params)
}
