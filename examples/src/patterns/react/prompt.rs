//! An inquiry as a conversation. It only grows, so a model need not read its beginning again.

use super::Inquiry;
use crate::llm::Message;
use crate::tools::{Tool, clip};

/// The room for all the steps before the latest.
const EARLIER_BYTES: usize = 8000;
const REMINDER_BYTES: usize = 200;

const ACTION: &str = "Which action?";
const ARGUMENTS: &str = "Its arguments, as JSON?";
const ANSWER: &str = "Your answer?";

/// The user's and the model's messages in turn. A small model follows these better than any rule.
const EXAMPLES: &[&str] = &[
    "Files:\nmenu.txt\nstaff.txt\n\nQuestion: Where is the ladder kept?",
    "No file's name fits, so I will search for the word ladder.",
    ACTION,
    "grep_search",
    ARGUMENTS,
    r#"{"pattern": "ladder"}"#,
    "Observation: staff.txt:3: The ladder is in the cellar.\n\nQuestion: Where is the ladder kept?",
    "The ladder is in the cellar. That is what was asked, so I can answer.",
    ACTION,
    "answer",
    ANSWER,
    "It is kept in the cellar.",
    "Files:\nmenu.txt\nstaff.txt\n\nQuestion: What is 84 divided by 7?",
    "This needs no file, so I will calculate it.",
    ACTION,
    "calculator",
    ARGUMENTS,
    r#"{"expression": "84 / 7"}"#,
    "Observation: 12\n\nQuestion: What is 84 divided by 7?",
    "That is 12, so I can answer.",
    ACTION,
    "answer",
    ANSWER,
    "It is 12.",
    "Files:\nmenu.txt\nstaff.txt\n\nQuestion: What do three bowls of soup cost?",
    "The price of soup should be in menu.txt, so I will read that file.",
    ACTION,
    "read_file",
    ARGUMENTS,
    r#"{"path": "menu.txt"}"#,
    "Observation: 1: Tea costs $2, and a bowl of soup $4.50.\n\nQuestion: What do three bowls of soup cost?",
    "One bowl costs $4.50. The question asks for three, so I will calculate 3 times 4.50.",
    ACTION,
    "calculator",
    ARGUMENTS,
    r#"{"expression": "3 * 4.50"}"#,
    "Observation: 13.5\n\nQuestion: What do three bowls of soup cost?",
    "That is $13.50, so I can answer.",
    ACTION,
    "answer",
    ANSWER,
    "Three bowls of soup cost $13.50.",
];

/// Makes the messages for each of the model's parts in an iteration.
#[derive(Clone)]
pub struct Prompts {
    instructions: String,
}

impl Prompts {
    pub fn new(tools: &[Tool]) -> Self {
        let manuals: String = tools.iter().map(Tool::manual).collect();
        let instructions = format!(
            "Answer each question step by step. Before each action, say in one sentence what you \
             know and what you will do. The action is a tool, or answer. Never guess a fact or a \
             sum.\n{manuals}"
        );
        Self { instructions }
    }

    pub fn for_thought(&self, inquiry: &Inquiry) -> Vec<Message> {
        self.ending_with(inquiry, &[])
    }

    pub fn for_action(&self, inquiry: &Inquiry) -> Vec<Message> {
        self.ending_with(inquiry, &[&inquiry.thought, ACTION])
    }

    pub fn for_arguments(&self, inquiry: &Inquiry, tool: &Tool) -> Vec<Message> {
        self.ending_with(inquiry, &[&inquiry.thought, ACTION, tool.name, ARGUMENTS])
    }

    pub fn for_answer(&self, inquiry: &Inquiry) -> Vec<Message> {
        self.ending_with(inquiry, &[&inquiry.thought, ACTION, "answer", ANSWER])
    }

    fn ending_with(&self, inquiry: &Inquiry, end: &[&str]) -> Vec<Message> {
        let mut turns = Vec::from_iter(EXAMPLES.iter().map(|&turn| turn.to_owned()));
        turns.push(format!(
            "Files:\n{}\n\nQuestion: {}",
            inquiry.files, inquiry.question
        ));
        let earlier = inquiry.steps.len().saturating_sub(1);
        for (number, step) in inquiry.steps.iter().enumerate() {
            let room = if number < earlier {
                EARLIER_BYTES / earlier
            } else {
                usize::MAX
            };
            let (tool, arguments) = step.action.split_once(' ').unwrap_or_default();
            turns.extend([
                clip(&step.thought, room / 4),
                ACTION.into(),
                tool.into(),
                ARGUMENTS.into(),
                clip(arguments, room / 4),
                // A small model forgets the question, unless it follows what was observed.
                format!(
                    "Observation: {}\n\nQuestion: {}",
                    clip(&step.observation, room / 2),
                    clip(&inquiry.question, (room / 4).min(REMINDER_BYTES)),
                ),
            ]);
        }
        turns.extend(end.iter().map(|&turn| turn.to_owned()));
        Message::dialogue(&self.instructions, turns)
    }
}
