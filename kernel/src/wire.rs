//! Requests as they arrive. `jupyter-protocol` insists on fields that clients may leave out, so
//! their defaults are filled in before it reads them.

use std::io::{self, Write};

use jupyter_protocol::{Header, JupyterMessage, JupyterMessageContent, ReplyError, UnknownMessage};
use jupyter_zmq_client::{RawMessage, RouterRecvConnection};
use serde_json::{Map, Value, json};
use zeromq::SocketRecv;

/// The next message that has a good signature and a header. The content of one that cannot be
/// read is an [`UnknownMessage`], so that its sender can be told.
pub(crate) async fn receive(socket: &mut RouterRecvConnection) -> Option<JupyterMessage> {
    loop {
        let frames = socket.socket.recv().await.ok()?;
        let raw =
            RawMessage::from_multipart(frames, &socket.mac).map_err(|error| error.to_string());
        match raw.and_then(|raw| decode(raw).map_err(|error| error.to_string())) {
            Ok(message) => return Some(message),
            Err(reason) => _ = writeln!(io::stderr(), "tsr: dropped a message: {reason}"),
        }
    }
}

fn decode(RawMessage { zmq_identities, jparts }: RawMessage) -> serde_json::Result<JupyterMessage> {
    let header: Header = with_defaults(&jparts[0], json!({ "username": "", "version": "5.3" }))
        .and_then(serde_json::from_value)?;
    let msg_type = header.msg_type.clone();
    let content = with_defaults(&jparts[3], defaults(&msg_type))
        .and_then(|content| JupyterMessageContent::from_type_and_content(&msg_type, content))
        .unwrap_or_else(|error| {
            UnknownMessage { msg_type, content: error.to_string().into() }.into()
        });
    Ok(JupyterMessage { zmq_identities, header, ..JupyterMessage::new(content, None) })
}

fn defaults(msg_type: &str) -> Value {
    match msg_type {
        "execute_request" => json!({ "silent": false, "store_history": true }),
        "shutdown_request" => json!({ "restart": false }),
        "history_request" => json!({
            "output": false, "raw": true, "start": 0, "stop": 0,
            "n": i32::MAX, "pattern": "*", "unique": false,
        }),
        _ => json!({}),
    }
}

fn with_defaults(frame: &[u8], mut defaults: Value) -> serde_json::Result<Value> {
    let given: Map<String, Value> = serde_json::from_slice(frame)?;
    for (name, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
        defaults[name] = value;
    }
    Ok(defaults)
}

/// The answer to a request that is not served, so that its sender does not wait for ever.
pub(crate) fn refusal(request: &JupyterMessage) -> Option<JupyterMessage> {
    let kind = request.header.msg_type.strip_suffix("_request")?;
    let (ename, evalue) = match &request.content {
        JupyterMessageContent::UnknownMessage(UnknownMessage {
            content: Value::String(reason),
            ..
        }) => ("ValueError", format!("the {kind} request is malformed: {reason}")),
        _ => ("NotImplementedError", format!("tsr does not serve {kind} requests here")),
    };
    let error = ReplyError { ename: ename.to_owned(), evalue, traceback: Vec::new() };
    let mut content = serde_json::to_value(error).ok()?;
    content["status"] = "error".into();
    Some(UnknownMessage { msg_type: format!("{kind}_reply"), content }.as_child_of(request))
}

/// The answer to a cell that did not run. It has no number, which a notebook would show beside it.
pub(crate) fn aborted(request: &JupyterMessage) -> JupyterMessage {
    let content = json!({ "status": "aborted" });
    UnknownMessage { msg_type: "execute_reply".to_owned(), content }.as_child_of(request)
}
