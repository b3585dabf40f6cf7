# The gateway of both subnets.
name: dr
module: router
priority: 100
spec:
  interfaces:
  - name: clients
    address: 10.0.0.254/24
    ports: [h1, h2]
  - name: servers
    address: 10.0.1.254/24
    ports: [rs1, rs2]
