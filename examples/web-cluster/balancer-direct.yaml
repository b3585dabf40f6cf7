# The servers hold the VIP themselves, so nothing is translated either way.
name: web
module: lb
priority: 200
spec:
  method: round-robin
  mode: direct
  services:
  - id: http
    vip: 10.0.9.9
    protocol: tcp
    port: 80
    backends: [10.0.1.1, 10.0.1.2]
