# The servers' subnet is renumbered, but the balancer still names the old addresses.
name: dr
module: router
priority: 100
spec:
  interfaces:
  - name: clients
    address: 10.0.0.254/24
    ports: [h1, h2]
  - name: servers
    address: 10.0.2.254/24
    ports: [rs1, rs2]
