//! Passes a worker's calls on to the server, so that completions can be made to fit on the way.
//!
//! The SDK has no hook for one kind of call. It only lets a callback stand in for the whole network.

use std::error::Error;
use std::sync::Arc;

use temporalio_client::Connection;
use temporalio_client::callback_based::{
    CallbackBasedGrpcService, GrpcRequest, GrpcSuccessResponse,
};
use temporalio_client::tonic::metadata::MetadataMap;
use temporalio_client::tonic::{Code, Request, Response, Status};

use crate::completion;

/// A stand-in for the network that sends each call over `connection`.
pub(crate) fn relay(connection: Connection) -> CallbackBasedGrpcService {
    CallbackBasedGrpcService {
        callback: Arc::new(move |call| Box::pin(pass_on(connection.clone(), call))),
    }
}

async fn pass_on(connection: Connection, call: GrpcRequest) -> Result<GrpcSuccessResponse, Status> {
    // This service tries each call once. The connection in front of the relay does the retries.
    let mut service = connection.workflow_service();
    macro_rules! send {
        ($method:ident) => {
            reply(service.$method(request(call)?).await)
        };
    }
    // These are all the calls that a worker makes, so check them when the SDK is upgraded.
    match call.rpc.as_str() {
        "RespondWorkflowTaskCompleted" => {
            let mut request = request(call)?;
            completion::fit(request.get_mut());
            reply(service.respond_workflow_task_completed(request).await)
        }
        "DescribeNamespace" => send!(describe_namespace),
        "GetSystemInfo" => send!(get_system_info),
        "GetWorkflowExecutionHistory" => send!(get_workflow_execution_history),
        "PollActivityTaskQueue" => send!(poll_activity_task_queue),
        "PollNexusTaskQueue" => send!(poll_nexus_task_queue),
        "PollWorkflowTaskQueue" => send!(poll_workflow_task_queue),
        "QueryWorkflow" => send!(query_workflow),
        "RecordActivityTaskHeartbeat" => send!(record_activity_task_heartbeat),
        "RecordWorkerHeartbeat" => send!(record_worker_heartbeat),
        "RespondActivityTaskCanceled" => send!(respond_activity_task_canceled),
        "RespondActivityTaskCompleted" => send!(respond_activity_task_completed),
        "RespondActivityTaskFailed" => send!(respond_activity_task_failed),
        "RespondNexusTaskCompleted" => send!(respond_nexus_task_completed),
        "RespondNexusTaskFailed" => send!(respond_nexus_task_failed),
        "RespondQueryTaskCompleted" => send!(respond_query_task_completed),
        "RespondWorkflowTaskFailed" => send!(respond_workflow_task_failed),
        "ShutdownWorker" => send!(shutdown_worker),
        other => Err(Status::unimplemented(format!(
            "pocketflow-temporal does not pass on the call {other}"
        ))),
    }
}

/// The headers hold the call's time limit and its credentials.
fn request<M: prost::Message + Default>(call: GrpcRequest) -> Result<Request<M>, Status> {
    let message = M::decode(call.proto).map_err(|cause| Status::internal(cause.to_string()))?;
    let headers = MetadataMap::from_headers(call.headers);
    Ok(Request::from_parts(headers, Default::default(), message))
}

fn reply(
    result: Result<Response<impl prost::Message>, Status>,
) -> Result<GrpcSuccessResponse, Status> {
    match result {
        Ok(response) => Ok(GrpcSuccessResponse {
            headers: Default::default(),
            proto: response.get_ref().encode_to_vec(),
        }),
        // The SDK repeats a call that a closing connection has cancelled. It tells that from the
        // error's source, which does not pass through the relay.
        Err(status) if status.code() == Code::Cancelled && is_from_network(&status) => {
            Err(Status::unavailable(status.message()))
        }
        Err(status) => Err(status),
    }
}

/// A call that has run out of time is cancelled too, but not by the network.
fn is_from_network(status: &Status) -> bool {
    let cause = status.source().and_then(Error::source);
    cause.is_some_and(|cause| !cause.is::<temporalio_client::tonic::TimeoutExpired>())
}
