# Prometheus alerting rules for flowpact. They expect the scrape job to be named "flowpact".
groups:
- name: flowpact
  rules:
  - alert: FlowpactDown
    expr: up{job="flowpact"} == 0
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: The controller at {{ $labels.instance }} does not answer.
      description: See its log. If it was the only one, FlowpactNoLeader fires too.

  - alert: FlowpactNoLeader
    expr: absent(flowpact_leader{job="flowpact"} == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No controller is in charge.
      description: Switches go on forwarding, but learn nothing new and take no change. Check the controllers, and etcd if they use it.

  - alert: FlowpactSwitchAway
    expr: flowpact_switches_known - flowpact_switches_connected > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: "Switches that are not connected: {{ $value }}."
      description: '"flowpact switches" names them. If one is gone for good, forget it with "flowpact delete".'

  - alert: FlowpactSwitchFlapping
    expr: increase(flowpact_switch_connections_total[5m]) > 2
    for: 20m
    labels: {severity: warning}
    annotations:
      summary: Switches keep reconnecting.
      description: The controller's log says which, and why each connection ended.

  - alert: FlowpactSwitchBehind
    expr: flowpact_switches_behind > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "Connected switches that do not hold their chain: {{ $value }}."
      description: They forward by old flows. "flowpact switches" gives the reason.

  - alert: FlowpactSwitchUnsafe
    expr: flowpact_switch_problems{kind!="no-database"} > 0
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: "Switches have standing errors of the kind {{ $labels.kind }}."
      description: Packets may get around the chain, or a port is closed. "flowpact switches" gives the way out.

  - alert: FlowpactSwitchUnadopted
    expr: flowpact_switches_unadopted > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: "Switches that wait to be adopted: {{ $value }}."
      description: They hold flows that flowpact did not make, and run no chain until "flowpact adopt".

  - alert: FlowpactGatewayDead
    expr: flowpact_gateways_dead > 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: "Gateways that have stopped forwarding: {{ $value }}."
      description: Their routers have moved to another gateway, if there is one. "flowpact switches" names them.

  - alert: FlowpactStandingError
    expr: flowpact_findings{severity="error"} > 0
    for: 10m
    labels: {severity: critical}
    annotations:
      summary: "Errors that stand on live rules: {{ $value }}."
      description: Some packets go wrong now. The dashboard's Chain view has a witness and a way out for each.

  - alert: FlowpactPactBroken
    expr: flowpact_pact_broken > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: The {{ $labels.kind }} {{ $labels.pact }} does not hold.
      description: The dashboard's Services view has a witness and a way out. If it is meant, acknowledge its warning.

  - alert: FlowpactServiceDown
    expr: max by (service) (flowpact_service_backends_usable) == 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: The service {{ $labels.service }} has no backend for a new connection.
      description: '"flowpact show backends" says which are dead.'

  - alert: FlowpactBackendDead
    expr: max by (service, backend) (flowpact_backend_up) == 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The backend {{ $labels.backend }} of {{ $labels.service }} does not answer its probes.
      description: It gets no new connection until it does.

  - alert: FlowpactModuleFailing
    expr: increase(flowpact_module_count_total{name=~"source_failures|dhcp_pool_exhausted"}[10m]) > 2
    labels: {severity: warning}
    annotations:
      summary: "{{ $labels.transaction }} keeps counting {{ $labels.name }}."
      description: Its source fails, or a DHCP pool has no address left. "flowpact show modules" has its status.

  - alert: FlowpactChangesRejected
    expr: increase(flowpact_changes_total{outcome="rejected"}[15m]) > 5
    labels: {severity: warning}
    annotations:
      summary: Changes keep being rejected.
      description: Something may be retrying a change that conflicts. The dashboard's Rejections view says who, and why.

  - alert: FlowpactChangesFailing
    expr: increase(flowpact_changes_total{outcome=~"refused|failed"}[10m]) > 0
    labels: {severity: critical}
    annotations:
      summary: A change without conflicts ended as {{ $labels.outcome }}.
      description: A switch refused it, or the store failed. The controller's log has the reason.

  - alert: FlowpactChangesSlow
    expr: histogram_quantile(0.9, rate(flowpact_change_duration_seconds_bucket[10m])) > 5
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: One change in ten takes over 5 s to {{ $labels.phase }}.
      description: A slow store points to the disk or etcd, and a slow install to a busy switch.

  - alert: FlowpactDrift
    expr: increase(flowpact_drift_repairs_total[15m]) > 0
    labels: {severity: warning}
    annotations:
      summary: Something else changes the flows of a switch.
      description: The controller has put them right, and its log names the switch.

  - alert: FlowpactPacketInsDropped
    expr: rate(flowpact_packet_ins_dropped_total[5m]) > 1 and rate(flowpact_packet_ins_dropped_total[5m]) / rate(flowpact_packet_ins_total[5m]) > 0.1
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: Over a tenth of the packets sent to the controller are dropped.
      description: Learning, neighbour resolution and new round-robin connections suffer. Look for a host that floods.
