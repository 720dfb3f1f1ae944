//! A new run finds its saved work again, whatever the input holds.

use std::collections::{HashMap, HashSet};

use pocketflow::ErrorKind;
use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

use crate::durable::fixtures::*;

#[tokio::test]
async fn an_input_with_hashed_collections_and_a_large_integer_is_found_again() {
    #[derive(Serialize)]
    struct Job {
        name: &'static str,
        id: u128,
        scores: HashMap<u8, f32>,
        tags: HashSet<u8>,
        limit: Option<Option<u8>>,
    }
    struct Jobs(Calls);
    #[node(batch, checkpoint)]
    impl Jobs {
        fn prep(_: &()) -> [Job; 2] {
            ["a", "b"].map(|name| Job {
                name,
                id: u128::MAX,
                scores: (0..20).map(|key| (key, 0.7)).collect(),
                tags: (0..20).collect(),
                limit: Some(None),
            })
        }
        fn exec(&self, job: &Job, cx: &NodeContext) -> Result<String, String> {
            self.0.call(job.name, cx)
        }
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    let runs = Jobs(calls.clone()).durable(disk.open(), "f");
    calls.fail_once("b");
    fails(runs.start("r", ()).await, ErrorKind::Failed);
    finished(runs.resume("r").await);
    assert_eq!(calls.names(), ["a", "b", "b"]);
    assert_eq!(calls.keys("b")[0], calls.keys("b")[1]);
}

#[tokio::test]
async fn a_sub_flows_input_is_read_back_with_its_tag_before_its_content() {
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "type", content = "data")]
    enum Counts {
        ById(HashMap<u8, u128>),
    }
    #[derive(Serialize, Deserialize)]
    struct Input<Added> {
        counts: Counts,
        #[serde(default)]
        added: Added,
    }
    /// Writes a field that an older build did not.
    #[derive(Default, Serialize, Deserialize)]
    struct New {
        #[serde(default)]
        flag: bool,
    }
    #[derive(Default, Serialize, Deserialize)]
    struct Old {}

    macro_rules! build {
        ($added:ty, $disk:expr, $calls:expr) => {{
            struct Call(Calls, &'static str);
            #[node]
            impl Call {
                fn exec(&self, cx: &NodeContext) -> Result<String, String> {
                    self.0.call(self.1, cx)
                }
                fn post(_: &mut Input<$added>, _: String) {}
            }
            struct Outer(Calls);
            #[node(checkpoint)]
            impl Outer {
                fn prep(_: &()) -> Input<$added> {
                    let counts = Counts::ById([(1, u128::MAX)].into());
                    Input {
                        counts,
                        added: Default::default(),
                    }
                }
                fn flow(&self) -> impl Node<Input<$added>> {
                    let (a, b) = (Call(self.0.clone(), "a"), Call(self.0.clone(), "b"));
                    flow! { a >> b }
                }
            }
            Outer($calls.clone()).durable($disk.open(), "f")
        }};
    }
    let (disk, calls) = (Disk::new(), Calls::default());
    calls.fail_once("b");
    fails(
        build!(Old, disk, calls).start("r", ()).await,
        ErrorKind::Failed,
    );
    finished(build!(New, disk, calls).resume("r").await);
    assert_eq!(calls.names(), ["a", "b", "b"]);
}
