# Each switch takes the other for the way to 192.0.2.0/24. This is rejected too.
name: edge-detour
module: flows
priority: 150
switches: [edge]
rules:
- {match: ip4.dst == 192.0.2.0/24, actions: flags.loopback = 1; outport = "to-core"; output;, override: true}
---
name: core-detour
module: flows
priority: 150
switches: [core]
rules:
- {match: ip4.dst == 192.0.2.0/24, actions: flags.loopback = 1; outport = "to-edge"; output;}
