//! Encodes a value that will be read back, and proves now that it can be.

use serde::Serialize;

use crate::fit::mark_own_drops;
use crate::json::{Decode, write_into};
use crate::losses::refuse_losses;
use crate::survey::{Survey, survey};
use crate::tree_builder::tree_of;

pub(crate) fn encode<T: Serialize>(value: &T, decode: Decode<T>) -> Result<Vec<u8>, String> {
    let before = survey(value)?;
    before.refuse_deep_raw_value()?;
    // Growing the buffer would copy a large value several times.
    let bytes = write_into(Vec::with_capacity(before.least_size() / 4 * 5), value)?;
    let back: T = decode(&bytes).map_err(|cause| format!("it could not be read back: {cause}"))?;
    // The copy may not serialise, as when a skipped field's default is NaN. A node can mend that.
    let Ok(after) = survey(&back) else {
        return before
            .refuse_nulls_lost_in(&Survey::default())
            .map(|()| bytes);
    };
    before.refuse_nulls_lost_in(&after)?;
    if before.has_same_entries(&after) {
        return Ok(bytes);
    }
    if let (Ok(written), Ok(back)) = (tree_of(value), tree_of(&back)) {
        refuse_losses(&written, &back, &|json| decode(json).map(drop))?;
    }
    Ok(mark_own_drops(bytes, &back, decode))
}
