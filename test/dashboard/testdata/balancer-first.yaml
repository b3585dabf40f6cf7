# A dependency: the firewall would never see the virtual address.
name: web
module: lb
priority: 400
spec:
  services:
  - {id: http, vip: 10.0.9.9, protocol: tcp, port: 80, backends: [10.0.1.1, 10.0.1.2]}
