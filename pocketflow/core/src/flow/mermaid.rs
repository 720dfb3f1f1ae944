//! Drawing a flow as a Mermaid flowchart.

use std::collections::BTreeMap;
use std::fmt::Write;

use crate::base::Awaits;
use crate::base::label::ON_ERROR;
use crate::node::outline::{Edge, MemberOutline, Outline, Wait, Work};

pub(crate) fn draw(name: &str, outline: &Outline) -> String {
    let mut chart = Chart {
        text: "flowchart TD\n".to_owned(),
        depth: 1,
        ids: 0,
    };
    chart.contents(name, outline);
    chart.text
}

struct Chart {
    text: String,
    depth: usize,
    ids: usize,
}

impl Chart {
    fn line(&mut self, line: &str) {
        self.text += &"    ".repeat(self.depth);
        self.text += line;
        self.text.push('\n');
    }

    /// Ids are made up, because a name such as `end` would be read as a keyword.
    fn new_id(&mut self) -> String {
        self.ids += 1;
        format!("n{}", self.ids)
    }

    /// Draws what was run or returned as a whole, with no box around a flow.
    fn contents(&mut self, name: &str, outline: &Outline) {
        match outline {
            Outline::Flow(members) => self.flow(members),
            _ => drop(self.node(name, outline)),
        }
    }

    fn node(&mut self, name: &str, outline: &Outline) -> String {
        let id = self.new_id();
        match outline {
            Outline::Step { batch, work, .. } => {
                let each = if *batch { ", for each item" } else { "" };
                let title = format!("{name}{each}");
                match work {
                    Work::None | Work::Exec => self.line(&format!("{id}[{}]", quoted(&title))),
                    Work::Gate(wait) => {
                        let title = quoted(&(title + &caption(wait)));
                        self.line(&format!("{id}{{{{{title}}}}}"));
                    }
                    Work::Recursion(_) => {
                        self.line(&format!("{id}[[{}]]", quoted(&(title + ", recursive"))))
                    }
                    Work::SubFlow { name, outline, .. } => {
                        self.subgraph(&id, &title, |chart| chart.contents(name, outline))
                    }
                }
            }
            Outline::Flow(members) => self.subgraph(&id, name, |chart| chart.flow(members)),
            Outline::FanOut(branches) => self.subgraph(&id, "in parallel", |chart| {
                branches
                    .iter()
                    .for_each(|(name, outline)| drop(chart.node(name, outline)));
            }),
        }
        id
    }

    fn subgraph(&mut self, id: &str, title: &str, content: impl FnOnce(&mut Self)) {
        self.line(&format!("subgraph {id} [{}]", quoted(title)));
        self.depth += 1;
        content(self);
        self.depth -= 1;
        self.line("end");
    }

    fn flow(&mut self, members: &[MemberOutline]) {
        let ids: Vec<String> = members
            .iter()
            .map(|member| self.node(member.site.name, &member.outline))
            .collect();
        let mut ends = BTreeMap::new();
        for (member, from) in members.iter().zip(&ids) {
            let arrows = member.site.edges.iter().filter_map(|edge| {
                let arrow = match labels(member, edge).join(", ").as_str() {
                    "" => return None,
                    "default" => "-->".to_owned(),
                    labels => format!("-->|{}|", quoted(labels)),
                };
                Some((edge, arrow))
            });
            let dotted = |edge, label| (edge, format!("-.->|{}|", quoted(label)));
            let on_error = member.site.on_error.map(|edge| dotted(edge, ON_ERROR));
            let on_signal =
                (member.signal_edges.iter()).map(|it| dotted(&it.site.edge, it.label()));
            for (edge, arrow) in arrows.chain(on_error).chain(on_signal) {
                let to = match edge.to {
                    Some(index) => &ids[index],
                    None => ends
                        .entry(edge.end)
                        .or_insert_with(|| self.end_marker(edge.end)),
                };
                self.line(&format!("{from} {arrow} {to}"));
            }
        }
    }

    fn end_marker(&mut self, name: &str) -> String {
        let id = self.new_id();
        self.line(&format!("{id}([{}])", quoted(name)));
        id
    }
}

/// What follows a gate's name, as in `Delivered, on signal delivered, within 2d`.
fn caption(wait: &Wait) -> String {
    let signal = match &wait.awaits {
        Awaits::Signal(name) => format!(", on signal {name}"),
        Awaits::Answer | Awaits::Time => String::new(),
    };
    match (&wait.awaits, wait.time) {
        (_, None) => signal,
        (Awaits::Time, Some("")) => ", sleeps".to_owned(),
        (Awaits::Time, Some(time)) => format!(", sleeps {time}"),
        (_, Some("")) => format!("{signal}, with a deadline"),
        (_, Some(time)) => format!("{signal}, within {time}"),
    }
}

/// The labels of the actions that take `edge`, each with the type that it carries there.
fn labels(member: &MemberOutline, edge: &Edge) -> Vec<String> {
    let has_own_edge = |label| {
        member
            .site
            .edges
            .iter()
            .any(|edge| edge.label == Some(label))
    };
    match edge.label {
        Some(label) => vec![match (member.actions.data_type)(label) {
            Some(data) => format!("{label} with {}", data.name),
            None => label.to_owned(),
        }],
        None => member
            .actions
            .labels
            .iter()
            .copied()
            .filter(|&label| !has_own_edge(label))
            .map(str::to_owned)
            .collect(),
    }
}

/// Mermaid reads markup even inside quotes, so all but plain characters become entity codes.
fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    let words = text.trim();
    for (at, character) in text.char_indices() {
        let inside = at > 0 && at + 1 < text.len() && words.len() == text.len();
        // An underscore next to anything but a letter or digit can start emphasis.
        let joins = || {
            text[..at].ends_with(char::is_alphanumeric)
                && text[at + 1..].starts_with(char::is_alphanumeric)
        };
        let plain = match character {
            ' ' => inside && !text[..at].ends_with("direction"),
            '_' => joins(),
            ',' => true,
            _ => character.is_alphanumeric(),
        };
        if plain {
            quoted.push(character);
        } else {
            let _ = write!(quoted, "#{};", u32::from(character));
        }
    }
    quoted + "\""
}
