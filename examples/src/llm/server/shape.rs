//! Asking a server for a label or JSON, and finding it in the reply.

use serde_json::{Value, json};

use crate::llm::{Format, Message, Role, ToolCall, read};

/// Many servers take only the schema of an object, so any other goes in this field of one.
const FIELD: &str = "reply";

/// Room for that object, which the caller's token limit does not allow for.
const WRAPPER_TOKENS: u32 = 16;

pub(super) struct Shape {
    pub schema: Value,
    wrapped: bool,
    is_label: bool,
}

impl Shape {
    pub(super) fn of(format: &Format) -> Option<Self> {
        let schema = match format {
            Format::Text | Format::Tools(_) => return None,
            Format::Label(labels) => json!({ "type": "string", "enum": labels }),
            Format::Json(schema) => schema.clone(),
        };
        // A schema that refers to its own root cannot be moved.
        let wrapped = schema["type"] != "object" && !schema.to_string().contains(r##""$ref":"#""##);
        Some(Self {
            schema: if wrapped { wrap(schema) } else { schema },
            wrapped,
            is_label: matches!(format, Format::Label(_)),
        })
    }

    /// It is not strict, since that makes every optional field required, and
    /// empties every object whose fields are free.
    pub(super) fn response_format(&self) -> Value {
        json!({ "type": "json_schema", "json_schema": { "name": "reply", "schema": self.schema } })
    }

    pub(super) fn extra_tokens(&self) -> u32 {
        if self.wrapped { WRAPPER_TOKENS } else { 0 }
    }

    /// Puts the schema in the prompt too, since a server may ignore it or not show it to the model.
    pub(super) fn ask(&self, messages: &mut Vec<Message>) {
        let ask = format!(
            "Reply with only JSON that fits this schema: {}",
            self.schema
        );
        match messages.last_mut() {
            // Some chat templates refuse two messages in a row from the user.
            Some(last) if last.role == Role::User => last.text += &format!("\n\n{ask}"),
            _ => messages.push(Message::user(ask)),
        }
    }

    /// The reply without the object around it. One that has none is left for the caller to judge.
    pub(super) fn unwrap(&self, text: String) -> String {
        match read::json(&text) {
            Ok(Value::Object(object)) if self.wrapped => match object.get(FIELD) {
                Some(Value::String(label)) if self.is_label => label.clone(),
                Some(value) => value.to_string(),
                None => text,
            },
            _ => text,
        }
    }

    /// The reply that a tool call stands for: its arguments, or its name where that is one of the
    /// choices and nothing else was asked for.
    pub(super) fn read_call(&self, call: &ToolCall) -> String {
        self.unwrap(self.choice(call).unwrap_or_else(|| call.arguments.clone()))
    }

    fn choice(&self, call: &ToolCall) -> Option<String> {
        let fields = self.schema["properties"].as_object()?;
        let (field, schema) = fields.iter().next().filter(|_| fields.len() == 1)?;
        let is_choice = schema["enum"]
            .as_array()?
            .iter()
            .any(|name| *name == call.name);
        let is_answered = read::json(&call.arguments).is_ok_and(|json| json.get(field).is_some());
        (is_choice && !is_answered).then(|| json!({ field: call.name }).to_string())
    }
}

fn wrap(mut schema: Value) -> Value {
    let mut outer = json!({ "type": "object", "required": [FIELD], "additionalProperties": false });
    // References start from the root, so what they point at stays there.
    for name in ["$schema", "$defs", "definitions"] {
        if let Some(value) = schema.as_object_mut().and_then(|map| map.remove(name)) {
            outer[name] = value;
        }
    }
    outer["properties"] = json!({ FIELD: schema });
    outer
}
