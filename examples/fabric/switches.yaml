# Three switches, each known by its other-config:dp-desc. All reach the outside,
# and two may be gateways.
name: gw-1
module: switch
spec:
  tunnel: {port: tun0, address: 198.18.0.1}
  uplinks: {public: ext0}
  gateway: true
---
name: gw-2
module: switch
spec:
  tunnel: {port: tun0, address: 198.18.0.2}
  uplinks: {public: ext0}
  gateway: true
---
name: compute
module: switch
spec:
  tunnel: {port: tun0, address: 198.18.0.3}
  uplinks: {public: ext0}
