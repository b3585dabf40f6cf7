# The balancer and the firewall change places. Each switch alone is still sound,
# but the firewall would never see 10.0.9.9 again, so the change is rejected.
name: web
module: flows
priority: 200
switches: [edge]
rules:
- {id: vip, priority: 1, match: ip4.dst == 10.0.9.9 && tcp.dst == 80, actions: "ct_lb(10.0.1.1, 10.0.1.2);"}
- {id: replies, match: ip4.src == 10.0.1.0/24, actions: ct_lb;}
---
name: fw
module: firewall
priority: 300
switches: [core]
spec:
  default: allow
  rules:
  - {id: block-guest, action: deny, from: 10.0.0.66, to: 10.0.9.9}
