// JSON as text. Parsing and printing it again would round large integers.

const TOKENS = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]/g;

/** Lays out compact JSON for editing. */
export function indent(json) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  return json.replace(TOKENS, (token) => {
    if (token === "{" || token === "[") return (depth++, token + line());
    if (token === "}" || token === "]") return (depth--, line() + token);
    return { ",": `,${line()}`, ":": ": " }[token] ?? token;
  });
}

/** Why `text` is not JSON, or null if it is. */
export function mistakeIn(text) {
  try {
    JSON.parse(text);
    return null;
  } catch (error) {
    return error.message;
  }
}

export function kindOf(value) {
  if (value === null) return "null";
  if (Array.isArray(value)) return "a list";
  return { string: "a text", number: "a number", boolean: "true or false", object: "an object" }[typeof value];
}

/** The first edit that a type may not allow: a field that is gone, or a value of another kind. */
export function riskyEdit(before, after, path = "the state") {
  if (after === undefined) return `${path} is gone`;
  if (before === null || after === null) return null;
  if (kindOf(before) !== kindOf(after)) return `${path} was ${kindOf(before)}, and is now ${kindOf(after)}`;
  if (typeof before !== "object") return null;
  for (const key of Object.keys(before)) {
    if (Array.isArray(before) && key >= after.length) break;
    const risk = riskyEdit(before[key], after[key], path === "the state" ? key : `${path}.${key}`);
    if (risk) return risk;
  }
  return null;
}
