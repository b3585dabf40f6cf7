# Two tiers on one switch. Anyone reaches the web server, only the web server
# reaches the database, and the office reaches both by SSH and ping.
name: tiers
module: secgroup
priority: 200
spec:
  address_groups:
    office: [10.0.0.2, 192.0.2.0/24]
  groups:
    web:
      ingress:
      - {protocol: tcp, ports: [80, 443]}
    database:
      ingress:
      - {protocol: tcp, ports: 5432, remote_group: web}
      egress: []   # it only answers
    managed:
      ingress:
      - {protocol: tcp, ports: 22, remote_address_group: office}
      - {protocol: icmp, remote_address_group: office}
      egress: []
  ports:
  - {name: rs1, mac: "02:00:00:00:01:01", addresses: 10.0.1.1, groups: [web, managed]}
  - {name: rs2, mac: "02:00:00:00:01:02", addresses: 10.0.1.2, groups: [database, managed]}
---
name: switch
module: l2
priority: 10
