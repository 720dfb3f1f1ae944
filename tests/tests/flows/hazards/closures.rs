use pocketflow::prelude::*;

#[tokio::test]
async fn an_async_closure_may_capture_a_shared_reference() {
    let title = String::from("Tides");
    let write = async |text: &mut String| text.push_str(&title);
    let mut text = String::new();
    flow! { write }.run(&mut text).await.unwrap();
    assert_eq!(text, title);
}

type Step = dyn Fn(&mut u32) + Send + Sync;

#[tokio::test]
async fn a_function_may_be_behind_a_pointer() {
    let boxed: Box<Step> = Box::new(|total| *total += 1);
    let borrowed: &Step = &|total| *total += 10;
    let pointer: fn(&mut u32) = |total| *total += 100;
    let mut total = 0;
    flow! { boxed >> borrowed >> pointer }
        .run(&mut total)
        .await
        .unwrap();
    assert_eq!(total, 111);
}
