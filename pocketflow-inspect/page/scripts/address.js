// Every view has an address, such as #/run?flow=tickets&id=t-17&step=3.

export function current() {
  const [, view = "runs", query = ""] = /^#\/(\w+)(?:\?(.*))?$/.exec(location.hash) ?? [];
  return { ...Object.fromEntries(new URLSearchParams(query)), view };
}

/** A query string of the fields that have a value. */
export const query = (fields) => new URLSearchParams(Object.entries(fields).filter(([, value]) => value != null));

export const link = ({ view, ...fields }) => `#/${view}?${query(fields)}`;

/** The address of this view with some fields changed. Null removes one. */
export const here = (changes) => link({ ...current(), ...changes });

/** The address of another step of this run. What was open in the old step is left behind. */
export const atStep = (step, changes) => here({ step, entry: null, order: null, from: null, ...changes });

export const go = (address) => location.assign(address);

/** As `go`, for changes too small to come back to one at a time. */
export const shift = (address) => location.replace(address);
