# client -- [ edge ] ==link== [ core ] -- server1, server2
#
# The firewall on edge sees the virtual address, which the balancer on core replaces.
name: edge
module: switch
spec:
  links:
    to-core: {switch: core, port: to-edge}
---
name: fw
module: firewall
priority: 300
switches: [edge]
spec:
  default: allow
  rules:
  - {id: block-guest, action: deny, from: 10.0.0.66, to: 10.0.9.9}
---
name: edge-ports
module: flows
priority: 100
switches: [edge]
after: ["*"]
rules:
- {id: in, match: inport == "client", actions: outport = "to-core"; output;}
- {id: out, match: inport == "to-core", actions: outport = "client"; output;}
---
name: web
module: flows
priority: 200
switches: [core]
rules:
- {id: vip, priority: 1, match: ip4.dst == 10.0.9.9 && tcp.dst == 80, actions: "ct_lb(10.0.1.1, 10.0.1.2);"}
- {id: replies, match: ip4.src == 10.0.1.0/24, actions: ct_lb;}
---
name: core-ports
module: flows
priority: 100
switches: [core]
after: [web]
rules:
- {id: server1, match: ip4.dst == 10.0.1.1, actions: outport = "server1"; output;}
- {id: server2, match: ip4.dst == 10.0.1.2, actions: outport = "server2"; output;}
- {id: clients, match: ip4.dst == 10.0.0.0/24, actions: outport = "to-edge"; output;}
