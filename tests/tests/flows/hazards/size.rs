use std::hint::black_box;

use pocketflow::prelude::*;

/// Holds `BYTES` across an await.
struct Bulky<const BYTES: usize>;

#[node(attempts = 2, timeout = "1m")]
impl<const BYTES: usize> Bulky<BYTES> {
    async fn exec() -> u32 {
        let buffer = [1_u8; BYTES];
        tokio::task::yield_now().await;
        u32::from(black_box(&buffer)[BYTES - 1])
    }
    fn post(total: &mut u32, value: u32) {
        *total += value;
    }
}

fn add_one(total: &mut u32) {
    *total += 1;
}

/// Wraps `$inner` in one flow for each `x`.
macro_rules! nest {
    ($inner:expr;) => { $inner };
    ($inner:expr; x $($rest:tt)*) => {{
        let inner = nest!($inner; $($rest)*);
        let last = add_one;
        flow! { add_one >> inner >> last }
    }};
}

/// The size of the one allocation that holds a run.
fn run_size(node: &impl Node<u32>) -> usize {
    size_of_val(&*node.run(&mut 0).into_future())
}

fn total_on_a_small_stack(node: impl Node<u32> + 'static) -> u32 {
    let thread = std::thread::Builder::new()
        .stack_size(2 << 20)
        .spawn(move || {
            let mut total = 0;
            node.run(&mut total).blocking().unwrap();
            total
        });
    thread.unwrap().join().unwrap()
}

#[test]
fn flows_nest_sixteen_deep_and_their_futures_grow_by_a_sum() {
    let deep = nest!(Bulky::<8192>; x x x x x x x x x x x x x x x x);
    let (alone, nested) = (run_size(&Bulky::<8192>), run_size(&deep));
    assert!(
        alone < 8192 + 1024,
        "the buffer is held more than once: {alone}"
    );
    assert!(nested - alone < 16 * 256, "{alone} grew to {nested}");
    assert_eq!(total_on_a_small_stack(deep), 33);
}

macro_rules! chain {
    ($node:expr; $($name:ident)*) => {{
        let first = $node;
        $(let $name = $node;)*
        flow! { first $(>> $name)* }
    }};
}

#[test]
fn two_hundred_nodes_with_large_futures_fit_a_small_stack() {
    let flow = chain!(Bulky::<32_768>;
        n1 n2 n3 n4 n5 n6 n7 n8 n9 n10 n11 n12 n13 n14 n15 n16 n17 n18 n19 n20 n21 n22 n23 n24 n25
        n26 n27 n28 n29 n30 n31 n32 n33 n34 n35 n36 n37 n38 n39 n40 n41 n42 n43 n44 n45 n46 n47
        n48 n49 n50 n51 n52 n53 n54 n55 n56 n57 n58 n59 n60 n61 n62 n63 n64 n65 n66 n67 n68 n69
        n70 n71 n72 n73 n74 n75 n76 n77 n78 n79 n80 n81 n82 n83 n84 n85 n86 n87 n88 n89 n90 n91
        n92 n93 n94 n95 n96 n97 n98 n99 n100 n101 n102 n103 n104 n105 n106 n107 n108 n109 n110
        n111 n112 n113 n114 n115 n116 n117 n118 n119 n120 n121 n122 n123 n124 n125 n126 n127 n128
        n129 n130 n131 n132 n133 n134 n135 n136 n137 n138 n139 n140 n141 n142 n143 n144 n145 n146
        n147 n148 n149 n150 n151 n152 n153 n154 n155 n156 n157 n158 n159 n160 n161 n162 n163 n164
        n165 n166 n167 n168 n169 n170 n171 n172 n173 n174 n175 n176 n177 n178 n179 n180 n181 n182
        n183 n184 n185 n186 n187 n188 n189 n190 n191 n192 n193 n194 n195 n196 n197 n198 n199
    );
    assert!(run_size(&flow) < 32_768 + 2048);
    assert_eq!(total_on_a_small_stack(flow), 200);
}

#[derive(Action)]
enum Relay {
    Pass(u32),
}

fn start(_: &mut u32) -> Relay {
    Relay::Pass(0)
}

fn pass(total: &mut u32, count: u32) -> Result<Relay, &'static str> {
    *total = count + 1;
    Ok(Relay::Pass(count + 1))
}

fn rescue(total: &mut u32, _: pocketflow::Error) -> Relay {
    Relay::Pass(*total + 1000)
}

/// Holds its permit and `BYTES` across an await, and then fails.
struct Doomed<const BYTES: usize>;

#[node(attempts = 2, permit = std::future::ready(()))]
impl<const BYTES: usize> Doomed<BYTES> {
    fn prep(_: &u32, _: u32) {}
    async fn exec() -> Result<(), String> {
        let buffer = [1_u8; BYTES];
        tokio::task::yield_now().await;
        Err(black_box(&buffer)[BYTES - 1].to_string())
    }
    fn post(_: &mut u32) -> Relay {
        Relay::Pass(0)
    }
}

/// Wraps `$inner` in one flow for each `x`, which passes its data on or takes its failure.
macro_rules! nest_with_edges {
    ($inner:expr;) => { $inner };
    ($inner:expr; x $($rest:tt)*) => {{
        let inner = nest_with_edges!($inner; $($rest)*);
        flow! { inner - "pass" >> pass; inner - Err >> rescue }
    }};
}

#[test]
fn data_and_failures_leave_twelve_flows_whose_futures_grow_by_a_sum() {
    let doomed = Doomed::<8192>;
    let deep = nest_with_edges!(flow! { start - "pass" >> doomed }; x x x x x x x x x x);
    let flow = flow! { deep - _ >> return };
    let size = run_size(&flow);
    assert!(size < 8192 + 2048 + 12 * 256, "{size}");
    assert_eq!(total_on_a_small_stack(flow), 1009);
}

macro_rules! relay {
    ($($name:ident)*) => {{
        $(let $name = pass;)*
        let doomed = Doomed::<32_768>;
        let last = pass;
        flow! { start $(- "pass" >> $name)* - "pass" >> doomed - Err >> rescue - "pass" >> last; $($name - Err >> rescue;)* }
    }};
}

#[test]
fn seventy_nodes_with_data_and_err_edges_fit_a_small_stack() {
    let relay = relay!(
        n1 n2 n3 n4 n5 n6 n7 n8 n9 n10 n11 n12 n13 n14 n15 n16 n17 n18 n19 n20 n21 n22
        n23 n24 n25 n26 n27 n28 n29 n30 n31 n32 n33 n34 n35 n36 n37 n38 n39 n40 n41 n42 n43 n44
        n45 n46 n47 n48 n49 n50 n51 n52 n53 n54 n55 n56 n57 n58 n59 n60 n61 n62 n63 n64 n65 n66
        n67 n68 n69 n70
    );
    let flow = flow! { relay - _ >> return };
    assert!(run_size(&flow) < 32_768 + 4096, "{}", run_size(&flow));
    assert_eq!(total_on_a_small_stack(flow), 1071);
}
