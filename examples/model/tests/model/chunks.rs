use pocketflow_model::Error;

use crate::tiny;

#[tokio::test]
async fn a_text_that_fits_is_one_chunk_and_an_empty_one_is_none() {
    let model = tiny::reciting("ok").await;
    for max_tokens in [9, usize::MAX] {
        let chunks = model.split("One. Two.", max_tokens).await.unwrap();
        assert_eq!(chunks, ["One. Two."]);
    }
    assert!(model.split("", 9).await.unwrap().is_empty());
}

#[tokio::test]
async fn chunks_end_at_the_best_boundary_in_reach() {
    let model = tiny::reciting("ok").await;
    for (first, rest) in [
        ("Ships sailed.\n\n", "Fog. It came in fast."),
        ("Ships sailed. ", "Fog came in fast."),
        ("ships sailed\n", "fog came in fast"),
        ("Ships sailed far ", "northwards"),
    ] {
        let text = [first, rest].concat();
        assert_eq!(model.split(&text, 24).await.unwrap()[0], first);
    }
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
            let fits = |chunk: &&str| (1..=max_tokens).contains(&chunk.len());
            assert!(chunks.iter().all(fits), "{chunks:?}");
            let most = 2 * text.len() / max_tokens + 1;
            assert!(chunks.len() <= most, "{chunks:?}");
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
