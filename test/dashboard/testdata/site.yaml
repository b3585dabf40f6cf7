# A small site: two firewalls, a balancer, and routes to two servers.
name: fw
module: firewall
priority: 300
spec:
  default: deny
  sets:
    admins: [10.0.0.10-10.0.0.19]
  rules:
  - {id: block-guests, action: deny, from: 10.0.0.64/26, to: 10.0.9.9}
  - {id: no-telnet, action: deny, protocol: tcp, ports: 23}
  - {id: web, action: allow, to: 10.0.9.9, protocol: tcp, ports: [80, 443]}
  - {id: ssh, action: allow, from: $admins, protocol: tcp, ports: 22}
  - {id: old-console, action: allow, from: $admins, to: 10.0.1.1, protocol: tcp, ports: 23}
  - {id: dns, action: allow, to: 10.0.1.0/24, protocol: udp, ports: 53}
  - {id: ping, action: allow, protocol: icmp}
---
name: audit
module: flows
priority: 250
rules:
- {id: no-telnet, match: ip4 && tcp.dst == 23 && !ct.rpl && !ct.rel && !ct.inv && ip4.src == 10.0.0.128/25, actions: drop;, override: true}
---
name: web
module: lb
priority: 200
spec:
  services:
  - {id: http, vip: 10.0.9.9, protocol: tcp, port: 80, backends: [10.0.1.1, 10.0.1.2]}
---
name: routes
module: flows
priority: 100
after: [web]
rules:
- {id: server1, match: ip4.dst == 10.0.1.1, actions: outport = "s1"; output;}
- {id: server2, match: ip4.dst == 10.0.1.2, actions: outport = "s2"; output;}
- {id: clients, match: ip4.dst == 10.0.0.0/24, actions: outport = "uplink"; output;}
