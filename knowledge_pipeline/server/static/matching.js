// Finds the query's words in a hit, to highlight them. It has no effect on ranking.

import { h } from "./dom.js";

const WORDS = /\p{Script=Han}+|(?:(?!\p{Script=Han})[\p{L}\p{N}])+/gu;
const HAN = /\p{Script=Han}/u;
const STOP_WORDS = new Set(
  "a an and are as at be by can do does for from how i in is it of on or the to was what when which who why with".split(
    " ",
  ),
);
const STEM_FROM = 4; // a shorter word is matched whole, or `art` would find `article`

/** Patterns for the query's words, and for its Chinese bigrams. */
export function termsOf(query) {
  const words = (query.normalize("NFKC").toLowerCase().match(WORDS) ?? []).filter((word) => !STOP_WORDS.has(word));
  return [...new Set(words.flatMap(patterns))];
}

function patterns(word) {
  const letters = [...word];
  if (HAN.test(word)) return letters.length > 1 ? letters.slice(1).map((next, at) => letters[at] + next) : letters;
  const stem = word.replace(/(?<=\p{L}{4})(?:ing|ed|es|s)$/u, "");
  const isStemmed = letters.length >= STEM_FROM && !/\d/.test(word);
  return [
    `(?<![\\p{Script=Latin}\\d])${isStemmed ? `${stem}\\p{Script=Latin}*` : `${word}(?![\\p{Script=Latin}\\d])`}`,
  ];
}

export function marked(text, terms) {
  if (!terms.length) return text;
  const pieces = text.split(new RegExp(`(${terms.join("|")})`, "giu"));
  return pieces.map((piece, at) => (at % 2 ? h("mark", piece) : piece));
}

/** The cells to highlight, as "row,col": those that match in the best row, and the one under the best header. */
export function matchingCells(table, terms) {
  if (!table) return new Set();
  const tests = terms.map((term) => new RegExp(term, "iu"));
  const termsIn = (cell) => tests.filter((test) => test.test(cell.normalize("NFKC")));
  const [header, ...rows] = [table.header, ...table.rows].map((cells) => cells.map(termsIn));
  const rarity = new Map(tests.map((test) => [test, 1 / rows.filter((row) => row.flat().includes(test)).length]));
  const scores = rows.map((row) => [...new Set(row.flat())].reduce((sum, test) => sum + rarity.get(test), 0));
  const best = scores.findIndex((score) => score > 0 && score === Math.max(...scores));
  if (best < 0) return new Set(header.flatMap((found, col) => (found.length ? [`0,${col}`] : [])));
  const asked = header.map((found, col) => (rows[best][col].length ? 0 : found.length));
  const isAsked = (col) => asked[col] === Math.max(1, ...asked);
  return new Set(rows[best].flatMap((found, col) => (found.length || isAsked(col) ? [`${best + 1},${col}`] : [])));
}
