//! Builds the description of a node from phases and options that have passed `check`.

use syn::ext::IdentExt;

use super::description::{
    Batch, Checkpoint, Exec, Gate, Node, Post, PostTakes, Received, Retry, Task, Time, Work, Worker,
};
use super::item::Impl;
use super::options::{OptionName, Options, Setting};
use super::phase::{Kind, Phase, Phases};
use super::types::{last_name, with_lifetime};

pub fn node<'a>(block: &'a Impl, phases: &Phases<'a>, options: &Options) -> Node<'a> {
    let post = post(phases, options);
    Node {
        library: options.library(),
        name: last_name(&block.self_type)
            .map_or("node".to_owned(), |name| name.unraw().to_string()),
        self_type: &block.self_type,
        generics: &block.generics,
        prep: phases.get(Kind::Prep).cloned(),
        work: work(phases, options, post.as_ref()),
        post,
    }
}

fn work<'a>(phases: &Phases<'a>, options: &Options, post: Option<&Post<'a>>) -> Work<'a> {
    if let Some(setting) = options.gate() {
        return Work::Gate(Box::new(gate(setting, options, post)));
    }
    let worker = match (phases.get(Kind::Exec), phases.get(Kind::Flow)) {
        (Some(phase), _) => Worker::Exec(exec(phase, phases.get(Kind::Prep), options)),
        (None, Some(phase)) => Worker::SubFlow(phase.clone()),
        (None, None) => return Work::None,
    };
    Work::Task(Box::new(Task {
        worker,
        fallback: phases.get(Kind::Fallback).cloned(),
        batch: options.has(OptionName::Batch).then(|| Batch {
            concurrency: options.value(OptionName::Concurrency),
        }),
        record: options
            .get(OptionName::Record)
            .map(|setting| setting.ident.span()),
        keep_going: options.has(OptionName::KeepGoing),
        repeatable: options.has(OptionName::Repeatable),
        checkpoint: options
            .get(OptionName::Checkpoint)
            .map(|setting| Checkpoint {
                span: setting.ident.span(),
            }),
    }))
}

fn gate(setting: &Setting, options: &Options, post: Option<&Post<'_>>) -> Gate {
    let time = |setting: &Setting| Time {
        duration: setting.value.clone(),
        text: setting.text.clone().unwrap_or_default(),
    };
    let received = post.and_then(|post| post.takes.types().pop());
    let received = received.map(|ty| Received {
        ty: ty.clone(),
        deadline: options.get(OptionName::Deadline).map(time),
    });
    match setting.name {
        OptionName::Sleep => Gate::Sleep((!setting.value.is_empty()).then(|| time(setting))),
        OptionName::Signal => Gate::Signal {
            name: setting.text.clone().unwrap_or_default(),
            received,
        },
        _ => Gate::Question(received.expect("`check` refuses a `post` that takes no answer")),
    }
}

fn exec<'a>(phase: &Phase<'a>, prep: Option<&Phase<'_>>, options: &Options) -> Exec<'a> {
    Exec {
        phase: phase.clone(),
        retry: options.value(OptionName::Attempts).map(|attempts| Retry {
            attempts,
            wait: options.value(OptionName::Wait),
            backoff: options.value(OptionName::Backoff),
            max_wait: options.value(OptionName::MaxWait),
        }),
        decide: options.value(OptionName::Retry),
        permit: options.value(OptionName::Permit),
        may_follow_spending: options.has(OptionName::Batch)
            || prep.is_some_and(|prep| prep.is_async() || prep.takes_context),
        timeout: options.value(OptionName::Timeout),
        blocking: options.has(OptionName::Blocking),
    }
}

fn post<'a>(phases: &Phases<'a>, options: &Options) -> Option<Post<'a>> {
    let phase = phases.get(Kind::Post)?.clone();
    let nameable = |ty| Box::new(with_lifetime(ty, &phase.signature.generics, "'static"));
    let takes_input = phases.post_takes_input(options.gate().is_some());
    let takes = match phase.parameters[..] {
        [_state, input, output] => PostTakes::InputAndOutput(nameable(input), nameable(output)),
        [_state, input] if takes_input => PostTakes::Input(nameable(input)),
        [_state, output] => PostTakes::Output(nameable(output)),
        _ => PostTakes::Nothing,
    };
    Some(Post { phase, takes })
}
