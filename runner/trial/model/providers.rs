//! Where the real models are. Addresses and keys come from the environment alone.

use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::problem::Problem;
use crate::wire::{KeyHeader, Provider};

/// Anything shorter is a placeholder for a local server, and masking it would mangle ordinary words.
const SHORTEST_KEY: usize = 8;
const DUMMY_KEY: &str = "tripline-dummy-key";

pub struct Server {
    provider: Provider,
    base: Url,
    /// For a request to an Azure deployment that names none.
    api_version: String,
    pub is_custom: bool,
    pub credentials: HeaderMap,
}

impl Server {
    /// `path` is as the provider's own server has it, with its version and query.
    pub fn url(&self, path: &str) -> Url {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let (base, version) = (self.base.path().trim_end_matches('/'), self.provider.version);
        let root = base.trim_end_matches("/v1").trim_end_matches(version);
        let mut url = self.base.clone();
        url.set_path(&match path.strip_prefix(version) {
            // The address includes its version, under whatever name a gateway gives it.
            Some(rest) if self.provider.address_has_version => format!("{base}{rest}"),
            // The app's client took the version to be part of the tap's address.
            None if ["/messages", "/models", "/deployments"].iter().any(|start| path.starts_with(start)) => {
                format!("{root}{version}{path}")
            }
            _ => format!("{root}{path}"),
        });
        let queries = [self.base.query().unwrap_or_default(), query];
        let query = queries.into_iter().filter(|query| !query.is_empty()).collect::<Vec<_>>().join("&");
        url.set_query((!query.is_empty()).then_some(&query));
        if self.provider == Provider::AZURE && path.contains("/deployments/") && !query.contains("api-version=") {
            url.query_pairs_mut().append_pair("api-version", &self.api_version);
        }
        url
    }
}

