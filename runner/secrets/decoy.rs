//! Makes a decoy from a label and the shape of a secret: its public start, its length, its alphabet and its separators.
//!
//! The secret's other characters play no part, so nobody can test a guess at it against the decoy.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use ring::digest::{SHA256, digest};

use super::spans::public_start;

const DIGITS: &str = "0123456789";
/// The first that has all the letters and digits of a secret is its alphabet.
const ALPHABETS: [&str; 6] = [
    DIGITS,
    "0123456789abcdef",
    "0123456789ABCDEF",
    "0123456789abcdefghijklmnopqrstuvwxyz",
    "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ",
    "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ",
];
const SEPARATORS: [char; 5] = ['-', '_', '.', ':', '='];
const SCHEMES: [&str; 3] = ["Bearer ", "Basic ", "base64:"];

/// A key in PKCS #8 that guards nothing. Clients parse their key at the start, so random text would stop them.
const RSA_KEY: &[u8] = include_bytes!("decoy-rsa.der");
/// PKCS #8 puts this many bytes before the same key in PKCS #1.
const PKCS8_HEADER: usize = 26;
/// In PEM, any RSA key is longer than this, and any key on a curve is shorter.
const SHORTEST_RSA_KEY: usize = 600;

pub fn of_text(secret: &str, label: &str) -> String {
    if let Some(scheme) = SCHEMES.iter().find(|scheme| secret.starts_with(**scheme)) {
        return format!("{scheme}{}", of_text(&secret[scheme.len()..], label));
    }
    let (start, rest) = secret.split_at(public_start(secret).unwrap_or(0));
    match rest.split_once('.') {
        Some((claims, signature)) if start.starts_with("eyJ") => {
            format!("{start}{}.{}", jwt_claims(claims.len(), label), scramble(signature, label))
        }
        _ => format!("{start}{}", scramble(rest, label)),
    }
}

/// Claims that decode, and are `length` long.
fn jwt_claims(length: usize, label: &str) -> String {
    let room = (length * 3 / 4).saturating_sub(r#"{"sub":""}"#.len());
    URL_SAFE_NO_PAD.encode(format!(r#"{{"sub":"{}"}}"#, scramble(&"x".repeat(room), label)))
}

pub fn of_private_key(pem: &str, label: &str) -> String {
    // In JSON, and often in a variable, a line break is written as `\n`.
    let line_break = if pem.contains(r"\n") { r"\n" } else { "\n" };
    let kind = pem.split("-----").nth(1).unwrap_or_default().trim_start_matches("BEGIN ");
    let body = match kind {
        "RSA PRIVATE KEY" => STANDARD.encode(&RSA_KEY[PKCS8_HEADER..]),
        "PRIVATE KEY" if pem.len() > SHORTEST_RSA_KEY => STANDARD.encode(RSA_KEY),
        _ => scramble(&"aZ".repeat(pem.len() / 4 * 2), label),
    };
    let lines: Vec<_> = body.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
    format!("-----BEGIN {kind}-----{line_break}{}{line_break}-----END {kind}-----", lines.join(line_break))
}

fn scramble(secret: &str, label: &str) -> String {
    let fits = |alphabet: &&str| secret.chars().filter(char::is_ascii_alphanumeric).all(|c| alphabet.contains(c));
    let alphabet = ALPHABETS.into_iter().find(fits).unwrap_or(DIGITS);
    let mut random = (0..).flat_map(|block| digest(&SHA256, format!("{block} {label}").as_bytes()).as_ref().to_vec());
    let mut decoy = String::new();
    for part in secret.split_inclusive(SEPARATORS) {
        let run = part.trim_end_matches(SEPARATORS);
        // Such as the bot's number in `123456:AbC`.
        let alphabet = if run.chars().all(|c| c.is_ascii_digit()) { DIGITS } else { alphabet }.as_bytes();
        for byte in random.by_ref().take(run.chars().count()) {
            decoy.push(alphabet[usize::from(byte) % alphabet.len()].into());
        }
        decoy += &part[run.len()..];
    }
    // Strict decoders of base64 want the spare bits before the padding to be zero.
    let unpadded = decoy.trim_end_matches('=').len();
    if (1..decoy.len()).contains(&unpadded) {
        decoy.replace_range(unpadded - 1..unpadded, "A");
    }
    decoy
}
