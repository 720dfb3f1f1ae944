//! What a model's name may mean.

use std::path::Path;

use super::Error;

pub(super) enum Source<'a> {
    Folder(&'a Path),
    Hub(&'a str),
}

/// A folder wins over a repository of the same name. What can only be a path is never sent to the hub.
pub(super) fn source(name: &str) -> Result<Source<'_>, Error> {
    let path = Path::new(name);
    let is_hub_word = |word: &str| {
        word.starts_with(|first: char| first.is_ascii_alphanumeric())
            && word
                .chars()
                .all(|next| next.is_ascii_alphanumeric() || "-_.".contains(next))
    };
    match name.split_once('/') {
        _ if path.is_dir() => Ok(Source::Folder(path)),
        Some((owner, model)) if is_hub_word(owner) && is_hub_word(model) && !path.exists() => {
            Ok(Source::Hub(name))
        }
        _ => Err(Error::UnknownName(name.to_owned())),
    }
}
