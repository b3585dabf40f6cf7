# SSH is shut until a host sends a datagram to UDP port 7000.
name: ssh
module: knock
priority: 200
spec:
  guard: 22
  knock: 7000
