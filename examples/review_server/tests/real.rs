//! The server while a real model's server goes down and comes back.

use super::fixture::serve;
use super::{llama, loopback};

#[tokio::test]
#[ignore = "needs llama-server and a model for it, which .ci/llama-server installs"]
async fn a_task_outlasts_a_restart_of_llama_server_and_can_be_tried_again_after_a_long_outage() {
    let (mut model, origin) = llama::start("0").await;
    let port = origin.rsplit(':').next().unwrap();
    let url = format!("{origin}/v1");
    let key = ("LLM_API_KEY", llama::KEY);
    let mut llm = loopback::from(&[("LLM_BASE_URL", &url), ("LLM_MODEL", "smol"), key]).unwrap();
    llm.settings.max_tokens = 16;
    let (client, _folder) = serve(llm).await;

    model.kill().await.unwrap();
    let id = client.submit("Do you ship to Iceland?").await;
    client.until(&id, "running").await;
    let (mut model, _) = llama::start(port).await;
    let first = client.waiting(&id).await;

    model.kill().await.unwrap();
    client.feedback(&id, "rejected").await;
    let failed = client.until(&id, "failed").await;
    assert_eq!(failed["draft"], first["output_to_review"]);
    assert_eq!(client.tasks().await[0]["status"], "failed");

    let _model = llama::start(port).await;
    assert_eq!(client.act("retry", &id, None).await, 200);
    let second = client.waiting(&id).await;
    assert_eq!(client.approve(&id).await, second["output_to_review"]);
}
