// How numbers, times and names are written.
import { h } from "./dom.js";

export const number = (value, digits = 0) =>
  Number(value).toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });

export const signed = (value, digits = 2) => {
  const size = number(Math.abs(value), digits);
  return `${/[1-9]/.test(size) ? (value > 0 ? "+" : "−") : ""}${size}`;
};

export const percent = (value, digits = 1) => `${number(value * 100, digits)}%`;
export const tone = (value) => (value > 0 ? "up" : value < 0 ? "down" : "soft");
export const change = (value) => h("span", { class: tone(value) }, `${signed(value * 100)}%`);
export const gain = (value) => h("span", { class: tone(value) }, signed(value));

/** A price, never with an exponent and never rounded to zero. */
export const price = (value) => Number(value).toLocaleString("en-US", { maximumSignificantDigits: 8 });

export const time = (value) => new Date(value).toISOString().slice(0, 16).replace("T", " ");
export const words = (code) => code.replaceAll("_", " ");
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
