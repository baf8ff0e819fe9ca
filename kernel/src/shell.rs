//! The requests that need the session, one at a time.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use jupyter_protocol::{
    CodeMirrorMode, CommClose, CommInfoReply, CompleteReply, CompleteRequest, ErrorOutput,
    ExecuteInput, ExecuteReply, ExecuteRequest, ExecuteResult, ExecutionCount, ExpressionResult,
    HistoryReply, InspectReply, InspectRequest, IsCompleteReply, JupyterMessage,
    JupyterMessageContent as Content, KernelInfoReply, LanguageInfo, MediaType, ReplyError,
    ReplyStatus, Status as Activity, Transient,
};
use tsr_lang::{Options, Session};

use crate::output::{Outbox, Screen};
use crate::server::shutdown_reply;
use crate::{history, media, wire};

/// A cell can fail before the cells that were sent with it have arrived. They are awaited until
/// nothing has come for `QUIET_PERIOD`, or `MAX_BURST` has passed.
const QUIET_PERIOD: Duration = Duration::from_millis(50);
const MAX_BURST: Duration = Duration::from_secs(2);

pub(crate) struct Shell {
    session: Session,
    screen: Screen,
    outbox: Outbox,
    interrupt: Arc<AtomicBool>,
    /// The requests that were sent behind a cell that failed. Their cells do not run.
    behind_error: VecDeque<JupyterMessage>,
}

impl Shell {
    pub(crate) fn new(options: &Options, outbox: Outbox, interrupt: Arc<AtomicBool>) -> Self {
        let screen = Screen::default();
        let session = Session::new(options, Box::new(screen.clone()), Arc::clone(&interrupt));
        Self { session, screen, outbox, interrupt, behind_error: VecDeque::new() }
    }

    pub(crate) fn serve(mut self, queue: &Receiver<JupyterMessage>) {
        loop {
            let aborted = !self.behind_error.is_empty();
            let Some(request) = self.behind_error.pop_front().or_else(|| queue.recv().ok()) else {
                return;
            };
            // An interrupt that came while nothing ran is not meant for this request.
            self.interrupt.store(false, Ordering::Relaxed);
            self.outbox.broadcast(Activity::busy(), &request);
            let reply = match &request.content {
                Content::ExecuteRequest(_) if aborted => Some(wire::aborted(&request)),
                Content::ExecuteRequest(cell) => {
                    Some(self.execute(cell, &request, queue).as_child_of(&request))
                }
                _ => self.answer(&request),
            };
            if let Some(reply) = reply {
                self.outbox.reply(reply);
            }
            self.outbox.broadcast(Activity::idle(), &request);
        }
    }

    fn answer(&mut self, request: &JupyterMessage) -> Option<JupyterMessage> {
        let reply: Content = match &request.content {
            Content::KernelInfoRequest(_) => kernel_info().into(),
            Content::CompleteRequest(asked) => self.complete(asked).into(),
            Content::InspectRequest(asked) => self.inspect(asked).into(),
            Content::IsCompleteRequest(asked) => is_complete(&asked.code).into(),
            Content::HistoryRequest(asked) => {
                HistoryReply::new(history::select(self.session.history(), asked)).into()
            }
            Content::CommInfoRequest(_) => CommInfoReply::default().into(),
            Content::ShutdownRequest(asked) => shutdown_reply(asked.restart).into(),
            // There are no comm targets, and the protocol's way to say so is to close at once.
            Content::CommOpen(comm) => {
                let close = CommClose { comm_id: comm.comm_id.clone(), ..CommClose::default() };
                self.outbox.broadcast(close, request);
                return None;
            }
            _ => return wire::refusal(request),
        };
        Some(JupyterMessage::new(reply, Some(request)))
    }

    fn execute(
        &mut self,
        cell: &ExecuteRequest,
        request: &JupyterMessage,
        queue: &Receiver<JupyterMessage>,
    ) -> ExecuteReply {
        let remembered = cell.store_history && !cell.silent && !cell.code.trim().is_empty();
        let execution_count =
            ExecutionCount::new(self.session.history().len() + usize::from(remembered));
        if !cell.silent {
            self.outbox
                .broadcast(ExecuteInput { code: cell.code.clone(), execution_count }, request);
            self.screen.open(&self.outbox, request);
        }
        let ended = self.session.run_cell(&cell.code, remembered, media::of);
        self.screen.close();
        match ended {
            Err(failure) => {
                if cell.stop_on_error && !cell.silent {
                    self.behind_error = rest_of_burst(queue);
                }
                return self.fail(media::error(&failure), (!cell.silent).then_some(request));
            }
            Ok(Some(data)) if !cell.silent => {
                let transient = Some(Transient { display_id: None });
                let result =
                    ExecuteResult { transient, ..ExecuteResult::new(execution_count, data) };
                self.outbox.broadcast(result, request);
            }
            _ => {}
        }
        let expressions = cell.user_expressions.iter().flatten();
        let values = expressions.map(|(name, code)| (name.clone(), self.evaluate(code))).collect();
        ExecuteReply { user_expressions: Some(values), ..self.execute_reply(ReplyStatus::Ok) }
    }

