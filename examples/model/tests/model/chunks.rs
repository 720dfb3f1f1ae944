use pocketflow_model::Error;

use crate::tiny;

#[tokio::test]
async fn a_text_that_fits_is_one_chunk_and_an_empty_one_is_none() {
    let model = tiny::reciting("ok").await;
    assert_eq!(model.split("One. Two.", 9).await.unwrap(), ["One. Two."]);
    assert_eq!(
        model.split("One. Two.", usize::MAX).await.unwrap(),
        ["One. Two."]
    );
    assert!(model.split("", 9).await.unwrap().is_empty());
}

#[tokio::test]
async fn chunks_end_at_the_best_boundary_in_reach() {
    let model = tiny::reciting("ok").await;
    let first = async |text| model.split(text, 24).await.unwrap()[0];
    assert_eq!(
        first("Ships sailed.\n\nFog. It came in fast.").await,
        "Ships sailed.\n\n"
    );
    assert_eq!(
        first("Ships sailed. Fog came in fast.").await,
        "Ships sailed. "
    );
    assert_eq!(
        first("ships sailed\nfog came in fast").await,
        "ships sailed\n"
    );
    assert_eq!(
        first("Ships sailed far northwards").await,
        "Ships sailed far "
    );
}

#[tokio::test]
async fn every_chunk_fits_and_nothing_is_lost() {
    let model = tiny::reciting("ok").await;
    let texts = [
        include_str!("../../../data/lighthouse.txt").to_owned(),
        "灯塔🙂é".repeat(40),
        "x".repeat(300),
        " \n".repeat(100),
    ];
    for text in &texts {
        for max_tokens in [4, 5, 17, 100, 299] {
            let chunks = model.split(text, max_tokens).await.unwrap();
            assert_eq!(&chunks.concat(), text);
            // This tokenizer has one token per byte.
            assert!(
                chunks
                    .iter()
                    .all(|chunk| (1..=max_tokens).contains(&chunk.len())),
                "{chunks:?}"
            );
            assert!(
                chunks.len() <= 2 * text.len() / max_tokens + 1,
                "{chunks:?}"
            );
        }
    }
}

#[tokio::test]
async fn a_budget_below_one_character_is_an_error() {
    let model = tiny::reciting("ok").await;
    for (max_tokens, too_large) in [(0, 'a'), (3, '🙂')] {
        let error = model.split("a🙂", max_tokens).await.unwrap_err();
        assert!(
            matches!(error, Error::ChunkTooSmall { character, .. } if character == too_large),
            "{error}"
        );
    }
}

#[tokio::test]
async fn a_long_text_is_counted_in_full() {
    let text = "café au lait\n".repeat(5000);
    let model = tiny::reciting("ok").await;
    assert_eq!(model.count_tokens(&text).await.unwrap(), text.len());
}
