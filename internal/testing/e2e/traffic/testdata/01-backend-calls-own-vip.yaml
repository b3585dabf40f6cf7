# Steps: apply this; the only backend, s1, connects to its own VIP and to its own forwarded port.
# Expected: both connect, as they do by a router's floating IP.
# After: https://github.com/ovn-kubernetes/ovn-kubernetes/issues/817
name: balancer
module: lb
priority: 200
spec:
  services:
  - {vip: 10.0.9.9, port: 80, backends: 10.0.1.1}
---
name: forward
module: portforward
priority: 220
spec:
  address: 10.0.9.8
  forwardings:
  - {ports: 8080, to: 10.0.1.1, to_ports: 80}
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
