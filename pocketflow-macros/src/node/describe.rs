//! Builds the description of a node from phases and options that have passed `check`.

use syn::ext::IdentExt;

use super::description::{
    Batch, Checkpoint, Exec, Node, Post, PostTakes, Retry, Task, Work, Worker,
};
use super::item::Impl;
use super::options::{OptionName, Options};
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
    if options.has(OptionName::Ask) {
        let answer = post.and_then(|post| post.takes.types().pop());
        let answer = answer.expect("`check` refuses a gate whose `post` takes no answer");
        return Work::Gate {
            answer: Box::new(answer.clone()),
        };
    }
    let worker = match (phases.get(Kind::Exec), phases.get(Kind::Flow)) {
        (Some(phase), _) => Worker::Exec(exec(phase, options)),
        (None, Some(phase)) => Worker::SubFlow(phase.clone()),
        (None, None) => return Work::None,
    };
    Work::Task(Box::new(Task {
        worker,
        fallback: phases.get(Kind::Fallback).cloned(),
        batch: options.has(OptionName::Batch).then(|| Batch {
            concurrency: options.value(OptionName::Concurrency),
        }),
        keep_going: options.has(OptionName::KeepGoing),
        checkpoint: options
            .get(OptionName::Checkpoint)
            .map(|setting| Checkpoint {
                span: setting.ident.span(),
            }),
    }))
}

fn exec<'a>(phase: &Phase<'a>, options: &Options) -> Exec<'a> {
    Exec {
        phase: phase.clone(),
        retry: options.value(OptionName::Attempts).map(|attempts| Retry {
            attempts,
            wait: options.value(OptionName::Wait),
            backoff: options.value(OptionName::Backoff),
            max_wait: options.value(OptionName::MaxWait),
            decide: options.value(OptionName::Retry),
        }),
        timeout: options.value(OptionName::Timeout),
        blocking: options.has(OptionName::Blocking),
    }
}

fn post<'a>(phases: &Phases<'a>, options: &Options) -> Option<Post<'a>> {
    let phase = phases.get(Kind::Post)?.clone();
    let nameable = |ty| Box::new(with_lifetime(ty, &phase.signature.generics, "'static"));
    let takes_input = phases.post_takes_input(options.has(OptionName::Ask));
    let takes = match phase.parameters[..] {
        [_state, input, output] => PostTakes::InputAndOutput(nameable(input), nameable(output)),
        [_state, input] if takes_input => PostTakes::Input(nameable(input)),
        [_state, output] => PostTakes::Output(nameable(output)),
        _ => PostTakes::Nothing,
    };
    Some(Post { phase, takes })
}
