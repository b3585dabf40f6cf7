# For "promtool test rules": a healthy controller raises no alert, and a sick one raises each.
rule_files: [../alerts.yaml]
tests:
- name: a healthy leader and its standby
  interval: 1m
  input_series:
  - {series: 'up{job="flowpact", instance="a"}', values: 1x30}
  - {series: 'up{job="flowpact", instance="b"}', values: 1x30}
  - {series: 'flowpact_leader{job="flowpact", instance="a"}', values: 1x30}
  - {series: 'flowpact_leader{job="flowpact", instance="b"}', values: 0x30}
  - {series: flowpact_switches_known, values: 40x30}
  # Every switch reconnects once, and is behind for a moment.
  - {series: flowpact_switches_connected, values: 40x25 0 40x3}
  - {series: flowpact_switch_connections_total, values: 40x26 80x3}
  - {series: flowpact_switches_behind, values: 0x28 3 3}
  - {series: flowpact_switches_unadopted, values: 0x30}
  - {series: 'flowpact_switch_problems{kind="no-database"}', values: 1x30}
  - {series: flowpact_gateways_dead, values: 0x30}
  - {series: 'flowpact_findings{severity="error"}', values: 0x30}
  - {series: 'flowpact_findings{severity="warning"}', values: 12x30}
  - {series: 'flowpact_changes_total{outcome="applied"}', values: 0+60x30}
  - {series: 'flowpact_changes_total{outcome="rejected"}', values: 0x25 2x4}
  - {series: 'flowpact_changes_total{outcome="failed"}', values: 0x30}
  - {series: 'flowpact_change_duration_seconds_bucket{phase="install", le="5"}', values: 0+59x30}
  - {series: 'flowpact_change_duration_seconds_bucket{phase="install", le="10"}', values: 0+60x30}
  - {series: 'flowpact_change_duration_seconds_bucket{phase="install", le="+Inf"}', values: 0+60x30}
  - {series: flowpact_drift_repairs_total, values: 7x30}
  - {series: flowpact_packet_ins_total, values: 0+60000x30}
  - {series: flowpact_packet_ins_dropped_total, values: 0+600x30}
  promql_expr_test:
  - {expr: 'ALERTS{alertstate="firing"}', eval_time: 30m, exp_samples: []}

- name: everything goes wrong
  interval: 1m
  input_series:
  - {series: 'up{job="flowpact", instance="a"}', values: 0x30}
  - {series: 'flowpact_leader{job="flowpact", instance="b"}', values: 0x30}
  - {series: flowpact_switches_known, values: 3x30}
  - {series: flowpact_switches_connected, values: 2x30}
  - {series: flowpact_switch_connections_total, values: 0+1x30}
  - {series: flowpact_switches_behind, values: 1x30}
  - {series: flowpact_switches_unadopted, values: 1x30}
  - {series: 'flowpact_switch_problems{kind="in-band"}', values: 1x30}
  - {series: flowpact_gateways_dead, values: 1x30}
  - {series: 'flowpact_findings{severity="error"}', values: 1x30}
  - {series: 'flowpact_changes_total{outcome="rejected"}', values: 0+1x30}
  - {series: 'flowpact_changes_total{outcome="refused"}', values: 0x25 1x4}
  - {series: 'flowpact_change_duration_seconds_bucket{phase="install", le="5"}', values: 0+30x30}
  - {series: 'flowpact_change_duration_seconds_bucket{phase="install", le="10"}', values: 0+60x30}
  - {series: 'flowpact_change_duration_seconds_bucket{phase="install", le="+Inf"}', values: 0+60x30}
  - {series: flowpact_drift_repairs_total, values: 0x25 1x4}
  - {series: 'flowpact_pact_broken{pact="web/http", kind="service"}', values: 1x30}
  - {series: 'flowpact_service_backends_usable{service="web/http"}', values: 0x30}
  - {series: 'flowpact_backend_up{service="web/http", backend="10.0.1.1"}', values: 0x30}
  - {series: 'flowpact_module_count_total{transaction="bans", name="source_failures"}', values: 0+1x30}
  - {series: flowpact_packet_ins_total, values: 0+6000x30}
  - {series: flowpact_packet_ins_dropped_total, values: 0+3000x30}
  promql_expr_test:
  - expr: count by (alertname) (ALERTS{alertstate="firing"})
    eval_time: 30m
    exp_samples:
    - {labels: '{alertname="FlowpactDown"}', value: 1}
    - {labels: '{alertname="FlowpactNoLeader"}', value: 1}
    - {labels: '{alertname="FlowpactSwitchAway"}', value: 1}
    - {labels: '{alertname="FlowpactSwitchFlapping"}', value: 1}
    - {labels: '{alertname="FlowpactSwitchBehind"}', value: 1}
    - {labels: '{alertname="FlowpactSwitchUnsafe"}', value: 1}
    - {labels: '{alertname="FlowpactSwitchUnadopted"}', value: 1}
    - {labels: '{alertname="FlowpactGatewayDead"}', value: 1}
    - {labels: '{alertname="FlowpactStandingError"}', value: 1}
    - {labels: '{alertname="FlowpactChangesRejected"}', value: 1}
    - {labels: '{alertname="FlowpactChangesFailing"}', value: 1}
    - {labels: '{alertname="FlowpactChangesSlow"}', value: 1}
    - {labels: '{alertname="FlowpactDrift"}', value: 1}
    - {labels: '{alertname="FlowpactPacketInsDropped"}', value: 1}
    - {labels: '{alertname="FlowpactPactBroken"}', value: 1}
    - {labels: '{alertname="FlowpactServiceDown"}', value: 1}
    - {labels: '{alertname="FlowpactBackendDead"}', value: 1}
    - {labels: '{alertname="FlowpactModuleFailing"}', value: 1}
