# H1 may not use the web service. Everything else passes.
name: fw
module: firewall
priority: 300
spec:
  default: allow
  rules:
  - id: block-h1
    action: deny
    from: 10.0.0.1
    to: 10.0.9.9
