# Shadowing: two rules with one match.
name: canary
module: flows
priority: 90
switches: [core]
after: [web]
rules:
- {id: blue, match: ip4.dst == 10.0.2.7 && icmp4, actions: outport = "s1"; output;}
- {id: green, match: ip4.dst == 10.0.2.7 && icmp4, actions: outport = "s2"; output;}
