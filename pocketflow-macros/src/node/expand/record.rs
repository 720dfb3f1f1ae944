//! Writes what `record` adds around the work on each input.

use proc_macro2::TokenStream;

use super::checkpoint::{codec, shown_input};
use crate::node::description::Task;
use crate::tokens::code;

/// Makes `result` run only if no recording has it for `__input`, and records what it gives.
pub fn around(result: TokenStream, task: &Task<'_>) -> TokenStream {
    let Some(option) = task.record else {
        return result;
    };
    let (codec, input) = (codec(&task.worker), shown_input(&task.worker, option));
    code! {{
        let __codec = #codec;
        let __recalled = __private::recall_call(#input, &__codec, __scope);
        let __result = match __recalled {
            ::core::option::Option::Some(__result) => __result,
            ::core::option::Option::None => #result,
        };
        __private::record_call(&__result, &__codec, __scope);
        __result
    }}
}
