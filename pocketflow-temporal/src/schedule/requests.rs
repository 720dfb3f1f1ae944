//! Checking and applying what clients ask of a run.

use pocketflow::__private::remote::Remote;
use pocketflow::ErrorKind;

use super::{InFlight, REPORT_OVERHEAD, Schedule};
use crate::fault::Fault;
use crate::gate::Gate;
use crate::message::{MAX_BYTES, Message};
use crate::record::End;
use crate::request::Request;

impl Schedule {
    /// Checks that a request can be accepted. `AlreadyExists` means that it has been before.
    ///
    /// This depends on the worker's build of `flow`, so a replay must not repeat it.
    pub(crate) fn check(&self, request: &Request, flow: &dyn Remote) -> Result<(), Fault> {
        let (run, mailbox) = (self.record.key, &self.record.mailbox);
        let repeated = || Fault::new(ErrorKind::AlreadyExists, "the run has had this request");
        match request {
            Request::Stop(_) | Request::Resume => Ok(()),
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
                self.check_size(request, &format!("the signal {:?}", signal.name))
            }
            Request::Wake { ticket } if mailbox.has_ticket(*ticket) => Err(repeated()),
            Request::Wake { .. } => {
                self.refuse_if_ended("cannot be woken")?;
                let no_timer = || not_asked("has no sleep or deadline to end");
                self.record.first_due().map(drop).ok_or_else(no_timer)
            }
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
            Some(End::Failed(fault)) if fault.kind() == ErrorKind::Cancelled => "was cancelled",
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
            Request::Resume => {
                self.record.end.take_if(|end| matches!(end, End::Failed(_)));
            }
            Request::Answer { question, answer } => self.record.answer(&question, answer),
            Request::Send(signal) => self.record.mailbox.push(self.record.key, signal, self.now),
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
