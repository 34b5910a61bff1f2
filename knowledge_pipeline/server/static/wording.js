// The server's messages are worded for the command line. Here they name this page's own buttons and fields.

const ON_THIS_PAGE = [
  [/run `kp library set .*?ocr=true && kp backfill.*?`(?=$|[;,. ])/g, "turn on OCR under Settings, and press Backfill"],
  [/run `kp library set .*?visual=true && kp backfill.*?`(?=$|[;,. ])/g, "turn on Visual search under Settings, and press Backfill"],
  [/set visual=true on the library/g, "turn on Visual search under Settings"],
  [/ for `kp up` or `kp backfill.*?`(?=$|[;,. ])/g, ""],
  [/`kp up` or `kp backfill.*?`(?=$|[;,. ])/g, "the next run"],
  [/run `kp backfill`/g, "press Backfill"],
  [/until `kp backfill.*?` has ended/g, "until you press Backfill and it has ended"],
  [/`kp retry`/g, "Retry"],
  [/`kp restore`/g, "Restore"],
  [/`kp update`/g, "“Tags and readers”"],
  [/`kp documents`/g, "the library's page"],
];
export const FIELDS = { chunk_size: "Chunk size", chunk_overlap: "Overlap", min_relevance: "Least relevance" };

export const forThisPage = (text) => ON_THIS_PAGE.reduce((worded, [command, words]) => worded.replace(command, words), text);

/** Replace the keys in a validation error with the labels of the form's fields. */
export const withLabels = (text) => text.replace(new RegExp(`\\b(${Object.keys(FIELDS).join("|")})\\b`, "g"), (key) => FIELDS[key]);
