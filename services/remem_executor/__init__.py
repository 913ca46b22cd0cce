"""The policy, cost gate, risk limits, paper broker and ledger."""
