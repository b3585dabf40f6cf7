# shellcheck shell=bash
# Builds a network on one machine, for the demo and the tutorial. The switch and each host have a
# namespace of their own. The controller takes one free port on the machine's loopback, so that a
# browser can reach its dashboard.
#
# A script sets $lab to a directory and $prefix to the start of its namespaces' names, and sources this.

export OVS_RUNDIR=$lab OVS_LOGDIR=$lab OVS_DBDIR=$lab OVS_SYSCONFDIR=$lab

# Asking for the kernel's datapath loads its module, if there is one.
if genl ctrl get name ovs_datapath >/dev/null 2>&1; then
  datapath=kernel datapath_type=system switch_options=()
else
  datapath=userspace datapath_type=netdev switch_options=(--disable-system)
fi

# is_ours PID tells a running process of the lab from one that has got its id since.
is_ours() { grep -qsxzF "OVS_RUNDIR=$lab" "/proc/$1/environ"; }

clean_up() {
  trap '' INT TERM HUP PIPE
  local each
  for each in $(tac "$lab/processes" 2>/dev/null); do
    if is_ours "$each"; then kill "$each" 2>/dev/null || true; fi
    while is_ours "$each"; do sleep 0.02; done
    wait "$each" 2>/dev/null || true
  done
  for each in $(cat "$lab/namespaces" 2>/dev/null); do
    ip netns delete "$each" 2>/dev/null || true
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

# start HOST COMMAND... leaves it running there until the lab is removed.
start() {
  ip netns exec "$prefix-$1" "${@:2}" >"$lab/$1-${2##*/}.log" 2>&1 &
  echo $! >>"$lab/processes"
}

add_namespace() {
  echo "$prefix-$1" >>"$lab/namespaces"
  ip netns add "$prefix-$1"
  on "$1" ip link set lo up
}

# start_switch DESCRIPTION
start_switch() {
  add_namespace switch
  ovsdb-tool create
  start switch ovsdb-server --remote="punix:$lab/db.sock"
  ovs-vsctl --timeout=30 --retry --no-wait init
  start switch ovs-vswitchd --pidfile "${switch_options[@]}"
  ovs-vsctl --timeout=30 add-br br0 -- set bridge br0 \
    datapath_type=$datapath_type protocols=OpenFlow13 fail_mode=secure other-config:dp-desc="$1"
}

# add_host NAME ADDRESS [GATEWAY] plugs a host into the port with its name in lower case.
add_host() {
  local port=${1,,}
  add_namespace "$1"
  on switch ip link add "$port" up type veth peer name eth0 netns "$prefix-$1"
  on "$1" ip address add "$2" dev eth0
  on "$1" ip link set eth0 up
  [[ -z ${3:-} ]] || on "$1" ip route add default via "$3"
  # The userspace datapath does not complete checksums that a sender left undone.
  [[ $datapath == kernel ]] || on "$1" ethtool --offload eth0 tx off >/dev/null
  ovs-vsctl --timeout=30 add-port br0 "$port"
}

# serve_http HOST has a host answer on port 80 with its name.
serve_http() {
  start "$1" "$BACKEND" "$1"
  wait_for "the web server on $1" get "$1" 127.0.0.1
}

start_controller() {
  local openflow=unix:$lab/flowpact.sock
  "$FLOWPACT" serve --state "$lab/state" --openflow "$openflow" --api 127.0.0.1:0 >"$lab/controller.log" 2>&1 &
  echo $! >>"$lab/processes"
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

# settle waits until the datapath's cache has caught up with the flow tables.
settle() { ovs-appctl revalidator/wait; }
