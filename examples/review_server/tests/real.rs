//! The server while a real model's server goes down and comes back.

use pocketflow_examples::llm::Llm;
use serde_json::json;

use super::fixture::serve;
use super::llama;

#[tokio::test]
#[ignore = "needs llama-server and a model for it, which .ci/llama-server installs"]
async fn a_task_outlasts_a_restart_of_llama_server_and_can_be_tried_again_after_a_long_outage() {
    let (mut model, origin) = llama::start("0").await;
    let port = origin.rsplit(':').next().unwrap();
    let variable = |name: &str| match name {
        "LLM_BASE_URL" => Some(format!("{origin}/v1").into()),
        "LLM_MODEL" => Some("smol".into()),
        "LLM_API_KEY" => Some(llama::KEY.into()),
        _ => None,
    };
    let mut llm = Llm::from_variables(variable).unwrap();
    llm.settings.max_tokens = 16;
    let (client, _folder) = serve(llm, &[]).await;

    model.kill().await.unwrap();
    let id = client.submit("Do you ship to Iceland?").await;
    client.until(&id, "running").await;
    let (mut model, _) = llama::start(port).await;
    let first = client.until(&id, "waiting_for_review").await;

    model.kill().await.unwrap();
    client.feedback(&id, "rejected").await;
    assert_eq!(
        client.until(&id, "failed").await["draft"],
        first["output_to_review"]
    );
    assert_eq!(client.tasks().await[0]["status"], "failed");

    let _model = llama::start(port).await;
    assert_eq!(
        client.post(&format!("/retry/{id}"), json!({})).await.status,
        200
    );
    let second = client.until(&id, "waiting_for_review").await;
    assert_eq!(client.approve(&id).await, second["output_to_review"]);
}
