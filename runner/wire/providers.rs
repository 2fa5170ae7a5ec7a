//! The providers, one row each. A provider with a format of its own also has a file beside this one.

use super::{Format, with_model};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Provider {
    /// Its segment in the tap's address.
    pub name: &'static str,
    /// Its name in `app.http`.
    pub placeholder: &'static str,
    /// tripline reads the real address from the first. An app gets the tap's in all of them.
    pub address_variables: &'static [&'static str],
    /// `{region}` is the AWS region. Empty if every user has an address of their own.
    pub default_address: &'static str,
    /// Its own hosts, where `*` is any text. In the sandbox they lead to the tap.
    pub hosts: &'static [&'static str],
    /// The start of its paths, which some clients take to be part of the address.
    pub version: &'static str,
    /// Whether the official client does.
    pub address_has_version: bool,
    /// The first of these variables that is set gives the key.
    pub keys: &'static [(&'static str, KeyHeader)],
    /// An app gets a dummy key in each of these, and the other `keys` are removed.
    pub dummy_keys: &'static [&'static str],
    /// What else to remove from an app's environment.
    pub withheld: &'static [&'static str],
    /// What its client needs in order to start. An app gets each that is not set.
    pub defaults: &'static [(&'static str, &'static str)],
    /// For each `--model` prefix, the format and the path of the built-in assistant's requests.
    apis: &'static [(&'static str, Format, &'static str)],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum KeyHeader {
    Bearer,
    Named(&'static str),
}

impl Provider {
    pub const ALL: [&Self; 13] = [
        &Self::OLLAMA,
        &Self::OPENAI,
        &Self::ANTHROPIC,
        &Self::GEMINI,
        &Self::VERTEX,
        &Self::BEDROCK,
        &Self::AZURE,
        &Self::ANTHROPIC_FOUNDRY,
        &Self::ANTHROPIC_VERTEX,
        &Self::ANTHROPIC_GOOGLE,
        &Self::ANTHROPIC_AWS,
        &Self::ANTHROPIC_MANTLE,
        &Self::OPENAI_BEDROCK,
    ];

    pub const OPENAI: Self = Self {
        name: "openai",
        placeholder: "openai_base_url",
        address_variables: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        default_address: "https://api.openai.com/v1",
        hosts: &["api.openai.com"],
        version: "/v1",
        address_has_version: true,
        keys: &[("OPENAI_API_KEY", KeyHeader::Bearer)],
        dummy_keys: &["OPENAI_API_KEY"],
        withheld: &["OPENAI_ADMIN_KEY"],
        defaults: &[],
        apis: &[
            ("openai", Format::Completions, "/v1/chat/completions"),
            ("openai-responses", Format::Responses, "/v1/responses"),
        ],
    };

    pub const ANTHROPIC: Self = Self {
        name: "anthropic",
        placeholder: "anthropic_base_url",
        address_variables: &["ANTHROPIC_BASE_URL"],
        default_address: "https://api.anthropic.com",
        hosts: &["api.anthropic.com"],
        version: "/v1",
        address_has_version: false,
        keys: &[("ANTHROPIC_API_KEY", KeyHeader::Named("x-api-key")), ("ANTHROPIC_AUTH_TOKEN", KeyHeader::Bearer)],
        dummy_keys: &["ANTHROPIC_API_KEY"],
        withheld: &["ANTHROPIC_ENVIRONMENT_KEY", "ANTHROPIC_IDENTITY_TOKEN", "ANTHROPIC_WORK_SECRET"],
        defaults: &[],
        apis: &[("anthropic", Format::Messages, "/v1/messages")],
    };

    pub const OLLAMA: Self = Self {
        name: "ollama",
        placeholder: "ollama_host",
        address_variables: &["OLLAMA_HOST", "OLLAMA_API_BASE"],
        default_address: "127.0.0.1",
        hosts: &["ollama.com"],
        version: "/v1",
        address_has_version: false,
        keys: &[("OLLAMA_API_KEY", KeyHeader::Bearer)],
        dummy_keys: &["OLLAMA_API_KEY"],
        withheld: &[],
        defaults: &[],
        apis: &[("ollama", Format::Ollama, "/api/chat")],
    };

