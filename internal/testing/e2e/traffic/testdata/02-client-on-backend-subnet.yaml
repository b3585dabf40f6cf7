# Steps: apply this; s2, on the backend's subnet and the same switch, connects to the VIP and to the forwarded port.
# Expected: both connect: the replies do cross this switch.
# After: https://github.com/canonical/lxd/issues/14166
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
  gateway: {uplink: wan, address: 192.0.2.2/24}
  routes: {to: default, via: 192.0.2.1}
---
{name: switch, module: l2, priority: 10}
