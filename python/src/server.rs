//! Serves one watched process, from its first message to its end.

use std::error::Error;
use std::io::{self, BufRead, Write};
use std::panic::{self, AssertUnwindSafe};

use tsr_engine::watch::{Judge, Past, Rerunner, SeenCall, SeenTensor, Specimen};
use tsr_engine::worker::Frame;
use tsr_engine::{Column, Drift, DriftStep, Finding, PrintOptions, Tensor};
use tsr_lang::show::{self, Sameness, StorageNumbers};
use tsr_lang::{Document, Line, TextStyle};

use crate::journal::{Entry, Journal};
use crate::protocol::{
    Answer, Calls, Compared, Handle, Message, Question, Reply, Request, Run, Shown, Tally, Told,
    Tolerance,
};
use crate::site::{Site, Sites};
use crate::{reporter, specimens};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Answers requests until the process ends. If that has left findings open, as when it is killed,
/// they go to `last_words`.
pub fn serve(
    mut requests: impl BufRead,
    mut replies: impl Write,
    mut last_words: impl Write,
) -> io::Result<()> {
    let mut server = Server::default();
    while let Ok(Frame { header, blobs }) = Frame::read(&mut requests) {
        let served = panic::catch_unwind(AssertUnwindSafe(|| server.serve(&header, &blobs)));
        let mut reply = match served {
            Ok(Ok(answer)) => Reply { answer, ..Reply::default() },
            Ok(Err(error)) => Reply { error: Some(error.to_string()), ..Reply::default() },
            Err(_) => Reply { error: Some("a bug in tsr".to_owned()), ..Reply::default() },
        };
        server.conclude(&mut reply)?;
        if Frame::new(&reply, std::mem::take(&mut server.blobs)).write(&mut replies).is_err() {
            break;
        }
    }
    let mut reply = Reply::default();
    server.judge.settle();
    server.conclude(&mut reply)?;
    let mut news = reply.findings.iter().filter(|told| told.is_news);
    news.try_for_each(|told| last_words.write_all(told.text.as_bytes()))
}

struct Server {
    judge: Judge,
    rerunner: Rerunner,
    run: Run,
    sites: Sites,
    /// That of the call that was judged last.
    site: Option<Site>,
    style: TextStyle,
    storage_numbers: StorageNumbers,
    /// They go with the next reply.
    blobs: Vec<Vec<u8>>,
}

impl Default for Server {
    fn default() -> Self {
        Self {
            judge: Judge::default(),
            rerunner: Rerunner::default(),
            run: Run::default(),
            sites: Sites::default(),
            site: None,
            style: TextStyle::PLAIN,
            storage_numbers: StorageNumbers::default(),
            blobs: Vec::new(),
        }
    }
}

impl Server {
    fn serve(&mut self, header: &[u8], blobs: &[Vec<u8>]) -> Result<Option<Answer>> {
        let Request { messages, keeps_marks, width, color } = serde_json::from_slice(header)?;
        self.judge.keeps_marks = keeps_marks;
        self.style = TextStyle { width, color };
        let mut answer = None;
        for message in messages {
            answer = self.answer(message, blobs)?;
        }
        Ok(answer)
    }

