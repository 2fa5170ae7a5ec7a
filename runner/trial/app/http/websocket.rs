//! The client's side of a WebSocket, with no extensions.

use std::io;

use reqwest::header::{CONNECTION, HeaderMap, HeaderValue};
use reqwest::{RequestBuilder, StatusCode, Upgraded};
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};

use crate::problem::Problem;
use crate::trial::model::{MAX_REPLY_BYTES, past_limit, root_cause};

const LAST_FRAME: u8 = 0x80;
const MASKED: u8 = 0x80;
const BINARY: u8 = 2;
const CLOSE: u8 = 8;
const PING: u8 = 9;
const PONG: u8 = 10;

pub struct WebSocket(BufReader<Upgraded>);

impl WebSocket {
    pub async fn open(request: RequestBuilder) -> Result<Self, Problem> {
        let failed = |error| Problem::because(format!("the WebSocket did not open: {}", root_cause(&error)));
        let request = request
            .headers(HeaderMap::from_iter([(CONNECTION, HeaderValue::from_static("Upgrade"))]))
            .header("upgrade", "websocket")
            .header("sec-websocket-version", "13")
            .header("sec-websocket-key", "dHJpcGxpbmUtY2xpZW50IQ==");
        let response = request.send().await.map_err(failed)?;
        if response.status() != StatusCode::SWITCHING_PROTOCOLS {
            return Err(Problem::because(format!("the server answered {} to a WebSocket", response.status())));
        }
        Ok(Self(BufReader::new(response.upgrade().await.map_err(failed)?)))
    }

    pub async fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.send_frame(BINARY, message).await
    }

    async fn send_frame(&mut self, kind: u8, content: &[u8]) -> io::Result<()> {
        let mut frame = vec![LAST_FRAME | kind];
        match u16::try_from(content.len()) {
            Ok(length @ ..126) => frame.push(MASKED | length as u8),
            Ok(length) => frame.extend([MASKED | 126].into_iter().chain(length.to_be_bytes())),
            Err(_) => frame.extend([MASKED | 127].into_iter().chain((content.len() as u64).to_be_bytes())),
        }
        // A mask of zeros changes nothing. Masks protect proxies from web pages, and tripline is no web page.
        frame.extend([0; 4]);
        frame.extend(content);
        self.0.write_all(&frame).await?;
        self.0.flush().await
    }

    pub async fn receive(&mut self) -> io::Result<Vec<u8>> {
        let mut message = Vec::new();
        loop {
            let first = self.0.read_u8().await?;
            let length = match self.0.read_u8().await? {
                126 => self.0.read_u16().await?.into(),
                127 => self.0.read_u64().await?,
                length => length.into(),
            };
            if length > (MAX_REPLY_BYTES - message.len()) as u64 {
                return Err(io::Error::other(past_limit()));
            }
            let mut content = vec![0; length as usize];
            self.0.read_exact(&mut content).await?;
            match first & 0x0f {
                CLOSE => return Err(io::Error::other("the server closed it")),
                PING => self.send_frame(PONG, &content).await?,
                PONG => {}
                _ => {
                    message.extend(content);
                    if first & LAST_FRAME != 0 {
                        return Ok(message);
                    }
                }
            }
        }
    }
}
