# A mistake: the balancer would rewrite the VIP before the firewall sees it.
name: web
module: lb
priority: 400
spec:
  method: round-robin
  mode: nat
  services:
  - id: http
    vip: 10.0.9.9
    protocol: tcp
    port: 80
    backends: [10.0.1.1, 10.0.1.2]
