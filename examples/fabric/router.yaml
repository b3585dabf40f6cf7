# One router on all three switches. Its ports may be on any of them.
name: edge
module: router
priority: 100
spec:
  type: distributed-ha
  interfaces:
  - name: front
    address: [10.0.1.1/24, "fd00:1::1/64"]
    ports: [web]
    advertise: true
  - name: back
    address: [10.0.2.1/24, "fd00:2::1/64"]
    ports: [app, db]
  gateway:
    uplink: public
    address: [203.0.113.2/24, "2001:db8::2/64"]
  routes:
  - {to: default, via: 203.0.113.1}
  - {to: default, via: "2001:db8::1"}
  floating_ips:
  - {address: 203.0.113.10, to: 10.0.1.10, port: web}
  - address: 203.0.113.20
    forwardings:
    - {protocol: tcp, ports: 9000-9009, to: 10.0.2.20, to_ports: 8000-8009}
