//! An inquiry as a conversation. It only grows, so a model need not read its beginning again.

use std::iter;

use pocketflow::Tools;

use super::{Inquiry, Step};
use crate::llm::Message;
use crate::tools::{self, Lookup, clip};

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

/// For a model that is offered the tools. Its steps are text, since a server may refuse earlier
/// calls that come without its own ids and signatures.
pub fn for_call(inquiry: &Inquiry) -> [Message; 2] {
    let mut work = opening(inquiry);
    for (step, room) in with_room(inquiry) {
        let (action, observation) = (
            clip(&step.action, room / 2),
            clip(&step.observation, room / 2),
        );
        work += &format!("\n\nYou called {action}, which gave:\n{observation}");
    }
    let instructions = "Answer the question from the user's files. Never guess a fact or a sum: call \
        a tool for it, one at a time. Once the results are enough, reply with only the answer.";
    [Message::system(instructions), Message::user(work)]
}

pub fn for_thought(inquiry: &Inquiry) -> Vec<Message> {
    ending_with(inquiry, &[])
}

pub fn for_action(inquiry: &Inquiry) -> Vec<Message> {
    ending_with(inquiry, &[&inquiry.thought, ACTION])
}

pub fn for_arguments(inquiry: &Inquiry, tool: &str) -> Vec<Message> {
    ending_with(inquiry, &[&inquiry.thought, ACTION, tool, ARGUMENTS])
}

pub fn for_answer(inquiry: &Inquiry) -> Vec<Message> {
    ending_with(inquiry, &[&inquiry.thought, ACTION, "answer", ANSWER])
}

fn opening(inquiry: &Inquiry) -> String {
    format!(
        "Files:\n{}\n\nQuestion: {}",
        inquiry.files, inquiry.question
    )
}

/// Each step, with the bytes that it may take. The latest is whole.
fn with_room(inquiry: &Inquiry) -> impl Iterator<Item = (&Step, usize)> {
    let earlier = inquiry.steps.len().saturating_sub(1);
    let rooms = iter::repeat_n(EARLIER_BYTES / earlier.max(1), earlier).chain([usize::MAX]);
    inquiry.steps.iter().zip(rooms)
}

fn ending_with(inquiry: &Inquiry, end: &[&str]) -> Vec<Message> {
    let manuals: String = Lookup::tools().iter().map(tools::manual).collect();
    let instructions = format!(
        "Answer each question step by step. Before each action, say in one sentence what you \
         know and what you will do. The action is a tool, or answer. Never guess a fact or a \
         sum.\n{manuals}"
    );
    let mut turns = Vec::from_iter(EXAMPLES.iter().map(|&turn| turn.to_owned()));
    turns.push(opening(inquiry));
    for (step, room) in with_room(inquiry) {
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
    // A call may have come with no thought, and some servers refuse an empty message.
    turns
        .iter_mut()
        .filter(|turn| turn.is_empty())
        .for_each(|turn| turn.push('…'));
    Message::dialogue(&instructions, turns)
}
