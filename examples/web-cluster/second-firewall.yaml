# Another team bans H1 too, unaware of the first firewall.
name: audit
module: firewall
priority: 250
spec:
  default: allow
  rules:
  - id: block-h1
    action: deny
    from: 10.0.0.1
    to: 10.0.9.9
