type Chat = Vec<String>;

struct Listen;

#[node(signal = "message")]
impl Listen {
    fn post(chat: &mut Chat, text: String, cx: &NodeContext) { hear(chat, text, cx) }
}

fn hear(chat: &mut Chat, text: String, cx: &NodeContext) {
    cx.emit(format!("You: {text}"));
    chat.push(text);
    chat.drain(..chat.len().saturating_sub(40));
}

struct Think;

#[node]
impl Think {
    fn prep(chat: &Chat) -> String { format!("I heard {} messages. The last was: {}", chat.len(), chat[chat.len() - 1]) }

    async fn exec(prompt: &str, cx: &NodeContext) -> String {
        for word in prompt.split_inclusive(' ') { // A model's stream goes here.
            tokio::time::sleep(Duration::from_millis(200)).await;
            cx.emit(word);
        }
        prompt.to_owned()
    }

    fn post(chat: &mut Chat, reply: String) { chat.push(reply) }
}

fn chat() -> impl Node<Chat> {
    flow! {
        Listen >> Think - _ >> Listen;
        Think - Signal("message") >> hear >> Think;
        Think - Signal("stop") >> Listen;
        Listen - Signal("stop") >> Listen; // A late stop does nothing.
    }
}