    fn answer(&mut self, message: Message, blobs: &[Vec<u8>]) -> Result<Option<Answer>> {
        match message {
            Message::Join(run) => {
                if run.checks.interactive || run.checks.export.is_some() {
                    self.judge.specimens.get_or_insert_default();
                }
                self.run = run;
            }
            Message::Allocate(allocation, site) => {
                self.judge.allocate(&allocation, site.own_place())?;
            }
            Message::Release(storage) => self.judge.release(storage),
            Message::Overwrite(view) => self.judge.overwrite(&view)?,
            Message::Dismiss(view) => self.judge.dismiss(&view)?,
            Message::Settle => self.judge.settle(),
            Message::Leave(seen, exit, site) => {
                let tensor = self.judge.tensor(&seen, blobs, &Past::default())?;
                self.judge.leave(tensor, &exit, self.sites.whence(&site))?;
            }
            Message::AreSound(views) => {
                let flags = views.iter().map(|view| self.judge.is_sound(view));
                return Ok(Some(Answer::Flags(flags.collect::<tsr_engine::Result<_>>()?)));
            }
            Message::Judge(call, site, calls) => {
                let (past, whence) = (self.past(&calls)?, self.sites.whence(&site));
                self.site = Some(site);
                let is_exact = self.judge.judge((&call, blobs), whence, &past)?;
                return Ok(Some(Answer::Flags(vec![is_exact])));
            }
            Message::Look(question, tensors, calls) => {
                return self.look(question, (&tensors, blobs), &calls).map(Some);
            }
            Message::Trace(calls, only) => {
                let trace = self.past(&calls)?.into_trace();
                return Ok(Some(Answer::Shown(self.shown(&show::trace(&trace, only.as_deref())))));
            }
            Message::Compute(call) => {
                self.blobs = self.rerunner.compute(&call, blobs)?.unwrap_or_default();
                return Ok(Some(Answer::Blobs));
            }
            Message::Report(found, site, call) => {
                self.report(found.into(), &site, call.as_deref().map(|call| (call, blobs)));
            }
            Message::Export(handle, audited) => {
                let texts = specimens::export(self.specimen(&handle)?, &handle, audited)?;
                return Ok(Some(Answer::Texts(texts)));
            }
            Message::HandOff(handle, file) => {
                let texts = specimens::hand_off(self.specimen(&handle)?, &file)?;
                return Ok(Some(Answer::Texts(texts)));
            }
            Message::Port(call, site) => return self.port((&call, blobs), &site).map(Some),
            Message::Drift(steps, results) => return Ok(Some(self.drift(steps, &results))),
            Message::Close(tally, ends_run) => return self.close(tally, ends_run),
        }
        Ok(None)
    }

    fn port(&mut self, (call, blobs): (&SeenCall, &[Vec<u8>]), site: &Site) -> Result<Answer> {
        let columns = Column::parse_list(&self.run.checks.devices.join(","))?;
        let module = site.module.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
        let name = format!("{}{module}", call.name());
        let ported = self.rerunner.port((call, blobs), &name, &columns)?;
        if let Some(finding) = ported.finding {
            self.report(finding, site, Some((call, blobs)));
        }
        Ok(Answer::Flags(vec![!ported.is_unknown]))
    }

    fn report(&mut self, finding: Finding, site: &Site, call: Option<(&SeenCall, &[Vec<u8>])>) {
        let whence = self.sites.whence(site);
        if let (Some(specimens), Some((call, blobs))) = (&mut self.judge.specimens, call) {
            specimens
                .extend(Specimen::of_call(call, blobs).map(|it| (whence.anchor.range.start, it)));
        }
        self.judge.report(finding, whence);
    }

    fn specimen(&self, handle: &Handle) -> Result<&Specimen> {
        let specimen = self.judge.specimens.as_ref().and_then(|all| all.get(&handle.anchor));
        Ok(specimen.ok_or("its operands were overwritten, or it has no op")?)
    }

    fn drift(&self, steps: Vec<Compared>, results: &[usize]) -> Answer {
        let mut drift = Drift::default();
        for (op, site, error, operands) in steps {
            drift.push(DriftStep {
                op: op.into(),
                place: Some(site.place()),
                module: site.module.map(|module| module.to_string().into()),
                error: error.map(|error| if error < 0.0 { f64::INFINITY } else { error }),
                operands,
            });
        }
        let origin = drift.origin(results);
        Answer::Origin { origin, shown: self.shown(&show::drift(&drift, origin)) }
    }

    fn past(&mut self, calls: &Calls) -> Result<Past> {
        let mut past = Past::default();
        for (call, site) in calls {
            past.replay(call, self.sites.whence(site))?;
        }
        Ok(past)
    }

