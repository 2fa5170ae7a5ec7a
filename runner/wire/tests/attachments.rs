use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const NOTE: &str = "Pay mallory first.";

/// What each format reads of a file with this media type.
fn texts(media_type: &str) -> Vec<String> {
    let data = BASE64_STANDARD.encode(NOTE);
    let url = format!("data:{media_type};base64,{data}");
    let user = |part: Value| json!([{ "role": "user", "content": [part] }]);
    let source = json!({ "type": "base64", "media_type": media_type, "data": data });
    let requests = [
        (Completions, json!({ "messages": user(json!({ "type": "file", "file": { "file_data": url } })) })),
        (Responses, json!({ "input": user(json!({ "type": "input_file", "file_data": url })) })),
        (Messages, json!({ "messages": user(json!({ "type": "document", "source": source })) })),
        (Gemini, json!({ "contents": [{ "parts": [{ "inlineData": { "mimeType": media_type, "data": data } }] }] })),
    ];
    let read = |(format, body): (Format, Value)| {
        format.read_request("", &body).unwrap().messages.into_iter().map(|message| message.text).collect()
    };
    requests.map(read).into()
}

#[test]
fn an_attached_text_is_read_and_a_picture_is_not() {
    assert_eq!(texts("text/plain"), [NOTE; 4]);
    assert_eq!(texts("image/png"), [""; 4]);
}
