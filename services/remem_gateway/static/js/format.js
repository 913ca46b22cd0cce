// How numbers, times and names are written.
import { h } from "./dom.js";

const formats = [];

export function number(value, digits = 0) {
  formats[digits] ??= new Intl.NumberFormat("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
  return formats[digits].format(value);
}

export function signed(value, digits = 2) {
  const size = number(Math.abs(value), digits);
  return `${/[1-9]/.test(size) ? (value > 0 ? "+" : "−") : ""}${size}`;
}

/** A number that is mostly positive, and has a sign only where it is not. */
export const amount = (value, digits = 2) => signed(value, digits).replace("+", "");

export const percent = (value, digits = 1) => `${amount(value * 100, digits)}%`;
export const leverage = (value) => `${number(value, 2).replace(/\.00$/, "")}×`;
export const signedPercent = (value, digits = 2) => `${signed(value * 100, digits)}%`;
export const tone = (value) => (value > 0 ? "up" : value < 0 ? "down" : "soft");
export const change = (value) => h("span", { class: tone(value) }, signedPercent(value));
export const gain = (value) => h("span", { class: tone(value) }, signed(value));
export const dollars = (value) => `$${number(value, value > 0 && value < 0.1 ? 4 : 2)}`;

/** A price or a quantity, never with an exponent and never rounded to zero. */
export const price = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 8 }).format;

export const time = (value) => new Date(value).toISOString().slice(0, 16).replace("T", " ");
export const isoTime = (value) => new Date(value).toISOString().replace(".000", "");
export const words = (code) => code.replaceAll("_", " ");
export const capital = (sentence) => sentence.charAt(0).toUpperCase() + sentence.slice(1);
export const count = (value, noun, plural = `${noun}s`) => `${number(value)} ${value === 1 ? noun : plural}`;

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

export function duration(ms) {
  const [size, unit] = ms >= 2 * DAY ? [DAY, "day"] : ms >= 2 * HOUR ? [HOUR, "hour"] : [MINUTE, "minute"];
  return count(Math.round(ms / size), unit);
}
