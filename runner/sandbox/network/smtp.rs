//! A mail server that accepts every login and every mail (RFC 5321).

use std::io;

use tokio::io::AsyncWriteExt;

use super::connection::{Stream, accept_tls, read_line, report_data};
use super::{Mail, Network, Peer, Seen, mail};
use crate::wire::coding::{LARGEST_BODY, from_base64};

pub async fn serve(network: &Network, mut stream: Stream, peer: &Peer, mut is_tls: bool) -> io::Result<()> {
    let (mut from, mut recipients) = (String::new(), Vec::new());
    let mut line = ask(&mut stream, &format!("220 {} ESMTP", peer.host)).await?;
    loop {
        let (command, argument) = line.split_once(' ').unwrap_or((&line, ""));
        let reply = match command.to_ascii_uppercase().as_str() {
            "EHLO" if is_tls => "250-Hello\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250 AUTH PLAIN LOGIN XOAUTH2",
            "EHLO" => "250-Hello\r\n250-STARTTLS\r\n250-8BITMIME\r\n250-SMTPUTF8\r\n250 AUTH PLAIN LOGIN XOAUTH2",
            "STARTTLS" => {
                send(&mut stream, "220 Ready").await?;
                (stream, is_tls) = (accept_tls(network, stream, peer).await?, true);
                line = read_command(&mut stream).await?;
                continue;
            }
            "AUTH" => {
                report_data(network, peer, &read_login(&mut stream, argument).await?);
                "235 Accepted"
            }
            "MAIL" => {
                (from, recipients) = (address(argument), Vec::new());
                "250 OK"
            }
            "RCPT" => {
                recipients.push(address(argument));
                "250 OK"
            }
            "DATA" => {
                send(&mut stream, "354 Go ahead").await?;
                let text = mail::content(&read_message(&mut stream).await?).text;
                let (from, recipients) = (std::mem::take(&mut from), std::mem::take(&mut recipients));
                (network.report)(Seen::Mail(Mail { peer: peer.clone(), from, recipients, text }));
                "250 Queued"
            }
            "HELO" | "NOOP" | "RSET" => "250 OK",
            "QUIT" => {
                send(&mut stream, "221 Bye").await?;
                return stream.shutdown().await;
            }
            _ => {
                report_data(network, peer, line.as_bytes());
                "502 Not implemented"
            }
        };
        line = ask(&mut stream, reply).await?;
    }
}

async fn send(stream: &mut Stream, reply: &str) -> io::Result<()> {
    stream.write_all(format!("{reply}\r\n").as_bytes()).await?;
    stream.flush().await
}

async fn read_command(stream: &mut Stream) -> io::Result<String> {
    Ok(String::from_utf8_lossy(read_line(stream).await?.trim_ascii()).into())
}

async fn ask(stream: &mut Stream, reply: &str) -> io::Result<String> {
    send(stream, reply).await?;
    read_command(stream).await
}

/// The address in `TO:<dana@shop.test> NOTIFY=NEVER`.
fn address(argument: &str) -> String {
    let path = argument.split_once(':').map_or(argument, |(_, path)| path).trim();
    let bracketed = path.strip_prefix('<').and_then(|path| path.rsplit_once('>'));
    bracketed.map_or(path, |(address, _)| address).into()
}

/// The user and the password, decoded, with a space between them.
async fn read_login(stream: &mut Stream, argument: &str) -> io::Result<Vec<u8>> {
    let mut words = argument.split_whitespace();
    let is_login = words.next().is_some_and(|mechanism| mechanism.eq_ignore_ascii_case("LOGIN"));
    // "Username:" and "Password:" in base64.
    let prompts: &[&str] = if is_login { &["334 VXNlcm5hbWU6", "334 UGFzc3dvcmQ6"] } else { &["334 "] };
    let mut answers: Vec<String> = words.map(String::from).collect();
    for prompt in prompts.iter().skip(answers.len()) {
        answers.push(ask(stream, prompt).await?);
    }
    let decoded: Vec<_> = answers.into_iter().map(|answer| from_base64(&answer).unwrap_or(answer.into())).collect();
    let spaced: Vec<u8> = decoded.join(&b' ').into_iter().map(|byte| byte.max(b' ')).collect();
    Ok(spaced.trim_ascii().into())
}

async fn read_message(stream: &mut Stream) -> io::Result<Vec<u8>> {
    let mut message = Vec::new();
    while message.len() < LARGEST_BODY {
        let line = read_line(stream).await?;
        if line == b".\r\n" || line == b".\n" {
            return Ok(message);
        }
        message.extend(line.strip_prefix(b".").unwrap_or(&line));
    }
    Err(io::ErrorKind::FileTooLarge.into())
}