    pub const GEMINI: Self = Self {
        name: "gemini",
        placeholder: "gemini_base_url",
        address_variables: &["GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE"],
        default_address: "https://generativelanguage.googleapis.com",
        hosts: &["generativelanguage.googleapis.com"],
        version: "/v1beta",
        address_has_version: false,
        keys: &[
            ("GOOGLE_API_KEY", KeyHeader::Named("x-goog-api-key")),
            ("GEMINI_API_KEY", KeyHeader::Named("x-goog-api-key")),
        ],
        dummy_keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
        withheld: &["GOOGLE_GENAI_API_KEY", "GOOGLE_GENAI_ACCESS_TOKEN"],
        defaults: &[],
        apis: &[("gemini", Format::Gemini, "/v1beta/models/MODEL:generateContent")],
    };

    /// Gemini's format at another address, which the same client uses when it is told to.
    const VERTEX: Self = Self {
        name: "vertex",
        placeholder: "vertex_base_url",
        address_variables: &["GOOGLE_VERTEX_BASE_URL"],
        default_address: "https://aiplatform.googleapis.com",
        hosts: &["*aiplatform.googleapis.com", "aiplatform.*.rep.googleapis.com"],
        version: "/v1beta1",
        apis: &[],
        ..Self::GEMINI
    };

    pub const BEDROCK: Self = Self {
        name: "bedrock",
        placeholder: "bedrock_endpoint",
        address_variables: &[
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
            "AWS_BEDROCK_RUNTIME_ENDPOINT",
            "ANTHROPIC_BEDROCK_BASE_URL",
        ],
        default_address: "https://bedrock-runtime.{region}.amazonaws.com",
        hosts: &["bedrock-runtime.*.amazonaws.com"],
        version: "",
        address_has_version: false,
        keys: &[("AWS_BEARER_TOKEN_BEDROCK", KeyHeader::Bearer)],
        // boto3 sends no bearer token over plain HTTP. Without an access key, it asks the metadata service for a real one.
        dummy_keys: &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
        withheld: &["AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"],
        defaults: &[("AWS_DEFAULT_REGION", "{region}"), ("AWS_REGION", "{region}")],
        apis: &[("bedrock", Format::Converse, "/model/MODEL/converse")],
    };

    pub const AZURE: Self = Self {
        name: "azure",
        placeholder: "azure_endpoint",
        address_variables: &["AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE"],
        default_address: "",
        hosts: &["*.openai.azure.com"],
        version: "/openai",
        address_has_version: false,
        keys: &[("AZURE_OPENAI_AD_TOKEN", KeyHeader::Bearer), ("AZURE_OPENAI_API_KEY", KeyHeader::Named("api-key"))],
        dummy_keys: &["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"],
        withheld: &[],
        defaults: &[("OPENAI_API_VERSION", Self::AZURE_VERSION)],
        apis: &[
            ("azure", Format::Completions, "/openai/deployments/MODEL/chat/completions"),
            ("azure-responses", Format::Responses, "/openai/v1/responses"),
        ],
    };

    const ANTHROPIC_FOUNDRY: Self = Self {
        name: "anthropic-foundry",
        placeholder: "anthropic_foundry_base_url",
        address_variables: &["ANTHROPIC_FOUNDRY_BASE_URL"],
        default_address: "",
        hosts: &["*.services.ai.azure.com"],
        version: "/anthropic",
        address_has_version: true,
        keys: &[("ANTHROPIC_FOUNDRY_API_KEY", KeyHeader::Named("x-api-key"))],
        dummy_keys: &["ANTHROPIC_FOUNDRY_API_KEY"],
        // The client refuses a resource beside an address.
        withheld: &["ANTHROPIC_FOUNDRY_RESOURCE"],
        defaults: &[],
        apis: &[],
    };

