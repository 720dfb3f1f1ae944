//! Writes the parts of a node that waits: for an answer, a signal or a time.

use proc_macro2::{Span, TokenStream};
use syn::spanned::Spanned;

use crate::node::description::{Gate, Received, Time};
use crate::node::phase::Phase;
use crate::tokens::{at, code, option};

/// Statements that wait, and leave what has come in `__output`.
pub fn wait(gate: &Gate, prep: Option<&Phase<'_>>) -> TokenStream {
    let input_span = prep.map_or(Span::call_site(), Phase::result_span);
    match gate {
        Gate::Question(received) => receive(
            &at!(input_span=> __private::question(&__input, __scope)?),
            received,
        ),
        Gate::Signal {
            name,
            received: Some(received),
        } => receive(&code!(__private::signal(#name)), received),
        Gate::Signal { name, .. } => code! {
            __private::receive::<__private::IgnoredAny>(__private::signal(#name), __scope).await?;
            let __output = ();
        },
        Gate::Sleep(time) => {
            let due = match time {
                Some(Time { duration, .. }) => {
                    code!(__private::wake_time::<::core::time::Duration>(#duration))
                }
                None => at!(input_span=> __private::wake_time(__input)),
            };
            code!(let __due = #due; __private::sleep(__due, __scope).await?; let __output = ();)
        }
    }
}

fn receive(wanted: &TokenStream, Received { ty, deadline }: &Received) -> TokenStream {
    let receiving = match deadline {
        Some(Time { duration, .. }) => {
            let deadline =
                code!({ let __deadline: ::core::time::Duration = #duration; __deadline });
            at!(ty.span()=> __private::receive_within::<#ty>(__wanted, #deadline, __scope))
        }
        None => at!(ty.span()=> __private::receive::<#ty>(__wanted, __scope)),
    };
    at! {ty.span()=>
        let __wanted = #wanted;
        let __output = #receiving.await?;
    }
}

/// Whether `value`, the last that `post` takes, is an answer, which `post` may refuse.
pub fn is_answer(gate: &Gate, value: Option<&TokenStream>) -> TokenStream {
    match gate {
        Gate::Question(Received { deadline: None, .. }) => code!(true),
        Gate::Question(Received { ty, .. }) => {
            code!(__private::stored::<#ty>().holds_value(&#value))
        }
        Gate::Signal { .. } | Gate::Sleep(_) => code!(false),
    }
}

pub fn outline(gate: &Gate) -> TokenStream {
    let (awaits, received) = match gate {
        Gate::Question(received) => (code!(Answer), Some(received)),
        Gate::Signal { name, received } => (
            code!(Signal(::core::convert::From::from(#name))),
            received.as_ref(),
        ),
        Gate::Sleep(_) => (code!(Time), None),
    };
    let time = match gate {
        Gate::Sleep(time) => Some(time.as_ref().map_or("", |time| &time.text)),
        _ => received.and_then(|received| Some(received.deadline.as_ref()?.text.as_str())),
    };
    let time = option(time.map(|text| code!(#text)));
    let reader = match received {
        Some(Received { ty, deadline: None }) => code!(__private::stored::<#ty>().reader()),
        Some(Received { ty, .. }) => code!(__private::stored::<#ty>().inner_reader()),
        None => code!(__private::stored::<__private::IgnoredAny>().reader()),
    };
    code!(__private::Work::Gate(__private::Wait::new(__private::Awaits::#awaits, #time, #reader)))
}
