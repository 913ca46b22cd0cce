apiVersion: 1
providers:
  - name: ReMem Trader
    type: file
    options:
      path: /etc/remem/dashboards