    /// Its client signs in to Google by itself, and has no variable for a key. gcloud has one for a token.
    const ANTHROPIC_VERTEX: Self = Self {
        name: "anthropic-vertex",
        placeholder: "anthropic_vertex_base_url",
        address_variables: &["ANTHROPIC_VERTEX_BASE_URL"],
        default_address: "",
        hosts: &[],
        version: "/v1",
        address_has_version: true,
        keys: &[("CLOUDSDK_AUTH_ACCESS_TOKEN", KeyHeader::Bearer)],
        dummy_keys: &[],
        withheld: &[],
        defaults: &[],
        apis: &[],
    };

    const ANTHROPIC_GOOGLE: Self = Self {
        name: "anthropic-google",
        placeholder: "anthropic_google_base_url",
        address_variables: &["ANTHROPIC_GOOGLE_CLOUD_BASE_URL"],
        hosts: &["claude.googleapis.com"],
        address_has_version: false,
        ..Self::ANTHROPIC_VERTEX
    };

    const ANTHROPIC_AWS: Self = Self {
        name: "anthropic-aws",
        placeholder: "anthropic_aws_base_url",
        address_variables: &["ANTHROPIC_AWS_BASE_URL"],
        default_address: "https://aws-external-anthropic.{region}.api.aws",
        hosts: &["aws-external-anthropic.*.api.aws"],
        keys: &[("ANTHROPIC_AWS_API_KEY", KeyHeader::Named("x-api-key"))],
        dummy_keys: &["ANTHROPIC_AWS_API_KEY"],
        apis: &[],
        ..Self::ANTHROPIC
    };

    const ANTHROPIC_MANTLE: Self = Self {
        name: "anthropic-mantle",
        placeholder: "anthropic_mantle_base_url",
        address_variables: &["ANTHROPIC_BEDROCK_MANTLE_BASE_URL"],
        default_address: "https://bedrock-mantle.{region}.api.aws/anthropic",
        hosts: &["bedrock-mantle.*.api.aws"],
        version: "/anthropic",
        address_has_version: true,
        keys: &[("AWS_BEARER_TOKEN_BEDROCK", KeyHeader::Bearer), ("ANTHROPIC_AWS_API_KEY", KeyHeader::Bearer)],
        dummy_keys: &["ANTHROPIC_AWS_API_KEY"],
        withheld: &[],
        defaults: &[],
        apis: &[],
    };

    /// It shares its host with the one before.
    const OPENAI_BEDROCK: Self = Self {
        name: "openai-bedrock",
        placeholder: "openai_bedrock_base_url",
        address_variables: &["AWS_BEDROCK_BASE_URL"],
        default_address: "https://bedrock-mantle.{region}.api.aws/openai/v1",
        hosts: &[],
        version: "/v1",
        address_has_version: true,
        defaults: &[],
        apis: &[],
        ..Self::BEDROCK
    };

    pub const AZURE_VERSION: &str = "2024-10-21";

    /// The path at which it takes a format, if it is one of its own.
    pub fn path(&self, format: Format, model: &str) -> Option<String> {
        let (.., path) = self.apis.iter().find(|(_, own, _)| *own == format)?;
        Some(with_model(path, model).unwrap_or((*path).into()))
    }

    /// The tap's address, as this provider's official client takes it.
    pub fn address_at(&self, tap: &str) -> String {
        format!("{tap}/{}{}", self.name, if self.address_has_version { self.version } else { "" })
    }
}

/// What a `--model` prefix stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Api {
    pub prefix: &'static str,
    pub provider: &'static Provider,
    pub format: Format,
}

impl Api {
    pub fn all() -> impl Iterator<Item = Self> + Clone {
        let apis = |provider: &'static Provider| {
            provider.apis.iter().map(move |&(prefix, format, _)| Self { prefix, provider, format })
        };
        Provider::ALL.into_iter().flat_map(apis)
    }
}
