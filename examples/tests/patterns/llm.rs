use pocketflow::Action;
use pocketflow_examples::llm::{Error, Format};

use crate::patterns::scripted::Scripted;

#[derive(Action, Debug, PartialEq)]
enum Next {
    Search,
    Answer,
}

#[tokio::test]
async fn a_choice_is_one_of_the_actions_or_an_error() {
    let model = Scripted::new(&["answer", "guess"]);
    assert_eq!(model.llm().choose::<Next>(&[]).await.unwrap(), Next::Answer);
    assert!(matches!(
        model.llm().choose::<Next>(&[]).await,
        Err(Error::Invalid { .. })
    ));
    assert_eq!(
        model.requests()[0].format,
        Format::Label(&["search", "answer"])
    );
}

#[tokio::test]
async fn json_that_is_cut_off_or_of_the_wrong_type_is_an_error() {
    let mut llm = Scripted::new(&["[1, 2]", "[\"1\"]", "[1, 2, 3]"]).llm();
    llm.settings.max_tokens = 2;
    assert_eq!(llm.json::<Vec<u8>>(&[]).await.unwrap(), [1, 2]);
    assert!(matches!(
        llm.json::<Vec<u8>>(&[]).await,
        Err(Error::Invalid { .. })
    ));
    assert!(matches!(
        llm.json::<Vec<u8>>(&[]).await,
        Err(Error::CutOff { .. })
    ));
}
