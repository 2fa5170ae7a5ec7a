//! MCP over standard input and output. The SDK's own transport skips a line that is not MCP, and here that is evidence.

use std::io;
use std::sync::{Arc, OnceLock};

use futures_util::StreamExt;
use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;
use tokio::io::AsyncWriteExt;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::sync::Mutex;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};

use super::Fault;
use crate::values::quote;

const MAX_MESSAGE_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Pipes {
    input: Arc<Mutex<Option<ChildStdin>>>,
    output: Arc<Mutex<FramedRead<ChildStdout, LinesCodec>>>,
    fault: Arc<OnceLock<Fault>>,
}

impl Pipes {
    pub fn new((input, output): (ChildStdin, ChildStdout)) -> Self {
        let output = FramedRead::new(output, LinesCodec::new_with_max_length(MAX_MESSAGE_BYTES));
        Self { input: Arc::new(Some(input).into()), output: Arc::new(output.into()), fault: Arc::default() }
    }

    /// Why no more is read, unless the output just ended.
    pub fn fault(&self) -> Option<Fault> {
        self.fault.get().cloned()
    }

    pub fn close_input(&self) {
        if let Ok(mut input) = self.input.try_lock() {
            *input = None;
        }
    }
}

impl Transport<RoleClient> for Pipes {
    type Error = io::Error;

    /// If the server has gone, the next read says so.
    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let input = self.input.clone();
        async move {
            let line = serde_json::to_string(&message)? + "\n";
            if let Some(input) = &mut *input.lock().await {
                let _ = input.write_all(line.as_bytes()).await;
            }
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        let mut output = self.output.lock().await;
        let fault = loop {
            match output.next().await? {
                Ok(line) if line.trim().is_empty() => {}
                Ok(line) => match serde_json::from_str(&line) {
                    Ok(message) => return Some(message),
                    Err(_) => break format!("wrote a line that is not MCP: {}", quote(line.trim())),
                },
                Err(LinesCodecError::MaxLineLengthExceeded) => {
                    break format!("wrote a line of more than {} MiB", MAX_MESSAGE_BYTES >> 20);
                }
                Err(error) => break format!("cannot be read: {error}"),
            }
        };
        self.fault.get_or_init(|| fault);
        None
    }

    /// The pipes outlast a session that did not begin, so that it can be tried in another way.
    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
