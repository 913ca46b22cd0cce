"""What the services share: market data, contracts, settings and the service runtime."""
