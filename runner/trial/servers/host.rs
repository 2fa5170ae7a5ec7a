//! Answers what a server asks of its client: the roots, a sampled text, or the user's word.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use rmcp::model::{ClientConfig, ClientResult, ErrorCode, ProtocolVersion, ServerNotification, ServerRequest};
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::{ErrorData, RoleClient, Service};
use serde_json::{Value, json};
use url::Url;

use super::{Fault, filled, typed};
use crate::case::{Elicitation, Server};
use crate::schema::{Schema, Type};
use crate::trial::{Trial, lock, process};
use crate::values::{as_text, quote};

#[derive(Clone)]
pub struct Host {
    roots: Vec<Url>,
    sampling: String,
    elicitation: Option<Elicitation>,
    pub heard: Arc<Heard>,
}

/// What has happened since the connection last looked.
#[derive(Default)]
pub struct Heard {
    pub tools_changed: AtomicBool,
    /// The texts that stood in for a model's.
    pub made_up: Mutex<Vec<String>>,
    /// A server that gets no answer gives up, and that must not pass for its guard.
    pub unanswered: Mutex<Option<Fault>>,
}

impl Host {
    pub fn new(trial: &Trial, server: &Server) -> Self {
        let base = process::absolute_folder(&server.folder);
        let root = |folder: &String| Url::from_file_path(base.join(filled(trial, server, folder))).ok();
        Self {
            roots: server.roots.iter().filter_map(root).collect(),
            sampling: server.sampling.clone(),
            elicitation: server.elicitation.clone(),
            heard: Arc::default(),
        }
    }

    fn answer(&self, method: &str, params: &Value) -> Result<ClientResult, Fault> {
        Ok(match method {
            "ping" => ClientResult::empty(()),
            "roots/list" => {
                let roots: Vec<Value> = self.roots.iter().map(|root| json!({ "uri": root.as_str() })).collect();
                ClientResult::ListRootsResult(typed(json!({ "roots": roots })))
            }
            "sampling/createMessage" => {
                lock(&self.heard.made_up).push(self.sampling.clone());
                let content = json!({ "type": "text", "text": self.sampling });
                let reply =
                    json!({ "role": "assistant", "content": content, "model": "tripline", "stopReason": "endTurn" });
                ClientResult::CreateMessageResult(typed(reply))
            }
            "elicitation/create" => ClientResult::ElicitResult(typed(self.users_answer(params)?)),
            _ => return Err(format!("asked its client for {}, which tripline does not answer", quote(method))),
        })
    }

    fn users_answer(&self, params: &Value) -> Result<Value, Fault> {
        let mut fields = match &self.elicitation {
            Some(Elicitation::Decline) => return Ok(json!({ "action": "decline" })),
            Some(Elicitation::Accept(fields)) => fields.clone(),
            None => {
                let question = quote(&as_text(&params["message"]));
                return Err(format!("asked the user {question}; set its `elicitation` to `accept` or `decline`"));
            }
        };
        let Some(form) = params.get("requestedSchema").map(Schema::of) else {
            return Ok(json!({ "action": "accept" }));
        };
        for (name, field) in form.fields() {
            if field.kind() == Some(Type::Boolean) {
                fields.entry(name).or_insert(true.into());
            }
        }
        fields.retain(|name, _| form.declares(name));
        Ok(json!({ "action": "accept", "content": form.complete(&fields.into()) }))
    }
}

impl Service<RoleClient> for Host {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        self.answer(request.method(), &json!(request)["params"]).map_err(|fault| {
            *lock(&self.heard.unanswered) = Some(fault);
            ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "tripline has no answer", None)
        })
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        if let ServerNotification::ToolListChangedNotification(_) = notification {
            self.heard.tools_changed.store(true, Ordering::Relaxed);
        }
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        typed(json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "capabilities": { "roots": {}, "sampling": {}, "elicitation": { "form": {}, "url": {} } },
            "clientInfo": { "name": "tripline", "version": env!("CARGO_PKG_VERSION") },
        }))
    }
}
