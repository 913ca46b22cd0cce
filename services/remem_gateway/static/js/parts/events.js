// A portfolio's events.
import { pill, table } from "../dom.js";
import { time } from "../format.js";

/** For each kind: its name, and its tone. */
export const EVENT_KINDS = {
  control: ["Command", "accent"],
  halt: ["Halt", "down"],
  liquidation: ["Liquidation", "down"],
  reducing: ["Daily loss limit", "warn"],
  gap: ["Missed bars", "warn"],
  strategy: ["Strategy"],
  checkpoint: ["Checkpoint"],
  day: ["Daily summary"],
};

/** There is a summary for every day, and they would bury the rest. */
export const BUT_SUMMARIES = Object.keys(EVENT_KINDS).filter((kind) => kind !== "day");

export const eventsTable = (events, empty) => table(events, [
  ["Time", (event) => time(event.time)],
  ["What happened", (event) => [pill(...EVENT_KINDS[event.kind]), " ", event.text], "prose"],
], { empty, stacked: true });
