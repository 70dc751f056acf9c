// A search is whole words and "phrases in quotes". A * after a word allows any ending.

// Chinese, Japanese and Thai put no spaces between words, so their letters bound nothing.
const WORDLIKE = "[[\\p{L}\\p{N}]--[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}]]";
const isWordlike = (character) => new RegExp(WORDLIKE, "v").test(character);

// Returns a pattern for each term. A text has to match all of them.
function parseSearch(text) {
  const terms = [...text.normalize().replace(/[“”„]/g, '"').matchAll(/"([^"]*)"?|[^\s"]+/g)]
    .map(([word, phrase]) => (phrase ?? word).trim());
  return terms.filter((term) => term && term !== "*").map((term) => {
    const stem = term.replace(/\*$/, ""), letters = [...stem];
    const body = stem.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
    const before = isWordlike(letters[0]) ? `(?<!${WORDLIKE})` : "";
    const after = stem === term && isWordlike(letters.at(-1)) ? `(?!${WORDLIKE})` : "";
    return new RegExp(before + body + after, "iv");
  });
}
