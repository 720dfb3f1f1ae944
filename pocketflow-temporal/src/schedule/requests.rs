//! Checking and applying what clients ask of a run.

use pocketflow::__private::remote::Remote;
use pocketflow::ErrorKind;

use super::{InFlight, REPORT_OVERHEAD, Schedule};
use crate::fault::Fault;
use crate::gate::Gate;
use crate::mailbox::Signal;
use crate::message::{MAX_BYTES, Message};
use crate::record::{End, Frame};
use crate::request::Request;

impl Schedule {
    /// Checks that a request can be accepted. `AlreadyExists` means that it has been before.
    ///
    /// This depends on the worker's build of `flow`, so a replay must not repeat it.
    pub(crate) fn check(&self, request: &Request, flow: &dyn Remote) -> Result<(), Fault> {
        let (run, mailbox) = (self.record.key, &self.record.mailbox);
        let repeated = || Fault::new(ErrorKind::AlreadyExists, "the run has had this request");
        match request {
            Request::Stop(_) | Request::Resume | Request::Retry => Ok(()),
            Request::Answer { question, answer } => {
                let path = &self.open_question(question)?.path;
                self.check_size(request, &format!("the answer to `{path}`"))
                    .map_err(|fault| fault.at(path))?;
                Ok(flow.check_answer(path, answer.value.text())?)
            }
            Request::Send(signal) => {
                flow.check_signal(&signal.name, signal.value.text())?;
                if mailbox.has_had(run, signal) {
                    return Err(repeated());
                }
                self.refuse_if_ended("takes no signal")?;
                mailbox.check_room(signal)?;
                self.check_size(request, &format!("the signal {:?}", signal.name))?;
                self.check_not_renamed(signal, flow)
            }
            Request::Wake { ticket } if mailbox.has_ticket(*ticket) => Err(repeated()),
            Request::Wake { .. } => {
                self.refuse_if_ended("cannot be woken")?;
                let no_timer = || not_asked("has no sleep or deadline to end");
                self.record.first_due().map(drop).ok_or_else(no_timer)
            }
        }
    }

    /// Refuses a signal that would never reach a wait, since the run has it under another name. The
    /// client then sends it with `renews_waits`.
    fn check_not_renamed(&self, signal: &Signal, flow: &dyn Remote) -> Result<(), Fault> {
        let Signal { name, .. } = signal;
        let mut gates = self.record.open_gates().map(|(_, gate)| gate);
        let is_renamed =
            |gate: &&Gate| !gate.awaits.is_signal(name) && flow.awaits(&gate.path, name);
        match gates.find(is_renamed) {
            Some(Gate { path, .. }) if !signal.renews_waits => {
                let message = format!(
                    "`{path}` began to wait before it took the signal {name:?}, and this client is \
                     too old to send it"
                );
                Err(Fault::new(ErrorKind::Incompatible, message).at(path))
            }
            _ => Ok(()),
        }
    }

    /// The gate that asked `question`, if it still takes an answer.
    pub(crate) fn open_question(&self, question: &str) -> Result<&Gate, Fault> {
        let asks = |gate: &&Gate| gate.question == question && gate.awaits.is_answer();
        let gate = self.record.gates().find(asks);
        gate.filter(|gate| gate.is_open() && gate.due_by(self.now).is_none())
            .filter(|_| self.record.end.is_none())
            .ok_or_else(|| not_asked("is not waiting for this answer"))
    }

    /// A failed run has not ended for this purpose, since it keeps its signals for a resume.
    fn refuse_if_ended(&self, so: &str) -> Result<(), Fault> {
        let ended = match &self.record.end {
            Some(End::Done(_)) => "has finished",
            Some(end) if end.is_cancelled() => "was cancelled",
            _ => return Ok(()),
        };
        Err(not_asked(&format!("{ended}, and {so}")))
    }

    fn check_size(&self, request: &Request, what: &str) -> Result<(), Fault> {
        let added = Message::of(request).len();
        if self.size_upper_bound + added <= MAX_BYTES {
            return Ok(());
        }
        match Message::of(&self.record).len() + added {
            ..=MAX_BYTES => Ok(()),
            size => {
                let what = format!("{what} cannot be saved: with it, the run");
                Err(Fault::too_large(what, size))
            }
        }
    }

    pub(crate) fn request(&mut self, request: Request) {
        self.size_upper_bound += Message::of(&request).len() + REPORT_OVERHEAD;
        match request {
            Request::Stop(mut fault) => {
                if let Some(InFlight { label, .. }) = self.in_flight.values().next() {
                    fault.message = format!("{} at `{label}`", fault.message);
                    fault = fault.at(label);
                }
                // As in the other stores, a failed run can be cancelled, and then takes no signals.
                if fault.kind() == ErrorKind::Cancelled {
                    self.record.end.take_if(
                        |end| matches!(end, End::Failed(earlier) if earlier.kind() != fault.kind()),
                    );
                }
                self.record.stop(fault);
            }
            Request::Retry if self.record.end.as_ref().is_some_and(End::is_cancelled) => {}
            Request::Resume | Request::Retry => {
                let stopped = self.record.end.take_if(|end| matches!(end, End::Failed(_)));
                if stopped.is_some() && self.record.format.limits_loops() {
                    (self.record.frames.values_mut()).for_each(Frame::count_steps_anew);
                }
            }
            Request::Answer { question, answer } => self.record.answer(&question, answer, self.now),
            Request::Send(signal) => {
                if signal.renews_waits {
                    self.record.renew_waits(&signal.name);
                }
                self.record.mailbox.push(self.record.key, signal, self.now);
            }
            Request::Wake { ticket } => {
                self.record.mailbox.note_ticket(ticket);
                self.record.wake(self.now);
            }
        }
        self.end_gates();
    }
}

fn not_asked(what: &str) -> Fault {
    Fault::new(ErrorKind::NotAsked, format!("the run {what}"))
}
