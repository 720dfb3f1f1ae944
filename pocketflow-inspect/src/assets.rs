//! The page's own files, which are part of the binary.

use crate::http::{Request, Response, reply};

macro_rules! embed {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../page/", $name)))),*]
    };
}

const FILES: &[(&str, &str)] = &embed![
    "icon.svg",
    "index.html",
    "scripts/acts.js",
    "scripts/address.js",
    "scripts/api.js",
    "scripts/cards.js",
    "scripts/changes.js",
    "scripts/chart.js",
    "scripts/comparison.js",
    "scripts/controls.js",
    "scripts/dialogs.js",
    "scripts/dom.js",
    "scripts/fleet.js",
    "scripts/format.js",
    "scripts/graph.js",
    "scripts/inbox.js",
    "scripts/json.js",
    "scripts/keys.js",
    "scripts/layout.js",
    "scripts/main.js",
    "scripts/notices.js",
    "scripts/output.js",
    "scripts/poll.js",
    "scripts/progress.js",
    "scripts/reply.js",
    "scripts/run.js",
    "scripts/runs.js",
    "scripts/scale.js",
    "scripts/standing.js",
    "scripts/step.js",
    "scripts/summary.js",
    "scripts/theme.js",
    "scripts/timeline.js",
    "scripts/value.js",
    "scripts/waits.js",
    "styles/controls.css",
    "styles/frame.css",
    "styles/graph.css",
    "styles/run.css",
    "styles/runs.css",
    "styles/step.css",
    "styles/tables.css",
    "styles/theme.css",
    "styles/timeline.css",
];

pub fn find(request: &Request) -> Option<Response> {
    let wanted = match request.path.as_str() {
        "" => "index.html",
        path => path,
    };
    let (name, text) = FILES.iter().find(|file| file.0 == wanted)?;
    let media_type = match name.rsplit('.').next() {
        Some("css") => "text/css",
        Some("js") => "text/javascript",
        Some("svg") => "image/svg+xml",
        _ => "text/html",
    };
    (request.method == "GET").then(|| reply(media_type, *text))
}
