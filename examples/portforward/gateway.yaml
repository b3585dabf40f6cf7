# Clients on h1 reach two servers behind one address, 10.0.9.9.
name: forwardings
module: portforward
priority: 200
spec:
  address: 10.0.9.9
  forwardings:
  - {ports: 2222, to: 10.0.1.1, to_ports: 22}
  - {ports: 9000-9009, to: 10.0.1.1, to_ports: 8000-8009}   # each keeps its offset
  - {ports: 8080-8083, to: 10.0.1.2, to_ports: 80}          # all go to one
  - {protocol: udp, ports: 10000-20000, to: 10.0.1.2}       # each keeps its number
---
name: routes
module: router
priority: 100
spec:
  interfaces:
  - {name: outside, address: 10.0.0.254/24, mac: "02:00:00:00:00:fe", ports: h1}
  - {name: inside, address: 10.0.1.254/24, mac: "02:00:00:00:01:fe", ports: [rs1, rs2]}
  neighbors:   # optional: the router asks for those that are not listed
  - {address: 10.0.0.1, mac: "02:00:00:00:00:01", port: h1}
  - {address: 10.0.1.1, mac: "02:00:00:00:01:01", port: rs1}
  - {address: 10.0.1.2, mac: "02:00:00:00:01:02", port: rs2}
