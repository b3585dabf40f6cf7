# The VIP's connections go to RS1 and RS2 in turn.
name: web
module: lb
priority: 200
spec:
  method: round-robin
  mode: nat
  services:
  - id: http
    vip: 10.0.9.9
    protocol: tcp
    port: 80
    backends: [10.0.1.1, 10.0.1.2]
