//! A draft as one line of JSON, which `README.md` describes. Files and stores share it.

use std::collections::BTreeMap;
use std::fmt::{self, Display, Write};
use std::time::Duration;

use pocketflow_core::base::{Json, Key, SavedError};
use pocketflow_core::runtime::hooks::Overrun;
use pocketflow_json::decode_plainly;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::draft::{Call, Draft, Ended, Status};

const STATUSES: [(Status, &str); 4] = [
    (Status::Paused, "paused"),
    (Status::CutShort, "cut_short"),
    (Status::Superseded, "superseded"),
    (Status::Void, "void"),
];

/// About what a line takes without its input and output.
const SHORT_FIELDS_BYTES: usize = 320;

/// A JSON object that is being written to the end of some text.
pub struct LineWriter<'a> {
    text: &'a mut String,
    separator: char,
}

impl<'a> LineWriter<'a> {
    pub fn new(text: &'a mut String) -> Self {
        let separator = '{';
        Self { text, separator }
    }

    /// `json` must display as JSON.
    pub fn field(&mut self, name: &str, json: Option<impl Display>) {
        if let Some(json) = json {
            self.text.push(self.separator);
            self.text.extend(["\"", name, "\":"]);
            let _ = write!(self.text, "{json}");
            self.separator = ',';
        }
    }

    pub fn draft(&mut self, draft: &Draft) {
        let text = |text: &Option<String>| text.as_deref().map(Value::from);
        let seconds = |time: Duration| {
            fmt::from_fn(move |f| write!(f, "{}.{:06}", time.as_secs(), time.subsec_micros()))
        };
        let key = |key: Key| fmt::from_fn(move |f| write!(f, "\"{key}\""));
        let status = STATUSES.iter().find(|known| Some(known.0) == draft.status);
        // Growing in steps would copy the long values again.
        let values = [&draft.input, &draft.output].into_iter().flatten();
        self.text
            .reserve(SHORT_FIELDS_BYTES + values.map(|json| json.len()).sum::<usize>());
        self.field("path", text(&draft.path));
        self.field("attempt", draft.attempt);
        self.field("action", text(&draft.action));
        self.field("error", text(&draft.error));
        self.field("status", status.map(|known| json!(known.1)));
        self.field("input", draft.input.as_ref());
        self.field("output", draft.output.as_ref());
        self.field("spent", draft.spent.as_ref().map(|spent| json!(spent)));
        if let Some(Call { ended, spent }) = &draft.call {
            self.field("call", Some(ended_to_json(ended)));
            self.field("call_spent", (!spent.is_empty()).then(|| json!(spent)));
        }
        let overrun = |budget: &Overrun| json!([budget.name, budget.limit, budget.total]);
        let overruns = draft.overruns.as_ref();
        self.field(
            "overruns",
            overruns.map(|all| Value::from_iter(all.iter().map(overrun))),
        );
        self.field("visit", draft.visit);
        self.field("began", draft.began.map(seconds));
        self.field("took", draft.took.map(seconds));
        self.field("key", draft.key.map(key));
        self.field("unit", draft.unit.map(key));
    }

    /// At least one field must have been written.
    pub fn end(self) {
        self.text.push_str("}\n");
    }
}

fn ended_to_json(ended: &Ended) -> Value {
    match ended {
        Ended::Returned => json!("returned"),
        Ended::FellBack => json!("fell_back"),
        Ended::Waited => json!("waited"),
        Ended::Failed(error) => error.to_json(),
    }
}

fn ended_from_json(json: Value) -> Option<Ended> {
    Some(match json.as_str() {
        Some("returned") => Ended::Returned,
        Some("fell_back") => Ended::FellBack,
        Some("waited") => Ended::Waited,
        _ => Ended::Failed(SavedError::from_json(json.to_string().as_bytes()).ok()?),
    })
}

/// The fields of a line. Errors say what is wrong with it, but not which line it is.
pub struct Line<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Line<'a> {
    pub fn parse(line: &'a [u8]) -> Result<Self, String> {
        serde_json::from_slice(line).map(Self).map_err(|error| {
            let what = if error.is_eof() {
                "it is cut short"
            } else {
                "it is no JSON object in UTF-8"
            };
            format!("{what}, at column {}", error.column())
        })
    }

    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>, String> {
        let read = |raw: &&RawValue| decode_plainly(raw.get().as_bytes());
        let value = self.0.get(name).map(read).transpose();
        value.map_err(|cause| format!("its `{name}` cannot be read: {cause}"))
    }

    fn converted<T: DeserializeOwned, U>(
        &self,
        name: &str,
        convert: impl FnOnce(T) -> Option<U>,
    ) -> Result<Option<U>, String> {
        let convert = |value| convert(value).ok_or_else(|| format!("its `{name}` is not valid"));
        self.field(name)?.map(convert).transpose()
    }

    pub fn json(&self, name: &str) -> Option<Json> {
        self.0.get(name).map(|raw| raw.get().into())
    }

    pub fn draft(&self) -> Result<Draft, String> {
        // The limit keeps a time within what `SystemTime` holds on every system.
        let time = |seconds: f64| {
            (0.0..1e11)
                .contains(&seconds)
                .then(|| Duration::from_micros((seconds * 1e6).round() as u64))
        };
        let key = |hex: String| {
            Some(Key::from_bytes(
                u128::from_str_radix(&hex, 16).ok()?.to_be_bytes(),
            ))
        };
        let status = |name: String| Some(STATUSES.iter().find(|known| known.1 == name)?.0);
        let overrun = |(name, limit, total)| Overrun { name, limit, total };
        let overruns = |all: Vec<_>| Some(Vec::from_iter(all.into_iter().map(overrun)));
        let spent = self.field("call_spent")?.unwrap_or_default();
        Ok(Draft {
            path: self.field("path")?,
            attempt: self.field("attempt")?,
            visit: self.field("visit")?,
            began: self.converted("began", time)?,
            took: self.converted("took", time)?,
            action: self.field("action")?,
            error: self.field("error")?,
            spent: self.field("spent")?,
            input: self.json("input"),
            output: self.json("output"),
            call: self
                .converted("call", ended_from_json)?
                .map(|ended| Call { ended, spent }),
            status: self.converted("status", status)?,
            overruns: self.converted("overruns", overruns)?,
            key: self.converted("key", key)?,
            unit: self.converted("unit", key)?,
        })
    }
}