    /// The error is also shown as the output of `request`, if there is one.
    fn fail(&self, error: ReplyError, request: Option<&JupyterMessage>) -> ExecuteReply {
        if let Some(request) = request {
            let ReplyError { ename, evalue, traceback } = error.clone();
            self.outbox.broadcast(ErrorOutput { ename, evalue, traceback }, request);
        }
        ExecuteReply { error: Some(Box::new(error)), ..self.execute_reply(ReplyStatus::Error) }
    }

    fn execute_reply(&self, status: ReplyStatus) -> ExecuteReply {
        ExecuteReply {
            status,
            execution_count: ExecutionCount::new(self.session.history().len()),
            user_expressions: Some(HashMap::new()),
            ..ExecuteReply::default()
        }
    }

    fn evaluate(&mut self, code: &str) -> ExpressionResult {
        match self.session.run_cell(code, false, media::of) {
            Ok(data) => ExpressionResult::Ok {
                data: data.unwrap_or_else(|| MediaType::Plain("None".to_owned()).into()),
                metadata: Default::default(),
            },
            Err(failure) => {
                let ReplyError { ename, evalue, traceback } = media::error(&failure);
                ExpressionResult::Error { ename, evalue, traceback }
            }
        }
    }

    fn complete(
        &mut self,
        CompleteRequest { code, cursor_pos }: &CompleteRequest,
    ) -> CompleteReply {
        let typed = &code[..byte_at(code, *cursor_pos)];
        let completions = self.session.complete(typed);
        CompleteReply {
            cursor_start: typed[..completions.start].chars().count(),
            cursor_end: typed.chars().count(),
            matches: completions.candidates,
            ..CompleteReply::default()
        }
    }

    fn inspect(
        &mut self,
        InspectRequest { code, cursor_pos, .. }: &InspectRequest,
    ) -> InspectReply {
        let help = self.session.inspect(code, byte_at(code, *cursor_pos), media::of);
        InspectReply {
            found: help.is_some(),
            data: help.unwrap_or_default(),
            ..InspectReply::default()
        }
    }
}

/// The protocol counts code points.
fn byte_at(code: &str, cursor: usize) -> usize {
    code.char_indices().nth(cursor).map_or(code.len(), |(at, _)| at)
}

fn rest_of_burst(queue: &Receiver<JupyterMessage>) -> VecDeque<JupyterMessage> {
    let start = Instant::now();
    let next = || {
        queue
            .recv_timeout(if start.elapsed() < MAX_BURST { QUIET_PERIOD } else { Duration::ZERO })
            .ok()
    };
    std::iter::from_fn(next).collect()
}

fn is_complete(code: &str) -> IsCompleteReply {
    if !tsr_lang::is_finished(code) {
        let line = code.rsplit('\n').next().unwrap_or_default();
        let indent = &line[..line.len() - line.trim_start().len()];
        let deeper = if line.trim_end().ends_with(':') { "    " } else { "" };
        return IsCompleteReply::incomplete(format!("{indent}{deeper}"));
    }
    if tsr_lang::is_valid(code) { IsCompleteReply::complete() } else { IsCompleteReply::invalid() }
}

pub(crate) fn kernel_info() -> KernelInfoReply {
    let version = env!("CARGO_PKG_VERSION");
    KernelInfoReply {
        status: ReplyStatus::Ok,
        protocol_version: "5.3".to_owned(),
        implementation: "tsr".to_owned(),
        implementation_version: version.to_owned(),
        // Editors highlight and indent by this name.
        language_info: LanguageInfo {
            name: "python".to_owned(),
            version: "3.11".to_owned(),
            mimetype: Some("text/x-python".to_owned()),
            file_extension: Some(".tsr".to_owned()),
            pygments_lexer: Some("ipython3".to_owned()),
            codemirror_mode: Some(CodeMirrorMode::ipython_code_mirror_mode()),
            nbconvert_exporter: None,
        },
        banner: format!("tsr {version}, following PyTorch 2.16. %help lists the commands."),
        help_links: Vec::new(),
        debugger: false,
        error: None,
    }
}
