# An intersection: the routes forward some of these packets first.
name: scrubber
module: flows
priority: 50
switches: [edge]
after: [web]
rules:
- {id: dns, match: ip4.dst == 10.0.1.0/24 && udp.dst == 53, actions: outport = "uplink"; output;}
