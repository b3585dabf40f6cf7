# Steps: apply this, whose VIP lies in the gateway's subnet; connect from outside. Follow lb.md, and add `virtual_ips` to that interface.
# Expected: the VIP can be made to answer ARP, as on an inside interface.
# After: https://github.com/ovn-org/ovn/issues/190
name: balancer
module: lb
priority: 200
spec:
  services:
  - {vip: 192.0.2.9, port: 80, backends: 10.0.1.1}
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