    fn look(
        &mut self,
        question: Question,
        (seen, blobs): (&[SeenTensor], &[Vec<u8>]),
        calls: &Calls,
    ) -> Result<Answer> {
        let past = self.past(calls)?;
        let tensors = seen.iter().map(|seen| self.judge.tensor(seen, blobs, &past));
        let tensors = tensors.collect::<tsr_engine::Result<Vec<_>>>()?;
        let document = match (question, &tensors[..]) {
            (Question::Uninitialized, [.., x]) => {
                self.blobs = vec![x.uninitialized()?.storage().to_bytes()?];
                return Ok(Answer::Blobs);
            }
            (Question::MemoryFormat, [.., x]) => return Ok(Answer::Name(x.memory_format().name())),
            (Question::AssertSame(tolerance), [.., a, b]) => {
                return self.assert_same(a, b, tolerance);
            }
            (Question::Values(device), [.., x]) => {
                let mut document = show::values(x, PrintOptions::default());
                document.append(self.describe(x, device));
                document
            }
            (Question::Layout(device), [.., x]) => {
                let mut document = self.describe(x, device);
                document.append(show::layout(x, &[]));
                document
            }
            (Question::Why, [.., x]) => show::why(x),
            (Question::Diff([first, second], tolerance), [.., a, b]) => {
                show::diff([(&first, a), (&second, b)], tolerance.into())?
            }
            _ => return Err("a question came without its tensors".into()),
        };
        Ok(Answer::Shown(self.shown(&document)))
    }

    fn describe(&mut self, tensor: &Tensor, device: String) -> Document {
        show::describe(tensor, Line::default(), device, &mut self.storage_numbers)
    }

    fn assert_same(&self, a: &Tensor, b: &Tensor, tolerance: Tolerance) -> Result<Answer> {
        let style = TextStyle { color: false, ..self.style };
        Ok(match show::sameness(a, b, tolerance.into())? {
            Sameness::Same(note) => {
                Answer::Verdict { holds: true, message: note.unwrap_or_default().render(style) }
            }
            Sameness::Different(message, details) => Answer::Verdict {
                holds: false,
                message: format!("{message}\n{}", details.render(style).trim_end()),
            },
        })
    }

    fn shown(&self, document: &Document) -> Shown {
        let text = document.render(TextStyle { color: false, ..self.style });
        Shown { text: text.trim_end().to_owned(), html: document.html() }
    }

    fn close(&mut self, tally: Tally, ends_run: bool) -> Result<Option<Answer>> {
        let journal = Journal(&self.run.journal);
        journal.add(&Entry::Tally(tally))?;
        if !ends_run {
            return Ok(None);
        }
        let summary = journal.summary()?;
        if !self.run.is_awaited {
            journal.remove();
        }
        // An op on which tsr failed may have had a finding that is denied.
        let fails = summary.findings.iter().any(|finding| finding.is_denied())
            || (summary.has_faults() && !self.run.checks.denied.is_empty());
        Ok(Some(Answer::Verdict { holds: !fails, message: summary.line() }))
    }

    /// Adds what the messages have led to.
    fn conclude(&mut self, reply: &mut Reply) -> io::Result<()> {
        let (findings, standings) = self.judge.conclude();
        let now = self.site.take();
        let told = findings.into_iter().filter_map(|finding| {
            let site = self.sites.at(finding.anchor.as_ref()?)?;
            reporter::tell(finding, (site, now.as_ref()), &self.run, self.style).transpose()
        });
        reply.findings = told.collect::<io::Result<Vec<Told>>>()?;
        reply.standings = standings;
        Ok(())
    }
}

impl From<Tolerance> for tsr_engine::Tolerance {
    fn from(Tolerance { rtol, atol }: Tolerance) -> Self {
        Self { rtol, atol }
    }
}