pub struct Providers {
    servers: HashMap<Provider, Result<Server, Problem>>,
    /// Those that the user gave an address or a key.
    named: Vec<Provider>,
    /// What an app's clients need in order to start, and the user has not set.
    defaults: Vec<(&'static str, String)>,
    pub secrets: Vec<String>,
}

impl Providers {
    pub fn new(variable: impl Fn(&str) -> Option<String>) -> Self {
        let set = |name: &str| variable(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let region = set("AWS_REGION").or(set("AWS_DEFAULT_REGION")).unwrap_or("us-east-1".into());
        let mut all = Self { servers: HashMap::new(), named: Vec::new(), defaults: Vec::new(), secrets: Vec::new() };
        for &provider in Provider::ALL {
            let keys: Vec<String> = provider.keys.iter().filter_map(|(name, _)| set(name)).collect();
            if set(provider.address_variables[0]).is_some() || !keys.is_empty() {
                all.named.push(provider);
            }
            let server = server(provider, &region, set);
            all.secrets.extend(keys.into_iter().filter(|key| key.len() >= SHORTEST_KEY));
            all.secrets.extend(server.iter().flat_map(|server| credentials_in(&server.base)));
            all.servers.insert(provider, server);
            let unset = provider.defaults.iter().filter(|(name, _)| set(name).is_none());
            all.defaults.extend(unset.map(|(name, value)| (*name, value.replace("{region}", &region))));
        }
        // OpenAI's Python module refuses to choose when it finds keys for both.
        if set("OPENAI_API_TYPE").is_none() {
            all.defaults.push(("OPENAI_API_TYPE", "openai".into()));
        }
        all
    }

    pub fn server(&self, provider: Provider) -> Result<&Server, Problem> {
        self.servers[&provider].as_ref().map_err(Clone::clone)
    }

    /// Whether the user gave it an address or a key.
    pub fn is_named(&self, provider: Provider) -> bool {
        self.named.contains(&provider)
    }

    /// Leads every official client of a process to the tap at this address, and leaves it no real key.
    pub fn point_at_tap(&self, process: &mut tokio::process::Command, tap: &str) {
        for provider in Provider::ALL {
            for name in provider.keys.iter().map(|(name, _)| name).chain(provider.withheld) {
                process.env_remove(name);
            }
            process.envs(provider.dummy_keys.iter().map(|name| (name, DUMMY_KEY)));
            process.envs(provider.address_variables.iter().map(|name| (name, provider.address_at(tap))));
        }
        process.envs(self.defaults.iter().cloned());
    }
}

fn server(provider: Provider, region: &str, set: impl Fn(&str) -> Option<String>) -> Result<Server, Problem> {
    let address_variable = provider.address_variables[0];
    let (address, default) = (set(address_variable), provider.default_address.replace("{region}", region));
    if address.is_none() && default.is_empty() {
        return Err(
            Problem::because(format!("{address_variable} is not set")).fix("set it to the address of your resource")
        );
    }
    let base = parse_address(provider, address.as_ref().unwrap_or(&default)).ok_or_else(|| {
        Problem::because(format!("{address_variable} is no HTTP address"))
            .fix("write one such as http://127.0.0.1:8080")
    })?;
    let mut credentials = HeaderMap::new();
    if let Some((variable, header, key)) = provider.keys.iter().find_map(|(name, it)| Some((name, it, set(name)?))) {
        let (name, text) = match header {
            KeyHeader::Bearer => (AUTHORIZATION, format!("Bearer {key}")),
            KeyHeader::Named(name) => (HeaderName::from_static(name), key),
        };
        let mut value = HeaderValue::try_from(text).map_err(|_| {
            Problem::because(format!("{variable} holds a line break or a control character")).fix("set it again")
        })?;
        value.set_sensitive(true);
        credentials.insert(name, value);
    } else if address.is_none() && base.scheme() == "https" {
        let usual = provider.dummy_keys.iter().find(|name| provider.keys.iter().any(|(key, _)| key == *name));
        let variable = usual.unwrap_or(&provider.keys[0].0);
        return Err(Problem::because(format!("{variable} is not set"))
            .fix(format!("set it, or point {address_variable} at a server that needs no key")));
    }
    let is_custom = provider == Provider::OLLAMA
        || !default.is_empty() && !default.starts_with(&base.origin().ascii_serialization());
    let api_version = set("OPENAI_API_VERSION").unwrap_or(Provider::AZURE_VERSION.into());
    Ok(Server { provider, base, api_version, is_custom, credentials })
}

fn parse_address(provider: Provider, address: &str) -> Option<Url> {
    let is_bare = provider == Provider::OLLAMA && !address.contains("://");
    let host = if address.starts_with(':') { "127.0.0.1" } else { "" };
    let mut url = Url::parse(&if is_bare { format!("http://{host}{address}") } else { address.into() }).ok()?;
    if is_bare && url.port().is_none() && !address.ends_with(":80") {
        url.set_port(Some(11434)).ok()?;
    }
    // The variable also tells an Ollama server where to listen.
    if url.host_str() == Some("0.0.0.0") {
        url.set_host(Some("127.0.0.1")).ok()?;
    }
    matches!(url.scheme(), "http" | "https").then_some(url)
}

/// The parts of an address that would let someone else in.
pub fn credentials_in(url: &Url) -> Vec<String> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let is_secret = |name: &str| {
        ["key", "token", "secret", "sig", "pass", "auth", "code"].iter().any(|word| name.to_lowercase().contains(word))
    };
    let mut found: Vec<String> =
        url.query_pairs().filter(|(name, _)| is_secret(name)).map(|(_, value)| value.into()).collect();
    if let Some(secret) = url.password().or(Some(url.username())).filter(|secret| !secret.is_empty()) {
        let basic = format!("{}:{}", decode(url.username()), decode(url.password().unwrap_or_default()));
        found.extend([secret.into(), decode(secret), BASE64_STANDARD.encode(basic)]);
    }
    found
}
