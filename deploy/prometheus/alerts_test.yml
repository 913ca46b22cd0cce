# Each alert is silent while all is well, and fires after its fault begins at minute 11.
rule_files: [alerts.yml]
tests:
- interval: 1m
  input_series:
  - {series: 'up{job="remem"}', values: 1x10 0x50}
  alert_rule_test:
  - {eval_time: 9m, alertname: ServiceDown}
  - eval_time: 40m
    alertname: ServiceDown
    exp_alerts:
    - exp_labels: {severity: critical, job: remem}
      exp_annotations: {summary: A service does not answer. See its log.}
- interval: 1m
  input_series:
  - {series: remem_feed_last_bar_age_seconds, values: 30x10 90+60x50}
  - {series: remem_feed_interval_seconds, values: 60x60}
  alert_rule_test:
  - {eval_time: 9m, alertname: FeedStale}
  - eval_time: 40m
    alertname: FeedStale
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations: {summary: No new candles. Run remem doctor.}
- interval: 1m
  input_series:
  - {series: 'remem_lag_seconds{service="memory"}', values: 0.01x10 25x50}
  alert_rule_test:
  - {eval_time: 9m, alertname: ServiceLagging}
  - eval_time: 40m
    alertname: ServiceLagging
    exp_alerts:
    - exp_labels: {severity: warning, service: memory}
      exp_annotations: {summary: A service commits bars more than 10 s after they are published.}
- interval: 1m
  input_series:
  - {series: remem_feed_bars_total, values: 0+5x60}
  - {series: 'remem_decisions_total{action="HOLD"}', values: 0+5x10 50x50}
  alert_rule_test:
  - {eval_time: 9m, alertname: DecisionsMissed}
  - eval_time: 40m
    alertname: DecisionsMissed
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations: {summary: Bars are published but not decided. See the executor's log.}
- interval: 1m
  input_series:
  - {series: remem_late_decisions_total, values: 0x10 0+5x50}
  alert_rule_test:
  - {eval_time: 9m, alertname: DecisionsLate}
  - eval_time: 40m
    alertname: DecisionsLate
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations: {summary: Bars keep arriving too late to trade on.}
- interval: 1m
  input_series:
  - {series: 'remem_set_aside_total{service="executor"}', values: 0x10 1x50}
  alert_rule_test:
  - {eval_time: 9m, alertname: MessageSetAside}
  - eval_time: 40m
    alertname: MessageSetAside
    exp_alerts:
    - exp_labels: {severity: warning, service: executor}
      exp_annotations: {summary: A message could not be handled and was set aside. See the service's log.}
- interval: 1m
  input_series:
  - {series: 'remem_llm_requests_total{outcome="failed"}', values: 0x10 0+1x50}
  - {series: 'remem_llm_requests_total{outcome="ok"}', values: 3x60}
  alert_rule_test:
  - {eval_time: 9m, alertname: LlmFailing}
  - eval_time: 40m
    alertname: LlmFailing
    exp_alerts:
    - exp_labels: {severity: warning}
      exp_annotations: {summary: 'Most requests to the language model fail, so rules speak. Run remem doctor.'}
- interval: 1m
  input_series:
  - {series: 'remem_llm_spent_today{unit="calls"}', values: 5x10 19x50}
  - {series: 'remem_llm_daily_limit{unit="calls"}', values: 20x60}
  alert_rule_test:
  - {eval_time: 9m, alertname: LlmBudgetSpent}
  - eval_time: 40m
    alertname: LlmBudgetSpent
    exp_alerts:
    - exp_labels: {severity: info, unit: calls}
      exp_annotations: {summary: Nine tenths of today's language model budget are spent.}
- interval: 1m
  input_series:
  - {series: remem_halted, values: 0x10 1x50}
  alert_rule_test:
  - {eval_time: 9m, alertname: TradingHalted}
  - eval_time: 40m
    alertname: TradingHalted
    exp_alerts:
    - exp_labels: {severity: critical}
      exp_annotations: {summary: The drawdown limit has halted trading. Run remem clear-halt to go on.}
- interval: 1m
  input_series:
  - {series: 'remem_symbol_undecided{symbol="BTCUSDT"}', values: 0x10 1x50}
  - {series: 'remem_portfolio_failing{portfolio="main"}', values: 0x10 1x50}
  alert_rule_test:
  - {eval_time: 9m, alertname: SymbolUndecided}
  - {eval_time: 12m, alertname: StrategyFailing}
  - eval_time: 11m
    alertname: SymbolUndecided
    exp_alerts:
    - exp_labels: {severity: critical, symbol: BTCUSDT}
      exp_annotations: {summary: A symbol has no timely decision. remem status says why.}
  - eval_time: 40m
    alertname: StrategyFailing
    exp_alerts:
    - exp_labels: {severity: warning, portfolio: main}
      exp_annotations: {summary: 'A portfolio''s strategy gives no usable answer, so it only holds. remem status says why.'}
- interval: 1m
  input_series:
  - {series: 'remem_portfolio_liquidation_distance{portfolio="main"}', values: 0.3x10 0.04x4 1x45}
  - {series: 'remem_portfolio_liquidations{portfolio="main"}', values: 0x15 1x44}
  alert_rule_test:
  - {eval_time: 9m, alertname: LiquidationNear}
  - {eval_time: 15m, alertname: Liquidated}
  - {eval_time: 40m, alertname: Liquidated}
  - eval_time: 11m
    alertname: LiquidationNear
    exp_alerts:
    - exp_labels: {severity: warning, portfolio: main}
      exp_annotations: {summary: A move of under 5% against a portfolio's positions would liquidate it.}
  - eval_time: 17m
    alertname: Liquidated
    exp_alerts:
    - exp_labels: {severity: critical, portfolio: main}
      exp_annotations: {summary: A portfolio was liquidated. Its events say at which prices.}
