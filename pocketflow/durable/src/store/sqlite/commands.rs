//! Carrying out a command: reading what the rules need, and writing what they decide. The store's
//! transaction keeps the run as it was read.

use pocketflow_core::base::Key;

use super::db::{Db, Topic};
use super::runs::{HEADER, Row};
use crate::rules::{self, Changes, Command, Effect, Header, Needs, Run, RunName, Verdict};
use crate::store::failure::failure_details;
use crate::store::fault::Fault;

impl Db {
    pub(super) fn command(&self, name: &RunName, command: &Command) -> Result<Verdict, Fault> {
        let Row { number, run, .. } = self.run(name)?;
        Ok(self.carry_out(name, number, run, command, || Ok(None))?.1)
    }

    /// The header of the run with this `number`, for one who has read its row before.
    pub(super) fn header(&self, number: i64) -> Result<Option<Run>, Fault> {
        let read = |columns: &rusqlite::Row<'_>| self.decode_header(columns);
        Ok(self.map_rows(HEADER, [number], read)?.pop())
    }

    /// If the command holds, `add_rows` writes what comes with it, and gives the row of any new step.
    pub(super) fn carry_out(
        &self,
        name: &RunName,
        number: i64,
        mut run: Run,
        command: &Command,
        add_rows: impl FnOnce() -> Result<Option<i64>, Fault>,
    ) -> Result<(Header, Verdict), Fault> {
        self.read_parts(number, &mut run, &command.needs())?;
        let Changes {
            header,
            effects,
            verdict,
        } = rules::apply(name, &run, command, self.clock.now(), Key::random().short())?;
        self.write_effects(name, number, &effects)?;
        let new_step = match verdict {
            Verdict::Stale | Verdict::Lost => None,
            _ => add_rows()?,
        };
        self.write_header(
            name,
            number,
            &run,
            &header,
            new_step.unwrap_or(run.last_step),
        )?;
        Ok((header, verdict))
    }

    fn read_parts(&self, number: i64, run: &mut Run, needs: &Needs<'_>) -> Result<(), Fault> {
        let gates = self.needed_gates(number, needs)?;
        run.gates
            .extend(gates.into_iter().map(|gate| (gate.id(), gate)));
        if run.header.queued_signals > 0 {
            run.signals = self.needed_signals(number, needs)?;
        }
        if let Some((name, once)) = needs.delivery
            && self.has_delivery(number, name, once)?
        {
            run.deliveries.insert((name.to_owned(), once.to_owned()));
        }
        if needs.tags {
            run.tags = self.tags(number)?;
        }
        if needs.group {
            run.group = self.group(number)?.unwrap_or_default();
        }
        if needs.totals {
            run.totals = self.totals(number)?;
        }
        Ok(())
    }

    pub(super) fn write_effects(
        &self,
        name: &RunName,
        run: i64,
        effects: &[Effect],
    ) -> Result<(), Fault> {
        effects.iter().try_for_each(|effect| match effect {
            Effect::PutGate(gate) => self.put_gate(run, gate),
            Effect::RemoveGate(id) => self.remove_gate(run, *id),
            Effect::MoveDue(id, due) => self.move_due(run, *id, *due),
            Effect::QueueSignal(signal) => self.queue_signal(run, signal),
            Effect::TakeSignal(name, number) => self.take_signal(run, name, *number),
            Effect::SetAside(message) => self.set_aside(run, message),
            Effect::NoteDelivery(name, once, usage) => self.note_delivery(run, name, once, *usage),
            Effect::PostponeDeliveries => self.postpone_deliveries(run),
            Effect::PutMarks(marks) => self.put_marks(name, run, marks),
            Effect::PutSpent(spent) => self.put_spent(run, spent),
            Effect::ClearTries => self.clear_tries(run),
        })
    }

    fn write_header(
        &self,
        name: &RunName,
        run: i64,
        old: &Run,
        new: &Header,
        last_step: i64,
    ) -> Result<(), Fault> {
        let Header {
            updated,
            deaths,
            queued_signals,
            last_message,
            ..
        } = *new;
        // SQLite rewrites each index whose column is named, so most writes name none of those.
        let counted = Header {
            updated,
            deaths,
            queued_signals,
            last_message,
            ..old.header.clone()
        };
        if *new == counted && (counted != old.header || last_step != old.last_step) {
            let sql = "UPDATE runs SET last_step = ?, updated = ?, deaths = ?, queued_signals = ?, last_message = ? WHERE run = ?";
            self.execute(
                sql,
                (
                    last_step,
                    updated,
                    deaths,
                    queued_signals,
                    last_message,
                    run,
                ),
            )?;
        }
        if last_message != old.header.last_message {
            self.note_changed(Topic::Run(run));
        }
        if *new != counted {
            let (status, message, failure) = new.standing.columns(new.refusal.as_ref());
            let failure = failure.map(failure_details);
            let sql = "UPDATE runs SET status = ?, message = ?, failure = ?, driver = ?, lease_id = ?, ready_at = ?, draining = ?,
                           last_step = ?, updated = ?, deaths = ?, queued_signals = ?, last_message = ? WHERE run = ?";
            self.execute(
                sql,
                (
                    status,
                    message,
                    failure,
                    new.driver,
                    new.lease,
                    new.ready_at,
                    new.is_draining,
                    last_step,
                    updated,
                    deaths,
                    queued_signals,
                    last_message,
                    run,
                ),
            )?;
            self.note_changed(Topic::Run(run));
            if new.driver.is_none() && new.ready_at.is_some() {
                self.note_queue_changed(&name.flow);
            }
        }
        Ok(())
    }
}
