// Amounts, times and codes as people read and type them.

// From ISO 4217, which the browser's own tables depart from. Every other currency has two decimals.
const NO_DECIMALS = "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF";
const THREE_DECIMALS = "BHD IQD JOD KWD LYD OMR TND";
const FOUR_DECIMALS = "CLF UYW";

function decimals(currency) {
  const code = currency.toUpperCase();
  if (NO_DECIMALS.includes(code)) return 0;
  return THREE_DECIMALS.includes(code) ? 3 : FOUR_DECIMALS.includes(code) ? 4 : 2;
}

/** Exact: no amount passes through a fraction. */
export function toMajor(minor, currency) {
  const places = decimals(currency);
  const digits = String(minor).padStart(places + 1, "0");
  return places > 0 ? `${digits.slice(0, -places)}.${digits.slice(-places)}` : digits;
}

/** A comma is refused: it marks thousands for some people and decimals for others. */
export function toMinor(typed, currency) {
  const places = decimals(currency);
  const [, whole, fraction = ""] = /^(\d+)(?:\.(\d*))?$/.exec(typed.trim()) ?? [];
  if (whole === undefined || fraction.length > places) {
    const example = toMajor(123456, currency);
    throw new Error(`“${typed}” is not an amount in ${currency}. Write it like ${example}.`);
  }
  return Number(whole + fraction.padEnd(places, "0"));
}

export function money(minor, currency) {
  if (minor == null) return "no amount";
  const places = decimals(currency);
  const style = { style: "currency", currency, minimumFractionDigits: places };
  return new Intl.NumberFormat(undefined, style).format(toMajor(minor, currency));
}

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const moment = (time) => MOMENT.format(new Date(time));

export const gap = (ms) => (ms < 1000 ? `${ms} ms` : `${(ms / 1000).toFixed(1)} s`);

/** `pending_approval` reads as `Pending approval`. */
export function words(code) {
  const spaced = code.replace(/[_.]/g, " ");
  return spaced[0].toUpperCase() + spaced.slice(1).toLowerCase();
}

export const count = (n, noun) => `${n.toLocaleString()} ${noun}${n === 1 ? "" : "s"}`;
