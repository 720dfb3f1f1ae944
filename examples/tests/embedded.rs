//! The embedded model as a backend. Its own tests are in its crate.

mod real {
    use pocketflow_examples::llm::{Embedded, Llm, Message};
    use schemars::JsonSchema;
    use serde::Deserialize;

    #[derive(Debug, Deserialize, JsonSchema)]
    struct Capital {
        city: String,
    }

    #[tokio::test]
    #[ignore = "downloads and runs the real model"]
    async fn a_rust_type_comes_out_of_the_embedded_backend() {
        let mut llm = Llm::new(Embedded::default());
        llm.settings.max_tokens = 24;
        let question = [Message::user("What is the capital of France?")];
        let capital: Capital = llm.json(&question).await.unwrap();
        assert!(capital.city.contains("Paris"), "{capital:?}");
    }
}
