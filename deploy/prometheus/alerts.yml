groups:
- name: remem
  rules:
  - alert: ServiceDown
    expr: up{job="remem"} == 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: A service does not answer. See its log.
  - alert: FeedStale
    expr: remem_feed_last_bar_age_seconds > remem_feed_interval_seconds + 120
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: No new candles. Run remem doctor.
  - alert: ServiceLagging
    expr: remem_lag_seconds > 10
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A service commits bars more than 10 s after they are published.
  - alert: DecisionsMissed
    expr: sum(increase(remem_feed_bars_total[10m])) > 1.25 * (sum(increase(remem_decisions_total[10m])) or vector(0))
    for: 10m
    labels:
      severity: critical
    annotations:
      summary: Bars are published but not decided. See the executor's log.
  - alert: DecisionsLate
    expr: sum(increase(remem_late_decisions_total[5m])) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: Bars keep arriving too late to trade on.
  - alert: MessageSetAside
    expr: increase(remem_set_aside_total[1h]) > 0
    labels:
      severity: warning
    annotations:
      summary: A message could not be handled and was set aside. See the service's log.
  - alert: LlmFailing
    expr: sum(increase(remem_llm_requests_total{outcome="failed"}[1h])) > 2 + sum(increase(remem_llm_requests_total{outcome="ok"}[1h]))
    labels:
      severity: warning
    annotations:
      summary: Most requests to the language model fail, so rules speak. Run remem doctor.
  - alert: LlmBudgetSpent
    expr: remem_llm_spent_today >= 0.9 * (remem_llm_daily_limit > 0)
    labels:
      severity: info
    annotations:
      summary: Nine tenths of today's language model budget are spent.
  - alert: TradingHalted
    expr: remem_halted == 1
    labels:
      severity: critical
    annotations:
      summary: The drawdown limit has halted trading. Run remem clear-halt to go on.
  - alert: SymbolUndecided
    expr: remem_symbol_undecided == 1
    labels:
      severity: critical
    annotations:
      summary: A symbol has no timely decision. remem status says why.
  - alert: StrategyFailing
    expr: remem_portfolio_failing == 1
    for: 2m
    labels:
      severity: warning
    annotations:
      summary: A portfolio's strategy gives no usable answer, so it only holds. remem status says why.
  - alert: LiquidationNear
    expr: remem_portfolio_liquidation_distance < 0.05
    labels:
      severity: warning
    annotations:
      summary: A move of under 5% against a portfolio's positions would liquidate it.
  - alert: Liquidated
    expr: delta(remem_portfolio_liquidations[15m]) > 0
    labels:
      severity: critical
    annotations:
      summary: A portfolio was liquidated. Its events say at which prices.
