"""What every service is built from: store, bus, calls, supervision and logs."""
