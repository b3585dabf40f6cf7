# shellcheck shell=bash
# The demo's network, sourced by demo.sh. The switch and each host have a
# namespace of their own. The controller takes one free port on the machine's
# loopback, so that a browser can reach its dashboard.

lab=$(mktemp -d -t flowpact-demo.XXXXXX)
export OVS_RUNDIR=$lab OVS_LOGDIR=$lab OVS_DBDIR=$lab OVS_SYSCONFDIR=$lab
prefix=flowpact-${lab##*.}
namespaces=()
processes=()

# Asking for the kernel's datapath loads its module, if there is one.
if genl ctrl get name ovs_datapath >/dev/null 2>&1; then
  datapath=kernel datapath_type=system switch_options=()
else
  datapath=userspace datapath_type=netdev switch_options=(--disable-system)
fi

clean_up() {
  trap '' INT TERM HUP PIPE
  local i
  for ((i = ${#processes[@]} - 1; i >= 0; i--)); do
    kill "${processes[i]}" 2>/dev/null || true
    wait "${processes[i]}" 2>/dev/null || true
  done
  for i in "${namespaces[@]}"; do
    ip netns delete "$i" 2>/dev/null || true
  done
  rm -rf "$lab"
}
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP PIPE

fail() {
  echo "FAILED: $*" >&2
  tail -n 15 "$lab"/*.log >&2 || true
  exit 1
}
set -o errtrace
trap '((BASH_SUBSHELL)) || fail "$BASH_COMMAND"' ERR

# wait_for WHAT COMMAND... repeats a command until it succeeds.
wait_for() {
  local what=$1 deadline=$((SECONDS + 30))
  shift
  until "$@" >/dev/null 2>&1; do
    ((SECONDS < deadline)) || fail "timed out waiting for $what"
    sleep 0.05
  done
}

# on HOST COMMAND... runs a command in a host's namespace.
on() { ip netns exec "$prefix-$1" "${@:2}"; }

# start HOST COMMAND... leaves it running there until the demo ends.
start() {
  ip netns exec "$prefix-$1" "${@:2}" >"$lab/$1-${2##*/}.log" 2>&1 &
  processes+=($!)
}

add_namespace() {
  namespaces+=("$prefix-$1")
  ip netns add "$prefix-$1"
  on "$1" ip link set lo up
}

start_switch() {
  add_namespace switch
  ovsdb-tool create
  start switch ovsdb-server --remote="punix:$lab/db.sock"
  ovs-vsctl --timeout=30 --retry --no-wait init
  start switch ovs-vswitchd --pidfile "${switch_options[@]}"
  ovs-vsctl --timeout=30 add-br br0 -- set bridge br0 \
    datapath_type=$datapath_type protocols=OpenFlow13 fail_mode=secure other-config:dp-desc=demo
}

# add_host NAME ADDRESS GATEWAY plugs a host into the port with its name in lower case.
add_host() {
  local port=${1,,}
  add_namespace "$1"
  on switch ip link add "$port" up type veth peer name eth0 netns "$prefix-$1"
  on "$1" ip address add "$2" dev eth0
  on "$1" ip link set eth0 up
  on "$1" ip route add default via "$3"
  # The userspace datapath does not complete checksums that a sender left undone.
  [[ $datapath == kernel ]] || on "$1" ethtool --offload eth0 tx off >/dev/null
  ovs-vsctl --timeout=30 add-port br0 "$port"
}

# add_server NAME ADDRESS GATEWAY VIP is a host that serves HTTP. For direct
# return it holds the VIP too, and keeps that out of ARP.
add_server() {
  add_host "$1" "$2" "$3"
  on "$1" ip address add "$4/32" dev lo
  on "$1" sh -c 'cd /proc/sys/net/ipv4/conf/eth0 && echo 1 >arp_ignore && echo 2 >arp_announce'
  start "$1" "$BACKEND" "$1"
  wait_for "the web server on $1" get "$1" 127.0.0.1
}

start_controller() {
  local openflow=unix:$lab/flowpact.sock
  "$FLOWPACT" serve --state "$lab/state" --openflow "$openflow" --api 127.0.0.1:0 >"$lab/controller.log" 2>&1 &
  processes+=($!)
  wait_for "the controller" api_address
  FLOWPACT_SERVER=http://$(api_address)
  FLOWPACT_TOKEN=$(<"$lab/state/admin.token")
  export FLOWPACT_SERVER FLOWPACT_TOKEN
  ovs-vsctl --timeout=30 set-controller br0 "$openflow" -- set controller br0 connection-mode=out-of-band
  wait_for "the switch to connect" switch_in_sync
}

api_address() { grep -m 1 -oP ' api=\K\S+(?= )' "$lab/controller.log"; }

flowpact() { "$FLOWPACT" "$@"; }

switch_in_sync() { [[ $(flowpact switches --json) =~ \"in_sync\":\ ?true ]]; }

# get HOST ADDRESS [SECONDS] makes an HTTP request.
get() { on "$1" curl --disable --noproxy '*' --silent --fail --max-time "${3:-10}" "http://$2"; }

# switch_flows [MATCH] asks the switch itself. It leaves out the neighbours
# that the router has learnt, which come and go with traffic.
switch_flows() {
  ovs-ofctl -O OpenFlow13 --no-stats dump-flows br0 "$@" | sed '/hard_timeout/d' | sort
}

# settle waits until the datapath's cache has caught up with the flow tables.
settle() { ovs-appctl revalidator/wait; }
