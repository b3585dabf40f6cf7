# Drops all traffic from and to the addresses in a file that another program keeps.
name: bans
module: banlist
priority: 900
spec:
  file: /var/lib/bans/list.txt
  every: 10s
expect:
- {id: office, from: 192.0.2.0/24, to: 10.0.0.22, protocol: tcp, ports: 22, reaches: 10.0.0.22}
