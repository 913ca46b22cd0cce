"""Market data and news: exchange clients, file readers and the candle store."""
