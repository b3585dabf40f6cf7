# Steps: apply this; send UDP from one socket to the VIP and to the forward; replace the backend s1 by s2 in both documents; go on sending.
# Expected: the streams move to s2, as they do for a router's floating IP and its forwardings.
# After: https://github.com/antrea-io/antrea/pull/5112
name: balancer
module: lb
priority: 200
spec:
  services:
  - {vip: 10.0.9.9, protocol: udp, port: 53, backends: 10.0.1.1}
---
name: forward
module: portforward
priority: 220
spec:
  address: 10.0.9.8
  forwardings:
  - {protocol: udp, ports: 53, to: 10.0.1.1}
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
