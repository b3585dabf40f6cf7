# Two switches and a router, on one Open vSwitch bridge.
#
#   alice 10.0.1.11 -+                                  +- web1 10.0.2.11
#                    +- office --- gateway --- servers -+
#   bob   10.0.1.12 -+                |                 +- web2 10.0.2.12
#                              uplink 203.0.113.1
#
# Every host gets its address by DHCP. The office goes out as 203.0.113.1, and
# 203.0.113.80:80 is balanced over the servers, which take nothing but that and
# pings from the office.
name: campus
module: logical
priority: 100
spec:
  address_sets:
    office: [10.0.1.0/24]
    servers: [10.0.2.11, 10.0.2.12]
    gateway: [10.0.1.1, 10.0.2.1, 203.0.113.1]
  port_groups:
    web: [web1, web2]

  datapaths:
  - name: office
    ports:
    - {name: alice, bind: p-alice}
    - {name: bob, bind: p-bob}
    - {name: office-gateway, peer: gateway-office}
    multicast_groups:
    - {name: everyone, ports: [alice, bob, office-gateway]}
    flows:
    - table: 0
      stage: port_security
      match: >-
        (inport == "alice" && eth.src == 02:00:00:00:01:11) ||
        (inport == "bob" && eth.src == 02:00:00:00:01:12) ||
        inport == "office-gateway"
      actions: next;

    - table: 1
      stage: dhcp_options
      priority: 100
      match: inport == "alice" && ip4 && udp.dst == 67
      actions: >-
        reg0[0] = put_dhcp_opts(offerip = 10.0.1.11, netmask = 255.255.255.0,
        router = 10.0.1.1, server_id = 10.0.1.1, lease_time = 3600); next;
    - table: 1
      priority: 100
      match: inport == "bob" && ip4 && udp.dst == 67
      actions: >-
        reg0[0] = put_dhcp_opts(offerip = 10.0.1.12, netmask = 255.255.255.0,
        router = 10.0.1.1, server_id = 10.0.1.1, lease_time = 3600); next;
    - {table: 1, match: 1, actions: next;}

    - table: 2
      stage: dhcp_reply
      priority: 100
      match: reg0[0]
      actions: >-
        eth.dst = eth.src; eth.src = 02:00:00:00:01:01; ip4.src = 10.0.1.1; udp.src = 67; udp.dst = 68;
        outport = inport; flags.loopback = 1; output;
    - {table: 2, match: 1, actions: next;}

    - {table: 3, stage: lookup, match: eth.mcast, actions: outport = "everyone"; output;}
    - {table: 3, match: eth.dst == 02:00:00:00:01:11, actions: outport = "alice"; output;}
    - {table: 3, match: eth.dst == 02:00:00:00:01:12, actions: outport = "bob"; output;}
    - {table: 3, match: eth.dst == 02:00:00:00:01:01, actions: outport = "office-gateway"; output;}

    - {pipeline: egress, table: 0, stage: delivery, match: 1, actions: output;}

  - name: servers
    ports:
    - {name: web1, bind: p-web1}
    - {name: web2, bind: p-web2}
    - {name: servers-gateway, peer: gateway-servers}
    multicast_groups:
    - {name: everyone, ports: [web1, web2, servers-gateway]}
    flows:
    - table: 0
      stage: dhcp_options
      priority: 100
      match: inport == "web1" && ip4 && udp.dst == 67
      actions: >-
        reg0[0] = put_dhcp_opts(offerip = 10.0.2.11, netmask = 255.255.255.0,
        router = 10.0.2.1, server_id = 10.0.2.1, lease_time = 3600); next;
    - table: 0
      priority: 100
      match: inport == "web2" && ip4 && udp.dst == 67
      actions: >-
        reg0[0] = put_dhcp_opts(offerip = 10.0.2.12, netmask = 255.255.255.0,
        router = 10.0.2.1, server_id = 10.0.2.1, lease_time = 3600); next;
    - {table: 0, match: 1, actions: next;}

    - table: 1
      stage: track
      priority: 200
      match: reg0[0]
      actions: >-
        eth.dst = eth.src; eth.src = 02:00:00:00:02:01; ip4.src = 10.0.2.1; udp.src = 67; udp.dst = 68;
        outport = inport; flags.loopback = 1; output;
    - {table: 1, priority: 100, match: inport == @web && ip, actions: ct_next;}
    - {table: 1, match: 1, actions: next(3);}

    # A server may answer, but starts nothing.
    - {table: 2, stage: acl_out, id: answers, match: ct.rpl || ct.rel, actions: next;}

    - {table: 3, stage: lookup, match: eth.mcast, actions: outport = "everyone"; output;}
    - {table: 3, match: eth.dst == 02:00:00:00:02:11, actions: outport = "web1"; output;}
    - {table: 3, match: eth.dst == 02:00:00:00:02:12, actions: outport = "web2"; output;}
    - {table: 3, match: eth.dst == 02:00:00:00:02:01, actions: outport = "servers-gateway"; output;}

    - pipeline: egress
      table: 0
      stage: track
      priority: 200
      match: inport == @web && udp.src == 67 && udp.dst == 68 # only the lease gets this far from a server
      actions: output;
    - {pipeline: egress, table: 0, priority: 100, match: outport == @web && ip, actions: ct_next;}
    - {pipeline: egress, table: 0, match: 1, actions: output;}

    - {pipeline: egress, table: 1, stage: acl_in, priority: 200, match: ct.est || ct.rel, actions: output;}
    - pipeline: egress
      table: 1
      id: admit
      priority: 100
      match: ct.new && (tcp.dst == 8080 || (ip4.src == $office && icmp4.type == 8))
      actions: ct_commit; output;

  - name: gateway
    kind: router
    ports:
    - {name: gateway-office}
    - {name: gateway-servers}
    - {name: uplink, bind: p-uplink}
    flows:
    # xxreg1[0..47] is the address of the port that the packet came in by.
    - table: 0
      stage: admission
      match: inport == "gateway-office" && (eth.dst == 02:00:00:00:01:01 || (eth.bcast && arp.tpa == 10.0.1.1))
      actions: xxreg1[0..47] = 02:00:00:00:01:01; next;
    - table: 0
      match: inport == "gateway-servers" && (eth.dst == 02:00:00:00:02:01 || (eth.bcast && arp.tpa == 10.0.2.1))
      actions: xxreg1[0..47] = 02:00:00:00:02:01; next;
    - table: 0
      match: >-
        inport == "uplink" && (eth.dst == 02:00:00:00:ff:01 || eth.bcast) &&
        (ip4.dst == {203.0.113.1, 203.0.113.80} || arp.tpa == {203.0.113.1, 203.0.113.80})
      actions: xxreg1[0..47] = 02:00:00:00:ff:01; next;

    - table: 1
      stage: arp
      match: arp.op == 1
      actions: >-
        put_arp(inport, arp.spa, arp.sha);
        eth.dst = eth.src; eth.src = xxreg1[0..47];
        arp.op = 2; arp.tha = arp.sha; arp.sha = xxreg1[0..47]; arp.tpa <-> arp.spa;
        outport = inport; flags.loopback = 1; output;
    - {table: 1, match: arp.op == 2, actions: "put_arp(inport, arp.spa, arp.sha);"}
    - {table: 1, match: ip4, actions: next;}

    - {table: 2, stage: nat, priority: 100, match: ip4.dst == 203.0.113.1, actions: ct_snat;}
    - table: 2
      id: balancer
      priority: 100
      match: ip4.dst == 203.0.113.80 && tcp.dst == 80
      actions: ct_lb(backends=10.0.2.11:8080,10.0.2.12:8080);
    - {table: 2, match: 1, actions: next;}

    - table: 3
      stage: local
      priority: 200
      match: ip4.dst == $gateway && icmp4.type == 8
      actions: ip4.dst <-> ip4.src; ip.ttl = 255; icmp4.type = 0; next;
    - {table: 3, priority: 100, match: "ip4.dst == {$gateway, 203.0.113.80}", actions: drop;}
    - {table: 3, match: 1, actions: next;}

    - table: 4
      stage: routing
      match: ip4.dst == 10.0.1.0/24
      actions: ip.ttl--; eth.src = 02:00:00:00:01:01; reg1 = 10.0.1.1; outport = "gateway-office"; next;
    - table: 4
      match: ip4.dst == 10.0.2.0/24
      actions: ip.ttl--; eth.src = 02:00:00:00:02:01; reg1 = 10.0.2.1; outport = "gateway-servers"; next;
    - table: 4
      match: ip4.dst == 203.0.113.0/24
      actions: ip.ttl--; eth.src = 02:00:00:00:ff:01; reg1 = 203.0.113.1; outport = "uplink"; next;

    - {table: 5, stage: neighbor, match: ip4, actions: "flags.loopback = 1; get_arp(outport, ip4.dst); next;"}

    - table: 6
      stage: arp_request
      priority: 100
      match: eth.dst == 00:00:00:00:00:00
      actions: arp { eth.dst = ff:ff:ff:ff:ff:ff; arp.spa = reg1; output; };
    - {table: 6, match: 1, actions: output;}

    - pipeline: egress
      table: 0
      stage: nat
      priority: 100
      match: ip4.src == $servers && tcp.src == 8080
      actions: ct_dnat;
    - pipeline: egress
      table: 0
      id: masquerade
      priority: 100
      match: outport == "uplink" && ip4.src == $office
      actions: ct_snat(203.0.113.1);
    - {pipeline: egress, table: 0, match: 1, actions: next;}

    - {pipeline: egress, table: 1, stage: delivery, match: 1, actions: output;}
