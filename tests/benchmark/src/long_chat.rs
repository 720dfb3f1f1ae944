//! A flow that adds a message to a chat at each step.

use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

use crate::counter::letters;

#[derive(Clone, Serialize, Deserialize)]
pub struct Chat {
    steps_left: usize,
    message_bytes: usize,
    pub messages: Vec<Message>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Message {
    role: String,
    content: String,
}

impl Chat {
    pub fn new(messages: usize, message_bytes: usize, steps_left: usize) -> Self {
        let mut chat = Self {
            steps_left,
            message_bytes,
            messages: Vec::new(),
        };
        (0..messages).for_each(|_| chat.add_message());
        chat
    }

    fn add_message(&mut self) {
        let number = self.messages.len();
        self.messages.push(Message {
            role: ["user", "assistant"][number % 2].to_owned(),
            content: letters(number as u64 + 1, self.message_bytes),
        });
    }
}

#[derive(Action)]
enum Turn {
    Again,
    Stop,
}

fn speak(chat: &mut Chat) -> Turn {
    chat.add_message();
    chat.steps_left -= 1;
    if chat.steps_left > 0 {
        Turn::Again
    } else {
        Turn::Stop
    }
}

pub fn conversation() -> impl Node<Chat> {
    flow! { speak - "again" >> speak }
}
