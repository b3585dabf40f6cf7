# Steps: apply this, which only forbids the servers to open connections; a client connects to a server over IPv4 and IPv6.
# Expected: both work, since replies pass.
# After: https://github.com/cloudnativelabs/kube-router/issues/1895
name: fw
module: firewall
priority: 300
spec:
  default: allow
  rules: {action: deny, from: [10.0.1.0/24, "fd01::/64"]}
---
name: routes
module: router
priority: 100
spec:
  interfaces:
  - {name: clients, address: [10.0.0.254/24, "fd00::fe/64"], ports: c1}
  - {name: servers, address: [10.0.1.254/24, "fd01::fe/64"], ports: [s1, s2]}
---
{name: switch, module: l2, priority: 10}
