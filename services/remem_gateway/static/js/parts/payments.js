// Cash that came or went without a fill: funding, and what the insurance fund covered.
import { small, table } from "../dom.js";
import { gain, number, signedPercent, time } from "../format.js";

const isFunding = (payment) => payment.kind === "funding";
const position = ({ quantity, mark }) => `on a ${quantity < 0 ? "short" : "long"} of ${number(Math.abs(quantity * mark))}`;

export const paymentsTable = (payments, empty = "No funding has been due yet.") => table(payments, [
  ["Time", (each) => time(each.time)],
  ["For", (each) => (isFunding(each) ? [each.symbol, small(position(each))] : ["Insurance fund", small("covered a deficit")]), "left"],
  ["Rate", (each) => isFunding(each) && signedPercent(each.rate, 4)],
  ["Received", (each) => gain(each.amount)],
], { empty });
