//! The five sockets, and the life of the process.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, io, thread};

use jupyter_protocol::{
    ConnectionInfo, InterruptReply, JupyterMessageContent, ReplyStatus, ShutdownReply, Status,
};
use jupyter_zmq_client::{Connection, KernelControlConnection, RouterSendConnection};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{sleep, timeout};
use tsr_lang::{Options, Session};
use zeromq::{PubSocket, RepSocket, RouterSocket, Socket, SocketRecv, SocketSend};

use crate::output::{Outbox, Outgoing};
use crate::shell::{Shell, kernel_info};
use crate::{Error, wire};

/// Printed text is gathered for this long, so that a loop of prints makes few messages.
const STREAM_PAUSE: Duration = Duration::from_millis(10);
/// How long a reply waits for a client whose queue is full.
const SEND_TIMEOUT: Duration = Duration::from_millis(100);
/// How long the first output waits for a subscriber, without whom it would be lost.
const FIRST_SUBSCRIBER: Duration = Duration::from_millis(250);
/// How long the last messages get to leave, and running code to stop.
const LAST_MESSAGES: Duration = Duration::from_millis(50);
const LAST_STATEMENT: Duration = Duration::from_secs(1);

/// Serves until a client asks for a shutdown, or the process that started the kernel ends.
pub fn serve(connection_file: &Path, options: Options) -> Result<(), Error> {
    let info = read(connection_file)
        .map_err(|cause| Error::ConnectionFile { path: connection_file.to_owned(), cause })?;
    if !info.key.is_empty() && info.signature_scheme != "hmac-sha256" {
        return Err(Error::SignatureScheme(info.signature_scheme));
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(run(&info, options))
}

fn read(path: &Path) -> io::Result<ConnectionInfo> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

async fn run(info: &ConnectionInfo, options: Options) -> Result<(), Error> {
    let id = uuid::Uuid::new_v4().to_string();
    let mut publisher = PubSocket::new();
    let mut subscribers = publisher.monitor();
    let iopub = Connection::new(listen(publisher, info.iopub_url()).await?, &info.key, &id);
    let router = async |address| {
        listen(RouterSocket::new(), address)
            .await
            .map(|socket| Connection::new(socket, &info.key, &id))
    };
    let (replies, mut requests) = router(info.shell_url()).await?.split();
    let control = router(info.control_url()).await?;
    let _stdin = router(info.stdin_url()).await?;
    tokio::spawn(echo(listen(RepSocket::new(), info.hb_url()).await?));

    let (interrupt, (sender, outgoing)) = (Arc::new(AtomicBool::new(false)), unbounded_channel());
    let (outbox, (queue, queued)) = (Outbox(sender), mpsc::channel());
    let (shell_outbox, flag) = (outbox.clone(), Arc::clone(&interrupt));
    let shell = thread::Builder::new()
        .stack_size(Session::STACK_SIZE)
        .spawn(move || Shell::new(&options, shell_outbox, flag).serve(&queued))?;

    tokio::spawn(interrupt_on_signal(Arc::clone(&interrupt)));
    tokio::spawn(async move {
        let subscribed = async {
            while !matches!(
                subscribers.recv().await,
                Ok(zeromq::SocketEvent::Accepted(..)) | Err(_)
            ) {}
            // Its subscription follows its greeting.
            sleep(STREAM_PAUSE).await;
        };
        let _ = timeout(FIRST_SUBSCRIBER, subscribed).await;
        deliver(outgoing, iopub, replies).await;
    });
    let forward = async {
        while let Some(request) = wire::receive(&mut requests).await {
            let ends = matches!(request.content, JupyterMessageContent::ShutdownRequest(_));
            if queue.send(request).is_err() || ends {
                return;
            }
        }
    };
    tokio::select! {
        () = forward => {}
        () = serve_control(control, &outbox, &interrupt) => {}
        () = orphaned() => {}
    }

    // The session is dropped if it can be, so that it ends the processes that it started.
    drop(queue);
    let stopped = async {
        while !shell.is_finished() {
            interrupt.store(true, Ordering::Relaxed);
            sleep(STREAM_PAUSE).await;
        }
    };
    let _ = timeout(LAST_STATEMENT, stopped).await;
    sleep(LAST_MESSAGES).await;
    Ok(())
}

async fn listen<S: Socket>(mut socket: S, address: String) -> Result<S, Error> {
    // A kernel that was killed leaves its sockets behind, and a restart uses the same names.
    #[cfg(unix)]
    if let Some(path) = address.strip_prefix("ipc://") {
        use std::os::unix::fs::FileTypeExt;
        if fs::metadata(path).is_ok_and(|file| file.file_type().is_socket()) {
            let _ = fs::remove_file(path);
        }
    }
    match socket.bind(&address).await {
        Ok(_) => Ok(socket),
        Err(cause) => Err(Error::Listen { address, cause }),
    }
}

async fn echo(mut heartbeat: RepSocket) {
    loop {
        match heartbeat.recv().await {
            Ok(ping) => _ = heartbeat.send(ping).await,
            Err(_) => sleep(STREAM_PAUSE).await,
        }
    }
}

/// Sends what the shell puts out, in order. A client that has gone or stalled loses its own
/// messages, and holds up nobody else's.
async fn deliver(
    mut outgoing: UnboundedReceiver<Outgoing>,
    mut iopub: Connection<PubSocket>,
    mut replies: RouterSendConnection,
) {
    let mut batch = Vec::new();
    while outgoing.recv_many(&mut batch, usize::MAX).await > 0 {
        batch.dedup_by(|later, earlier| earlier.absorb(later));
        let is_printing = matches!(batch.last(), Some(Outgoing::Text { .. }));
        for item in batch.drain(..) {
            let _ = match item {
                Outgoing::Reply(reply) => {
                    timeout(SEND_TIMEOUT, replies.send(reply)).await.unwrap_or(Ok(()))
                }
                Outgoing::Broadcast(message) => {
                    iopub.send(message.with_zmq_identities(Vec::new())).await
                }
                Outgoing::Text { request, stream } => {
                    iopub.send(stream.as_child_of(&request).with_zmq_identities(Vec::new())).await
                }
            };
        }
        if is_printing {
            sleep(STREAM_PAUSE).await;
        }
    }
}

/// Ends when a client asks for a shutdown.
async fn serve_control(control: KernelControlConnection, outbox: &Outbox, interrupt: &AtomicBool) {
    let (mut replies, mut requests) = control.split();
    while let Some(request) = wire::receive(&mut requests).await {
        outbox.broadcast(Status::busy(), &request);
        let reply = match &request.content {
            JupyterMessageContent::InterruptRequest(_) => {
                interrupt.store(true, Ordering::Relaxed);
                Some(InterruptReply::new().as_child_of(&request))
            }
            JupyterMessageContent::KernelInfoRequest(_) => {
                Some(kernel_info().as_child_of(&request))
            }
            JupyterMessageContent::ShutdownRequest(shutdown) => {
                let reply = shutdown_reply(shutdown.restart);
                outbox.broadcast(reply.clone(), &request);
                Some(reply.as_child_of(&request))
            }
            _ => wire::refusal(&request),
        };
        if let Some(reply) = reply {
            let _ = timeout(SEND_TIMEOUT, replies.send(reply)).await;
        }
        outbox.broadcast(Status::idle(), &request);
        if matches!(request.content, JupyterMessageContent::ShutdownRequest(_)) {
            return sleep(LAST_MESSAGES).await;
        }
    }
}

pub(crate) fn shutdown_reply(restart: bool) -> ShutdownReply {
    ShutdownReply { restart, status: ReplyStatus::Ok, error: None }
}

/// Some clients send a signal, whatever the kernelspec asks for.
async fn interrupt_on_signal(interrupt: Arc<AtomicBool>) {
    while tokio::signal::ctrl_c().await.is_ok() {
        interrupt.store(true, Ordering::Relaxed);
    }
}

/// Ends when the Jupyter process that started the kernel has died.
async fn orphaned() {
    #[cfg(unix)]
    if std::env::var_os("JPY_PARENT_PID").is_some() {
        let parent = std::os::unix::process::parent_id();
        while std::os::unix::process::parent_id() == parent {
            sleep(Duration::from_secs(1)).await;
        }
        return;
    }
    std::future::pending().await
}
