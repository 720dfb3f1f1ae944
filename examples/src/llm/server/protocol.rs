//! A request in the client's terms, for each protocol that a server may speak.

use genai::adapter::AdapterKind;
use genai::chat::{
    ChatMessage, ChatOptions, ChatRequest, ChatResponseFormat, ContentPart, JsonSpec, Tool,
    ToolResponse,
};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use serde_json::json;

use super::Address;
use super::dialect::Dialect;
use super::shape::Shape;
use crate::llm::{Format, Message, Request, Role};

/// What `LLM_PROTOCOL` names.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::llm) enum Protocol {
    OpenAi,
    Anthropic,
    Gemini,
    Ollama,
}

/// All of it is given, since the client would otherwise choose a host by the model's name.
pub(super) fn target(address: &Address) -> ServiceTarget {
    let (url, name, key) = (address.url.as_str(), address.model.as_str(), &address.key);
    let (kind, name, auth) = match address.protocol {
        // The client would cut `-medium` off a name, so the real one goes in with the options.
        Protocol::OpenAi => {
            let (url, headers) = (url.to_owned(), key.bearer());
            let auth = AuthData::RequestOverride { url, headers };
            (AdapterKind::OpenAI, "model", auth)
        }
        Protocol::Anthropic => (AdapterKind::Anthropic, name, key.auth()),
        Protocol::Gemini => (AdapterKind::Gemini, name, key.auth()),
        Protocol::Ollama => (AdapterKind::Ollama, name, key.auth()),
    };
    ServiceTarget {
        endpoint: Endpoint::from_owned(url),
        auth,
        model: ModelIden::new(kind, name),
    }
}

pub(super) fn conversation(request: &Request) -> ChatRequest {
    let conversation = ChatRequest::new(request.messages.iter().map(message).collect());
    match &request.format {
        Format::Tools(tools) if !tools.is_empty() => {
            conversation.with_tools(tools.iter().map(|tool| {
                Tool::new(tool.name.clone())
                    .with_description(&tool.description)
                    .with_schema(tool.parameters.clone())
            }))
        }
        _ => conversation,
    }
}

fn message(message: &Message) -> ChatMessage {
    let text = message.text.as_str();
    match message.role {
        Role::System => ChatMessage::system(text),
        Role::User => ChatMessage::user(text),
        Role::Tool => ToolResponse::new(message.call_id.clone().unwrap_or_default(), text).into(),
        Role::Assistant if message.calls.is_empty() => ChatMessage::assistant(text),
        Role::Assistant => {
            let mut parts = Vec::new();
            // Anthropic refuses a blank text beside calls.
            if !text.trim().is_empty() {
                parts.push(ContentPart::Text(text.to_owned()));
            }
            for call in &message.calls {
                let thoughts = call.thoughts.iter().cloned();
                parts.extend(thoughts.filter_map(|part| serde_json::from_value(part).ok()));
                parts.push(ContentPart::ToolCall(genai::chat::ToolCall {
                    call_id: call.id.clone(),
                    fn_name: call.name.clone(),
                    fn_arguments: call.object(),
                    thought_signatures: None,
                }));
            }
            ChatMessage::assistant(parts)
        }
    }
}

/// The seed is left out: some servers refuse one, and none promises the same reply for it.
pub(super) fn options(
    address: &Address,
    request: &Request,
    shape: Option<&Shape>,
    dialect: Dialect,
) -> ChatOptions {
    let max_tokens = u32::try_from(request.settings.max_tokens).unwrap_or(u32::MAX);
    let max_tokens = max_tokens.saturating_add(shape.map_or(0, Shape::extra_tokens));
    let shape = shape.filter(|_| !dialect.refuses_response_format);
    let mut options = ChatOptions::default().with_capture_usage(true);
    if !dialect.refuses_temperature {
        options = options.with_temperature(request.settings.temperature);
    }
    if address.protocol == Protocol::OpenAi {
        let limit = match dialect.refuses_max_tokens {
            true => "max_completion_tokens",
            false => "max_tokens",
        };
        let mut body = json!({ "model": address.model, limit: max_tokens });
        if let Some(shape) = shape {
            body["response_format"] = shape.response_format();
        }
        return options.with_extra_body(body);
    }
    let options = options
        .with_max_tokens(max_tokens)
        .with_capture_tool_calls(true);
    match (address.protocol, shape) {
        (Protocol::Gemini, Some(shape)) => {
            options.with_response_format(JsonSpec::new("reply", shape.schema.clone()))
        }
        (Protocol::Ollama, shape) => {
            let mut options = options.with_extra_headers(address.key.bearer());
            options.response_format = shape.map(|_| ChatResponseFormat::JsonMode);
            options
        }
        // Its schemas are always strict, so only the prompt has ours. It wants its thoughts back.
        (Protocol::Anthropic, _) => options.with_capture_reasoning_content(true),
        _ => options,
    }
}
