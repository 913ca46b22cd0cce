// The candles of the place that an address names: the newest, those `before` a time, those around the moment `at`, or a zoom.
import { get } from "../api.js";
import { DAY, HOUR, MINUTE, isoTime } from "../format.js";

const MOST_CANDLES = 1000;

export const lengthOf = (interval) => parseInt(interval) * { s: 1000, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY }[interval.at(-1)];

/** `period` is the time of those in view. It has no end while the newest candle is among them. */
export async function candlesAt(query, symbol, interval) {
  const [start, end, before, at] = ["start", "end", "before", "at"].map((name) => Date.parse(query[name]));
  const [widthMs, zoom] = [lengthOf(interval), start < end ? [start, end] : null];
  const onAPage = innerWidth < 700 ? 60 : 160;
  const wanted = zoom ? around(zoom, widthMs, onAPage) : { until: before || at + (onAPage / 2) * widthMs, limit: onAPage };
  const [page, newest] = await Promise.all([
    get("candles", { symbol, interval, limit: wanted.limit, end: wanted.until ? isoTime(wanted.until) : null }),
    wanted.until && get("candles", { symbol, interval, limit: 1 }),
  ]);
  const candles = page.items.toReversed();
  const inView = zoom ? candles.filter((candle) => opening(candle) >= start && opening(candle) <= end) : candles;
  const [first, last] = [inView[0], inView.at(-1)];
  const isPresent = last?.open_time === (newest || page).items[0]?.open_time;
  return {
    candles, inView, widthMs, zoom, at, isPresent,
    period: first && { start: first.open_time, end: isPresent ? null : isoTime(opening(last) + widthMs) },
    hasOlder: Boolean(first && (page.next_cursor || first !== candles[0])),
    isCut: Boolean(zoom && first && page.next_cursor && opening(candles[0]) > start + widthMs),
  };
}

const opening = (candle) => Date.parse(candle.open_time);

/** A zoom has candles on either side too, to pan or zoom out to. */
function around([start, end], widthMs, onAPage) {
  const within = Math.ceil((end - start) / widthMs) + 1;
  const beside = Math.max(0, Math.min(Math.max(within, onAPage / 2), Math.floor((MOST_CANDLES - within) / 2)));
  return { until: end + (beside + 1) * widthMs, limit: Math.min(within + 2 * beside + 1, MOST_CANDLES) };
}
