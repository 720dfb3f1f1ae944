use pocketflow::prelude::*;

macro_rules! action {
    ($visibility:vis $name:ident { $($variant:ident = $label:literal),* }) => {
        #[derive(Action, Debug, PartialEq)]
        $visibility enum $name { $(#[action(rename = $label)] $variant),* }
    };
}

macro_rules! counter {
    ($visibility:vis $name:ident, $state:ty, $context:ty, $result:ty, $attempts:expr, $wait:literal, $end:block) => {
        $visibility struct $name { tries: u32 }

        #[node(attempts = $attempts, wait = $wait)]
        impl $name {
            $visibility fn exec(&self, cx: $context) -> Result<String, String> {
                let text = format!("{} {}", self.tries, stringify!(Self));
                if matches!(self, Self { tries } if *tries == cx.attempt()) { Ok(text) } else { Err(text) }
            }
            fn post(state: $state, text: String) -> $result {
                state.push(text);
                Self::end()
            }
            fn end() -> $result $end
        }
    };
}

macro_rules! wire {
    ($first:ident, $second:expr, $third:path, $label:literal, $result:expr) => {
        flow! { $first >> $second; $second - $label >> $third; $second - _ >> return $result; $third >> return $result }
    };
}

action!(pub(crate) Turn { Go = "go on", Stop = "stop" });
counter!(pub(crate) Counter, &mut Vec<String>, &NodeContext, Turn, self.tries, "1s", { Turn::Go });

fn mark(log: &mut Vec<String>) {
    log.push("mark".into());
}

#[tokio::test(start_paused = true)]
async fn each_macro_works_with_fragments_from_macro_rules() {
    let (first, counter) = (mark, Counter { tries: 3 });
    let mut log = Vec::new();
    let flow = wire!(first, counter, self::mark, "go on", Turn::Stop);
    assert_eq!(flow.run(&mut log).await.unwrap(), Turn::Stop);
    assert_eq!(log, ["mark", "3 Self", "mark"]);
}

macro_rules! tool {
    ($action:ident::$variant:ident($data:ty), $name:ident, $limit:expr) => {
        #[derive(Action)]
        enum $action {
            $variant($data),
        }

        struct $name;

        #[node(permit = $limit)]
        impl $name {
            fn prep(_: &Vec<String>, data: $data) -> $data {
                data
            }
            fn exec(data: &$data) -> Result<(), String> {
                Err(format!("{data:?}"))
            }
        }
    };
}

macro_rules! rescue {
    ($first:ident, $label:literal, $tool:path, $keyword:ident, $handler:expr) => {
        flow! { $first - $label >> $tool; $tool - $keyword >> $handler }
    };
}

tool!(Call::Find(&'static str), Find, std::future::ready(()));

#[tokio::test]
async fn data_err_edges_and_permits_work_with_fragments_from_macro_rules() {
    let call = |_: &mut Vec<String>| Call::Find("tide");
    let report = |log: &mut Vec<String>, error: pocketflow::Error| log.push(error.to_string());
    let mut log = Vec::new();
    rescue!(call, "find", self::Find, Err, report)
        .run(&mut log)
        .await
        .unwrap();
    assert_eq!(log, ["`Find` failed in exec: \"tide\""]);
}
