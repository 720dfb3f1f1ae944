use super::*;

/// Opens a store with a worker, and submits the ticket `t`.
async fn submitted(text: &str) -> Durable<Ticket> {
    let tickets = on(Store::open(":memory:").unwrap());
    tokio::spawn(tickets.worker().run());
    carry_out(&tickets, &["submit", "t", text]).await.unwrap();
    tickets.wait("t").await.unwrap();
    tickets
}

async fn then(tickets: &Durable<Ticket>, command: &[&str]) -> String {
    carry_out(tickets, command).await.unwrap();
    loop {
        let info = tickets.info("t").await.unwrap();
        if !matches!(info.status, Status::Ready | Status::Running) {
            return standing(&info);
        }
    }
}

async fn last_step(tickets: &Durable<Ticket>) -> String {
    tickets.history("t").await.unwrap().pop().unwrap().path
}

#[tokio::test]
async fn a_late_approval_is_escalated_then_shipped_and_followed_up() {
    let tickets = submitted("It came BROKEN.").await;
    let asked = r#"Approve asks "Replace the order of t? It came BROKEN.", goes on in 48.0 h"#;
    assert_eq!(then(&tickets, &["list"]).await, asked);
    assert!(
        then(&tickets, &["wake", "t"])
            .await
            .starts_with("Escalate asks")
    );
    let approved = then(&tickets, &["answer", "t", "approve"]).await;
    assert_eq!(approved, r#"Delivered waits for "delivered""#);
    assert_eq!(
        then(&tickets, &["send", "t", "the post"]).await,
        "Settle goes on in 72.0 h"
    );
    assert_eq!(then(&tickets, &["wake", "t"]).await, "Finished");
    assert_eq!(last_step(&tickets).await, "follow_up");
    assert_eq!(tickets.state("t").await.unwrap().carrier, "the post");
}

#[tokio::test]
async fn a_question_needs_no_approval_and_a_rejection_ships_nothing() {
    assert_eq!(
        last_step(&submitted("When do you open?").await).await,
        "reply"
    );
    let tickets = submitted("cracked").await;
    assert_eq!(then(&tickets, &["answer", "t", "reject"]).await, "Finished");
    assert_eq!(last_step(&tickets).await, "decline");
}

#[tokio::test]
async fn closing_a_tenant_cancels_its_tickets_alone() {
    let tickets = on(Store::open(":memory:").unwrap());
    for id in ["acme/1", "other/1", "acme/2", "acme"] {
        carry_out(&tickets, &["submit", id, "broken"])
            .await
            .unwrap();
    }
    carry_out(&tickets, &["close", "acme"]).await.unwrap();
    let cancelled = tickets.find().cancelled().await.unwrap();
    assert_eq!(
        Vec::from_iter(cancelled.iter().map(|info| &info.id)),
        ["acme/1", "acme/2"]
    );
}

#[tokio::test]
async fn a_wrong_command_says_what_is_wrong() {
    let tickets = submitted("broken").await;
    let error =
        async |command: &[&str]| carry_out(&tickets, command).await.unwrap_err().to_string();
    assert!(
        error(&["answer", "t", "yes"])
            .await
            .contains("expected `approve` or `reject`")
    );
    assert!(error(&["submit", "t"]).await.starts_with("usage"));
    assert_eq!(then(&tickets, &["cancel", "t"]).await, "Cancelled Approve");
    assert!(
        error(&["answer", "t", "approve"])
            .await
            .contains("no open question")
    );
}

#[tokio::test]
async fn a_url_that_it_cannot_use_is_refused_without_its_password() {
    let error = async |url| run(&[url, "list"]).await.unwrap_err().to_string();
    assert_eq!(
        error("postgre://me:secret@/db").await,
        "a URL must begin with postgres:// or postgresql://"
    );
    #[cfg(not(feature = "postgres"))]
    assert_eq!(
        error("postgres://me:secret@/db").await,
        "for a Postgres URL, build this with `--features postgres`"
    );
}

#[tokio::test]
async fn no_crash_changes_how_a_ticket_ends() {
    // A rehearsal waits for permits, so each run has a quota of its own.
    let build = || flow::flow(&Store::open(":memory:").unwrap());
    for (text, decision, untaken) in [
        ("broken", "approve", r#"Approve - "rejected" >> decline"#),
        ("broken", "reject", r#"Escalate - "approve" >> ship"#),
    ] {
        let ticket = Ticket {
            text: text.into(),
            ..Ticket::default()
        };
        let report = pocketflow::Rehearsal::new(build, ticket)
            .answer_with(|_| async move { decision })
            .send("delivered", "the post")
            .await
            .unwrap();
        assert!(report.faults().is_empty(), "{report}");
        assert!(
            report.to_string().starts_with("The run finishes."),
            "{report}"
        );
        assert!(
            report.untaken_edges().iter().any(|edge| edge == untaken),
            "{report}"
        );
    }
}
