// Where in a hit the query's words stand. It guides the eye; ranking is the server's.

import { h } from "./dom.js";

const WORDS = /\p{Script=Han}+|(?:(?!\p{Script=Han})[\p{L}\p{N}])+/gu;
const HAN = /\p{Script=Han}/u;
const STOP_WORDS = new Set(
  "a an and are as at be by can do does for from how i in is it of on or the to was what when which who why with".split(" "),
);
const STEM_FROM = 4; // a shorter word is matched whole, or `art` would find `article`

/** Patterns for the query's words, and for the pairs of characters of its Chinese. */
export function termsOf(query) {
  const words = (query.normalize("NFKC").toLowerCase().match(WORDS) ?? []).filter((word) => !STOP_WORDS.has(word));
  return [...new Set(words.flatMap(patterns))];
}

function patterns(word) {
  const letters = [...word];
  if (HAN.test(word)) return letters.length > 1 ? letters.slice(1).map((next, at) => letters[at] + next) : letters;
  const stem = word.replace(/(?<=\p{L}{4})(?:ing|ed|es|s)$/u, "");
  const isStemmed = letters.length >= STEM_FROM && !/\d/.test(word);
  return [`(?<![\\p{Script=Latin}\\d])${isStemmed ? `${stem}\\p{Script=Latin}*` : `${word}(?![\\p{Script=Latin}\\d])`}`];
}

export function marked(text, terms) {
  if (!terms.length) return text;
  const pieces = text.split(new RegExp(`(${terms.join("|")})`, "giu"));
  return pieces.map((piece, at) => (at % 2 ? h("mark", piece) : piece));
}

/** Of a table, as "row,col": in the row that fits best, the cells that match and those under a header that does. */
export function matchingCells(table, terms) {
  if (!table) return new Set();
  const rows = [table.header, ...table.rows].map((cells) => cells.map((cell) => cell.normalize("NFKC")));
  const tests = terms.map((term) => new RegExp(term, "iu"));
  const has = rows.map((cells) => tests.map((test) => cells.some((cell) => test.test(cell))));
  const rarity = tests.map((_, term) => 1 / has.filter((row) => row[term]).length);
  const scores = has.map((row, at) => (at ? row.reduce((sum, found, term) => sum + (found ? rarity[term] : 0), 0) : 0));
  const best = scores.indexOf(Math.max(...scores));
  const matches = (cell) => tests.some((test) => test.test(cell));
  return new Set(rows[best].flatMap((cell, col) => (matches(cell) || matches(rows[0][col]) ? [`${best},${col}`] : [])));
}
