// Read a file as Notepad or Excel saved it, on an English or a Chinese system.

const MARKS = { "255,254": "utf-16le", "254,255": "utf-16be" };
// The first bytes of .xlsx and .xls.
const WORKBOOKS = ["80,75,3,4", "208,207,17,224"];
// Western text has most of its high bytes alone. In GBK, only a rare character has a low second byte.
const MOST_LONE_IN_GBK = 0.2;

function isWestern(bytes) {
  const isHigh = (at) => bytes[at] > 127;
  const lone = bytes.filter((_, at) => isHigh(at) && !isHigh(at - 1) && !isHigh(at + 1));
  return lone.length > MOST_LONE_IN_GBK * bytes.filter((_, at) => isHigh(at)).length;
}

export async function textOf(file) {
  const bytes = new Uint8Array(await file.arrayBuffer());
  if (WORKBOOKS.includes(bytes.slice(0, 4).join()))
    throw new Error(`${file.name} is a workbook. Save it as CSV.`);
  const marked = MARKS[bytes.slice(0, 2).join()];
  // GBK would accept most Western text, and swallow the letter after each accent.
  for (const encoding of marked ? [marked] : ["utf-8", isWestern(bytes) ? "windows-1252" : "gb18030"]) {
    try {
      return new TextDecoder(encoding, { fatal: true }).decode(bytes);
    } catch {
      continue;
    }
  }
  return new TextDecoder(marked ?? "windows-1252").decode(bytes);
}
