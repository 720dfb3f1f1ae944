//! What happens to a ticket. Keyword rules and made-up records stand in for a model and for other
//! services, so that the example needs nothing but its store.

use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow::{Limit, Store};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Ticket {
    pub text: String,
    pub customer: String,
    pub order: String,
    pub carrier: String,
}

pub fn flow(store: &Store) -> impl Node<Ticket> + use<> {
    // The records' quota holds for all workers together, and waiting tenants get it in turn.
    let records = store
        .limit("records")
        .at_once(5)
        .rate(20, Duration::from_secs(1));
    #[expect(non_snake_case, reason = "stored runs know each node by its name")]
    let (FindCustomer, FindOrder) = (
        FindCustomer {
            records: records.clone(),
        },
        FindOrder { records },
    );
    flow! {
        classify - "question" >> reply;
        classify - "damage" >> [FindCustomer, FindOrder] >> Approve;
        Approve - "late" >> Escalate;
        Approve - "rejected" >> decline;
        Approve - "approved" >> ship >> Delivered >> Settle >> follow_up;
        Escalate - "reject" >> decline;
        Escalate - "approve" >> ship;
    }
}

#[derive(Action)]
enum Kind {
    Damage,
    Question,
}

fn classify(ticket: &mut Ticket) -> Kind {
    let text = ticket.text.to_lowercase();
    match ["broken", "damaged", "cracked"]
        .iter()
        .any(|word| text.contains(word))
    {
        true => Kind::Damage,
        false => Kind::Question,
    }
}

/// Stands in for a slow call to another service.
async fn look_up(record: &str, cx: &NodeContext) -> String {
    cx.spend("cents", 4);
    let millis = if cfg!(test) { 1 } else { 200 };
    tokio::time::sleep(Duration::from_millis(millis)).await;
    format!("the {record} of {}", cx.run_id().unwrap_or("this ticket"))
}

struct FindCustomer {
    records: Limit,
}

#[node(record, attempts = 3, wait = "1s", timeout = "10s", permit = self.records.acquire(cx))]
impl FindCustomer {
    fn prep(ticket: &Ticket) -> String {
        format!(
            "Find the customer that this ticket is about.\n\n{}",
            ticket.text
        )
    }

    async fn exec(_request: &str, cx: &NodeContext) -> String {
        look_up("customer", cx).await
    }

    fn post(ticket: &mut Ticket, customer: String) {
        ticket.customer = customer;
    }
}

struct FindOrder {
    records: Limit,
}

#[node(record, attempts = 3, wait = "1s", timeout = "10s", permit = self.records.acquire(cx))]
impl FindOrder {
    fn prep(ticket: &Ticket) -> String {
        format!(
            "Find the order that this ticket is about.\n\n{}",
            ticket.text
        )
    }

    async fn exec(_request: &str, cx: &NodeContext) -> String {
        look_up("order", cx).await
    }

    fn post(ticket: &mut Ticket, order: String) {
        ticket.order = order;
    }
}

#[derive(Action, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Approve,
    Reject,
}

#[derive(Action)]
enum Review {
    Approved,
    Rejected,
    Late,
}

struct Approve;

#[node(ask, deadline = "48h")]
impl Approve {
    fn prep(ticket: &Ticket) -> String {
        format!("Replace {}? {}", ticket.order, ticket.text)
    }

    fn post(_: &mut Ticket, decision: Option<Decision>) -> Review {
        match decision {
            Some(Decision::Approve) => Review::Approved,
            Some(Decision::Reject) => Review::Rejected,
            None => Review::Late,
        }
    }
}

struct Escalate;

#[node(ask)]
impl Escalate {
    fn prep(ticket: &Ticket) -> String {
        format!("For a manager, after two days: replace {}?", ticket.order)
    }

    fn post(_: &mut Ticket, decision: Decision) -> Decision {
        decision
    }
}

fn ship(ticket: &mut Ticket, cx: &NodeContext) {
    // A real warehouse would take `cx.key()` too, so that a crash here ships nothing twice.
    cx.emit(format!("Shipping a replacement for {}.", ticket.order));
}

struct Delivered;

#[node(signal = "delivered")]
impl Delivered {
    fn post(ticket: &mut Ticket, carrier: String) {
        ticket.carrier = carrier;
    }
}

struct Settle;

#[node(sleep = "3d")]
impl Settle {}

fn follow_up(ticket: &mut Ticket, cx: &NodeContext) {
    let (customer, carrier) = (&ticket.customer, &ticket.carrier);
    cx.emit(format!(
        "To {customer}: is the parcel from {carrier} all right?"
    ));
}

fn decline(ticket: &mut Ticket, cx: &NodeContext) {
    cx.emit(format!("To {}: we cannot replace it.", ticket.customer));
}

fn reply(_: &mut Ticket, cx: &NodeContext) {
    cx.emit("Passed on to the help desk.");
}
