// Which key was meant, on any keyboard.

const SIGNS = {
  Backquote: "`",
  BracketLeft: "[",
  BracketRight: "]",
  Semicolon: ";",
  Quote: "'",
  Comma: ",",
  Period: ".",
  Slash: "/",
};

/**
 * Return the one of `keys` that was pressed, if any. A key also counts by its place on the
 * keyboard: a digit always, since some layouts need Shift for it, and any other where the layout
 * gives no Latin character, as a Russian one does.
 */
export function keyAmong(event, keys) {
  const typed = event.key === " " ? "space" : event.key.toLowerCase();
  const digit = /^(?:Digit|Numpad)(\d)$/.exec(event.code)?.[1];
  const isLatin = /^[ -~]$/.test(event.key);
  const placed = /^Key(\w)$/.exec(event.code)?.[1].toLowerCase() ?? SIGNS[event.code];
  return [typed, digit, isLatin ? undefined : placed].find((key) => key && keys.includes(key));
}
