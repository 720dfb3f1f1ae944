//! Keeping the completion of a workflow task within what the server takes.
//!
//! A completion is one gRPC message, and the server terminates a workflow whose completion passes
//! 4 MiB. The schedule limits the commands in it. But the SDK also puts in a copy of every update
//! that the task accepts or rejects, and the reply to every query, and clients decide how many of
//! those there are. The server can do without both.

use prost::Message;
use temporalio_common::protos::temporal::api::update::v1::{Acceptance, Rejection};
use temporalio_common::protos::temporal::api::workflowservice::v1::RespondWorkflowTaskCompletedRequest;

/// A little under the server's limit.
const MAX_COMPLETION_BYTES: usize = 4_100_000;

/// Leaves out of a completion that is too large what the server does not need.
pub(crate) fn fit(completion: &mut RespondWorkflowTaskCompletedRequest) {
    if completion.encoded_len() <= MAX_COMPLETION_BYTES {
        return;
    }
    // The server reads the copy of an update only if it has lost its own. Without either, it has
    // the task repeated, and the client sends the update again.
    let messages = completion.messages.iter_mut();
    for body in messages.filter_map(|message| message.body.as_mut()) {
        match body.type_url.rsplit('/').next() {
            Some("temporal.api.update.v1.Acceptance") => {
                edit(&mut body.value, |it: &mut Acceptance| {
                    it.accepted_request = None
                })
            }
            Some("temporal.api.update.v1.Rejection") => {
                edit(&mut body.value, |it: &mut Rejection| {
                    it.rejected_request = None
                })
            }
            _ => {}
        }
    }
    // The server asks a query again if a completion has no reply to it.
    while completion.encoded_len() > MAX_COMPLETION_BYTES {
        let replies = completion.query_results.iter();
        let largest = replies.max_by_key(|(_, reply)| reply.encoded_len());
        let Some(id) = largest.map(|(id, _)| id.clone()) else {
            return;
        };
        completion.query_results.remove(&id);
    }
}

fn edit<M: Message + Default>(encoded: &mut Vec<u8>, change: impl FnOnce(&mut M)) {
    if let Ok(mut message) = M::decode(encoded.as_slice()) {
        change(&mut message);
        *encoded = message.encode_to_vec();
    }
}
