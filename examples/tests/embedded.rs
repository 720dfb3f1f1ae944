//! The embedded model as a backend. Its own tests are in its crate.

mod real {
    use pocketflow_examples::llm::{Format, Llm, Message};
    use serde_json::json;

    #[tokio::test]
    #[ignore = "downloads and runs the real model"]
    async fn json_comes_out_of_the_embedded_backend() {
        let mut llm = Llm::from_variables(|_| None).unwrap();
        llm.settings.max_tokens = 24;
        let question = [Message::user("What is the capital of France?")];
        let fields = json!({ "city": { "type": "string" } });
        let schema = json!({ "type": "object", "properties": fields, "required": ["city"] });
        let request = llm.request(question, Format::Json(schema));
        let capital = llm.send_for_json(request).await.unwrap();
        assert!(capital["city"].to_string().contains("Paris"), "{capital}");
    }
}
