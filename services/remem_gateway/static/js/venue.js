// Whether the bot trades perpetuals. It is known before any page is built.

export const FUTURES = "binance-futures";
export let onFutures = false;

export function followVenue({ venue }) {
  onFutures = venue === FUTURES;
}

/** Only a margin account can lose everything. Takes a portfolio or a standing. */
export const isWipedOut = ({ margin, equity }) => Boolean(margin) && Number(equity) === 0;
