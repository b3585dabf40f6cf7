# Steps: apply this (default deny, FTP and TFTP allowed); fetch by passive FTP and by TFTP.
# Expected: the second connection passes as related, and only where a rule names the helper.
# After: https://github.com/rcbops/rpc-openstack/issues/475
name: fw
module: firewall
priority: 300
spec:
  default: deny
  rules:
  - {action: allow, protocol: tcp, ports: 21, helper: ftp}
  - {action: allow, protocol: udp, ports: 69, helper: tftp}
---
name: routes
module: router
priority: 100
spec:
  interfaces:
  - {name: clients, address: [10.0.0.254/24, "fd00::fe/64"], ports: c1}
  - {name: servers, address: [10.0.1.254/24, "fd01::fe/64"], ports: [s1, s2]}
---
{name: switch, module: l2, priority: 10}
