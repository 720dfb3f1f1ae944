//! The inputs that a step began with, and the key of each. They are saved as a piece of their own.

use pocketflow_core::base::Key;

use super::stage::Stage;
use super::work::{Piece, PieceId};

/// Begins the piece's data. No JSON begins so.
const MARK: &[u8] = b"inputs\n";

#[derive(Clone, Default, PartialEq)]
pub struct FixedInputs {
    /// In the order in which the last driver took them.
    pub inputs: Vec<FixedInput>,
    /// How many that driver had in flight at most.
    pub concurrency: u32,
    /// Whether each input has all of its JSON, and not only the start.
    pub is_whole: bool,
}

#[derive(Clone, PartialEq)]
pub struct FixedInput {
    pub key: Key,
    /// Of its whole identity.
    pub digest: Key,
    /// Whether a driver before the last may have begun its work.
    pub was_begun: bool,
    pub json: Vec<u8>,
}

impl FixedInputs {
    /// The key of the piece, for the step with this key.
    pub(crate) fn key(step: Key) -> Key {
        step.derive(b"(inputs)", 0)
    }

    pub(crate) fn digest(identity: &[u8]) -> Key {
        Key::default().derive(identity, 0)
    }

    pub(crate) fn is_in(piece: &Piece) -> bool {
        matches!(piece.stage, Stage::Items) && piece.data.starts_with(MARK)
    }

    /// Gives `None` for any other piece. A piece's checksum has been checked as it was read.
    pub(crate) fn of(piece: &Piece) -> Option<Self> {
        fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
            bytes.split_off(..N)?.try_into().ok()
        }
        let bytes = &mut (Self::is_in(piece).then(|| &piece.data[MARK.len()..])?);
        let (concurrency, [is_whole]) = (u32::from_le_bytes(take(bytes)?), take(bytes)?);
        let mut inputs = Vec::new();
        while !bytes.is_empty() {
            let (key, digest, [was_begun]) = (take(bytes)?, take(bytes)?, take(bytes)?);
            let length = u32::from_le_bytes(take(bytes)?);
            inputs.push(FixedInput {
                key: Key::from_bytes(key),
                digest: Key::from_bytes(digest),
                was_begun: was_begun != 0,
                json: bytes.split_off(..length as usize)?.to_vec(),
            });
        }
        Some(Self {
            inputs,
            concurrency,
            is_whole: is_whole != 0,
        })
    }

    pub(crate) fn to_piece(&self, id: PieceId) -> Piece {
        let mut data = [
            MARK,
            &self.concurrency.to_le_bytes(),
            &[self.is_whole.into()],
        ]
        .concat();
        for input in &self.inputs {
            data.extend(input.key.to_bytes());
            data.extend(input.digest.to_bytes());
            data.push(input.was_begun.into());
            data.extend((input.json.len() as u32).to_le_bytes());
            data.extend(&input.json);
        }
        Piece {
            id,
            stage: Stage::Items,
            data,
            input: Vec::new(),
        }
    }
}
