// Says that a list is narrowed to a period, as it is when a mark on a chart leads there.
import { h } from "../dom.js";
import { time } from "../format.js";
import { withQuery } from "../navigation.js";

export const periodNote = ({ start, end }) => start && end
  && [`From ${time(start)} to ${time(end)}. `, h("a", { href: withQuery({ start: "", end: "" }) }, "Show all times")];
